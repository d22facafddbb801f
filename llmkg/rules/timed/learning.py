"""Find temporal rules, and count how they do on the queries that a history's own events pose."""

import math
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import in_threads, kernel
from llmkg.graph.history import Grouped, History, Queries
from llmkg.graph.numbered import Ints
from llmkg.graph.timelines import END, STEP, Timelines, age_of
from llmkg.rules.timed.patterns import CASES, HITS, Patterns, band_of, steps_in
from llmkg.rules.timed.walking import ANY, FIRST, NODE, RULE, Keys, Reach, paths
from llmkg.rules.walking import Floats

_SUPPORT = 2  # The least of a rule of one atom. A longer one needs one more.


@dataclass(frozen=True, slots=True)
class Scope:
    """As retrieval/completion.toml describes it."""

    queries: int
    events: int
    first: int
    second: int
    third: int

    @property
    def reach(self) -> Reach:
        return Reach(self.events, self.first, self.second, self.third)


@dataclass(frozen=True)
class Learner:
    history: History
    scope: Scope
    until: float = math.inf  # Later events play no part.

    def posed(self, steps: Ints | None = None) -> list[Grouped]:
        """Give the latest queries of every step, or of some."""
        edges = self.history.edges(until=self.until, steps=steps)
        edges = edges[edges[:, STEP].argsort(kind="stable")]
        each = np.split(edges, np.flatnonzero(np.diff(edges[:, STEP])) + 1)
        return [Grouped.of(own, self.scope.queries) for own in each if len(own)]

    def learned(self, deadline: float = math.inf) -> Patterns:
        """Past the deadline, it looks for rules of one atom alone."""
        unit = self.history.unit(self.until)

        def of_step(posed: Grouped) -> Patterns:
            reach = (
                self.scope.reach
                if time.monotonic() < deadline
                else Reach(self.scope.events, 0, 0, 0)
            )
            asked = self.history.queries(posed.edges), posed.edges[:, END].copy()
            keys, hits = np.unique(_found(self.history.by_node, *asked, reach), return_counts=True)
            least = _SUPPORT + (steps_in(keys)[:, 2] >= 0)
            own = self._counted(posed, Patterns.uncounted(keys[hits >= least], unit))
            return own.taking(own.totals[:, HITS] >= least[hits >= least])

        each = [Patterns.uncounted([], unit), *in_threads(of_step, self.posed())]
        keys, counts = zip(*((own.keys, own.counts) for own in each), strict=True)
        return Patterns(np.concatenate(keys), np.concatenate(counts), unit)

    def counted(self, keys: list[int]) -> Patterns:
        patterns = Patterns.uncounted(keys, self.history.unit(self.until))
        for posed in self.posed(np.unique(patterns.steps[:, 0])):
            self._counted(posed, patterns)
        return patterns

    def _counted(self, posed: Grouped, patterns: Patterns) -> Patterns:
        if len(patterns.keys):
            asked = self.history.queries(posed.firsts), posed.edges[:, END].copy(), posed.bounds
            keys, counts = patterns.keys, patterns.counts
            _count(self.history.by_node, *asked, keys, self.scope.reach, patterns.unit, counts)
        return patterns


@kernel
def _found(lines: Timelines, queries: Queries, ends: Ints, reach: Reach) -> Keys:
    keys = [np.int64(0)][:0]
    for row, end in enumerate(ends):
        source, step, now = queries.sources[row], queries.steps[row], queries.nows[row]
        keys.extend(paths(lines, source, step, now, np.empty(0, np.int64), end, reach)[:, RULE])
    return np.array(keys)


@kernel
def _count(
    lines: Timelines,
    queries: Queries,
    ends: Ints,
    bounds: NDArray[np.intp],
    keys: Keys,
    reach: Reach,
    unit: float,
    counts: Floats,
) -> None:
    for row, now in enumerate(queries.nows):
        answers = ends[bounds[row] : bounds[row + 1]]
        found = paths(lines, queries.sources[row], queries.steps[row], now, keys, ANY, reach)
        for path in range(len(found)):
            age = age_of(lines.times[found[path, FIRST]], queries.dates[row], unit)
            counts[found[path, RULE], HITS, band_of(age)] += found[path, NODE] in answers
            counts[found[path, RULE], CASES, band_of(age)] += 1
