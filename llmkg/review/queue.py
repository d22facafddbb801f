"""Items that wait for a person, and every decision ever made on them, in the workspace."""

import getpass
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_args

from llmkg.errors import InputError
from llmkg.sqlite import stamp_of, transaction

FORMAT = 1
Kind = Literal["rule", "fact", "error", "duplicate"]
Status = Literal["pending", "accepted", "rejected"]
KINDS, STATUSES = get_args(Kind), get_args(Status)
_TABLES = (
    "CREATE TABLE items (id TEXT PRIMARY KEY, kind TEXT, text TEXT, score REAL, details TEXT)",
    "CREATE TABLE decisions (place INTEGER PRIMARY KEY, item TEXT, status TEXT, comment TEXT,"
    " who TEXT, time TEXT, batch INTEGER, undone_by TEXT, undone_at TEXT)",
    "CREATE INDEX by_item ON decisions (item)",
)
_DECISION = "status, comment, who, time, undone_by, undone_at"
_DECIDE = "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
_AMONG = "IN (SELECT value FROM json_each(?))"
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
    undone_by: str | None = None
    undone_at: str | None = None

    @property
    def text(self) -> str:
        undone = f", undone by {self.undone_by}" * bool(self.undone_by)
        comment = f": {self.comment}" * bool(self.comment)
        return f"{self.status or 'comment'} by {self.who}, {self.time}{undone}{comment}"


@dataclass(frozen=True, slots=True)
class Item:
    id: str  # It comes from the content, so an item that is proposed again keeps its decisions.
    kind: Kind
    text: str
    score: float  # The highest is listed first.
    details: Mapping[str, Any]
    status: Status = "pending"
    decisions: Sequence[Decision] = ()  # Oldest first.

    @property
    def is_folded(self) -> bool:
        return self.status == "pending" and bool(self.details.get("folded_into"))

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
        return self._read(f"kind = coalesce(?, kind) AND coalesce({_STATUS} = ?, 1)", kind, status)

    def chosen(self) -> list[Item]:
        """List the rules that someone has proposed or decided on, and not just the miner."""
        proposed = """json_extract(details, '$.origin') != '["mined"]'"""
        return self._read(f"kind = 'rule' AND ({proposed} OR id IN (SELECT item FROM decisions))")

    def named(self, ids: Iterable[str]) -> list[Item]:
        """List those items that the queue has."""
        return self._read(f"id {_AMONG}", json.dumps([*ids]))

    def worth_reading(self, items: Sequence[Item]) -> list[Item]:
        """Leave out the rules that are folded into another, unless that has been rejected."""
        rejected = {item.id for item in self.items("rule", "rejected")}
        return [i for i in items if not i.is_folded or i.details["folded_into"] in rejected]

    def propose(self, items: Iterable[Item], instead_of: Iterable[str] = ()) -> None:
        """Add or renew items, with any decisions that they bring. Untouched ones may make way."""
        with self._open(writing=True) as database:
            untouched = f"id {_AMONG} AND id NOT IN (SELECT item FROM decisions)"
            database.execute(f"DELETE FROM items WHERE {untouched}", [json.dumps([*instead_of])])
            batch = _next_batch(database)
            for item in items:
                row = item.id, item.kind, item.text, item.score, json.dumps(item.details)
                database.execute("REPLACE INTO items VALUES (?, ?, ?, ?, ?)", row)
                _merge(database, item, batch)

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
            database.executemany(undone, [(who, now(), place) for place, _ in rows])
            return _in_order(database, [id for _, id in rows])

    def _record(
        self, ids: Sequence[str], status: Status | None, comment: str, who: str
    ) -> list[Item]:
        if not ids:
            raise InputError("Give the id of at least one item.")
        with self._open(writing=True) as database:
            ids, batch = _known(database, ids), _next_batch(database)
            own = status, comment, who or getpass.getuser(), now(), batch, None, None
            database.executemany(_DECIDE, [(id, *own) for id in ids])
            return _in_order(database, ids)

    def _read(self, where: str, *values: str | None) -> list[Item]:
        if not self.path.exists():
            return []
        with self._open(writing=False) as database:
            return _items(database, where, *values)

    def _open(self, writing: bool) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self.path, FORMAT, _TABLES, writing)


def _items(database: sqlite3.Connection, where: str, *values: str | None) -> list[Item]:
    order = "ORDER BY score DESC, id"
    query = f"SELECT *, {_STATUS} FROM items WHERE {where} {order}"
    rows, histories = database.execute(query, values).fetchall(), defaultdict(list)
    own = f"SELECT item, {_DECISION} FROM decisions WHERE item {_AMONG} ORDER BY place"
    for id, *fields in database.execute(own, [json.dumps([row[0] for row in rows])]):
        histories[id].append(Decision(*fields))
    return [
        Item(id, kind, text, score, json.loads(details), status, histories.get(id, ()))
        for id, kind, text, score, details, status in rows
    ]


def _in_order(database: sqlite3.Connection, ids: Sequence[str]) -> list[Item]:
    found = {item.id: item for item in _items(database, f"id {_AMONG}", json.dumps(ids))}
    return [found[id] for id in ids]


def _merge(database: sqlite3.Connection, item: Item, batch: int) -> None:
    """Add the decisions that the queue lacks. Of two on one item, the later stands."""
    if not item.decisions:
        return
    known = f"SELECT {_DECISION}, batch FROM decisions WHERE item = ? ORDER BY place"
    rows = database.execute(known, [item.id]).fetchall()
    unmet = [*range(len(rows))]
    for given in map(astuple, item.decisions):
        if (place := next((n for n in unmet if rows[n][:4] == given[:4]), None)) is None:
            rows.append((*given, batch))
        else:
            unmet.remove(place)
            rows[place] = (
                rows[place] if rows[place][5] else (*given, rows[place][6])
            )  # An undo lasts.
    database.execute("DELETE FROM decisions WHERE item = ?", [item.id])
    rows.sort(key=lambda row: row[3])
    database.executemany(_DECIDE, [(item.id, *row[:4], row[6], *row[4:6]) for row in rows])


def _next_batch(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT coalesce(max(batch), 0) + 1 FROM decisions").fetchone()[0])


def _known(database: sqlite3.Connection, ids: Sequence[str]) -> list[str]:
    for id in ids:
        is_id = isinstance(id, str) and id.isascii()
        if not (is_id and database.execute("SELECT 1 FROM items WHERE id = ?", [id]).fetchone()):
            raise InputError(f"No item in the queue has the id {id!r}. Nothing was changed.")
    return [*dict.fromkeys(ids)]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
