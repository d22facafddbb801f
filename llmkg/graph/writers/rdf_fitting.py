"""Cutting a graph down to what an RDF syntax holds, and counting what that loses."""

from collections import Counter

import polars as pl
import pyoxigraph as ox

from llmkg.graph.batch import ENTITIES, FACTS, RELATIONS, Batch
from llmkg.graph.writers.rdf_terms import language_tag

_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"


def fitted(batch: Batch, syntax: ox.RdfFormat, lost: Counter[str]) -> Batch:
    """Give a batch with all its columns, and add to `lost` what the syntax has no place for."""
    facts = _complete(batch.facts, FACTS)
    entities, relations = _complete(batch.entities, ENTITIES), _complete(batch.relations, RELATIONS)
    languages = facts["language"].drop_nulls().unique()
    tags = pl.col("language").replace_strict(
        languages, list(map(language_tag, languages)), default=None, return_dtype=pl.String
    )
    tags = pl.when(pl.col("datatype") == "string").then(tags)
    is_value = pl.col("datatype").is_not_null()
    losses = {
        "times": pl.any_horizontal(pl.col("start", "end").is_not_null()),
        "confidences": pl.col("confidence").is_not_null(),
        "qualifiers": ~pl.col("qualifiers").is_in(["", "[]"]),
        "sources": (pl.col("source") != "") & (not syntax.supports_datasets),
        "language tags": is_value
        & (pl.col("language") != "")
        & tags.ne_missing(pl.col("language")),
    }
    lost.update(
        facts.select(**{name: test.sum() for name, test in losses.items()}).row(0, named=True)
    )
    facts = facts.with_columns(language=tags)
    if not syntax.supports_datasets:
        facts = facts.with_columns(source=pl.lit(None, pl.String))
    if syntax != ox.RdfFormat.RDF_XML:
        return Batch(facts, entities, relations)

    def mended(text: pl.Expr) -> pl.Expr:
        return text.str.replace_all(_NOT_XML, "\ufffd")

    def counted(before: pl.DataFrame, *changes: pl.Expr) -> pl.DataFrame:
        after = before.with_columns(changes)
        changed = (old.ne_missing(new).sum() for old, new in zip(before, after, strict=True))
        lost["texts with control characters"] += int(sum(changed))
        return after

    texts, tail = mended(pl.col("label", "description")), pl.col("tail")
    return Batch(
        counted(facts, pl.when(is_value).then(mended(tail)).otherwise(tail)),
        counted(entities, texts, pl.col("aliases").list.eval(mended(pl.element()))),
        counted(relations, texts),
    )


def _complete(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    rows = rows.cast({name: schema[name] for name in rows.columns})
    return pl.concat([schema.to_frame(), rows], how="diagonal")
