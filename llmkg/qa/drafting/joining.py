"""Turn a query into a plan. Its routes form a tree, and each condition narrows one place of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import pairwise, takewhile
from typing import Any, Literal, TypeVar

from llmkg.graph import plan as p
from llmkg.graph.facts import Value
from llmkg.graph.plan import Combine, Each, Nodes, Number, Plan, union
from llmkg.qa.drafting.catalogue import Catalogue
from llmkg.qa.drafting.query import (
    Clause,
    Condition,
    Field,
    Like,
    Measure,
    Query,
    Route,
    Subject,
    between,
    common,
    field_of,
)

_AGGREGATES: dict[str, Literal["sum", "average", "minimum", "maximum"]] = {
    "sum": "sum",
    "avg": "average",
    "min": "minimum",
    "max": "maximum",
}
Origin = tuple[Route, Nodes] | None
"""A place and the things at it from which to look, or None to look at the whole graph."""
P = TypeVar("P")


def plan_of(query: Query, catalogue: Catalogue) -> Plan:
    first, *columns = query.columns
    if query.function in ("all", "percent"):  # The last clause is tested, and the rest say on what.
        scope = _Tree(replace(query, clauses=query.clauses[:-1]), catalogue).at(query.focus)
        passing = _Tree(query, catalogue).at(query.focus)
        if query.function == "all":
            return p.Compare(p.Count(Combine("except", scope, passing)), "=", Value("0"))
        return p.Calculate(p.Calculate(Value("100"), "*", p.Count(passing)), "/", p.Count(scope))
    if query.function == "exists":
        return _whether(query, catalogue)
    tree = _Tree(query, catalogue)
    if not columns:
        return tree.value(first, None)
    rows, shown = table_of(query)
    return p.Table(tree.at(rows), tuple(tree.value(each, (rows, Each())) for each in shown))


def table_of(query: Query) -> tuple[Route, list[Subject]]:
    """Give the place that has a row for each of its things, and the columns beside those."""
    first = field_of(query.columns[0])
    # Values are grouped by only if something is computed for each.
    grouped = not first.qualifier and any(isinstance(each, Measure) for each in query.columns)
    rows = first.route if grouped else common(*(field_of(each).owner for each in query.columns))
    return rows, [each for each in query.columns if each != Field(rows)]


def _whether(query: Query, catalogue: Catalogue) -> Plan:
    if query.ranking:  # "Is A the largest?" ranks first, and looks for A then.
        named = [c for c in query.clauses if c[0].named and c[0].subject == Field(query.focus)]
        rest = replace(query, clauses=tuple(c for c in query.clauses if c not in named))
        ranked = _Tree(rest, catalogue).at(query.focus)
        return p.Exists(_both(*(c[0].named for c in named), ranked))
    asked = field_of(query.columns[0])
    tested = any(field_of(each.subject) == asked for each in query.conditions)
    match nodes := _Tree(query, catalogue).at(asked.owner if tested else asked.route):
        case p.Filter(p.Start((_,)) as one, test):  # Its evidence shows what fails, too.
            return _for(test, one)
    return p.Exists(nodes)


@dataclass(frozen=True, slots=True)
class _Narrowing:
    """What a clause does to the things at its place: they are among a set, or it filters them."""

    among: Nodes | None = None
    apply: Callable[[Nodes], Nodes] = lambda nodes: nodes


class _Tree:
    def __init__(self, query: Query, catalogue: Catalogue, rooted: bool = True) -> None:
        """Unless `rooted`, the query's first kind counts only where a condition leads to it."""
        self._query, self._catalogue, self._rooted = query, catalogue, rooted
        self._narrowings: dict[Route, list[_Narrowing]] = defaultdict(list)
        self._edges: dict[Route, tuple[p.QualifierTest, ...]] = defaultdict(tuple)
        self._pinned: set[Route] = set()
        self._ranked: dict[Route, Nodes] = {}
        self._busy: list[_Narrowing] = []  # Counts that look at each other would never end.
        self._bound: set[Route] = {()} if rooted else set()
        self._place(query.clauses)
        if query.ranking:
            self._rank()

    def at(self, place: Route, nodes: Nodes | None = None, skip: Collection[Route] = ()) -> Nodes:
        """Narrow the things at a place by all that is asked of it, and of all sides but some."""
        if top := self._ranked.get(place):
            return _both(nodes, top)
        own = [each for each in self._narrowings[place] if each not in self._busy]
        sides = [side for side in self._sides(place, self._bound) if side not in skip]
        named = self._sides(place, self._pinned)
        # Sets that start from names are small. Anything else is tested thing by thing.
        sources = [side for side in sides if side in named]
        given = [nodes, *(each.among for each in own)]
        if place and place[:-1] in sides and not (sources or any(given)):
            sources = [place[:-1]]
        given += [self._cross(self.at(side, skip=[place]), side, place) for side in sources]
        nodes = _both(*given) if any(given) else self._everything(place)
        for side in (side for side in sides if side not in sources):
            beyond = self.at(side, self._cross(Each(), place, side), [place])
            nodes = p.Filter(nodes, _any(beyond))
        for narrowing in own:
            self._busy.append(narrowing)
            nodes = narrowing.apply(nodes)
            self._busy.pop()
        return nodes

    def value(self, subject: Subject, origin: Origin) -> Nodes | Number:
        if isinstance(subject, Field):
            return self._values(subject, origin)
        if subject.function == "count":
            return p.Count(self._values(field_of(subject), origin))
        if subject.function == "gap":
            high, low = (self.value(Measure(end, subject.of), origin) for end in ("max", "min"))
            assert isinstance(high, Number)
            assert isinstance(low, Number)
            return p.Calculate(high, "-", low)
        if isinstance(subject.of, Field) and subject.form == "date":
            return p.Top(self._values(subject.of, origin), Each(), subject.function == "max")
        holder = self._holder(subject.of, origin)
        each = self.value(subject.of, (holder, Each()))
        return p.Aggregate(_AGGREGATES[subject.function], self._reach(holder, origin), each)

    def _values(self, field: Field, origin: Origin) -> Nodes:
        if not field.qualifier:
            return self._reach(field.route, origin)
        near = self._holder(field, origin)
        far = field.route if near != field.route else field.route[:-1]
        link = field.route[-1]
        step = link.step if far == field.route else link.step.reversed()
        ends = self.at(far, skip=[near]) if far in self._sides(near, self._asked) else None
        source = self._reach(near, origin, far)
        edges = p.Follow(source, step, where=self._edges[field.route], to=ends)
        return p.OnEdges(edges, "qualifier", field.qualifier)

    def _holder(self, subject: Subject, origin: Origin) -> Route:
        """Give the place whose things each have a value. Of an edge's ends, that is the nearer."""
        if isinstance(subject, Measure):
            return subject.per or ()
        if subject.qualifier:
            starts = [origin[0]] if origin else self._pinned
            if subject.route in self._sides(subject.owner, starts):
                return subject.route
        return subject.owner

    def _reach(self, end: Route, origin: Origin, ignored: Route | None = None) -> Nodes:
        last = [] if ignored is None else [ignored]
        if origin is None:
            return self.at(end, skip=last)
        way, nodes = between(origin[0], end), origin[1]
        for number, (before, place) in enumerate(pairwise(way), 2):
            skip = [before, *(way[number : number + 1] or last)]
            nodes = self.at(place, self._cross(nodes, before, place), skip)
        return nodes

    def _cross(self, nodes: Nodes, start: Route, end: Route) -> Nodes:
        backwards = len(end) < len(start)
        route = start if backwards else end
        link, tests = route[-1], self._edges[route]
        nodes = link.follow(nodes, backwards)
        if tests and isinstance(nodes, p.Follow):
            nodes = replace(nodes, where=tests)
        mixed = link.mixed[not backwards] and end not in self._pinned
        return _both(nodes, self._everything(end)) if mixed else nodes

    def _everything(self, place: Route) -> Nodes:
        if place and place[-1].form:
            return p.Having(place[-1].step.reversed())
        return self._catalogue.members(self._query.kind_at(place))

    @property
    def _asked(self) -> set[Route]:
        return {place for place, own in self._narrowings.items() if own} | {*self._ranked}

    @staticmethod
    def _sides(place: Route, targets: Collection[Route]) -> list[Route]:
        """List the neighbours of a place that lie on the way to any of some others."""
        ways = {between(place, target)[1] for target in targets if target != place}
        return sorted(ways, key=lambda way: [(link.step, link.target, link.twin) for link in way])

    def _narrow(self, place: Route, narrowing: _Narrowing) -> None:
        self._narrowings[place].append(narrowing)
        self._bound.add(place)
        if narrowing.among:
            self._pinned.add(place)

    def _place(self, clauses: Sequence[Clause]) -> None:
        left = [_merged(clause) for clause in clauses]
        while left:
            first, *others = clause = left.pop(0)
            place = _place_of(first)
            if others:
                fork = common(*map(self._subject_of, clause))
                either = union(self._alone(each, [], fork) for each in clause)
                self._narrow(fork, _Narrowing(either))
            elif first.negated:
                # In "never bought A in 2020", the year belongs to what is denied.
                fork = self._subject_of(first)
                branch = between(fork, place)[1:2]
                inside = [*takewhile(partial(self._is_beyond, fork, branch), left)]
                del left[: len(inside)]
                denied = self._alone(replace(first, negated=False), inside, fork)
                self._narrow(fork, _Narrowing(apply=_without(denied)))
            elif first.named and place in self._pinned:
                fork = self._subject_of(first)
                self._narrow(fork, _Narrowing(self._alone(first, [], fork)))
            else:
                self._add(first)

    def _is_beyond(self, fork: Route, branch: list[Route], clause: Clause) -> bool:
        plain = not (clause[1:] or clause[0].negated or isinstance(clause[0].subject, Measure))
        place = _place_of(clause[0])
        again = clause[0].named and place in {
            _place_of(each) for each in self._query.conditions if each.negated and each.named
        }
        return plain and not again and bool(branch) and between(fork, place)[1:2] == branch

    def _subject_of(self, condition: Condition) -> Route:
        """Find the things that a condition is about, where it needs a branch of its own."""
        place, query = _place_of(condition), self._query
        if not (condition.negated or place in self._pinned):
            return place[:-1] if place and place[-1].form and condition.named else place
        way = between(place, Field(query.focus).owner)
        if not (condition.named or condition.tests) and way[1:]:  # "No manager" is about the rest.
            way = way[1:]
        return next((at for at in way if at in query.spine and at not in self._pinned), way[-1])

    def _alone(self, condition: Condition, more: Sequence[Clause], place: Route) -> Nodes:
        """Give the things at a place for which some conditions hold, whatever else is asked."""
        if condition.negated:
            holding = self._alone(replace(condition, negated=False), more, place)
            return Combine("except", self._everything(place), holding)
        query = Query(self._query.kind, (Field(place),), ((condition,), *more))
        return _Tree(query, self._catalogue, rooted=False).at(place)

    def _add(self, condition: Condition) -> None:
        subject, place = condition.subject, _place_of(condition)
        field = field_of(subject)
        if condition.named:
            self._narrow(place, _Narrowing(condition.named))
            way = between(self._query.focus, place)
            links = [max(pair, key=len)[-1].step.relation for pair in pairwise(way)]
            if len(way) == 3 and links[0] == links[1] and _turns(way):  # Not their own colleague.
                self._narrow(way[0], _Narrowing(apply=_without(condition.named)))
        elif isinstance(subject, Field) and field.qualifier:
            for operator, value in condition.tests:
                assert isinstance(value, Value)
                self._edges[field.route] += (p.QualifierTest(field.qualifier, operator, value),)
            self._bound |= {field.route, field.owner}
        elif not condition.tests:
            self._bound.add(place)
            for blank in place[-1].profile.blanks if place else ():
                self._add_test(place, Field(place), "!=", Value(blank))
        else:
            # A value among the answers is tested itself, or its siblings would come along.
            shown = field == subject and field.route in self._query.spine
            shown = shown and bool(field.route) and not field.route[-1].profile.single
            for operator, other in condition.tests:
                own = field.route if shown and isinstance(other, Value) else place
                self._add_test(own, subject, operator, other)

    def _add_test(
        self, place: Route, subject: Subject, operator: p.Operator, other: Value | Field | Like
    ) -> None:
        # What is counted is narrowed by the other conditions. What is only compared is not.
        tree = self if isinstance(subject, Measure) else self._bare()

        def apply(nodes: Nodes) -> Nodes:
            own, right = tree.value(subject, (place, Each())), other
            against: Nodes | Number | Value
            match right:
                case Value():
                    against = right
                case Field():
                    against = tree.value(right, (place, Each()))
                case Like(None):
                    against = p.Aggregate("average", self._everything(place), own)
                case Like(thing):
                    assert thing
                    against = tree.value(subject, (place, thing))
                    nodes = _without(thing)(nodes) if operator == "=" else nodes
            return p.Filter(nodes, p.Compare(own, operator, against))

        self._narrow(place, _Narrowing(apply=apply))

    def _bare(self) -> _Tree:
        return _Tree(Query(self._query.kind, (Field(()),)), self._catalogue, rooted=False)

    def _rank(self) -> None:
        ranking, focus = self._query.ranking, Field(self._query.focus).owner
        assert ranking
        key = ranking.key
        place = self._holder(key, (focus, Each()))
        if isinstance(key, Field) and ranking.limit is None and not key.qualifier:
            place = focus  # Only the answers themselves can keep an order.
        nodes, value = self.at(place), self.value(key, (place, Each()))
        limit = ranking.limit and ranking.limit + ranking.skipped
        top: Nodes = p.Top(nodes, value, ranking.descending, limit)
        if ranking.skipped:
            top = Combine("except", top, p.Top(nodes, value, ranking.descending, ranking.skipped))
        self._ranked[place] = top
        self._pinned.add(place)
        self._bound.add(place)


