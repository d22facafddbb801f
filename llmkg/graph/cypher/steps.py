"""One hop in Cypher, whether relationships, properties or both carry its relation."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Flag, auto

from llmkg.graph.cypher.comparing import Side, let
from llmkg.graph.cypher.layout import ENTITY, VALUE, Layout, Property
from llmkg.graph.cypher.syntax import block, either, identifier, literal, union
from llmkg.graph.plan import Step

CAPTION = 1_000  # Characters of a value's text that its node is indexed by.


class Sort(Flag):
    """What a set may hold. Cypher checks types before it runs, so a query has to know."""

    NOTHING = 0
    NODES = auto()
    VALUES = auto()
    BOTH = NODES | VALUES

    def choose(self, member: str, as_node: str, as_value: str) -> str:
        """Give the expression that suits a member, asking what it is only if it may be either."""
        if self == Sort.BOTH:
            return f"CASE WHEN {member} IS :: NODE THEN {as_node} ELSE {as_value} END"
        return as_node if self == Sort.NODES else as_value


@dataclass(frozen=True, slots=True)
class Rows:
    """Clauses, and the variable that they leave with a member on each row."""

    clauses: list[str]
    member: str
    sort: Sort
    weight: str = ""  # A variable too, where the order is wanted. Heavier members come first.
    label: str | None = None  # One that every member is known to have.
    known: Property | None = None  # The property whose values these are, if all were seen.

    def then(self, *clauses: str) -> "Rows":
        return replace(self, clauses=[*self.clauses, *clauses])

    def where(self, test: str) -> "Rows":
        last = self.clauses[-1] if self.clauses else ""
        if last.startswith(("WHERE", "AND")):
            return self.then(f"AND {test}")
        is_open = last.startswith("MATCH") and " WHERE " not in last
        return self.then(f"WHERE {test}" if is_open else f"WITH * WHERE {test}")

    @property
    def listed(self) -> str:
        return block("COLLECT", [*self.clauses, f"RETURN {self.member}"])


@dataclass(frozen=True, slots=True)
class Edges:
    """A row for each fact that was followed."""

    ends: Rows
    origin: str
    origin_sort: Sort
    edge: str  # The relationship, which is null for a property.


@dataclass(frozen=True, slots=True)
class Stepper:
    layout: Layout
    fresh: Callable[[str], str]

    def reaches(self, step: Step) -> Sort:
        if step.inverse:
            return Sort.NODES
        sort = Sort.VALUES if step.relation in self.layout.holders else Sort.NOTHING
        if type := self.layout.types.get(step.relation):
            sort |= Sort.VALUES if type.to_values else Sort.NOTHING
            sort |= Sort.NODES if type.facts > type.to_values else Sort.NOTHING
        return sort

    def is_link(self, step: Step) -> bool:
        """Tell whether a step is just a relationship between nodes, and so one `MATCH`."""
        type, holders = self.layout.types.get(step.relation), self.layout.holders.get(step.relation)
        return bool(type and type.facts and not type.to_values and not holders)

    def single(self, step: Step) -> Property | None:
        """Describe the property that a step just reads, if no node has several values of it."""
        relation = step.relation
        own = [home.properties[relation] for home in self.layout.holders.get(relation, ())]
        regular = own and all(each.shapes for each in own) and not self._may_hold("n", relation)
        if not regular or step.inverse or relation in self.layout.types:
            return None
        datatypes = {datatype for each in own for datatype in each.datatypes}
        shapes = {shape for each in own for shape in each.shapes}
        return Property(datatypes=(*datatypes,), shapes=(*shapes,))

    def follow(self, source: Rows, step: Step, with_edge: bool, into: str = "") -> Edges:
        """`into` lists the element ids of the only nodes that matter at the end, as a hint."""
        name, origin, end = identifier(step.relation), source.member, self.fresh("n")
        edge = self.fresh("r") if with_edge else ""
        type, holders = self.layout.types.get(step.relation), self.layout.holders.get(step.relation)
        usable = source.sort & self.reaches(step.reversed())
        no_edge = [f"WITH *, null AS {edge}"] if edge else []
        only = {
            sort: [f"WITH * WHERE {negation}{origin} IS :: NODE"] * (source.sort == Sort.BOTH)
            for sort, negation in ((Sort.NODES, ""), (Sort.VALUES, "NOT "))
        }

        ways: list[list[str]] = []
        if type and Sort.NODES in usable:
            # With both ends bound, Neo4j goes from the one of lower degree.
            bound = [f"MATCH ({end}) WHERE elementId({end}) IN {into}", "WITH * SKIP 0"]
            bound *= bool(into) and not type.to_values
            along = self._along(origin, f"{edge}:{name}", end, step)
            ways.append([*only[Sort.NODES], *bound, *along])
        if type and type.to_values and Sort.VALUES in usable:
            stand_in = self.fresh("v")
            found = f"MATCH {self.stand_in(stand_in, origin)}"
            back = f"MATCH ({stand_in})<-[{edge}:{name}]-({end})"
            ways.append([*only[Sort.VALUES], found, back])
        if holders and not step.inverse and Sort.NODES in usable:
            guard = [f"WITH * WHERE {test}" for test in self._may_hold(origin, step.relation)]
            ways.append([*only[Sort.NODES], *guard, f"UNWIND [] + {origin}.{name} AS {end}"])
            ways[-1] += no_edge
        by_value = bool(holders) and step.inverse and Sort.VALUES in usable

        clauses = ways[0] if ways else [f"UNWIND [] AS {end}", *no_edge]
        if by_value or ways[1:]:
            origins = self.fresh("all")
            ways = [[f"UNWIND {origins} AS {origin}", *way] for way in ways]
            if by_value:
                ways.append([*self._holding(origins, origin, step.relation, end), *no_edge])
            returned = f"RETURN {', '.join(filter(None, [origin, edge, end]))}"
            joined = [union([[*way, returned] for way in ways], origins)] if ways[1:] else ways[0]
            clauses = [f"WITH collect({origin}) AS {origins}", *joined]
        ends = Rows([*source.clauses, *clauses], end, self.reaches(step), known=self.single(step))
        return Edges(ends, origin, usable, edge)

    def heads(self, relation: str) -> Rows:
        """Bind the heads of a relation."""
        node, name = self.fresh("n"), identifier(relation)
        ways = [[f"MATCH ({node})-[:{name}]->()"]] * (relation in self.layout.types)
        if holders := self.layout.holders.get(relation):
            labels = either([home.test(node) for home in holders])
            guards = "".join(f" AND {test}" for test in self._may_hold(node, relation))
            ways.append([f"MATCH ({node}) WHERE {labels} AND {node}.{name} <> []{guards}"])
        if ways[1:]:
            ways = [[union([[*way, f"RETURN {node}"] for way in ways])]]
        clauses = ways[0] if ways else [f"UNWIND [] AS {node}"]
        return Rows([*clauses, f"WITH DISTINCT {node}"], node, Sort.NODES)

    def is_stored(self, value: str) -> str:
        """Test that some fact ends in a value."""
        node, key = self.fresh("n"), self.fresh("k")
        tests = [
            f"EXISTS {{ MATCH ({node}) WHERE {home.test(node)} AND any({key} IN "
            f"{literal(sorted(home.relations))} WHERE {value} IN [] + {node}[{key}]) }}"
            for home in self.layout.homes
            if home.relations
        ]
        stand_in = [f"EXISTS {{ MATCH {self.stand_in(node, value)} }}"] * self.layout.loaded
        return either([*stand_in, *tests])

    def stand_in(self, node: str, value: str) -> str:
        """Match the node that stands for a value at the end of a relationship."""
        return f"({node}:{VALUE} {{text: {self.caption(value)}, value: {value}}})"

    def caption(self, value: str) -> str:
        return f"left({self.side(value, Sort.VALUES).text}, {CAPTION})"

    def side(self, member: str, sort: Sort, label: str | None = None) -> Side:
        """Give a member's text."""
        name = f"toStringOrNull({self.layout.name_of(member, label)})"
        # A list of one is also what `[] +` makes of a value that is not spelled as a list.
        text = f"toStringOrNull({f'([] + {member})[0]' if self.layout.loaded else member})"
        return Side(sort.choose(member, name, text))

    def qualifier(self, edge: str, name: str) -> str:
        """List what an edge carries under a name."""
        plain = f"coalesce([] + {edge}.{identifier(name)}, [])"
        if not self.layout.loaded:
            return plain
        node = self.fresh("n")
        entity = f"COLLECT {{ MATCH ({node}:{ENTITY} {{id: x[0]}}) RETURN {node} }}[0]"
        exact = let(
            "x", f"{edge}[k]", f"CASE WHEN {is_id('x')} THEN coalesce({entity}, x) ELSE x END"
        )
        listed = f"[k IN keys({edge}) WHERE k STARTS WITH {literal(exact_prefix(name))} | {exact}]"
        return f"coalesce(nullIf({listed}, []), {'[]' if name.startswith('_') else plain})"

    def _along(self, origin: str, edge: str, end: str, step: Step) -> list[str]:
        if step.inverse:
            return [f"MATCH ({origin})<-[{edge}]-({end})"]
        if not self.layout.types[step.relation].to_values:
            return [f"MATCH ({origin})-[{edge}]->({end})"]
        node = self.fresh("v")
        member = f"CASE WHEN {node}:{VALUE} THEN {node}.value ELSE {node} END"
        either_sort = Sort.NODES in self.reaches(step)
        return [
            f"MATCH ({origin})-[{edge}]->({node})",
            f"WITH *, {member if either_sort else f'{node}.value'} AS {end}",
        ]

    def _holding(self, values: str, value: str, relation: str, node: str) -> list[str]:
        holders, held = self.layout.holders[relation], f"{node}.{identifier(relation)}"
        tests = [either([home.test(node) for home in holders]), *self._may_hold(node, relation)]
        match = f"MATCH ({node}) WHERE {' AND '.join(tests)}"
        if any(home.properties[relation].lists for home in holders):
            return [match, f"UNWIND [] + {held} AS {value}", f"WITH * WHERE {value} IN {values}"]
        return [f"{match} AND {held} IN {values}", f"WITH *, {held} AS {value}"]

    def _may_hold(self, node: str, relation: str) -> list[str]:
        """Rule out the nodes for which the property is a name, or an embedding."""
        return [
            f"NOT {home.test(node)}"
            for home in self.layout.homes
            if relation in home.hidden and home not in self.layout.holders[relation]
        ]


def exact_prefix(qualifier: str) -> str:
    """Start the names of the properties that hold a qualifier's terms, one in each."""
    return f"_{json.dumps(qualifier)}"


def is_id(member: str) -> str:
    """Test for an entity that only a qualifier names, which is held as a list of its id."""
    return f"({member} IS :: LIST<ANY> AND size([] + {member}) = 1)"
