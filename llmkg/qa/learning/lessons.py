"""Examples with the meanings that were found for them, in the workspace's SQLite file."""

import json
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple

from llmkg.qa.readings import Hop, Reading
from llmkg.qa.schema import Sense
from llmkg.sqlite import stamp_of, transaction

FORMAT = 1
_TABLES = (
    "CREATE TABLE IF NOT EXISTS lessons (place INTEGER PRIMARY KEY AUTOINCREMENT,"
    " question TEXT UNIQUE, answers TEXT, wording TEXT, chains TEXT, query TEXT, slots TEXT)",
    "CREATE TABLE IF NOT EXISTS scorer (state TEXT, weights BLOB)",
)


class Link(NamedTuple):
    relation: str
    inverse: bool
    only: str | None


class Chain(NamedTuple):
    """A reading, without what a model said of its relations."""

    links: tuple[Link, ...]
    others: bool
    count: bool  # type: ignore[assignment]

    @classmethod
    def of(cls, reading: Reading) -> "Chain":
        links = tuple(Link(hop.sense.id, hop.inverse, hop.only) for hop in reading.hops)
        return cls(links, reading.others, reading.count)

    def reading(self, senses: Mapping[str, Sense]) -> Reading | None:
        """Give None if the graph has lost one of its relations."""
        hops = tuple(
            Hop(sense, inverse, sense.targets(inverse)[0], only)
            for relation, inverse, only in self.links
            if (sense := senses.get(relation))
        )
        return Reading(hops, self.others, self.count) if len(hops) == len(self.links) else None


@dataclass(frozen=True, slots=True)
class Lesson:
    question: str
    answers: Sequence[str]
    wording: str  # As `wording_of` gives it.
    chains: Sequence[Chain] = ()  # Each gives the answers. The likeliest is first.
    query: str = ""  # Where it needs more than a path.
    slots: Sequence[str] = ()  # The names and amounts that `wording` hides, in its order.


def wording_of(masked: str) -> str:
    """Reduce a question whose names are hidden to what two askings of it would share."""
    return " ".join(re.findall(r"\w+|[#<>=%]", masked.casefold()))


class Lessons:
    def __init__(self, workspace: Path) -> None:
        self.path = workspace / "examples.sqlite"

    @property
    def stamp(self) -> int:
        return stamp_of(self.path)

    def read(self) -> tuple[list[Lesson], bytes]:
        """Give the lessons, oldest first, and the scorer's weights."""
        if not self.path.exists():
            return [], b""
        with transaction(self.path, FORMAT, _TABLES, writing=False) as database:
            [weights] = database.execute("SELECT max(weights) FROM scorer").fetchone()
            return _lessons(database), weights or b""

    @contextmanager
    def changing(
        self, new: Sequence[Lesson], forgotten: Sequence[str], state: str
    ) -> Iterator[tuple[list[Lesson], list[bytes]]]:
        """Give all the lessons, and a list for the weights. All is kept together, or nothing."""
        with transaction(self.path, FORMAT, _TABLES, writing=True) as database:
            database.execute("DELETE FROM scorer")
            database.executemany("DELETE FROM lessons WHERE question = ?", zip(forgotten))
            rows = (
                [cell if isinstance(cell, str) else json.dumps(cell) for cell in astuple(lesson)]
                for lesson in new
            )
            database.executemany("REPLACE INTO lessons VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
            weights: list[bytes] = []
            yield _lessons(database), weights
            database.executemany("INSERT INTO scorer VALUES (?, ?)", [(state, w) for w in weights])


def _lessons(database: sqlite3.Connection) -> list[Lesson]:
    rows = database.execute("SELECT * FROM lessons ORDER BY place")
    return [
        Lesson(
            question,
            json.loads(answers),
            wording,
            [
                Chain(tuple(Link(*link) for link in links), *rest)
                for links, *rest in json.loads(chains)
            ],
            query,
            json.loads(slots),
        )
        for _, question, answers, wording, chains, query, slots in rows
    ]
