"""Temporal rules as numbers, with their counts, and how each one's confidence fades with age."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import inlined, kernel
from llmkg.graph.history import History
from llmkg.graph.numbered import Ints
from llmkg.graph.timelines import Doubles
from llmkg.rules.rule import LONGEST, PATHS, TemporalRule
from llmkg.rules.timed.walking import SHIFTS, TO_FIRST, TO_SOURCE, Keys
from llmkg.rules.walking import Floats

HITS, CASES = range(2)
BANDS, _RATIO = 16, 2 ** (2 / 3)  # Of ages. Each starts at so many times the one before.
_STARTS = _RATIO ** np.arange(BANDS) - 1e-6
AGES = np.r_[1, _RATIO ** (np.arange(1, BANDS) + 0.4)]  # The usual one in each band.
_DECAYS = np.arange(8) / 4  # A confidence falls with one of these powers of the age.
_DOUBT = 12.0  # Imagined cases in which a rule failed.
_USUAL = 10.0  # So many hits count as much for a rule's decay as the decay of all rules does.
_SMOOTH = 100.0  # So many cases in a band count as much as the rule's decay does.
_ABSENT = np.array([0, 1, 1, 1])  # What a key adds to each step.


@dataclass(frozen=True)
class Patterns:
    keys: Keys  # Sorted.
    counts: Floats  # For each rule, its hits and its cases, by the band of their age.
    unit: float  # Of the ages.

    @classmethod
    def uncounted(cls, keys: Iterable[int], unit: float) -> Patterns:
        own = np.unique(np.fromiter(keys, np.int64))
        return cls(own, np.zeros((len(own), 2, BANDS), np.float32), unit)

    @cached_property
    def steps(self) -> Ints:
        """Each one's head and its body, filled up with -1."""
        return steps_in(self.keys)

    @cached_property
    def lengths(self) -> Ints:
        lengths: Ints = (self.steps[:, 1:] >= 0).sum(1, dtype=np.int32)
        return lengths

    @cached_property
    def totals(self) -> Floats:
        totals: Floats = self.counts.sum(2)
        return totals

    @cached_property
    def decays(self) -> Doubles:
        return _DECAYS[self._choices]

    @cached_property
    def strengths(self) -> Doubles:
        """Each one's confidence at an age of 1, if its decay tells all."""
        hits, cases = self.totals[:, HITS], self._faded[np.arange(len(self.keys)), self._choices]
        strengths: Doubles = hits / (np.maximum(cases, hits) + _DOUBT)
        return strengths

    @cached_property
    def shares(self) -> Floats:
        """Of the cases in each band that were hits, with some imagined misses."""
        shares: Floats = self.counts[:, HITS] / (self.counts[:, CASES] + np.float32(_DOUBT))
        return shares

    def chances(self, rules: Keys, ages: Doubles) -> Doubles:
        """Where a band has many cases they overrule the decay, as for a rule with a fixed delay."""
        bands, decays = bands_of(ages), self.decays[rules]
        hits, cases = self.counts[rules, HITS, bands], self.counts[rules, CASES, bands]
        expected = self.strengths[rules] * AGES[bands] ** -decays
        usual = (hits + _SMOOTH * expected) / (cases + _SMOOTH)
        chances: Doubles = np.minimum(usual * (ages / AGES[bands]) ** -decays, 1)
        return chances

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
    def _faded(self) -> Doubles:
        """Count each rule's cases under each decay."""
        faded: Doubles = self.counts[:, CASES] @ AGES[:, None] ** -_DECAYS
        return faded

    @cached_property
    def _choices(self) -> NDArray[np.intp]:
        """Take hits as Poisson counts, and each rule's likelihood together with that of all."""
        hits, log_ages = self.totals[:, HITS, None], self.counts[:, HITS] @ np.log(AGES)[:, None]
        fits = -_DECAYS * log_ages - hits * np.log(self._faded + 1e-9)
        best: NDArray[np.intp] = (fits + _USUAL * fits.sum(0) / max(hits.sum(), 1)).argmax(1)
        return best


@inlined
def band_of(age: float) -> int:
    band = 0
    while band + 1 < BANDS and _STARTS[band + 1] <= age:
        band += 1
    return band


@kernel
def bands_of(ages: Doubles) -> Keys:
    return np.array([band_of(age) for age in ages])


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
