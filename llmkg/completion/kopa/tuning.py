"""Tune an adapter on facts that its embeddings have not seen, and let it earn its weight."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmkg.completion.audition import SIGNIFICANT, best_weight
from llmkg.completion.calibration import Doubles, Logistic
from llmkg.completion.checker import TRUE, Cases, Checker
from llmkg.completion.corrupting import corrupted
from llmkg.completion.embeddings import Embedding
from llmkg.completion.fitting import Round
from llmkg.completion.kopa.adapter import NAME, checksums, install
from llmkg.completion.kopa.card import EMBEDDINGS, Card, Validation
from llmkg.completion.kopa.judge import ANSWERS, Judge, Phrasing
from llmkg.completion.kopa.prefix import TOKENS, Prefix
from llmkg.completion.model import Model
from llmkg.completion.training import Training
from llmkg.completion.vectors import VectorSignal
from llmkg.errors import InputError
from llmkg.folders import digest
from llmkg.graph.numbered import Ints
from llmkg.llm.models import Models
from llmkg.llm.prompts import Prompts
from llmkg.llm.tuning.pairs import Pair
from llmkg.llm.tuning.recipe import Recipe, read_recipe
from llmkg.llm.tuning.trainer import Tuned, tune
from llmkg.rules.naming import Names

_WATCHED = 128  # Held-out cases on which the trainer picks its best step.
_PROBES = 64
_REPEATS = 4  # The most times that a true fact is taught.
_TUNING = 0.85  # Its share of the time that is left. Validation has the rest.


@dataclass(frozen=True, slots=True)
class Course:
    """A recipe's table `kopa`, as adapters/README.md describes it."""

    lora: Recipe
    tokens: list[str]
    held_out: float
    pairs: int
    validation: int

    @classmethod
    def read(cls, recipe: str | Path, base: str) -> Course:
        tables: dict[str, Any] = read_recipe(NAME, recipe)
        course = cls(Recipe(**tables["lora"] | ({"base": base} if base else {})), **tables[NAME])
        if not course.tokens or not all(token in TOKENS for token in course.tokens):
            raise InputError(f"A recipe's tokens are among {', '.join(TOKENS)}.")
        if not 0 < course.held_out <= 0.5:
            raise InputError("A recipe's held_out is above 0, and at most 0.5.")
        return course


