"""What a graph is made of."""

from dataclasses import asdict, dataclass
from typing import Any

OPEN = ".."
"""The end of an interval that still runs, as ISO 8601-2 writes it."""
APPLIED = "llmkg: "
"""How the source starts of a fact that was written because a reviewer accepted something."""


@dataclass(frozen=True, slots=True, order=True)
class Value:
    """A literal, with the text that its source gave it."""

    text: str
    datatype: str = "string"  # An XML Schema type by its local name, or any other type's IRI.
    language: str = ""

    @property
    def id(self) -> str:
        return self.text

    @property
    def label(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Entity:
    """A thing. `label` is always readable: where the source has none, it comes from `id`."""

    id: str
    label: str
    aliases: tuple[str, ...] = ()
    types: tuple[str, ...] = ()  # Ids of the types, which may be entities with labels themselves.
    description: str = ""
    image: str = ""


Node = Entity | Value
Term = str | Value
"""A node by reference: an entity's id, or a value."""
Triple = tuple[str, str, Term]


def term_of(node: Node) -> Term:
    return node.id if isinstance(node, Entity) else node


@dataclass(frozen=True, slots=True)
class Time:
    """A point (`start == end`) or an interval, in ISO 8601 at the precision given.

    A bound is None where it is unknown, and `OPEN` where there is none.
    """

    start: str | None
    end: str | None


@dataclass(frozen=True, slots=True)
class Fact:
    """An edge. Its identity is its head, relation, tail, time and qualifiers."""

    head: Entity
    relation: str
    tail: Node
    time: Time | None = None
    confidence: float | None = None
    qualifiers: tuple[tuple[str, Term], ...] = ()
    source: str = ""


@dataclass(frozen=True, slots=True)
class Relation:
    """A kind of edge. `label` is always readable: `directedBy` becomes "directed by"."""

    id: str
    label: str
    description: str = ""
    facts: int = 0


def triple_in(fact: Fact) -> Triple:
    return fact.head.id, fact.relation, term_of(fact.tail)


def node_json(node: Node) -> dict[str, str]:
    fields = {"id": node.id, "label": node.label}
    if isinstance(node, Value):
        fields["datatype"] = node.datatype
        if node.language:
            fields["language"] = node.language
    return fields


def fact_json(fact: Fact) -> dict[str, Any]:
    qualifiers = [
        {"name": name, "value": term.text if isinstance(term, Value) else term}
        for name, term in fact.qualifiers
    ]
    optional = {
        "time": asdict(fact.time) if fact.time else None,
        "confidence": fact.confidence,
        "qualifiers": qualifiers or None,
        "source": fact.source or None,
    }
    given = {name: value for name, value in optional.items() if value is not None}
    return {
        "head": node_json(fact.head),
        "relation": fact.relation,
        "tail": node_json(fact.tail),
        **given,
    }
