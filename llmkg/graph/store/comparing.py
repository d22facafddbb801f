"""How nodes and times compare. Numbers and dates share one scale, on which a year is 1."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from llmkg.graph.facts import OPEN, Entity, Node, Time, Value
from llmkg.graph.plan import Operator
from llmkg.graph.store.vectors import Floats, Ints, Mask

# With a leading zero it is a code, such as 007, and not a number.
NUMBER = "[+-]?((0|[1-9][0-9]*)([.][0-9]*)?|[.][0-9]+)([eE][+-]?[0-9]+)?"
_NUMBER = re.compile(NUMBER)
_DATE = re.compile(
    r"([+-]?\d{4,9})(?:-(\d\d)(?:-(\d\d)(?:[T ](\d\d)(?::(\d\d)(?::(\d\d)(?:[.,]\d+)?)?)?)?)?"
    r"(Z|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
_CYCLE = 400  # The calendar repeats after this many years, which `datetime` needs for BC.
EXACT = 2.0**53  # Past this, distinct whole numbers can be one float.
TEXTUAL: dict[Operator, Callable[[str, str], bool]] = {
    "contains": str.__contains__,
    "starts with": str.startswith,
    "ends with": str.endswith,
}
_NOWHERE = (math.nan, math.nan, False)


def place(text: str) -> tuple[float, float, bool]:
    """Give where a text starts and ends on the scale, and whether it is a number."""
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        end = number + 1 if number.is_integer() else number  # Beside a date, it is a year.
        return number, max(end, math.nextafter(number, math.inf)), True
    if match := _DATE.fullmatch(text):
        try:
            return *_date_span(match), False
        except ValueError:
            return _NOWHERE
    return _NOWHERE


def _date_span(match: re.Match[str]) -> tuple[float, float]:
    *parts, zone = match.groups()
    year, *rest = (int(part) for part in parts if part)
    if not rest:
        return (
            (float(year), year + 1.0) if len(parts[0].lstrip("+-")) == 4 else (math.nan, math.nan)
        )
    shift = year - year % _CYCLE - 2000
    month, day, hour, minute, second = rest + [1, 1, 0, 0, 0][len(rest) :]
    start = datetime(year - shift, month, day, hour, minute, second, tzinfo=UTC)
    if len(rest) == 1:
        end = (start + timedelta(31)).replace(day=1)
    else:
        if zone and len(rest) > 2:
            start -= datetime.fromisoformat(f"2000-01-01T00:00{zone}").utcoffset() or timedelta()
        end = start + timedelta(seconds=(86400, 3600, 60, 1)[len(rest) - 2])
    return _in_years(start) + shift, _in_years(end) + shift


def _in_years(moment: datetime) -> float:
    new_year = datetime(moment.year, 1, 1, tzinfo=UTC)
    return moment.year + (moment - new_year) / timedelta(366)


def overlaps(time: Time | None, other: Time) -> bool:
    """Tell whether two times are known to share a moment."""
    if time is None:
        return False
    (start, end), (other_start, other_end) = _time_span(time), _time_span(other)
    return start < other_end and other_start < end


def _time_span(time: Time) -> tuple[float, float]:
    start, end = time.start or time.end or "", time.end or time.start or ""
    return (
        -math.inf if start == OPEN else place(start)[0],
        math.inf if end == OPEN else place(end)[1],
    )


def bound_value(bound: str) -> Value:
    """Give a time's start or end the datatype of its precision."""
    if match := _DATE.fullmatch(bound):
        precision = sum(part is not None for part in match.groups()[1:4])
        return Value(bound, ("gYear", "gYearMonth", "date", "dateTime")[precision])
    return Value(bound, "integer")


@dataclass(frozen=True, slots=True)
class Readings:
    """What some nodes or numbers say, an array element for each."""

    start: Floats  # NaN for plain text.
    end: Floats
    is_number: Mask
    text: NDArray[np.object_]  # Case-folded.
    entity: NDArray[np.object_]  # An id, or None.

    @classmethod
    def of(cls, nodes: Sequence[Node]) -> Readings:
        start, end, is_number = np.array([place(n.label) for n in nodes], float).reshape(-1, 3).T
        text = np.array([node.label.casefold() for node in nodes], object)
        entity = np.array([n.id if isinstance(n, Entity) else None for n in nodes], object)
        return cls(start, end, is_number.astype(np.bool_), text, entity)

    def __getitem__(self, positions: Ints) -> Readings:
        return Readings(*(getattr(self, field.name)[positions] for field in fields(self)))

    def ranks(self, descending: bool) -> Ints:
        """Rank from 0, with equal ranks for ties. Plain text comes last in either direction."""
        plain = np.isnan(self.start)
        ranks, first = np.empty(len(plain), np.int64), 0
        for kind, keys in ((~plain, self.start), (plain, self.text)):
            levels, level = np.unique(keys[kind], return_inverse=True)
            ranks[kind] = first + (len(levels) - 1 - level if descending else level)
            first += len(levels)
        return ranks


def compare(left: Readings, operator: Operator, right: Readings) -> Mask:
    """Compare element by element."""
    if test := TEXTUAL.get(operator):
        return np.fromiter(map(test, left.text, right.text), np.bool_, len(left.text))
    plain = np.isnan(left.start)
    comparable = plain == np.isnan(right.start)
    before, after = _precedes(left, right, plain), _precedes(right, left, plain)
    if operator in ("=", "!="):
        equal = comparable & ~before & ~after
        huge = np.abs(left.start) >= EXACT
        equal[huge] &= left.text[huge] == right.text[huge]
        entities = left.entity.astype(np.bool_) & right.entity.astype(np.bool_)
        equal[entities] = left.entity[entities] == right.entity[entities]
        return np.asarray(equal == (operator == "="))
    outcomes = {"<": before, "<=": ~after, ">": after, ">=": ~before}
    return np.asarray(comparable & outcomes[operator])


def _precedes(left: Readings, right: Readings, plain: Mask) -> Mask:
    numbers = left.is_number & right.is_number
    precedes = np.where(numbers, left.start < right.start, left.end <= right.start)
    precedes[plain] = left.text[plain] < right.text[plain]
    return precedes
