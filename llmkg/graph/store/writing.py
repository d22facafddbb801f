"""Change a store. A change is whole or absent, and writers take turns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from llmkg.errors import InputError, StoreError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import Triple
from llmkg.graph.store import files
from llmkg.graph.store.building import build, merge
from llmkg.graph.store.encoding import key_of
from llmkg.graph.store.segment import Segment
from llmkg.graph.store.snapshot import Snapshot
from llmkg.graph.store.staging import Staged, facts_like, find_all
from llmkg.graph.store.vectors import Ints, distinct, joined, within
from llmkg.progress import Progress, silent

GROWTH = 4  # A segment is over this many times the size of all later ones, so there are few.


def add(
    folder: str | Path,
    batches: Iterable[Batch],
    progress: Progress = silent,
    *,
    replace: bool = False,
) -> int:
    """Add to a store, or make one, and return how many facts were new.

    With `replace`, the batches take the place of all that it held, even if that was damaged.
    """
    folder = Path(folder)
    _check_destination(folder)
    staged = Staged(batches)
    with _turn(folder, progress, replace) as before:
        progress("Indexing")
        content, outdone = staged.beyond(before)
        del staged
        if not before.segments or len(content.facts) or any(map(len, content.records.values())):
            segment = build(content)
            present = [segment.arrays["steps.node"], segment.arrays["node_records.numbers"]]
            absent = before.absent[~within(distinct(joined(present)), before.absent)]
            progress("Writing")
            Snapshot(_compacted(folder, [*_without(before, outdone), segment]), absent).save(folder)
        return len(content.facts) - len(outdone)


def remove(folder: str | Path, triples: Iterable[Triple]) -> Counter[Triple]:
    """Remove the facts with these ends and relations, at any time, and count those of each."""
    folder, wanted = Path(folder), list(dict.fromkeys(triples))
    files.read_manifest(folder)  # Refuse a folder that is no store before putting a lock in it.
    with _turn(folder) as before:
        doomed = _matching(before, wanted)
        _delete(folder, before, doomed["row"].to_numpy())
        return Counter(wanted[place] for place in doomed["place"])


@dataclass(frozen=True, slots=True)
class StoreWriter:
    """A store as `Writable`."""

    folder: Path
    is_own: bool = True

    def add(self, facts: Batch) -> int:
        return add(self.folder, [facts])

    def remove(self, triples: Sequence[Triple]) -> Counter[Triple]:
        return remove(self.folder, triples)

    def withdraw(self, marks: Set[tuple[str, str]]) -> int:
        with _turn(self.folder) as before:
            numbers = [number for _, source in marks if (number := before.texts.find(source)) >= 0]
            rows = [
                first + np.setdiff1d(np.flatnonzero(np.isin(own, numbers)), segment.deleted)
                for segment, first in zip(before.segments, before.first_rows, strict=False)
                for own in [segment.column("source", np.arange(len(segment)))]
            ]
            _delete(self.folder, before, joined(rows))
            return sum(map(len, rows))

    def keep(self, triples: Sequence[Triple]) -> list[object]:
        return []

    def put_back(self, facts: Batch, kept: Sequence[object]) -> int:
        return self.add(facts)


def _delete(folder: Path, before: Snapshot, rows: Ints) -> None:
    if not len(rows):
        return
    segments = _without(before, rows)
    orphans = distinct(joined([before.column(end, rows) for end in ("head", "tail")]))
    for segment in segments:
        described = within(segment.arrays["node_records.numbers"], orphans)
        orphans = orphans[~(described | segment.touches(orphans))]
    absent = distinct(joined([before.absent, orphans]))
    Snapshot(_compacted(folder, segments), absent).save(folder)


def _without(before: Snapshot, rows: Ints) -> list[Segment]:
    segments = []
    for segment, first in zip(before.segments, before.first_rows, strict=False):
        here = rows[(rows >= first) & (rows < first + len(segment))] - first
        deleted = distinct(joined([segment.deleted, here])).astype(np.int32)
        segments.append(Segment(segment.arrays, deleted, segment.name))
    return segments


def _matching(snapshot: Snapshot, triples: Sequence[Triple]) -> pl.DataFrame:
    keys = [(key_of(head), relation, key_of(tail)) for head, relation, tail in triples]
    pools = {"head": snapshot.nodes, "relation": snapshot.relations, "tail": snapshot.nodes}
    table = pl.DataFrame(keys, dict.fromkeys(pools, pl.String), orient="row")
    wanted = pl.DataFrame({name: find_all(pool, table[name]) for name, pool in pools.items()})
    wanted = wanted.with_row_index("place").filter(pl.all_horizontal(pl.all() >= 0))
    return facts_like(snapshot, wanted).join(wanted, on=list(pools))


def _compacted(folder: Path, segments: list[Segment]) -> list[Segment]:
    """Merge from the first segment that later ones have caught up with, or a quarter deleted."""
    sizes = [sum(array.nbytes for array in segment.arrays.values()) for segment in segments]
    for place, segment in enumerate(segments):
        outgrown = sizes[place] <= GROWTH * sum(sizes[place + 1 :])
        if outgrown or GROWTH * len(segment.deleted) > len(segment):
            Snapshot(segments[place:]).verify(folder)  # Or a new hash would hide damage.
            return [*segments[:place], merge(segments[place:])]
    return segments


def _check_destination(folder: Path) -> None:
    if not folder.exists():
        return
    # Listing comes first, since another load may make the subfolder at any moment.
    if not folder.is_dir() or (any(folder.iterdir()) and not (folder / files.SUBFOLDER).is_dir()):
        raise InputError(f"{folder} exists and is not a store. Name a new or an empty folder.")


@contextmanager
def _turn(folder: Path, progress: Progress = silent, afresh: bool = False) -> Iterator[Snapshot]:
    """Hold the lock, and give the state to build on."""
    try:
        (folder / files.SUBFOLDER).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / files.SUBFOLDER / "lock")
        try:
            turn = lock.acquire(blocking=False)
        except Timeout:
            progress("Waiting for another change to the store")
            turn = lock.acquire()
        with turn:
            snapshot = (
                Snapshot.open(folder) if files.is_store(folder) and not afresh else Snapshot()
            )
            with snapshot.guarded(folder):
                yield snapshot
    except OSError as error:
        raise StoreError(f"Cannot write the store in {folder}: {error}") from error
