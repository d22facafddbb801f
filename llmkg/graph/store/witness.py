"""What a store tells the tracer of evidence. Nodes go by their numbers, and edges by their rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from llmkg.graph.facts import Fact
from llmkg.graph.plan import Compare, Follow, Nodes, OnEdges
from llmkg.graph.store.evaluation import Scope
from llmkg.graph.store.vectors import within


class StoreWitness:
    def __init__(self, root: Scope) -> None:
        self._root = root
        self._scopes: dict[int | None, Scope] = {None: root}

    def ranked(self, plan: Nodes, member: int | None) -> Iterator[int]:
        return map(int, self._scope(member).sets(plan).ranked().nodes)

    def has(self, plan: Nodes, member: int | None, node: int) -> bool:
        return bool(within(self._scope(member).sets(plan).nodes, np.array([node]))[0])

    def arrivals(
        self, plan: Follow | OnEdges, member: int | None, node: int
    ) -> Iterator[tuple[int, int, int]]:
        step = (plan if isinstance(plan, Follow) else plan.edges).step
        edges = self._scope(member).edges(plan)
        edges = edges[np.flatnonzero(edges.targets == node)]
        ends = self._root.snapshot.column("head" if step.inverse else "tail", edges.rows)
        return zip(map(int, edges.origins), map(int, edges.rows), map(int, ends), strict=True)

    def pairs(self, plan: Compare, member: int | None) -> Iterator[tuple[int | None, int | None]]:
        for _, lefts, rights in self._scope(member).witnesses(plan):
            for left, right in zip(map(int, lefts), map(int, rights), strict=True):
                yield left if left >= 0 else None, right if right >= 0 else None

    def facts(self, edges: Sequence[int]) -> list[Fact]:
        return self._root.snapshot.read_facts(np.array(edges, np.int64))

    def _scope(self, member: int | None) -> Scope:
        if member not in self._scopes:
            self._scopes[member] = self._root.over(np.array([member]))
        return self._scopes[member]
