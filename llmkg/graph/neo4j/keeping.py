"""Keep a database's own relationships and properties exactly, so that they can be put back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from llmkg.errors import InputError
from llmkg.graph.cypher.values import Held, held_as, value_of
from llmkg.graph.facts import Triple, Value
from llmkg.graph.neo4j.queries import WRITE
from llmkg.graph.neo4j.reading import Reader
from llmkg.graph.neo4j.writing import places_of

Kept = dict[str, Any]


def keep(reader: Reader, triples: Sequence[Triple]) -> list[Kept]:
    """Refuse whatever would not come back as it was."""
    places, kept = (
        places_of(reader, [end for t in triples for end in t[::2] if isinstance(end, str)]),
        [],
    )
    keys = {name for home in reader.layout.homes for name in home.key}
    for head, relation, tail in triples:
        own: Kept = {"head": head, "relation": relation}
        if isinstance(tail, Value):
            [(held, is_linked)] = reader.read(WRITE.held(relation), {"head": places[head]})
            if is_linked or relation in keys:
                raise _inexact(head, relation)
            kept.append(own | {"held": _spelled(held, head, relation)})
        else:
            rows = reader.read(
                WRITE.between(relation), {"head": places[head], "tail": places[tail]}
            )
            each = [
                {key: _spelled(held, head, relation) for key, held in row.items()}
                for (row,) in rows
            ]
            kept.append(own | {"tail": tail, "relationships": each})
    return kept


def put_back(reader: Reader, kept: Sequence[Kept]) -> int:
    """A property that someone has set again in the meantime stays as it is."""
    places, statements = (
        places_of(reader, [own[end] for own in kept for end in own.keys() & {"head", "tail"}]),
        [],
    )
    for own in kept:
        values = {end: places[own[end]] for end in own.keys() & {"head", "tail"}}
        if "held" in own:
            statements.append(
                (WRITE.reset(own["relation"]), {**values, "held": _native(own["held"])})
            )
        else:
            rows = [
                {key: _native(held) for key, held in row.items()} for row in own["relationships"]
            ]
            statements.append((WRITE.relink(own["relation"]), {**values, "rows": rows}))
    return sum(count for [(count,)] in reader.database.write(statements))


def _spelled(held: Held, head: str, relation: str) -> Any:
    with suppress(TypeError, ValueError):
        own = (
            {"list": [*map(astuple, map(value_of, held))]}
            if isinstance(held, list)
            else astuple(value_of(held))
        )
        if repr(_native(own)) == repr(held):
            return own
    raise _inexact(head, relation)


def _native(spelled: Any) -> Held:
    return (
        [*map(_native, spelled["list"])] if isinstance(spelled, dict) else held_as(Value(*spelled))
    )


def _inexact(head: str, relation: str) -> InputError:
    return InputError(
        f"The {relation} of {head} could not be restored exactly, so nothing was changed. Name the "
        "other items by id, or use `llmkg remove`, which is for good."
    )
