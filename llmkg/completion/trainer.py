"""Take what a user gives `train`, refuse what cannot work, and keep what is learned."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from llmkg.completion.describing import Descriptions
from llmkg.completion.fitting import Fitted
from llmkg.completion.kopa.adapter import NAME
from llmkg.completion.model import FILE
from llmkg.completion.predictor import Predictor
from llmkg.completion.results import Trained
from llmkg.completion.training import LEAST_HELD_OUT, Training
from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.numbered import Ints, Numbered
from llmkg.llm.devices import device_named

if TYPE_CHECKING:  # What tunes an adapter is slow to import.
    from llmkg.completion.kopa.tuning import Course, Tuning

_BEFORE_TUNING = 0.25  # The share of the time that the ranker has, if an adapter is tuned too.


@dataclass(frozen=True)
class Trainer:
    predictor: Predictor
    valid: Sequence[Batch] | None = None
    negatives: Sequence[Batch] | None = None
    seen: Numbered | None = None  # The part of the graph that it may learn from, if not all.

    @cached_property
    def graph(self) -> Numbered:
        whole = self.predictor.numbered
        return whole if self.seen is None else whole.having(whole.facts_of(self.seen))

    def train(self, minutes: float, describe: bool, recipe: str | Path, title: str) -> Trained:
        began, own = time.monotonic(), self.predictor
        if own.models.settings.no_llm and (describe or recipe):
            option = "--describe" if describe else "--adapter"
            raise InputError(f"{option} needs a language model. Leave --no-llm out.")
        course = self.course(recipe) if recipe else None
        if describe:
            given = self.graph, own.relations(), own.asker, began + 30 * minutes
            Descriptions(own.workspace).write(*given, own.models.progress)
        left = minutes - (time.monotonic() - began) / 60
        fitted = self.fit(training := self.training(left * _BEFORE_TUNING if course else left))
        fitted.model.save(own.workspace / FILE)
        training.finish()
        adapter, validation = None, None
        if course:
            tuning, ends = self.tuning(course, fitted, training.minutes / 2), began + 60 * minutes
            adapter, validation = tuning.adapter(own.workspace / NAME, title, own.state, ends)
        tried = own.models.is_named and fitted.last and not (own.preset.kicgpt.listwise or course)
        weight = own.reranker(own.completer.ranking).weight if tried else None
        return Trained(
            len(self.graph.facts),
            fitted.held_out,
            tuple(fitted.model.signals or ["rules"]),
            sum(len(chains.bodies) for chains in fitted.model.chains.values()),
            fitted.mrr,
            fitted.recall,
            weight,
            not training.is_cut,
            time.monotonic() - began,
            fitted.accuracy,
            str(adapter) if adapter else None,
            validation,
        )

    def training(self, minutes: float = math.inf, name: str = "training") -> Training:
        """`name` is that of the folder for its checkpoints."""
        own, models = self.predictor, self.predictor.models
        device, folder = device_named(models.settings.device), own.workspace / name
        return Training(own.preset, own.texts, folder, device, minutes, models.progress)

    @torch.random.fork_rng(devices=[])  # Training seeds it.
    def fit(self, training: Training) -> Fitted:
        graph, state = self.graph, self.predictor.state
        training.negatives = None if self.negatives is None else self._false(self.negatives)
        if self.valid is None:
            return training.fit(graph, state)
        return training.fit_on(graph, *self._further(self.valid), state)

    def course(self, recipe: str | Path) -> Course:
        from llmkg.completion.kopa.tuning import Course
        from llmkg.llm.hub import model_folder

        course = Course.read(recipe, self.predictor.models.settings.model)
        model_folder(
            course.lora.base, self.predictor.models.progress
        )  # Now, and not after training.
        return course

    @torch.random.fork_rng(devices=[])
    def tuning(self, course: Course, fitted: Fitted, minutes: float = math.inf) -> Tuning:
        from llmkg.completion.kopa.tuning import Tuning

        own, training = self.predictor, self.training(minutes, "adapting")
        if not fitted.last:
            count = len(self.graph.facts)
            raise InputError(f"With {count:,} facts, too few can be held out to tune an adapter.")
        tuning = Tuning.prepared(course, fitted.last, training, own.names.relations, own.models)
        training.finish()
        return tuning

    def _further(self, valid: Sequence[Batch]) -> tuple[Numbered, Ints]:
        """Give the graph with their nodes too, and those of the facts that it lacks."""
        graph = self.graph
        wider = graph.widened(own := Numbered.read(valid))
        strangers = (own.places_in(graph.nodes)[own.facts[:, ::2]] < 0).all(1)
        if 2 * strangers.sum() >= len(own.facts):
            cause = (
                "Most facts in --valid name no node of the graph"
                if len(own)
                else "--valid has no facts"
            )
            raise InputError(f"{cause}. It holds further facts, by the graph's own ids.")
        facts = wider.having(wider.facts_of(own)).without(wider.facts).facts
        if 2 * len(facts) < len(own.facts):
            raise InputError(
                "The graph has most facts in --valid already. Give ones that it lacks."
            )
        if len(facts) < LEAST_HELD_OUT <= len(graph.facts) * self.predictor.preset.held_out:
            cause = f"--valid has {len(facts)} new facts, and needs {LEAST_HELD_OUT}"
            raise InputError(f"{cause}. Without it, some of the graph's own are held out.")
        return wider, facts

    def _false(self, negatives: Sequence[Batch]) -> Numbered:
        graph, false = self.graph, Numbered.read(negatives)
        if 2 * len(named := graph.facts_of(false)) <= len(false.facts):
            cause = "Most facts in --negatives have a name that the graph lacks"
            cause = cause if len(false) else "--negatives has no facts"
            raise InputError(f"{cause}. It holds false facts, by the graph's own ids.")
        if 2 * graph.holds(named).sum() > len(named):
            raise InputError("The graph has most facts in --negatives. Give false ones.")
        return false
