"""The table of names that `Graph.names` gives."""

import numpy as np
import polars as pl

from llmkg.graph.labels import entity_label
from llmkg.graph.store.encoding import MARK
from llmkg.graph.store.snapshot import Snapshot

_RECORD = pl.Struct({"label": pl.String, "aliases": pl.List(pl.String)})


def name_table(snapshot: Snapshot) -> pl.DataFrame:
    numbers = np.delete(np.arange(len(snapshot.nodes)), snapshot.absent)
    columns = {"key": snapshot.nodes.take(numbers), "json": snapshot.node_records.take(numbers)}
    nodes = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    is_value = pl.col("key").str.starts_with(MARK)

    entities = nodes.filter(~is_value).with_columns(pl.col("json").str.json_decode(_RECORD))
    entities = entities.unnest("json")
    labels = [label or entity_label(id) for id, label in entities.select("key", "label").rows()]
    entities = entities.with_columns(
        label=pl.Series(labels, dtype=pl.String), datatype=pl.lit(None, pl.String), language=None
    )
    fields = pl.col("key").str.splitn(MARK, 4)
    values = nodes.filter(is_value).select(
        fields.struct.rename_fields(["mark", "datatype", "language", "key"]).struct.unnest()
    )
    roles = [
        ("label", entities, "label"),
        ("alias", entities.explode("aliases").drop_nulls("aliases"), "aliases"),
        ("id", entities.filter(pl.col("key") != pl.col("label")), "key"),
        ("value", values, "key"),
    ]
    language = pl.col("language").cast(pl.String).fill_null("")
    return pl.concat(
        table.with_columns(name=column, role=pl.lit(role)).select(
            "name", "role", "key", "datatype", language
        )
        for role, table, column in roles
    )
