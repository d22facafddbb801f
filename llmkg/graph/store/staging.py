"""Turn batches into the content that a store does not have yet."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import polars as pl

from llmkg.errors import InputError
from llmkg.graph.batch import ENTITIES, FACTS, RELATIONS, Batch
from llmkg.graph.facts import APPLIED
from llmkg.graph.store.building import Content, fact_table, record_table
from llmkg.graph.store.encoding import MARK
from llmkg.graph.store.segment import IDENTITY
from llmkg.graph.store.snapshot import Snapshot
from llmkg.graph.store.texts import Pool, Records
from llmkg.graph.store.vectors import NONE, Ints, distinct, joined, pack

_SEARCH_COST = 40  # One binary search takes as long as reading this many strings of a pool.


class Staged:
    """Batches held in memory, each string once. This needs no lock, as it reads no store."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        nodes, relations, texts = (pl.Categorical(pl.Categories.random()) for _ in range(3))
        start, end, datatype = pl.col("start"), pl.col("end"), pl.col("datatype")
        value = _marked(pl.lit(""), datatype, pl.col("language"), pl.col("tail"))
        columns = {
            "relation": pl.col("relation").cast(relations),
            "head": pl.col("head").cast(nodes),
            "tail": pl.when(datatype.is_null()).then("tail").otherwise(value).cast(nodes),
            "time": pl.when(start.is_not_null() | end.is_not_null())
            .then(_marked(start, end))
            .cast(texts),
            "qualifiers": pl.col("qualifiers").replace(["", "[]"], None).cast(texts),
            "source": pl.col("source").cast(texts),
            "confidence": pl.col("confidence").fill_null(np.nan),
        }
        parts = [
            (
                batch.facts.select(**columns),
                batch.entities.cast({"id": nodes}),
                batch.relations.cast({"id": relations}),
            )
            for batch in map(_checked, chain([Batch()], batches))
        ]
        self._facts, self._entities, self._relations = map(pl.concat, zip(*parts, strict=True))
        self._types = self._entities.select("id", "types").explode("types").drop_nulls()
        self._types = self._types.cast({"types": texts})

    def beyond(self, snapshot: Snapshot) -> tuple[Content, Ints]:
        """Number what is staged as `snapshot` does, and leave out what it has.

        Also give its rows that a rule wrote, and whose place a fact from elsewhere now takes.
        """
        facts, entities, types = self._facts, self._entities, self._types
        nodes = _Numbering(snapshot.nodes, facts["head"], facts["tail"], entities["id"])
        relations = _Numbering(snapshot.relations, facts["relation"], self._relations["id"])
        details = facts.select("time", "qualifiers", "source")
        texts = _Numbering(snapshot.texts, *details, types["types"])
        numbered = facts.with_columns(
            relations(facts["relation"]),
            nodes(facts["head"]),
            nodes(facts["tail"]),
            *map(texts, details),
        )
        new, outdone = _new_facts(snapshot, numbered, self._facts["source"])
        content = Content(
            {"nodes": nodes.new, "relations": relations.new, "texts": texts.new},
            {
                "node_records": _changed(snapshot.node_records, nodes, entities),
                "relation_records": _changed(snapshot.relation_records, relations, self._relations),
            },
            pack(texts(types["types"]).to_numpy(), nodes(types["id"]).to_numpy()),
            new,
        )
        return content, outdone


class _Numbering:
    """Gives categorical columns a pool's numbers. New strings follow, in sorted order."""

    def __init__(self, pool: Pool, *columns: pl.Series) -> None:
        used = pl.concat([column.unique() for column in columns]).unique().drop_nulls()
        table = pl.DataFrame({"code": used.to_physical(), "text": used.cast(pl.String)})
        table = table.sort("text")
        numbers = find_all(pool, table["text"])
        unknown = numbers < 0
        numbers[unknown] = len(pool) + np.arange(unknown.sum())
        self.new = table["text"].filter(unknown)
        codes = table["code"].to_numpy()
        self._numbers = np.full(int(codes.max(initial=0)) + 2, -1, np.int32)  # The last is null's.
        self._numbers[codes] = numbers

    def __call__(self, column: pl.Series) -> pl.Series:
        codes = column.to_physical().fill_null(len(self._numbers) - 1)
        return pl.Series(column.name, self._numbers[codes.to_numpy()])


