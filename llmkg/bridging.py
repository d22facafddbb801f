"""Carry a plan that finds nothing over the edges that the graph lacks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

from llmkg.completion.results import Candidate
from llmkg.graph.facts import Fact, Node, term_of
from llmkg.graph.plan import Exists, Follow, Nodes, Plan, Start, Step, descend, uses_each
from llmkg.graph.protocol import Graph
from llmkg.qa.answer import Answer

_SOURCES, _BRIDGES, _GAPS = 10, 3, 2
_RIVAL, _LIKELY = 0.5, 0.25  # Others are taken with this share of the best one's chance, and this.
Predict = Callable[[Node, Step, int], Sequence[Candidate]]
Bridged = tuple[Nodes, tuple[Fact, ...]]
"""A plan with predicted nodes in the place of some steps, and the facts that lead to them."""


def predicted(graph: Graph, answer: Answer, predict: Predict, evidence: int) -> Answer:
    """Give what the plan of an empty answer would find, were the likeliest missing facts there."""
    plan = answer.program
    if not (isinstance(plan, Nodes) and (ways := [*_bridged(graph, plan, predict)])):
        return answer
    behind = [graph.evidence(plan, evidence) for plan, _ in ways]
    known = [*dict.fromkeys(fact for each in behind for fact in each.facts)]
    return replace(
        answer,
        status="answered",
        answers=tuple(dict.fromkeys(node for plan, _ in ways for node in graph.run(plan).nodes)),
        reason=None,
        predicted=tuple(dict.fromkeys(fact for _, facts in ways for fact in facts)),
        evidence=tuple(known[:evidence]),
        evidence_truncated=len(known) > evidence or any(each.truncated for each in behind),
    )


def _bridged(graph: Graph, plan: Nodes, predict: Predict, gaps: int = _GAPS) -> Iterator[Bridged]:
    """List the likeliest first. Each fact's `confidence` is its probability."""
    if graph.run(Exists(plan)).value:
        yield plan, ()
        return
    steps = (each for each in descend(plan) if isinstance(each, Follow) and not uses_each(each))
    for gap in (each for each in steps if gaps and not (each.during or each.where or each.to)):
        if graph.run(Exists(gap)).value:
            continue
        sources = graph.run(gap.source).nodes[:_SOURCES]
        found = [each for node in sources for each in predict(node, gap.step, _BRIDGES)]
        found.sort(key=lambda candidate: -candidate.probability)
        least = max([_LIKELY, *(_RIVAL * best.probability for best in found[:1])])
        for candidate in found[:1] + [c for c in found[1:_BRIDGES] if c.probability >= least]:
            fact = replace(candidate.fact, confidence=round(candidate.probability, 4))
            across = _with(plan, gap, Start((term_of(candidate.node),)))
            for whole, more in _bridged(graph, across, predict, gaps - 1):
                yield whole, (fact, *more)


def _with(plan: Any, old: Plan, new: Plan) -> Any:
    if plan == old or not isinstance(plan, Plan):
        return new if plan == old else plan
    return replace(
        plan, **{each.name: _with(getattr(plan, each.name), old, new) for each in fields(plan)}
    )
