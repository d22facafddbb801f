"""Add to a database in batches that are safe to repeat, and remove from it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from llmkg.errors import InputError
from llmkg.folders import digest
from llmkg.graph.batch import Batch
from llmkg.graph.cypher.layout import ENTITY, ENTITY_FIELDS, RELATION, VALUE, Layout
from llmkg.graph.cypher.loaded import ENTITIES, edge_properties, fits_a_property
from llmkg.graph.cypher.steps import Stepper
from llmkg.graph.cypher.syntax import Parameters
from llmkg.graph.cypher.values import held_as
from llmkg.graph.facts import APPLIED, Triple, Value
from llmkg.graph.neo4j.database import Database, Row
from llmkg.graph.neo4j.graph import Neo4jGraph
from llmkg.graph.neo4j.queries import READ, WRITE
from llmkg.graph.neo4j.reading import Reader
from llmkg.graph.store import writing
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.progress import Progress, silent

ROWS_AT_ONCE = 5_000
LONGEST_ID = 4_000  # Bytes. Neo4j's index takes about twice as many.
_SCAN = 20  # Times the usual time limit.
_CAPTION = Stepper(Layout((ENTITIES,), {}), str).caption("value")
Record = dict[str, Any]


def add(database: Database, batches: Iterable[Batch], progress: Progress = silent) -> int:
    """Return how many facts were new. All is read and checked before anything is written."""
    with TemporaryDirectory() as folder:
        writing.add(folder, batches)
        staged = EmbeddedGraph(folder)
        labels = staged.names().filter(role="label").select("key", "name")
        unfit = _checked(staged, labels)
        _refuse_twins(Neo4jGraph(database, Path(folder)), labels["key"])

        keys = ((ENTITY, "id"), (VALUE, "key"), (RELATION, "id"))
        schema = [WRITE.constraint(*key) for key in keys] + [WRITE.index(VALUE, "text")]
        schema += [WRITE.index(ENTITY, "name")]
        database.write([(statement, {}) for statement in schema])
        database.write([("CALL db.awaitIndexes($seconds)", {"seconds": int(database.timeout)})])

        progress(f"Writing {len(labels):,} entities")
        _send(database, WRITE.entities(), labels.iter_rows())
        added, done, applied = 0, 0, _applied(database)
        for batch in staged.batches():
            if len(batch.facts):
                progress(f"Writing facts: {done:,} of {staged.counts().facts:,}")
            for (relation,), facts in batch.facts.group_by("relation", maintain_order=True):
                if relation in applied:
                    _send(database, WRITE.adopt(relation, APPLIED), map(_row, facts.to_dicts()))
                added += _add_facts(database, relation, facts.to_dicts(), relation not in unfit)
                done += len(facts)
            _describe(database, batch)
        return added


def remove(reader: Reader, triples: Iterable[Triple]) -> Counter[Triple]:
    """Remove the facts with these ends and relations in one transaction, and count them."""
    layout, statements, owners = reader.layout, [], []
    for triple in dict.fromkeys(triples):
        head, relation, tail = triple
        ids = [head] if isinstance(tail, Value) else [head, tail]
        located = reader.locate(ids)
        value = held_as(tail) if isinstance(tail, Value) else None
        places = [found.place for id in ids[1:] for found in located.get(id, ())]
        for found in located.get(head, ()):
            is_property = isinstance(tail, Value) and relation in layout.holders
            queries = [WRITE.unlink(relation), *[WRITE.unset(relation)] * is_property]
            values = {"head": found.place, "places": places, "value": value}
            statements += [(query, values) for query in queries]
            owners += [triple] * len(queries)
    gone = Counter[Triple]()
    for triple, [(count,)] in zip(owners, reader.database.write(statements), strict=True):
        gone[triple] += count
    return +gone


def link(reader: Reader, batch: Batch) -> int:
    """Add facts between nodes that a database has, in one transaction, and count the new ones."""
    facts = batch.facts
    ids = pl.concat([facts["head"], facts.filter(pl.col("datatype").is_null())["tail"]]).unique()
    places, statements = places_of(reader, ids), []
    for (relation, is_value), own in facts.group_by("relation", pl.col("datatype").is_not_null()):
        query = WRITE.relationships(
            relation, _CAPTION * is_value, relation not in ENTITY_FIELDS, placed=True
        )
        rows = (_row(fact, places.__getitem__) for fact in own.iter_rows(named=True))
        statements += [(query, {"rows": some}) for some in _chunks(rows)]
    return sum(count for [(count,)] in reader.database.write(statements))


def places_of(reader: Reader, ids: Iterable[str]) -> dict[str, str]:
    """Give the element id of the one node that each id names."""
    located = {id: own for some in _chunks(ids) for id, own in reader.locate(some).items()}
    for id in (id for id in ids if len(located.get(id, ())) != 1):
        raise InputError(
            f"No one node has the id {id!r}. See --key-properties. Nothing was written."
        )
    return {id: own.place for id, [own] in located.items()}


def withdraw(database: Database, marks: Iterable[tuple[str, str]]) -> int:
    sources = defaultdict(list)
    for relation, source in marks:
        sources[relation].append(source)
    statements = [(WRITE.withdraw(relation), {"sources": own}) for relation, own in sources.items()]
    return sum(count for [(count,)] in database.write(statements))


def _applied(database: Database) -> set[str]:
    """Find the relations that `rules apply` has written to. Only a scan can, so that is avoided."""
    if not database.read(WRITE.may_be_applied()):
        return set()
    return {relation for (relation,) in database.read(WRITE.applied(APPLIED), patience=_SCAN)}


def _checked(staged: EmbeddedGraph, labels: pl.DataFrame) -> set[str]:
    """Refuse what Neo4j cannot hold, and give the relations whose values cannot be properties."""
    for column in labels:
        for text in column.filter(column.str.len_bytes() > LONGEST_ID).head(1):
            raise InputError(
                f"Neo4j cannot index {text[:40]!r}...: it has over {LONGEST_ID} bytes."
            )
    unfit, names = set(), {relation.id for relation in staged.relations()}
    for batch in staged.batches():
        types = set(batch.entities["types"].explode().drop_nulls())
        for type in types & {ENTITY, VALUE, RELATION}:
            raise InputError(f"The type {type} is a label that llmkg uses in Neo4j. Rename it.")
        names |= types
        values = batch.facts.drop_nulls("datatype") if "datatype" in batch.facts else pl.DataFrame()
        for row in values.drop("head", strict=False).unique().iter_rows(named=True):
            names.update(details := edge_properties(row))
            if not fits_a_property(row["relation"], _value(row), bool(details)):
                unfit.add(row["relation"])
    for name in names:
        if not name or "\0" in name:
            raise InputError(f"Neo4j cannot take {name!r} as a label, a type or a property.")
    return unfit


def _refuse_twins(graph: Neo4jGraph, ids: pl.Series) -> None:
    """A second node with the id of one of the database's own would make both unreachable."""
    labelled = ids.filter(ids.str.contains(":", literal=True))
    for home in graph.survey.layout.homes if len(labelled) else ():
        own = labelled.filter(labelled.str.starts_with(f"{home.label}:"))
        for some in _chunks(own) if home.label != ENTITY else ():
            test = home.among("n", some, (parameters := Parameters()).add)
            for (row,) in graph.reader.read(f"{READ.nodes(test)}LIMIT 1", parameters):
                raise InputError(
                    f"{graph.reader.entity(row).node.id!r} is a node that llmkg did not load, and "
                    "it adds facts to its own nodes alone. To combine the two, load the database "
                    "and the files into a store. Nothing was written."
                )