def find_all(pool: Pool, texts: pl.Series) -> Ints:
    """Give each string's number, or -1."""
    if len(texts) * _SEARCH_COST < len(pool):
        return np.array([pool.find(text) for text in texts], np.int32)
    known = pl.DataFrame({"text": pool.all()}, {"text": pl.String}).with_row_index()
    found = texts.to_frame("text").join(known, on="text", how="left", maintain_order="left")
    return found["index"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


def facts_like(snapshot: Snapshot, facts: pl.DataFrame) -> pl.DataFrame:
    """Tabulate the stored facts that share a relation and a head with any of `facts`."""
    groups = facts.select("relation", "head").partition_by("relation") if snapshot.segments else []
    rows = joined(
        [snapshot.edges(distinct(g["head"].to_numpy()), 2 * g["relation"][0])[1] for g in groups]
    )
    return fact_table(snapshot, rows, IDENTITY).with_columns(row=rows)


def _new_facts(
    snapshot: Snapshot, facts: pl.DataFrame, sources: pl.Series
) -> tuple[pl.DataFrame, Ints]:
    stored, outdone = facts_like(snapshot, facts), NONE
    numbers = snapshot.column("source", stored["row"].to_numpy()) if len(stored) else NONE
    used = distinct(numbers[numbers >= 0])
    applied = used[np.array([text.startswith(APPLIED) for text in snapshot.texts.take(used)], bool)]
    if len(applied):
        firsthand = facts.filter(~sources.cast(pl.String).str.starts_with(APPLIED).fill_null(False))
        own = stored.filter(np.isin(numbers, applied)).join(firsthand, IDENTITY, "semi")
        outdone, stored = own["row"].to_numpy(), stored.join(own, "row", "anti")
    varied = [name for name in IDENTITY if facts[name].min() != facts[name].max()] or ["head"]
    facts = facts.sort(varied, maintain_order=True)
    is_first = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in varied)
    facts = facts.filter(is_first)
    if stored.is_empty():
        return facts, outdone
    return facts.join(stored, on=IDENTITY, how="anti", maintain_order="left"), outdone


def _changed(records: Records, numbering: _Numbering, rows: pl.DataFrame) -> pl.DataFrame:
    """Fold rows into the records of their ids, and keep the records that this changes."""
    if rows.is_empty():
        return record_table(records, NONE)
    fields = rows.drop("id").schema
    rows = rows.with_columns(number=numbering(rows["id"])).drop("id")
    before = record_table(records, distinct(rows["number"].to_numpy()))
    stored = before.select(pl.col("json").str.json_decode(pl.Struct(fields)), "number")
    stored = stored.unnest("json")
    # Of single fields the first wins, so new rows lead. Lists grow at the end, so they trail.
    singles = [name for name, type in fields.items() if type == pl.String]
    after = (
        pl.concat([rows, stored])
        .group_by("number")
        .agg(pl.col(singles).replace("", None).drop_nulls().first())
    )
    if "aliases" in fields:
        further_labels = rows.select("number", aliases=pl.concat_list("label"))
        lists = pl.concat([stored, rows, further_labels], how="diagonal")
        for name in ("aliases", "types"):
            items = lists.select("number", name).explode(name).filter(pl.col(name) != "")
            if name == "aliases":
                labels = after.select("number", aliases="label")
                items = items.join(labels, on=labels.columns, how="anti", maintain_order="left")
            items = items.unique(maintain_order=True).group_by("number").agg(name)
            after = after.join(items, on="number", how="left")
            after = after.with_columns(pl.col(name).fill_null([]))
    after = after.select("number", json=pl.struct(*fields).struct.json_encode())
    return after.join(before, on=["number", "json"], how="anti").sort("number")


def _marked(*fields: pl.Expr) -> pl.Expr:
    return pl.concat_str([field.fill_null("") for field in fields], separator=MARK)


def _complete(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    columns = (
        table[name].cast(type) if name in table else pl.Series(name, dtype=type).clear(len(table))
        for name, type in schema.items()
    )
    return pl.DataFrame(columns)


def _checked(batch: Batch) -> Batch:
    """Fill in the columns that a batch left out, and refuse what cannot be stored."""
    facts, entities = _complete(batch.facts, FACTS), _complete(batch.entities, ENTITIES)
    relations = _complete(batch.relations, RELATIONS)
    if any(facts[name].has_nulls() for name in ("head", "relation", "tail")):
        raise InputError("A fact lacks its head, its relation or its tail.")
    if entities["id"].has_nulls() or relations["id"].has_nulls():
        raise InputError("An entity or a relation lacks its id.")
    for ids in (facts["head"], facts["tail"].filter(facts["datatype"].is_null()), entities["id"]):
        if len(marked := ids.filter(ids.str.starts_with(MARK))):
            raise InputError(f"The id {marked[0]!r} starts with a NUL character. Remove it.")
    return Batch(facts, entities, relations)
