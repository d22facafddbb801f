"""Turn ranked queries into candidates, each with the reasons for it."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from llmkg.compiled import in_threads
from llmkg.completion.ranking import Ranked, Ranking
from llmkg.completion.results import Candidate, Reason
from llmkg.completion.vectors import VectorSignal
from llmkg.graph.numbered import Numbered, as_fact
from llmkg.rules.book import Firing
from llmkg.rules.naming import Names
from llmkg.rules.notation import text
from llmkg.rules.scoring import Block

_RULES = 3  # That are shown for a candidate.
_COMPARED = 200  # Known facts, among which the most similar is looked for.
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
        nodes, model = ranked.lists.nodes[row, places], self.ranking.model
        most = _RULES * ("rules" in model.signals or not model.ranker)
        fired = self.ranking.book.firing(source, step, nodes, most)
        each = zip(places, nodes.tolist(), fired, self._shares(ranked, row, places), strict=True)
        for place, node, firings, shares in each:
            yield Candidate(
                graph.node(node),
                graph.fact(*as_fact(source, step, node)),
                float(ranked.scores[row, place]),
                float(ranked.probabilities[row, place]),
                (*map(self._reason, firings), *self._similar(source, step, node)),
                shares,
            )

    def _reason(self, firing: Firing) -> Reason:
        rule, support, pairs, facts = firing
        path = tuple(self.graph.fact(*fact) for fact in facts)
        return Reason("rule", path, text(rule, self.names), rule.id, support, pairs)

    def _similar(self, source: int, step: int, node: int) -> Iterator[Reason]:
        """Find the known facts that differ from the candidate's by one like node."""
        for one, way, other in ((node, step ^ 1, source), (source, step, node)):
            if len(partners := self.graph.ends(one, way)) and self._vectors:
                like = self._vectors.nearest(other, partners[:: 1 + len(partners) // _COMPARED])
                yield Reason("similar", (self.graph.fact(*as_fact(one, way, like)),))

    def _shares(self, ranked: Ranked, row: int, places: list[int]) -> list[dict[str, float]]:
        ranker, lists = self.ranking.model.ranker, ranked.lists
        if not ranker:
            return [{"rules": 1.0} for _ in places]
        gains = ranker.gains(lists.features[row, lists.nodes[row] >= 0], lists.owners, places)
        names = [*dict.fromkeys(lists.owners)]
        if ranked.moved is not None:
            gains, names = np.c_[gains, ranked.moved[row, places]], [*names, "language model"]
        shares = gains.clip(0) / gains.clip(0).sum(1, keepdims=True).clip(1e-9)
        return [dict(zip(names, own, strict=True)) for own in shares.tolist()]

    @cached_property
    def _vectors(self) -> VectorSignal | None:
        return next((each for each in self.ranking.signals if isinstance(each, VectorSignal)), None)
