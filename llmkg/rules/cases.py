"""The facts that speak for a rule and against it, and those that it would add."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmkg.graph.facts import fact_json, node_json
from llmkg.graph.numbered import Numbered, as_fact
from llmkg.rules.constraints import subjects
from llmkg.rules.counting import applies, pairs_of
from llmkg.rules.paths import grounding
from llmkg.rules.rule import Constraint, Rule, Statement
from llmkg.rules.walking import HELD, OTHERWISE, UNKNOWN

Json = dict[str, Any]
_ENOUGH = 500_000  # Pairs to pick from.
_INSTEAD = 3  # Facts.


def cases(graph: Numbered, rule: Statement, most: int) -> dict[str, list[Json]]:
    """A counterexample is a pair whose source has other facts of the head's relation."""
    kinds = "examples", "counterexamples", "new_facts"
    if not applies(graph, rule):
        return {kind: [] for kind in kinds}
    own = (
        _of_constraint(graph, rule, most)
        if isinstance(rule, Constraint)
        else _of_rule(graph, rule, most)
    )
    return dict(zip(kinds, own, strict=True))


def _of_rule(graph: Numbered, rule: Rule, most: int) -> list[list[Json]]:
    pairs = pairs_of(graph, rule, _ENOUGH)
    facts, steps = pairs.facts, pairs.body.tolist()
    backwards = pairs.step != graph.step(rule.head)

    def case(place: int) -> Json:
        source = int(pairs.sources[place])
        nodes = grounding(graph.edges, pairs.body, source, int(pairs.reached[place])).tolist()
        because = [*map(as_fact, nodes, steps, nodes[1:])][:: -1 if backwards else 1]
        [fact], is_against = (
            _json(graph, [facts[place].tolist()]),
            pairs.standing[place] == OTHERWISE,
        )
        instead = _from(graph, source, pairs.step) if is_against else []
        return {"fact": fact, "because": _json(graph, because), "instead": instead}

    possible = ~graph.values[facts[:, 0]]
    return [
        [*map(case, _spread(possible & (pairs.standing == kind), most))]
        for kind in (HELD, OTHERWISE, UNKNOWN)
    ]


def _of_constraint(graph: Numbered, constraint: Constraint, most: int) -> list[list[Json]]:
    (nodes, kept, judged), step = subjects(graph, constraint), graph.step(constraint.step)
    return [
        [
            {
                "node": node_json(graph.node(node)),
                "types": sorted(graph.types[node]),
                "because": _from(graph, node, step),
            }
            for node in nodes[_spread(wanted, most)].tolist()
        ]
        for wanted in (kept, judged & ~kept, kept[:0])
    ]


def _spread(wanted: NDArray[np.bool_], most: int) -> list[int]:
    """Neighbours in a list are mostly alike."""
    places = np.flatnonzero(wanted)
    count = min(most, len(places))
    return [int(places[(2 * n + 1) * len(places) // (2 * count)]) for n in range(count)]


def _from(graph: Numbered, node: int, step: int) -> list[Json]:
    return _json(
        graph, (as_fact(node, step, end) for end in graph.ends(node, step)[:_INSTEAD].tolist())
    )


def _json(graph: Numbered, facts: Iterable[tuple[int, int, int]]) -> list[Json]:
    return [fact_json(graph.fact(*fact)) for fact in facts]
