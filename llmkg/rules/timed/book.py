"""Apply temporal rules to queries."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmkg.graph.facts import Fact
from llmkg.graph.history import History, Queries
from llmkg.graph.timelines import Doubles, ages_of
from llmkg.rules.timed.patterns import Patterns
from llmkg.rules.timed.walking import FIRST, NODE, RULE, SHIFTS, Keys, Reach, every_path
from llmkg.rules.walking import Floats


class Firings(NamedTuple):
    """Each is a rule's latest path from a query's source to a node."""

    rows: NDArray[np.intp]  # Those of the queries, in order.
    rules: Keys
    nodes: Keys
    places: Keys  # Of the path's edges in `by_node`, filled up with -1.
    ages: Doubles  # Of its first event.
    chances: Doubles


@dataclass(frozen=True)
class Book:
    history: History
    patterns: Patterns
    reach: Reach

    def fired(self, queries: Queries) -> Firings:
        lines, patterns = self.history.by_node, self.patterns
        found, sizes = np.empty((0, FIRST + 3), np.int64), np.zeros(len(queries.nows), np.int64)
        if len(patterns.keys):
            found, sizes = every_path(lines, queries, patterns.keys, self.reach)
        rows, rules = np.repeat(np.arange(len(sizes)), sizes), found[:, RULE]
        ages = ages_of(lines.times[found[:, FIRST]], queries.dates[rows], patterns.unit)
        chances = patterns.chances(rules, ages)
        return Firings(rows, rules, found[:, NODE], found[:, FIRST:], ages, chances)

    def heralds(self, step: int) -> Floats:
        """Give the strength of the rule by which each step is followed by this one."""
        patterns, found = self.patterns, np.zeros(2 * len(self.history.relations), np.float32)
        own = slice(*patterns.keys.searchsorted([step << SHIFTS[0], step + 1 << SHIFTS[0]]))
        single = patterns.lengths[own] == 1
        found[patterns.steps[own][single, 1]] = patterns.strengths[own][single]
        return found

    def events(self, places: Keys) -> tuple[Fact, ...]:
        edges = self.history.by_node.edges[places[places >= 0]]
        return tuple(map(self.history.fact, edges.tolist()))
