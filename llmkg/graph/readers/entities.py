"""Entity tables: tables with an entity in each row."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from llmkg.graph.batch import ENTITIES, FACTS, RELATIONS, Batch
from llmkg.graph.readers.header import is_join, plain
from llmkg.graph.readers.ids import Ids, own_space
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.table import TEXT, Table
from llmkg.graph.readers.values import matches


def read_entities(table: Table, ids: Ids, options: ReadOptions) -> Batch:
    """Describe each row's entity, with a fact for each cell of a column that has no role."""
    roles, space = table.roles, own_space(table)
    keys = ids.resolve(table, roles["id"], table.single(roles["id"], required=True), space)
    rows, labels = keys.select("line", id="text"), _labels(table)
    if roles["id"] == roles.get("label"):
        cause = "names several rows. Say which column tells them apart with --columns id=COLUMN."
        table.refuse(keys, ~TEXT.is_first_distinct(), roles["id"], cause)
    elif labels.count() and labels[-1] is None:
        total = table.single(roles["id"]).tail(1)
        cause = "looks like a row of totals. Delete it, or give it a label."
        table.refuse(total, matches("(?i)(grand )?totals?:?"), roles["id"], cause)
    entities = rows.with_columns(
        table.single(roles[role])["text"].alias(role)
        for role in ("description", "image")
        if role in roles
    ).with_columns(label=labels)
    for column, role in (("aliases", "aliases"), ("types", "type")):
        if role in roles:
            lists = _lists(table, roles[role]).rename({"text": column})
            entities = entities.join(lists, "line", "left", maintain_order="left")
    if space and "type" not in roles:
        entities = entities.with_columns(types=pl.lit([space]))
    facts = [
        ids.tails(table, name, options)
        .join(rows, "line", maintain_order="left")
        .select(head="id", relation="name", tail="text", datatype="datatype")
        for name in table.others()
    ]
    return Batch(
        pl.concat(facts) if facts else FACTS.to_frame(),
        entities.select(name for name in ENTITIES if name in entities.columns),
    )


def read_relations(table: Table) -> Batch:
    columns = {
        role: table.single(table.roles[role], required=role == "id")["text"]
        for role in RELATIONS
        if role in table.roles
    }
    return Batch(relations=pl.DataFrame(columns))


def as_edge_list(table: Table, continued: bool) -> Table:
    """Make an edge list of a join table, such as `orderID,productID` with several rows an order."""
    names = list(table.columns)[:2]
    if len(names) == 2 and is_join(*names) and names[0] == table.roles["id"]:
        repeats = table.columns[names[0]]["text"].is_duplicated().any()
        if repeats or continued:
            return replace(table, roles={"head": names[0], "tail": names[1]})
    return table


def refuse_clashes(tables: Sequence[Table]) -> None:
    """Refuse to merge two rows that have one id and different labels."""
    seen = pl.DataFrame(schema=dict.fromkeys(("space", "text", "label"), pl.String))
    for table in tables:
        name = table.roles["id"]
        rows = table.single(name).with_columns(
            space=pl.lit(plain(own_space(table))), label=_labels(table)
        )
        rows = rows.drop_nulls("label")
        seen = pl.concat([seen, rows.select(seen.columns)])
        seen = seen.unique(["space", "text"], keep="first", maintain_order=True)
        table.refuse(
            rows.join(seen, ["space", "text"], suffix="_first", maintain_order="left"),
            pl.col("label") != pl.col("label_first"),
            name,
            "is already the id of an entity with another label. If tables number their rows "
            "apart, name their id columns apart (personID, companyID).",
        )


def _labels(table: Table) -> pl.Series:
    """Take the label column, or else a column that names the entity and also stays a fact."""
    others = {plain(name): name for name in table.others()}
    people = [others[part] for part in ("firstname", "lastname") if part in others]
    named = [others.get(plain(own_space(table)) + "name"), others.get("fullname")]
    guesses = [name for key, name in others.items() if key == "title" or key.endswith("name")]
    best = [name for name in (table.roles.get("label"), *named) if name]
    parts = [table.single(name)["text"].alias(name) for name in best[:1] or people or guesses[:1]]
    if not parts:
        return pl.repeat(None, len(table.lines), dtype=pl.String, eager=True)
    joined = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
    return joined.replace("", None)


def _lists(table: Table, name: str) -> pl.DataFrame:
    cells = table.filled(name)
    if not table.typed:
        cells = cells.with_columns(TEXT.str.extract_all("[^;|]+")).explode("text")
    cells = cells.with_columns(TEXT.str.strip_chars()).filter(TEXT != "")
    return cells.group_by("line").agg("text")
