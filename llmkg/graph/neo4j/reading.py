"""Send compiled plans to a database, and read what comes back as nodes and facts."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from llmkg.graph.cypher.layout import Layout, Quote
from llmkg.graph.cypher.loaded import fact_of
from llmkg.graph.cypher.steps import Rows, Sort
from llmkg.graph.cypher.syntax import Parameters
from llmkg.graph.cypher.values import Held, value_of
from llmkg.graph.cypher.writer import Among, Writer
from llmkg.graph.facts import Entity, Fact, Node
from llmkg.graph.labels import entity_label
from llmkg.graph.neo4j.database import Database, Row
from llmkg.graph.neo4j.notes import Notes
from llmkg.graph.neo4j.queries import READ
from llmkg.graph.neo4j.survey import VECTOR

_TRUSTED = 5.0  # Seconds. Neo4j gives a deleted node's element id to another in time.
_MOST_TWINS = 1_000  # Nodes that no property tells apart all have one id.
_REMEMBERED = 10_000  # Nodes.


@dataclass(frozen=True, slots=True)
class Found:
    """A member as the database gave it."""

    node: Node
    place: str = ""  # A node's element id.

    @property
    def order(self) -> tuple[bool, str, str]:
        return isinstance(self.node, Entity), self.node.id, self.place


class Reader:
    def __init__(self, database: Database, layout: Layout, notes: Notes) -> None:
        self.database, self.layout, self.notes = database, layout, notes
        self._located: dict[str, tuple[float, list[Found]]] = {}

    def stream(
        self, query: str, values: Mapping[str, Any], patience: float = 1
    ) -> Iterator[Sequence[Row]]:
        shared = {"fields": self.layout.fields, "vector": VECTOR}
        return self.database.stream(query, {**shared, **values}, patience)

    def read(self, query: str, values: Mapping[str, Any]) -> list[Row]:
        return [row for rows in self.stream(query, values) for row in rows]

    def writer(self) -> tuple[Writer, Parameters]:
        """Start a query that goes straight to its first nodes, with or without an index."""

        def among(node: str, ids: Sequence[str], quote: Quote) -> str:
            places = [found.place for own in self.locate(ids).values() for found in own]
            return f"elementId({node}) IN {quote(places)}"

        parameters = Parameters()
        return Writer(self.layout, parameters.add, among), parameters

    def locate(self, ids: Sequence[str]) -> dict[str, list[Found]]:
        """Find the nodes that have some ids: one for each, unless their key is not unique."""
        now = time.monotonic()
        # An argument that was not UTF-8 holds surrogates, which no id has and Bolt cannot send.
        ids = [id for id in ids if id.encode(errors="ignore").decode() == id]
        known = {id: self._located.get(id, (-math.inf, [])) for id in ids}
        found = {id: own for id, (when, own) in known.items() if now < when + _TRUSTED}
        # Where they were last seen is tried first, since their key may have no index.
        fresh = self._matching(known.keys() - found, self._last_seen)
        fresh |= self._matching(known.keys() - found - fresh.keys(), self.layout.among)
        if len(self._located) > _REMEMBERED:
            self._located.clear()
        self._located |= {id: (now, own) for id, own in fresh.items()}
        return found | fresh

    def placed(
        self, nodes: Iterable[str], edges: Iterable[str]
    ) -> tuple[dict[str, Found], dict[str, Row]]:
        """Read the nodes and relationships that still have some element ids."""
        places = {"nodes": [*{*nodes}], "edges": [*{*edges}]}
        [(node_rows, edge_rows)] = self.read(READ.placed(), {"places": places})
        return {row[0]: self.entity(row) for row in node_rows}, {row[0]: row for row in edge_rows}

    def entity(self, row: Row) -> Found:
        place, labels, fields = row
        return Found(self.layout.entity(labels, fields), place)

    def member(self, held: Held) -> Found:
        if isinstance(held, dict):
            return self.entity(held["node"])
        if isinstance(held, list) and len(held) == 1:  # Only a qualifier names it.
            return Found(Entity(held[0], entity_label(held[0])))
        return Found(value_of(held))

    def fact(self, head: Found, relation: str, tail: Found, edge: Row | None) -> Fact:
        assert isinstance(head.node, Entity)
        properties = edge[1] if edge and edge[0] else []
        return fact_of(head.node, relation, tail.node, properties, self.layout.loaded)

    def _matching(self, ids: Set[str], among: Among) -> dict[str, list[Found]]:
        parameters, found = Parameters(most=len(ids) + _MOST_TWINS), defaultdict(list)
        if ids and (test := among("n", sorted(ids), parameters.add)) != "false":
            for (row,) in self.read(f"{READ.nodes(test)}LIMIT $most", parameters):
                if (each := self.entity(row)).node.id in ids:
                    found[each.node.id].append(each)
        return dict(found)

    def _last_seen(self, node: str, ids: Sequence[str], quote: Quote) -> str:
        places = sorted({*self.notes.places(ids)})
        return f"elementId({node}) IN {quote(places)}" if places else "false"


def sent(member: str, sort: Sort, spell: Callable[[str], str] = READ.node) -> str:
    """Give the expression by which a member comes back, for `Reader.member`."""
    # Taking it out of a map makes Cypher forget a type that it would otherwise object to.
    node = f"{{it: {member}}}.it" if sort == Sort.BOTH else member
    return sort.choose(member, f"{{node: {spell(node)}}}", member)


def columns_of(rows: Rows) -> dict[str, str]:
    return {"member": sent(rows.member, rows.sort), "weight": rows.weight or "0"}
