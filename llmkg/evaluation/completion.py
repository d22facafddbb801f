"""Train on a data set's own splits, and measure completion on one of them."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from llmkg.compiled import in_threads
from llmkg.completion.calibration import Doubles
from llmkg.completion.fitting import Fitted
from llmkg.completion.kicgpt import Reranker
from llmkg.completion.predictor import Predictor
from llmkg.completion.ranker import fit_ranker
from llmkg.completion.ranking import Ranked, Ranking, ranking_of
from llmkg.completion.trainer import Trainer
from llmkg.evaluation.ranks import TIES, Figures, Outcomes, calibration_error, outcomes
from llmkg.evaluation.splits import Reader, Splits
from llmkg.graph.numbered import Ints
from llmkg.progress import Progress
from llmkg.rules.scoring import Block


@dataclass(frozen=True, slots=True)
class Report:
    all: Figures
    tails: Figures | None
    heads: Figures | None
    relations: Mapping[str, Figures]
    shortlist_recall: float
    calibration_error: float  # Of each distinct query's best candidate.
    unseen: int  # Test facts with a node that no training fact has. They are counted.
    repeated: int  # Test facts that training has too...
    reversed: int  # ...or has backwards, by the same relation.
    without: Mapping[str, Figures]  # With one signal hidden from a ranker that is fitted again.
    with_language_model: Figures | None
    language_weight: float | None
    training_seconds: float
    ranking_seconds: float
    ties: str = TIES


@dataclass(frozen=True)
class Trial:
    """The test facts are read only once all is trained."""

    predictor: Predictor
    read: Reader
    progress: Progress
    minutes: float = math.inf

    @cached_property
    def fitted(self) -> Fitted:
        trainer = Trainer(self.predictor, self.read("valid"))
        return trainer.fit(trainer.training(self.minutes))

    @cached_property
    def splits(self) -> Splits:
        _ = self.fitted
        return Splits.read(self.predictor.numbered, self.read)

    @cached_property
    def ranking(self) -> Ranking:
        texts = self.predictor.texts(self.splits.graph)
        return ranking_of(self.fitted.model, texts, self.predictor.preset)

    def outcomes(self, rows: Ints, ranked: Callable[[Block], Ranked] | None = None) -> Outcomes:
        ranking, (_, test, true) = self.ranking, self.splits
        each = in_threads(ranked or ranking.ranked, ranking.blocks(rows[:, :2]))
        return outcomes(rows, each, test, true)

    def reranked(self, rows: Ints, alone: Doubles, rerank: Reranker) -> Doubles:
        """An answer that is not among the candidates that a model is given keeps its rank."""
        ranks = alone.copy()
        near = ranks <= rerank.candidates
        ranks[near] = self.outcomes(rows[near], lambda b: rerank(rerank.ranking.ranked(b))).ranks
        return ranks

    def report(self, limit: int | None, seed: int, ablate: bool) -> Report:
        began, fitted, trained = time.monotonic(), self.fitted, time.monotonic()
        ranking, test, rows = self.ranking, self.splits.asked, self.splits.rows(limit, seed)
        self.progress(f"Ranking {len(rows):,} queries")
        found, graph, ended = self.outcomes(rows), ranking.graph, time.monotonic()
        rerank = self.predictor.reranker(ranking) if self.predictor.is_worded else None
        worded = (
            Figures.of(self.reranked(rows, found.ranks, rerank))
            if rerank and rerank.weight
            else None
        )
        ways = (found.ranks[rows[:, 1] % 2 == way] for way in (0, 1))
        tails, heads = (Figures.of(own) if len(own) else None for own in ways)
        relations, hidden = (
            rows[:, 1] // 2,
            fitted.model.signals if ablate and fitted.last else (),
        )
        return Report(
            Figures.of(found.ranks),
            tails,
            heads,
            {
                graph.relations[n]: Figures.of(found.ranks[relations == n])
                for n in np.unique(relations)
            },
            float(found.listed.mean()),
            calibration_error(found.leaders),
            int((graph.degrees[test.facts[:, ::2]] == 0).any(1).sum()),
            int(graph.holds(test.facts).sum()),
            int(graph.holds(test.facts[:, ::-1]).sum()),
            {
                name: Figures.of(self.outcomes(rows, self._without(name).ranked).ranks)
                for name in hidden
            },
            worded,
            rerank.weight if rerank else None,
            trained - began,
            ended - trained,
        )

    def _without(self, signal: str) -> Ranking:
        """The signal still proposes candidates, so that the shortlists stay the same."""
        self.progress(f"Fitting the ranker without {signal}")
        ranking, last = self.ranking, self.fitted.last
        assert last
        ranker = fit_ranker(last.lessons, hidden=signal)
        return replace(ranking, model=replace(ranking.model, ranker=ranker))
