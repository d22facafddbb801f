"""Answers as a person reads them."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from llmkg.cli.predictions import said
from llmkg.cli.render import counted, period, rest, text
from llmkg.cli.terminal import printable
from llmkg.graph.facts import Fact, Node, Value
from llmkg.qa.answer import cell_text

if TYPE_CHECKING:
    from llmkg.graph.protocol import Graph
    from llmkg.qa.answer import Answer, Link

SHOWN_ANSWERS = 100
_HOW = {
    "exact": "name",
    "normalised": "spelling",
    "typo": "a near spelling",
    "partial": "part of its name",
    "meaning": "its meaning",
}


def answer(found: Answer, graph: Graph, titled: bool) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    if titled:
        grid.add_row("Question", text(found.question, "bold"))
    if found.status != "answered":
        title = "Ambiguous" if found.status == "ambiguous" else "Not in the graph"
        grid.add_row(
            "Answer", Text.assemble((f"{title}. ", "bold yellow"), text(found.reason or ""))
        )
    elif found.predicted:
        grid.add_row("Predicted", _nodes(found.answers))
    elif found.value is not None:
        grid.add_row("Answer", text(cell_text(found.value), "bold green"))
    elif found.rows:
        grid.add_row(counted(len(found.rows), "row"), _table(found))
    else:
        grid.add_row(
            counted(len(found.answers), "answer") if found.answers[1:] else "Answer",
            _nodes(found.answers),
        )
    if found.sentence and found.status == "answered":
        grid.add_row("", text(found.sentence))
    if found.suggestions:
        grid.add_row("Near names", text(", ".join(found.suggestions)))
    for link in found.linked:
        if found.status == "ambiguous" or link.node.label != link.text:
            grid.add_row("Could be" if found.status == "ambiguous" else "Name", _link(link))
    if found.plan:
        grid.add_row("Plan", text(found.plan, "cyan"))
    labels = {relation.id: relation.label for relation in graph.relations()}
    for fact in found.predicted:
        grid.add_row(
            "Not in the graph", text(f"{said(fact, labels)}  ({fact.confidence:.0%})", "yellow")
        )
    if found.evidence:
        grid.add_row("Evidence", _evidence(found, labels))
    if found.plan:
        calls = counted(found.usage.calls, "model call")
        cost = f"{found.confidence:.0%} sure of the plan · {calls} · {found.usage.seconds:.1f} s"
        grid.add_row("", Text(cost, "dim"))
    return Group(grid, "") if titled else grid


def _nodes(nodes: Sequence[Node]) -> RenderableType:
    shown = nodes[:SHOWN_ANSWERS]
    labels = [node.label for node in shown]
    names = [
        text(node.label + f" ({node.id})" * (labels.count(node.label) > 1), "bold green")
        for node in shown
    ]
    listed = [Columns(names, padding=(0, 3), column_first=True)] if names[8:] else names
    return Group(*listed, *rest(len(nodes) - SHOWN_ANSWERS))


def _table(found: Answer) -> RenderableType:
    table = Table("", box=None, header_style="dim", pad_edge=False)
    for heading in found.columns:
        table.add_column(text(heading))
    for node, row in [*zip(found.answers, found.rows, strict=True)][:SHOWN_ANSWERS]:
        table.add_row(text(node.label, "bold green"), *(text(cell_text(cell)) for cell in row))
    return Group(table, *rest(len(found.rows) - SHOWN_ANSWERS))


def _link(link: Link) -> Text:
    node = link.node
    if link.about:
        return text(f"{node.label} (id {node.id}): {link.about}")
    return text(f'"{link.text}" is {node.label}, by {_HOW.get(link.how, link.how)}')


def _evidence(found: Answer, labels: Mapping[str, str]) -> RenderableType:
    """Hang each fact under the first node that it touches, outwards from the question's."""
    left, trees = list(found.evidence), []
    while left:
        named = [link.node for link in found.linked] + [*found.answers[:SHOWN_ANSWERS]]
        ends = {end for fact in left for end in (fact.head, fact.tail)}
        start = next((node for node in named if node in ends), left[0].head)
        trees.append(root := Tree(text(start.label, "bold"), guide_style="dim"))
        queue = deque([(start, root)])
        while queue:
            node, branch = queue.popleft()
            for fact in [fact for fact in left if node in (fact.head, fact.tail)]:
                left.remove(fact)
                far = fact.tail if fact.head == node else fact.head
                line = _fact(fact, far, printable(labels[fact.relation]), far in found.answers)
                queue.append((far, branch.add(line)))
    more = Text(f"… the first {len(found.evidence)} facts (--evidence N gives more)", "dim")
    return Group(*trees, *[more] * found.evidence_truncated)


def _fact(fact: Fact, far: Node, label: str, is_answer: bool) -> Text:
    arrow = f"{label} → " if far == fact.tail else f"← {label} · "
    name = text(far.label, "green" * is_answer)
    return Text.assemble((arrow, "dim"), name, text(_details(fact), "dim"))


def _details(fact: Fact) -> str:
    said = [
        f"{name}: {term.text if isinstance(term, Value) else term}"
        for name, term in fact.qualifiers
    ]
    if fact.time:
        said.insert(0, period(fact.time))
    if fact.confidence is not None:
        said.append(f"confidence {fact.confidence:g}")
    return f"  ({', '.join(said)})" if said else ""
