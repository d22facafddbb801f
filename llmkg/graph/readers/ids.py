"""The ids of one load, in which several tables may each count from 1."""

from collections.abc import Sequence

import polars as pl

from llmkg.errors import InputError
from llmkg.graph.readers.header import plain, space_of
from llmkg.graph.readers.options import ReadOptions, pairs
from llmkg.graph.readers.table import NULL, TEXT, Table
from llmkg.graph.readers.values import read_values


def own_space(table: Table) -> str:
    """Name the kind of id in an entity table: "Film" for `:ID(Film)`, "film" for `filmID`."""
    name = table.roles["id"]
    return table.spaces.get(name) or space_of(name)


class Ids:
    """Keeps ids as written, unless two spaces share one: then both are written `Space:id`."""

    def __init__(self, tables: Sequence[Table], options: ReadOptions) -> None:
        self._links = {plain(name): plain(space_of(to) or to) for name, to in pairs(options.links)}
        self._unused = set(self._links)
        self._names = {plain(own_space(table)): own_space(table) for table in tables}
        ids = [
            table.filled(table.roles["id"]).select("text", space=pl.lit(plain(own_space(table))))
            for table in tables
        ]
        none = pl.DataFrame(schema={"text": pl.String, "space": pl.String})
        self._ids = pl.concat([none, *ids]).unique()
        shared = self._ids.filter(TEXT.is_duplicated())
        self._prefixed = set(shared["space"]) - {""}
        self._ambiguous = self._ids.filter(
            pl.col("space").is_in(self._prefixed), ~TEXT.is_in(self._of("").implode())
        )["text"]

    def resolve(
        self, table: Table, name: str, cells: pl.DataFrame, space: str = ""
    ) -> pl.DataFrame:
        """Turn cells that refer to entities into those entities' ids."""
        self._unused.discard(plain(name))
        space = plain(space or table.spaces.get(name) or self._linked_space(name))
        if space and space not in self._names:
            raise table.error(f"column {name!r} refers to {space!r} ids. Load their table with it.")
        if space in self._prefixed:
            cells = cells.with_columns(text=f"{self._names[space]}:" + TEXT)
        elif not space and len(self._ambiguous):
            cause = f"may be an id of several tables. Say which with --links '{name}=ID_COLUMN'."
            table.refuse(cells, TEXT.is_in(self._ambiguous.implode()), name, cause)
        return cells.with_columns(datatype=NULL)

    def tails(self, table: Table, name: str, options: ReadOptions) -> pl.DataFrame:
        """Give a column's filled cells as ids or else as values, with the column's `name`."""
        links = self._as_links(table, name)
        cells = read_values(table, name, options) if links is None else links
        return cells.with_columns(name=pl.lit(name))

    def check_links_were_used(self) -> None:
        for name in sorted(self._unused):
            raise InputError(f"--links names {name!r}, but no table has such a column of values.")

    def _as_links(self, table: Table, name: str) -> pl.DataFrame | None:
        cells = table.filled(name)
        if plain(name) in self._links or self._linked_space(name):
            return self.resolve(table, name, cells)
        # Small numbers equal some table's ids by chance, and a declared type is not a link.
        worded = cells["datatype"].is_null().all() and cells["text"].str.contains(r"\pL").all()
        if worded and "id" in table.roles:
            texts = cells["text"]
            spaces = [
                space for space in self._names if texts.is_in(self._of(space).implode()).all()
            ]
            own_ids = table.columns[table.roles["id"]]["text"]
            if len(spaces) == 1 and not texts.equals(own_ids):
                return self.resolve(table, name, cells, spaces[0])
        return None

    def _linked_space(self, name: str) -> str:
        namesake = plain(space_of(name))
        return self._links.get(plain(name)) or (namesake if namesake in self._names else "")

    def _of(self, space: str) -> pl.Series:
        return self._ids.filter(space=space)["text"]
