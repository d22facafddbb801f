"""A graph as one table: CSV, TSV, JSON Lines or Parquet."""

import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from llmkg.graph.batch import ENTITIES, FACTS, Batch
from llmkg.graph.readers.columns import TRIPLE
from llmkg.graph.readers.exported import ESCAPED, ILL_TYPED, LISTS, RISKY_START
from llmkg.graph.readers.header import KIND
from llmkg.graph.readers.json_text import as_json
from llmkg.graph.readers.values import ill_typed

_SCHEMA = pl.Schema(FACTS | ENTITIES | LISTS | {KIND: pl.String()})
_DELIMITERS = {"csv": ",", "tsv": "\t"}


def write_table(
    batches: Callable[[], Iterable[Batch]], file: IO[bytes], format_name: str, scratch: Path
) -> None:
    """Write the columns that are in use. `scratch` is a folder with room for as much again."""
    empty = _SCHEMA.to_frame().select(_columns(_rows(batches()), format_name))
    frames = (
        pl.concat(
            [empty, rows.select(name for name in empty.columns if name in rows)], how="diagonal"
        )
        for rows in _rows(batches())
    )
    if format_name == "parquet":
        _write_parquet(empty, frames, file, scratch)
    elif format_name == "jsonl":
        file.writelines(map(_json_lines, frames))
    else:
        file.write(f"{_DELIMITERS[format_name].join(empty.columns)}\n".encode())
        file.writelines(_delimited(frame, format_name) for frame in frames)


def _rows(batches: Iterable[Batch]) -> Iterator[pl.DataFrame]:
    for batch in batches:
        facts, kind = batch.facts, pl.lit("fact")
        if "datatype" in facts:
            is_ill = facts.select("datatype", text="tail").select(ill_typed()).to_series()
            kind = pl.when(is_ill).then(pl.lit(ILL_TYPED)).otherwise(kind)
        if "qualifiers" in facts:
            qualifiers = pl.col("qualifiers").cast(pl.String).replace("", None)
            facts = facts.with_columns(qualifiers.str.json_decode(LISTS["qualifiers"]))
        parts = (
            (facts, kind),
            (batch.entities, pl.lit("entity")),
            (batch.relations, pl.lit("relation")),
        )
        for rows, kind in parts:
            if len(rows):
                rows = rows.cast({name: _SCHEMA[name] for name in rows.columns})
                lists = pl.selectors.list()
                filled = pl.when(lists.list.len() > 0).then(lists)
                yield rows.with_columns(filled, kind.alias(KIND))


def _columns(frames: Iterable[pl.DataFrame], format_name: str) -> list[str]:
    """List the columns in use. Mere triples need no `KIND`, unless one would be misread."""
    used: set[str] = set()
    marked = False
    for rows in frames:
        used.update(column.name for column in rows if column.count())
        marked = marked or used != {*TRIPLE, KIND} or rows.select(_misread(format_name)).item()
    return [name for name in _SCHEMA if name in used] if marked else list(TRIPLE)


def _misread(format_name: str) -> pl.Expr:
    cells = pl.col(TRIPLE)
    if format_name not in _DELIMITERS:
        return pl.any_horizontal(cells.str.strip_chars() == "").any()
    is_header = pl.all_horizontal(pl.col(name) == name for name in TRIPLE)
    return (is_header | pl.any_horizontal(_needs_escape(cells, format_name))).any()


def _needs_escape(cells: pl.Expr, format_name: str) -> pl.Expr:
    """Find what a spreadsheet would take for a formula, and what would not stay one cell."""
    quote = '|"' if format_name == "tsv" else ""
    risky = cells.str.contains(rf"^(?:{RISKY_START}{quote})|[\x00-\x1f]|{ESCAPED}")
    return risky & ~cells.str.contains(r"^-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$")


def _delimited(rows: pl.DataFrame, format_name: str) -> bytes:
    def cell(column: pl.Series) -> pl.Series:
        text = pl.col(column.name)
        if column.name in LISTS:
            column = rows.select(_json_or_null(column.name)).to_series()
        risky = column.to_frame().select(_needs_escape(text, format_name)).to_series().arg_true()
        inside = as_json(text).str.strip_prefix('"').str.strip_suffix('"')
        escaped = column.gather(risky).to_frame().select("'" + inside).to_series()
        return column.clone().scatter(risky, escaped)

    buffer = io.BytesIO()
    rows.with_columns(cell(column) for column in rows if column.name != "confidence").write_csv(
        buffer,
        include_header=False,
        separator=_DELIMITERS[format_name],
        quote_style="never" if format_name == "tsv" else "necessary",
    )
    return buffer.getvalue()


def _json_lines(rows: pl.DataFrame) -> bytes:
    """Leave out the nulls, which polars' own writer cannot."""
    fields = (f'"{column.name}":' + _json_or_null(column.name) for column in rows if column.count())
    line = "{" + pl.concat_str(fields, separator=",", ignore_nulls=True) + "}\n"
    text: str = rows.select(line.str.join()).item()
    return text.encode()


def _json_or_null(name: str) -> pl.Expr:
    return pl.when(pl.col(name).is_not_null()).then(as_json(pl.col(name))).alias(name)


def _write_parquet(
    empty: pl.DataFrame, frames: Iterable[pl.DataFrame], file: IO[bytes], scratch: Path
) -> None:
    """Polars cannot append to a file, but it joins files as a stream."""
    with TemporaryDirectory(dir=scratch) as folder:
        parts = [empty.lazy()]
        for frame in frames:
            part = Path(folder, f"{len(parts)}.parquet")
            frame.write_parquet(part, compression="lz4", statistics=False)
            parts.append(pl.scan_parquet(part, glob=False))
        pl.concat(parts, parallel=False).sink_parquet(file)
