"""The SQLite files of a workspace."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from llmkg.errors import InputError, LlmkgError


@contextmanager
def transaction(
    path: Path, format: int, tables: Sequence[str], writing: bool
) -> Iterator[sqlite3.Connection]:
    """Keep all that is done with the connection, or nothing. A new file first gets its tables."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=600, isolation_level=None)) as database:
            is_new = not _format(database)
            database.execute("BEGIN IMMEDIATE" if writing or is_new else "BEGIN")
            if (found := _format(database)) > format:
                raise InputError(f"{path} has format {found}. Upgrade llmkg to use it.")
            for statement in (*tables, f"PRAGMA user_version = {format}") * (not found):
                database.execute(statement)
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise LlmkgError(f"Cannot use {path}: {error}.") from error


def stamp_of(path: Path) -> int:
    """Give a number that changes with a file's content, whichever process wrote it."""
    return path.stat().st_mtime_ns if path.exists() else 0


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
