"""Run a plan as one query."""

from collections.abc import Iterable, Sequence
from typing import Any

from llmkg.graph.cypher.steps import Rows
from llmkg.graph.neo4j.reading import Found, Reader, columns_of
from llmkg.graph.plan import Number, Plan, Table, Test
from llmkg.graph.protocol import Cell, Result
from llmkg.graph.store.evaluation import plain_number


def run(reader: Reader, plan: Plan) -> tuple[Result, list[Found]]:
    """Give the result, and its nodes as they were found."""
    writer, parameters = reader.writer()

    def weighed(rows: Rows) -> str:
        return f"[{', '.join(columns_of(rows).values())}]"

    def read(cell: Any) -> Cell:
        if isinstance(cell, list):
            return tuple(found.node for found, _ in ordered(reader, cell))
        return cell if cell is None or isinstance(cell, bool) else plain_number(float(cell))

    if isinstance(plan, Number | Test):
        clauses, cell = writer.value(plan)
        value = read(reader.read(writer.query(clauses, {"value": cell}), parameters)[0][0])
        assert not isinstance(value, tuple)
        return Result(value=value), []
    rows = writer.rows(plan.source if isinstance(plan, Table) else plan, ranked=True)
    columns = columns_of(rows)
    for number, column in enumerate(plan.columns if isinstance(plan, Table) else ()):
        clauses, columns[f"cell{number}"] = writer.column(column, rows, weighed, ranked=True)
        rows = rows.then(*clauses)
    query = writer.query(rows.clauses, columns)
    found = ordered(reader, (row for some in reader.stream(query, parameters) for row in some))
    table = tuple(tuple(map(read, own)) for _, own in found) if isinstance(plan, Table) else ()
    return Result(tuple(each.node for each, _ in found), rows=table), [each for each, _ in found]


def ordered(reader: Reader, rows: Iterable[Sequence[Any]]) -> list[tuple[Found, Any]]:
    """Sort rows of a member, its weight and maybe more. The database is spared the sorting."""
    read = [(reader.member(row[0]), row[1], tuple(row)[2:]) for row in rows]
    read.sort(key=lambda row: (-row[1], row[0].order))
    return [(found, more) for found, _, more in read]
