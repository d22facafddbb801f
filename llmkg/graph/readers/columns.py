"""Giving a table's columns their names and roles."""

from dataclasses import replace

import polars as pl

from llmkg.graph.readers.header import ROLES, find_roles, plain
from llmkg.graph.readers.neo4j import apply_annotations
from llmkg.graph.readers.options import ReadOptions, pairs
from llmkg.graph.readers.table import TEXT, Table

TRIPLE = ("head", "relation", "tail")


def listed_names(options: ReadOptions) -> list[str]:
    """Give the names in `--columns`, if it lists the columns in order."""
    items = pairs(options.columns)
    return [] if any(old for _, old in items) else [name for name, _ in items]


def interpret(table: Table, options: ReadOptions) -> Table:
    """Apply the options and the header, so that the table has a "head" and a "tail", or an "id"."""
    blank = (TEXT.str.strip_chars() == "") | ((options.null or "") == TEXT)
    columns = {
        name: cells.with_columns(pl.when(~blank).then(TEXT))
        for name, cells in table.columns.items()
    }
    roles = {}
    for new, old in pairs(options.columns):
        if old:
            name = next((name for name in columns if plain(name) == plain(old)), None)
            if name is None:
                raise table.error(f"--columns names {old!r}, but the columns are {list(columns)}.")
            if new in ROLES:
                roles[new] = name
            elif new in columns and new != name:
                raise table.error(f"--columns renames {old!r} to {new!r}, which is taken.")
            else:
                columns = {new if key == name else key: cells for key, cells in columns.items()}
                columns.pop("_", None)
    table = apply_annotations(replace(table, columns=columns, roles=roles))
    roles = find_roles(list(table.columns), table.roles)
    if "id" not in roles and not {"head", "tail"} <= roles.keys():
        raise table.error(
            f"the columns {list(table.columns)} have no id, nor a head and a tail. Name them "
            "with --columns, such as id=code or head=person,relation=role,tail=employer."
        )
    return replace(table, roles=roles)
