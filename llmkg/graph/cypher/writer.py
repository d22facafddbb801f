"""Compile a plan to Cypher.

Each set ends in a `WITH` that makes it distinct, so Cypher's rule that a path uses no edge twice
never applies. A variable is never used twice, so a subquery may stand anywhere.

Neo4j takes an aggregation in a subquery for one of the expression around it. So outside `WHERE`,
a subquery that may aggregate is always the whole of an item of `WITH` or `RETURN`.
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
    """What there is to compare: clauses that give a row for each item, or none for just one."""

    side: Side
    clauses: Sequence[str] = ()
    item: str = ""  # Null for a property that is missing, or a number that there is not.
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
                return Rows([f"MATCH ({node}:{identifier(type)})"], node, Sort.NODES, label=type)
            case Having(step):
                heads = self.stepper.heads(step.relation)
                if not step.inverse:
                    return heads
                return self._distinct(self.stepper.follow(heads, step.reversed(), False).ends)
            case Each():
                if not each:
                    raise InputError("Each stands only inside a Filter, Top, Aggregate or Table.")
                node = self.fresh("n")
                alias = f"WITH {each.member} AS {node}"
                return replace(each, clauses=[alias], member=node, weight="")
            case Follow():
                return self._distinct(self.edges(plan, each).ends, "count(*)" * ranked)
            case OnEdges():
                return self._distinct(self.carried(plan, each)[1], "count(*)" * ranked)
            case Combine("or", left, right):
                return self._united([self.rows(side, each, ranked) for side in (left, right)], each)
            case Combine("and", OfType() as type, right) if not isinstance(right, OfType):
                # Checking a label is quicker than reading all who have it. A type has no order.
                return replace(self.rows(Combine("and", right, type), each), weight="")
            case Combine(operator, left, right):
                if operator == "and" and uses_each(right) and not uses_each(left):
                    left, right = right, left
                kept = self.rows(left, each, ranked)
                stored = not any(isinstance(part, OnEdges | Each) for part in descend(left))
                inside = self.has(right, kept, each, stored)
                if operator == "except":
                    return kept.where(f"NOT ({inside})")
                label = right.type if isinstance(right, OfType) else kept.label
                return replace(kept.where(inside), label=label)
            case Filter(source, test):
                kept = self.rows(source, each, ranked)
                return kept.where(self.test(test, kept, or_null=True))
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
        if isinstance(plan.source, Start):
            origins = self.given(plan.source.terms)
        elif each and self._is_link(plan, each):
            origins = Rows([], each.member, each.sort)
        else:
            origins = self.rows(plan.source, each)
        with_edge = with_edge or bool(plan.during or plan.where)
        found = self.stepper.follow(origins, plan.step, with_edge, into)
        tests = [overlapping(found.edge, plan.during, self._quote)] if plan.during else []
        for test in plan.where:
            wanted = Side.constant(test.value.text, self._quote)
            if known := self.stepper.layout.qualifiers.get(test.name):
                held = Side.held(f"{found.edge}.{identifier(test.name)}", known)
                tests.append(compared(held, test.operator, wanted))
                continue
            term, terms = self.fresh("x"), self.stepper.qualifier(found.edge, test.name)
            passes = compared(self.stepper.side(term, self._on_edges), test.operator, wanted)
            tests.append(f"any({term} IN {terms} WHERE {passes})")
        if plan.to is not None:
            tests.append(self.has(plan.to, found.ends, each, stored=True))
        return replace(found, ends=found.ends.where(" AND ".join(tests))) if tests else found

    def carried(self, plan: OnEdges, each: Rows | None) -> tuple[Edges, Rows]:
        """Bind a row for each edge and each thing that it carries."""
        found, term = self.edges(plan.edges, each, with_edge=True), self.fresh("n")
        held, sort, known = f"{found.edge}._{plan.field}", Sort.VALUES, None
        if plan.field == "qualifier":
            terms, sort = self.stepper.qualifier(found.edge, plan.qualifier), self._on_edges
            known = self.stepper.layout.qualifiers.get(plan.qualifier)
        elif plan.field == "confidence":
            terms = f'[x IN [] + {held} | [toString(x), "double", ""]]'
        else:
            terms = f"[x IN [{bound_value(held)}] WHERE x IS NOT NULL]"
        clauses = [*found.ends.clauses, f"UNWIND {terms} AS {term}"]
        return found, Rows(clauses, term, sort, known=known)

    def has(self, plan: Nodes, rows: Rows, each: Rows | None, stored: bool) -> str:
        """Test that a member is in a set. Unless `stored`, it may be one that no fact ends in."""
        member = rows.member
        as_node = partial(rows.sort.choose, member, as_value="false")
        match plan:
            case Start(terms) if stored or Sort.VALUES not in rows.sort or not _split(terms)[1]:
                ids, values = _split(terms)
                tests = [as_node(self._among(member, ids, self._quote))] if ids else []
                if values and Sort.VALUES in rows.sort:
                    tests.append(one_of(member, values, self._quote))
                return either(tests)
            case OfType(type):
                return as_node(f"{member}:{identifier(type)}")
            case Having(step) if self._is_link(onward := Follow(Each(), step), rows):
                return self.test(Exists(onward), rows)
            case Follow(Start() | OfType() as source, step, None, (), None):
                if self._is_link(back := Follow(Each(), step.reversed(), to=source), rows):
                    return self.test(Exists(back), rows)
                if isinstance(source, Start) and (held := self.held(replace(back, to=None), rows)):
                    among = one_of(held.item, _split(source.terms)[1], self._quote)
                    return f"coalesce({among}, false)"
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
        if isinstance(plan, Count) and self._is_link(plan.source, each):
            assert isinstance(plan.source, Follow)
            ends = self.edges(plan.source, each).ends
            return [], block("COUNT", [*ends.clauses, f"RETURN DISTINCT {ends.member}"])

        def listed(each: Rows | None) -> str:
            clauses, total = self._total(plan, each)
            return block("COLLECT", [*clauses, f"RETURN {total}"])

        clauses, total = self._named(self._once(plan, listed, each))
        return clauses, f"{total}[0]"

    def value(self, plan: Number | Test) -> tuple[list[str], str]:
        """Give clauses, and then the result of a whole plan."""
        if isinstance(plan, Count | Aggregate):
            return self._total(plan, None)
        return self.number(plan) if isinstance(plan, Calculate) else ([], self.test(plan))

    def column(
        self,
        plan: Nodes | Number | Test,
        each: Rows,
        show: Callable[[Rows], str],
        ranked: bool = False,
    ) -> tuple[list[str], str]:
        """Give clauses, and then a table's cell. `show` gives a set's items."""
        if isinstance(plan, Number):
            return self.number(plan, each)
        if isinstance(plan, Test):
            return [], self.test(plan, each)
        rows = self.rows(plan, each, ranked)
        return [], block("COLLECT", [*rows.clauses, f"RETURN {show(rows)}"])

    def test(self, plan: Test, each: Rows | None = None, or_null: bool = False) -> str:
        """With `or_null` it may fail by being null, which suits a `WHERE`."""
        if each and not uses_each(plan):
            return self._once(plan, lambda each: self.test(plan), each)
        if isinstance(plan, Exists):
            if held := self.held(plan.source, each):
                return f"{held.item} IS NOT NULL"
            if isinstance(plan.source, Follow) and self._is_link(plan.source, each):
                return block("EXISTS", self.edges(plan.source, each).ends.clauses)
            return block("EXISTS", [*self.rows(plan.source, each).clauses, "RETURN true"])
        left, right, passes = self.comparison(plan, each)
        pairs = [*left.clauses, *right.clauses]
        if not pairs:
            return passes if or_null else f"coalesce({passes}, false)"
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
            clauses, number = self.number(plan, each)
            return Operand(Side.numeric(number), clauses, "" if isinstance(plan, Count) else number)
        if held := self.held(plan, each):
            return held
        own = each if uses_each(plan) else None
        # An `OnEdges` gives one item for each edge, so that equal amounts all count.
        rows = self.carried(plan, own)[1] if isinstance(plan, OnEdges) else self.rows(plan, own)
        if each and isinstance(plan, Each):
            clauses, item = [], each.member
        elif isinstance(plan, OnEdges) and self._is_link(plan.edges, each):
            clauses, item = rows.clauses, rows.member
        else:
            clauses, items = self._named(self._once(plan, lambda _: rows.listed, each))
            clauses.append(f"UNWIND {items} AS {(item := self.fresh('x'))}")
        if rows.known:
            return Operand(Side.held(item, rows.known), clauses, item, rows.sort)
        return Operand(self.stepper.side(item, rows.sort, rows.label), clauses, item, rows.sort)

    def held(self, plan: Nodes | Number | Test, each: Rows | None) -> Operand | None:
        """Read a plan that is just a property of the node in hand."""
        match plan, each:
            case Follow(Each(), step, None, (), None), Rows(member=node, sort=Sort.NODES):
                if known := self.stepper.single(step):
                    item = f"{node}.{identifier(step.relation)}"
                    return Operand(Side.held(item, known), (), item, Sort.VALUES)
        return None

    def _is_link(self, plan: Nodes, each: Rows | None) -> bool:
        """Tell whether a plan is one `MATCH` from the node in hand, which may stand anywhere."""
        match plan, each:
            case Follow(Each(), step, to=None | Start() | OfType()), Rows(sort=Sort.NODES):
                return self.stepper.is_link(step)
        return False

    @property
    def _on_edges(self) -> Sort:
        return Sort.BOTH if self.stepper.layout.loaded else Sort.VALUES

    def _total(self, plan: Count | Aggregate, each: Rows | None) -> tuple[list[str], str]:
        source = self.rows(plan.source, each)
        if isinstance(plan, Count):
            return source.clauses, "count(*)"
        terms, number = self.operand(plan.of, source), self.fresh("x")
        total = f"{_FUNCTIONS[plan.function]}({number})"
        if plan.function == "sum":  # Cypher's sum of nothing is 0.
            total = f"CASE WHEN count({number}) > 0 THEN {total} END"
        return [*source.clauses, *terms.clauses, f"WITH {terms.side.number} AS {number}"], total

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
            words_last = "" if keys.side.order else f"{key}[0] IS :: STRING, "
            return f"ORDER BY {words_last}{key}{' DESC' * plan.descending}"

        if keys.clauses and not isinstance(plan.key, Number):
            ranked = [*keys.clauses, f"RETURN {keys.side.sort_key} AS {own} {order(own)} LIMIT 1"]
            bound, best = self._named(block("COLLECT", ranked))
            rows = source.then(*bound, f"UNWIND {best} AS {key}")
        else:
            rows = source.then(*keys.clauses)
            rows = rows.where(f"{keys.item} IS NOT NULL") if keys.item else rows
            rows = rows.then(f"WITH {source.member}, {keys.side.sort_key} AS {key}")
        cut = "" if plan.limit is None else f" LIMIT {plan.limit:d}"
        rows = rows.then(f"WITH {key}, collect({source.member}) AS {tied} {order(key)}{cut}")
        if plan.limit == 1:
            return replace(rows.then(f"UNWIND {tied} AS {node}"), member=node, weight="")
        rows = rows.then(
            f"WITH collect({tied}) AS {ranks}", f"UNWIND range(0, size({ranks}) - 1) AS {place}"
        )
        if plan.limit is not None:
            ahead = f"reduce(ahead = 0, rank IN {ranks}[..{place}] | ahead + size(rank))"
            rows = rows.where(f"{ahead} < {plan.limit:d}")
        rows = rows.then(f"UNWIND {ranks}[{place}] AS {node}", f"WITH {node}, -{place} AS {weight}")
        return replace(rows, member=node, weight=weight)


def _split(terms: Sequence[Term]) -> tuple[list[str], list[object]]:
    distinct = dict.fromkeys(terms)
    ids = [term for term in distinct if not isinstance(term, Value)]
    return ids, [held_as(term) for term in distinct if isinstance(term, Value)]
