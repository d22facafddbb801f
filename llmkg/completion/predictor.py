"""Put together what completes for one state of a graph, each part when needed."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from llmkg.completion.bulk import most_probable
from llmkg.completion.completer import Completer, Query
from llmkg.completion.describing import Descriptions
from llmkg.completion.kicgpt import Reranker, earned
from llmkg.completion.kopa.adapter import Kopa, is_kopa, located
from llmkg.completion.kopa.judge import Judge
from llmkg.completion.model import FILE, Model, untrained
from llmkg.completion.opinions import Opinions
from llmkg.completion.presets import load_preset
from llmkg.completion.queries import check_top, parsed
from llmkg.completion.ranking import Ranking, ranking_of
from llmkg.completion.results import Candidate, Completion
from llmkg.completion.texts import Texts
from llmkg.errors import InputError
from llmkg.folders import digest
from llmkg.graph.facts import Node, Relation, term_of
from llmkg.graph.labels import distinct_labels
from llmkg.graph.numbered import Ints, Numbered
from llmkg.graph.plan import Step
from llmkg.graph.protocol import Graph
from llmkg.graph.resolving import Resolver
from llmkg.llm.asking import Asker
from llmkg.llm.models import Models
from llmkg.llm.protocol import Usage
from llmkg.review.items import rejected_facts, reviewed_rules
from llmkg.review.queue import Queue
from llmkg.rules.naming import Names
from llmkg.rules.rule import Rule
from llmkg.sqlite import stamp_of


class Predictor:
    def __init__(self, graph: Graph, workspace: Path, models: Models, preset: str) -> None:
        self.state, self.preset = graph.state, load_preset(preset)
        self.graph, self.workspace, self.models = graph, workspace, models
        self.queue, self.resolver = Queue(workspace), Resolver(graph)
        self._completer_at = lru_cache(1)(self._completer)
        self._model_at = lru_cache(1)(self._model)
        self._reranker: Reranker | None = None
        self._judge: Judge | None = None

    @cached_property
    def numbered(self) -> Numbered:
        return Numbered.of(self.graph, self.models.progress)

    @cached_property
    def names(self) -> Names:
        return Names(self.numbered, distinct_labels(self.graph.relations()))

    @property
    def model(self) -> Model:
        return self._model_at(stamp_of(self.workspace / FILE))

    @property
    def completer(self) -> Completer:
        """Another process may have trained, or reviewed."""
        return self._completer_at(stamp_of(self.workspace / FILE), self.queue.stamp)

    @property
    def is_worded(self) -> bool:
        """A language model takes far longer than the rest, so it has to be asked for."""
        published = self.preset.kicgpt.listwise and not self.models.settings.no_llm
        return published or self.models.is_named or self.wants_kopa

    @property
    def wants_kopa(self) -> bool:
        settings = self.models.settings
        return (self.preset.kopa.alone or is_kopa(settings.adapter)) and not settings.no_llm

    def complete(self, queries: Sequence[Sequence[str]], top: int) -> list[Completion | InputError]:
        """Each result has an equal share of what they cost together."""
        check_top(top)
        completer, asked = self.completer, [*map(self._parsed, queries)]
        began, before = time.perf_counter(), self._usage()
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
        cost, model = self._usage() - before, completer.ranking.model
        usage = replace(cost, seconds=time.perf_counter() - began) / len(queries)
        marks = model.state != self.state, bool(model.ranker), usage
        return [r if isinstance(r, InputError) else Completion(tuple(r), *marks) for r in results]

    def beyond(self, node: Node, step: Step, top: int) -> Sequence[Candidate]:
        """The model that has read a question is at hand, so it is asked too."""
        [source], number = self.numbered.numbers([term_of(node)]).tolist(), self.numbered.step(step)
        if min(source, number) < 0 or (self.numbered.values[source] and not step.inverse):
            return ()
        query = source, number
        return self._answers([query], top, not self.models.settings.no_llm)[query]

    def texts(self, graph: Numbered) -> Texts:
        generated = Descriptions(self.workspace).read("entities")
        return Texts(graph, generated, lambda: self.models.encoder, self.models.progress)

    def relations(self) -> dict[str, Relation]:
        generated = Descriptions(self.workspace).read("relations")
        return {
            each.id: replace(each, description=each.description or generated.get(each.id, ""))
            for each in self.graph.relations()
        }

    def reranker(self, ranking: Ranking) -> Reranker:
        settings, audition, asker = self.preset.kicgpt, ranking.model.audition, self.asker
        kept, progress = self.workspace / "weights", self.models.progress
        if self.wants_kopa and (kopa := self.kopa(replace(self.names, graph=ranking.graph))):
            self._judge = kopa.judge
            opinions, alone = kopa.judge.opinions, self.preset.kopa.alone
            path = kept / digest(kopa.card.checksums)
            weight = 1.0 if alone else earned(kopa.embeddings.audition, opinions, path, progress)
            return Reranker(ranking, opinions, settings.candidates, weight, alone)
        worded = Opinions(ranking.texts, self.relations(), asker, settings)
        weight = float(settings.listwise)
        if len(audition.queries) and not settings.listwise:
            key = (
                audition.scores.tolist(),
                asker.model.name,
                asker.prompts.source("kicgpt"),
                settings,
            )
            unaware = replace(ranking.texts, graph=ranking.graph.without(audition.facts))
            weight = earned(audition, replace(worded, texts=unaware), kept / digest(*key), progress)
        return Reranker(ranking, worded, settings.candidates, weight, settings.listwise)

    def kopa(self, names: Names) -> Kopa | None:
        """Give the adapter that --adapter names, or else the workspace's own."""
        folder = located(self.workspace, self.models.settings.adapter, self.wants_kopa)
        return Kopa.opened(folder, names, self.models) if folder else None

    def applied(self, model: Model, graph: Numbered) -> Ranking:
        """Apply a model to any state of the graph, with the rules as reviewers decided."""
        return ranking_of(model, self.texts(graph), self.preset, *reviewed_rules(self.queue, Rule))

    def _answers(
        self, queries: Sequence[Query], top: int, worded: bool
    ) -> dict[Query, list[Candidate]]:
        completer = self.completer
        if worded and not (self._reranker and self._reranker.ranking is completer.ranking):
            self._reranker = self.reranker(completer.ranking)
        rerank = self._reranker if worded and self._reranker and self._reranker.weight else None
        return completer.answers(queries, top, rerank)

    @cached_property
    def asker(self) -> Asker:
        return (self.models.plain() if self.wants_kopa else self.models).asker()

    def _usage(self) -> Usage:
        return self.asker.model.usage + (self._judge.model.usage if self._judge else Usage())

    def _model(self, stamp: int) -> Model:
        return Model.load(self.workspace / FILE) or untrained(self.numbered, self.state)

    def _completer(self, trained: int, reviewed: int) -> Completer:
        graph, model = self.numbered, self._model_at(trained)
        refused = {*map(tuple, graph.numbered(rejected_facts(self.queue)).tolist())}
        return Completer(self.applied(model, graph), self.names, refused)

    def _parsed(self, query: Sequence[str]) -> tuple[int, int] | dict[int, Ints] | InputError:
        try:
            return parsed(query, self.resolver, self.numbered)
        except InputError as error:
            return error
