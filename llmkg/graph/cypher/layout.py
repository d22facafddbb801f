"""How a graph lies in a database: which properties name its nodes, and what carries a relation."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from llmkg.graph.cypher.syntax import either, identifier
from llmkg.graph.cypher.values import Held, held_as, is_native, value_of
from llmkg.graph.facts import Entity, Value

ENTITY, VALUE, RELATION = "_Entity", "_Value", "_Relation"
"""The labels that `load` gives its nodes."""
ENTITY_FIELDS = ("id", "name", "aliases", "description", "image")
Quote = Callable[[Held], str]


@dataclass(frozen=True, slots=True)
class Property:
    facts: int = 0
    datatypes: tuple[str, ...] = ("string",)  # None for vectors and bytes.
    lists: bool = False
    shapes: tuple[str, ...] = ()  # What its values read as, if all were seen and none is a list.


@dataclass(frozen=True, eq=False)
class Home:
    """The nodes that one label identifies. A node with several belongs to the first such label."""

    label: str  # Empty for the nodes that have none.
    key: tuple[str, ...]
    name: tuple[str, ...]  # Several properties are joined by spaces.
    aliases: str = ""
    properties: Mapping[str, Property] = field(default_factory=dict)
    size: int = 0  # The nodes that have the label.
    indexed: frozenset[str] = frozenset()
    named: bool = True  # If not, the key stands in for the name.
    entire: bool = False  # Whether every node with the label is known to belong here.

    @cached_property
    def hidden(self) -> frozenset[str]:
        """The properties that are no facts: the names, and the likes of embeddings."""
        naming = ENTITY_FIELDS if self.label == ENTITY else (*self.name, self.aliases)
        unreadable = (name for name, held in self.properties.items() if not held.datatypes)
        return frozenset([*naming, *unreadable])

    @cached_property
    def relations(self) -> frozenset[str]:
        return frozenset(self.properties) - self.hidden

    def test(self, node: str) -> str:
        return f"{node}:{identifier(self.label)}" if self.label else f"labels({node}) = []"

    def id_of(self, fields: Mapping[str, Any]) -> str:
        if self.label == ENTITY:
            return str(fields["id"])
        if len(self.key) == 1 and (key := _text(fields[self.key[0]])) is not None:
            return f"{self.label}:{key}"
        texts = [_text(fields[name]) for name in self._spare_key]
        return f"{self.label}:{json.dumps(texts, ensure_ascii=False)}"

    def among(self, node: str, ids: Iterable[str], quote: Quote) -> str:
        """Test for the nodes of this label that have these ids. Empty if none of them can be."""
        prefix = "" if self.label == ENTITY else f"{self.label}:"
        keys = [id.removeprefix(prefix) for id in ids if id.startswith(prefix)]
        spelled = {key: self._parts(key) for key in keys}
        tests = [
            " AND ".join(self._equals(node, name, [text], quote) for name, text in parts.items())
            or "true"
            for parts in spelled.values()
            if parts is not None
        ]
        if len(self.key) == 1 and (plain := [key for key in keys if spelled[key] is None]):
            tests.append(self._equals(node, self.key[0], plain, quote))
        return f"{self.test(node)} AND {either(tests)}" if tests else ""

    def name_of(self, node: str) -> str:
        parts = [f"{node}.{identifier(name)}" for name in self.name]
        if len(parts) > 1:
            return "trim(" + ' + " " + '.join(f'coalesce({part}, "")' for part in parts) + ")"
        if parts and self._may_lack_a_name:
            return f"coalesce({parts[0]}, {node}.{identifier(self.key[0])})"
        return parts[0] if parts else f"labels({node})[0]"

    @property
    def _may_lack_a_name(self) -> bool:
        named = self.properties.get(self.name[0], Property()).facts
        return self.key[:1] != self.name and named < self.size

    @property
    def _spare_key(self) -> tuple[str, ...]:
        """A node that lacks its one key can still be told apart by its name."""
        return tuple(dict.fromkeys((*self.key, *self.name)))

    def _parts(self, key: str) -> dict[str, str | None] | None:
        if self.label != ENTITY and key.startswith("["):
            with suppress(ValueError):
                parts = dict(zip(self._spare_key, json.loads(key), strict=True))
                if len(self.key) != 1 or parts[self.key[0]] is None:
                    return parts
        return None

    def _equals(self, node: str, name: str, texts: Sequence[str | None], quote: Quote) -> str:
        held = f"{node}.{identifier(name)}"
        if texts[0] is None:
            return f"{held} IS NULL"
        datatypes = self.properties.get(name, Property()).datatypes
        forms = (held_as(Value(str(text), datatype)) for text in texts for datatype in datatypes)
        return one_of(held, [*filter(is_native, forms)], quote)


@dataclass(frozen=True, slots=True)
class RelationshipType:
    facts: int = 0
    to_values: int = 0  # Those that end in a node that stands for a value.


@dataclass(frozen=True)
class Layout:
    homes: tuple[Home, ...]
    types: Mapping[str, RelationshipType]
    qualifiers: Mapping[str, Property] = field(default_factory=dict)  # Those that are known.

    @cached_property
    def loaded(self) -> bool:
        """Whether `load` has written to it, so that llmkg's own conventions apply."""
        return any(home.label == ENTITY for home in self.homes)

    @cached_property
    def holders(self) -> dict[str, list[Home]]:
        """For each relation that a property carries, the nodes that have it."""
        holders = defaultdict(list)
        for home in self.homes:
            for name in sorted(home.relations):
                holders[name].append(home)
        return dict(holders)

    @cached_property
    def fields(self) -> list[str]:
        """The properties from which an entity is read."""
        named = (name for home in self.homes for name in (*home.key, *home.name, home.aliases))
        return sorted({*named, *ENTITY_FIELDS * self.loaded} - {""})

    def home_of(self, labels: Sequence[str]) -> Home:
        own = (home for home in self.homes if home.label in (labels or [""]))
        return next(own, None) or Home(min(labels, default=""), (), ())

    def entity(self, labels: Sequence[str], values: Sequence[Any]) -> Entity:
        """Read a node from its labels and its `fields`."""
        home, fields = self.home_of(labels), dict(zip(self.fields, values, strict=True))
        id = home.id_of(fields)
        name, key = (
            " ".join(filter(None, (_text(fields[part]) for part in parts)))
            for parts in (home.name, home.key)
        )
        aliases = fields.get(home.aliases) or []
        told = [fields[name] or "" for name in ENTITY_FIELDS[3:] if home.label == ENTITY]
        return Entity(
            id,
            name or key or id,
            tuple(map(str, aliases if isinstance(aliases, list) else [aliases])),
            tuple(sorted(set(labels) - {ENTITY})),
            *told,
        )

    def among(self, node: str, ids: Sequence[str], quote: Quote) -> str:
        """Test for the nodes that have these ids."""
        return either([test for home in self.homes if (test := home.among(node, ids, quote))])

    def name_of(self, node: str, label: str | None = None) -> str:
        """Give a node's name, more briefly if it is known to have a label."""
        homes = [home for home in self.homes if home.label == label and home.entire] or self.homes
        names = {home.test(node): home.name_of(node) for home in homes}
        if len(distinct := {*names.values()}) < 2:
            return min(distinct, default="null")
        cases = "".join(f" WHEN {test} THEN {name}" for test, name in names.items())
        return f"CASE{cases} END"


def one_of(expression: str, values: Sequence[Held], quote: Quote) -> str:
    if len(values) == 1:
        return f"{expression} = {quote(values[0])}"
    return f"{expression} IN {quote(list(values))}"


def _text(held: Any) -> str | None:
    if isinstance(held, list):
        return ", ".join(value_of(each).text for each in held)
    return None if held is None else value_of(held).text
