"""The only ways by which names and values get into a query."""

import json
from typing import Any

from neo4j.spatial import Point
from neo4j.time import DateTime, Time

from llmkg.graph.cypher.values import Held, value_of

_SHORT = 80  # Characters of a subquery that stays on its line.


def identifier(name: str) -> str:
    """Quote a label, a type or a property. A plain word is never a keyword where these stand."""
    if name.isascii() and name.isidentifier():
        return name
    # Cypher decodes \\u escapes even between backticks, so a backslash is escaped as one too.
    escaped = name.replace("\\", "\\u005C").replace("\n", "\\u000A").replace("`", "``")
    return f"`{escaped}`"


def literal(held: Held) -> str:
    """Spell a value out, for a query that a person will paste."""
    match held:
        case str():
            # JSON's strings are Cypher's too, but for the early decoding of \\u.
            return json.dumps(held, ensure_ascii=False).replace("\\\\", "\\u005C\\u005C")
        case None | bool() | int() | float():
            return json.dumps(held).replace("e+", "e")
        case list():
            return f"[{', '.join(map(literal, held))}]"
        case Point():
            axes = "".join(f", {a}: {literal(at)}" for a, at in zip("xyz", held, strict=False))
            return f"point({{srid: {held.srid}{axes}}})"
    value = value_of(held)
    local = "local" if isinstance(held, DateTime | Time) and not held.tzinfo else ""
    return f"{local}{value.datatype.lower()}({literal(value.text)})"


class Parameters(dict[str, Any]):
    """Collects the values of a query that llmkg sends."""

    def add(self, held: Held) -> str:
        # Neo4j plans a query again for each size of a list, unless it is inside a map.
        self[name := f"p{len(self)}"] = {"all": held} if isinstance(held, list) else held
        return f"${name}.all" if isinstance(held, list) else f"${name}"


def block(opening: str, clauses: list[str]) -> str:
    if len(line := " ".join(clauses)) <= _SHORT and "\n" not in line:
        return f"{opening} {{ {line} }}"
    lines = "\n".join(clauses).replace("\n", "\n  ")
    return f"{opening} {{\n  {lines}\n}}"


def union(branches: list[list[str]], *imported: str) -> str:
    """Join subqueries that return the same variables. Inside an expression, `*` imports none."""
    lines = [line for branch in branches for line in ("UNION ALL", *branch)]
    return block(f"CALL ({', '.join(imported)})", lines[1:])


def either(conditions: list[str]) -> str:
    joined = " OR ".join(conditions) or "false"
    return f"({joined})" if conditions[1:] else joined
