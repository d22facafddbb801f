"""Temporal rules as numbers, with their counts, and how each one's confidence fades with age."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from llmkg.graph.history import History
from llmkg.graph.numbered import Ints
from llmkg.graph.timelines import Doubles
from llmkg.rules.rule import LONGEST, PATHS, TemporalRule
from llmkg.rules.timed.walking import SHIFTS, TO_FIRST, TO_SOURCE, Keys

DECAYS = np.arange(8) / 4  # A confidence falls with one of these powers of the age.
# A rule's counts: its hits, the sum of their ages' logarithms, and its cases under each decay.
HITS, LOG_AGES, CASES = range(3)
_DOUBT = 12.0  # Imagined cases in which a rule failed.
_USUAL = 10.0  # So many hits count as much for a rule's decay as the decay of all rules does.
_ABSENT = np.array([0, 1, 1, 1])  # What a key adds to each step.


@dataclass(frozen=True)
class Patterns:
    keys: Keys  # Sorted.
    counts: Doubles
    unit: float  # Of the ages.

    @classmethod
    def uncounted(cls, keys: Iterable[int], unit: float) -> Patterns:
        own = np.unique(np.fromiter(keys, np.int64))
        return cls(own, np.zeros((len(own), CASES + len(DECAYS))), unit)

    @cached_property
    def steps(self) -> Ints:
        """Each one's head and its body, filled up with -1."""
        return steps_in(self.keys)

    @cached_property
    def lengths(self) -> Ints:
        lengths: Ints = (self.steps[:, 1:] >= 0).sum(1, dtype=np.int32)
        return lengths

    @cached_property
    def decays(self) -> Doubles:
        return DECAYS[self._choices]

    @cached_property
    def strengths(self) -> Doubles:
        """Each one's confidence, where its first event was in the moment before."""
        hits, cases = (
            self.counts[:, HITS],
            self.counts[np.arange(len(self.keys)), CASES + self._choices],
        )
        strengths: Doubles = hits / (np.maximum(cases, hits) + _DOUBT)
        return strengths

    def taking(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Patterns:
        return replace(self, keys=self.keys[rows], counts=self.counts[rows])

    def joined(self, other: Patterns) -> Patterns:
        """Of a rule that both have, it keeps its own counts."""
        keys, rows = np.unique(np.r_[self.keys, other.keys], return_index=True)
        return replace(self, keys=keys, counts=np.r_[self.counts, other.counts][rows])

    def renumbered(self, steps: Ints) -> Patterns:
        """Take the new number of each step, which is negative for one that is gone."""
        moved = np.where(self.steps < 0, -1, steps[self.steps])
        whole = np.flatnonzero(((moved >= 0) == (self.steps >= 0)).all(1))
        keys = _packed(moved) | self.keys & (TO_SOURCE | TO_FIRST)
        return replace(self, keys=keys).taking(whole[keys[whole].argsort()])

    @cached_property
    def _choices(self) -> NDArray[np.intp]:
        """Take hits as Poisson counts, and each rule's likelihood together with that of all."""
        hits, log_ages, cases = np.split(self.counts, [LOG_AGES, CASES], 1)
        fits = -DECAYS * log_ages - hits * np.log(cases + 1e-9)
        best: NDArray[np.intp] = (fits + _USUAL * fits.sum(0) / max(hits.sum(), 1)).argmax(1)
        return best


def steps_in(keys: Keys) -> Ints:
    return np.asarray((keys[:, None] >> np.array(SHIFTS) & 2**14 - 1) - _ABSENT, np.int32)


def keys_of(history: History, rule: TemporalRule) -> list[int]:
    """Give a key for each way in which a rule is asked, or none if a relation has no events."""
    steps = [[*map(history.step, way.steps)] for way in rule.ways]
    rows = np.array([[*own, -1, -1][: LONGEST + 1] for own in steps])
    keys: list[int] = (_packed(rows) | _shape(rule.path)).tolist()
    return keys if min(steps[0]) >= 0 else []


def rule_of(history: History, key: int) -> TemporalRule:
    head, *body = (
        history.named(step) for step in steps_in(np.array([key]))[0].tolist() if step >= 0
    )
    [path] = (own for own in PATHS if (len(own) - 1, _shape(own)) == (len(body), key & 3))
    return TemporalRule.of(head, tuple(body), path)


def _shape(path: str) -> int:
    return TO_SOURCE * ("X" in path[1:]) | TO_FIRST * ("Y" in path[:-1])


def _packed(steps: Ints) -> Keys:
    keys: Keys = ((steps + _ABSENT).astype(np.int64) << np.array(SHIFTS)).sum(1)
    return keys
