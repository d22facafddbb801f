"""Find out a database's layout from its own counts and from bounded samples, and remember it."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from llmkg.folders import digest
from llmkg.graph.cypher.comparing import SHAPES, is_amount
from llmkg.graph.cypher.layout import (
    ENTITY,
    RELATION,
    VALUE,
    Home,
    Layout,
    Property,
    RelationshipType,
)
from llmkg.graph.cypher.loaded import ENTITIES
from llmkg.graph.neo4j.database import Database
from llmkg.graph.neo4j.naming import Chosen, Column, alias_property, key_properties, name_properties
from llmkg.graph.neo4j.notes import Notes
from llmkg.graph.neo4j.queries import READ, SCHEMA
from llmkg.progress import Progress

SAMPLE = 10_000  # Nodes of a label. A database with no more in all is read again at any change.
VECTOR = 64  # A list of more numbers than this is an embedding, or bytes.
_EDGES = 50_000  # The most relationships whose properties are surveyed.
_COUNTS_AT_ONCE = 50
_GROWTH = 1.25
_WEEK = 7 * 24 * 3600
_DATATYPES = {
    "STRING": "string",
    "INTEGER": "integer",
    "FLOAT": "decimal",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "DATETIME": "dateTime",
    "TIME": "time",
    "DURATION": "duration",
    "POINT": "point",
}


class Index(NamedTuple):
    name: str
    type: str
    labels: list[str]
    properties: list[str]
    unique: bool


class Figures(NamedTuple):
    """A property over some nodes. The one with no name stands for the nodes themselves."""

    name: str
    nodes: int
    items: int
    types: list[str]
    listed: bool
    most_items: int | None
    distinct: int
    longest: int | None
    shapes: Sequence[str] = ()

    @property
    def datatypes(self) -> tuple[str, ...]:
        words = {word for type in self.types for word in type.split()}
        if words & {"FLOAT", "INTEGER"} and (self.most_items or 0) > VECTOR:
            return ()
        return tuple(datatype for word, datatype in _DATATYPES.items() if word in words)

    def described(self, scale: float = 1, exact: bool = True) -> Property:
        """`scale` is how many nodes each of these stands for. A sample proves no shape."""
        shapes = tuple(self.shapes) if exact and self.datatypes and not self.listed else ()
        return Property(math.ceil(self.items * scale), self.datatypes, self.listed, shapes)


def state_of(database: Database) -> tuple[str, int, int]:
    """Give a token that any commit changes, and the numbers of nodes and of relationships."""
    [(nodes, relationships)] = database.read(SCHEMA.totals())
    return digest(database.bookmark, nodes, relationships), nodes, relationships


@dataclass(frozen=True)
class Survey:
    """A database at one state. Each part is found when first needed."""

    database: Database
    notes: Notes
    names: Chosen
    keys: Chosen
    progress: Progress
    state: str
    nodes: int
    relationships: int

    @cached_property
    def edition(self) -> str:
        """Samples of a large database stand for a week, or until it changes by about a quarter."""
        sizes = [int(math.log(1 + size, _GROWTH)) for size in (self.nodes, self.relationships)]
        rough = self._tokens, self.indexes, sizes, time.time() // _WEEK
        which = self.database.identity
        return digest(which, self.names, self.keys, rough if self.is_large else self.state)

    @cached_property
    def indexes(self) -> list[Index]:
        return [Index(*row) for row in self._noted(self.state, SCHEMA.indexes())]

    @cached_property
    def layout(self) -> Layout:
        homes = tuple(self._homes())
        for chosen in (self.names, self.keys):
            chosen.check([*self.types], self._tokens[2])
        return Layout(homes, self._sizes[1], self._qualifiers)

    @cached_property
    def searched(self) -> dict[Home, str]:
        """The labels whose every name a full-text index holds."""
        return {
            home: index.name
            for home in self.layout.homes
            for index in self.indexes
            if index.type == "FULLTEXT" and home.label in index.labels and home.name
            if {*home.name, *{home.aliases} & {*home.properties}} <= {*index.properties}
        }

    @cached_property
    def descriptions(self) -> list[list[Any]]:
        """List the id, label and description that `load` gave to relations."""
        described = RELATION in self._tokens[0]
        return self._noted(self.state, READ.descriptions(RELATION)) if described else []

    @property
    def entities(self) -> int:
        return self.nodes - sum(self._sizes[0].get(label, 0) for label in (VALUE, RELATION))

    @property
    def types(self) -> dict[str, int]:
        """The labels that nodes have, other than llmkg's own, and their sizes."""
        own, sizes = (ENTITY, VALUE, RELATION), sorted(self._sizes[0].items())
        return {label: size for label, size in sizes if size and label not in own}

    @property
    def is_large(self) -> bool:
        """Whether it is too large to be read again at every change."""
        return self.nodes > SAMPLE

    @property
    def patience(self) -> float:
        """How many times the usual limit a scan of the whole database may take."""
        return 1 + (self.nodes + self.relationships) / 100_000

    def completed(self) -> "Survey":
        """Read every node, for the properties and the shapes that are too rare for a sample."""
        for place, home in enumerate(self.layout.homes if self.is_large else ()):
            query = SCHEMA.properties(home.label, False, SHAPES)
            earlier = [other.label for other in self.layout.homes[:place]]
            values = {"limit": self.nodes, "earlier": earlier, "large": True}
            rows = self.database.read(query, values, self.patience)
            self.notes.put(f"whole {home.label}", self.edition, rows)
        return replace(self)

    def is_sampled(self, home: Home) -> bool:
        """Whether the counts of a label's properties are only estimates."""
        return home.size > SAMPLE and bool(home.relations)

    @cached_property
    def _tokens(self) -> list[list[str]]:
        tokens: list[list[str]] = self._noted(self.state, SCHEMA.tokens())[0]
        return tokens

    @cached_property
    def _sizes(self) -> tuple[dict[str, int], dict[str, RelationshipType]]:
        labels, types, _ = self._tokens
        values = VALUE if VALUE in labels else ""

        def counted(names: Sequence[str], are_labels: bool) -> Iterator[int]:
            for first in range(0, len(names), _COUNTS_AT_ONCE):
                some = names[first : first + _COUNTS_AT_ONCE]
                query = SCHEMA.sizes(some, [], "") if are_labels else SCHEMA.sizes([], some, values)
                yield from self._noted(self.state, query)[0][0]

        pairs = counted(types, False)
        found = {type: RelationshipType(next(pairs), next(pairs)) for type in types}
        sizes = dict(zip(labels, counted(labels, True), strict=True))
        return sizes, {name: type for name, type in found.items() if type.facts}

    @property
    def _qualifiers(self) -> dict[str, Property]:
        """Describe those with one value each, where every change has all relationships read."""
        if self.is_large or self.relationships > _EDGES or ENTITY in self._tokens[0]:
            return {}
        rows = self._noted(self.state, SCHEMA.qualifiers(SHAPES), {"large": False})
        figures = self._figures(rows)
        properties = {name: each.described() for name, each in figures.items() if name}
        return {name: each for name, each in properties.items() if each.shapes}

    def _homes(self) -> Iterator[Home]:
        sizes = self._sizes[0]

        def precedence(label: str) -> tuple[bool, bool, bool, str]:
            own = self._indexes_on(label)
            return label != ENTITY, not any(index.unique for index in own), not own, label

        labels = sorted((label for label in sizes if sizes[label]), key=precedence)
        labels = [label for label in labels if label not in (VALUE, RELATION)]
        all_loaded = sizes.get(ENTITY, 0) == self.entities
        for place, label in enumerate(labels[:1] if all_loaded else [*labels, ""]):
            if home := self._home(label, sizes.get(label, self.nodes), labels[:place]):
                yield home

    def _home(self, label: str, size: int, earlier: list[str]) -> Home | None:
        values = {"limit": SAMPLE, "earlier": earlier, "large": False}
        query = SCHEMA.properties(label, True, SHAPES)
        sample = self._figures(self._noted(self.edition, query, values))
        whole = self._figures(self.notes.get(f"whole {label}", self.edition) or [])
        if not sample and (size <= SAMPLE or not label):
            return None
        entire = bool(whole or sample) and (whole or sample)[""].nodes == size
        seen = sample.pop("").nodes if sample else 1
        scale = 1 if whole else max(1, size / SAMPLE)
        properties = {
            name: each.described(scale, exact=bool(whole) or not self.is_large)
            for name, each in (whole or sample).items()
            if name and each.items
        }
        indexes = self._indexes_on(label)
        indexed = frozenset(index.properties[0] for index in indexes if not index.properties[1:])
        if label == ENTITY:
            return replace(ENTITIES, properties=properties, size=size, indexed=indexed)

        columns = {
            name: Column(
                f.nodes / seen,
                f.distinct / seen,
                f.datatypes == ("string",),
                f.longest or 0,
                is_amount(f.shapes),
            )
            for name, f in sample.items()
            if f.datatypes and not f.listed
        }

        def distinct(keys: tuple[str, ...]) -> float:
            query = SCHEMA.combinations(label)
            return float(self._noted(self.edition, query, values | {"keys": keys})[0][0] / seen)

        name = self.names.of(label, properties) or name_properties(label, columns)
        unique = [tuple(index.properties) for index in indexes if index.unique]
        unique = [key for key in unique if all(part in columns for part in key)]
        key = (
            self.keys.of(label, properties)
            or max(unique, key=lambda key: (columns[key[0]].filled, -len(key)), default=())
            or key_properties(label, columns, name, distinct)
        )
        aliases = alias_property(properties)
        return Home(label, key, name or key, aliases, properties, size, indexed, bool(name), entire)

    def _indexes_on(self, label: str) -> list[Index]:
        return [each for each in self.indexes if each.type == "RANGE" and label in each.labels]

    def _figures(self, rows: Sequence[Sequence[Any]]) -> dict[str, Figures]:
        return {row[0]: Figures(*row) for row in rows}

    def _noted(self, basis: str, query: str, values: Mapping[str, Any] = {}) -> list[list[Any]]:
        def ask() -> object:
            self.progress("Reading the database's schema")
            return self.database.read(query, values)

        rows: list[list[Any]] = self.notes.remember(digest(query, values), basis, ask)
        return rows
