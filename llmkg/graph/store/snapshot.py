"""One state of a store: its segments read as a whole, in terms of internal numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmkg.graph.facts import Entity, Fact, Node, Term
from llmkg.graph.labels import entity_label
from llmkg.graph.store import files
from llmkg.graph.store.encoding import MARK, key_of, parse_qualifiers, parse_time, parse_value
from llmkg.graph.store.segment import Segment
from llmkg.graph.store.texts import Pool, Records
from llmkg.graph.store.vectors import NONE, Ints, distinct, joined, unpack, within


class Snapshot:
    """A row counts on through the segments, and means something only within one snapshot."""

    def __init__(
        self, segments: Sequence[Segment] = (), absent: Ints = NONE, state: str = ""
    ) -> None:
        self.segments = segments
        self.absent = absent  # Nodes that keep their number, though their facts were removed.
        self.state = state
        self.first_rows = [0, *accumulate(map(len, segments))]
        arrays = [segment.arrays for segment in segments]
        self.nodes = Pool(arrays, "nodes")
        self.relations = Pool(arrays, "relations")
        self.texts = Pool(arrays, "texts")  # Times, qualifiers, sources and types.
        self.node_records = Records(arrays, "node_records")
        self.relation_records = Records(arrays, "relation_records")

    @classmethod
    def open(cls, folder: Path) -> Snapshot:
        while True:
            manifest = files.read_manifest(folder)
            try:
                deletions = files.read_arrays(folder, manifest.deletions)
                segments = [
                    Segment(files.read_arrays(folder, name), deletions[f"rows.{place}"], name)
                    for place, name in enumerate(manifest.segments)
                ]
                return cls(segments, deletions["nodes"], manifest.state)
            except (FileNotFoundError, KeyError) as error:
                if files.read_manifest(folder) == manifest:  # Otherwise a writer came between.
                    raise files.damaged(folder, error) from error

    def save(self, folder: Path) -> None:
        names = tuple(s.name or files.write_arrays(folder, s.arrays) for s in self.segments)
        rows = {f"rows.{place}": segment.deleted for place, segment in enumerate(self.segments)}
        deletions = files.write_arrays(folder, {"nodes": self.absent, **rows})
        files.write_manifest(folder, files.Manifest(names, deletions))

    def verify(self, folder: Path) -> None:
        """Hash the segments that are on disk, and raise StoreError for one that was altered."""
        for name in filter(None, (segment.name for segment in self.segments)):
            with suppress(FileNotFoundError):  # A writer has since merged it away.
                files.read_arrays(folder, name, verify=True)

    @contextmanager
    def guarded(self, folder: Path) -> Iterator[Snapshot]:
        """A large file is not verified on opening, so look for damage when reading it fails."""
        try:
            yield self
        except (IndexError, KeyError, ValueError, MemoryError):
            self.verify(folder)
            raise

    def find(self, terms: Sequence[Term]) -> Ints:
        """Give each term's number, or -1."""
        numbers = np.array([self.nodes.find(key_of(term)) for term in terms], np.int64)
        return np.where(within(self.absent, numbers), -1, numbers)

    def members(self, type: str) -> Ints:
        number = self.texts.find(type)
        bounds = [number << 32, number + 1 << 32]
        indexes = (segment.arrays["members"] for segment in self.segments)
        pairs = joined([index[slice(*index.searchsorted(bounds))] for index in indexes])
        return distinct(unpack(pairs.astype(np.int64))[1])

    def type_sizes(self) -> Counter[str]:
        """Leap through the first segment, which has most of the members. Others may repeat some."""
        first, *later = (segment.arrays["members"] for segment in self.segments)
        added, sizes = distinct(joined(later)), Counter[str]()
        for index in (first, added[~within(first, added)]):
            while len(index):
                number = index[:1] >> 32
                size = int(index.searchsorted(number[0] + 1 << 32))
                sizes[self.texts.take(number)[0]] += size
                index = index[size:]
        return sizes

    def relation_sizes(self) -> Ints:
        total = np.zeros(len(self.relations), np.int64)
        for sizes in map(Segment.relation_sizes, self.segments):
            total[: len(sizes)] += sizes
        return total

    def entity_count(self) -> int:
        values = sum(int(segment.arrays["value_count"][0]) for segment in self.segments)
        absent = sum(not key.startswith(MARK) for key in self.nodes.take(self.absent))
        return len(self.nodes) - values - absent

    def edges(self, nodes: Ints, step: int) -> tuple[Ints, Ints]:
        """Find the facts that a step takes from nodes: positions in `nodes`, and rows."""
        found = [segment.edges(nodes, step) for segment in self.segments]
        rows = [rows + first for (_, rows), first in zip(found, self.first_rows, strict=False)]
        return joined([origins for origins, _ in found]), joined(rows)

    def origins(self, step: int) -> Ints:
        return distinct(joined([segment.origins(step) for segment in self.segments]))

    def spread(self, relation: int, limit: int) -> Ints:
        """Pick rows of a relation at even intervals."""
        sizes = [
            int(part.relation_sizes()[relation : relation + 1].sum()) for part in self.segments
        ]
        count = max(0, min(limit, sum(sizes)))
        picks, rows = np.arange(count) * sum(sizes) // max(count, 1), []
        for segment, size, first in zip(self.segments, sizes, self.first_rows, strict=False):
            rows.append(first + segment.nth_rows(relation, picks[(picks >= 0) & (picks < size)]))
            picks -= size
        return joined(rows)

    def column(self, name: str, rows: Ints) -> NDArray[Any]:
        if len(self.segments) == 1:
            return self.segments[0].column(name, rows)
        column = np.empty(len(rows), np.float64 if name == "confidence" else np.int32)
        for segment, first in zip(self.segments, self.first_rows, strict=False):
            here = (rows >= first) & (rows < first + len(segment))
            column[here] = segment.column(name, rows[here] - first)
        return column

    def read_nodes(self, numbers: Ints) -> list[Node]:
        return list(map(node_of, self.nodes.take(numbers), self.node_records.parsed(numbers)))

    def read_facts(self, rows: Ints) -> list[Fact]:
        heads, confidences = self.column("head", rows), self.column("confidence", rows)
        return list(
            map(
                Fact,
                map(_entity, self.nodes.take(heads), self.node_records.parsed(heads)),
                self.relations.take(self.column("relation", rows)),
                self.read_nodes(self.column("tail", rows)),
                map(parse_time, self.texts.take(self.column("time", rows))),
                [None if np.isnan(number) else float(number) for number in confidences],
                map(parse_qualifiers, self.texts.take(self.column("qualifiers", rows))),
                self.texts.take(self.column("source", rows)),
            )
        )


def node_of(key: str, record: dict[str, Any] | None = None) -> Node:
    return parse_value(key) if key.startswith(MARK) else _entity(key, record)


def _entity(id: str, record: dict[str, Any] | None) -> Entity:
    if record is None:
        return Entity(id, entity_label(id))
    return Entity(
        id,
        record["label"] or entity_label(id),
        tuple(record["aliases"]),
        tuple(record["types"]),
        record["description"] or "",
        record["image"] or "",
    )
