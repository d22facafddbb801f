"""Rows of a tabular file, in one shape for every format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from llmkg.errors import GraphFileError
from llmkg.graph.readers.text import file_error

CELLS = pl.Schema({"line": pl.Int64, "text": pl.String, "datatype": pl.String})
TEXT, DATATYPE = pl.col("text"), pl.col("datatype")
NULL = pl.lit(None, pl.String)


@dataclass(frozen=True, slots=True)
class Table:
    """Some rows of one file.

    A column is a frame of `CELLS`, in which a list takes several rows and an empty cell is null
    or left out. `datatype` is null unless the source gives one.
    """

    path: Path
    lines: pl.Series
    columns: dict[str, pl.DataFrame]
    header: Sequence[str] = ()  # The names of the columns as the file has them.
    roles: dict[str, str] = field(default_factory=dict)  # The column that is "head", "id", ...
    spaces: dict[str, str] = field(default_factory=dict)  # The kind of id that a column holds.
    typed: bool = False  # The format has numbers, so a text that looks like one is still text.
    unit: str = "line"

    def others(self) -> list[str]:
        """List the columns that have no role."""
        return [name for name in self.columns if name not in self.roles.values()]

    def filled(self, name: str) -> pl.DataFrame:
        return self.columns[name].drop_nulls("text")

    def single(self, name: str, required: bool = False) -> pl.DataFrame:
        """Give exactly one cell of a column for each row."""
        cells = self.columns[name]
        if not cells["line"].equals(self.lines):
            self.refuse(cells, pl.col("line").is_duplicated(), name, "is in a list of several.")
            cells = self.lines.to_frame("line").join(cells, "line", "left", maintain_order="left")
        if required:
            self.refuse(cells, TEXT.is_null(), name, "is empty. Fill it in, or delete the row.")
        return cells

    def refuse(self, cells: pl.DataFrame, wrong: pl.Expr, name: str, cause: str) -> None:
        """Raise an error at the first wrong cell, if there is one."""
        for line, text in cells.filter(wrong).head(1).select("line", "text").iter_rows():
            cell = f"{text[:80]!r} in column {name!r}" if text else f"column {name!r}"
            raise file_error(self.path, line, f"{cell} {cause}", self.unit)

    def error(self, cause: str) -> GraphFileError:
        return file_error(self.path, self.lines[0] if len(self.lines) else None, cause, self.unit)


def untyped_cells(lines: pl.Series, texts: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"line": lines, "text": texts}).with_columns(datatype=NULL)
