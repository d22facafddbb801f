"""How a CSV or TSV file separates and quotes its cells, and splitting it accordingly."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from llmkg.errors import GraphFileError
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.text import MAX_LINE, file_error

Row = tuple[int, list[str]]
Blocks = Iterator[tuple[int, str]]

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2**18


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    quoted: bool
    padded: bool = False  # As in "a, b, c", where the spaces are not part of the cells.

    def rows(self, path: Path, first: int, block: str, more: Blocks) -> Iterator[Row]:
        """Yield the rows that are not blank, reading on only to finish a quoted cell."""
        line = first

        def lines() -> Iterator[str]:
            yield from (text + "\n" for text in block.split("\n")[:-1])
            while line < first + reader.line_num and (following := next(more, None)):
                yield from (text + "\n" for text in following[1].split("\n")[:-1])

        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        reader = csv.reader(
            lines(),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=True,
        )
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, [cell.strip(" ") for cell in cells] if self.padded else cells
                line = first + reader.line_num
        except csv.Error as error:
            cause = f"a quoted cell is not closed properly ({error})."
            hint = "If quotes are plain text here, pass --quoting none."
            raise file_error(path, line, f"{cause} {hint}") from error

    def sample(self, path: Path, first: int, block: str) -> list[Row]:
        """Give the first rows, stopping short of any error, which the full reading reports."""
        rows: list[Row] = []
        for opening in (block[:_SAMPLE_CHARACTERS], block):
            with suppress(GraphFileError):
                rows.extend(islice(self.rows(path, first, opening, iter(())), _SAMPLE_ROWS))
            if rows:
                break
        return rows

    def regular_frame(self, first: int, block: str, width: int) -> pl.DataFrame | None:
        """Read a block fast if each line is one well-formed row, since polars forgives others."""
        delimiter = f"\\x{{{ord(self.delimiter):x}}}"
        cell = f'(?:[^{delimiter}\n"]*|"(?:[^"\n]|"")*")' if self.quoted else f"[^{delimiter}\n]*"
        rows = f"^(?:(?:{cell}{delimiter}){{{width - 1}}}{cell}\n)+$"
        if self.padded or not 1 < width < 100 or not pl.Series([block]).str.contains(rows).item():
            return None
        frame = pl.read_csv(
            f"\n{block}".encode(),  # Polars would take a leading "x^" for compressed data.
            skip_lines=1,
            has_header=False,
            separator=self.delimiter,
            quote_char='"' if self.quoted else None,
            schema={str(index): pl.String for index in range(width)},
        )
        filled = pl.any_horizontal(pl.exclude("line").str.contains(r"\S"))
        return frame.with_columns(line=pl.int_range(pl.len()) + first).filter(filled)


def find_dialect(path: Path, block: str, options: ReadOptions, tabs: bool) -> Dialect:
    """Complete the options from a file's first block. `tabs` is set if its name promises them."""

    def fit(delimiter: str) -> tuple[int, bool, int]:
        rows = Dialect(delimiter, delimiter != "\t").sample(path, 1, block)
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        width, count = (widths.most_common(1) or [(0, 0)])[0]
        return count, delimiter == "\t" and (count > 0 or tabs), width

    delimiter = "\t" if options.delimiter in ("tab", "\\t") else options.delimiter
    delimiter = delimiter or ("\t" if tabs and "\t" in block else max(",\t;|", key=fit))
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise file_error(path, None, f"--delimiter is one ASCII character, not {delimiter!r}.")
    quoted = delimiter not in ("\t", "|") or _has_spreadsheet_quotes(block, delimiter)
    rows = [cells for _, cells in Dialect(delimiter, False).sample(path, 1, block) if cells[1:]]
    spaced = [any(cell != cell.strip(" ") for cell in cells) for cells in rows]
    padded = len(rows) > 1 and all(spaced)
    return Dialect(delimiter, options.quoting == "csv" if options.quoting else quoted, padded)


def _has_spreadsheet_quotes(block: str, delimiter: str) -> bool:
    """Tell whether a program quoted the cells of a file in which quotes are usually plain text."""
    if '"' not in block:
        return False
    cells = pl.Series([block]).str.replace_all("\n", delimiter).str.split(delimiter).explode()
    quoted = cells.filter(cells.str.starts_with('"'))
    if not quoted.str.contains(r'^"([^"]|"")*"$').all():
        return False
    first_row = re.match(r"\s*(.*)", block)
    all_quoted = first_row and all(cell[:1] == '"' for cell in first_row[1].split(delimiter))
    return bool(all_quoted) or quoted.str.contains(r'^".*"".*"$').any()
