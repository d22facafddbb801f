"""Filtered ranks of test facts: both directions, among all nodes, every query counted."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from llmkg.errors import LlmkgError
from llmkg.graph.numbered import Ints, Numbered

if TYPE_CHECKING:  # PyTorch is slow to import, and rules do without it.
    from llmkg.completion.calibration import Doubles
    from llmkg.completion.ranking import Ranked

TIES = "A tie gets the mean of its ranks."
_BINS = 10


@dataclass(frozen=True, slots=True)
class Figures:
    queries: int
    mrr: float
    mrr_margin: float  # Half the width of its 95% interval.
    mr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float

    @classmethod
    def of(cls, ranks: Doubles) -> Figures:
        margin = margin_of(1 / ranks)
        means = ranks, ranks <= 1, ranks <= 3, ranks <= 10
        return cls(len(ranks), float(np.mean(1 / ranks)), margin, *(float(m.mean()) for m in means))


@dataclass(frozen=True, slots=True)
class Outcomes:
    """For rows of source, step and end."""

    ranks: Doubles
    listed: NDArray[np.bool_]
    leaders: list[tuple[float, bool]] = field(default_factory=list)
    """For each distinct query, its best candidate's probability and whether that is a test fact."""


def margin_of(values: Doubles) -> float:
    """Give half the width of the 95% interval of their mean."""
    return float(1.96 * np.std(values) / np.sqrt(len(values)))


def rank(scores: NDArray[np.floating], end: int, true: Ints) -> float:
    """Rank one answer, with the other true ones set aside."""
    if np.isnan(scores).any():
        raise LlmkgError("A score is not a number, so no rank would mean anything.")
    own, aside = scores[end], scores[true[true != end]]
    above, level = (
        np.count_nonzero(test(scores, own)) - np.count_nonzero(test(aside, own))
        for test in (np.greater, np.equal)
    )
    return float(above + (level + 1) / 2)


def by_query(rows: Ints) -> dict[tuple[int, int], list[int]]:
    numbers: dict[tuple[int, int], list[int]] = {}
    for number, (source, step, _) in enumerate(rows.tolist()):
        numbers.setdefault((source, step), []).append(number)
    return numbers


def outcomes(rows: Ints, ranked: Iterable[Ranked], test: Numbered, true: Numbered) -> Outcomes:
    """`ranked` holds the query of every row, and `true` the facts of every split."""
    found = Outcomes(np.full(len(rows), np.nan), np.zeros(len(rows), bool))
    numbers = by_query(rows)
    for block in ranked:
        for row, source in enumerate(block.sources.tolist()):
            scores, nodes = block.every_score(row), block.lists.nodes[row]
            for number in numbers[source, block.step]:
                found.ranks[number] = rank(scores, rows[number, 2], true.ends(source, block.step))
                found.listed[number] = rows[number, 2] in nodes
            for place in block.best(row, 1):
                is_right = nodes[place] in test.ends(source, block.step)
                found.leaders.append((float(block.probabilities[row, place]), bool(is_right)))
    return found


def calibration_error(cases: Sequence[tuple[float, bool]]) -> float:
    chances, truths = np.array(cases, np.float64).reshape(-1, 2).T
    gaps = np.bincount(np.minimum(chances * _BINS, _BINS - 1).astype(int), chances - truths)
    return float(np.abs(gaps).sum() / max(len(cases), 1))
