"""Put together what trains and completes for one state of a graph, each part when needed."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import torch

from llmkg.completion.bulk import most_probable
from llmkg.completion.completer import Completer
from llmkg.completion.describing import Descriptions
from llmkg.completion.fitting import Fitted
from llmkg.completion.kicgpt import Reranker
from llmkg.completion.model import FILE, Model, untrained
from llmkg.completion.presets import load_preset
from llmkg.completion.queries import parsed
from llmkg.completion.ranking import Ranking, ranking_of
from llmkg.completion.results import Candidate, Completion, Trained
from llmkg.completion.texts import Texts
from llmkg.completion.training import Training
from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import Node, Relation, term_of
from llmkg.graph.numbered import Ints, Numbered
from llmkg.graph.plan import Step
from llmkg.graph.protocol import Graph
from llmkg.graph.resolving import Resolver
from llmkg.llm.asking import Asker
from llmkg.llm.devices import device_named
from llmkg.llm.models import Models
from llmkg.llm.protocol import Usage
from llmkg.review.items import rejected_facts, rejected_rules
from llmkg.review.queue import Queue
from llmkg.rules.book import Rulebook
from llmkg.rules.mining import Miner
from llmkg.sqlite import stamp_of

MAX_TOP = 10_000
MAX_RELATIONS = 5_000  # Some counts are kept for every pair of them.
_BRIDGES = 3


class Predictor:
    def __init__(self, graph: Graph, workspace: Path, models: Models, preset: str) -> None:
        self.state, self.preset = graph.state, load_preset(preset)
        self._graph, self.workspace, self._models = graph, workspace, models
        self._queue, self._resolver = Queue(workspace), Resolver(graph)
        self._completer_at = lru_cache(1)(self._completer)
        self._model_at = lru_cache(1)(self._model)

    @cached_property
    def numbered(self) -> Numbered:
        if not 0 < (count := len(self._graph.relations())) <= MAX_RELATIONS:
            many = f"{count:,} relations, and the limit for this is {MAX_RELATIONS:,}"
            raise InputError(f"The graph has {many if count else 'no facts to go by'}.")
        self._models.progress("Reading the graph")
        return Numbered.read(self._graph.batches())

    @property
    def completer(self) -> Completer:
        """Another process may have trained, or reviewed."""
        return self._completer_at(stamp_of(self.workspace / FILE), self._queue.stamp)

    @property
    def is_listwise(self) -> bool:
        return self.preset.kicgpt.listwise and not self._models.settings.no_llm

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
        if (weight := self.earned(fitted)) is not None:
            replace(fitted.model, language={self._asker.model.name: weight}).save(self.workspace)
        return Trained(
            len(self.numbered.facts),
            fitted.held_out,
            tuple(fitted.model.signals if fitted.model.ranker else ["rules"]),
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
        own, wider = Numbered.read(valid), self.widened(valid)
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
        return training.fit_on(graph, wider, facts, self.state)

    def widened(self, batches: Iterable[Batch]) -> Numbered:
        """Give the graph with the nodes and relations of more facts, but not with those facts."""
        both = Numbered.read([*self._graph.batches(), *batches])
        return both.having(both.facts_of(self.numbered))

    def earned(self, fitted: Fitted) -> float | None:
        """Try a language model only if one was named: that takes far longer than the rest."""
        if not (self._models.is_named and (last := fitted.last)) or self.preset.kicgpt.listwise:
            return None
        return self.reranker(last.ranking, 1).earned(last.held, self._models.progress)

    def complete(self, queries: Sequence[Sequence[str]], top: int) -> list[Completion | InputError]:
        """Each result has an equal share of what they cost together."""
        if not 0 < top <= MAX_TOP:
            raise InputError(f"--top is from 1 to {MAX_TOP:,}, not {top}.")
        completer, asked = self.completer, [*map(self._parsed, queries)]
        began, before = time.perf_counter(), self._asker.model.usage
        found = completer.answers([each for each in asked if isinstance(each, tuple)], top)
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

    def mined(self) -> Rulebook:
        miner = Miner(self.numbered, self.preset.rules)
        self._models.progress("Mining rules")
        return Rulebook(miner, miner.mine())

    def beyond(self, node: Node, step: Step) -> Sequence[Candidate]:
        [source], number = self.numbered.numbers([term_of(node)]).tolist(), self.numbered.step(step)
        if min(source, number) < 0 or (self.numbered.values[source] and not step.inverse):
            return ()
        return self.completer.answers([(source, number)], _BRIDGES)[source, number]

    def texts(self, graph: Numbered) -> Texts:
        generated = Descriptions(self.workspace).read("entities")
        return Texts(graph, generated, lambda: self._models.encoder, self._models.progress)

    def relations(self) -> dict[str, Relation]:
        generated = Descriptions(self.workspace).read("relations")
        return {
            each.id: replace(each, description=each.description or generated.get(each.id, ""))
            for each in self._graph.relations()
        }

    def reranker(self, ranking: Ranking, weight: float) -> Reranker:
        return Reranker(ranking, self.relations(), self._asker, self.preset.kicgpt, weight)

    @cached_property
    def _asker(self) -> Asker:
        return self._models.asker()

    def _model(self, stamp: int) -> Model:
        return Model.load(self.workspace) or untrained(self.numbered, self.state)

    def _completer(self, trained: int, reviewed: int) -> Completer:
        graph, model = self.numbered, self._model_at(trained)
        ranking = ranking_of(model, self.texts(graph), self.preset, rejected_rules(self._queue))
        refused = {*map(tuple, graph.numbered(rejected_facts(self._queue)).tolist())}
        helps = self._models.is_named and any(model.language.values())
        weight = model.language.get(self._asker.model.name, 0.0) if helps else 0.0
        rerank = self.reranker(ranking, weight) if weight or self.is_listwise else None
        return Completer(ranking, self.relations(), refused, rerank)

    def _parsed(self, query: Sequence[str]) -> tuple[int, int] | dict[int, Ints] | InputError:
        try:
            return parsed(query, self._resolver, self.numbered)
        except InputError as error:
            return error
