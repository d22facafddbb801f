"""Say what is reachable, what it can do, and what to mend."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from llmkg.errors import LlmkgError
from llmkg.progress import Progress, silent
from llmkg.settings import DEFAULT_MODEL, Settings, chosen

if TYPE_CHECKING:
    from llmkg.graph.cypher.layout import Home
    from llmkg.graph.neo4j.graph import Neo4jGraph

_WORTH_AN_INDEX = 10_000  # Nodes.
_SHOWN_LABELS = 30


@dataclass(frozen=True, slots=True)
class Finding:
    topic: str
    status: Literal["ok", "note", "failed"]
    found: str
    remedy: str = ""


def examine(
    graph: str | Path | None = None, *, progress: Progress = silent, **options: Any
) -> list[Finding]:
    """Try the settings, the graph and the models. It downloads no model, and changes no graph."""
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "settings": lambda: _settings(options),
        "graph": lambda: _graph(graph, options, progress),
        "model": lambda: _models(Settings.taken_from(dict(options)), progress),
    }
    findings: list[Finding] = []
    for topic, check in checks.items():
        try:
            findings += check()
        except (LlmkgError, OSError) as error:
            findings.append(Finding(topic, "failed", str(error)))
            if topic == "settings":
                break
    return findings


def _settings(options: dict[str, Any]) -> Iterator[Finding]:
    Settings.taken_from(dict(options))
    for name, (value, place) in (given := chosen(options)).items():
        shown = "is set" if name == "base_url" else f"is {value}"  # A URL can hold a secret.
        yield Finding("settings", "ok", f"{name} {shown}, by {place}")
    if not given:
        yield Finding("settings", "ok", "all are at their defaults")


def _graph(
    name: str | Path | None, options: dict[str, Any], progress: Progress
) -> Iterator[Finding]:
    from llmkg.api import KnowledgeGraph
    from llmkg.graph.neo4j.graph import Neo4jGraph

    if name is None:
        yield Finding("graph", "note", "none was named", "To check one: llmkg doctor GRAPH")
        return
    with KnowledgeGraph(name, progress=progress, **options) as opened:
        info = opened.info()
        sizes = f"{info.facts:,} facts, {info.entities:,} entities, {info.relations:,} relations"
        sizes = "about " * info.estimated + sizes
        yield Finding("graph", "ok" if info.facts else "note", sizes)
        if isinstance(opened.graph, Neo4jGraph):
            yield from _database(opened.graph)
        yield Finding("workspace", "ok", str(opened.workspace))


def _database(graph: Neo4jGraph) -> Iterator[Finding]:
    database, survey = graph.database, graph.survey
    where = f"Neo4j {database.version} at {database.address}"
    yield Finding("database", "ok", f"{where}, database {database.name}, user {database.user}")
    homes = {home.label: home for home in survey.layout.homes}
    sizes = {label: home.size for label, home in homes.items()} | graph.types()
    for label in sorted(sizes, key=lambda label: -sizes[label])[:_SHOWN_LABELS]:
        if home := homes.get(label):
            yield _label(home, survey.searched.get(home))
        else:
            said = f"a further label on {sizes[label]:,} of the nodes, which another one names"
            yield Finding(f":{label}", "ok", said)


def _label(home: Home, index: str | None) -> Finding:
    from llmkg.graph.cypher.syntax import identifier

    topic, name, key = f":{home.label}", " + ".join(home.name), " + ".join(home.key)
    if not home.key:
        remedy = "A question can pass through these nodes, but cannot name one."
        return Finding(topic, "note", "no property names them", remedy)
    linked = f"the full-text index {index}" if index else "the workspace's name index"
    remedies = [] if home.named else [_naming(home)]
    if home.size > _WORTH_AN_INDEX and home.label and home.name[0] not in home.indexed:
        made = f"CREATE INDEX FOR (n:{identifier(home.label)}) ON (n.{identifier(home.name[0])})"
        remedies.append(f"New nodes are found sooner after: {made}")
    said = f"named by {name}, identified by {key}, found by {linked}"
    return Finding(topic, "note" if remedies else "ok", said, " ".join(remedies))


def _naming(home: Home) -> str:
    from llmkg.graph.cypher.comparing import is_amount

    texts = [
        name
        for name, held in home.properties.items()
        if name in home.relations and held.datatypes == ("string",) and not held.lists
        if not is_amount(held.shapes)
    ]
    option = f"--name-properties {home.label}=PROPERTY"
    choice = f" To name them otherwise, pass {option}, with one of: {', '.join(texts)}."
    return "No property looks like a name, so the key stands in." + choice * bool(texts)


def _models(settings: Settings, progress: Progress) -> Iterator[Finding]:
    from llmkg.llm.encoder import ENCODER
    from llmkg.llm.models import Models
    from llmkg.qa.presets import load_preset

    load_preset(settings.preset)
    yield _downloaded("text encoder", ENCODER)
    if settings.no_llm:
        return
    if not settings.base_url:
        yield _downloaded("model", settings.model or DEFAULT_MODEL)
        return
    abilities = Models(settings, progress=progress).served().abilities()
    for name, value in asdict(abilities).items():
        said = {"True": "yes", "False": "no", "None": "not told"}.get(str(value), str(value))
        remedy = abilities.remedies.get(name, "")
        yield Finding(name.replace("_", " "), "note" if remedy else "ok", said, remedy)


def _downloaded(topic: str, name: str) -> Finding:
    from llmkg.llm.hub import missing_bytes

    if size := missing_bytes(name):
        return Finding(topic, "note", name, f"The first question downloads {size / 1e9:.2f} GB.")
    return Finding(topic, "ok", f"{name}, on this machine")
