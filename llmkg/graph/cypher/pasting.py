"""A plan as a query that a person can paste into Neo4j Browser."""

from llmkg.graph.cypher.layout import Layout
from llmkg.graph.cypher.steps import Rows, Sort
from llmkg.graph.cypher.syntax import literal
from llmkg.graph.cypher.writer import Writer
from llmkg.graph.plan import Count, Number, Plan, Table, Test


def cypher(plan: Plan, layout: Layout) -> str:
    """Give a query whose column `answer` has each answer's name, or the number or the verdict."""
    writer = Writer(layout, literal, layout.among)

    def shown(rows: Rows) -> str:
        name, value = layout.name_of(rows.member), rows.member
        value = f"([] + {value})[0]" if layout.loaded else value
        either = f"CASE WHEN {rows.member} IS :: NODE THEN {name} ELSE {value} END"
        return {Sort.NODES: name, Sort.BOTH: either}.get(rows.sort, value)

    if isinstance(plan, Count):
        return writer.query(writer.rows(plan.source).clauses, {"answer": "count(*)"})
    if isinstance(plan, Number | Test):
        clauses, [cell] = writer.columns([plan], None, shown)
        return writer.query(clauses, {"answer": cell})
    rows = writer.rows(plan.source if isinstance(plan, Table) else plan)
    columns = {"answer": shown(rows)}
    if layout.loaded and rows.sort == Sort.NODES:
        columns["id"] = f"{rows.member}.id"
    clauses, cells = writer.columns(plan.columns if isinstance(plan, Table) else (), rows, shown)
    columns |= {f"column{number}": cell for number, cell in enumerate(cells, 1)}
    order = rows.weight and f"ORDER BY {rows.weight} DESC"
    return writer.query([*rows.clauses, *clauses], columns, order)
