"""A question as a small query, in which every field is a route from one kind of thing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from llmkg.graph.facts import Value
from llmkg.graph.plan import Nodes, Operator
from llmkg.qa.drafting.catalogue import Link
from llmkg.qa.drafting.profiles import Form

Route = tuple[Link, ...]
"""Routes that start alike pass through the same things, as joined rows do in SQL."""
Function = Literal["count", "sum", "avg", "min", "max", "gap", "exists", "all", "percent"]


@dataclass(frozen=True, slots=True)
class Field:
    """What a route leads to, or what its last edge carries."""

    route: Route
    qualifier: str = ""

    @property
    def form(self) -> Form | None:
        if self.qualifier:
            return self.route[-1].profile.qualifiers[self.qualifier]
        return self.route[-1].form if self.route else None

    @property
    def owner(self) -> Route:
        """The thing that it is or, for a value, that has it."""
        return self.route[:-1] if self.form else self.route


@dataclass(frozen=True, slots=True)
class Measure:
    """A function of a field, over everything or for each thing at `per`."""

    function: Function
    of: Field | Measure
    per: Route | None = None

    @property
    def form(self) -> Form | None:
        return self.of.form if self.function in ("min", "max") else "number"

    @property
    def is_per(self) -> bool:
        return self.per is not None or isinstance(self.of, Measure)


Subject = Field | Measure


@dataclass(frozen=True, slots=True)
class Like:
    """The subject's value for another thing or, with none, its average."""

    other: Nodes | None


@dataclass(frozen=True, slots=True)
class Condition:
    """That the subject is among `named`, or passes the tests. With neither, that there is one."""

    subject: Subject
    named: Nodes | None = None
    tests: tuple[tuple[Operator, Value | Field | Like], ...] = ()
    negated: bool = False

    @property
    def is_bare(self) -> bool:
        return not (self.named or self.tests or self.negated)


Clause = tuple[Condition, ...]
"""Holds if any of its conditions does."""


@dataclass(frozen=True, slots=True)
class Ranking:
    key: Subject
    descending: bool
    limit: int | None = None
    skipped: int = 0


@dataclass(frozen=True, slots=True)
class Query:
    kind: str
    columns: tuple[Subject, ...] = ()
    clauses: tuple[Clause, ...] = ()
    ranking: Ranking | None = None

    @property
    def conditions(self) -> list[Condition]:
        return [condition for clause in self.clauses for condition in clause]

    @property
    def focus(self) -> Route:
        """Where the answers are."""
        return field_of(self.columns[0]).route if self.columns else ()

    @property
    def function(self) -> Function | None:
        return self.columns[0].function if isinstance(self.columns[0], Measure) else None

    @property
    def spine(self) -> set[Route]:
        """The things on the way to the answers."""
        return set(prefixes(self.focus))

    @property
    def subjects(self) -> list[Subject]:
        tested = [condition.subject for condition in self.conditions]
        others = [o for each in self.conditions for _, o in each.tests if isinstance(o, Field)]
        return [*self.columns, *tested, *others, *([self.ranking.key] if self.ranking else [])]

    @property
    def places(self) -> list[Route]:
        """Every route that it passes along, in the order of their first use."""
        routes = [(), *(field_of(subject).route for subject in self.subjects)]
        routes += [each.per or () for each in self.subjects if isinstance(each, Measure)]
        return [*dict.fromkeys(place for route in routes for place in prefixes(route))]

    @property
    def pinned(self) -> set[Route]:
        """The places at which a name stands."""
        named = (each for each in self.conditions if each.named and not each.negated)
        return {field_of(each.subject).route for each in named}

    def kind_at(self, route: Route) -> str:
        return route[-1].target if route else self.kind


def field_of(subject: Subject) -> Field:
    return subject if isinstance(subject, Field) else field_of(subject.of)


def prefixes(route: Route) -> Iterator[Route]:
    return (route[:end] for end in range(len(route) + 1))


def common(*routes: Route) -> Route:
    return max(set.intersection(*({*prefixes(route)} for route in routes)), key=len)


def between(start: Route, end: Route) -> list[Route]:
    """List the places on the way from one to another, with both."""
    top = len(common(start, end))
    return [*[*prefixes(start)][:top:-1], *[*prefixes(end)][top:]]
