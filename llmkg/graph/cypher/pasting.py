"""A plan as a query that a person can paste into Neo4j Browser."""

from llmkg.graph.cypher.layout import Layout
from llmkg.graph.cypher.steps import Rows, Sort
from llmkg.graph.cypher.syntax import literal
from llmkg.graph.cypher.writer import Writer
from llmkg.graph.plan import Number, Plan, Table, Test


def cypher(plan: Plan, layout: Layout) -> str:
    """Give a query whose column `answer` has each answer's name, or the number or the verdict."""
    writer = Writer(layout, literal, layout.among)

    def shown(rows: Rows) -> str:
        value = f"([] + {rows.member})[0]" if layout.loaded else rows.member
        return rows.sort.choose(rows.member, layout.name_of(rows.member, rows.label), value)

    if isinstance(plan, Number | Test):
        clauses, value = writer.value(plan)
        return writer.query(clauses, {"answer": value})
    rows = writer.rows(plan.source if isinstance(plan, Table) else plan)
    columns = {"answer": shown(rows)}
    if layout.loaded and rows.sort == Sort.NODES:
        columns["id"] = f"{rows.member}.id"
    for number, column in enumerate(plan.columns if isinstance(plan, Table) else (), 1):
        held = writer.held(column, rows)
        clauses, cell = ([], held.item) if held else writer.column(column, rows, shown)
        rows, columns[f"column{number}"] = rows.then(*clauses), cell
    order = rows.weight and f"ORDER BY {rows.weight} DESC"
    return writer.query(rows.clauses, columns, order)
