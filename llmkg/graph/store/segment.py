"""One immutable run of facts with its indexes, seen through the deletions made since."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmkg.arrays import Arrays
from llmkg.graph.store.vectors import (
    NONE,
    Ints,
    Mask,
    distinct,
    joined,
    locate,
    matches,
    pack,
    ranges,
    unpack,
    within,
)

POOLS = ("nodes", "relations", "texts")
RECORDS = ("node_records", "relation_records")
IDENTITY = ("relation", "head", "tail", "time", "qualifiers")  # Also the order of the rows.
# A column that holds nothing but its blank is not stored.
BLANKS = {"time": -1, "qualifiers": -1, "source": -1, "confidence": np.nan}


@dataclass(frozen=True, eq=False)
class Segment:
    """A step is numbered `2 * relation + inverse`."""

    arrays: Arrays
    deleted: Ints  # Rows, in order.
    name: str = ""  # Empty until it is written.

    def __len__(self) -> int:
        return len(self.arrays["head"])

    def column(self, name: str, rows: Ints) -> NDArray[Any]:
        if name == "relation":
            return self.arrays["relation_starts"].searchsorted(rows, "right") - 1
        if name in self.arrays:
            return self.arrays[name][rows]
        return np.full(len(rows), BLANKS[name])

    def span(self, relation: int) -> range:
        """The rows of a relation, deleted ones included."""
        starts = self.arrays["relation_starts"]
        known = 0 <= relation < len(starts) - 1
        return range(starts[relation], starts[relation + 1]) if known else range(0)

    def nth_rows(self, relation: int, places: Ints) -> Ints:
        """Find rows by their places among a relation's facts, stepping over the deleted."""
        start = self.span(relation).start
        gaps, rows = self.deleted[self.deleted >= start], start + places
        return rows + (gaps - np.arange(len(gaps))).searchsorted(rows, "right")

    def relation_sizes(self) -> Ints:
        starts = self.arrays["relation_starts"]
        return np.diff(starts - self.deleted.searchsorted(starts))

    def edges(self, nodes: Ints, step: int) -> tuple[Ints, Ints]:
        """Find the facts that a step takes from nodes: positions in `nodes`, and rows."""
        relation, inverse = divmod(step, 2)
        if not (span := self.span(relation)):
            return NONE, NONE
        near_ends = self.arrays["inverse.tail" if inverse else "head"]
        origins, rows = matches(near_ends[span.start : span.stop], nodes)
        rows += span.start
        if inverse:
            rows = self.arrays["inverse.row"][rows]
        if not len(self.deleted):
            return origins, rows
        live = ~within(self.deleted, rows)
        return origins[live], rows[live]

    def origins(self, step: int) -> Ints:
        """List the node at which each of a step's facts starts."""
        span = self.span(step // 2)
        rows = np.arange(span.start, span.stop)
        return self.column("tail" if step % 2 else "head", rows[~within(self.deleted, rows)])

    def steps(self, nodes: Ints) -> tuple[Ints, Ints]:
        """List each node's steps: how many it has, and all of them end to end."""
        found, places = locate(self.arrays["steps.node"], nodes)
        starts = self.arrays["steps.starts"][places]
        sizes = np.zeros(len(nodes), np.int64)
        sizes[found] = self.arrays["steps.starts"][places + 1] - starts
        steps = self.arrays["steps.step"].take(ranges(starts, sizes[found]))
        return sizes, steps

    def distinct_steps(self, nodes: Ints) -> Ints:
        """List the steps that lead somewhere from any of `nodes`, which are in order."""
        tally = np.bincount(self.steps(nodes)[1])
        spent_nodes, spent_steps = self._spent
        np.subtract.at(tally, spent_steps[within(nodes, spent_nodes)], 1)
        return np.flatnonzero(tally)

    def touches(self, nodes: Ints) -> Mask:
        """Tell which nodes are an end of a fact."""
        spent = np.bincount(matches(self._spent[0], nodes)[0], minlength=len(nodes))
        return self.steps(nodes)[0] > spent

    @cached_property
    def _spent(self) -> tuple[Ints, Ints]:
        """The nodes and steps in the index whose every fact has been deleted."""
        relations = self.column("relation", self.deleted)
        spent = []
        for relation in distinct(relations).tolist():
            rows = self.deleted[slice(*relations.searchsorted([relation, relation + 1]))]
            for step, end in enumerate(("head", "tail"), 2 * relation):
                nodes = distinct(self.column(end, rows))
                nodes = np.delete(nodes, self.edges(nodes, step)[0])
                spent.append(pack(nodes, np.full(len(nodes), step)))
        return unpack(np.sort(joined(spent).astype(np.int64)))
