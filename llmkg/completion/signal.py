"""What a signal is, and how signals together make a query's shortlist."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import in_threads, kernel
from llmkg.graph.numbered import Ints, Numbered
from llmkg.rules.walking import Floats

_PAIRS = 512  # That are weighed at a time.
Columns = Sequence[NDArray[np.number] | NDArray[np.bool_] | float]
"""Each can be broadcast to a row for each query and a column for each candidate, or to pairs."""


class Look(NamedTuple):
    """What a signal sees of some queries."""

    scores: Sequence[Floats]  # For every node. The highest are proposed, and never a score of 0.
    describe: Callable[[Ints], Columns]


class Pairs(NamedTuple):
    """Facts of one relation, as one of its two steps walks them."""

    step: int
    sources: Ints
    ends: Ints

    @classmethod
    def of(cls, facts: Ints) -> "Pairs":
        heads, relations, tails = np.ascontiguousarray(facts.T)
        return cls(2 * int(relations[0]), heads, tails)

    @property
    def ways(self) -> tuple["Pairs", "Pairs"]:
        return self, Pairs(self.step ^ 1, self.ends, self.sources)


class Signal(Protocol):
    @property
    def name(self) -> str: ...

    def look(self, step: int, sources: Ints) -> Look:
        """Take up to 64 queries that have one step."""

    def weigh(self, pairs: Pairs) -> Columns:
        """Describe facts that the graph lacks, at a cost that does not grow with its nodes."""


@dataclass(frozen=True, slots=True)
class Shortlists:
    """A row for each query."""

    nodes: Ints  # Filled up with -1.
    features: Floats
    owners: Sequence[str]  # The signal of each feature.
    rest: Floats  # Orders the nodes that are not listed.


def shortlists(
    graph: Numbered,
    signals: Sequence[Signal],
    step: int,
    sources: Ints,
    size: int,
) -> Shortlists:
    """Let the signals propose nodes in turn. Known facts stay out."""

    def closed(row: int) -> NDArray[np.bool_]:
        marks = graph.values & bool(step % 2)
        marks[graph.ends(int(sources[row]), step)] = True
        return marks

    looks = [(signal.name, signal.look(step, sources)) for signal in signals]
    return listed(looks, closed, sources, min(size, len(graph)))


def listed(
    looks: Sequence[tuple[str, Look]],
    closed: Callable[[int], NDArray[np.bool_]],
    firsts: Ints,
    size: int,
) -> Shortlists:
    """Each row starts with a given node, unless that is -1, and has none that is `closed`."""
    proposers = [scores for _, look in looks for scores in look.scores]
    nodes = np.empty((len(firsts), size), np.int32)
    for row, first in enumerate(firsts.tolist()):
        marks = closed(row)
        turns = np.stack([highest(each[row], marks, size) for each in proposers], 1)
        nodes[row] = _distinct(-1 if marks[first] else first, turns.ravel(), size)
    described = [look.describe(nodes.clip(0)) for _, look in looks]
    names = [name for name, _ in looks]
    return Shortlists(nodes, *_table(names, described, nodes.shape), proposers[0])


def weighed(graph: Numbered, signals: Sequence[Signal], facts: Ints) -> tuple[Floats, list[str]]:
    """Give the features of at least one fact, a row for each, and the signal of each feature."""

    def described(rows: NDArray[np.intp]) -> tuple[Floats, list[str]]:
        pairs = Pairs.of(facts[rows])
        names = [each.name for each in signals]
        return _table(names, [each.weigh(pairs) for each in signals], rows.shape)

    _ = graph.edges  # Or each thread would build its own.
    groups = by_relation(facts)
    tables, owners = zip(*(in_threads if groups[1:] else map)(described, groups), strict=True)
    return np.concatenate(tables)[np.concatenate(groups).argsort()], owners[0]


def by_relation(facts: Ints) -> list[NDArray[np.intp]]:
    """Group the places of some facts. Those with one tail come together, and share its work."""
    order = np.lexsort((facts[:, 2], facts[:, 1]))
    groups = np.split(order, np.flatnonzero(np.diff(facts[order, 1])) + 1)
    return [own[first : first + _PAIRS] for own in groups for first in range(0, len(own), _PAIRS)]


def _table(
    names: Sequence[str], described: Sequence[Columns], shape: tuple[int, ...]
) -> tuple[Floats, list[str]]:
    owners = [name for name, own in zip(names, described, strict=True) for _ in own]
    features = np.empty((*shape, len(owners)), np.float32)
    for place, column in enumerate(column for own in described for column in own):
        features[..., place] = column
    return features, owners


def picked(scores: Floats, nodes: Ints) -> Floats:
    return scores[np.arange(len(nodes))[:, None], nodes]


def below_best(column: Floats) -> Floats:
    gaps: Floats = column - column.max(1, keepdims=True)
    return gaps


def log_rank(column: Floats) -> NDArray[np.floating]:
    """Candidates that tie have one rank."""
    ranks = [np.sort(-row).searchsorted(-row) for row in column]
    return np.log1p(np.array(ranks, np.float32))


@kernel
def _distinct(first: int, others: Ints, size: int) -> Ints:
    nodes, seen, count = np.full(size, -1, np.int32), {-1}, 0
    for place in range(-1, len(others)):
        node = others[place] if place >= 0 else first
        if count < size and node not in seen:
            nodes[count], count = node, count + 1
            seen.add(node)
    return nodes


@kernel
def highest(scores: Floats, closed: NDArray[np.bool_], count: int) -> Ints:
    nodes, values = np.full(count + 1, -1, np.int32), np.full(count + 1, -np.inf, np.float32)
    for node, score in enumerate(scores):
        if score > values[count - 1] and score != 0 and not closed[node]:
            place = count - 1
            while place > 0 and values[place - 1] < score:
                nodes[place], values[place] = nodes[place - 1], values[place - 1]
                place -= 1
            nodes[place], values[place] = node, score
    return nodes[:count]
