"""Make segments: from numbered content, or by merging others."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from llmkg.arrays import Arrays
from llmkg.graph.store.encoding import MARK
from llmkg.graph.store.segment import BLANKS, IDENTITY, POOLS, RECORDS, Segment
from llmkg.graph.store.snapshot import Snapshot
from llmkg.graph.store.texts import Pool, Records
from llmkg.graph.store.vectors import NONE, Ints, distinct, joined, pack, run_starts, unpack

COLUMNS = (*IDENTITY, "source", "confidence")


@dataclass(frozen=True, slots=True)
class Content:
    """What a segment holds, before it is indexed."""

    pools: dict[str, pl.Series]  # The strings that it is the first to use, by number.
    records: dict[str, pl.DataFrame]  # `number`, in order, and `json`.
    members: Ints  # Types packed with their entities.
    facts: pl.DataFrame  # Distinct, and sorted by IDENTITY.


def build(content: Content) -> Segment:
    arrays = _fact_arrays(content.facts)
    arrays["members"] = distinct(content.members).astype(np.int64)
    arrays["value_count"] = np.array([content.pools["nodes"].str.starts_with(MARK).sum()], np.int64)
    for name, strings in content.pools.items():
        arrays |= _text_arrays(name, strings)
        arrays[f"{name}.order"] = strings.arg_sort().to_numpy().astype(np.int32)
    for name, records in content.records.items():
        arrays |= _text_arrays(name, records["json"])
        arrays[f"{name}.numbers"] = records["number"].to_numpy().astype(np.int32)
    return Segment(arrays, NONE)


def merge(segments: Sequence[Segment]) -> Segment:
    """Join consecutive segments, without their deleted rows. Every number stays as it is."""
    whole, arrays = Snapshot(segments), [segment.arrays for segment in segments]
    deleted = [s.deleted + first for s, first in zip(segments, whole.first_rows, strict=False)]
    rows = np.delete(np.arange(whole.first_rows[-1]), joined(deleted))
    return build(
        Content(
            {name: pl.Series(Pool(arrays, name).all(), dtype=pl.String) for name in POOLS},
            {name: record_table(Records(arrays, name)) for name in RECORDS},
            joined([part["members"] for part in arrays]),
            fact_table(whole, rows, COLUMNS).sort(IDENTITY),
        )
    )


def fact_table(snapshot: Snapshot, rows: Ints, columns: Sequence[str]) -> pl.DataFrame:
    types = {name: pl.Float64 if name == "confidence" else pl.Int32 for name in columns}
    return pl.DataFrame(pl.Series(n, snapshot.column(n, rows)).cast(types[n]) for n in columns)


def record_table(records: Records, numbers: Ints | None = None) -> pl.DataFrame:
    """Tabulate the records of some numbers, by default of all that have one."""
    numbers = distinct(joined(records.numbers())) if numbers is None else numbers
    table = {"number": numbers.astype(np.int32), "json": records.take(numbers)}
    return pl.DataFrame(table, {"number": pl.Int32, "json": pl.String})


def _text_arrays(name: str, strings: pl.Series) -> Arrays:
    starts = np.zeros(len(strings) + 1, np.int64)
    np.cumsum(strings.str.len_bytes().to_numpy(), dtype=np.int64, out=starts[1:])
    content = b"".join(strings.cast(pl.Binary).to_list())
    return {f"{name}.bytes": np.frombuffer(content, np.uint8), f"{name}.starts": starts}


def _fact_arrays(facts: pl.DataFrame) -> Arrays:
    relations, heads, tails = (facts[name].to_numpy() for name in ("relation", "head", "tail"))
    arrays = {"head": heads, "tail": tails}
    for name, blank in BLANKS.items():
        if (facts[name] != blank).any():  # To polars, NaN equals NaN.
            arrays[name] = facts[name].to_numpy()
    starts = np.append(0, np.cumsum(np.bincount(relations)))
    arrays["relation_starts"] = starts

    # Sorting packed pairs, a relation at a time, is several times as fast as an argsort.
    by_tail = pack(tails, np.arange(len(tails)))
    for start, end in pairwise(starts):
        by_tail[start:end].sort()
    arrays["inverse.tail"], arrays["inverse.row"] = (a.astype(np.int32) for a in unpack(by_tail))

    pairs = np.concatenate([pack(heads, 2 * relations), pack(tails, 2 * relations + 1)])
    nodes, steps = (half.astype(np.int32) for half in unpack(distinct(pairs)))
    firsts = run_starts(nodes)
    arrays["steps.node"], arrays["steps.step"] = nodes[firsts], steps
    arrays["steps.starts"] = np.append(firsts, len(steps))
    return arrays
