"""The annotations in a header of Neo4j's bulk import, such as `:ID(Film)` and `born:int`."""

import re
from dataclasses import replace

import polars as pl

from llmkg.graph.readers.header import NEO4J_KEY
from llmkg.graph.readers.table import TEXT, Table
from llmkg.graph.readers.values import with_datatype

_ROLES = {"id": "id", "start_id": "head", "end_id": "tail", "label": "type", "type": "relation"}
_DATATYPES = {
    **dict.fromkeys(("int", "long", "short", "byte", "integer"), "integer"),
    **dict.fromkeys(("float", "double"), "double"),
    **dict.fromkeys(("string", "char", "point"), "string"),
    **dict.fromkeys(("datetime", "localdatetime"), "dateTime"),
    **dict.fromkeys(("time", "localtime"), "time"),
    **{name: name for name in ("boolean", "date", "duration")},
}
_ANNOTATED = re.compile(r"(.*?):(\w+)(\[\])?(?:\{.*\})?")


def apply_annotations(table: Table) -> Table:
    """Turn annotations into roles, id spaces and datatypes. Other names, like `dc:title`, stay."""
    columns: dict[str, pl.DataFrame] = {}
    roles, spaces = dict(table.roles), {}
    keyed = any(map(NEO4J_KEY.fullmatch, table.columns))
    for header, cells in table.columns.items():
        match = NEO4J_KEY.fullmatch(header) or _ANNOTATED.fullmatch(header)
        name, kind, extra = (match[1], match[2].lower(), match[3]) if match else (header, "", None)
        if kind == "ignore":
            continue
        if keyed and kind in _ROLES:
            name = header
            if kind == "label" and "type" in roles:  # There may be several such columns.
                name = roles["type"]
                cells = pl.concat([columns.pop(name), cells])
            if roles.setdefault(_ROLES[kind], name) != name:
                raise table.error(f"{header!r} is a second :{kind.upper()} column. Join the two.")
            if extra:
                spaces[name] = extra
        elif kind in _DATATYPES and name:
            if extra:
                cells = cells.with_columns(TEXT.str.split(";")).explode("text").remove(TEXT == "")
            cells = with_datatype(table, header, cells, pl.lit(_DATATYPES[kind]))
        else:
            name = header
        if name in columns:
            raise table.error(f"two columns are named {name!r}. Rename one with --columns.")
        columns[name] = cells
        roles = {role: name if given == header else given for role, given in roles.items()}
    roles = {role: name for role, name in roles.items() if name in columns}
    return replace(table, columns=columns, roles=roles, spaces=spaces)
