"""The names in a rule: from what a person wrote to the graph's ids, and back to labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from llmkg.errors import InputError
from llmkg.graph.facts import Term, Value
from llmkg.graph.labels import entity_label, relation_label
from llmkg.graph.numbered import Numbered
from llmkg.graph.resolving import Resolver
from llmkg.rules.atoms import UnsupportedError

T = TypeVar("T")


@dataclass(frozen=True)
class Names:
    graph: Numbered
    relations: Mapping[str, str]  # Their labels.

    def of_relation(self, id: str) -> str:
        return self.relations.get(id) or relation_label(id)

    def of_term(self, term: Term) -> str:
        if isinstance(term, Value):
            return term.text
        [number] = self.graph.numbers([term]).tolist()
        return self.graph.labels[number] if number >= 0 else entity_label(term)


@dataclass(frozen=True)
class Lookup:
    """It takes an id, or else a unique label."""

    graph: Numbered
    resolver: Resolver

    def relation(self, text: str) -> str:
        return self._known(self.resolver.relation, text)

    def term(self, text: str) -> Term:
        if self.graph.numbers([text])[0] >= 0:
            return text
        [term, *others] = self._known(self.resolver.tails, text)
        if others:
            raise UnsupportedError(f'several values read {text!r}. Add a type, as in "7"^^integer')
        return term

    def type(self, text: str) -> str:
        types = self._types
        if ids := [text] * (text in types) or [id for id, label in types.items() if label == text]:
            return ids[0]
        raise UnsupportedError(f"no node in the graph has the type {text!r}")

    @cached_property
    def _types(self) -> dict[str, str]:
        ids, names = self.graph.types.explode().drop_nulls().unique().sort(), Names(self.graph, {})
        return {id: names.of_term(id) for id in ids}

    def _known(self, find: Callable[[str], T], text: str) -> T:
        try:
            return find(text)
        except InputError as error:
            raise UnsupportedError(str(error)) from None
