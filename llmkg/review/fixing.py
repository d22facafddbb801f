"""Carry out the corrections of accepted findings, after noting all that they take away."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from llmkg.errors import InputError, StoreError
from llmkg.folders import replacing
from llmkg.graph.batch import FACTS, Batch, frame_of, triples_of
from llmkg.graph.facts import APPLIED, Triple, Value
from llmkg.graph.protocol import Graph, Writable
from llmkg.review.applying import new_run, runs_in
from llmkg.review.items import FINDINGS, rejected_facts, triple_of
from llmkg.review.queue import Item, Queue

FORMAT = 1
FOLDER = "fixes"
_TRIPLE = ["head", "relation", "tail", "datatype", "language"]
_FOREIGN = "which needs a store, or a database that llmkg has loaded"


class Undone(NamedTuple):
    run: str
    removed: int  # Facts that it had added...
    restored: int  # ...and that it had removed.


@dataclass(frozen=True)
class Fixes:
    """The tables have a batch's columns, and the id of the item that each row is due to."""

    run: str  # A time, by which they are taken back.
    items: Sequence[Item]  # Those that change anything.
    removed: pl.DataFrame
    added: pl.DataFrame
    left_out: Mapping[str, str]  # By item.
    written: bool = False

    def write(self, graph: Writable, workspace: Path) -> Fixes:
        """However far it gets, `undo` leads back."""
        if self.items:
            triples, rows = (
                [*dict.fromkeys(triples_of(self.removed))],
                self.removed.drop("item").to_dicts(),
            )
            with replacing(_path(workspace, self.run)) as draft:
                notes = {
                    "format": FORMAT,
                    "run": self.run,
                    "facts": rows,
                    "kept": graph.keep(triples),
                }
                draft.write_text(json.dumps(notes))
            graph.add(Batch(self.added.drop("item")))
            graph.remove(triples)
        return replace(self, written=True)


def planned(graph: Graph, queue: Queue, ids: Sequence[str], replaces: bool, is_own: bool) -> Fixes:
    """`ids` picks some accepted findings. Unless it `replaces`, a wrong fact is only removed."""
    accepted = [item for kind in FINDINGS for item in queue.items(kind, "accepted")]
    for id in {*ids} - {item.id for item in accepted}:
        raise InputError(f"No accepted finding has the id {id!r}. `review accept` comes first.")
    items, run = [item for item in accepted if item.id in (ids or [item.id])], new_run()
    errors = [item for item in items if item.kind == "error"]
    merges = [item for item in items if item.kind == "duplicate"]
    left_out = {} if is_own else {item.id: f"the merge, {_FOREIGN}" for item in merges}
    into, causes = merged(merges * is_own)
    wrong = _table({item.id: triple_of(item.details["fact"]) for item in errors})
    found = pl.concat([_touched(batch, wrong, causes) for batch in (Batch(), *graph.batches())])
    changing, refused, new = {*found["item"]}, {*rejected_facts(queue)}, {}
    for item in (item for item in errors if replaces and item.id in changing):
        if (fact := item.details["correction"].get("fact")) and triple_of(fact) not in refused:
            if is_own or not isinstance(triple_of(fact)[2], Value):
                new[item.id] = triple_of(fact)
            else:
                left_out[item.id] = f"the new value, {_FOREIGN}"
    moved = found.filter(pl.col("item").is_in([*causes.values()]))
    earlier = pl.format(" (from {})", "source").fill_null("")
    added = pl.concat([moved, _table(new)]).with_columns(
        head=pl.col("head").replace(into),
        tail=pl.when(pl.col("datatype").is_null())
        .then(pl.col("tail").replace(into))
        .otherwise("tail"),
        source=pl.concat_str(pl.lit(APPLIED), "item", earlier, pl.lit(f" {run}")),
    )
    return Fixes(run, [item for item in items if item.id in changing], found, added, left_out)


def undo(graph: Graph, writer: Writable, workspace: Path, run: str | None) -> Undone:
    """Take back a run, by default the last."""
    marks, notes = runs_in(graph), {}
    for path in workspace.glob(f"{FOLDER}/*.json"):
        try:
            own = json.loads(path.read_bytes())
            notes[own["run"]] = own
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{path} is damaged ({error}). Mend it, or delete it.") from error
    runs = sorted({*marks, *notes})
    if (run := run or max(runs, default="")) not in runs:
        known = f"It has those of {', '.join(runs)}." if runs else "Nothing was changed."
        raise InputError(
            f"The graph has no changes from {run or '`rules apply` or `review fix`'}. {known}"
        )
    restored = 0
    if own := notes.get(run):
        if own["format"] > FORMAT:
            raise StoreError(f"{_path(workspace, run)} has format {own['format']}. Upgrade llmkg.")
        restored = writer.put_back(Batch(pl.DataFrame(own["facts"], FACTS)), own["kept"])
    removed = writer.withdraw(marks[run]) if run in marks else 0
    _path(workspace, run).unlink(missing_ok=True)
    return Undone(run, removed, restored)


def merged(merges: Sequence[Item]) -> tuple[dict[str, str], dict[str, str]]:
    """Give the entity that each spare one ends up as, and the item that says so."""
    into, causes = dict[str, str](), dict[str, str]()
    for item in merges:
        ids = (item.details["correction"][role]["id"] for role in ("entity", "into"))
        spare, kept = (into.get(id, id) for id in ids)
        if spare != kept:
            into = {id: kept if own == spare else own for id, own in into.items()} | {spare: kept}
            causes[spare] = item.id
    return into, causes


def _touched(batch: Batch, wrong: pl.DataFrame, causes: Mapping[str, str]) -> pl.DataFrame:
    facts = pl.concat([FACTS.to_frame(), batch.facts], how="diagonal")
    head, tail = (
        pl.col(end).replace_strict(causes, default=None, return_dtype=pl.String)
        for end in ("head", "tail")
    )
    cause = pl.coalesce("item", head, pl.when(pl.col("datatype").is_null()).then(tail))
    marked = facts.join(wrong.select(*_TRIPLE, "item"), _TRIPLE, "left", nulls_equal=True)
    return marked.with_columns(item=cause).drop_nulls("item")


def _table(triples: Mapping[str, Triple]) -> pl.DataFrame:
    return frame_of(triples.values()).with_columns(item=pl.Series([*triples], dtype=pl.String))


def _path(workspace: Path, run: str) -> Path:
    return workspace / FOLDER / f"{run.replace(':', '')}.json"
