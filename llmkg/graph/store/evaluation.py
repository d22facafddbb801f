"""Run plans on a snapshot, for all the members that `Each` stands for at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from llmkg.errors import InputError
from llmkg.graph.facts import OPEN, Node, Term, Value
from llmkg.graph.plan import (
    Aggregate,
    Calculate,
    Combine,
    Compare,
    Count,
    Each,
    Exists,
    Filter,
    Follow,
    Having,
    Nodes,
    Number,
    OfType,
    OnEdges,
    QualifierTest,
    Start,
    Step,
    Test,
    Top,
    uses_each,
)
from llmkg.graph.store.comparing import Readings, bound_value, compare, overlaps, place
from llmkg.graph.store.encoding import key_of, parse_qualifiers, parse_time
from llmkg.graph.store.snapshot import Snapshot, node_of
from llmkg.graph.store.vectors import (
    NONE,
    Floats,
    Ints,
    Mask,
    distinct,
    joined,
    matches,
    pack,
    run_starts,
    unpack,
    within,
)

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_PAIRS_AT_ONCE = 1 << 20  # Bounds the memory that comparing two large sets takes.


@dataclass(frozen=True, slots=True)
class Sets:
    """A set of nodes for each member, as distinct pairs sorted by owner and then node."""

    owners: Ints  # Positions among the members.
    nodes: Ints
    weights: Ints  # Heavier nodes come first in a result.

    @classmethod
    def of(cls, owners: Ints, nodes: Ints) -> Sets:
        """Gather pairs, each weighing as much as it is repeated."""
        pairs = np.sort(pack(owners, nodes))
        firsts = run_starts(pairs)
        return cls(*unpack(pairs[firsts]), np.diff(firsts, append=len(pairs)))

    def __getitem__(self, chosen: Mask | Ints) -> Sets:
        return Sets(self.owners[chosen], self.nodes[chosen], self.weights[chosen])

    def ranked(self) -> Sets:
        return self[np.lexsort((-self.weights, self.owners))]


@dataclass(frozen=True, slots=True)
class Edges:
    """Facts that were followed, each for one member."""

    owners: Ints
    origins: Ints
    rows: Ints
    targets: Ints  # The node reached or, for `OnEdges`, the one carried.

    def __getitem__(self, chosen: Mask | Ints) -> Edges:
        return Edges(*(a[chosen] for a in (self.owners, self.origins, self.rows, self.targets)))


@dataclass(frozen=True, slots=True)
class Operand:
    """What there is to compare, order or add up for each member, sorted by owner."""

    owners: Ints
    nodes: Ints
    readings: Readings


class Numbers:
    """A snapshot's node numbers, and further ones for terms that only edges or plans carry."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._further: dict[Term, int] = {}

    def of(self, term: Term) -> int:
        if (number := self._snapshot.nodes.find(key_of(term))) >= 0:
            return number
        return self._further.setdefault(term, len(self._snapshot.nodes) + len(self._further))

    def read(self, numbers: Ints) -> list[Node]:
        nodes, stored = self._snapshot.read_nodes(numbers), len(self._snapshot.nodes)
        terms = list(self._further)
        for position in np.flatnonzero(numbers >= stored).tolist():
            nodes[position] = node_of(key_of(terms[numbers[position] - stored]))
        return nodes