@dataclass(frozen=True)
class Tuning:
    """Its graph is the one that the ranker's signals saw, so their held-out facts are new to it."""

    course: Course
    phrasing: Phrasing
    models: Models
    model: Model  # The frozen embeddings, with the ranker's audition.
    lessons: Sequence[Pair]
    cases: Cases  # A sample of the checker's.
    checker: Checker

    @classmethod
    def prepared(
        cls,
        course: Course,
        last: Round,
        training: Training,
        labels: Mapping[str, str],
        models: Models,
    ) -> Tuning:
        """Train embeddings without some facts, which are then the adapter's true lessons."""
        graph, ranked = last.ranking.graph, last.ranking.model
        random, half = np.random.default_rng(0), -(-course.pairs // 2)
        true = random.permutation(graph.facts)[
            : min(1 + int(course.held_out * len(graph.facts)), half)
        ]
        model = replace(training.structure(seen := graph.without(true)), audition=ranked.audition)
        vectors = VectorSignal("", seen, model.embeddings["embeddings"])
        made, _, weights = corrupted(seen, true, vectors, 8 * half)
        if not len(made):
            raise InputError("No false facts can be made from this graph, so there is no lesson.")
        half = min(half, _REPEATS * len(true))
        false = random.choice(made, half, p=weights / weights.sum())
        phrasing = Phrasing.of(Names(graph, labels), Prompts(models.settings.prompts))
        lessons = _pairs(
            phrasing, np.r_[np.resize(true, (half, 3)), false], np.arange(2 * half) < half
        )
        assert ranked.checker
        assert last.cases
        sample = _sample(last.cases, course.validation)
        return cls(course, phrasing, models, model, lessons, sample, ranked.checker)

    @property
    def embedding(self) -> Embedding:
        return self.model.embeddings["embeddings"]

    def tuned(self, folder: Path, seconds: float = math.inf) -> tuple[Tuned, Judge]:
        settings, tokens, progress = self.models.settings, self.course.tokens, self.models.progress
        tuned = tune(
            self.course.lora,
            self.lessons,
            _pairs(self.phrasing, self.cases.facts, self.cases.kinds == TRUE)[:_WATCHED],
            folder,
            prefix=lambda width: Prefix(deepcopy(self.embedding), tokens, width),
            about=digest(tokens, hashlib.sha256(self.embedding.table.numpy().data).hexdigest()),
            seconds=seconds,
            dtype=settings.dtype,
            device=settings.device,
            progress=progress,
        )
        prefix = Prefix.saved(tuned.adapter, self.embedding, tokens)
        model = self.models.local(tuned.base, str(tuned.adapter))
        return tuned, Judge(model, prefix, self.phrasing, progress)

    def adapter(
        self, folder: Path, title: str, state: str, deadline: float
    ) -> tuple[Path, Validation]:
        """Write it under `folder` with its card, and put it in use."""
        tuned, judge = self.tuned(folder, _TUNING * (deadline - time.monotonic()))
        gaps = judge(self.cases.facts, deadline)
        cases, gaps = self.cases.taking(~np.isnan(gaps)), gaps[~np.isnan(gaps)]
        odds, truths = self.checker.unseen_odds(cases), cases.kinds == TRUE
        weights = cases.telling * len(gaps) / 2
        alone = Logistic.fitted(gaps[:, None], truths, weights).weights
        usual = np.linalg.lstsq(np.vander(odds, 2), gaps)[0].tolist()
        weight = _earned(odds, beyond := gaps - np.polyval(usual, odds), truths, weights)
        validation = Validation(
            len(gaps),
            cases.accuracy(alone[0] * gaps + alone[1]),
            cases.accuracy(odds),
            cases.accuracy(odds + weight * beyond),
            weight,
            tuned.pairs,
        )
        graph, phrasing = self.phrasing.names.graph, self.phrasing
        self.model.save(tuned.adapter / EMBEDDINGS)
        Card(
            base=tuned.base,
            graph=title,
            state=state,
            facts=len(graph.facts),
            probes=np.random.default_rng(0).permutation(graph.facts)[:_PROBES].tolist(),
            checksums=checksums(tuned.adapter),
            tokens=self.course.tokens,
            instructions=phrasing.instructions,
            question=phrasing.question,
            alone=alone,
            usual=usual,
            validation=validation,
        ).write(tuned.adapter)
        install(tuned.adapter)
        return tuned.adapter, validation


def _pairs(phrasing: Phrasing, facts: Ints, truths: NDArray[np.bool_]) -> list[Pair]:
    each = zip(facts.tolist(), truths.tolist(), strict=True)
    return [Pair(phrasing(fact), ANSWERS[is_true], tuple(fact)) for fact, is_true in each]


def _sample(cases: Cases, most: int) -> Cases:
    """Draw true cases and false ones alike, in no order."""
    random, chances = np.random.default_rng(0), cases.telling
    count = min(most, int(np.sum(chances > 0)), 2 * int(np.sum(cases.kinds == TRUE)))
    drawn = cases.taking(
        random.choice(len(chances), count, replace=False, p=chances / chances.sum())
    )
    return drawn._replace(shares=np.ones(count))


def _earned(odds: Doubles, more: Doubles, truths: NDArray[np.bool_], weights: Doubles) -> float:
    """Fit the weight of what the adapter adds. It is 0 unless that clearly helps."""

    signs = 1 - 2 * truths
    weight, gain = best_weight(
        lambda w: float(weights @ np.logaddexp(0, (odds + w * more) * signs))
    )
    return weight if gain > SIGNIFICANT else 0.0
