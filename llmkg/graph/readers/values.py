"""The datatypes of cells, and the spelling of numbers and dates."""

import re

import polars as pl

from llmkg.graph.facts import OPEN
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.table import DATATYPE, TEXT, Table

XSD = "http://www.w3.org/2001/XMLSchema#"

_DAY = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_CLOCK = r"[T ]([01][0-9]|2[0-4]):[0-5][0-9](:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}(:?[0-9]{2})?)?"
_WHOLE = "-?(0|[1-9][0-9]*)"  # A leading zero or plus marks a code or a telephone number.
_STEP = "-?(0|[1-9][0-9]{0,14})"
_COMPACT = "(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"  # A date, or a step.
_DATES = {"date": _DAY, "dateTime": _DAY + _CLOCK}
_NUMBERS = {
    "integer": _WHOLE,
    "decimal": rf"{_WHOLE}\.[0-9]+",
    "double": rf"{_WHOLE}(\.[0-9]+[eE][+-]?|[eE][+-])[0-9]+",
    "boolean": "(?i)true|false",
}
_REAL = r"(?i)[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?|nan)"
_VALID = {
    "integer": "[+-]?[0-9]+",
    "decimal": _REAL,
    "double": _REAL,
    "boolean": "(?i)true|false|0|1",
    "date": "-?[0-9]{4}-[0-9]{2}-[0-9]{2}.*",
}
_GROUPED = {
    "point": r"-?([0-9]{1,3}(,[0-9]{3})+|[0-9]+)(\.[0-9]+)?",
    "comma": r"-?([0-9]{1,3}([. \u00a0\u202f][0-9]{3})+|[0-9]+)(,[0-9]+)?",
}
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_LOCAL_DATE = (
    rf"[0-9]{{1,2}}[/. -]([0-9]{{1,2}}|{_MONTH})[/. -][0-9]{{4}}|[0-9]{{4}}(/[0-9]{{1,2}}){{2}}"
    rf"|{_MONTH} [0-9]{{1,2}}, [0-9]{{4}}|([0-9]{{1,2}}/){{2}}[0-9]{{2}}"
)
_CLOCKS = {  # What may follow a date in another format, and how ISO 8601 writes that.
    "": "",
    " %H:%M": "T%H:%M",
    " %H:%M:%S": "T%H:%M:%S",
    " %I:%M %p": "T%H:%M",
    " %I:%M:%S %p": "T%H:%M:%S",
}
_DATE_FIELDS = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "DD": "%d"}


def matches(pattern: str) -> pl.Expr:
    return TEXT.str.contains(f"^(?:{pattern})$")


def ill_typed() -> pl.Expr:
    """Tell which texts are not of their datatype."""
    # Nulling the texts of other datatypes spares matching them.
    tests = (
        ~pl.when(DATATYPE.eq(kind)).then(TEXT).str.contains(f"^(?:{pattern})$")
        for kind, pattern in _VALID.items()
    )
    return pl.coalesce(*tests, False)


def read_values(table: Table, name: str, options: ReadOptions) -> pl.DataFrame:
    """Give the filled cells of a column, each with the datatype of its source or its spelling."""
    cells = table.filled(name)
    if not cells["datatype"].has_nulls():
        return cells
    cells = cells.with_columns(iso_dates(options))
    keep = f"or keep it as text with --columns '{name}:string={name}'."
    if _mostly(cells, _LOCAL_DATE):
        cause = f"is not an ISO date. Pass --dates (such as DD/MM/YYYY), {keep}"
        table.refuse(cells, matches(_LOCAL_DATE), name, cause)
    if not table.typed:
        cells = cells.with_columns(_plain_numbers(options))
        if _mostly(cells, number := "|".join(_GROUPED.values())):
            cause = f"is an ambiguous number. Pass --decimal comma or --decimal point, {keep}"
            table.refuse(cells, matches(number) & TEXT.str.contains(","), name, cause)
    patterns = _DATES if table.typed else _DATES | _NUMBERS
    spelt = (pl.when(matches(pattern)).then(pl.lit(kind)) for kind, pattern in patterns.items())
    return cells.with_columns(pl.coalesce(DATATYPE, *spelt, pl.lit("string")))


def with_datatype(table: Table, name: str, cells: pl.DataFrame, datatype: pl.Expr) -> pl.DataFrame:
    """Give cells a declared datatype, refusing those that are not of it."""
    cells = cells.with_columns(datatype=datatype)
    for kind in cells.filter(ill_typed())["datatype"].head(1):
        table.refuse(cells, ill_typed(), name, f"is not of its declared type, {kind}.")
    return cells


def is_time() -> pl.Expr:
    """Tell which texts are an ISO date, at any precision, or a step's number."""
    day = TEXT.str.extract(f"^({_DAY})")
    dates = matches(f"-?([0-9]{{4}}(-0[1-9]|-1[0-2])?|{_DAY}({_CLOCK})?)")
    is_date = dates & (day.is_null() | day.str.to_date("%Y-%m-%d", strict=False).is_not_null())
    return is_date | (matches(_STEP) & ~matches(_COMPACT))


def read_times(table: Table, name: str, options: ReadOptions) -> pl.Series:
    """Give a column's times in ISO 8601, at the precision of the source, or as steps."""
    cells = table.single(name).with_columns(TEXT.str.strip_chars()).with_columns(iso_dates(options))
    # Among dates, such a number is more likely a spreadsheet's count of days.
    is_stray = matches(_STEP) & ~matches("-?[0-9]{4}") & TEXT.str.contains("[0-9]-").any()
    table.refuse(
        cells.unique("text", keep="first", maintain_order=True),
        (~is_time() | is_stray) & (TEXT != OPEN),
        name,
        "is not an ISO date (2024, 2024-03 or 2024-03-31), nor one of a column of steps. Pass "
        "--dates (such as DD/MM/YYYY or YYYYMMDD), or rename the column with --columns.",
    )
    return cells["text"].str.replace(" ", "T", literal=True)


def read_confidences(table: Table, name: str) -> pl.Series:
    cells = table.single(name)
    number = TEXT.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    wrong = TEXT.is_not_null() & ~number.is_between(0, 1).fill_null(False)
    cause = "is not a number from 0 to 1. Mend it, or give the column another name with --columns."
    table.refuse(cells, wrong, name, cause)
    return cells.select(number).to_series()


def _mostly(cells: pl.DataFrame, pattern: str) -> bool:
    return bool(cells.select(matches(pattern).sum()).item() > cells.height / 2)


def iso_dates(options: ReadOptions) -> pl.Expr:
    if not options.dates:
        return TEXT
    spelling = options.dates.upper()
    pattern = re.sub("|".join(_DATE_FIELDS), lambda field: _DATE_FIELDS[field[0]], spelling)
    # Polars would read 3/4/80 as a day in the year 80.
    readings = (
        pl.when(time.dt.year() >= 100).then(time.dt.to_string(f"%Y-%m-%d{iso}"))
        for clock, iso in _CLOCKS.items()
        for time in [TEXT.str.to_datetime(pattern + clock, time_unit="ms", strict=False)]
    )
    return pl.coalesce(*readings, TEXT).alias("text")


def _plain_numbers(options: ReadOptions) -> pl.Expr:
    if not options.decimal:
        return TEXT
    grouping = "," if options.decimal == "point" else r"[.\s]"
    number = TEXT.str.replace_all(grouping, "").str.replace(",", ".", literal=True)
    return pl.when(matches(_GROUPED[options.decimal])).then(number).otherwise(TEXT)
