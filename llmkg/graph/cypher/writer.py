"""Compile a plan to Cypher.

Each set ends in a `WITH` that makes it distinct, so Cypher's rule that a path uses no edge twice
never applies. A variable is never used twice, so a subquery may stand anywhere.

Neo4j takes an aggregation in a subquery for one of the expression around it. So outside `WHERE`,
a subquery is always the whole of an item of `WITH` or `RETURN`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from llmkg.errors import InputError
from llmkg.graph.cypher.comparing import Side, bound_value, compared, overlapping
from llmkg.graph.cypher.layout import Layout, Quote, one_of
from llmkg.graph.cypher.steps import Edges, Rows, Sort, Stepper, is_id
from llmkg.graph.cypher.syntax import block, either, identifier, union
from llmkg.graph.cypher.values import held_as
from llmkg.graph.facts import Term, Value
from llmkg.graph.plan import (
    Aggregate,
    Calculate,
    Combine,
    Compare,
    Count,
    Each,
    Exists,
    Filter,
    Follow,
    Having,
    Nodes,
    Number,
    OfType,
    OnEdges,
    Start,
    Test,
    Top,
    descend,
    uses_each,
)

Among = Callable[[str, Sequence[str], Quote], str]
"""Gives the test that a variable is one of the entities with these ids."""
_FUNCTIONS = {"sum": "sum", "average": "avg", "minimum": "min", "maximum": "max"}


@dataclass(frozen=True, slots=True)
class Operand:
    """What there is to compare: clauses that give a row for each item, or none for a constant."""

    side: Side
    clauses: Sequence[str] = ()
    item: str = ""
    sort: Sort = Sort.NOTHING


class Writer:
    """Writes one query. `each` is always the variable that `Each` stands for, if there is one."""

    def __init__(self, layout: Layout, quote: Quote, among: Among) -> None:
        self._quote, self._among, self._used = quote, among, Counter[str]()
        self._shared: dict[str, str] = {}
        self.stepper = Stepper(layout, self.fresh)

    def fresh(self, stem: str) -> str:
        self._used[stem] += 1
        return f"{stem}{self._used[stem]}"

    def query(
        self, clauses: Sequence[str], columns: dict[str, str], order: str = "", *outer: str
    ) -> str:
        """Finish a query. What its subqueries share, and any `outer` clauses, stay in scope."""
        named = [name if name == value else f"{value} AS {name}" for name, value in columns.items()]
        body = [*clauses, f"RETURN {', '.join(named)} {order}".strip()]
        opening = [*(f"WITH *, {value} AS {name}" for name, value in self._shared.items()), *outer]
        if opening and clauses:
            body = [block("CALL (*)", body), f"RETURN {', '.join(columns)}"]
        return "\n".join([*opening, *body])

    def rows(self, plan: Nodes, each: Rows | None = None, ranked: bool = False) -> Rows:
        match plan:
            case Start(terms):
                return self._stored(terms)
            case OfType(type):
                node = self.fresh("n")
                return Rows([f"MATCH ({node}:{identifier(type)})"], node, Sort.NODES)
            case Having(step):
                heads = self.stepper.heads(step.relation)
                if not step.inverse:
                    return heads
                return self._distinct(self.stepper.follow(heads, step.reversed(), False).ends)
            case Each():
                if not each:
                    raise InputError("Each stands only inside a Filter, Top, Aggregate or Table.")
                node = self.fresh("n")
                return Rows([f"WITH {each.member} AS {node}"], node, each.sort)
            case Follow():
                return self._distinct(self.edges(plan, each).ends, "count(*)" * ranked)
            case OnEdges():
                return self._distinct(self.carried(plan, each)[1], "count(*)" * ranked)
            case Combine("or", left, right):
                return self._united([self.rows(side, each, ranked) for side in (left, right)], each)
            case Combine(operator, left, right):
                if operator == "and" and uses_each(right) and not uses_each(left):
                    left, right = right, left
                kept = self.rows(left, each, ranked)
                stored = not any(isinstance(part, OnEdges | Each) for part in descend(left))
                inside = self.has(right, kept, each, stored)
                return kept.where(f"NOT ({inside})" if operator == "except" else inside)
            case Filter(source, test):
                kept = self.rows(source, each, ranked)
                return kept.where(self.test(test, kept))
            case Top():
                return self._top(plan, each)

    def given(self, terms: Sequence[Term]) -> Rows:
        """Bind terms, with no check that a value is in the graph."""
        ids, values = _split(terms)
        node, parts = self.fresh("n"), []
        if ids or not values:
            match = f"MATCH ({node}) WHERE {self._among(node, ids, self._quote)}"
            parts.append(Rows([match], node, Sort.NODES))
        if values:
            value = self.fresh("n") if ids else node
            parts.append(Rows([f"UNWIND {self._quote(values)} AS {value}"], value, Sort.VALUES))
        return self._united(parts) if parts[1:] else parts[0]

    def edges(
        self, plan: Follow, each: Rows | None, with_edge: bool = False, into: str = ""
    ) -> Edges:
        source = plan.source
        origins = self.given(source.terms) if isinstance(source, Start) else self.rows(source, each)
        with_edge = with_edge or bool(plan.during or plan.where)
        found = self.stepper.follow(origins, plan.step, with_edge, into)
        tests = [overlapping(found.edge, plan.during, self._quote)] if plan.during else []
        for test in plan.where:
            term, terms = self.fresh("x"), self.stepper.qualifier(found.edge, test.name)
            wanted = Side.constant(test.value.text, self._quote)
            passes = compared(self.stepper.side(term, self._on_edges), test.operator, wanted)
            tests.append(f"any({term} IN {terms} WHERE {passes})")
        if plan.to is not None:
            tests.append(self.has(plan.to, found.ends, each, stored=True))
        return replace(found, ends=found.ends.where(" AND ".join(tests))) if tests else found

    def carried(self, plan: OnEdges, each: Rows | None) -> tuple[Edges, Rows]:
        """Bind a row for each edge and each thing that it carries."""
        found, term = self.edges(plan.edges, each, with_edge=True), self.fresh("n")
        held, sort = f"{found.edge}._{plan.field}", Sort.VALUES
        if plan.field == "qualifier":
            terms, sort = self.stepper.qualifier(found.edge, plan.qualifier), self._on_edges
        elif plan.field == "confidence":
            terms = f'[x IN [] + {held} | [toString(x), "double", ""]]'
        else:
            terms = f"[x IN [{bound_value(held)}] WHERE x IS NOT NULL]"
        return found, Rows([*found.ends.clauses, f"UNWIND {terms} AS {term}"], term, sort)

    def has(self, plan: Nodes, rows: Rows, each: Rows | None, stored: bool) -> str:
        """Test that a member is in a set. Unless `stored`, it may be one that no fact ends in."""
        member = rows.member

        def as_node(test: str) -> str:
            if rows.sort == Sort.BOTH:
                return f"CASE WHEN {member} IS :: NODE THEN {test} ELSE false END"
            return test if rows.sort == Sort.NODES else "false"

        match plan:
            case Start(terms) if stored or Sort.VALUES not in rows.sort or not _split(terms)[1]:
                ids, values = _split(terms)
                tests = [as_node(self._among(member, ids, self._quote))] if ids else []
                if values and Sort.VALUES in rows.sort:
                    tests.append(one_of(member, values, self._quote))
                return either(tests)
            case OfType(type):
                return as_node(f"{member}:{identifier(type)}")
        return f"{member} IN {self._once(plan, lambda each: self.rows(plan, each).listed, each)}"

    def number(self, plan: Number | Value, each: Rows | None = None) -> tuple[list[str], str]:
        """Give clauses that keep the rows as they are, and then a number or null."""
        if isinstance(plan, Value):
            return [], Side(self._quote(plan.text)).number
        if isinstance(plan, Calculate):
            before, first = self.number(plan.left, each)
            after, second = self.number(plan.right, each)
            second = f"nullIf({second}, 0)" if plan.operator == "/" else second
            return [*before, *after], f"(toFloat({first}) {plan.operator} {second})"
        clauses, total = self._named(self._once(plan, partial(self._total, plan), each))
        return clauses, f"{total}[0]"

    def columns(
        self,
        plans: Sequence[Nodes | Number | Test],
        each: Rows | None,
        show: Callable[[Rows], str],
    ) -> tuple[list[str], list[str]]:
        """Give clauses, and then an expression for each plan. `show` gives a set's items."""
        clauses, cells = [], []
        for plan in plans:
            if isinstance(plan, Number):
                own, cell = self.number(plan, each)
                clauses += own
            elif isinstance(plan, Test):
                cell = self.test(plan, each)
            else:
                rows = self.rows(plan, each, ranked=True)
                cell = block("COLLECT", [*rows.clauses, f"RETURN {show(rows)}"])
            cells.append(cell)
        return clauses, cells

    def test(self, plan: Test, each: Rows | None = None) -> str:
        if each and not uses_each(plan):
            return self._once(plan, lambda each: self.test(plan), each)
        if isinstance(plan, Exists):
            return block("EXISTS", [*self.rows(plan.source, each).clauses, "RETURN true"])
        left, right, passes = self.comparison(plan, each)
        pairs = [*left.clauses, *right.clauses]
        if not pairs:
            return f"coalesce({passes}, false)"
        return block("EXISTS", [*pairs, f"WITH * WHERE {passes}", "RETURN true"])

    def comparison(self, plan: Compare, each: Rows | None) -> tuple[Operand, Operand, str]:
        """Give both sides, and the test for a pair of their items."""
        left, right = self.operand(plan.left, each), self.operand(plan.right, each)
        passes = compared(left.side, plan.operator, right.side)
        if plan.operator in ("=", "!=") and Sort.NODES in left.sort & right.sort:
            entities = [f"({side.item} IS :: NODE OR {is_id(side.item)})" for side in (left, right)]
            same = f"{left.item} {'=' if plan.operator == '=' else '<>'} {right.item}"
            by_id = f"CASE WHEN {' AND '.join(entities)} THEN {same} ELSE {passes} END"
            passes = same if left.sort == right.sort == Sort.NODES else by_id
        return left, right, passes

    def operand(self, plan: Nodes | Number | Value, each: Rows | None) -> Operand:
        if isinstance(plan, Value):
            return Operand(Side.constant(plan.text, self._quote))
        if isinstance(plan, Number):
            x = self.fresh("x")
            text = f"toString(CASE WHEN {x} = round({x}) THEN toInteger({x}) ELSE {x} END)"
            clauses, number = self.number(plan, each)
            return Operand(Side(text, f"toFloat({x})"), [*clauses, f"UNWIND [] + {number} AS {x}"])
        own = each if uses_each(plan) else None
        # An `OnEdges` gives one item for each edge, so that equal amounts all count.
        rows = self.carried(plan, own)[1] if isinstance(plan, OnEdges) else self.rows(plan, own)
        clauses, items = self._named(self._once(plan, lambda _: rows.listed, each))
        item = self.fresh("x")
        side = self.stepper.side(item, rows.sort)
        return Operand(side, [*clauses, f"UNWIND {items} AS {item}"], item, rows.sort)

    @property
    def _on_edges(self) -> Sort:
        return Sort.BOTH if self.stepper.layout.loaded else Sort.VALUES

    def _total(self, plan: Count | Aggregate, each: Rows | None) -> str:
        source = self.rows(plan.source, each)
        if isinstance(plan, Count):
            return block("COLLECT", [*source.clauses, "RETURN count(*)"])
        terms, number = self.operand(plan.of, source), self.fresh("x")
        total = f"CASE WHEN count({number}) > 0 THEN {_FUNCTIONS[plan.function]}({number}) END"
        clauses = [*source.clauses, *terms.clauses, f"WITH {terms.side.number} AS {number}"]
        return block("COLLECT", [*clauses, f"RETURN {total}"])

    def _named(self, subquery: str) -> tuple[list[str], str]:
        if subquery in self._shared:
            return [], subquery
        return [f"WITH *, {subquery} AS {(name := self.fresh('list'))}"], name

    def _once(
        self, plan: Nodes | Number | Test, write: Callable[[Rows | None], str], each: Rows | None
    ) -> str:
        """Move to the query's start what does not depend on the member in hand."""
        if uses_each(plan):
            return write(each)
        value = write(None)
        self._shared[name := self.fresh("shared")] = value
        return name

    def _stored(self, terms: Sequence[Term]) -> Rows:
        ids, values = _split(terms)
        if not values:
            return self.given(ids)
        rows = self.given([term for term in terms if isinstance(term, Value)])
        rows = rows.where(self.stepper.is_stored(rows.member))
        return self._united([self.given(ids), rows]) if ids else rows

    def _distinct(self, rows: Rows, weight: str = "") -> Rows:
        if not weight:
            return replace(rows.then(f"WITH DISTINCT {rows.member}"), weight="")
        name = self.fresh("w")
        return replace(rows.then(f"WITH {rows.member}, {weight} AS {name}"), weight=name)

    def _united(self, parts: Sequence[Rows], each: Rows | None = None) -> Rows:
        node = self.fresh("n")
        weight = self.fresh("w") if any(part.weight for part in parts) else ""
        branches = [[*part.clauses, f"RETURN {part.member} AS {node}"] for part in parts]
        for branch, part in zip(branches, parts, strict=True):
            branch[-1] += weight and f", {part.weight or 0} AS {weight}"
        imported = [*self._shared, *([each.member] if each else [])]
        joined = Rows([union(branches, *imported)], node, parts[0].sort | parts[1].sort)
        return self._distinct(joined, weight and f"sum({weight})")

    def _top(self, plan: Top, each: Rows | None) -> Rows:
        source = self.rows(plan.source, each)
        keys = self.operand(plan.key, source)
        own, key, tied, ranks, place, node, weight = map(
            self.fresh, ("key", "key", "tied", "ranks", "place", "n", "w")
        )

        def order(key: str) -> str:
            return f"ORDER BY {key}[0] IS :: STRING, {key}{' DESC' * plan.descending}"

        cut = "" if plan.limit is None else f" LIMIT {plan.limit:d}"
        ranked = [*keys.clauses, f"RETURN {keys.side.sort_key} AS {own} {order(own)} LIMIT 1"]
        bound, best = self._named(block("COLLECT", ranked))
        clauses = [
            *bound,
            f"UNWIND {best} AS {key}",
            f"WITH {key}, collect({source.member}) AS {tied} {order(key)}{cut}",
            f"WITH collect({tied}) AS {ranks}",
            f"UNWIND range(0, size({ranks}) - 1) AS {place}",
        ]
        if plan.limit is not None:
            ahead = f"reduce(ahead = 0, rank IN {ranks}[..{place}] | ahead + size(rank))"
            clauses.append(f"WITH * WHERE {ahead} < {plan.limit:d}")
        clauses += [f"UNWIND {ranks}[{place}] AS {node}", f"WITH {node}, -{place} AS {weight}"]
        return Rows([*source.clauses, *clauses], node, source.sort, weight)


def _split(terms: Sequence[Term]) -> tuple[list[str], list[object]]:
    distinct = dict.fromkeys(terms)
    ids = [term for term in distinct if not isinstance(term, Value)]
    return ids, [held_as(term) for term in distinct if isinstance(term, Value)]
