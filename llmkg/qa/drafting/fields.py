"""The fields that a query can go on with, and the joins that it leaves unsaid."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from llmkg.qa.beam import Words
from llmkg.qa.drafting.catalogue import Catalogue, Link, pieces, usual_namings, word
from llmkg.qa.drafting.query import Field, Query, Route
from llmkg.qa.linking.english import plural

_LONGEST_JOIN = 3
_MOST_JOINS = 12


class Spelled(NamedTuple):
    words: Words  # What follows the table's name.
    field: Field
    via: str  # The join, where there are several.
    unsaid: int  # The links that the join adds.
    role: Route = ()  # A link that the things must have, as `person.pilot` says of pilots.

    @property
    def by_name(self) -> bool:
        last = "".join(self.words[-1:])[1:]
        return not self.field.form and last in ("name", "title", "label")


def fields(catalogue: Catalogue, query: Query, kind: str, named: Set[str]) -> Iterator[Spelled]:
    known = query.places
    joins, own = places(catalogue, query, kind, named), catalogue.columns(kind)
    names = {link.name for link in own}
    for place, start in joins:
        via = ".".join(link.name for link in place[start:]) if joins[1:] else ""
        unsaid = len(place) - start if place not in known else 0
        for words, field in _columns(catalogue, place, kind):
            yield Spelled(words, field, via, unsaid)
        for link in own:
            role = link.name.removeprefix(f"{word(link.target)}_with_")
            if role != link.name and role not in names and role != word(kind):
                yield Spelled(pieces(role), Field(place), via, unsaid, (*place, link))
            # The table that several links lead to may be named, and the link then chosen.
            table = word(link.target)
            if not (link.form or via or table in names or table in _names(link, own)):
                yield Spelled(pieces(table), Field((*place, link)), link.name, unsaid)


def places(
    catalogue: Catalogue, query: Query, kind: str, named: Set[str] = frozenset()
) -> list[tuple[Route, int]]:
    """List what a table's name may mean, each with the link at which its join starts.

    It means the things of that kind which the query has already, or else the nearest, or those
    a link further by a relation that the question has `named` and that no nearer way takes.
    """
    known = [place for place in query.places if not (place and place[-1].form)]
    spine, pinned = query.spine, query.pinned
    same = [place for place in known if query.kind_at(place) == kind]
    same = same or [place for place in known if catalogue.overlap(query.kind_at(place), kind)]
    if free := [place for place in same if place in spine or place not in pinned]:
        return [(free[0], len(free[0]))]
    found = [(place, len(place) - 1) for place in same]
    open_ends = [place for place in known if place not in same]
    frontiers = [[(p, len(p)) for p in open_ends if (p in spine) == near] for near in (True, False)]

    def further(frontier: list[tuple[Route, int]]) -> list[tuple[Route, int]]:
        return [
            ((*place, link), start)
            for place, start in frontier
            for link in catalogue.links.get(query.kind_at(place), ())
            if link.target == kind or not link.narrow
            if not (link.form or (place and link.undoes(place[-1])) or (*place, link) in known)
        ]

    for length in range(_LONGEST_JOIN):
        for number, frontier in enumerate(frontiers):
            frontiers[number] = frontier = further(frontier)
            if reached := [each for each in frontier if each[0][-1].target == kind]:
                if found and length:
                    return found
                used = (link for place in (*known, *(way for way, _ in reached)) for link in place)
                left = named - {link.step.relation for link in used}
                ways = further([each for each in frontier if each not in reached]) if left else ()
                longer = (
                    each for each in ways if each[0][-1].target == kind and _takes(each[0], left)
                )
                return [*found, *reached, *longer][:_MOST_JOINS]
    return found


def _takes(route: Route, relations: Set[str]) -> bool:
    return any(link.step.relation in relations for link in route)


def namings(catalogue: Catalogue, kind: str) -> list[Words]:
    """List the columns by which a model expects to get at a thing's name."""
    taken = {link.name for link in catalogue.columns(kind)}
    names = dict.fromkeys([*usual_namings(kind), *catalogue.namings.get(kind, ())])
    return [pieces(name) for name in names if name not in taken]


def _columns(catalogue: Catalogue, place: Route, kind: str) -> Iterator[tuple[Words, Field]]:
    own = catalogue.columns(kind)
    taken = {link.name for link in own}
    yield (), Field(place)
    for words in namings(catalogue, kind):
        yield words, Field(place)
    for link in own:
        # Going straight back leads to what the query came from, and not to more of its kind.
        back = bool(place) and link.undoes(place[-1]) and link.source != link.target
        route, edge = (place[:-1], place) if back else ((*place, link),) * 2
        for name in _names(link, own):
            yield pieces(name), Field(route)
            for qualifier in link.profile.qualifiers:
                yield pieces(name, word(qualifier)), Field(edge, qualifier)
            for words in namings(catalogue, link.target) if link.target else ():
                yield (*pieces(name), *words), Field(route)
            further = catalogue.columns(link.target)
            for second in further:
                for other in _names(second, further):
                    yield pieces(name, other), Field((*route, second))
        for qualifier in link.profile.qualifiers:
            if word(qualifier) not in taken:
                yield pieces(word(qualifier)), Field(edge, qualifier)


def _names(link: Link, siblings: list[Link]) -> list[str]:
    """Give a link's own name, and those that a model may think of first."""
    if link.form:
        return [link.name]
    names = {link.name}
    if (
        link.name == f"{word(link.target)}_{word(link.profile.relation.label)}"
        and link.step.inverse
        and link.source != link.target
    ):
        label = link.name.removeprefix(f"{word(link.target)}_")
        names.add(label.removesuffix("_by") if label.endswith("_by") else f"{label}_by")
    if sum(other.target == link.target for other in siblings) == 1:
        names |= {word(link.target), word(plural(link.target))}
    others = {other.name for other in siblings if other.step != link.step}
    return [link.name, *sorted(names - others - {link.name})]
