"""Tables that `export` wrote. They hold a batch's own columns, so nothing in them is guessed."""

from dataclasses import replace

import polars as pl

from llmkg.graph.batch import ENTITIES, FACTS, RELATIONS, Batch
from llmkg.graph.readers.edges import joined_qualifiers
from llmkg.graph.readers.header import KIND, plain
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.table import CELLS, DATATYPE, NULL, TEXT, Table
from llmkg.graph.readers.values import iso_dates, read_confidences, read_times, with_datatype

ILL_TYPED = "ill-typed fact"  # RDF allows one. In any other row it is a slip, and is refused.
KINDS = {"fact": FACTS, ILL_TYPED: FACTS, "entity": ENTITIES, "relation": RELATIONS}
LISTS: dict[str, pl.DataType] = {
    "aliases": pl.List(pl.String),
    "types": pl.List(pl.String),
    "qualifiers": pl.List(pl.List(pl.String)),
}
# An escaped cell is an apostrophe and the inside of a JSON string. "'Til Dawn" is not one.
RISKY_START = r"[=+\-@\uff1d\uff0b\uff0d\uff20\s\ufeff]|$"
ESCAPED = rf"^'(?:'*(?:{RISKY_START})|.*\\)"

_COLUMNS = (*(FACTS | ENTITIES), KIND)
_REQUIRED = ("head", "relation", "tail", "id")


def read_exported(table: Table, options: ReadOptions) -> Batch:
    known = {plain(name): name for name in _COLUMNS if name not in table.columns}
    columns = {known.pop(plain(name), name): cells for name, cells in table.columns.items()}
    table = replace(table, columns=columns)
    for name in sorted(columns.keys() - _COLUMNS):
        cause = f"is not one that an export has. Delete it, or else the column {KIND!r}."
        table.refuse(table.columns[name], TEXT != "", name, cause)
    kind = TEXT.str.strip_chars().str.to_lowercase().replace("", None).fill_null("fact")
    kinds = table.single(KIND).with_columns(kind)
    table.refuse(kinds, ~TEXT.is_in(list(KINDS)), KIND, "is not fact, entity or relation.")
    rows = kinds.select("line", kind="text")
    for name in _COLUMNS[:-1]:
        if name in table.columns or name in _REQUIRED:
            rows = rows.with_columns(_column(table, name, options).alias(name))
            _check_places(table, rows, name)
    if "datatype" in rows:
        dates = pl.when(DATATYPE == "date").then(iso_dates(options)).otherwise(TEXT)
        rows = rows.with_columns(text="tail").with_columns(tail=dates)
        checked = rows.filter(kind="fact").with_columns(text="tail")
        with_datatype(table, "tail", checked, DATATYPE)

    def part(schema: pl.Schema) -> pl.DataFrame:
        return rows.filter(_is_of(schema)).select(name for name in schema if name in rows)

    return Batch(part(FACTS), part(ENTITIES), part(RELATIONS))


def _is_of(*schemas: pl.Schema) -> pl.Expr:
    return pl.col("kind").is_in([kind for kind, schema in KINDS.items() if schema in schemas])


def _check_places(table: Table, rows: pl.DataFrame, name: str) -> None:
    belongs = _is_of(*(schema for schema in KINDS.values() if name in schema))
    cells = rows.select("line", belongs=belongs, filled=pl.col(name).is_not_null(), text=NULL)
    cause = f"does not belong in a row of this {KIND}."
    table.refuse(cells, pl.col("filled") & ~pl.col("belongs"), name, cause)
    if name in _REQUIRED:
        cause = "is empty. Fill it in, or delete the row."
        table.refuse(cells, ~pl.col("filled") & pl.col("belongs"), name, cause)


def _column(table: Table, name: str, options: ReadOptions) -> pl.Series:
    """Give a column as a batch has it, with one item for each row."""
    cells = table.columns.get(name, CELLS.to_frame())
    if not table.typed:
        cells = _from_text(table, name, cells)
    if name in LISTS:
        lists = _qualifiers(table, cells) if name == "qualifiers" else _lists(cells)
        rows = table.lines.to_frame("line").join(lists, "line", "left", maintain_order="left")
        return rows.drop("line").to_series()
    alone = Table(table.path, table.lines, {name: cells}, unit=table.unit)
    if name == "confidence":
        return read_confidences(alone, name)
    if name in ("start", "end"):
        return read_times(alone, name, options)
    return alone.single(name)["text"]


def _from_text(table: Table, name: str, cells: pl.DataFrame) -> pl.DataFrame:
    """Undo what CSV and TSV need: escapes, and JSON for a list, which becomes its items."""
    cells = cells.with_columns(TEXT.replace("", None))
    inside = pl.when(TEXT.str.contains(ESCAPED)).then(TEXT.str.slice(1))
    unescaped = _decoded(table, name, cells, pl.format('"{}"', inside), pl.String())
    cells = cells.with_columns(text=unescaped.fill_null(cells["text"]))
    if name in LISTS:
        cells = cells.with_columns(text=_decoded(table, name, cells, TEXT, LISTS[name]))
        while isinstance(cells["text"].dtype, pl.List):
            cells = cells.filter(TEXT.list.len() > 0).explode("text")
    return cells


def _decoded(
    table: Table, name: str, cells: pl.DataFrame, json: pl.Expr, dtype: pl.DataType
) -> pl.Series:
    texts = cells.select(json).to_series()
    try:
        return texts.str.json_decode(dtype)
    except pl.exceptions.PolarsError:
        if len(cells) == 1:
            form = "escapes of a JSON string" if dtype == pl.String else 'form ["a","b"]'
            table.refuse(cells, pl.lit(True), name, f"does not keep to the {form}.")
        middle = len(cells) // 2  # Polars does not say which row it was.
        halves = cells[:middle], cells[middle:]
        return pl.concat(_decoded(table, name, half, json, dtype) for half in halves)


def _lists(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.drop_nulls("text").group_by("line").agg("text")


def _qualifiers(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    """Regroup the items of `[name, text, datatype]` triples, which a table has end to end."""
    items = cells.filter(TEXT.is_not_null().any().over("line"))
    is_datatype = pl.int_range(pl.len()).over("line") % 3 == 2
    wrong = (pl.len().over("line") % 3 != 0) | (TEXT.is_null() & ~is_datatype)
    table.refuse(items, wrong, "qualifiers", "is not in a list of [name, text, datatype].")
    fields = {n: TEXT.gather_every(3, i) for i, n in enumerate(("name", "text", "datatype"))}
    return joined_qualifiers(items.select(pl.col("line").gather_every(3), **fields))
