"""Put together what trains and completes for one state of a graph, each part when needed."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import torch

from llmkg.completion.bulk import most_probable
from llmkg.completion.completer import Completer, Query
from llmkg.completion.describing import Descriptions
from llmkg.completion.fitting import Fitted
from llmkg.completion.kicgpt import Reranker, earned
from llmkg.completion.model import FILE, Model, untrained
from llmkg.completion.opinions import Opinions
from llmkg.completion.presets import load_preset
from llmkg.completion.queries import parsed
from llmkg.completion.ranking import Ranking, ranking_of
from llmkg.completion.results import Candidate, Completion, Trained
from llmkg.completion.texts import Texts
from llmkg.completion.training import LEAST_HELD_OUT, Training
from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import Node, Relation, term_of
from llmkg.graph.labels import distinct_labels
from llmkg.graph.numbered import Ints, Numbered
from llmkg.graph.plan import Step
from llmkg.graph.protocol import Graph
from llmkg.graph.resolving import Resolver
from llmkg.llm.asking import Asker
from llmkg.llm.devices import device_named
from llmkg.llm.models import Models
from llmkg.llm.protocol import Usage
from llmkg.review.items import rejected_facts, reviewed_rules
from llmkg.review.queue import Queue
from llmkg.rules.naming import Names
from llmkg.sqlite import stamp_of

MAX_TOP = 10_000


class Predictor:
    def __init__(self, graph: Graph, workspace: Path, models: Models, preset: str) -> None:
        self.state, self.preset = graph.state, load_preset(preset)
        self._graph, self.workspace, self._models = graph, workspace, models
        self._queue, self._resolver = Queue(workspace), Resolver(graph)
        self._completer_at = lru_cache(1)(self._completer)
        self._model_at = lru_cache(1)(self._model)
        self._reranker: Reranker | None = None

    @cached_property
    def numbered(self) -> Numbered:
        return Numbered.of(self._graph, self._models.progress)

    @property
    def completer(self) -> Completer:
        """Another process may have trained, or reviewed."""
        return self._completer_at(stamp_of(self.workspace / FILE), self._queue.stamp)

    def train(self, valid: Sequence[Batch] | None, minutes: float, describe: bool) -> Trained:
        began = time.monotonic()
        if not minutes > 0:
            raise InputError(f"--minutes is a number above 0, not {minutes}.")
        if describe:
            if self._models.settings.no_llm:
                raise InputError("--describe needs a language model. Leave --no-llm out.")
            own = self.numbered, self.relations(), self._asker, began + 30 * minutes
            Descriptions(self.workspace).write(*own, self._models.progress)
        training = self.training(minutes - (time.monotonic() - began) / 60)
        fitted = self.fit(training, valid)
        fitted.model.save(self.workspace)
        training.finish()
        tried = self.is_worded and fitted.last and not self.preset.kicgpt.listwise
        weight = self.reranker(self.completer.ranking).weight if tried else None
        return Trained(
            len(self.numbered.facts),
            fitted.held_out,
            tuple(fitted.model.signals or ["rules"]),
            sum(len(chains.bodies) for chains in fitted.model.chains.values()),
            fitted.mrr,
            fitted.recall,
            weight,
            not training.is_cut,
            time.monotonic() - began,
        )

    def training(self, minutes: float = math.inf) -> Training:
        device, folder = device_named(self._models.settings.device), self.workspace / "training"
        return Training(self.preset, self.texts, folder, device, minutes, self._models.progress)

    @torch.random.fork_rng(devices=[])  # Training seeds it.
    def fit(self, training: Training, valid: Sequence[Batch] | None) -> Fitted:
        graph = self.numbered
        if valid is None:
            return training.fit(graph, self.state)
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
        if len(facts) < LEAST_HELD_OUT <= len(graph.facts) * self.preset.held_out:
            cause = f"--valid has {len(facts)} new facts, and needs {LEAST_HELD_OUT}"
            raise InputError(f"{cause}. Without it, some of the graph's own are held out.")
        return training.fit_on(graph, wider, facts, self.state)

    @property
    def is_worded(self) -> bool:
        """A language model takes far longer than the rest, so it has to be asked for."""
        published = self.preset.kicgpt.listwise and not self._models.settings.no_llm
        return published or self._models.is_named

    def complete(self, queries: Sequence[Sequence[str]], top: int) -> list[Completion | InputError]:
        """Each result has an equal share of what they cost together."""
        if not 0 < top <= MAX_TOP:
            raise InputError(f"--top is from 1 to {MAX_TOP:,}, not {top}.")
        completer, asked = self.completer, [*map(self._parsed, queries)]
        began, before = time.perf_counter(), self._asker.model.usage
        single = [each for each in asked if isinstance(each, tuple)]
        found = self._answers(single, top, self.is_worded and bool(single))
        results = [
            most_probable(completer, each, top)
            if isinstance(each, dict)
            else found[each]
            if isinstance(each, tuple)
            else each
            for each in asked
        ]
        now, count, model = self._asker.model.usage, len(queries), completer.ranking.model
        calls, tokens = now.calls - before.calls, now.tokens - before.tokens
        usage = Usage(round(calls / count), tokens // count, (time.perf_counter() - began) / count)
        marks = model.state != self.state, bool(model.ranker), usage
        return [r if isinstance(r, InputError) else Completion(tuple(r), *marks) for r in results]

    def beyond(self, node: Node, step: Step, top: int) -> Sequence[Candidate]:
        """The model that has read a question is at hand, so it is asked too."""
        [source], number = self.numbered.numbers([term_of(node)]).tolist(), self.numbered.step(step)
        if min(source, number) < 0 or (self.numbered.values[source] and not step.inverse):
            return ()
        query = source, number
        return self._answers([query], top, not self._models.settings.no_llm)[query]

    def texts(self, graph: Numbered) -> Texts:
        generated = Descriptions(self.workspace).read("entities")
        return Texts(graph, generated, lambda: self._models.encoder, self._models.progress)

    def relations(self) -> dict[str, Relation]:
        generated = Descriptions(self.workspace).read("relations")
        return {
            each.id: replace(each, description=each.description or generated.get(each.id, ""))
            for each in self._graph.relations()
        }

    def reranker(self, ranking: Ranking) -> Reranker:
        settings, audition = self.preset.kicgpt, ranking.model.audition
        opinions = Opinions(ranking.texts, self.relations(), self._asker, settings)
        if settings.listwise or not len(audition.queries):
            return Reranker(ranking, opinions, float(settings.listwise))
        weight = earned(audition, opinions, self.workspace / "weights", self._models.progress)
        return Reranker(ranking, opinions, weight)

    def _answers(
        self, queries: Sequence[Query], top: int, worded: bool
    ) -> dict[Query, list[Candidate]]:
        completer = self.completer
        if worded and not (self._reranker and self._reranker.ranking is completer.ranking):
            self._reranker = self.reranker(completer.ranking)
        rerank = self._reranker if worded and self._reranker and self._reranker.weight else None
        return completer.answers(queries, top, rerank)

    @cached_property
    def _asker(self) -> Asker:
        return self._models.asker()

    def _model(self, stamp: int) -> Model:
        return Model.load(self.workspace) or untrained(self.numbered, self.state)

    def _completer(self, trained: int, reviewed: int) -> Completer:
        graph, model = self.numbered, self._model_at(trained)
        ranking = ranking_of(model, self.texts(graph), self.preset, *reviewed_rules(self._queue))
        refused = {*map(tuple, graph.numbered(rejected_facts(self._queue)).tolist())}
        names = Names(graph, distinct_labels(self._graph.relations()))
        return Completer(ranking, names, refused)

    def _parsed(self, query: Sequence[str]) -> tuple[int, int] | dict[int, Ints] | InputError:
        try:
            return parsed(query, self._resolver, self.numbered)
        except InputError as error:
            return error
