"""Find what a user means by HEAD, RELATION or TAIL. A near match is only ever suggested."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

import polars as pl
from rapidfuzz import fuzz, process, utils

from llmkg.errors import InputError
from llmkg.graph.facts import Term, Triple, Value, term_of
from llmkg.graph.plan import Follow, Start, Step
from llmkg.graph.protocol import Graph

_SHOWN = 5
_NEAR = 70  # Of 100.


class Resolver:
    """Keep one for a batch of inputs: it reads the graph's names once, if it needs them."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def entity(self, text: str) -> str:
        """Give the entity with this id or, failing that, the only one with this label."""
        if self._graph.nodes([text])[0]:
            return text
        ids = self._named(text, "label")["key"].to_list()
        if not ids:
            names = self._names.filter(pl.col("role") != "value")
            raise _unknown("entity", text, names["name"].to_list(), names["key"].to_list())
        return _only("entities", text, ids)

    def relation(self, text: str) -> str:
        """Give the relation with this id or, failing that, the only one with this label."""
        if text in self._relations:
            return text
        if ids := [id for id, label in self._relations.items() if label == text]:
            return _only("relations", text, ids)
        ids = list(self._relations)
        raise _unknown("relation", text, [*ids, *self._relations.values()], ids * 2)

    def tails(self, text: str) -> list[Term]:
        """Give an entity, or else the values with this text, in any datatype and language."""
        if not self._graph.nodes([text])[0] and self._named(text, "label").is_empty():
            values = self._named(text, "value").select("key", "datatype", "language").rows()
            if not values:
                names, keys = self._names["name"].to_list(), self._names["key"].to_list()
                raise _unknown("entity or value", text, names, keys)
            return [Value(*fields) for fields in values]
        return [self.entity(text)]

    def triples(self, head: str, relation: str, tail: str) -> list[Triple]:
        """Resolve a fact, which the graph need not have. Only values' shared text gives several."""
        head, relation = self.entity(head), self.relation(relation)
        # What the head really has comes first, or an entity's label would hide an equal value.
        reached = self._graph.run(Follow(Start((head,)), Step(relation))).nodes
        held = [term_of(node) for node in reached if node.id == tail]
        terms = [tail] if tail in held else held or self.tails(tail)
        return [(head, relation, term) for term in terms]

    @cached_property
    def _names(self) -> pl.DataFrame:
        return self._graph.names()

    @cached_property
    def _relations(self) -> dict[str, str]:
        return {relation.id: relation.label for relation in self._graph.relations()}

    def _named(self, text: str, role: str) -> pl.DataFrame:
        # An argument that was not UTF-8 holds surrogates, which polars refuses.
        return self._names.filter(name=text.encode(errors="backslashreplace").decode(), role=role)


def tidied(text: str) -> str:
    """Undo what a spreadsheet or a paste adds. A name that really has it was found before."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text[1:-1].replace('""', '"') if text[1:] and text[0] == text[-1] == '"' else text


def _only(kinds: str, text: str, ids: Sequence[str]) -> str:
    if len(ids) > 1:
        shown = ", ".join(map(repr, ids[:_SHOWN])) + (", ..." if len(ids) > _SHOWN else "")
        raise InputError(f"{len(ids)} {kinds} have the label {text!r}. Give an id: {shown}.")
    return ids[0]


def _unknown(kind: str, text: str, names: Sequence[str], ids: Sequence[str]) -> InputError:
    near = process.extract(
        text,
        names,
        scorer=fuzz.ratio,
        processor=utils.default_process,
        limit=_SHOWN,
        score_cutoff=_NEAR,
    )
    best: dict[str, str] = {}
    for name, _, place in near:
        best.setdefault(ids[place], name)
    shown = [repr(id) if name == id else f"{name!r} (id {id!r})" for id, name in best.items()]
    advice = f" Did you mean {' or '.join(shown)}?" if shown else ""
    return InputError(f"No {kind} in the graph has the name {text!r}.{advice}")