class Scope:
    """Evaluates plans for given members. The outermost scope has one, which is no node."""

    def __init__(self, snapshot: Snapshot, root: Scope | None = None, members: Ints = NONE) -> None:
        self.snapshot = snapshot
        self.numbers: Numbers = root.numbers if root else Numbers(snapshot)
        self._root = root
        self._members = members
        self._size = len(members) if root else 1
        self._sets: dict[Nodes, Sets] = {}
        self._edges: dict[Follow | OnEdges, Edges] = {}

    def over(self, members: Ints) -> Scope:
        return Scope(self.snapshot, self._root or self, members)

    def sets(self, plan: Nodes) -> Sets:
        if plan not in self._sets:
            self._sets[plan] = self._evaluate(plan)
        return self._sets[plan]

    def edges(self, plan: Follow | OnEdges) -> Edges:
        if plan not in self._edges:
            found = self._follow(plan) if isinstance(plan, Follow) else self._carried(plan)
            self._edges[plan] = found
        return self._edges[plan]

    def values(self, plan: Number | Value) -> Floats:
        """Give each member's number, or NaN."""
        if isinstance(plan, Value):
            number, _, is_number = place(plan.text)
            return np.full(self._size, number if is_number else np.nan)
        if self._root and not uses_each(plan):
            return self._root.values(plan).repeat(self._size)
        if isinstance(plan, Count):
            return np.bincount(self.sets(plan.source).owners, minlength=self._size).astype(float)
        if isinstance(plan, Calculate):
            with np.errstate(all="ignore"):
                values = _ARITHMETIC[plan.operator](self.values(plan.left), self.values(plan.right))
            return np.where(np.isfinite(values), values, np.nan)
        return self._aggregate(plan)

    def holds(self, plan: Test) -> Mask:
        holds = np.zeros(self._size, np.bool_)
        if self._root and not uses_each(plan):
            holds[:] = self._root.holds(plan)
        elif isinstance(plan, Exists):
            holds[self.sets(plan.source).owners] = True
        else:
            for owners, _, _ in self.witnesses(plan):
                holds[owners] = True
        return holds

    def witnesses(self, plan: Compare) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield, in batches, the owner and the two nodes of each pair that compares as asked."""
        left, right = self.operand(plan.left), self.operand(plan.right)
        stride = _PAIRS_AT_ONCE // int(np.bincount(right.owners).max(initial=1)) + 1
        for start in range(0, len(left.owners), stride):
            lefts, rights = matches(right.owners, left.owners[start : start + stride])
            lefts += start
            passed = compare(left.readings[lefts], plan.operator, right.readings[rights])
            lefts, rights = lefts[passed], rights[passed]
            yield left.owners[lefts], left.nodes[lefts], right.nodes[rights]

    def operand(self, plan: Nodes | Number | Value) -> Operand:
        if isinstance(plan, Number):
            values = self.values(plan)
            owners = np.flatnonzero(~np.isnan(values))
            levels, level = np.unique(values[owners], return_inverse=True)
            texts = [Value(str(plain_number(number))) for number in levels.tolist()]
            return Operand(owners, np.full(len(owners), -1), Readings.of(texts)[level])
        if isinstance(plan, Value):
            owners = np.arange(self._size)
            return Operand(owners, np.full(self._size, -1), Readings.of([plan])[owners * 0])
        if isinstance(plan, OnEdges):  # Once for each edge, so that equal amounts all count.
            edges = self.edges(plan)
            edges = edges[np.argsort(edges.owners, kind="stable")]
            owners, nodes = edges.owners, edges.targets
        else:
            owners, nodes = self.sets(plan).owners, self.sets(plan).nodes
        numbers, level = np.unique(nodes, return_inverse=True)
        return Operand(owners, nodes, Readings.of(self.numbers.read(numbers))[level])

    def _evaluate(self, plan: Nodes) -> Sets:
        if self._root and not uses_each(plan):
            shared = self._root.sets(plan)
            owners, positions = matches(shared.owners, np.zeros(self._size, np.int64))
            return Sets(owners, shared.nodes[positions], shared.weights[positions])
        match plan:
            case Start(terms):
                numbers = self.snapshot.find(terms)
                return _alone(distinct(numbers[numbers >= 0]))
            case OfType(type):
                return _alone(self.snapshot.members(type))
            case Having(step):
                return _alone(self.snapshot.origins(self._number(step)))
            case Each():
                if not self._root:
                    raise InputError("Each stands only inside a Filter, Top, Aggregate or Table.")
                return Sets(np.arange(self._size), self._members, np.zeros(self._size, np.int64))
            case Follow() | OnEdges():
                return Sets.of(self.edges(plan).owners, self.edges(plan).targets)
            case Combine():
                return self._combine(plan)
            case Filter(source, test):
                members, member_of = np.unique(self.sets(source).nodes, return_inverse=True)
                return self.sets(source)[self.over(members).holds(test)[member_of]]
            case Top():
                return self._top(plan)

    def _has(self, plan: Nodes, owners: Ints, nodes: Ints) -> Mask:
        """Test membership, without copying for each member a set that all of them share."""
        if not uses_each(plan):
            return within((self._root or self).sets(plan).nodes, nodes)
        return within(pack(self.sets(plan).owners, self.sets(plan).nodes), pack(owners, nodes))

    def _combine(self, plan: Combine) -> Sets:
        left, right = plan.left, plan.right
        if plan.operator == "or":
            a, b = self.sets(left), self.sets(right)
            pairs = joined([pack(a.owners, a.nodes), pack(b.owners, b.nodes)])
            pairs, pair_of = np.unique(pairs, return_inverse=True)
            weights = np.bincount(pair_of, joined([a.weights, b.weights]))
            return Sets(*unpack(pairs), weights.astype(np.int64))
        if plan.operator == "and" and uses_each(right) and not uses_each(left):
            left, right = right, left
        kept = self.sets(left)
        return kept[self._has(right, kept.owners, kept.nodes) == (plan.operator == "and")]

    def _aggregate(self, plan: Aggregate) -> Floats:
        source = self.sets(plan.source)
        members, member_of = np.unique(source.nodes, return_inverse=True)
        terms = self.over(members).operand(plan.of)
        numeric = np.flatnonzero(terms.readings.is_number)
        pairs, chosen = matches(terms.owners[numeric], member_of)
        owners, numbers = source.owners[pairs], terms.readings.start[numeric][chosen]
        firsts = run_starts(owners)
        reducer = {"minimum": np.minimum, "maximum": np.maximum}.get(plan.function, np.add)
        totals = reducer.reduceat(numbers, firsts)
        if plan.function == "average":
            totals /= np.diff(firsts, append=len(owners))
        values = np.full(self._size, np.nan)
        values[owners[firsts]] = totals
        return values

    def _top(self, plan: Top) -> Sets:
        source = self.sets(plan.source)
        members, member_of = np.unique(source.nodes, return_inverse=True)
        keys = self.over(members).operand(plan.key)
        unranked = len(keys.owners)
        best = np.full(len(members), unranked)
        np.minimum.at(best, keys.owners, keys.readings.ranks(plan.descending))
        ranks = best[member_of]
        kept = ranks < unranked
        if plan.limit is not None:
            standings = pack(source.owners, ranks)
            ordered, firsts = np.sort(standings), source.owners.searchsorted(source.owners)
            kept &= ordered.searchsorted(standings) - firsts < plan.limit
        return Sets(source.owners, source.nodes, unranked - ranks)[kept]

    def _number(self, step: Step) -> int:
        return 2 * self.snapshot.relations.find(step.relation) + step.inverse

    def _follow(self, plan: Follow) -> Edges:
        source, store = self.sets(plan.source), self.snapshot
        pairs, rows = store.edges(source.nodes, self._number(plan.step))
        targets = store.column("head" if plan.step.inverse else "tail", rows)
        edges = Edges(source.owners[pairs], source.nodes[pairs], rows, targets)
        if plan.to is not None:
            edges = edges[self._has(plan.to, edges.owners, edges.targets)]
        if during := plan.during:
            texts, text_of = self._details("time", edges)
            passed = [overlaps(parse_time(text), during) for text in texts]
            edges = edges[np.array(passed, np.bool_)[text_of]]
        for test in plan.where:
            edges = edges[self._qualified(edges, test)]
        return edges

    def _qualified(self, edges: Edges, test: QualifierTest) -> Mask:
        positions, nodes = self._terms_on("qualifiers", edges, partial(_qualifiers, test.name))
        numbers, level = np.unique(nodes, return_inverse=True)
        wanted = Readings.of([test.value])[numbers * 0]
        passed = compare(Readings.of(self.numbers.read(numbers)), test.operator, wanted)
        return np.bincount(positions[passed[level]], minlength=len(edges.rows)) > 0

    def _carried(self, plan: OnEdges) -> Edges:
        edges = self.edges(plan.edges)
        if plan.field == "qualifier":
            found = self._terms_on("qualifiers", edges, partial(_qualifiers, plan.qualifier))
        elif plan.field == "confidence":
            found = self._terms_on("confidence", edges, _confidences)
        else:
            found = self._terms_on("time", edges, partial(_bounds, plan.field))
        carriers = edges[found[0]]
        return Edges(carriers.owners, carriers.origins, carriers.rows, found[1])

    def _terms_on(
        self, column: str, edges: Edges, read: Callable[[str], Sequence[Term]]
    ) -> tuple[Ints, Ints]:
        """Read terms from a column of edges: positions among the edges, and node numbers."""
        texts, text_of = self._details(column, edges)
        found = [
            (at, self.numbers.of(term)) for at, text in enumerate(texts) for term in read(text)
        ]
        holders, numbers = np.array(found, np.int64).reshape(-1, 2).T
        positions, chosen = matches(holders, text_of)
        return positions, numbers[chosen]

    def _details(self, column: str, edges: Edges) -> tuple[list[str], Ints]:
        """Give a column's distinct texts, to be parsed once each, and which one each edge has."""
        levels, level = np.unique(self.snapshot.column(column, edges.rows), return_inverse=True)
        if column == "confidence":
            return [repr(number) for number in levels.tolist()], level
        return self.snapshot.texts.take(levels), level


def plain_number(number: float) -> int | float | None:
    if math.isnan(number):
        return None
    return int(number) if number.is_integer() else number


def _alone(nodes: Ints) -> Sets:
    return Sets(np.zeros_like(nodes), nodes, np.zeros_like(nodes))


def _qualifiers(name: str, text: str) -> list[Term]:
    return [term for found, term in parse_qualifiers(text) if found == name]


def _confidences(text: str) -> list[Term]:
    return [] if text == "nan" else [Value(text, "double")]


def _bounds(field: str, text: str) -> list[Term]:
    bound = getattr(parse_time(text), field, None)
    return [] if bound in (None, OPEN) else [bound_value(str(bound))]
