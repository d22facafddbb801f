"""Train the signals on some facts, and fit the ranker on others that they have not seen."""

import hashlib
import shutil
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from llmkg.compiled import in_threads
from llmkg.completion.calibration import fit_openness, fit_probability
from llmkg.completion.embeddings import MODELS, Embedding, Reader
from llmkg.completion.model import Model, untrained
from llmkg.completion.presets import Preset
from llmkg.completion.ranker import Lessons, fit_ranker
from llmkg.completion.ranking import Block, Ranking, ranking_of
from llmkg.completion.schedule import Schedule
from llmkg.completion.texts import Texts
from llmkg.folders import digest
from llmkg.graph.numbered import Ints, Numbered, both_ways
from llmkg.progress import Progress
from llmkg.rules.mining import Chains, Miner

LEAST_HELD_OUT = 30  # Facts. With fewer, no ranker is fitted.
_LEAST_QUERIES = 500  # However short the time.
# The share of the time by which each stage ends.
_RULES, _TEXT, _READER, _STRUCTURE, _LISTS, _RANKER = 0.1, 0.25, 0.32, 0.62, 0.75, 0.85


@dataclass(frozen=True, slots=True)
class Fitted:
    """A model to keep, and how it did on the held-out facts before its signals saw any of them."""

    model: Model
    ranking: Ranking | None = None
    held: Numbered | None = None
    lessons: Lessons | None = None
    mrr: float | None = None  # An answer that its shortlist lacks counts as 0.
    recall: float | None = None