def _add_facts(database: Database, relation: str, facts: list[Record], as_property: bool) -> int:
    values = [fact for fact in facts if fact.get("datatype")]
    added = 0
    if as_property:
        held = defaultdict(list)
        for fact in values:
            held[fact["head"]].append(held_as(_value(fact)))
        replies = _send(database, WRITE.properties(relation), held.items(), relation)
        refused = {head for [(_, heads)] in replies for head in heads}
        added += sum(count for [(count, _)] in replies)
        values = [fact for fact in values if fact["head"] in refused]

    links = [fact for fact in facts if not fact.get("datatype")]
    for some, caption in ((links, ""), (values, _CAPTION)):
        query = WRITE.relationships(relation, caption, relation not in ENTITY_FIELDS)
        added += sum(count for [(count,)] in _send(database, query, map(_row, some), relation))
    return added


def _row(fact: Record, node: Callable[[str], str] = str) -> Record:
    row = {"head": node(fact["head"]), "has": edge_properties(fact)}
    if fact.get("datatype"):
        return row | {"tail": held_as(value := _value(fact)), "key": digest(value)}
    return row | {"tail": node(fact["tail"])}


def _describe(database: Database, batch: Batch) -> None:
    _send(database, WRITE.descriptions(), batch.entities.iter_rows(named=True))
    members = batch.entities.select("id", "types").explode("types").drop_nulls()
    for (type,), own in members.group_by("types", maintain_order=True):
        _send(database, WRITE.members(type), own["id"])
    _send(database, WRITE.relations(), batch.relations.iter_rows(named=True))


def _send(
    database: Database, query: str, rows: Iterable[Any], relation: str = ""
) -> list[Sequence[Row]]:
    return [
        database.write([(query, {"rows": some, "relation": relation})])[0] for some in _chunks(rows)
    ]


def _chunks(rows: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(rows)
    while some := [*islice(remaining, ROWS_AT_ONCE)]:
        yield some


def _value(fact: Record) -> Value:
    return Value(fact["tail"], fact["datatype"], fact.get("language") or "")
