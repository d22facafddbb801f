"""JSON Lines and Parquet files, whose cells have types, as tables."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl

from llmkg.graph.readers.columns import TRIPLE, listed_names
from llmkg.graph.readers.json_text import parse_json
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.parquet_pages import expansion
from llmkg.graph.readers.table import NULL, TEXT, Table
from llmkg.graph.readers.text import FREE_EXPANSION, file_error, open_bytes, read_blocks
from llmkg.graph.readers.values import matches

FREE_PARQUET_BYTES = 256 * 2**20
MAX_PARQUET_EXPANSION = 1000  # A dictionary shrinks real graphs further than gzip does.

_PARQUET_ROWS = 1_000_000
_CONTAINERS = ("properties", "qualifiers")  # Their fields are named without the prefix.


class _Integer(str):
    """A number as it was written."""


class _Decimal(str):
    """A number as it was written."""


_DECODER = json.JSONDecoder(parse_int=_Integer, parse_float=_Decimal, parse_constant=_Decimal)
_SCALARS = {
    bool: pl.lit("boolean"),
    _Integer: pl.lit("integer"),
    _Decimal: pl.when(matches("[-.0-9]*")).then(pl.lit("decimal")).otherwise(pl.lit("double")),
}
_Column = tuple[list[int], list[Any]]  # Lines, and the value on each.


def read_json_lines(path: Path, options: ReadOptions, names: Sequence[str]) -> Iterator[Table]:
    """Read objects, or arrays whose items have the given names."""
    names = listed_names(options) or names or TRIPLE
    in_facts = False
    for first, block in read_blocks(path, options.encoding):
        records: dict[int, dict[str, Any]] = {}
        for line, text in enumerate(block.split("\n"), first):
            if not text.strip():
                continue
            record = parse_json(text, path, line, _DECODER)
            if isinstance(record, list) and len(record) == len(names):
                record = dict(zip(names, record, strict=True))
            if not isinstance(record, dict):
                cause = f"expected a JSON object, or an array of {', '.join(names)}."
                raise file_error(path, line, cause)
            if not in_facts and record.keys() >= set(TRIPLE):
                in_facts = True
                if records and all("id" in earlier for earlier in records.values()):
                    yield _table(path, records)  # The entities that come before the facts.
                    records = {}
            records[line] = record
        if records:
            yield _table(path, records)


def _table(path: Path, records: dict[int, dict[str, Any]]) -> Table:
    """Flatten a column at a time, since most columns need no look at their cells."""
    columns: dict[str, list[pl.DataFrame]] = defaultdict(list)
    pending = list(_fields(records.items()).items())
    for name, (lines, values) in pending:
        kinds = set(map(type, values))
        if kinds <= {str, NoneType} or (len(kinds) == 1 and kinds <= _SCALARS.keys()):
            columns[name].append(_cells(lines, values))
            continue
        by_kind: dict[type, _Column] = defaultdict(lambda: ([], []))
        for line, value in zip(lines, values, strict=True):
            kind_lines, kind_values = by_kind[str if value is None else type(value)]
            kind_lines.append(line)
            kind_values.append(value)
        for kind, (lines, values) in by_kind.items():
            if kind is dict:
                fields = _fields(zip(lines, values, strict=True))
                pending += ((_nested_name(name, key), field) for key, field in fields.items())
            elif kind is list:
                lines = [line for line, items in zip(lines, values, strict=True) for _ in items]
                pending += [(name, (lines, list(chain.from_iterable(values))))] if lines else []
            else:
                columns[name].append(_cells(lines, values))
    columns.pop("_", None)
    cells = {n: pl.concat(parts).sort("line", maintain_order=True) for n, parts in columns.items()}
    return Table(path, pl.Series(list(records)), cells, typed=True)


def _fields(records: Iterable[tuple[int, dict[str, Any]]]) -> dict[str, _Column]:
    fields: dict[str, _Column] = defaultdict(lambda: ([], []))
    for line, record in records:
        for name, value in record.items():
            lines, values = fields[name]
            lines.append(line)
            values.append(value)
    return fields


def _cells(lines: list[int], values: list[Any]) -> pl.DataFrame:
    """Tabulate scalars of one type. A null counts as text."""
    texts = pl.Series(values, dtype=pl.Boolean if type(values[0]) is bool else pl.String)
    cells = pl.DataFrame({"line": pl.Series(lines, dtype=pl.Int64), "text": texts.cast(pl.String)})
    return cells.with_columns(datatype=_SCALARS.get(type(values[0]), NULL))


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Table]:
    # Polars gets the bytes, since it would take a path for a pattern or an address.
    with open_bytes(path) as file:
        data = b"".join(iter(file.read1, b""))
    size = path.stat().st_size or len(data)  # A pipe has no size.

    def check(count: int, unit: str, limit: int) -> None:
        if count > limit:
            cause = f"it expands to {count:,} {unit}, and the limit for its size is {limit:,}."
            raise file_error(path, None, f"{cause} If you trust it, convert it to JSON Lines.")

    most_bytes = FREE_PARQUET_BYTES + MAX_PARQUET_EXPANSION * size
    try:
        page_bytes, values = expansion(data)
        check(page_bytes, "bytes", most_bytes)
        scan = pl.scan_parquet(data).select(pl.exclude(r"^__index_level_\d+__$"))
        height, text_bytes = scan.select(pl.len()).collect().item(), 0
        check(max(height, values), "cells in a column", FREE_EXPANSION + 8 * size)
        for offset in range(0, height, _PARQUET_ROWS):
            frame = scan.slice(offset, _PARQUET_ROWS).collect()
            names = listed_names(options) or frame.columns
            if len(names) != frame.width:
                cause = f"--columns lists {len(names)} columns, but there are {frame.width}."
                raise file_error(path, None, cause)
            lines = pl.int_range(offset + 1, offset + 1 + frame.height, eager=True)
            filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            frame, lines = frame.filter(filled), lines.filter(filled)
            columns = {
                name: cells
                for column, series in zip(names, frame, strict=True)
                if column != "_"
                for name, cells in _columns(column, pl.DataFrame({"line": lines, "text": series}))
            }
            # Cells share a dictionary's strings, which take little room until they are used.
            lengths = TEXT.str.len_bytes().cast(pl.Int64).sum()
            text_bytes += sum(cells.select(lengths).item() for cells in columns.values())
            check(text_bytes, "bytes", most_bytes)
            yield Table(path, lines, columns, typed=True, unit="row")
    except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise file_error(path, None, f"cannot be read as Parquet: {cause}") from error


def _columns(name: str, cells: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    dtype = cells["text"].dtype
    if isinstance(dtype, pl.List | pl.Array):
        yield from _columns(name, cells.explode("text"))
    elif isinstance(dtype, pl.Map):
        entries = cells.with_columns(TEXT.map.entries()).explode("text").unnest("text")
        groups = entries.drop_nulls("key").group_by("key", maintain_order=True)
        for (key,), group in groups:
            yield from _columns(_nested_name(name, str(key)), group.select("line", text="value"))
    elif isinstance(dtype, pl.Struct):
        for field in cells["text"].struct.unnest():
            yield from _columns(_nested_name(name, field.name), cells.with_columns(text=field))
    else:
        text = TEXT.dt.to_string("iso:strict") if dtype.is_temporal() else TEXT.cast(pl.String)
        if isinstance(dtype, pl.Duration):
            text = TEXT.dt.to_string("iso")
        yield name, cells.with_columns(text, datatype=_datatype(dtype))


def _datatype(dtype: pl.DataType) -> pl.Expr:
    if dtype.is_numeric():
        return pl.lit(
            "integer" if dtype.is_integer() else "decimal" if dtype.is_decimal() else "double"
        )
    names: dict[object, str] = {
        pl.Boolean: "boolean",
        pl.Date: "date",
        pl.Datetime: "dateTime",
        pl.Time: "time",
        pl.Duration: "duration",
    }
    return pl.lit(names.get(dtype.base_type()), pl.String)


def _nested_name(outer: str, inner: str) -> str:
    return inner if outer in _CONTAINERS else f"{outer}.{inner}"
