"""Train on a data set's own splits, and measure `check` on its true and its false test facts."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from llmkg.checking.inspector import Inspector
from llmkg.completion.predictor import Predictor
from llmkg.completion.results import Trained
from llmkg.completion.trainer import Trainer
from llmkg.errors import InputError
from llmkg.evaluation.ranks import calibration_error, margin_of
from llmkg.evaluation.splits import DataSet, dataset_files
from llmkg.graph.batch import FACTS, triples_of
from llmkg.graph.facts import Triple


@dataclass(frozen=True, slots=True)
class Figures:
    cases: int
    accuracy: float
    margin: float  # Half the width of its 95% interval.
    f1: float  # Of the true facts.

    @classmethod
    def of(cls, verdicts: NDArray[np.bool_], truths: NDArray[np.bool_]) -> "Figures":
        right = (verdicts == truths).astype(np.float64)
        f1 = 2 * (verdicts & truths).sum() / max(verdicts.sum() + truths.sum(), 1)
        return cls(len(truths), float(right.mean()), margin_of(right), float(f1))


@dataclass(frozen=True, slots=True)
class Report:
    all: Figures
    without_adapter: Figures | None
    relations: Mapping[str, Figures]
    auc: float | None  # None where a sample has only one kind of case.
    calibration_error: float
    known: int  # Cases that the training facts hold. They are counted, and called true.
    labelled: bool  # Whether it was given false facts to learn from.
    trained: Trained
    checking_seconds: float


@dataclass(frozen=True)
class CheckTrial:
    """The test facts are read only once all is trained."""

    predictor: Predictor
    read: DataSet

    def trainer(self, labelled: bool = True) -> Trainer:
        negatives = self.read("valid_negatives") if labelled else None
        return Trainer(self.predictor, self.read("valid"), negatives)

    def cases(
        self, limit: int | None = None, seed: int = 0
    ) -> tuple[list[Triple], NDArray[np.bool_]]:
        """Every line is a case, also one that repeats another."""
        each = [self._triples(split) for split in ("test", "test_negatives")]
        triples = [*each[0], *each[1]]
        drawn = np.random.default_rng(seed).permutation(len(triples))[:limit]
        return [triples[place] for place in drawn], drawn < len(each[0])

    def report(
        self, minutes: float, recipe: str, labelled: bool, limit: int | None, seed: int
    ) -> Report:
        from sklearn.metrics import roc_auc_score

        if limit == 0 or "test_negatives" not in dataset_files(self.read.folder):
            raise InputError(
                "This needs some cases: true ones in test, false ones in test_negatives."
            )
        trainer = self.trainer(labelled)
        trained = trainer.train(minutes, False, recipe, "")
        (triples, truths), began = self.cases(limit, seed), time.monotonic()
        verdicts, _ = Inspector(self.predictor).verdicts(triples)
        seconds = time.monotonic() - began
        chances = np.array([each.probability for each in verdicts])
        said, relations = chances > 0.5, np.array([relation for _, relation, _ in triples])
        plain = Inspector(self.predictor, adapted=False).verdicts(triples)[0] if recipe else []
        return Report(
            Figures.of(said, truths),
            Figures.of(np.array([each.verdict for each in plain]), truths) if plain else None,
            {
                id: Figures.of(said[relations == id], truths[relations == id])
                for id in sorted({*relations.tolist()})
            },
            float(roc_auc_score(truths, chances)) if np.ptp(truths.astype(int)) else None,
            calibration_error([*zip(chances, truths, strict=True)]),
            sum(each.known for each in verdicts),
            trainer.negatives is not None,
            trained,
            seconds,
        )

    def _triples(self, split: str) -> list[Triple]:
        parts = (batch.facts for batch in self.read(split) or ())
        return triples_of(pl.concat([FACTS.to_frame(), *parts], how="diagonal"))
