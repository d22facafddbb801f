"""CSV and TSV files, as tables."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from llmkg.graph.readers.columns import TRIPLE, listed_names
from llmkg.graph.readers.dialect import Dialect, Row, find_dialect
from llmkg.graph.readers.header import is_header, plain
from llmkg.graph.readers.options import ReadOptions, pairs
from llmkg.graph.readers.table import TEXT, Table, untyped_cells
from llmkg.graph.readers.text import file_error, read_blocks

DESCRIBED = ("id", "label", "description")
_DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_ISO_DATE = r"^ *-?\d{4}-\d\d(-\d\d([T ].*)?)?$"
_EXCEL_HINT = re.compile(r"\Asep=.\n")


def read_delimited(
    path: Path, options: ReadOptions, tabs: bool, default_names: Sequence[str] = ()
) -> Iterator[Table]:
    """Read a file whose columns are named by the options, its header or `default_names`."""
    # Joining files leaves their byte-order marks, and their headers, at the start of inner lines.
    blocks = (
        (n, text.replace("\n\ufeff", "\n")) for n, text in read_blocks(path, options.encoding)
    )
    first, block = next((block for block in blocks if block[1].strip(" \t\n,;")), (1, ""))
    block = _EXCEL_HINT.sub("\n", block, count=1)
    dialect = find_dialect(path, block, options, tabs)
    if not (sample := dialect.sample(path, first, block)):
        next(dialect.rows(path, first, block, iter(())), None)  # Raises at a broken quote.
        return
    header = _header(path, sample, options, bool(default_names))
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
        if header:
            cells = zip(frame.columns[:-1], header[1], strict=False)
            frame = frame.remove(*(pl.col(index).fill_null("") == cell for index, cell in cells))
        table = _table(path, frame, names)
        if guessed and "time" in names:
            cause = "is not an ISO date. Say what the columns are with --columns."
            wrong = ~TEXT.str.contains(_ISO_DATE).fill_null(False)
            table.refuse(table.columns["time"], wrong, "4", cause)
        yield table


def _header(path: Path, sample: list[Row], options: ReadOptions, named: bool) -> Row | None:
    """Find the header: the first row, or the first after narrower ones, which are a title."""
    if options.header == "no":
        return None
    listed = [plain(name) for name in listed_names(options)]
    expected = options.header == "yes" or any(old for _, old in pairs(options.columns))
    usual_width = Counter(len(_trimmed(cells)) for _, cells in sample).most_common(1)[0][0]
    title_width = 0
    for index, (line, cells) in enumerate(sample):
        names = [plain(cell) for cell in _trimmed(cells)]
        if len(names) > title_width and len(names) >= min(usual_width, 2 if named else 3):
            below = [other for _, other in sample[index + 1 :]]
            verdict = expected or names == listed or is_header(cells, below, named or bool(listed))
            if verdict is None:
                remedy = "Pass --header yes or --header no, or put a header above it."
                raise file_error(path, line, f"this row could be a header or data. {remedy}")
            if verdict:
                return line, cells
            if len(names) >= usual_width:
                break
        title_width = max(title_width, len(names))
    return None


def _headerless_names(path: Path, sample: list[Row]) -> list[str]:
    line, cells = sample[0]
    width = max(len(_trimmed(cells)), min(len(cells), 3))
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
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)]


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
    table = Table(path, frame["line"], {}, names)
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
