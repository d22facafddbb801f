"""Read a whole database as a stream: its names, or all that it holds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from llmkg.graph.batch import ENTITIES, FACTS, RELATIONS, Batch
from llmkg.graph.cypher.layout import ENTITY, RELATION, VALUE, Home
from llmkg.graph.cypher.loaded import row_of
from llmkg.graph.cypher.values import value_of
from llmkg.graph.facts import Entity, Fact, Value
from llmkg.graph.labels import entity_label
from llmkg.graph.neo4j.queries import READ
from llmkg.graph.neo4j.reading import Found, Reader
from llmkg.graph.neo4j.survey import Survey

Described = tuple[Found, Home, list[tuple[str, Value]]]
_ENTITIES = f"NOT n:{VALUE} AND NOT n:{RELATION}"


def nodes(reader: Reader, survey: Survey) -> Iterator[list[Described]]:
    """Give each entity with its label's layout, and the facts that its properties hold."""
    layout = reader.layout
    keys = {"keys": list(layout.holders)}
    for rows in reader.stream(READ.properties(_ENTITIES), keys, survey.patience):
        yield [
            (
                reader.entity(node),
                home,
                [
                    (key, value_of(item))
                    for key, held in properties
                    if key in home.relations
                    for item in (held if isinstance(held, list) else [held])
                ],
            )
            for node, properties in rows
            for home in [layout.home_of(node[1])]
        ]


def stand_ins(reader: Reader, survey: Survey) -> Iterator[list[Value]]:
    for rows in reader.stream(READ.values(VALUE), {}, survey.patience):
        yield [value_of(held) for (held,) in rows]


def batches(reader: Reader, survey: Survey) -> Iterator[Batch]:
    """Nodes that share an id are numbered, as `Person:Ana#2`, so that none is merged away."""
    seen, renamed = Counter[str](), dict[str, Found]()

    def distinct(found: Found) -> Found:
        seen[id := found.node.id] += 1
        if seen[id] > 1:
            assert isinstance(found.node, Entity)
            numbered = replace(found.node, id=f"{id}#{seen[id]}")
            return renamed.setdefault(found.place, distinct(Found(numbered, found.place)))
        return found

    for some in nodes(reader, survey):
        entities, facts = [], []
        for found, home, values in some:
            entity = (found if home.label == ENTITY else distinct(found)).node
            assert isinstance(entity, Entity)
            entities.append(entity)
            facts += [Fact(entity, key, value) for key, value in values]
        yield Batch(_facts(facts), _entities(entities))
    for rows in reader.stream(READ.relationships(VALUE), {}, survey.patience):
        ends = [(reader.entity(row[0]), reader.member(row[2])) for row in rows]
        yield Batch(
            _facts(
                [
                    reader.fact(renamed.get(h.place, h), row[1], renamed.get(t.place, t), row[3])
                    for row, (h, t) in zip(rows, ends, strict=True)
                ]
            )
        )
    yield Batch(relations=pl.DataFrame(survey.descriptions, RELATIONS, orient="row"))


def _facts(facts: Sequence[Fact]) -> pl.DataFrame:
    return pl.DataFrame([row_of(fact) for fact in facts], FACTS)


def _entities(entities: Sequence[Entity]) -> pl.DataFrame:
    rows = [
        (
            each.id,
            None if each.label == entity_label(each.id) else each.label,
            list(each.aliases),
            list(each.types),
            each.description or None,
            each.image or None,
        )
        for each in entities
    ]
    return pl.DataFrame(rows, ENTITIES, orient="row")
