"""The plan language: what a question becomes, and what a graph runs.

A `Nodes` plan stands for a set, with plain set semantics: a path may use an edge twice.
Plans are immutable and hashable, so they share their parts and serve as cache keys.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from llmkg.graph.facts import Term, Time, Value

Operator = Literal["=", "!=", "<", "<=", ">", ">=", "contains", "starts with", "ends with"]


@dataclass(frozen=True, slots=True, order=True)
class Step:
    """A relation, taken from head to tail or, if `inverse`, from tail to head."""

    relation: str
    inverse: bool = False

    def reversed(self) -> Step:
        return Step(self.relation, not self.inverse)


@dataclass(frozen=True, slots=True)
class Start:
    """The given nodes, so far as the graph has them."""

    terms: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class OfType:
    """Every entity of a type."""

    type: str


@dataclass(frozen=True, slots=True)
class Having:
    """Every node from which a step leads somewhere. It stands in for a type in an edge list."""

    step: Step


@dataclass(frozen=True, slots=True)
class Each:
    """The member in hand, inside the nearest `Filter`, `Top`, `Aggregate` or `Table`."""


@dataclass(frozen=True, slots=True)
class QualifierTest:
    """A condition on an edge: one of its qualifiers compares with a value."""

    name: str
    operator: Operator
    value: Value


@dataclass(frozen=True, slots=True)
class Follow:
    """The nodes one step from `source`, over the edges that meet the conditions."""

    source: Nodes
    step: Step
    during: Time | None = None  # The edge's time overlaps this.
    where: tuple[QualifierTest, ...] = ()
    to: Nodes | None = None  # The edge ends in this set.


@dataclass(frozen=True, slots=True)
class OnEdges:
    """What the edges of a `Follow` carry. An `Aggregate` counts it once for each edge."""

    edges: Follow
    field: Literal["qualifier", "start", "end", "confidence"]
    qualifier: str = ""


@dataclass(frozen=True, slots=True)
class Combine:
    """Intersection, union or difference. "Other than the start" is `except` a `Start`."""

    operator: Literal["and", "or", "except"]
    left: Nodes
    right: Nodes


@dataclass(frozen=True, slots=True)
class Filter:
    """The members of `source` for which `test` holds."""

    source: Nodes
    test: Test


@dataclass(frozen=True, slots=True)
class Top:
    """The members in order of `key`, cut after `limit` and its ties. No key, no place."""

    source: Nodes
    key: Nodes | Number
    descending: bool = True
    limit: int | None = 1


@dataclass(frozen=True, slots=True)
class Count:
    """The size of a set."""

    source: Nodes


@dataclass(frozen=True, slots=True)
class Aggregate:
    """A function of `of`, taken for each member, so that equal values all count."""

    function: Literal["sum", "average", "minimum", "maximum"]
    source: Nodes
    of: Nodes | Number


@dataclass(frozen=True, slots=True)
class Calculate:
    """Arithmetic, for "how much more" and "what share". Dividing by zero gives no number."""

    left: Number | Value
    operator: Literal["+", "-", "*", "/"]
    right: Number | Value


@dataclass(frozen=True, slots=True)
class Exists:
    """Whether a set has any member."""

    source: Nodes


@dataclass(frozen=True, slots=True)
class Compare:
    """Whether something on the left compares so with something on the right."""

    left: Nodes | Number | Value
    operator: Operator
    right: Nodes | Number | Value


@dataclass(frozen=True, slots=True)
class Table:
    """A row for each member. With a `Count` or an `Aggregate` as a column, this is grouping."""

    source: Nodes
    columns: tuple[Nodes | Number | Test, ...]


Nodes = Start | OfType | Having | Each | Follow | OnEdges | Combine | Filter | Top
Number = Count | Aggregate | Calculate
Test = Exists | Compare
Plan = Nodes | Number | Test | Table


def union(sets: Iterable[Nodes]) -> Nodes:
    return reduce(lambda left, right: Combine("or", left, right), sets)


def along(source: Nodes, step: Step, mutual: bool) -> Nodes:
    """Take a step, and take it backwards too if its relation holds both ways."""
    return union(Follow(source, way) for way in (step, step.reversed())[: 1 + mutual])


def parts(plan: Plan) -> tuple[tuple[Plan, ...], tuple[Plan, ...]]:
    """List the plans directly inside one: those that share its `Each`, then those it binds."""
    match plan:
        case Start() | OfType() | Having() | Each():
            return (), ()
        case Follow(source, to=to):
            return (source,) if to is None else (source, to), ()
        case OnEdges(source) | Count(source) | Exists(source):
            return (source,), ()
        case Combine(_, left, right) | Compare(left, _, right) | Calculate(left, _, right):
            return tuple(side for side in (left, right) if not isinstance(side, Value)), ()
        case Filter(source, inner) | Top(source, inner) | Aggregate(_, source, inner):
            return (source,), (inner,)
        case Table(source, columns):
            return (source,), columns


def descend(plan: Plan) -> Iterator[Plan]:
    """List the plans inside one at any depth, each after its parts, and last the plan itself."""
    for group in parts(plan):
        for part in group:
            yield from descend(part)
    yield plan


def uses_each(plan: Plan) -> bool:
    """Tell whether a plan depends on the member in hand, and so cannot run by itself."""
    return isinstance(plan, Each) or any(map(uses_each, parts(plan)[0]))
