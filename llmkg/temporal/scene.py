"""Some queries of one step, and the ways in which signals read what came before them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmkg.compiled import inlined, kernel
from llmkg.completion.signal import highest, picked
from llmkg.graph.history import Queries
from llmkg.graph.numbered import Ints
from llmkg.graph.timelines import END, STEP, Timelines, age_of, latest
from llmkg.rules.timed.book import Book, Firings
from llmkg.rules.walking import Floats
from llmkg.temporal.words import Words

SAME, REVERSED, ANY, HERALDS = range(4)  # The weightings of steps, beside the one that is asked.
FADINGS = 4  # An event counts by its age to the powers of 0, -1/2, -1 and -2.
_TIMELESS = 1e30  # A unit in which nothing ages.
_FAINT = 0.1  # What any step counts for, beside the strongest herald.
# The latest events that are read: of a source, of a step, and the nodes of a word.
_OWN, _USUAL, _NAMESAKES = 1024, 2048, 256


@dataclass(frozen=True)
class Scene:
    """Scores have a row for each query, and a column for each node. The last is for no node."""

    book: Book
    words: Words
    queries: Queries  # A source that no event has is -1.
    named: Ints  # The words of each source.

    @property
    def step(self) -> int:
        return int(self.queries.steps[0])

    @cached_property
    def size(self) -> int:
        return len(self.book.history.terms) + 1

    @cached_property
    def fired(self) -> Firings:
        return self.book.fired(self.queries)

    @cached_property
    def heralds(self) -> Floats:
        return self.book.heralds(self.step)

    @cached_property
    def kinds(self) -> Floats:
        kinds = np.zeros((HERALDS + 1, len(self.heralds)), np.float32)
        kinds[SAME, self.step] = kinds[REVERSED, self.step ^ 1] = kinds[ANY] = 1
        kinds[HERALDS] = (self.heralds / (self.heralds.max() + 1e-9)) ** 2
        return kinds

    @cached_property
    def partners(self) -> Floats:
        """Each node's share in the source's events, the fresh and the telling ones first."""
        return self.onward(self.queries.sources[:, None], 1.0, _OWN, True)

    @cached_property
    def usual(self) -> Floats:
        """Each node's share in the step's events."""
        steps = self.queries.steps[:, None]
        return self._spread(self.book.history.by_step, steps, 1.0, _USUAL, self.kinds[ANY])

    def leading(self, scores: Floats, count: int) -> tuple[Ints, Floats]:
        """Give the best nodes other than the source, filled up with -1, and their scores."""
        closed, others = np.zeros(self.size, bool), self.without_sources(scores)
        nodes = np.stack([highest(row, closed, count) for row in others])
        return nodes, picked(scores, nodes)

    def without_sources(self, scores: Floats) -> Floats:
        (others := scores.copy())[np.arange(len(scores)), self.queries.sources] = 0
        return others

    def onward(self, nodes: Ints, shares: Floats | float, most: int, is_telling: bool) -> Floats:
        """Hand the shares of some nodes on to the ends of their latest events."""
        kind = self.kinds[HERALDS] + np.float32(_FAINT) if is_telling else self.kinds[ANY]
        return self._spread(self.book.history.by_node, nodes, shares, most, kind)

    def namesakes(self, words: Ints, shares: Floats | float) -> Floats:
        """Hand the shares of some words on to the nodes whose names have them."""
        return self._spread(self.words.lines, words, shares, _NAMESAKES, self.kinds[ANY], _TIMELESS)

    def tallied(self, nodes: Ints) -> Floats:
        """Count the source's events with each candidate and then with all, by kind and fading.

        A further fading is the weight of the latest event.
        """
        lines, sources = self.book.history.by_node, self.queries.sources
        own = self.book.reach.single, self.kinds, self.slots(nodes), nodes.shape[1]
        return _tallied(lines, self.book.patterns.unit, self.queries, sources, *own)

    def slots(self, nodes: Ints) -> Ints:
        """Give each node's first place in its row of candidates, or -1."""
        slots = np.full((len(nodes), self.size), -1, np.int32)
        slots[np.arange(len(nodes))[:, None], nodes[:, ::-1]] = np.arange(nodes.shape[1])[::-1]
        return slots

    def gathered(
        self, nodes: Ints, most: int, kinds: list[int], worths: Floats | None = None
    ) -> Floats:
        """Sum the worths of the other ends of each candidate's events, by kind and fading."""
        lines, unit = self.book.history.by_node, self.book.patterns.unit
        worths = np.ones((1, self.size), np.float32) if worths is None else worths
        return _gathered(lines, unit, self.queries, nodes, most, self.kinds[kinds], worths)

    def _spread(
        self,
        lines: Timelines,
        keys: Ints,
        shares: Floats | float,
        most: int,
        kind: Floats,
        unit: float = 0,
    ) -> Floats:
        own = (
            np.array(keys, order="C"),
            np.full(keys.shape, shares, np.float32),
            most,
            kind,
            self.size,
        )
        return _spread(lines, unit or self.book.patterns.unit, self.queries, *own)


