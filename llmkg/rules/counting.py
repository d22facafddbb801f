"""What rules say of a graph: their pairs, and exact counts of those."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import in_threads
from llmkg.graph.numbered import Ints, Numbered
from llmkg.rules import walking
from llmkg.rules.constraints import subjects
from llmkg.rules.mining import reversed_bodies
from llmkg.rules.rule import LONGEST, Constraint, Measures, Rule, Statement
from llmkg.rules.walking import HELD, UNKNOWN, WIDTH

Counts = NDArray[np.int64]
"""Rows of support, PCA body size and body size."""
_WORK_BETWEEN_LOOKS = 50_000_000  # Edges that are walked before the next look at the clock.
_ALL = 2**62


class Pairs(NamedTuple):
    """Those for which a rule's body holds, from the end by which its PCA confidence is counted."""

    step: int  # The head's.
    body: Ints
    sources: Ints
    ends: Ints  # Where the head should lead...
    reached: Ints  # ...and where the body does.
    standing: NDArray[np.int8]  # HELD, OTHERWISE or UNKNOWN.

    @property
    def facts(self) -> Ints:
        relations = np.full_like(self.sources, self.step // 2)
        return np.stack([self.sources, relations, self.ends][:: -1 if self.step % 2 else 1], 1)

    @property
    def new_facts(self) -> Ints:
        facts: Ints = self.facts[self.standing != HELD]
        return facts


def facing_steps(graph: Numbered) -> Ints:
    """Give each relation's step from the end at which it is more functional."""
    forwards, backwards = np.diff(graph.edges.step_starts).reshape(-1, 2).T
    return (2 * np.arange(len(forwards)) + (backwards > forwards)).astype(np.int32)


def bodies_of(graph: Numbered, rules: Sequence[Rule]) -> Ints:
    rows = [[*map(graph.step, rule.body), -1, -1][:LONGEST] for rule in rules]
    return np.array(rows, np.int32).reshape(-1, LONGEST)


def applies(graph: Numbered, rule: Statement) -> bool:
    """Tell whether a graph has all that a rule names."""
    terms = [] if isinstance(rule, Constraint) else [rule.constant, rule.end]
    numbers = graph.numbers([term for term in terms if term is not None])
    return min([*map(graph.step, rule.steps), *numbers.tolist()]) >= 0


def pairs_of(graph: Numbered, rule: Rule, enough: int = _ALL) -> Pairs:
    """List all pairs, or those of as many sources as give enough."""
    step, bodies, edges = graph.step(rule.head), bodies_of(graph, [rule]), graph.edges
    if rule.constant is None and facing_steps(graph)[step // 2] != step:
        step, bodies = step ^ 1, reversed_bodies(bodies)
    if rule.end is None:
        sources, reached = walking.pairs(edges, bodies[0], graph.sources(bodies[0, 0]), enough)
    else:
        reached, sources = walking.pairs(
            edges, reversed_bodies(bodies)[0], graph.numbers([rule.end]), enough
        )
    ends = reached
    if rule.constant is not None:
        [constant], firsts = (
            graph.numbers([rule.constant]),
            np.unique(sources, return_index=True)[1],
        )
        firsts = firsts[sources[firsts] != constant]
        sources, reached, ends = sources[firsts], reached[firsts], np.full(len(firsts), constant)
    return Pairs(
        step, bodies[0], sources, ends, reached, walking.standing(edges, step, sources, ends)
    )


def measured(
    graph: Numbered, rules: Iterable[Statement], deadline: float = math.inf
) -> dict[Statement, Measures]:
    """Count exactly. Past the deadline, chains of several steps are left out."""
    found, facing = dict[Statement, Measures](), facing_steps(graph).tolist()
    groups: dict[tuple[int, int], list[Rule]] = {}
    for rule in rules:
        if not applies(graph, rule):
            found[rule] = Measures(0, 0, 0, 0)
        elif isinstance(rule, Constraint):
            _, kept, judged = subjects(graph, rule)
            found[rule] = Measures(int(kept.sum()), len(kept), int(judged.sum()), len(kept))
        elif rule.constant is None:
            step = facing[graph.step(rule.head) // 2]
            first = graph.step(rule.body[-1].reversed() if step % 2 else rule.body[0])
            groups.setdefault((step, first), []).append(rule)
        else:
            standing = pairs_of(graph, rule).standing
            counts = int((standing == HELD).sum()), int((standing != UNKNOWN).sum()), len(standing)
            found[rule] = measures_of(graph, graph.step(rule.head) // 2, counts)

    def counted(key: tuple[int, int]) -> dict[Statement, Measures]:
        """Chains that start alike are walked together."""
        (step, first), own = (
            key,
            sorted(groups[key], key=lambda rule: rule.body[:: -1 if key[0] % 2 else 1]),
        )
        bodies = reversed_bodies(bodies_of(graph, own)) if step % 2 else bodies_of(graph, own)
        sources, size, totals = graph.sources(first), 16 * WIDTH, np.zeros((len(own), 3), np.int64)
        kept = np.arange(len(own))
        while len(sources):
            if time.monotonic() > deadline:
                kept = kept[bodies[kept, 1] < 0]
            counts, work = walking.measure(graph.edges, step, bodies[kept], sources[:size])
            totals[kept] += counts
            sources, size = sources[size:], size * (2 if work < _WORK_BETWEEN_LOOKS else 1)
        return {own[n]: measures_of(graph, step // 2, totals[n].tolist()) for n in kept}

    for some in in_threads(counted, groups):
        found |= some
    return found


def measures_of(graph: Numbered, relation: int, counts: Sequence[int]) -> Measures:
    support, known, pairs = counts
    return Measures(support, pairs, known, int(graph.sizes[relation]))
