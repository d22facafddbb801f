"""Reading any graph files as one load."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from llmkg.graph.batch import Batch
from llmkg.graph.readers.columns import interpret
from llmkg.graph.readers.delimited import DESCRIBED, read_delimited
from llmkg.graph.readers.edges import read_edges
from llmkg.graph.readers.entities import (
    as_edge_list,
    read_entities,
    read_relations,
    refuse_clashes,
)
from llmkg.graph.readers.exported import read_exported
from llmkg.graph.readers.header import NEO4J_KEY, is_exported
from llmkg.graph.readers.ids import Ids
from llmkg.graph.readers.options import FORMATS, ReadOptions
from llmkg.graph.readers.rdf import read_rdf
from llmkg.graph.readers.records import read_json_lines, read_parquet
from llmkg.graph.readers.table import Table
from llmkg.graph.readers.text import file_error

TABULAR = ("tsv", "csv", "jsonl", "parquet")
_EXTENSIONS = {name: name for name in FORMATS} | {
    **dict.fromkeys(("txt", "tab", ""), "tsv"),
    **dict.fromkeys(("owl", "xml", "rdfs"), "rdf"),
    "ndjson": "jsonl",
    "turtle": "ttl",
    "n3": "ttl",
}


def read_files(
    paths: Iterable[Path],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    entities: Path | None = None,
    relations: Path | None = None,
) -> Iterator[Batch]:
    """Yield the graph in some files, which may refer to each other in any order.

    `entities` and `relations` give labels and descriptions. A `GraphFileError` may come after
    some batches, so keep none of them until the last has been read.
    """
    formats = {path: _format(path, options) for path in map(Path, paths)}
    tabular = [path for path, name in formats.items() if name in TABULAR]
    yield from read_rdf({p: name for p, name in formats.items() if p not in tabular}, options)

    # Entity tables come first, since they settle the ids that edge lists refer to.
    entity_tables: list[Table] = []
    edge_lists: list[Iterable[Table]] = []
    header: Sequence[str] = ()
    for path in tabular:
        tables = _interpreted(path, options, header)
        if (first := next(tables, None)) is None:
            continue
        if first.lines.is_empty() and any(map(NEO4J_KEY.fullmatch, first.header)):
            header = first.header  # Neo4j's header may have a file of its own.
        if "id" in first.roles:
            for table in chain([first], tables):
                if "id" not in table.roles:
                    edge_lists.append(chain([table], tables))
                    break
                entity_tables.append(table)
        elif path != tabular[-1] and path.is_file():  # Start again, not to hold a block of each.
            edge_lists.append(_interpreted(path, options, header))
        else:
            edge_lists.append(chain([first], tables))

    described = replace(options, format=None, columns=None, header=None, delimiter=None)
    for table in _read_described(Path(entities), described) if entities else ():
        if is_exported(table.columns):
            yield read_exported(table, options)
        else:
            entity_tables.append(table)
    refuse_clashes(entity_tables)
    ids = Ids(entity_tables, options)
    yield from (read_entities(table, ids, options) for table in entity_tables)
    for table in chain(*edge_lists):
        exported = is_exported(table.columns)
        yield read_exported(table, options) if exported else read_edges(table, ids, options)
    ids.check_links_were_used()
    for table in _read_described(Path(relations), described) if relations else ():
        yield read_exported(table, options) if is_exported(table.columns) else read_relations(table)


def format_by_name(path: Path) -> str | None:
    return _EXTENSIONS.get(Path(path.name.lower().removesuffix(".gz")).suffix[1:])


def _format(path: Path, options: ReadOptions) -> str:
    if format_name := options.format or format_by_name(path):
        return format_name
    cause = f"the format is not known from its name. Pass --format ({', '.join(FORMATS)})."
    raise file_error(path, None, cause)


def _read_tables(path: Path, options: ReadOptions, names: Sequence[str]) -> Iterator[Table]:
    match _format(path, options):
        case "parquet":
            return read_parquet(path, options)
        case "jsonl":
            return read_json_lines(path, options, names)
        case "tsv" | "csv" as format_name:
            return read_delimited(path, options, format_name == "tsv", names)
    raise file_error(path, None, "expected a table. Pass RDF as one of the files to load.")


def _interpreted(path: Path, options: ReadOptions, names: Sequence[str]) -> Iterator[Table]:
    """Yield a file's tables with their roles: any entity tables, then any edge lists."""
    last_roles: dict[str, str] | None = None
    for table in _read_tables(path, options, names):
        if is_exported(table.columns):
            yield table
            continue
        table = interpret(table, options)
        if "id" in table.roles and (last_roles is None or "head" in last_roles):
            table = as_edge_list(table, continued=last_roles is not None)
        if last_roles and "id" in table.roles and "id" not in last_roles:
            raise table.error("facts and entities are mixed from here on. Put the entities first.")
        last_roles = table.roles
        yield table


def _read_described(path: Path, options: ReadOptions) -> Iterator[Table]:
    for table in _read_tables(path, options, DESCRIBED):
        if (
            not is_exported(table.columns)
            and "id" not in (table := interpret(table, options)).roles
        ):
            raise table.error("expected the columns id, label and description.")
        yield table
