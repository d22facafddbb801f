"""The `Graph` that a store's folder holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from llmkg.folders import digest
from llmkg.graph.evidence import trace
from llmkg.graph.facts import Fact, Node, Relation, Term
from llmkg.graph.labels import relation_label
from llmkg.graph.plan import Follow, Having, Nodes, Number, Plan, Step, Table, Test, descend
from llmkg.graph.protocol import Cell, Counts, Evidence, Result
from llmkg.graph.store.evaluation import Scope, plain_number
from llmkg.graph.store.segment import Segment
from llmkg.graph.store.snapshot import Snapshot
from llmkg.graph.store.vectors import distinct, joined
from llmkg.graph.store.witness import StoreWitness

if TYPE_CHECKING:
    import polars as pl

    from llmkg.graph.batch import Batch
    from llmkg.graph.cypher.layout import Layout
    from llmkg.graph.cypher.loaded import Carriers


class EmbeddedGraph:
    """A store as it was when opened, whatever is written later. Threads may share one."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._snapshot = Snapshot.open(self.folder)
        self._foreseen: dict[str, Carriers] = {}

    @property
    def state(self) -> str:
        return self._snapshot.state

    def counts(self) -> Counts:
        with self._reading() as store:
            sizes = store.relation_sizes()
            return Counts(store.entity_count(), int((sizes > 0).sum()), int(sizes.sum()))

    def relations(self) -> list[Relation]:
        with self._reading() as store:
            sizes = store.relation_sizes()
            numbers = np.flatnonzero(sizes)
            records = [record or {} for record in store.relation_records.parsed(numbers)]
            found = zip(store.relations.take(numbers), records, sizes[numbers], strict=True)
        return [
            Relation(
                id,
                told.get("label") or relation_label(id),
                told.get("description") or "",
                int(size),
            )
            for id, told, size in sorted(found)
        ]

    def types(self) -> dict[str, int]:
        with self._reading() as store:
            return dict(sorted(store.type_sizes().items()))

    def sample(self, relation: str, limit: int) -> list[Fact]:
        with self._reading() as store:
            number = store.relations.find(relation)
            return store.read_facts(store.spread(number, limit)) if number >= 0 else []

    def nodes(self, terms: Sequence[Term]) -> list[Node | None]:
        with self._reading() as store:
            numbers = store.find(terms)
            found = iter(store.read_nodes(numbers[numbers >= 0]))
        return [next(found) if number >= 0 else None for number in numbers]

    def names(self) -> pl.DataFrame:
        from llmkg.graph.store.names import name_table  # Polars is slow to import.

        with self._reading() as store:
            return name_table(store)

    def batches(self) -> Iterator[Batch]:
        return self._streamed(self._snapshot.segments)

    def parts(self) -> dict[str, Callable[[], Iterator[Batch]]]:
        return {
            digest(own.name, own.deleted.tobytes()): partial(self._streamed, [own])
            for own in self._snapshot.segments
        }

    def next_steps(self, plans: Sequence[Nodes]) -> list[list[Step]]:
        with self._reading() as store:
            root, listed = Scope(store), []
            for plan in plans:
                nodes = root.sets(plan).nodes
                steps = distinct(joined([part.distinct_steps(nodes) for part in store.segments]))
                pairs = zip(
                    store.relations.take(steps // 2), (steps % 2 == 1).tolist(), strict=True
                )
                listed.append([Step(*pair) for pair in sorted(pairs)])
            return listed

    def run(self, plan: Plan) -> Result:
        with self._reading() as store:
            root = Scope(store)
            if isinstance(plan, Number | Test):
                return Result(value=_scalars(root, plan)[0])
            members = root.sets(plan.source if isinstance(plan, Table) else plan).ranked().nodes
            nodes = tuple(root.numbers.read(members))
            if not isinstance(plan, Table):
                return Result(nodes)
            scope = root.over(members)
            columns = [_cells(scope, column, len(members)) for column in plan.columns]
            rows = tuple(zip(*columns, strict=True)) if columns else ((),) * len(nodes)
            return Result(nodes, rows=rows)

    def evidence(self, plan: Plan, limit: int) -> Evidence:
        with self._reading() as store:
            return trace(StoreWitness(Scope(store)), plan, limit)

    def cypher(self, plan: Plan) -> str:
        from llmkg.graph.cypher.pasting import cypher  # The driver is slow to import.

        steps = (part.step for part in descend(plan) if isinstance(part, Follow | Having))
        return cypher(plan, self.layout({step.relation for step in steps}))

    def layout(self, relations: Set[str]) -> Layout:
        from llmkg.graph.cypher.loaded import loaded_layout

        return loaded_layout(self, relations, self._foreseen)

    def _streamed(self, segments: Sequence[Segment]) -> Iterator[Batch]:
        from llmkg.graph.store.batches import stream  # Polars is slow to import.

        with self._reading() as store:
            Snapshot(segments).verify(self.folder)  # Or a copy would pass damage on as content.
            yield from stream(store, segments)

    def _reading(self) -> AbstractContextManager[Snapshot]:
        return self._snapshot.guarded(self.folder)


def _scalars(scope: Scope, plan: Number | Test) -> Sequence[int | float | bool | None]:
    if isinstance(plan, Test):
        return [bool(holds) for holds in scope.holds(plan)]
    return [plain_number(number) for number in scope.values(plan).tolist()]


def _cells(scope: Scope, column: Nodes | Number | Test, rows: int) -> Sequence[Cell]:
    if isinstance(column, Number | Test):
        return _scalars(scope, column)
    sets = scope.sets(column).ranked()
    nodes = scope.numbers.read(sets.nodes)
    bounds = sets.owners.searchsorted(np.arange(rows + 1))
    return [tuple(nodes[start:end]) for start, end in pairwise(bounds)]
