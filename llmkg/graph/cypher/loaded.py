"""How `load` lays a graph out in Neo4j. See docs/neo4j.md."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from llmkg.graph.cypher.comparing import shape_of
from llmkg.graph.cypher.layout import (
    ENTITY,
    ENTITY_FIELDS,
    Home,
    Layout,
    Property,
    RelationshipType,
)
from llmkg.graph.cypher.steps import exact_prefix
from llmkg.graph.cypher.values import Held, held_as, is_native, value_of
from llmkg.graph.facts import APPLIED, Entity, Fact, Node, Term, Time, Value
from llmkg.graph.protocol import Graph
from llmkg.graph.store.encoding import parse_qualifiers

ENTITIES = Home(ENTITY, ("id",), ("name",), "aliases")
_READ_WHOLE = 2_000  # Facts of a relation.
_DETAILS = ("start", "end", "confidence", "source", "qualifiers")
Carriers = tuple[Property | None, RelationshipType | None]


def fits_a_property(relation: str, value: Value, has_details: bool) -> bool:
    return not has_details and relation not in ENTITY_FIELDS and is_native(held_as(value))


def edge_properties(row: Mapping[str, Any]) -> dict[str, Held]:
    """Spell a batch's fact as a relationship's properties: readable first, and exact if not so."""
    properties = {f"_{name}": row[name] for name in _DETAILS if row.get(name) is not None}
    terms: dict[str, list[Term]] = defaultdict(list)
    for name, term in parse_qualifiers(row.get("qualifiers") or ""):
        terms[name].append(term)
    for name, own in terms.items():
        exact = [held_as(term) if isinstance(term, Value) else [term] for term in own]
        plain = all(map(is_native, exact)) and len({*map(type, exact)}) == 1
        readable = exact if plain else [getattr(term, "text", term) for term in own]
        if not name.startswith("_"):
            properties[name] = readable if own[1:] else readable[0]
        if not plain or name.startswith("_"):
            properties |= {f"{exact_prefix(name)}{at}": held for at, held in enumerate(exact)}
    return properties


def fact_of(
    head: Entity, relation: str, tail: Node, held: Sequence[tuple[str, Held]], loaded: bool
) -> Fact:
    """Read a relationship. Unless llmkg wrote it, every property is a qualifier."""
    properties = dict(held)
    loaded = loaded or str(properties.get("_source")).startswith(APPLIED)
    start, end, confidence, source, exact = (
        properties.pop(f"_{name}", None) if loaded else None for name in _DETAILS
    )
    qualifiers = [
        (name, value_of(item))
        for name, items in sorted(properties.items())
        for item in (items if isinstance(items, list) else [items])
    ]
    time = Time(start, end) if start or end else None
    terms = parse_qualifiers(exact) if exact else tuple(qualifiers)
    return Fact(head, relation, tail, time, confidence, terms, source or "")


def row_of(fact: Fact) -> dict[str, Any]:
    """Spell a fact as a row of a batch."""

    def spelled(term: Term) -> tuple[str, str | None]:
        return (term.text, term.datatype) if isinstance(term, Value) else (term, None)

    distinct = {(name, *spelled(term)) for name, term in fact.qualifiers}
    triples = sorted(distinct, key=lambda triple: [part or "" for part in triple])
    return {
        "head": fact.head.id,
        "relation": fact.relation,
        "tail": fact.tail.id,
        "datatype": getattr(fact.tail, "datatype", None),
        "language": getattr(fact.tail, "language", None) or None,
        "start": fact.time and fact.time.start,
        "end": fact.time and fact.time.end,
        "confidence": fact.confidence,
        "qualifiers": json.dumps(triples, separators=(",", ":"), ensure_ascii=False)
        if triples
        else None,
        "source": fact.source or None,
    }


def loaded_layout(graph: Graph, relations: Set[str], foreseen: dict[str, Carriers]) -> Layout:
    """Foresee what `load` would make of some relations, reading those not yet `foreseen`."""
    for relation in relations - foreseen.keys():
        foreseen[relation] = _carriers(graph.sample(relation, _READ_WHOLE))
    properties = {name: held for name in relations if (held := foreseen[name][0])}
    types = {name: type for name in relations if (type := foreseen[name][1])}
    return Layout((replace(ENTITIES, properties=properties),), types)


def _carriers(facts: Sequence[Fact]) -> Carriers:
    values = [fact.tail for fact in facts if isinstance(fact.tail, Value)]
    if not _all_properties(facts):
        held = Property(len(values), lists=True) if values else None
        return held, RelationshipType(len(facts), len(values))
    lists = len({fact.head.id for fact in facts}) < len(facts)
    shapes = () if lists else (*{shape_of(value.text) for value in values},)
    return Property(len(facts), (values[0].datatype,), lists, shapes), None


def _all_properties(facts: Sequence[Fact]) -> bool:
    """One unfit value moves all of its relation's, so for a large one both places are read."""
    datatypes = {getattr(fact.tail, "datatype", None) for fact in facts}
    return (
        len(facts) < _READ_WHOLE
        and len(datatypes) == 1
        and all(
            isinstance(f.tail, Value)
            and fits_a_property(f.relation, f.tail, f != Fact(f.head, f.relation, f.tail))
            for f in facts
        )
    )
