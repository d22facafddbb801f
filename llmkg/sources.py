"""Open whatever a user names as GRAPH, and find its workspace."""

import hashlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from llmkg.errors import InputError, StoreError
from llmkg.folders import data_folder, digest
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.progress import Progress

DISTRIBUTION = "llmkg-reasoner"


def local_path(graph: str | Path) -> Path:
    if "://" in str(graph):
        raise InputError("GRAPH is a graph file or a store's folder. URLs are not supported.")
    return Path(graph).expanduser()


def open_graph(
    path: Path, workspace: Path | None, options: ReadOptions, progress: Progress
) -> tuple[EmbeddedGraph, Path]:
    if path.is_dir():
        return EmbeddedGraph(path), workspace or path
    if not path.is_file():
        cause = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. GRAPH is a graph file or a store's folder.")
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
