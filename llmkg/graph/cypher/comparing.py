"""The rules of comparison (docs/plans.md) as Cypher expressions.

A text's reading is a list: a number, the parts of a date in UTC, or the text in one case. Cut to
the shorter of the two, Cypher compares such lists just as a plan should.
"""

import math
from dataclasses import dataclass

from llmkg.graph.cypher.layout import Quote
from llmkg.graph.cypher.syntax import literal
from llmkg.graph.facts import OPEN, Time
from llmkg.graph.plan import Operator
from llmkg.graph.store.comparing import EXACT, NUMBER, place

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
_SYMBOLS = {"!=": "<>", "contains": "CONTAINS", "starts with": "STARTS WITH"}


@dataclass(frozen=True, slots=True)
class Side:
    """One thing to compare, as expressions."""

    text: str
    scalar: str = ""  # Its whole reading, where that is known to be one number or one word.
    is_word: bool = False

    @classmethod
    def constant(cls, text: str, quote: Quote) -> "Side":
        start, _, is_number = place(text)
        if math.isnan(start):
            return cls(quote(text), quote(text.casefold()), is_word=True)
        return cls(quote(text), quote(start) if is_number and abs(start) < EXACT else "")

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
        return self.scalar or let("t", self.text, parsed)

    @property
    def sort_key(self) -> str:
        """Its reading, with a date at its first moment."""
        return let("r", self.reading, "r + [1, 1, 0, 0, 0][size(r) - 1..]")


def let(name: str, value: str, body: str) -> str:
    return f"[{name} IN [{value}] | {body}][0]"


def compared(left: Side, operator: Operator, right: Side) -> str:
    """Give a test that is null, and so fails, where a word is ordered against a number."""
    symbol = _SYMBOLS.get(operator, operator)
    by_word = operator in ("=", "!=") and (left.is_word or right.is_word)
    if by_word or operator in ("contains", "starts with"):
        return f"{left.folded} {symbol} {right.folded}"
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
