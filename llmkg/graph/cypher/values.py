"""Values as Neo4j holds them, and back."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from neo4j.spatial import CartesianPoint, Point, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time

from llmkg.graph.facts import Value

Held = Any
"""A native value or, for one that Neo4j has no type for, the list of its three fields."""

POINT = "http://www.opengis.net/ont/geosparql#wktLiteral"
_SPARE_ZEROS = re.compile(r"\.0+(?!\d)|(?<=\.\d\d\d)(000)+(?!\d)")


def value_of(held: Held) -> Value:
    match held:
        case str():
            return Value(held)
        case bool():
            return Value(str(held).lower(), "boolean")
        case int():
            return Value(str(held), "integer")
        case float():
            plain = math.isfinite(held) and "e" not in repr(held)
            return Value(repr(held), "decimal" if plain else "double")
        case Point():
            return Value(f"SRID={held.srid};POINT({' '.join(map(repr, held))})", POINT)
        case Date() | DateTime() | Time() | Duration():
            name = type(held).__name__
            text = _SPARE_ZEROS.sub("", held.iso_format()).replace("+00:00", "Z")
            return Value(text, name[0].lower() + name[1:])
    return Value(*held)


def held_as(value: Value) -> Held:
    """Give the native form only if it reads back as the same value: 12.50 would lose its 0."""
    with suppress(KeyError, ValueError, OverflowError, TypeError):
        if value_of(native := _PARSERS[value.datatype](value.text)) == value:
            return native
    return [value.text, value.datatype, value.language]


def is_native(held: Held) -> bool:
    return not isinstance(held, list)


def _integer(text: str) -> int:
    int(text).to_bytes(8, signed=True)  # Overflows where Neo4j would.
    return int(text)


def _float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)  # NaN would not equal itself.
    return number


def _point(text: str) -> Point:
    srid, *coordinates = re.findall(r"[-+]?\d[\d.e+-]*", text)
    kind = WGS84Point if srid in ("4326", "4979") else CartesianPoint
    return kind(tuple(map(float, coordinates)))


_PARSERS: dict[str, Callable[[str], Held]] = {
    "string": str,
    "boolean": "true".__eq__,
    "integer": _integer,
    "decimal": _float,
    "double": _float,
    "date": Date.from_iso_format,
    "dateTime": lambda text: DateTime.from_iso_format(text.replace("Z", "+00:00")),
    "time": lambda text: Time.from_iso_format(text.replace("Z", "+00:00")),
    "duration": Duration.from_iso_format,
    POINT: _point,
}
