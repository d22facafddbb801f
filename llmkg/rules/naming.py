"""The names in a rule: from what a person wrote to the graph's ids, and back to labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import polars as pl

from llmkg.errors import InputError
from llmkg.graph.facts import Term
from llmkg.graph.numbered import Numbered
from llmkg.graph.resolving import Resolver, tidied
from llmkg.rules.atoms import UnsupportedError

T = TypeVar("T")


@dataclass(frozen=True)
class Names:
    graph: Numbered
    relations: Mapping[str, str]  # Their labels.

    def of_relation(self, id: str) -> str:
        return self.relations.get(id, id)

    def of_term(self, term: Term) -> Term:
        """Give a label or, where that could mean another node too, the term itself."""
        [number] = self.graph.numbers([term]).tolist()
        return self.graph.labels[number] if number >= 0 and self._is_clear[number] else term

    @cached_property
    def _is_clear(self) -> list[bool]:
        names = pl.DataFrame({"label": self.graph.labels, "key": self.graph.nodes["key"]})
        label, other_ids = pl.col("label"), names.filter(pl.col("key") != pl.col("label"))["key"]
        return (
            names.select(label.is_unique() & ~label.is_in(other_ids.implode()))
            .to_series()
            .to_list()
        )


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
        [term, *others] = self._known(
            self.resolver.tails, text, " A variable is one capital letter."
        )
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
        return {id: str(names.of_term(id)) for id in ids}

    def _known(self, find: Callable[[str], T], text: str, hint: str = "") -> T:
        try:
            return find(text)
        except InputError as error:
            if tidied(text) != text:
                return self._known(find, tidied(text), hint)
            raise UnsupportedError(f"{error}{hint}") from None
