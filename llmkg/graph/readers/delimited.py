"""CSV and TSV files, as tables."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import polars as pl

from llmkg.errors import GraphFileError
from llmkg.graph.readers.columns import TRIPLE, listed_names
from llmkg.graph.readers.header import is_header, plain
from llmkg.graph.readers.options import ReadOptions, pairs
from llmkg.graph.readers.table import TEXT, Table, untyped_cells
from llmkg.graph.readers.text import MAX_LINE, file_error, read_blocks

Row = tuple[int, list[str]]
Blocks = Iterator[tuple[int, str]]

DESCRIBED = ("id", "label", "description")
_SAMPLE_LINES = 200
_DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_ISO_DATE = r"^-?\d{4}-\d\d(-\d\d([T ].+)?)?$"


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

    def regular_frame(self, first: int, block: str, width: int) -> pl.DataFrame | None:
        """Read a block fast if each line is one well-formed row, since polars forgives others."""
        delimiter = f"\\x{{{ord(self.delimiter):x}}}"
        cell = f'(?:[^{delimiter}\n"]*|"(?:[^"\n]|"")*")' if self.quoted else f"[^{delimiter}\n]*"
        rows = f"^(?:(?:{cell}{delimiter}){{{width - 1}}}{cell}\n)+$"
        if self.padded or width > 100 or not pl.Series([block]).str.contains(rows).item():
            return None
        frame = pl.read_csv(
            block.encode(),
            has_header=False,
            separator=self.delimiter,
            quote_char='"' if self.quoted else None,
            schema={str(index): pl.String for index in range(width)},
        )
        filled = pl.any_horizontal(pl.exclude("line").str.contains(r"\S"))
        return frame.with_columns(line=pl.int_range(pl.len()) + first).filter(filled)


def read_delimited(
    path: Path, options: ReadOptions, tabs: bool, default_names: Sequence[str] = ()
) -> Iterator[Table]:
    """Read a file whose columns are named by the options, its header or `default_names`."""
    blocks = read_blocks(path, options.encoding)
    first, block = next((block for block in blocks if block[1].strip()), (1, ""))
    dialect = _dialect(path, block, options, tabs)
    sample = _sample(dialect, path, first, block)
    if not sample:
        list(dialect.rows(path, first, block, blocks))  # Raises if that is for a broken quote.
        return
    header = _header(path, sample, options)
    if header:
        start = header[0] + 1 + sum(cell.count("\n") for cell in header[1])
        first, block = start, block.split("\n", start - first)[-1]
    own_names = _trimmed([cell.strip() for cell in header[1]]) if header else []
    names = listed_names(options) or own_names or list(default_names)
    guessed = not names
    if guessed:
        names = _headerless_names(path, sample)
    fewest = 2 if tuple(names) == DESCRIBED else len(names)
    for start, text in chain([(first, block)], blocks):
        frame = dialect.regular_frame(start, text, len(names))
        if frame is None:
            rows = dialect.rows(path, start, text, blocks)
            frame = _frame(path, rows, fewest, len(names), dialect)
        if header:  # Files that were joined repeat it.
            cells = zip(frame.columns[:-1], header[1], strict=False)
            frame = frame.remove(*(pl.col(index).fill_null("") == cell for index, cell in cells))
        table = _table(path, frame, names)
        if guessed and "time" in names:
            cause = "is not an ISO date. Say what the columns are with --columns."
            wrong = ~TEXT.str.contains(_ISO_DATE).fill_null(False)
            table.refuse(table.columns["time"], wrong, "4", cause)
        yield table


def _dialect(path: Path, block: str, options: ReadOptions, tabs: bool) -> Dialect:
    def fit(delimiter: str) -> tuple[int, bool, int]:
        rows = _sample(Dialect(delimiter, delimiter != "\t"), path, 1, block)
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        width, count = (widths.most_common(1) or [(0, 0)])[0]
        return count, delimiter == "\t" and count > 0, width

    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if not delimiter:
        delimiter = "\t" if tabs and "\t" in block else max(",\t;|", key=fit)
        delimiter = "\t" if tabs and not fit(delimiter)[0] else delimiter
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise file_error(path, None, f"--delimiter is one ASCII character, not {delimiter!r}.")
    quoted = delimiter not in ("\t", "|") or _has_spreadsheet_quotes(block, delimiter)
    if options.quoting:
        quoted = options.quoting == "csv"
    rows = [cells for _, cells in _sample(Dialect(delimiter, False), path, 1, block) if cells[1:]]
    spaced = sum(any(cell != cell.strip(" ") for cell in cells) for cells in rows)
    return Dialect(delimiter, quoted, padded=spaced > len(rows) / 2 and _pads(rows))


def _pads(rows: list[list[str]]) -> bool:
    return any(cell != cell.strip(" ") for cell in rows[0] + rows[-1])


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


def _sample(dialect: Dialect, path: Path, first: int, block: str) -> list[Row]:
    """Give the first rows, stopping short of an error, which the full reading reports."""
    opening = block[: max(2**20, block.find("\n") + 1)]
    rows: list[Row] = []
    with suppress(GraphFileError):
        rows.extend(islice(dialect.rows(path, first, opening, iter(())), _SAMPLE_LINES))
    return rows


def _header(path: Path, sample: list[Row], options: ReadOptions) -> Row | None:
    """Find the header. It is the first row, or the first after narrower ones that are a title."""
    if options.header == "no":
        return None
    listed = [plain(name) for name in listed_names(options)]
    expected = options.header == "yes" or any(old for _, old in pairs(options.columns))
    usual_width = Counter(len(_trimmed(cells)) for _, cells in sample).most_common(1)[0][0]
    title_width = 0
    for index, (line, cells) in enumerate(sample):
        width = sum(map(bool, cells))
        if width <= title_width:
            continue
        title_width = width
        if width < min(usual_width, 3) and width < 2 + (not is_header(cells, ())):
            continue
        if expected or [plain(cell) for cell in _trimmed(cells)] == listed:
            return line, cells
        verdict = is_header(cells, (other for _, other in sample[index + 1 :]))
        if verdict is None:
            cause = "this row could be a header or a fact. Pass --header yes or --header no."
            raise file_error(path, line, cause)
        if verdict:
            return line, cells
        if width >= usual_width:
            break
    return None


def _headerless_names(path: Path, sample: list[Row]) -> list[str]:
    line, cells = sample[0]
    width = len(_trimmed(cells))
    if width in (3, 4):
        return [*TRIPLE, "time"][:width]
    raise file_error(
        path,
        line,
        f"expected a header, or head, relation and tail, but found {width} field(s). Say what the "
        "columns are with --columns (such as head,relation,tail,start,end), pass --delimiter, "
        "or delete the line if it is a title.",
    )


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def _frame(
    path: Path, rows: Iterator[Row], fewest: int, width: int, dialect: Dialect
) -> pl.DataFrame:
    lines: list[int] = []
    flat: list[str] = []
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < fewest or "".join(cells[width:]).strip():
                kind = _DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
                raise file_error(
                    path,
                    line,
                    f"expected {width} {kind}-separated fields, found {len(cells)}. "
                    "Mend the row, or check --columns, --delimiter and --quoting.",
                )
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        flat += cells
    columns = {str(index): pl.Series(flat[index::width], dtype=pl.String) for index in range(width)}
    return pl.DataFrame(columns | {"line": pl.Series(lines, dtype=pl.Int64)})


def _table(path: Path, frame: pl.DataFrame, names: list[str]) -> Table:
    table = Table(path, frame["line"], {})
    for index, name in enumerate(names):
        cells = untyped_cells(table.lines, frame[str(index)])
        if not name:  # Data frames write their row numbers in a first column with no name.
            wrong = TEXT.str.contains(r"\S" if index else r"\D")
            table.refuse(cells, wrong, str(index + 1), "has no name. Give one with --columns.")
        elif name in table.columns:
            raise table.error(f"two columns are named {name!r}. Name them with --columns.")
        elif name != "_":
            table.columns[name] = cells
    return table
