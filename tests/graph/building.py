"""Short ways to write graphs and plans in tests."""

import json
from typing import NamedTuple

import polars as pl

from llmkg.graph.batch import ENTITIES, FACTS, RELATIONS, Batch
from llmkg.graph.facts import Term, Time, Value, term_of
from llmkg.graph.plan import Each, Follow, Start, Step


class Edge(NamedTuple):
    head: str
    relation: str
    tail: Term
    time: Time | None = None
    qualifiers: tuple = ()
    confidence: float | None = None
    source: str = ""


def edge_of(fact):
    ends = fact.head.id, fact.relation, term_of(fact.tail)
    return Edge(*ends, fact.time, fact.qualifiers, fact.confidence, fact.source)


def batch(*edges, entities=(), relations=()):
    """Make a batch from tuples with the fields of `Edge`, and from dicts of descriptions."""
    return Batch(
        pl.DataFrame([_row(Edge(*edge)) for edge in edges], FACTS),
        pl.DataFrame(list(entities), ENTITIES),
        pl.DataFrame(list(relations), RELATIONS),
    )


def _row(edge):
    qualifiers = [[name, *_spelled(term)] for name, term in edge.qualifiers]
    return {
        **edge._asdict(),
        **dict(zip(("tail", "datatype"), _spelled(edge.tail), strict=True)),
        "language": getattr(edge.tail, "language", None) or None,
        "start": edge.time and edge.time.start,
        "end": edge.time and edge.time.end,
        "qualifiers": json.dumps(qualifiers, separators=(",", ":")) if qualifiers else None,
        "source": edge.source or None,
    }


def _spelled(term):
    return (term.text, term.datatype) if isinstance(term, Value) else (term, None)


def path(source, *relations, **conditions):
    """Follow relations from a plan or a term; "~name" goes backwards. Conditions are the last's."""
    plan = Start((source,)) if isinstance(source, str | Value) else source
    for place, relation in enumerate(relations, 1):
        step = Step(relation.removeprefix("~"), relation.startswith("~"))
        plan = Follow(plan, step, **(conditions if place == len(relations) else {}))
    return plan


def its(*relations, **conditions):
    return path(Each(), *relations, **conditions)


def ids(graph, plan):
    return [node.id for node in graph.run(plan).nodes]


def all_edges(graph):
    facts = (graph.sample(relation.id, relation.facts) for relation in graph.relations())
    return [edge_of(fact) for sample in facts for fact in sample]
