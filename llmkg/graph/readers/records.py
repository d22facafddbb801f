"""JSON Lines and Parquet files, whose cells have types, as tables."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from llmkg.graph.readers.columns import TRIPLE, listed_names
from llmkg.graph.readers.json_text import parse_json
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.table import CELLS, TEXT, Table
from llmkg.graph.readers.text import FREE_EXPANSION, file_error, open_bytes, read_blocks

_PARQUET_ROWS = 1_000_000
_CONTAINERS = ("properties", "qualifiers")  # Their fields are named without the prefix.


class _Integer(str):
    """A number as it was written."""


class _Decimal(str):
    """A number as it was written."""


_DECODER = json.JSONDecoder(parse_int=_Integer, parse_float=_Decimal, parse_constant=_Decimal)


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
    cells: dict[str, list[tuple[int, str | None, str | None]]] = defaultdict(list)
    for line, record in records.items():
        for name, value, datatype in _flatten(record):
            cells[name].append((line, value, datatype))
    columns = {
        name: pl.DataFrame(rows, CELLS, orient="row") for name, rows in cells.items() if name != "_"
    }
    return Table(path, pl.Series(list(records)), columns, typed=True)


def _flatten(record: dict[str, Any]) -> Iterator[tuple[str, str | None, str | None]]:
    pending = list(record.items())
    for name, value in pending:
        if value is None or type(value) is str:
            yield name, value, None
        elif isinstance(value, dict):
            pending += ((_nested_name(name, key), item) for key, item in value.items())
        elif isinstance(value, list):
            pending += ((name, item) for item in value)
        elif isinstance(value, bool):
            yield name, json.dumps(value), "boolean"
        elif isinstance(value, _Integer):
            yield name, str(value), "integer"
        else:
            yield name, str(value), "double" if value.strip("-.0123456789") else "decimal"


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Table]:
    # Polars gets the bytes, since it would take a path for a pattern or an address.
    with open_bytes(path) as file:
        data = b"".join(iter(file.read1, b""))
    try:
        scan = pl.scan_parquet(data).select(pl.exclude("__index_level_0__"))
        height = scan.select(pl.len()).collect().item()
        if height > FREE_EXPANSION + len(data) * 8:
            raise file_error(
                path, None, f"{height:,} rows is over the limit for a file this small."
            )
        for offset in range(0, height, _PARQUET_ROWS):
            frame = scan.slice(offset, _PARQUET_ROWS).collect()
            names = listed_names(options) or frame.columns
            if len(names) != frame.width:
                cause = f"--columns lists {len(names)} columns, but there are {frame.width}."
                raise file_error(path, None, cause)
            lines = pl.int_range(offset + 1, offset + 1 + frame.height, eager=True)
            columns = {
                name: cells
                for column, series in zip(names, frame, strict=True)
                if column != "_"
                for name, cells in _columns(column, pl.DataFrame({"line": lines, "text": series}))
            }
            yield Table(path, lines, columns, typed=True, unit="row")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise file_error(path, None, f"cannot be read as Parquet: {error}") from error


def _columns(name: str, cells: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    dtype = cells["text"].dtype
    if isinstance(dtype, pl.List | pl.Array):
        yield from _columns(name, cells.explode("text"))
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
