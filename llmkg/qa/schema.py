"""What each relation means: the kinds of thing at its ends, and how its label reads.

A small model follows a chain of relations far better when it is told these, and most graphs do
not state them. The model's verdicts are kept in the workspace, so each is asked for once.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mode

import numpy as np

from llmkg.folders import replacing
from llmkg.graph.facts import Entity, Fact, Node, Relation, Value, term_of
from llmkg.graph.labels import relation_label
from llmkg.graph.plan import Follow, Start, Step
from llmkg.graph.protocol import EXAMPLES, Graph
from llmkg.graph.wording import Wording, wording_of
from llmkg.llm.asking import Asker
from llmkg.llm.prompts import short
from llmkg.progress import Progress, silent

SHOWN = 4  # Names that the model sees of each end.
MUTUAL = 1.0  # Log-odds. Wrongly taking a relation as mutual adds wrong answers.
_LITERALS = {"year": r"(1\d|20)\d\d", "date": r"-?\d{4}-\d\d(-\d\d.*)?", "value": r"[-+]?[\d.,]+"}


@dataclass(frozen=True, slots=True, eq=False)
class Sense:
    id: str
    label: str
    wording: Wording
    heads: tuple[str, ...]  # Kinds, commonest first.
    tails: tuple[str, ...]
    mutual: bool
    example: Fact

    def sources(self, inverse: bool) -> tuple[str, ...]:
        """Give the kinds from which a step along it starts."""
        return self.tails if inverse else self.heads

    def targets(self, inverse: bool) -> tuple[str, ...]:
        return self.sources(not inverse)

    @property
    def numeric(self) -> bool:
        """Whether its tails are amounts, so that "how many" asks for one and not their count."""
        amount = re.match(_LITERALS["value"], self.example.tail.label)
        return self.tails == ("value",) and bool(amount)

    @property
    def two_way(self) -> bool:
        """Whether the kinds leave open which way a question follows it."""
        return not self.mutual and not set(self.heads).isdisjoint(self.tails)


def type_labels(graph: Graph, node: Node) -> dict[str, str]:
    """Word each of a node's types as a common noun, by the type's id."""
    ids = node.types if isinstance(node, Entity) else ()
    types = zip(ids, graph.nodes(ids), strict=True)
    return {id: relation_label(found.label if found else id) for id, found in types}


class Schema:
    def __init__(self, graph: Graph, asker: Asker, path: Path, progress: Progress = silent) -> None:
        self.relations = {relation.id: relation for relation in graph.relations()}
        self.types: dict[str, str] = {}  # The id behind each kind that is one of the graph's types.
        self._graph, self._asker, self._path, self._progress = graph, asker, path, progress
        self.studied: dict[str, Sense] = {}
        self._named: dict[Step, str] = {}  # The kind of untyped thing that each step starts from.
        self._onward: dict[Step, set[Step]] = {}  # The steps that those things were seen to have.
        self._verdicts: dict[str, dict[str, str]] = {}
        with suppress(OSError, ValueError):
            self._verdicts = json.loads(path.read_bytes())

    def senses(self, ids: Iterable[str]) -> dict[str, Sense]:
        wanted = [self.relations[id] for id in ids]
        # Large relations go first: they have the best examples, and lend their kinds to the rest.
        for relation in sorted(wanted, key=lambda relation: -relation.facts):
            # A database may have lost a relation's last facts since they were counted.
            if relation.id not in self.studied and (
                facts := self._graph.sample(relation.id, EXAMPLES)
            ):
                self.studied[relation.id] = self._study(relation, facts)
        return {each.id: self.studied[each.id] for each in wanted if each.id in self.studied}

    def type_kinds(self, node: Node) -> list[str]:
        kinds = [(short(label), id) for id, label in type_labels(self._graph, node).items()]
        self.types |= kinds
        return [kind for kind, _ in kinds]

    def _study(self, relation: Relation, facts: Sequence[Fact]) -> Sense:
        heads = self._kinds(relation, Step(relation.id), [fact.head for fact in facts])
        tails = self._kinds(relation, Step(relation.id, True), [fact.tail for fact in facts])
        label = short(relation.label)
        wording = wording_of(label)

        def mutual() -> str:
            same, opposite = self._asker.among("mutual", ["same", "opposite"], wording=wording)
            return "yes" if same - opposite > MUTUAL else "no"

        both_ways = heads == tails and self._once(relation, "mutual", mutual) == "yes"
        return Sense(relation.id, label, wording, heads, tails, both_ways, facts[len(facts) // 2])

    def _kinds(self, relation: Relation, step: Step, nodes: Sequence[Node]) -> tuple[str, ...]:
        """Name the things that a step starts from."""
        nodes = list(dict.fromkeys(nodes))
        if typed := self._common_types(nodes):
            return typed
        for kind, pattern in _LITERALS.items():
            if all(re.fullmatch(pattern, node.label) for node in nodes):
                return (kind,)
        if all(isinstance(node, Value) for node in nodes):
            return ("value",)
        steps = self._graph.next_steps([Start((term_of(node),)) for node in nodes])
        shared = Counter(step for own in steps for step in own)
        self._onward[step] = set(shared)
        votes = [[self._named[step] for step in own if step in self._named] for own in steps]
        known = Counter(mode(own) for own in votes if own)
        kind, count = known.most_common(1)[0] if known else ("", 0)
        familiar = 2 * count >= len(nodes)
        # "has genre" leads to genres, though "has parent" leads to more of what it starts from.
        named_by_label = step.inverse and relation.label.startswith("has ")
        if named_by_label and not (familiar and kind == self._named.get(step.reversed())):
            return (wording_of(short(relation.label)).label,)
        end = "tails" if step.inverse else "heads"
        if familiar:  # Another process may study the relations in another order.
            kind = self._once(relation, end, partial(str, kind))
        else:
            uses = [step, *(other for other, _ in shared.most_common(3) if other != step)]
            # Tails that have none of the heads' several relations are another kind of thing.
            of_heads = self._onward.get(step.reversed(), set())
            apart = len(of_heads) > 2 and of_heads.isdisjoint(shared) and relation.facts >= SHOWN
            ruled_out = self._named.get(step.reversed()) if apart else None
            ask = partial(self._ask_kind, relation, nodes, uses[:3], ruled_out)
            kind = self._once(relation, end, ask)
        self._named[step] = kind
        return (kind,)

    def _common_types(self, nodes: Sequence[Node]) -> tuple[str, ...]:
        """List the fewest types that cover the nodes, if most of them have one."""
        left = [kinds for node in nodes if (kinds := sorted(self.type_kinds(node)))]
        if 2 * len(left) < len(nodes):
            return ()
        cover: list[str] = []
        while left and len(cover) < SHOWN:
            cover.append(Counter(kind for kinds in left for kind in kinds).most_common(1)[0][0])
            left = [kinds for kinds in left if cover[-1] not in kinds]
        return tuple(cover)

    def _ask_kind(
        self,
        relation: Relation,
        nodes: Sequence[Node],
        steps: Sequence[Step],
        ruled_out: str | None,
    ) -> str:
        uses, start = [], Start(tuple(map(term_of, nodes)))
        for step in steps:
            for other in self._graph.evidence(Follow(start, step), 1).facts:
                ends = (other.head.label, "_") if step.inverse else ("_", other.tail.label)
                uses.append((ends[0], self.relations[step.relation].label, ends[1]))
        wording = wording_of(short(relation.label))
        role = wording.label.split()[-1:] if wording.grammar == "noun" and steps[0].inverse else []
        listed = self._asker.prompts.render("kind", "kinds").split()
        kinds = [kind for kind in dict.fromkeys(["thing", *listed, *role]) if kind != ruled_out]
        names = [node.label for node in nodes[:: max(1, len(nodes) // SHOWN)][:SHOWN]]
        return kinds[np.argmax(self._asker.among("kind", kinds, names=names, uses=uses))]

    def _once(self, relation: Relation, topic: str, ask: Callable[[], str]) -> str:
        # A verdict stands until its relation is renamed, or grows or shrinks about fourfold.
        basis = f"{relation.label}, size class {relation.facts.bit_length() // 2}"
        if self._verdicts.get(relation.id, {}).get("basis") != basis:
            self._progress(f"Studying the relation {relation.label!r} (once)")
            self._verdicts[relation.id] = {"basis": basis}
        verdicts = self._verdicts[relation.id]
        if topic not in verdicts:
            verdicts[topic] = ask()
            with suppress(OSError), replacing(self._path) as draft:  # It may be read-only.
                draft.write_text(json.dumps(self._verdicts, indent=1))
        return verdicts[topic]
