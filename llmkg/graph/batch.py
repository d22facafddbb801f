"""The columns in which readers hand a graph to a store."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from llmkg.graph.facts import Triple, Value

FACTS = pl.Schema(
    {
        "head": pl.String,
        "relation": pl.String,
        "tail": pl.String,  # An entity's id or, with a datatype, a value's text.
        "datatype": pl.String,
        "language": pl.String,
        "start": pl.String,  # As in `Time`; a point has both.
        "end": pl.String,
        "confidence": pl.Float64,
        "qualifiers": pl.String,  # Compact JSON: sorted [name, text, datatype or null] triples.
        "source": pl.String,
    }
)
ENTITIES = pl.Schema(
    {
        "id": pl.String(),
        "label": pl.String(),
        "aliases": pl.List(pl.String()),
        "types": pl.List(pl.String()),
        "description": pl.String(),
        "image": pl.String(),
    }
)
RELATIONS = pl.Schema({"id": pl.String, "label": pl.String, "description": pl.String})


@dataclass(frozen=True, slots=True)
class Batch:
    """Part of a graph. A column that would be wholly null may be left out, and rows may repeat.

    An entity or a relation needs a row only where there is something to say about it.
    """

    facts: pl.DataFrame = field(default_factory=FACTS.to_frame)
    entities: pl.DataFrame = field(default_factory=ENTITIES.to_frame)
    relations: pl.DataFrame = field(default_factory=RELATIONS.to_frame)


def frame_of(triples: Iterable[Triple]) -> pl.DataFrame:
    rows = [
        {"head": head, "relation": relation, "tail": tail}
        | (
            {"tail": tail.text, "datatype": tail.datatype, "language": tail.language or None}
            if isinstance(tail, Value)
            else {}
        )
        for head, relation, tail in triples
    ]
    return pl.DataFrame(rows, FACTS)


def triples_of(facts: pl.DataFrame) -> list[Triple]:
    rows = facts.select("head", "relation", "tail", "datatype", "language")
    return [
        (head, relation, Value(tail, datatype, language or "") if datatype else tail)
        for head, relation, tail, datatype, language in rows.iter_rows()
    ]