@kernel
def _tallied(
    lines: Timelines,
    unit: float,
    queries: Queries,
    keys: Ints,
    most: int,
    kinds: Floats,
    slots: Ints,
    count: int,
) -> Floats:
    sums = np.zeros((len(keys), count + 1, len(kinds), FADINGS + 1), np.float32)
    for row, now in enumerate(queries.nows):
        first, last = latest(lines, keys[row], now, most)
        for edge in range(first, last):
            fadings, slot = (
                _fadings(lines.times[edge], queries.dates[row], unit),
                slots[row, lines.edges[edge, END]],
            )
            for kind in range(len(kinds)):
                weight = kinds[kind, lines.edges[edge, STEP]]
                if weight == 0:
                    continue
                for place in range(FADINGS):
                    sums[row, count, kind, place] += weight * fadings[place]
                    if slot >= 0:
                        sums[row, slot, kind, place] += weight * fadings[place]
                if slot >= 0:
                    sums[row, slot, kind, -1] = max(sums[row, slot, kind, -1], weight * fadings[2])
    return sums


@kernel
def _spread(
    lines: Timelines,
    unit: float,
    queries: Queries,
    keys: Ints,
    shares: Floats,
    most: int,
    kind: Floats,
    size: int,
) -> Floats:
    scores, weights = np.zeros((len(queries.nows), size), np.float32), np.empty(most, np.float32)
    for row, now in enumerate(queries.nows):
        for place in range(keys.shape[1]):
            first, last = latest(lines, keys[row, place], now, most)
            total = np.float32(1e-9)
            for edge in range(first, last):
                fresh = _fadings(lines.times[edge], queries.dates[row], unit)[1]
                weights[edge - first] = fresh * kind[lines.edges[edge, STEP]]
                total += fresh
            share = np.float32(shares[row, place] / total)
            for edge in range(first, last):
                scores[row, lines.edges[edge, END]] += weights[edge - first] * share
    return scores


@kernel
def _gathered(
    lines: Timelines,
    unit: float,
    queries: Queries,
    nodes: Ints,
    most: int,
    kinds: Floats,
    worths: Floats,
) -> Floats:
    """One row of `worths` may serve all queries."""
    sums = np.zeros((*nodes.shape, len(kinds), FADINGS), np.float32)
    for row, now in enumerate(queries.nows):
        own = worths[row % len(worths)]
        for slot in range(nodes.shape[1]):
            first, last = latest(lines, nodes[row, slot], now, most)
            for edge in range(first, last):
                worth = own[lines.edges[edge, END]]
                if worth == 0:
                    continue
                fadings, step = (
                    _fadings(lines.times[edge], queries.dates[row], unit),
                    lines.edges[edge, STEP] ^ 1,
                )
                for kind in range(len(kinds)):
                    weight = worth * kinds[kind, step]
                    for place in range(FADINGS):
                        sums[row, slot, kind, place] += weight * fadings[place]
    return sums


@inlined
def _fadings(time: float, date: float, unit: float) -> tuple[np.float32, ...]:
    fresh = np.float32(1) / np.float32(age_of(time, date, unit))
    return np.float32(1), np.sqrt(fresh), fresh, fresh * fresh