@dataclass
class Training:
    preset: Preset
    texts: Callable[[Numbered], Texts]
    folder: Path  # For checkpoints.
    device: torch.device
    minutes: float
    progress: Progress
    _began: float = field(default_factory=time.monotonic)
    _schedules: dict[str, Schedule] = field(default_factory=dict)

    @property
    def is_cut(self) -> bool:
        return any(schedule.is_cut for schedule in self._schedules.values())

    def fit(self, graph: Numbered, state: str) -> Fitted:
        """Hold some facts out for the ranker, and then let the signals see those too."""
        count = min(int(self.preset.held_out * len(graph.facts)), self.preset.queries // 2)
        facts = np.random.default_rng(1).permutation(graph.facts)[:count]
        seen = graph.without(facts)
        fitted = self.fit_on(seen, seen, facts, state)
        if not fitted.ranking:
            return Fitted(untrained(graph, state))
        for schedule in self._schedules.values():
            schedule.absorb(graph, facts, self._by(1))
        chains = self._mined(graph, 1) if time.monotonic() < self._by(1 - _RULES) else {}
        learned = {"embeddings": self._embeddings(graph), "chains": chains or fitted.model.chains}
        return replace(fitted, model=replace(fitted.model, **learned))  # type: ignore[arg-type]

    def fit_on(self, graph: Numbered, wider: Numbered, facts: Ints, state: str) -> Fitted:
        """Fit the ranker on facts that a graph lacks. `wider` is it with their nodes too."""
        if min(len(facts), len(graph.facts)) < LEAST_HELD_OUT:
            return Fitted(untrained(graph, state))
        model = self._signals(graph, state)
        fitted = self._ranked(
            ranking_of(model, self.texts(wider), self.preset), wider.having(facts)
        )
        own = {name: getattr(fitted.model, name) for name in ("ranker", "probability", "openness")}
        return replace(fitted, model=replace(model, **own))

    def finish(self) -> None:
        if not self.is_cut:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _signals(self, graph: Numbered, state: str) -> Model:
        preset, texts, chains = self.preset, self.texts(graph), self._mined(graph, _RULES)
        signals = [name for name in preset.signals if name != "text" or texts.are_words]
        encodable = "text" in signals and len(graph) <= preset.text.nodes
        if encodable and (vectors := texts.vectors(deadline=self._by(_TEXT))) is not None:
            self._train("text", graph, _READER, lambda steps: Reader(vectors, steps))
        if "embeddings" in signals:
            kind, size = MODELS[preset.embeddings.model], preset.embeddings.dimension
            self._train(
                "embeddings", graph, _STRUCTURE, lambda n: kind.untrained(len(graph), n, size)
            )
        embeddings = self._embeddings(graph)
        return replace(
            untrained(graph, state), signals=signals, chains=chains, embeddings=embeddings
        )

    def _mined(self, graph: Numbered, share: float) -> dict[int, Chains]:
        if "rules" not in self.preset.signals:
            return {}
        self.progress("Mining rules")
        return Miner(graph, self.preset.rules, self._by(share)).mine()

    def _train(
        self, name: str, graph: Numbered, share: float, make: Callable[[int], Embedding]
    ) -> None:
        torch.manual_seed(0)
        model, recipe = make(2 * len(graph.relations)), getattr(self.preset, name)
        start = (
            hashlib.sha256(each.data).hexdigest() for each in (graph.facts, model.table.numpy())
        )
        run = digest(*start, recipe)
        own = Schedule(name, model.to(self.device), recipe, self.folder / name, run, self.progress)
        self._schedules[name] = own
        own.fit(graph, self._by(share))

    def _embeddings(self, graph: Numbered) -> dict[str, Embedding]:
        """What has had no fact was only ever a negative, and is better taken as unknown."""
        copies = {name: deepcopy(own.model).cpu() for name, own in self._schedules.items()}
        for model in copies.values():
            model.steps.data[np.repeat(graph.sizes == 0, 2)] = 0
            model.table[(graph.degrees == 0) & model.learns_table] = 0
        return copies

    def _ranked(self, ranking: Ranking, held: Numbered) -> Fitted:
        self.progress("Listing candidates for the held-out facts")
        graph, random = ranking.graph, np.random.default_rng(0)
        queries = random.permutation(np.unique(both_ways(held.facts)[:, :2], axis=0))
        blocks = [*ranking.blocks(queries[: self.preset.queries])]
        lessons, asked = self._lessons(
            ranking, held, [blocks[n] for n in random.permutation(len(blocks))]
        )
        self.progress("Fitting the ranker")
        ranker = fit_ranker(lessons, self._by(_RANKER))
        scores, labels = ranker.unseen_scores(lessons), lessons.labels
        known, wanted = (
            np.concatenate([g.widths(s)[own] for s, own in asked]) for g in (graph, held)
        )
        model = replace(
            ranking.model,
            ranker=ranker,
            probability=fit_probability(scores, known, labels),
            openness=fit_openness(ranking.book, ranking.types, held),
        )
        rows, places = np.nonzero(labels == 1)
        ranks = 1 + ((scores[rows] >= scores[rows, places, None]) & (labels[rows] == 0)).sum(1)
        figures = float((1 / ranks).sum() / wanted.sum()), float(len(ranks) / wanted.sum())
        return Fitted(model, replace(ranking, model=model), held, lessons, *figures)

    def _lessons(
        self, ranking: Ranking, held: Numbered, blocks: Sequence[Block]
    ) -> tuple[Lessons, list[Block]]:
        first, count, taken = ranking.listed(blocks[0]), 0, []
        shape = sum(len(sources) for _, sources in blocks), *first.features.shape[1:]
        features, labels = np.empty(shape, np.float16), np.empty(shape[:2], np.int8)
        for (step, sources), lists in zip(blocks, in_threads(ranking.listed, blocks), strict=True):
            features[count : count + len(sources)] = lists.features
            for source, nodes in zip(sources.tolist(), lists.nodes, strict=True):
                labels[count] = np.where(nodes < 0, -1, np.isin(nodes, held.ends(source, step)))
                count += 1
            taken.append((step, sources))
            if count > _LEAST_QUERIES and time.monotonic() > self._by(_LISTS):
                break
        return Lessons(features[:count], labels[:count], first.owners), taken

    def _by(self, share: float) -> float:
        return self._began + 60 * self.minutes * share
