"""The ways to read a question, each with its plan and the words in which the model meets it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from llmkg.graph.plan import Combine, Count, Nodes, OfType, Plan, Step, along
from llmkg.qa.retrieval import Paths, Steps
from llmkg.qa.schema import Sense

COUNT = " the count of"
UNSUPPORTED = " unsupported"
END = " X.\n\n"
KEEPING, LEAVING = " X, keeping", " X, leaving"


@dataclass(frozen=True, slots=True)
class Hop:
    sense: Sense
    inverse: bool
    kind: str  # Of what it leads to.
    only: str | None = None  # A type, where the question names one of several that it leads to.

    @property
    def step(self) -> Step:
        return Step(self.sense.id, self.inverse)

    @property
    def hides_direction(self) -> bool:
        return self.sense.two_way and self.sense.wording.grammar != "noun"

    @property
    def words(self) -> tuple[str, str]:
        """Name the kind, then the relation. The kind mostly implies the direction."""
        if self.inverse and self.sense.two_way and not self.hides_direction:
            return f' the {self.kind} whose ("', f'{self.sense.label}") is'
        return f' the {self.kind} ("', f'{self.sense.label}") of'

    def follow(self, source: Nodes) -> Nodes:
        nodes = along(source, self.step, self.sense.mutual)
        return Combine("and", nodes, OfType(self.only)) if self.only else nodes


@dataclass(frozen=True, slots=True)
class Reading:
    hops: tuple[Hop, ...]
    others: bool = False  # The start is left out where the second hop would come back to it.
    count: bool = False
    shortcut: bool = False  # Worded without its first hop, as "co-author" skips the paper.
    empty: bool = False  # Its last hop suits the kind of thing reached, but leads nowhere.

    def turns(self, place: int) -> bool:
        """Tell whether a hop goes straight back along the one before."""
        steps = [hop.step for hop in self.hops[place - 1 : place + 1]]
        return len(steps) == 2 and steps[1] == steps[0].reversed()

    def goes_round(self, direct: "Reading") -> bool:
        """Tell whether it finds something by a longer way to another's last hop."""
        hops = iter(self.hops[:-1])
        alike = (self.hops[-1], self.count) == (direct.hops[-1], direct.count)
        is_longer = len(self.hops) > len(direct.hops) and not self.empty
        return alike and is_longer and all(hop in hops for hop in direct.hops[:-1])

    @property
    def repeats(self) -> bool:
        return len(self.hops) > 1 and self.hops[0].sense is self.hops[1].sense

    @property
    def usual(self) -> bool:
        """Co-authors mostly leave the author out, and a spouse's spouse does not."""
        return self.others == self.turns(1)

    @property
    def words(self) -> tuple[str, ...]:
        """Word it from the answer inwards, which is the order of most questions."""
        hops = [part for hop in reversed(self.hops[self.shortcut :]) for part in hop.words]
        end = END if self.usual else LEAVING if self.others else KEEPING
        return (*[COUNT] * self.count, *hops, end)

    def nodes(self, start: Nodes) -> Nodes:
        nodes: Nodes = start
        for place, hop in enumerate(self.hops):
            nodes = hop.follow(nodes)
            if place == 1 and self.others:
                nodes = Combine("except", nodes, start)
        return nodes

    def plan(self, start: Nodes) -> Plan:
        return Count(self.nodes(start)) if self.count else self.nodes(start)

    @property
    def said(self) -> str:
        return "the count of " * self.count + self.phrase(len(self.hops))

    def phrase(self, length: int) -> str:
        """Describe what the first hops lead to."""
        said = "X"
        for place, hop in enumerate(self.hops[:length]):
            other = place == 1 and self.others
            said = hop.sense.wording.phrase(said, hop.inverse, hop.kind, other, active=True)
        return said

    @property
    def open_places(self) -> list[int]:
        """The hops whose direction its words leave open.

        Whether a repeat goes on or turns back is part of the words already.
        """
        hidden = (place for place, hop in enumerate(self.hops) if hop.hides_direction)
        return [place for place in hidden if not (place == 1 and self.repeats)]

    def directions(self, place: int) -> list[str]:
        """Word a hop as a fact, forwards and then backwards."""
        source, sentence = self.phrase(place), self.hops[place].sense.wording.sentence
        return [sentence(source, "someone"), sentence("someone", source)]

    def facing(self, place: int, inverse: bool) -> "Reading":
        """Give a hop a direction. A repeat of the first hop turns with it."""
        hops = list(self.hops)
        if hops[place].inverse != inverse:
            for turned in (0, 1) if place == 0 and self.repeats else (place,):
                hops[turned] = replace(hops[turned], inverse=not hops[turned].inverse)
        return replace(self, hops=tuple(hops))


def hops_of(sense: Sense, named: Mapping[str, str]) -> list[Hop]:
    """List a relation's hops. `named` has the id of each type that the question names."""
    return [
        Hop(sense, inverse, kind, named.get(kind) if kinds[1:] else None)
        for inverse, kinds in ((False, sense.tails), (True, sense.heads))[: 2 - sense.mutual]
        for kind in kinds
    ]


def readings(paths: Paths, hops: Sequence[Hop], start_kinds: Sequence[str]) -> Iterator[Reading]:
    """List every reading of the explored paths that uses only the given hops."""
    by_step: dict[Step, list[Hop]] = {}
    for hop in hops:
        for step in (hop.step, hop.step.reversed())[: 1 + hop.sense.mutual]:
            by_step.setdefault(step, []).append(hop)

    def chains(path: Steps) -> Iterator[tuple[Hop, ...]]:
        return product(*(by_step.get(step, ()) for step in path))

    for path, steps in paths.items():
        alive = {hop for step in steps for hop in by_step.get(step, ())}
        for chain in chains(path):
            kinds = {chain[-1].kind} if chain else set(start_kinds)
            for hop in hops:
                suits = not kinds.isdisjoint(hop.sense.sources(hop.inverse))
                if hop in alive or suits:
                    yield from _variants(Reading((*chain, hop), empty=hop not in alive))


def _variants(plain: Reading) -> Iterator[Reading]:
    variants = [plain, *[replace(plain, others=True)] * plain.repeats]
    if plain.turns(1) and not plain.hops[0].sense.two_way:
        variants.append(replace(plain, others=True, shortcut=True))
    yield from variants
    if not plain.hops[-1].sense.numeric or plain.hops[-1].inverse:
        yield from (replace(variant, count=True) for variant in variants)
