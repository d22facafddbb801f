"""Edge lists: tables with a fact in each row."""

import warnings

import polars as pl

from llmkg.errors import InputWarning
from llmkg.graph.batch import FACTS, Batch
from llmkg.graph.readers.header import is_join
from llmkg.graph.readers.ids import Ids
from llmkg.graph.readers.json_text import as_json
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.table import DATATYPE, NULL, TEXT, Table
from llmkg.graph.readers.text import file_error
from llmkg.graph.readers.values import XSD, read_confidences, read_times, with_datatype
from llmkg.graph.store.comparing import place

_REPORTED = 100


def read_edges(table: Table, ids: Ids, options: ReadOptions) -> Batch:
    roles = table.roles
    heads = ids.resolve(table, roles["head"], table.single(roles["head"], required=True))
    facts = _tails(table, ids).with_columns(head=heads["text"], relation=_relations(table, options))
    if "source" in roles:
        facts = facts.with_columns(source=table.single(roles["source"])["text"])
    if "confidence" in roles:
        facts = facts.with_columns(confidence=read_confidences(table, roles["confidence"]))
    facts = facts.with_columns(**_times(table, options))
    if {"start", "end"} <= roles.keys():
        _report_reversed(table, facts)
    if table.others():
        cells = pl.concat(ids.tails(table, name, options) for name in table.others())
        facts = facts.join(joined_qualifiers(cells), "line", "left", maintain_order="left")
    return Batch(facts.select(name for name in FACTS if name in facts.columns))


def _relations(table: Table, options: ReadOptions) -> pl.Series | pl.Expr:
    if "relation" in table.roles:
        return table.single(table.roles["relation"], required=True)["text"]
    if options.relation:
        return pl.lit(options.relation)
    if is_join(table.roles["head"], table.roles["tail"]):
        return pl.lit(table.roles["tail"])
    raise table.error(
        "no column holds the relation. Name one with --columns relation=COLUMN, "
        "or give all rows the same with --relation NAME."
    )


def _tails(table: Table, ids: Ids) -> pl.DataFrame:
    name = table.roles["tail"]
    tails = table.single(name, required=True)
    # Where the head is a number, numbers are ids.
    numbered = table.single(table.roles["head"])["datatype"].eq_missing("integer")
    datatype: pl.Expr = pl.when(~(DATATYPE.eq("integer") & numbered)).then(DATATYPE)
    if "datatype" in table.roles:
        declared = table.single(table.roles["datatype"])["text"]
        local = declared.str.strip_prefix(XSD).str.strip_prefix("xsd:")
        datatype = pl.coalesce(pl.lit(local), datatype)
    if "language" in table.roles:
        tails = tails.with_columns(language=table.single(table.roles["language"])["text"])
        datatype = pl.coalesce(
            datatype, pl.when(pl.col("language").is_not_null()).then(pl.lit("string"))
        )
    tails = with_datatype(table, name, tails, datatype)
    entities = ids.resolve(table, name, tails.with_columns(pl.when(DATATYPE.is_null()).then(TEXT)))
    return tails.with_columns(tail=entities["text"].fill_null(tails["text"]))


def _times(table: Table, options: ReadOptions) -> dict[str, pl.Expr]:
    times = {
        role: pl.lit(read_times(table, table.roles[role], options))
        for role in ("time", "start", "end")
        if role in table.roles
    }
    point = times.get("time", NULL)
    return {
        bound: pl.coalesce(times.get(bound, NULL), point) for bound in ("start", "end") if times
    }


def _report_reversed(table: Table, facts: pl.DataFrame) -> None:
    """They are kept as written, since either bound may be the wrong one."""
    spans = {text: place(text) for text in {*facts["start"], *facts["end"]} - {None}}
    start, end = (
        pl.col(name)
        .replace_strict({text: own[n] for text, own in spans.items()}, default=None)
        .cast(pl.Float64)
        for n, name in enumerate(("start", "end"))
    )
    wrong = facts.filter((end <= start) & start.is_not_nan()).select("line", "start", "end")
    for line, first, last in wrong.head(_REPORTED).iter_rows():
        cause = f"the interval ends ({last}) before it starts ({first}). It is kept as it is."
        warnings.warn(str(file_error(table.path, line, cause, table.unit)), InputWarning, 1)
    if (more := len(wrong) - _REPORTED) > 0:
        warnings.warn(f"{table.path}: so do {more:,} more intervals.", InputWarning, 1)


def joined_qualifiers(cells: pl.DataFrame) -> pl.DataFrame:
    """Give each `line` the JSON of a batch, from cells with a `name`, `text` and `datatype`."""
    triple = pl.format("[{},{},{}]", *(as_json(pl.col(n)) for n in ("name", "text", "datatype")))
    return (
        cells.unique()
        .sort("line", "name", "text", "datatype")
        .select("line", qualifiers=triple)
        .group_by("line")
        .agg(pl.col("qualifiers").str.join(","))
        .with_columns(qualifiers=pl.format("[{}]", "qualifiers"))
    )
