"""The numbers and dates in a question, spelled as a plan compares them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(rf"{name}|{name[:3]}t?\b\.?" for name in _MONTHS.split())
_DAY, _YEAR = r"(?P<{}>[0-3]?\d)(?:st|nd|rd|th)?\b", r"(?:1\d|20)\d\d"
_WRITTEN = re.compile(
    rf"\b(?:{_DAY.format('day')} (?:of )?)?(?P<month>{_MONTH})\b\.?(?: {_DAY.format('later_day')})?"
    rf"(?:(?:,| of)? (?P<year>{_YEAR})\b"
    rf"|(?= ?(?:and|to|or|through|until|-).*?\b(?P<next>{_YEAR})\b))"
)
_ISO = re.compile(r"\b\d{4}-(0[1-9]|1[0-2])(-[0-3]\d)?\b(?!-)")
_PART = re.compile(
    r"\b(?:(?P<place>first|second|third|fourth|last) (?P<part>quarter|half)|q(?P<quarter>[1-4]))"
    rf"(?: of| in|,)? (?P<year>{_YEAR})\b"
)
_DECADE = re.compile(r"(?<![\w.,])(?P<start>(?:1\d|20)?\d0)['\u2019]?s\b")
_CENTURY = re.compile(r"\b(?P<place>[12]?\d)(?:st|nd|rd|th)[ -]century\b")
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
_TENS = "thirty forty fifty sixty seventy eighty ninety"
_DECADES = {f"{name[:-1]}ies": 10 * n for n, name in enumerate(["twenty", *_TENS.split()], 2)}
NUMBER_WORDS = (
    {name: n for n, name in enumerate(_SMALL.split())}
    | {name: 10 * n for n, name in enumerate(_TENS.split(), 3)}
    | {
        f"{tens}{gap}{unit}": 10 * n + m
        for n, tens in enumerate(["twenty", *_TENS.split()], 2)
        for m, unit in enumerate(_SMALL.split()[1:10], 1)
        for gap in "- "
    }
    | {"once": 1, "twice": 2, "dozen": 12, "single": 1, "multiple": 1, "several": 1}
)
_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12}
_NUMBER = re.compile(
    r"(?:(?<![\w.,/])(?:(?<![a-z]-)|(?<=mid-|pre-)|(?<=post-))"
    r"(?P<digits>(?:(?<![^\s(])-)?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)"
    rf"|\b(?P<word>{'|'.join(sorted(NUMBER_WORDS, reverse=True))}"
    rf"|an?(?= (?:{'|'.join(_SCALES)})))\b)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})\b)?(?:(?P<percent> ?%| per ?cent\b)|(?![\d/]|[a-z]+\d))"
)
_POWERS = {
    "m meter metre": (2, 3, -3),
    "cm centimeter centimetre": (-2, 1),
    "km kilometer kilometre kg kilo kilogram": (3, -3),
    "tonne": (3,),
    "g gram mm mg": (-3, 3),
}
_UNITS = {unit: powers for units, powers in _POWERS.items() for unit in units.split()}
_UNIT = re.compile(rf" ?({'|'.join(_UNITS)})s?\b")


@dataclass(frozen=True, slots=True)
class Amount:
    span: range  # Of characters.
    text: str
    until: str = ""  # The last year or month of a period.
    converted: tuple[str, ...] = ()  # What it may be stored as, in another unit.
    in_words: bool = False  # "One" and "two" are often no amounts at all.


def amounts(question: str) -> list[Amount]:
    text = "".join(character.lower()[0] for character in question)
    found: list[Amount] = []
    for amount in (*_dates(text), *_periods(text), *_numbers(text)):
        if not any(overlap(amount.span, other.span) for other in found):
            found.append(amount)
    return sorted(found, key=lambda amount: amount.span.start)


def overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def overlaps(span: range, others: Iterable[range]) -> bool:
    return any(overlap(span, other) for other in others)


def _dates(text: str) -> Iterator[Amount]:
    for found in _ISO.finditer(text):
        yield Amount(range(*found.span()), found[0])
    for found in _WRITTEN.finditer(text):
        month = [name[:3] for name in _MONTHS.split()].index(found["month"][:3]) + 1
        day = found["day"] or found["later_day"]
        date = f"{found['year'] or found['next']}-{month:02}" + (f"-{int(day):02}" if day else "")
        yield Amount(range(*found.span()), date)


def _periods(text: str) -> Iterator[Amount]:
    for found in _PART.finditer(text):
        months = 6 if found["part"] == "half" else 3
        places = {"first": 1, "second": 2, "third": 3, "fourth": 4, "last": 12 // months}
        last = min(12, months * int(found["quarter"] or places[found["place"]]))
        opening, end = (f"{found['year']}-{month:02}" for month in (last - months + 1, last))
        yield Amount(range(*found.span()), opening, end)
    decades = [(found, int(found["start"])) for found in _DECADE.finditer(text)]
    decades += [(found, _DECADES[found[0]]) for found in re.finditer("|".join(_DECADES), text)]
    for found, start in decades:
        start += 0 if start >= 100 else 1900 if start >= 20 else 2000
        yield Amount(range(*found.span()), str(start), str(start + 9))
    for found in _CENTURY.finditer(text):
        start = 100 * (int(found["place"]) - 1)
        yield Amount(range(*found.span()), str(start), str(start + 99))


def _numbers(text: str) -> Iterator[Amount]:
    for found in _NUMBER.finditer(text):
        digits = (found["digits"] or "").replace(",", "")
        number = Decimal(digits or NUMBER_WORDS.get(found["word"], 1))
        number = number.scaleb(_SCALES.get(found["scale"], 0))
        unit = _UNIT.match(text, found.end())
        shifts = [-2] if found["percent"] else _UNITS[unit[1]] if unit else []
        whole, *converted = (f"{number.scaleb(shift).normalize():f}" for shift in (0, *shifts))
        in_words = not (digits or found["scale"])
        yield Amount(range(*found.span()), whole, "", tuple(converted), in_words)
