"""What is remembered of a database between runs. All of it can be found out again."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_TABLES = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS notes (topic TEXT PRIMARY KEY, basis TEXT, note TEXT);
CREATE TABLE IF NOT EXISTS places (id TEXT, place TEXT, PRIMARY KEY (id, place)) WITHOUT ROWID;
"""
FORMAT = 1


class Notes:
    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        # A workspace may be read-only, and a file may be damaged.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        for place in (folder / f"neo4j-{FORMAT}.sqlite", ":memory:"):
            with suppress(sqlite3.Error):
                self._store = sqlite3.connect(place, timeout=60, check_same_thread=False)
                self._store.executescript(_TABLES)
                self.put("format", "", FORMAT)
                break

    def get(self, topic: str, basis: str) -> Any:
        """Give a note, or None unless it was made on this basis."""
        rows = self._run("SELECT note FROM notes WHERE topic = ? AND basis = ?", topic, basis)
        return json.loads(rows[0][0]) if rows else None

    def put(self, topic: str, basis: str, note: object) -> None:
        self._run("REPLACE INTO notes VALUES (?, ?, ?)", topic, basis, json.dumps(note))

    def remember(self, topic: str, basis: str, find: Callable[[], object]) -> Any:
        if (kept := self.get(topic, basis)) is not None:
            return kept
        self.put(topic, basis, note := find())
        return json.loads(json.dumps(note))

    def places(self, ids: Sequence[str]) -> list[str]:
        """Say where some nodes were last seen, by their element ids."""
        query = "SELECT place FROM places WHERE id IN (SELECT value FROM json_each(?))"
        return [place for (place,) in self._run(query, json.dumps(ids))]

    def forget_places(self) -> None:
        self._run("DELETE FROM places")

    def add_places(self, places: Iterable[tuple[str, str]]) -> None:
        with self._lock, self._store:
            self._store.executemany("REPLACE INTO places VALUES (?, ?)", places)

    def _run(self, statement: str, *values: str) -> list[Any]:
        with self._lock, self._store:
            return self._store.execute(statement, values).fetchall()
