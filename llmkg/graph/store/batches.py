"""A store's content as batches again."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from llmkg.graph.batch import ENTITIES, FACTS, RELATIONS, Batch
from llmkg.graph.store.encoding import MARK
from llmkg.graph.store.segment import Segment
from llmkg.graph.store.snapshot import Snapshot
from llmkg.graph.store.texts import Pool, Records
from llmkg.graph.store.vectors import Ints, distinct, joined, within

BATCH_ROWS = 250_000


def stream(snapshot: Snapshot, segments: Sequence[Segment]) -> Iterator[Batch]:
    for segment in segments:
        for start in range(0, len(segment), BATCH_ROWS):
            rows = np.arange(start, min(start + BATCH_ROWS, len(segment)))
            yield Batch(_facts(snapshot, segment, rows[~within(segment.deleted, rows)]))
    own = Snapshot(segments)
    for entities in _described(snapshot.nodes, own.node_records, ENTITIES):
        yield Batch(entities=entities)
    for relations in _described(snapshot.relations, own.relation_records, RELATIONS):
        yield Batch(relations=relations)


def _facts(snapshot: Snapshot, segment: Segment, rows: Ints) -> pl.DataFrame:
    pools = {"head": snapshot.nodes, "relation": snapshot.relations, "tail": snapshot.nodes}
    pools |= {n: snapshot.texts for n in ("time", "qualifiers", "source") if n in segment.arrays}
    facts = pl.DataFrame({n: _texts(pool, segment.column(n, rows)) for n, pool in pools.items()})
    is_value = facts["tail"].str.starts_with(MARK)
    if is_value.any():
        fields = _fields("tail", "mark", "datatype", "language", "text")
        facts = facts.with_columns(pl.when(is_value).then(fields).struct.unnest())
        facts = facts.with_columns(tail=pl.coalesce("text", "tail"))
    if "time" in pools:
        facts = facts.with_columns(_fields("time", "start", "end").struct.unnest())
    if "confidence" in segment.arrays:
        confidence = pl.Series(segment.column("confidence", rows), nan_to_null=True)
        facts = facts.with_columns(confidence=confidence)
    optional = pl.col("^(language|start|end|qualifiers|source)$")
    facts = facts.with_columns(pl.when(optional != "").then(optional))
    return facts.select(name for name in FACTS if name in facts)


def _fields(column: str, *names: str) -> pl.Expr:
    return pl.col(column).str.splitn(MARK, len(names)).struct.rename_fields(names)


def _texts(pool: Pool, numbers: Ints) -> pl.Series:
    """Decode each distinct string once, since decoding takes most of the time."""
    used, places = np.unique(numbers, return_inverse=True)
    return pl.Series(pool.take(used), dtype=pl.String).gather(places)


def _described(pool: Pool, records: Records, schema: pl.Schema) -> Iterator[pl.DataFrame]:
    record = pl.Struct({name: type for name, type in schema.items() if name != "id"})
    described = distinct(joined(records.numbers()))
    for start in range(0, len(described), BATCH_ROWS):
        numbers = described[start : start + BATCH_ROWS]
        table = pl.DataFrame({"id": pool.take(numbers), "json": records.take(numbers)})
        yield table.select("id", pl.col("json").str.json_decode(record).struct.unnest())
