"""A graph's facts as events, numbered in the order in which they became known.

So no number of a node or of a relation depends on what came later. Steps are numbered as in
`Numbered`. An interval is an event at its start, and a fact with no time has always been known.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import OPEN, Entity, Fact, Node, Term, Time, Value
from llmkg.graph.labels import entity_label
from llmkg.graph.numbered import Ints, as_fact, both_ways
from llmkg.graph.plan import Step
from llmkg.graph.protocol import EXAMPLES, Graph, largest
from llmkg.graph.store.comparing import place
from llmkg.graph.store.vectors import ranges
from llmkg.graph.timelines import END, MOMENT, SOURCE, STEP, Doubles, Timelines, grown

T = TypeVar("T", bound=Hashable)
_ORDER = ["known", "head", "relation", "tail", "datatype", "language", "start", "end"]
_SHORT = 0.25  # The share of the gaps that are no longer than the unit of time.
_LENGTHS = {"year": 1.0, "day": 1 / 366, "hour": 1 / 366 / 24, "second": 1 / 366 / 86400}
_REACH = 0.15  # Of the time that the past covers.


class Queries(NamedTuple):
    sources: Ints
    steps: Ints
    nows: Doubles  # The last time before each one's date at which something became known.
    dates: Doubles  # From which ages are counted.

    def taking(self, rows: NDArray[np.integer] | slice) -> Queries:
        return Queries(self.sources[rows], self.steps[rows], self.nows[rows], self.dates[rows])


class Register(Generic[T]):
    """Numbers things as they come."""

    def __init__(self) -> None:
        self.each: list[T] = []
        self.numbers: dict[T, int] = {}

    def __len__(self) -> int:
        return len(self.each)

    def __call__(self, things: Iterable[T]) -> Ints:
        return np.fromiter(map(self._number, things), np.int32)

    def _number(self, thing: T) -> int:
        if (number := self.numbers.setdefault(thing, len(self.each))) == len(self.each):
            self.each.append(thing)
        return number


class History:
    def __init__(self) -> None:
        self.terms, self.relations = Register[Term](), Register[str]()
        self.moments = Register[tuple[str | None, str | None]]()
        self.labels: dict[str, str] = {}  # Those that the graph gives.
        self.spans = np.zeros((0, 2))  # Of each moment: its beginning, and when it is known.
        self.values = np.zeros(1, bool)  # Which nodes are values. It is longer than their list.
        self.by_node = self.by_step = Timelines.none()

    @classmethod
    def read(cls, batches: Iterable[Batch]) -> History:
        (history := cls()).extend(*events_of(batches))
        return history

    @property
    def last(self) -> float:
        """By when all was known."""
        return float(self.known[-1:].max(initial=-math.inf))

    @property
    def known(self) -> Doubles:
        """When each moment was, in order."""
        return self.spans[: len(self.moments), 1]

    @property
    def first(self) -> float:
        """When the first dated event was known."""
        return float(
            self.known[self.known.searchsorted(-math.inf, "right") :][:1].min(initial=math.inf)
        )

    def unit(self, now: float) -> float:
        """Give a short time from one of a node's events to its next, in which ages are counted."""
        lines = self.by_node
        places = ranges(lines.starts + 1, (lines.sizes - 1).clip(0))
        places = places[(lines.times[places] <= now) & np.isfinite(lines.times[places - 1])]
        gaps = lines.times[places] - lines.times[places - 1]
        if not gaps.any():
            gaps = np.diff(self.known[(self.known <= now) & np.isfinite(self.known)])
        return float(np.quantile(gaps[gaps > 0], _SHORT)) if gaps.any() else 1.0

    def reach(self, nows: Doubles) -> Doubles:
        """Give how far ahead of some times a forecast can tell one date from a later one."""
        return _REACH * (nows - np.minimum(self.first, nows))

    def worded(self, gap: float) -> str:
        """Say how long after an event's beginning something is that comes a gap after its end."""
        bound = next(filter(None, self.moments.each[-1]), "0")
        begins, ends, is_number = place(bound)
        lengths = {"year" if len(bound) == 4 else "step": 1.0} if is_number else _LENGTHS
        counts = {name: (gap + ends - begins) / length for name, length in lengths.items()}
        name = next((name for name, count in counts.items() if count > 0.99), [*counts][-1])
        return f"{counts[name]:,.0f} {name}{'s' * (counts[name] >= 1.5)}"

    def extend(self, events: pl.DataFrame, labels: dict[str, str]) -> None:
        """Take events that are no older than the last."""
        events, before = events.sort(_ORDER), len(self.moments)
        ends = events.select("head", "tail", "datatype", "language").iter_rows()
        nodes = self.terms(
            term
            for head, tail, datatype, language in ends
            for term in (head, Value(tail, datatype, language or "") if datatype else tail)
        )
        self.values = grown(self.values, len(self.terms) + 1)
        self.values[nodes[1::2]] = events["datatype"].is_not_null().to_numpy()
        moments = self.moments(events.select("start", "end").iter_rows())
        self.spans = grown(self.spans, len(self.moments))
        for number, (start, end) in enumerate(self.moments.each[before:], before):
            self.spans[number] = span_of(start or end)
        facts = np.c_[nodes[::2], self.relations(events["relation"]), nodes[1::2]]
        both = np.c_[both_ways(facts), np.tile(moments, 2)]
        edges = both.reshape(2, -1, 4).swapaxes(0, 1).reshape(-1, 4)
        times = self.spans[edges[:, MOMENT], 1]
        self.by_node = self.by_node.extended(edges[:, SOURCE], times, edges)
        self.by_step = self.by_step.extended(edges[:, STEP], times, edges)
        self.labels |= labels

    def edges(
        self, since: float = -math.inf, until: float = math.inf, steps: Ints | None = None
    ) -> Ints:
        """List the dated edges that became known after one time and by another, oldest first."""
        lines, own = self.by_step, slice(None) if steps is None else steps
        places = ranges(lines.starts[own], lines.sizes[own])
        places = places[(since < lines.times[places]) & (lines.times[places] <= until)]
        found: Ints = lines.edges[places[lines.times[places].argsort(kind="stable")]]
        return found

    def asked(
        self, sources: Ints, steps: Ints, dates: Doubles, until: Doubles | float = math.inf
    ) -> Queries:
        """A query reads what was known as its date began, and by `until`."""
        latest = np.minimum(dates, until)
        places = self.known.searchsorted(latest, "right") - 1
        nows = np.where(places < 0, -math.inf, self.known[places])
        nows = np.where(np.isfinite(nows), nows, latest)
        return Queries(sources, steps, nows, np.minimum(dates, nows + self.reach(nows)))

    def queries(self, edges: Ints, until: Doubles | float = math.inf) -> Queries:
        """Ask for each edge's end."""
        sources, steps, _, moments = np.ascontiguousarray(edges.T)
        return self.asked(sources, steps, self.spans[moments, 0], until)

    def step(self, step: Step) -> int:
        """Give a step's number, which is negative if no event has its relation."""
        return 2 * self.relations.numbers.get(step.relation, -1) + step.inverse

    def steps_of(self, relations: Sequence[str]) -> Ints:
        ways = (Step(id, inverse) for id in relations for inverse in (False, True))
        return np.array([*map(self.step, ways)], np.int32)

    def named(self, step: int) -> Step:
        return Step(self.relations.each[step // 2], bool(step % 2))

    def node(self, number: int) -> Node:
        if isinstance(term := self.terms.each[number], Value):
            return term
        return Entity(term, self.labels.get(term) or entity_label(term))

    def fact(self, edge: Sequence[int]) -> Fact:
        (head, relation, tail), bounds = as_fact(*edge[:MOMENT]), self.moments.each[edge[MOMENT]]
        subject = self.node(head)
        assert isinstance(subject, Entity)
        time = Time(*bounds) if any(bounds) else None
        return Fact(subject, self.relations.each[relation], self.node(tail), time)


class Grouped(NamedTuple):
    """Edges by their query: a step, a moment and a source. A step's latest come first."""

    edges: Ints
    bounds: NDArray[np.intp]

    @classmethod
    def of(cls, edges: Ints, most: float = math.inf) -> Grouped:
        """Keep at most so many queries of each step."""
        edges = np.unique(edges, axis=0)
        edges = edges[np.lexsort((edges[:, SOURCE], -edges[:, MOMENT], edges[:, STEP]))]
        opens = (
            np.diff(edges[:, [SOURCE, STEP, MOMENT]], axis=0, prepend=-1).astype(bool).sum(1) > 0
        )
        numbers = opens.cumsum()
        kept = numbers - numbers[edges[:, STEP].searchsorted(edges[:, STEP])] < most
        return cls(edges[kept], np.r_[np.flatnonzero(opens[kept]), kept.sum()])

    @property
    def firsts(self) -> Ints:
        """An edge of each query."""
        return self.edges[self.bounds[:-1]]

    def answers(self, query: int) -> Ints:
        return self.edges[self.bounds[query] : self.bounds[query + 1], END]


class Timing(NamedTuple):
    """What a sample of a graph's facts between entities is like."""

    dated: bool  # Most have a time.
    events: bool  # Most have a point in time.

    @classmethod
    def of(cls, graph: Graph) -> Timing:
        totals = np.zeros(3)
        for relation in largest(graph.relations()):
            facts = graph.sample(relation.id, EXAMPLES)
            for fact in facts:
                is_point = bool(fact.time and fact.time.start == fact.time.end)
                counts = bool(fact.time or isinstance(fact.tail, Entity)), bool(fact.time), is_point
                totals += np.array(counts) * relation.facts / len(facts)
        return cls(*(2 * totals[1:] > totals[0]).tolist())


def events_of(batches: Iterable[Batch]) -> tuple[pl.DataFrame, dict[str, str]]:
    """Give the facts with when each was `known`, and the entities' labels."""
    each = [Batch(), *batches]
    facts = pl.concat([own.facts for own in each], how="diagonal").select(_ORDER[1:])
    named = pl.concat([own.entities for own in each], how="diagonal").drop_nulls("label")
    start, end = (pl.when(pl.col(name) != OPEN).then(name) for name in ("start", "end"))
    # As an interval starts, its end is yet to be known.
    facts = facts.with_columns(start, pl.when(start.is_null() | (start == end)).then(end))
    moments = pl.coalesce("start", "end", pl.lit(""))
    known = {text: span_of(text)[1] for text in facts.select(moments).to_series().unique()}
    facts = facts.with_columns(known=moments.replace_strict(known).cast(pl.Float64))
    return facts, dict(named.select("id", "label").iter_rows())


def span_of(moment: str | None) -> tuple[float, float]:
    begins, ends = place(moment)[:2] if moment else (-math.inf, -math.inf)
    if math.isnan(begins):
        raise InputError(f"The calendar and the clock have no {moment!r}.")
    return begins, ends
