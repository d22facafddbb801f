"""What a sample of each relation shows: the form of its values, and what its edges carry."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from llmkg.graph.facts import Entity, Fact, Node, Relation, Value
from llmkg.graph.labels import entity_label
from llmkg.graph.protocol import Graph, largest
from llmkg.graph.store.comparing import NUMBER, place

SAMPLE = 256
Form = Literal["number", "year", "date", "boolean", "text"]
ORDERED: tuple[Form, ...] = ("number", "year", "date")
BLANK = re.compile(r"null|nan|n/?a|none|unknown|[-?]?", re.IGNORECASE)
"""What exported tables hold in place of no value."""
_FORMS: dict[Form, str] = {
    "year": r"(1\d|20)\d\d",
    "number": NUMBER,
    "date": r"-?\d{4}(-\d\d.*)?",
    "boolean": "true|false|yes|no",
}
_MOSTLY = 0.8
_RECURRING = 0.6  # With at most this share of distinct tails, a relation sorts things into groups.
_FEW = 30  # So few tails are worth knowing even if none recurs.
_WORDS = 3  # The most in a group's name.


def form_of(texts: Iterable[str]) -> Form:
    filled = [text for text in texts if not BLANK.fullmatch(text)]
    for form, pattern in _FORMS.items():
        fitting = sum(bool(re.fullmatch(pattern, text, re.IGNORECASE)) for text in filled)
        if fitting and fitting >= len(filled) * (0.95 if form == "year" else _MOSTLY):
            return form
    return "text"


@dataclass(frozen=True)
class Profile:
    relation: Relation
    facts: Sequence[Fact]

    @cached_property
    def form(self) -> Form | None:
        """None where it leads to things. An edge list holds even its numbers as entities."""
        tails = [fact.tail for fact in self.facts]
        if _mostly(isinstance(tail, Entity) and bool(tail.types) for tail in tails):
            return None
        form = form_of(tail.label for tail in tails)
        return form if form != "text" or _mostly(isinstance(t, Value) for t in tails) else None

    @cached_property
    def qualifiers(self) -> dict[str, Form]:
        return {name: form_of(n.label for n in own) for name, own in sorted(self._carried.items())}

    def spans(self, qualifier: str, number: float) -> bool:
        """Tell whether a number is of the size of the values, or of a qualifier's."""
        nodes = self._carried[qualifier] if qualifier else [fact.tail for fact in self.facts]
        sizes = [abs(start) for node in nodes if (start := place(node.label)[0]) and start == start]
        return not (sizes and number) or min(sizes) / 2 <= abs(number) <= max(sizes) * 2

    @cached_property
    def single(self) -> bool:
        """Whether it is known that no head has two tails."""
        return len({fact.head.id for fact in self.facts}) >= self.relation.facts

    @cached_property
    def blanks(self) -> list[str]:
        texts = {fact.tail.label for fact in self.facts if self.form}
        return sorted(filter(BLANK.fullmatch, texts))

    @cached_property
    def groups(self) -> list[tuple[str, Node]]:
        """What a question may speak of in other words, as "Dutch" does of a country.

        Each comes after the qualifier that holds it, if one does.
        """
        ends: dict[str, Sequence[Node]] = {"": [fact.tail for fact in self.facts], **self._carried}
        forms = {"": self.form or "text", **self.qualifiers}
        return [
            (name, node)
            for name, nodes in ends.items()
            if forms[name] == "text" and len({*nodes}) <= max(_FEW, _RECURRING * len(nodes))
            for node in dict.fromkeys(nodes)
            if len(node.label.split()) <= _WORDS and not BLANK.fullmatch(node.label)
        ]

    @cached_property
    def _carried(self) -> dict[str, list[Value]]:
        values = defaultdict(list)
        for name, term in (pair for fact in self.facts for pair in fact.qualifiers):
            values[name].append(term if isinstance(term, Value) else Value(entity_label(term)))
        return values

    @cached_property
    def restates(self) -> bool:
        """Whether it only gives its heads' labels or types again, as RDF does."""
        return not self.facts or _mostly(
            fact.tail.id in fact.head.types
            or (isinstance(fact.tail, Value) and fact.tail.text == fact.head.label != fact.head.id)
            for fact in self.facts
        )


class Profiles:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._known = graph, dict[str, Profile]()
        self.relations = {relation.id: relation for relation in graph.relations()}

    def __getitem__(self, relation: str) -> Profile:
        if relation not in self._known:
            facts = self._graph.sample(relation, SAMPLE)
            self._known[relation] = Profile(self.relations[relation], facts)
        return self._known[relation]

    @cached_property
    def main(self) -> list[Profile]:
        each = (self[relation.id] for relation in largest([*self.relations.values()]))
        return [profile for profile in each if not profile.restates]


def _mostly(tests: Iterable[bool]) -> bool:
    results = list(tests)
    return sum(results) >= _MOSTLY * len(results)
