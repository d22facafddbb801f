"""The rules of comparison (docs/plans.md) as Cypher expressions.

A text's reading is a list: a number, the parts of a date in UTC, or the text in one case. Cut to
the shorter of the two, Cypher compares such lists just as a plan should. A property whose
values all have one shape needs none of that, and is compared as a person would write it.
"""

import math
import re
from calendar import monthrange
from collections.abc import Collection
from dataclasses import dataclass

from neo4j.time import Date

from llmkg.graph.cypher.layout import Property, Quote
from llmkg.graph.cypher.syntax import literal
from llmkg.graph.facts import OPEN, Time
from llmkg.graph.plan import Operator
from llmkg.graph.store.comparing import EXACT, NUMBER, TEXTUAL, place

_LEAP_YEAR = "(([02468][048]|[13579][26])00|[0-9]{2}(0[48]|[2468][048]|[13579][26]))"
_MONTH = "[0-9]{4}-(0[1-9]|1[0-2])"
# Cypher has no way to try a date, so only real days may reach `datetime`.
_DAY = (
    f"({_MONTH}-(0[1-9]|1[0-9]|2[0-8])|[0-9]{{4}}-(0[13-9]|1[0-2])-(29|30)"
    f"|[0-9]{{4}}-(0[13578]|1[02])-31|{_LEAP_YEAR}-02-29)"
)
_CLOCK = "[T ]([01][0-9]|2[0-3])(:[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?)?"
_ZONE = r"(Z|[+-](0[0-9]|1[0-7])(:?[0-5][0-9])?)?(\[[A-Za-z_/+0-9-]+\])?"
_DATE = f"[+-]?([0-9]{{4}}|{_MONTH}|{_DAY}({_CLOCK}{_ZONE})?)"
_PRECISIONS = [".?[0-9]{4}" + "[-T :][0-9]{2}" * parts + ".*" for parts in range(6)]
_BOUNDS = (("start", "end"), ("end", "start"))  # Each stands in for the other if that is unknown.
_NATIVE_NUMBERS = {"integer", "decimal", "double"}
SHAPES = {
    # Only those that a float holds exactly, which NaN and long codes are not.
    "number": "-?((0|[1-9][0-9]{0,14})([.][0-9]+)?|[1-9]([.][0-9]+)?[eE](-[0-9]+|[0-9]|1[0-4]))",
    "date": f"{_DAY}({_CLOCK}Z?)?",
    "irregular": f"{NUMBER}|{_DATE}",
    "word": "(?s).*",
}
"""A value has the first shape whose pattern its text fits."""


@dataclass(frozen=True, slots=True)
class Side:
    """One thing to compare, as expressions."""

    text: str
    scalar: str = ""  # Its whole reading, where that is known to be one number or one word.
    is_word: bool = False
    order: str = ""  # What sorts it among the values of its property, if they have one shape.
    day: str = ""  # Its day in UTC, where it is known to be a date.
    days: tuple[str, ...] = ()  # A constant day, or the first and last of a year or month.

    @classmethod
    def constant(cls, text: str, quote: Quote) -> "Side":
        start, _, is_number = place(text)
        if math.isnan(start):
            return cls(quote(text), quote(text.casefold()), is_word=True)
        number = start if start % 1 else int(start)
        scalar = quote(number) if is_number and abs(start) < EXACT else ""
        return cls(quote(text), scalar, days=tuple(map(quote, _days(text))))

    @classmethod
    def numeric(cls, number: str) -> "Side":
        text = let("t", number, "toString(CASE WHEN t = round(t) THEN toInteger(t) ELSE t END)")
        return cls(text, number, order=number)

    @classmethod
    def held(cls, value: str, property: Property) -> "Side":
        """Read a value of a property, as directly as what is known of them all allows."""
        text = value if property.datatypes == ("string",) else f"toStringOrNull({value})"
        match property.shapes:
            case ("number",):
                native = _NATIVE_NUMBERS.issuperset(property.datatypes)
                number = value if native else f"toFloat({value})"
                return cls(text, number, order=number)
            case ("date",) if property.datatypes == ("date",):
                return cls(text, order=value, day=value)
            case ("date",):
                seconds = f'datetime(replace({text}, " ", "T")).epochSeconds'
                return cls(text, order=seconds, day=f"date(left({text}, 10))")
            case ("word",):
                folded = cls(text).folded
                return cls(text, folded, is_word=True, order=folded)
        return cls(text)

    @property
    def folded(self) -> str:
        return self.scalar if self.is_word else f"toLower(toUpper({self.text}))"

    @property
    def reading(self) -> str:
        if self.scalar:
            return f"[{self.scalar}]"
        moment = 'datetime({datetime: datetime(replace(t, " ", "T")), timezone: "Z"})'
        parts = let("d", moment, "[d.year, d.month, d.day, d.hour, d.minute, d.second]")
        precision = f"size([p IN {literal(_PRECISIONS)} WHERE t =~ p])"
        # Past the precision of a float, only their digits tell numbers apart.
        digits = f"[huge IN [t] WHERE abs(toFloat(t)) >= {EXACT:.0f}]"
        return let(
            "t",
            self.text,
            f"CASE WHEN t =~ {literal(NUMBER)} THEN [toFloat(t)] + {digits}"
            f" WHEN t =~ {literal(_DATE)} THEN {parts}[..{precision}]"
            f" ELSE [{Side('t').folded}] END",
        )

    @property
    def number(self) -> str:
        parsed = f"CASE WHEN t =~ {literal(NUMBER)} THEN toFloat(t) END"
        return self.scalar if self.scalar and not self.is_word else let("t", self.text, parsed)

    @property
    def sort_key(self) -> str:
        """Its reading, with a date at its first moment."""
        return self.order or let("r", self.reading, "r + [1, 1, 0, 0, 0][size(r) - 1..]")


