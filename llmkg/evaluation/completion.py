"""Train on a data set's own splits, and measure completion on one of them."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from llmkg.compiled import in_threads
from llmkg.completion.fitting import Fitted
from llmkg.completion.predictor import Predictor
from llmkg.completion.ranker import fit_ranker
from llmkg.completion.ranking import Block, Ranked, Ranking, ranking_of
from llmkg.errors import InputError
from llmkg.evaluation.ranks import TIES, Figures, Outcomes, calibration_error, outcomes
from llmkg.graph.batch import Batch
from llmkg.graph.numbered import Ints, Numbered, both_ways
from llmkg.progress import Progress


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
    read: Callable[[str], list[Batch] | None]
    progress: Progress
    minutes: float = math.inf

    @cached_property
    def fitted(self) -> Fitted:
        return self.predictor.fit(self.predictor.training(self.minutes), self.read("valid"))

    @cached_property
    def splits(self) -> tuple[Ranking, Numbered, Numbered]:
        """The ranking, the test facts and all true facts, with numbers for every split's nodes."""
        model, test, valid = self.fitted.model, self.read("test") or [], self.read("valid") or []
        graph = self.predictor.widened([*test, *valid])
        tested, held = (graph.facts_of(Numbered.read(each)) for each in (test, valid))
        if not len(tested):
            raise InputError("The test file has no facts.")
        ranking = ranking_of(model, self.predictor.texts(graph), self.predictor.preset)
        return (
            ranking,
            graph.having(tested),
            graph.having(np.concatenate([graph.facts, tested, held])),
        )

    def rows(self, limit: int | None, seed: int = 0) -> Ints:
        return np.random.default_rng(seed).permutation(both_ways(self.splits[1].facts))[:limit]

    def outcomes(self, rows: Ints, ranked: Callable[[Block], Ranked] | None = None) -> Outcomes:
        ranking, test, true = self.splits
        each = in_threads(ranked or ranking.ranked, ranking.blocks(rows[:, :2]))
        return outcomes(rows, each, test, true)

    def report(self, limit: int | None, seed: int, ablate: bool) -> Report:
        began, fitted, trained = time.monotonic(), self.fitted, time.monotonic()
        (ranking, test, _), rows = self.splits, self.rows(limit, seed)
        self.progress(f"Ranking {len(rows):,} queries")
        found, graph, ended = self.outcomes(rows), ranking.graph, time.monotonic()
        weight, worded = self.predictor.earned(fitted), None
        if weight or self.predictor.is_listwise:
            rerank = self.predictor.reranker(ranking, weight or 1)
            worded = Figures.of(
                self.outcomes(rows, lambda block: rerank(ranking.ranked(block))).ranks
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
            weight,
            trained - began,
            ended - trained,
        )

    def _without(self, signal: str) -> Ranking:
        """The signal still proposes candidates, so that the shortlists stay the same."""
        self.progress(f"Fitting the ranker without {signal}")
        ranking, last = self.splits[0], self.fitted.last
        assert last
        ranker = fit_ranker(last.lessons, hidden=signal)
        return replace(ranking, model=replace(ranking.model, ranker=ranker))


def dataset_files(folder: Path) -> dict[str, Path]:
    """Find each split's file, and those that describe the entities and the relations."""
    names = ("train", "valid", "test", "entities", "relations")
    found = {name: sorted(folder.glob(f"{name}.*")) for name in names}
    if not (found["train"] and found["test"]) or any(own[1:] for own in found.values()):
        raise InputError(
            f"{folder} needs one file named train and one named test (such as train.tsv). "
            "It may have one each named valid, entities and relations."
        )
    return {name: own[0] for name, own in found.items() if own}
