"""Items that wait for a person, and every decision ever made on them, in the workspace."""

import getpass
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_args

from llmkg.errors import InputError
from llmkg.sqlite import stamp_of, transaction

FORMAT = 1
Kind = Literal["rule", "fact"]
Status = Literal["pending", "accepted", "rejected"]
KINDS, STATUSES = get_args(Kind), get_args(Status)
_TABLES = (
    "CREATE TABLE items (id TEXT PRIMARY KEY, kind TEXT, text TEXT, score REAL, details TEXT)",
    "CREATE TABLE decisions (place INTEGER PRIMARY KEY, item TEXT, status TEXT, comment TEXT,"
    " who TEXT, time TEXT, batch INTEGER, undone_by TEXT, undone_at TEXT)",
    "CREATE INDEX by_item ON decisions (item)",
)
_STANDING = "status IS NOT NULL AND undone_at IS NULL"
_STATUS = (
    f"coalesce((SELECT status FROM decisions WHERE item = id AND {_STANDING}"
    " ORDER BY place DESC), 'pending')"
)


@dataclass(frozen=True, slots=True)
class Decision:
    status: Status | None  # None for a comment alone.
    comment: str
    who: str
    time: str
    undone_by: str | None
    undone_at: str | None


@dataclass(frozen=True, slots=True)
class Item:
    id: str  # It comes from the content, so an item that is proposed again keeps its decisions.
    kind: Kind
    text: str
    score: float  # The highest is listed first.
    details: Mapping[str, Any]
    status: Status = "pending"
    decisions: Sequence[Decision] = ()  # Oldest first.

    def to_json(self) -> dict[str, Any]:
        own = {"id": self.id, "kind": self.kind, "text": self.text, "status": self.status}
        return {**own, **self.details, "decisions": [*map(asdict, self.decisions)]}


class Queue:
    """Several processes may work on one. Each change is whole or absent."""

    def __init__(self, workspace: Path) -> None:
        self.path = workspace / "review.sqlite"

    @property
    def stamp(self) -> int:
        return stamp_of(self.path)

    def items(self, kind: str | None = None, status: str | None = None) -> list[Item]:
        for given, known in ((kind, KINDS), (status, STATUSES)):
            if given and given not in known:
                raise InputError(f"Expected one of {', '.join(known)}, not {given!r}.")
        if not self.path.exists():
            return []
        with self._open(writing=False) as database:
            where = f"kind = coalesce(?, kind) AND coalesce({_STATUS} = ?, 1)"
            return _items(database, where, kind, status)

    def propose(self, items: Iterable[Item], instead_of: Kind | None = None) -> None:
        """Add or renew items. They may replace those of a kind that nobody has touched."""
        with self._open(writing=True) as database:
            untouched = "kind = ? AND id NOT IN (SELECT item FROM decisions)"
            database.execute(f"DELETE FROM items WHERE {untouched}", [instead_of])
            rows = ((i.id, i.kind, i.text, i.score, json.dumps(i.details)) for i in items)
            database.executemany("REPLACE INTO items VALUES (?, ?, ?, ?, ?)", rows)

    def accept(self, *ids: str, comment: str = "", who: str = "") -> list[Item]:
        return self._record(ids, "accepted", comment, who)

    def reject(self, *ids: str, comment: str = "", who: str = "") -> list[Item]:
        return self._record(ids, "rejected", comment, who)

    def comment(self, *ids: str, comment: str, who: str = "") -> list[Item]:
        if not comment.strip():
            raise InputError("Give the comment's text, with --comment.")
        return self._record(ids, None, comment, who)

    def undo(self, *ids: str, who: str = "") -> list[Item]:
        """Take back each item's last decision or, with no ids, the last that one reviewer made."""
        who = who or getpass.getuser()
        with self._open(writing=True) as database:
            if ids:
                last = f"SELECT max(place), item FROM decisions WHERE item = ? AND {_STANDING}"
                rows = [database.execute(last, [id]).fetchone() for id in _known(database, ids)]
            else:
                batch = f"SELECT max(batch) FROM decisions WHERE who = ? AND {_STANDING}"
                own = f"SELECT place, item FROM decisions WHERE batch = ({batch}) AND {_STANDING}"
                rows = database.execute(own, [who]).fetchall()
            if not rows or (None, None) in rows:
                whose = "One of those has" if ids else f"{who} has"
                raise InputError(f"{whose} no decision to undo. Nothing was changed.")
            undone = "UPDATE decisions SET undone_by = ?, undone_at = ? WHERE place = ?"
            database.executemany(undone, [(who, _now(), place) for place, _ in rows])
            return [item for _, id in rows for item in _items(database, "id = ?", id)]

    def _record(
        self, ids: Sequence[str], status: Status | None, comment: str, who: str
    ) -> list[Item]:
        if not ids:
            raise InputError("Give the id of at least one item.")
        with self._open(writing=True) as database:
            [batch] = database.execute(
                "SELECT coalesce(max(batch), 0) + 1 FROM decisions"
            ).fetchone()
            ids, fields = (
                _known(database, ids),
                (status, comment, who or getpass.getuser(), _now(), batch),
            )
            insert = "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, NULL)"
            database.executemany(insert, [(id, *fields) for id in ids])
            return [item for id in ids for item in _items(database, "id = ?", id)]

    def _open(self, writing: bool) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self.path, FORMAT, _TABLES, writing)


def _items(database: sqlite3.Connection, where: str, *values: str | None) -> list[Item]:
    history = (
        "SELECT status, comment, who, time, undone_by, undone_at FROM decisions WHERE item = ?"
    )
    rows = database.execute(
        f"SELECT *, {_STATUS} FROM items WHERE {where} ORDER BY score DESC, id", values
    )
    return [
        Item(id, kind, text, score, json.loads(details), status, decisions)
        for id, kind, text, score, details, status in rows.fetchall()
        for decisions in [[Decision(*row) for row in database.execute(history, [id])]]
    ]


def _known(database: sqlite3.Connection, ids: Sequence[str]) -> list[str]:
    for id in ids:
        if not database.execute("SELECT 1 FROM items WHERE id = ?", [id]).fetchone():
            raise InputError(f"No item in the queue has the id {id!r}. Nothing was changed.")
    return [*dict.fromkeys(ids)]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
