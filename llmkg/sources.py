"""Open whatever a user names as GRAPH, and find its workspace."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from llmkg.errors import InputError, StoreError
from llmkg.folders import data_folder, digest
from llmkg.graph.protocol import Graph
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.progress import Progress
from llmkg.settings import Settings

if TYPE_CHECKING:
    from llmkg.graph.neo4j.database import Database

DISTRIBUTION = "llmkg-reasoner"
_DATABASE = re.compile(r"(neo4j|bolt)(\+s|\+ssc)?://", re.IGNORECASE)


def is_database(graph: str | Path) -> bool:
    return isinstance(graph, str) and bool(_DATABASE.match(graph))


def local_path(name: str | Path) -> Path:
    if "://" in str(name):
        raise InputError("The only URLs that llmkg opens start with neo4j:// or bolt://.")
    return Path(name).expanduser()


def connect(url: str | Path, settings: Settings) -> Database:
    from llmkg.graph.neo4j.database import Database  # The driver is slow to import.

    return Database(str(url), settings.timeout)


def open_graph(
    graph: str | Path,
    workspace: Path | None,
    settings: Settings,
    options: ReadOptions,
    progress: Progress,
) -> tuple[Graph, Path]:
    if is_database(graph):
        from llmkg.graph.neo4j.graph import Neo4jGraph

        database = connect(graph, settings)
        # Users may see different parts of one database, so each has a workspace.
        place = *database.identity, database.user
        workspace = workspace or data_folder() / "workspaces" / digest(*place)
        chosen = settings.name_properties, settings.key_properties
        return Neo4jGraph(database, workspace, *chosen, progress), workspace
    if (path := local_path(graph)).is_dir():
        return EmbeddedGraph(path), workspace or path
    if not path.is_file():
        cause = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. GRAPH is a graph file, a store's folder or a Neo4j URL.")
    workspace = workspace or data_folder() / "workspaces" / digest(str(path.resolve()))
    return _indexed(path, workspace / "index", options, progress), workspace


def _indexed(path: Path, folder: Path, options: ReadOptions, progress: Progress) -> EmbeddedGraph:
    """Give a store with the file's content, made again only when that has changed."""
    # Dates and sizes can stay the same through an edit, so it is the content that is compared.
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    source = digest(content, path.name, options, version(DISTRIBUTION))
    folder.parent.mkdir(parents=True, exist_ok=True)
    stamp = folder.with_suffix(".source")
    with FileLock(folder.with_suffix(".lock")):
        with suppress(OSError, InputError, StoreError):
            graph = EmbeddedGraph(folder)
            if stamp.read_text() == source + graph.state:
                return graph
        from llmkg.graph.readers.files import read_files  # Polars is slow to import.
        from llmkg.graph.store.writing import add

        progress(f"Reading {path.name}")
        add(folder, read_files([path], options), progress, replace=True)
        graph = EmbeddedGraph(folder)
        stamp.write_text(source + graph.state)
        return graph
