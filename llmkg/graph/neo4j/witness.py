"""What a database tells the tracer of evidence.

The tracer asks about one node at a time. Nodes that came back together are asked about together,
so a path costs two queries for each hop: one for where its facts are, and a fixed one to read them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from llmkg.graph.cypher.steps import Rows, Sort
from llmkg.graph.cypher.syntax import Parameters
from llmkg.graph.cypher.values import held_as
from llmkg.graph.cypher.writer import Writer
from llmkg.graph.evidence import patience
from llmkg.graph.facts import Fact, Value
from llmkg.graph.neo4j.database import Row
from llmkg.graph.neo4j.queries import READ
from llmkg.graph.neo4j.reading import Found, Reader, columns_of, sent
from llmkg.graph.neo4j.running import ordered
from llmkg.graph.plan import Compare, Each, Follow, Nodes, OnEdges, Start, uses_each

Arrival = tuple[Found, tuple[str, Fact], Found]


class DatabaseWitness:
    def __init__(self, reader: Reader, limit: int, known: dict[Nodes, list[Found]]) -> None:
        """`known` has results that are in order already."""
        self._reader, self._enough, self._most = reader, limit + 1, patience(limit) + 1
        self._ranked: dict[tuple[Nodes, Found | None], list[Found]] = {
            (plan, None): found for plan, found in known.items()
        }
        self._company: dict[Found, Sequence[Found]] = {}
        self._arrivals: dict[tuple[Nodes, Found | None, Found], tuple[list[Arrival], bool]] = {}
        self._inside: dict[tuple[Nodes, Found | None, Found], bool] = {}

    def ranked(self, plan: Nodes, member: Found | None) -> Iterator[Found]:
        """Of a set too large to trace, and not run before, any members serve."""
        if (found := self._ranked.get((plan, member))) is None:
            writer, parameters, each = self._about(plan, member)
            rows = writer.rows(plan, each, ranked=not _is_one_hop(plan))
            cut = f"WITH * {rows.weight and f'ORDER BY {rows.weight} DESC'} LIMIT $most"
            query = _query(writer, each, [*rows.clauses, cut], columns_of(rows))
            sent = self._reader.read(query, parameters | {"most": self._most})
            found = self._ranked[plan, member] = [each for each, _ in ordered(self._reader, sent)]
        remaining = iter(found)
        while some := [*islice(remaining, self._enough)]:
            yield from self._together(some)

    def has(self, plan: Nodes, member: Found | None, node: Found) -> bool:
        if (plan, member, node) not in self._inside:
            company = self._company.get(node, [node])
            writer, parameters, each = self._about(plan, member)
            rows = writer.rows(plan, each)
            rows = rows.where(_among(rows, company, parameters))
            query = _query(writer, each, rows.clauses, columns_of(rows))
            inside = {self._reader.member(row[0]) for row in self._reader.read(query, parameters)}
            self._inside |= {(plan, member, other): other in inside for other in company}
        return self._inside[plan, member, node]

    def arrivals(
        self, plan: Follow | OnEdges, member: Found | None, node: Found
    ) -> Iterator[Arrival]:
        if (plan, member, node) not in self._arrivals:
            self._fetch(plan, member, self._company.get(node, [node]))
        some, whole = self._arrivals[plan, member, node]
        yield from some
        if not whole:
            self._fetch(plan, member, [node])
            yield from (each for each in self._arrivals[plan, member, node][0] if each not in some)

    def pairs(
        self, plan: Compare, member: Found | None
    ) -> Iterator[tuple[Found | None, Found | None]]:
        writer, parameters, each = self._about(plan, member)
        left, right, passes = writer.comparison(plan, each)
        clauses = [*left.clauses, *right.clauses, f"WITH * WHERE {passes} WITH * LIMIT $most"]
        columns = {
            name: sent(side.item, side.sort) if side.sort else "null"
            for name, side in (("one", left), ("other", right))
        }
        query = _query(writer, each, ["WITH 0 AS nothing", *clauses], columns)
        for row in self._reader.read(query, parameters | {"most": self._most}):
            one, other = (None if held is None else self._reader.member(held) for held in row)
            yield one, other

    def facts(self, edges: Sequence[tuple[str, Fact]]) -> list[Fact]:
        return [fact for _, fact in edges]

    def _fetch(self, plan: Follow | OnEdges, member: Found | None, nodes: Sequence[Found]) -> None:
        writer, parameters, each = self._about(plan, member)
        if isinstance(plan, OnEdges):
            (edges, reached), step = writer.carried(plan, each), plan.edges.step
        else:
            few = isinstance(plan.source, Start | Each)
            into = parameters.add([node.place for node in nodes]) if few else ""
            edges, step = writer.edges(plan, each, True, into), plan.step
            reached = edges.ends
        quota = 2 + 2 * self._enough // len(nodes)
        parts = [
            sent("way[0]", edges.origin_sort, READ.place),
            READ.place("way[1]"),
            sent("way[2]", edges.ends.sort, READ.place),
            sent(reached.member, reached.sort, READ.place),
        ]
        clauses = [
            *reached.where(_among(reached, nodes, parameters)).clauses,
            f"WITH {reached.member}, collect([{edges.origin}, {edges.edge}, {edges.ends.member}])"
            f"[..{parameters.add(quota)}] AS ways",
        ]
        query = _query(writer, each, clauses, {"arrivals": f"[way IN ways | [{', '.join(parts)}]]"})
        placed = [way for (ways,) in self._reader.read(query, parameters) for way in ways]
        found: dict[Found, list[Arrival]] = defaultdict(list)
        for edge, (near, far, node) in self._read(placed):
            head, tail = (far, near) if step.inverse else (near, far)
            fact = self._reader.fact(head, step.relation, tail, edge)
            found[node].append((near, (edge[0] if edge else head.place, fact), far))
        for node in nodes:
            own = sorted(found[node], key=lambda way: (way[0].order, str(way[1][1])))
            self._arrivals[plan, member, node] = own, len(own) < quota or not nodes[1:]
        ways = [way for node in nodes for way in self._arrivals[plan, member, node][0]]
        self._together([*dict.fromkeys(far for *_, far in ways if far not in self._company)])
        self._together([*dict.fromkeys(near for near, *_ in ways)])

    def _read(self, ways: Sequence[Row]) -> Iterator[tuple[Row | None, list[Found]]]:
        """Read what stands at the places of some ways. Any that was deleted since is left out."""
        places = [held["node"] for way in ways for held in way if isinstance(held, dict)]
        nodes, edges = self._reader.placed(places, (way[1] for way in ways if way[1]))
        for origin, edge, *others in ways:
            with suppress(KeyError):
                members = [
                    nodes[held["node"]] if isinstance(held, dict) else self._reader.member(held)
                    for held in (origin, *others)
                ]
                yield edge and edges[edge], members

    def _together(self, nodes: Sequence[Found]) -> Sequence[Found]:
        self._company |= dict.fromkeys(nodes, nodes)
        return nodes

    def _about(
        self, plan: Nodes | Compare, member: Found | None
    ) -> tuple[Writer, Parameters, Rows | None]:
        writer, parameters = self._reader.writer()
        if member is None or not uses_each(plan):
            return writer, parameters, None
        if member.place:
            match = f"MATCH (each) WHERE elementId(each) = {parameters.add(member.place)}"
            return writer, parameters, Rows([match], "each", Sort.NODES)
        given = f"UNWIND [{parameters.add(_held(member))}] AS each"
        return writer, parameters, Rows([given], "each", Sort.VALUES)


def _query(writer: Writer, each: Rows | None, clauses: list[str], columns: dict[str, str]) -> str:
    return writer.query(clauses, columns, "", *(each.clauses if each else ()))


def _among(rows: Rows, nodes: Sequence[Found], parameters: Parameters) -> str:
    places = parameters.add([node.place for node in nodes if node.place])
    values = parameters.add([_held(node) for node in nodes if not node.place])
    as_node, as_value = f"elementId({rows.member}) IN {places}", f"{rows.member} IN {values}"
    return rows.sort.choose(rows.member, as_node, as_value)


def _held(found: Found) -> object:
    return held_as(found.node) if isinstance(found.node, Value) else [found.node.id]


def _is_one_hop(plan: Nodes) -> bool:
    return isinstance(plan, Follow) and isinstance(plan.source, Start) and not plan.source.terms[1:]
