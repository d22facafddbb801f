"""A graph seen as tables: a kind of thing is a table, and a relation one of its columns."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import product

from llmkg.graph.facts import Entity, Node
from llmkg.graph.labels import relation_label
from llmkg.graph.plan import Having, Nodes, OfType, Step, along, union
from llmkg.graph.wording import wording_of
from llmkg.qa.drafting.kinds import Kinds
from llmkg.qa.drafting.profiles import Form, Profile
from llmkg.qa.schema import Sense

_KINDS_AT_AN_END = 6  # Of one relation, the commonest first.


@dataclass(frozen=True, slots=True)
class Link:
    """A step from one kind of thing to another or, if it has a `form`, to a value."""

    step: Step
    source: str
    target: str
    name: str
    form: Form | None
    profile: Profile = field(compare=False)
    mutual: bool = False
    mixed: tuple[bool, bool] = False, False  # Other kinds may stand at its source, and its target.
    narrow: bool = False  # Another link leads to a wider kind, which has its target in it.
    twin: bool = False  # It leads to a second thing beside the one that the same link led to.

    def follow(self, source: Nodes, backwards: bool = False) -> Nodes:
        return along(source, self.step.reversed() if backwards else self.step, self.mutual)

    @property
    def names_its_target(self) -> bool:
        """Whether its label says what it leads to, as "author" and "written by" do."""
        wording = wording_of(self.profile.relation.label)
        return bool(self.form) or (wording.grammar == "verb") == self.step.inverse

    def undoes(self, other: "Link") -> bool:
        back = other.step if self.mutual else other.step.reversed()
        return (self.step, self.target) == (back, other.source)


class Catalogue:
    """The part of a graph that some relations make up."""

    def __init__(self, profiles: Iterable[Profile], senses: Mapping[str, Sense], kinds: Kinds):
        self.links: dict[str, list[Link]] = defaultdict(list)
        self.namings: dict[str, list[str]] = defaultdict(list)
        self._kinds = kinds
        self._guessed: dict[str, set[Step]] = defaultdict(set)  # The steps that mark a kind.
        self._overlapping: set[tuple[str, str]] = set()
        for profile in profiles:
            if sense := senses.get(profile.relation.id):
                for link in self._links(profile, sense):
                    self.links[link.source].append(link)
        self.links = {kind: self.links[kind] for kind in sorted(self.links)}

    def add(self, kind: str) -> None:
        """Offer a kind that no sample showed."""
        self.links.setdefault(kind, [])

    def add_naming(self, profile: Profile) -> None:
        """Note a relation that gives its heads' labels again, and so stands for the things."""
        named = (fact.head for fact in profile.facts if fact.tail.label == fact.head.label)
        for kind in {kind for node in named for kind in self._kinds.of(node)}:
            self.namings[kind].append(word(profile.relation.label))

    def also_named(self, namings: Sequence[str]) -> "Catalogue":
        """Give a copy in which any thing's name may be called so."""
        other = copy(self)
        other.namings = {kind: [*self.namings.get(kind, ()), *namings] for kind in self.links}
        return other

    def columns(self, kind: str) -> list[Link]:
        return [link for link in self.links.get(kind, ()) if not link.narrow]

    def rarity(self, link: Link) -> float:
        """Give how much rarer a link is than the commonest between its kinds, on a log scale."""
        beside = (other for other in self.links[link.source] if other.target == link.target)
        most = max(other.profile.relation.facts for other in beside)
        return 0.0 if link.form else math.log(max(most, 1) / max(link.profile.relation.facts, 1))

    def members(self, kind: str) -> Nodes:
        typed = map(OfType, self._kinds.types.get(kind, ()))
        return union([*typed, *map(Having, sorted(self._guessed.get(kind, ())))])

    def holds(self, kind: str, node: Node, steps: Iterable[Step]) -> bool:
        """Tell whether a node, which has these steps, is of a kind."""
        return kind in self._kinds.of(node) or not self._guessed[kind].isdisjoint(steps)

    def includes(self, kind: str, other: str) -> bool:
        own, others = ({*self._kinds.types.get(each, ())} for each in (kind, other))
        return bool(others) and others < own

    def overlap(self, kind: str, other: str) -> bool:
        return kind == other or (kind, other) in self._overlapping

    def _links(self, profile: Profile, sense: Sense) -> Iterator[Link]:
        step = Step(sense.id)
        pairs: dict[tuple[str, str], set[int]] = defaultdict(set)  # The facts between two kinds.
        for number, fact in enumerate(profile.facts):
            heads = self._named(fact.head, step, sense)
            tails = {""} if profile.form else self._named(fact.tail, step.reversed(), sense)
            for pair in product(heads, tails):
                pairs[pair].add(number)
        heads_of, tails_of = ends = (
            defaultdict[str, set[int]](set),
            defaultdict[str, set[int]](set),
        )
        for (head, tail), numbers in sorted(pairs.items()):
            heads_of[head] |= numbers
            tails_of[tail] |= numbers
        common = [sorted(end, key=lambda kind: -len(end[kind]))[:_KINDS_AT_AN_END] for end in ends]

        def traits(kind: str, end: int) -> tuple[bool, bool]:
            """Tell whether other kinds may stand at an end, and whether a wider one does."""
            own, wider = ends[end][kind], common[end][: common[end].index(kind)]
            # A sample may miss a rare type, though never a guessed kind.
            mixed = kind in self._kinds.types and len(own) < profile.relation.facts
            return mixed, any(own <= ends[end][other] for other in wider)

        for head, tail in sorted(pairs.keys() & {*product(*common)}):
            (near, narrow_head), (far, narrow_tail) = traits(head, 0), traits(tail, 1)
            name, inverse_name = _names(sense, head, tail)
            link = Link(step, head, tail, name, profile.form, profile, sense.mutual)
            yield replace(link, mixed=(near, far), narrow=narrow_tail)
            if tail and not sense.mutual:
                back = Link(step.reversed(), tail, head, inverse_name, None, profile)
                yield replace(back, mixed=(far, near), narrow=narrow_head)

    def _named(self, node: Node, step: Step, sense: Sense) -> set[str]:
        """Give the kinds of a node from which a step starts."""
        if kinds := self._kinds.of(node):
            self._overlapping.update((kind, other) for kind in kinds for other in kinds)
            return kinds
        guessed = sense.sources(step.inverse)[0]
        if not isinstance(node, Entity) or guessed in self._kinds.types:
            return {guessed} if isinstance(node, Entity) else set()
        self._guessed[guessed].add(step)
        return {guessed}


def _names(sense: Sense, head: str, tail: str) -> tuple[str, str]:
    """Name a column and its inverse so that each reads as what it leads to.

    A model takes "directed" for the director, and "film_character" for the character.
    """
    is_noun = sense.wording.grammar == "noun"
    label = word(sense.wording.label if is_noun else sense.label)
    name = label if is_noun or not tail or word(tail) in label else f"{label}_{word(tail)}"
    if head == tail:
        return name, f"inverse_{label}"
    return name, f"{word(head)}_with_{label}" if is_noun else f"{word(head)}_{label}"


def word(label: str) -> str:
    """Spell a label as a column's name."""
    return "_".join(re.findall(r"[^\W_]+", relation_label(label).lower())) or "_"


def usual_namings(kind: str) -> tuple[str, ...]:
    return "name", "title", f"{word(kind)}_name"


def pieces(*names: str) -> tuple[str, ...]:
    """Spell a chain of columns word by word, so that the model is asked about each."""
    return tuple(piece for name in names for piece in re.findall(r"[._][^._]*", f".{name}"))
