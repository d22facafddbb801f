"""Results as a person reads them."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from llmkg.cli.terminal import printable
from llmkg.graph.facts import OPEN, Fact, Node, Value

if TYPE_CHECKING:
    from llmkg.api import Info
    from llmkg.doctor import Finding
    from llmkg.evaluation.qa import Report
    from llmkg.graph.protocol import Graph
    from llmkg.qa.answer import Answer, Link

SHOWN_ANSWERS = 100
SHOWN_RELATIONS = 40
_HOW = {
    "exact": "name",
    "normalised": "spelling",
    "typo": "a near spelling",
    "partial": "part of its name",
}


def answer(found: Answer, graph: Graph, titled: bool) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    if titled:
        grid.add_row("Question", _text(found.question, "bold"))
    if found.status != "answered":
        title = "Ambiguous" if found.status == "ambiguous" else "Not in the graph"
        grid.add_row(
            "Answer", Text.assemble((f"{title}. ", "bold yellow"), _text(found.reason or ""))
        )
    elif found.value is not None:
        grid.add_row("Answer", _text(f"{found.value:,}", "bold green"))
    else:
        grid.add_row(
            _counted(len(found.answers), "answer") if found.answers[1:] else "Answer",
            _nodes(found.answers),
        )
    if found.suggestions:
        grid.add_row("Near names", _text(", ".join(found.suggestions)))
    for link in found.linked:
        if found.status == "ambiguous" or link.node.label != link.text:
            grid.add_row("Could be" if found.status == "ambiguous" else "Name", _link(link))
    if found.plan:
        grid.add_row("Plan", _text(found.plan, "cyan"))
    if found.evidence:
        labels = {relation.id: relation.label for relation in graph.relations()}
        grid.add_row("Evidence", _evidence(found, labels))
    if found.plan:
        calls = _counted(found.usage.calls, "model call")
        cost = f"{found.confidence:.0%} sure of the plan · {calls} · {found.usage.seconds:.1f} s"
        grid.add_row("", Text(cost, "dim"))
    return Group(grid, "") if titled else grid


def info(found: Info, workspace: str) -> RenderableType:
    table = Table("Relation", "Facts", box=None, header_style="dim", pad_edge=False)
    table.columns[1].justify = "right"
    for relation in sorted(found.schema, key=lambda each: -each.facts)[:SHOWN_RELATIONS]:
        table.add_row(_text(relation.label), f"{relation.facts:,}")
    heading = [Text(_totals(found), "bold"), _text(f"Workspace: {workspace}", "dim")]
    rest = _rest(found.relations - SHOWN_RELATIONS)
    return Group(*heading, "", table, *rest) if found.schema else Group(*heading)


def changed(verb: str, count: int, counts: Info) -> RenderableType:
    return f"{verb.capitalize()} {_counted(count, 'fact')}. The graph has {_totals(counts)}."


def exported(file: str, left_out: Mapping[str, int]) -> RenderableType:
    lost = ", ".join(f"{count:,} {what}" for what, count in left_out.items())
    return _text(f"Wrote {file}" + f", without {lost}" * bool(lost) + ".")


def findings(found: Sequence[Finding]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    for _ in range(3):
        grid.add_column(overflow="fold")
    for each in found:
        status = Text(each.status, {"ok": "green", "note": "yellow"}.get(each.status, "bold red"))
        remedy = [_text(each.remedy, "dim")] if each.remedy else []
        grid.add_row(status, _text(each.topic, "bold"), Group(_text(each.found), *remedy))
    return grid


def removed(line: int, count: int) -> RenderableType:
    return f"Line {line}: removed {_counted(count, 'fact')}."


def report(name: str, figures: Report) -> RenderableType:
    rows = [
        ("Hits@1", figures.hits_at_1, ".1%"),
        ("F1", figures.f1, ".3f"),
        ("F1's 95% margin", figures.f1_margin, ".3f"),
        ("Abstained, with an answer", figures.abstained, ".1%"),
        (f"Abstained, of {figures.unanswerable:,} without", figures.rightly_abstained, ".1%"),
        ("Calls, mean", figures.calls, ".1f"),
        ("Tokens, mean", figures.tokens, ".0f"),
        ("Seconds, median", figures.median_seconds, ".2f"),
    ]
    grid = Table.grid(padding=(0, 2))
    for title, figure, form in rows:
        if figure is not None:
            grid.add_row(Text(title, "dim"), format(figure, form))
    return Group(_text(f"{name}: {_counted(figures.questions, 'question')}", "bold"), grid, "")


def error(message: str) -> RenderableType:
    return _text(message, "red")


def _nodes(nodes: Sequence[Node]) -> RenderableType:
    shown = nodes[:SHOWN_ANSWERS]
    labels = [node.label for node in shown]
    names = [
        _text(node.label + f" ({node.id})" * (labels.count(node.label) > 1), "bold green")
        for node in shown
    ]
    listed = [Columns(names, padding=(0, 3), column_first=True)] if names[8:] else names
    return Group(*listed, *_rest(len(nodes) - SHOWN_ANSWERS))


def _link(link: Link) -> Text:
    node = link.node
    if link.about:
        return _text(f"{node.label} (id {node.id}): {link.about}")
    return _text(f'"{link.text}" is {node.label}, by {_HOW.get(link.how, link.how)}')


def _evidence(found: Answer, labels: Mapping[str, str]) -> RenderableType:
    """Hang each fact under the first node that it touches, outwards from the question's."""
    start = found.linked[0].node
    root = Tree(_text(start.label, "bold"), guide_style="dim")
    left, queue = list(found.evidence), deque([(start, root)])
    while queue:
        node, branch = queue.popleft()
        for fact in [fact for fact in left if node in (fact.head, fact.tail)]:
            left.remove(fact)
            label = printable(labels[fact.relation])
            far, arrow = (
                (fact.tail, f"{label} → ") if fact.head == node else (fact.head, f"← {label} · ")
            )
            style = "green" if far in found.answers else ""
            line = Text.assemble(
                (arrow, "dim"), _text(far.label, style), _text(_details(fact), "dim")
            )
            queue.append((far, branch.add(line)))
    more = Text(f"… the first {len(found.evidence)} facts (--evidence N gives more)", "dim")
    return Group(root, *[more] * found.evidence_truncated)


def _details(fact: Fact) -> str:
    said = [
        f"{name}: {term.text if isinstance(term, Value) else term}"
        for name, term in fact.qualifiers
    ]
    if time := fact.time:
        bounds = ["now" if bound == OPEN else bound or "?" for bound in (time.start, time.end)]
        said.insert(0, " to ".join(dict.fromkeys(bounds)))
    if fact.confidence is not None:
        said.append(f"confidence {fact.confidence:g}")
    return f"  ({', '.join(said)})" if said else ""


def _totals(counts: Info) -> str:
    entities = f"{counts.entities:,} {'entity' if counts.entities == 1 else 'entities'}"
    facts = "about " * counts.estimated + _counted(counts.facts, "fact")
    return f"{facts}, {entities}, {_counted(counts.relations, 'relation')}"


def _rest(count: int) -> list[Text]:
    return [Text(f"… and {count:,} more (--json lists all)", "dim")] if count > 0 else []


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