def shape_of(text: str) -> str:
    return next(shape for shape, pattern in SHAPES.items() if re.fullmatch(pattern, text))


def is_amount(shapes: Collection[str]) -> bool:
    """Tell whether a property holds only numbers and dates, which name nothing."""
    return bool(shapes) and {"number", "date"}.issuperset(shapes)


def let(name: str, value: str, body: str) -> str:
    return f"[{name} IN [{value}] | {body}][0]"


def compared(left: Side, operator: Operator, right: Side) -> str:
    """Give a test that is null, and so fails, where a word is ordered against a number."""
    symbol = "<>" if operator == "!=" else operator.upper()
    by_word = operator in ("=", "!=") and (left.is_word or right.is_word)
    if by_word or operator in TEXTUAL:
        return f"{left.folded} {symbol} {right.folded}"
    if left.day and right.days:
        first, last = right.days[0], right.days[-1]
        within = f"{first} <= {left.day} <= {last}" if first != last else f"{left.day} = {first}"
        ordered = f"{left.day} {symbol} {first if operator in ('<', '>=') else last}"
        return {"=": within, "!=": f"NOT {within}"}.get(operator, ordered)
    if left.scalar or right.scalar:
        first, second = (side.scalar or f"{side.reading}[0]" for side in (left, right))
        return f"{first} {symbol} {second}"
    return let("a", left.reading, let("b", right.reading, f"a[..size(b)] {symbol} b[..size(a)]"))


def overlapping(edge: str, time: Time, quote: Quote) -> str:
    start, end = (f"coalesce({edge}._{a}, {edge}._{b})" for a, b in _BOUNDS)
    first, last = (getattr(time, a) or getattr(time, b) for a, b in _BOUNDS)
    tests = [f"{start} IS NOT NULL"]
    pairs: list[tuple[str, Operator, str]] = [(start, "<=", last), (end, ">=", first)]
    for own, operator, other in pairs:
        if other != OPEN:
            inside = compared(Side(own), operator, Side.constant(other, quote))
            tests.append(f"({own} = {literal(OPEN)} OR {inside})")
    return " AND ".join(tests)


def bound_value(bound: str) -> str:
    """Give a time's start or end the datatype of its precision."""
    return (
        f'CASE WHEN {bound} =~ "[+-]?[0-9]{{4}}" THEN [{bound}, "gYear", ""]'
        f' WHEN {bound} =~ "[+-]?{_MONTH}" THEN [{bound}, "gYearMonth", ""]'
        f' WHEN {bound} =~ "{_DAY}" THEN date({bound})'
        f' WHEN {bound} CONTAINS "T" THEN [{bound}, "dateTime", ""]'
        f' WHEN {bound} =~ ".+-.+" THEN [{bound}, "date", ""]'
        f" ELSE toInteger({bound}) END"
    )


def _days(text: str) -> tuple[Date, ...]:
    if not re.fullmatch(f"(?!0000)([0-9]{{4}}|{_MONTH}|{_DAY})", text):
        return ()
    year, *rest = map(int, text.split("-"))
    if rest[1:]:
        return (Date(year, *rest),)
    first, last = (rest[0], rest[0]) if rest else (1, 12)
    return Date(year, first, 1), Date(year, last, monthrange(year, last)[1])
