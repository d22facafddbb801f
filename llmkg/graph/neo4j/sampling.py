"""Some facts of a relation, which are remembered."""

from dataclasses import astuple
from typing import Any

from llmkg.graph.cypher.steps import Rows, Sort
from llmkg.graph.facts import Entity, Fact, Node, Time, Value
from llmkg.graph.neo4j.queries import READ
from llmkg.graph.neo4j.reading import Reader, sent
from llmkg.graph.plan import Step

WINDOW = 50_000  # A sample is spread over so many of a relation's first facts.


def sample(reader: Reader, relation: str, limit: int, edition: str) -> list[Fact]:
    def fetch() -> list[Any]:
        return [astuple(fact) for fact in _spread(reader, relation, limit)]

    rows = reader.notes.remember(f"sample {limit} {relation!a}", edition, fetch)
    return [
        Fact(
            _entity(head),
            relation,
            _node(tail),
            time and Time(*time),
            confidence,
            tuple((name, Value(*term) if isinstance(term, list) else term) for name, term in terms),
            source,
        )
        for head, _, tail, time, confidence, terms, source in rows
    ]


def _spread(reader: Reader, relation: str, limit: int) -> list[Fact]:
    """Pick at even intervals in the order of the names, as a store does in that of the ids."""
    writer, parameters = reader.writer()
    stepper, window = writer.stepper, f"WITH * LIMIT {parameters.add(max(WINDOW, limit))}"
    heads = stepper.heads(relation).then(window)
    edges = stepper.follow(heads, Step(relation), with_edge=True)
    ends, head = edges.ends.then(window), Rows([], edges.origin, Sort.NODES)
    order = ", ".join(stepper.side(rows.member, rows.sort).text for rows in (head, ends))
    clauses = [
        *ends.clauses,
        f"WITH * ORDER BY {order}",
        f"WITH collect([{edges.origin}, {edges.edge}, {ends.member}]) AS facts",
        "WITH facts, CASE WHEN size(facts) < $limit THEN size(facts) ELSE $limit END AS picks",
        "UNWIND [pick IN range(0, picks - 1) | facts[pick * size(facts) / picks]] AS fact",
    ]
    columns = {
        "head": sent("fact[0]", Sort.NODES),
        "edge": READ.edge("fact[1]"),
        "tail": sent("fact[2]", ends.sort),
    }
    rows = reader.read(writer.query(clauses, columns), parameters | {"limit": limit})
    return [reader.fact(reader.member(h), relation, reader.member(t), e) for h, e, t in rows]


def _entity(fields: list[Any]) -> Entity:
    id, label, aliases, types, *told = fields
    return Entity(id, label, tuple(aliases), tuple(types), *told)


def _node(fields: list[Any]) -> Node:
    return Value(*fields) if len(fields) == 3 else _entity(fields)
