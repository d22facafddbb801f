"""Turn ranked queries into candidates, each with the reasons for it."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from llmkg.compiled import in_threads
from llmkg.completion.ranking import Ranked, Ranking
from llmkg.completion.reasons import Reasons
from llmkg.completion.results import Candidate
from llmkg.completion.signal import Pairs
from llmkg.graph.numbered import Numbered, as_fact
from llmkg.rules.naming import Names
from llmkg.rules.scoring import Block

Query = tuple[int, int]
"""A source, and a step."""


@dataclass(frozen=True)
class Completer:
    ranking: Ranking
    names: Names
    refused: Set[tuple[int, ...]] = frozenset()  # The facts that a reviewer has rejected.

    @property
    def graph(self) -> Numbered:
        return self.ranking.graph

    def answers(
        self, queries: Sequence[Query], top: int, rerank: Callable[[Ranked], Ranked] | None
    ) -> dict[Query, list[Candidate]]:
        def answered(block: Block) -> Iterator[tuple[Query, list[Candidate]]]:
            ranked = self.ranking.ranked(block, top)
            ranked = rerank(ranked) if rerank else ranked
            for row, source in enumerate(ranked.sources.tolist()):
                places = self.leading(ranked, row, top)
                yield (source, ranked.step), [*self.candidates(ranked, row, places)]

        blocks = [*self.ranking.blocks(queries)]
        spread = in_threads if blocks[1:] and not rerank else map  # Usage is counted by thread.
        return dict(chain.from_iterable(spread(lambda block: [*answered(block)], blocks)))

    def leading(self, ranked: Ranked, row: int, top: int) -> list[int]:
        source, nodes = int(ranked.sources[row]), ranked.lists.nodes[row].tolist()
        places = ranked.best(row, top + len(self.refused))
        return [p for p in places if as_fact(source, ranked.step, nodes[p]) not in self.refused][
            :top
        ]

    def candidates(self, ranked: Ranked, row: int, places: list[int]) -> Iterator[Candidate]:
        graph, step, source = self.graph, ranked.step, int(ranked.sources[row])
        nodes, shares = (
            ranked.lists.nodes[row, places],
            ranked.shares(self.ranking.model.ranker, row, places),
        )
        reasons = self.reasons(Pairs(step, np.full_like(nodes, source), nodes))
        for place, node, evidence, own in zip(places, nodes.tolist(), reasons, shares, strict=True):
            yield Candidate(
                graph.node(node),
                graph.fact(*as_fact(source, step, node)),
                float(ranked.scores[row, place]),
                float(ranked.probabilities[row, place]),
                evidence,
                own,
            )

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.ranking, self.names)