def _place_of(condition: Condition) -> Route:
    subject = condition.subject
    if isinstance(subject, Measure):
        return subject.per or ()
    for _, other in condition.tests:
        if isinstance(other, Field):
            return common(subject.route[:-1], other.route[:-1])
        if isinstance(other, Like):
            return subject.route[:-1]
    return subject.owner if condition.tests and not subject.qualifier else subject.route


def _turns(way: Sequence[Route]) -> bool:
    """Tell whether two edges of one relation are followed there and back."""
    steps = [
        end[-1].step if len(end) > len(start) else start[-1].step.reversed()
        for start, end in pairwise(way)
    ]
    return steps[0] == steps[1].reversed()


def _merged(clause: Clause) -> Clause:
    """Make one condition of several names for one subject."""
    first = clause[0]
    if not all(
        c.named and c.subject == first.subject and c.negated <= first.negated for c in clause
    ):
        return clause
    sets = [each.named for each in clause if each.named]
    starts = [each for each in sets if isinstance(each, p.Start)]
    terms = tuple(term for start in starts for term in start.terms)
    return (replace(first, named=p.Start(terms) if starts == sets else union(sets)),)


def _both(*sets: Nodes | None) -> Nodes:
    first, *rest = dict.fromkeys(filter(None, sets))
    for other in rest:
        first = Combine("and", first, other)
    return first


def _without(others: Nodes) -> Callable[[Nodes], Nodes]:
    def apply(nodes: Nodes) -> Nodes:
        return Combine("except", nodes, others)

    return apply


def _any(nodes: Nodes) -> p.Test:
    """Test for a member. A comparison already holds if any member passes it."""
    match nodes:
        case p.Filter(
            source, p.Compare(Each() | p.Follow(Each(), to=None) as left, op, Value() as v)
        ):
            return p.Compare(_for(left, source), op, v)
    return p.Exists(nodes)


def _for(plan: P, one: Nodes) -> P:
    """Put a set in the place of `Each`."""
    if isinstance(plan, Each):
        return one  # type: ignore[return-value]
    if not isinstance(plan, Plan):
        return plan
    node: Any = plan
    free = p.parts(node)[0]
    changed = {
        each.name: _for(part, one)
        for each in fields(node)
        if any((part := getattr(node, each.name)) is other for other in free)
    }
    bound: P = replace(node, **changed)
    return bound
