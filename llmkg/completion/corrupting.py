"""Make false facts out of true ones, in the ways in which people and programs go wrong."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmkg.completion.signal import Pairs, by_relation
from llmkg.completion.vectors import VectorSignal
from llmkg.graph.numbered import Ints, Numbered

_HEAT = 0.7  # The very likeliest of the facts that a graph lacks are too often true.
# The weight of each kind. The first four are made at either end.
_TYPED, _SWAPPED, _LIKELY, _ANY, _REVERSED, _RELABELLED = 1.0, 1.0, 1.0, 0.3, 0.3, 0.3


class Corrupted(NamedTuple):
    facts: Ints
    origins: NDArray[np.intp]  # The place of the true fact that each came from.
    weights: NDArray[np.float64]  # They add up to the number of true facts.


def corrupted(graph: Numbered, facts: Ints, vectors: VectorSignal | None, most: int) -> Corrupted:
    """The graph lacks `facts`. None of the results is in either."""
    random = np.random.default_rng(len(facts))

    def at_either_end(draw: Callable[[Pairs], Ints]) -> list[Ints]:
        both = [facts.copy(), facts.copy()]
        for rows in by_relation(facts):
            for own, pairs in zip(both, Pairs.of(facts[rows]).ways, strict=True):
                own[rows, 0 if pairs.step % 2 else 2] = draw(pairs)
        return both

    def swapped(pairs: Pairs) -> Ints:
        return random.permutation(pairs.ends)

    def typed(pairs: Pairs) -> Ints:
        ends = graph.sources(pairs.step ^ 1)
        # That two amounts are equal by chance is no sign of a mistake.
        is_plain = len(ends) and not graph.amounts[ends].all()
        return random.choice(ends, len(pairs.ends)) if is_plain else swapped(pairs)

    def likely(pairs: Pairs) -> Ints:
        if not vectors or graph.amounts[graph.sources(pairs.step ^ 1)].all():
            return typed(pairs)
        nodes, scores = vectors.rivals(pairs.step, pairs.sources)
        scores = _HEAT * scores + random.gumbel(size=scores.shape)
        for own, source, end in zip(scores, pairs.sources, pairs.ends, strict=True):
            own[np.isin(nodes, graph.ends(source, pairs.step)) | (nodes == end)] = -np.inf
        return np.asarray(nodes[scores.argmax(1)])

    def anything(pairs: Pairs) -> Ints:
        return random.integers(len(graph), size=len(pairs.ends), dtype=np.int32)

    relabelled = facts.copy()
    relabelled[:, 1] = random.permutation(facts[:, 1])
    draws = {typed: _TYPED, swapped: _SWAPPED, likely: _LIKELY, anything: _ANY}
    kinds = [(own, weight) for draw, weight in draws.items() for own in at_either_end(draw)]
    each, shares = zip(*kinds, (facts[:, ::-1], _REVERSED), (relabelled, _RELABELLED), strict=True)
    made, weights = np.concatenate(each), np.repeat(shares, len(facts))
    is_true = graph.holds(made) | np.isin(graph.keys(made), graph.keys(facts))
    kept = random.permutation(np.flatnonzero(~is_true & ~graph.values[made[:, 0]]))[:most]
    weights = weights[kept] * len(facts) / (weights[kept].sum() or 1)
    return Corrupted(made[kept], kept % len(facts), weights)
