"""Train the signals on some facts, and fit the ranker on others that they have not seen."""

import hashlib
import shutil
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from llmkg.completion.checker import Cases, fit_checker
from llmkg.completion.embeddings import MODELS, Embedding, Reader
from llmkg.completion.fitting import Fitted, Round, fitted
from llmkg.completion.kicgpt import audition_on
from llmkg.completion.model import Model, untrained
from llmkg.completion.presets import Preset
from llmkg.completion.ranking import ranking_of
from llmkg.completion.schedule import Schedule
from llmkg.completion.texts import Texts
from llmkg.folders import digest
from llmkg.graph.numbered import Ints, Numbered
from llmkg.progress import Progress
from llmkg.rules.mining import Chains, Miner

LEAST_HELD_OUT = 30  # Facts. With fewer, no ranker is fitted.
CASES = 12_000  # The most true facts, and the most labelled false ones, that fit a checker.
GROUPS = 6  # The signals that only count are denied such a part of the held-out facts at a time.
_PLENTY = 5000  # Held-out facts.
_TABLE = 2**27  # Numbers in all. A very large graph gets shorter vectors.
_ROUNDS, _ENOUGH = 4, 1000  # A small graph holds facts out again, until it has had so many.
# The share of the time by which each stage ends.
_RULES, _TEXT, _READER, _STRUCTURE, _LISTS = 0.1, 0.25, 0.32, 0.62, 0.73
_RANKER, _CHECKER = 0.8, 0.87


@dataclass
class Training:
    preset: Preset
    texts: Callable[[Numbered], Texts]
    folder: Path  # For checkpoints.
    device: torch.device
    minutes: float
    progress: Progress
    negatives: Numbered | None = None  # Facts that a user has labelled as false.
    _began: float = field(default_factory=time.monotonic)
    _schedules: dict[str, Schedule] = field(default_factory=dict)
    _is_unread: bool = False  # There was no time to encode the texts.

    @property
    def is_cut(self) -> bool:
        return self._is_unread or any(own.is_cut for own in self._schedules.values())

    def fit(self, graph: Numbered, state: str) -> Fitted:
        """Hold some facts out for the ranker, and then let the signals see those too."""
        count = min(int(self.preset.held_out * len(graph.facts)), self.preset.queries // 2)
        if count < LEAST_HELD_OUT:
            return Fitted(untrained(graph, state))
        shuffled, rounds = np.random.default_rng(1).permutation(graph.facts), list[Round]()
        for first in range(0, min(_ROUNDS * count, _ENOUGH, len(shuffled) - count + 1), count):
            seen = graph.without(facts := shuffled[first : first + count])
            model, latest = self._round(seen, seen, facts, state)
            rounds = [
                *(each for each in rounds if each.lessons.owners == latest.lessons.owners),
                latest,
            ]
            if time.monotonic() > self._by(_RULES):
                break
        found = self._fitted(model, rounds)
        for schedule in self._schedules.values():
            schedule.absorb(graph, facts, self._by(1))
        chains = self._mined(graph, 1) if time.monotonic() < self._by(1 - _RULES) else model.chains
        whole = replace(found.model, embeddings=self._embeddings(graph), chains=chains)
        return replace(found, model=whole)

    def fit_on(self, graph: Numbered, wider: Numbered, facts: Ints, state: str) -> Fitted:
        """Fit the ranker on facts that a graph lacks. `wider` is it with their nodes too."""
        if min(len(facts), len(graph.facts)) < LEAST_HELD_OUT:
            return Fitted(untrained(graph, state))
        model, only = self._round(graph, wider, facts, state)
        is_early = time.monotonic() < self._by(1 / 3)
        more = (
            self._more_cases(graph, wider)
            if self.negatives and len(facts) < _PLENTY and is_early
            else []
        )
        found = self._fitted(model, [only], more)
        return replace(found, model=found.model.renumbered(graph, self.texts(graph).vectors))

    def finish(self) -> None:
        if not self.is_cut:
            shutil.rmtree(self.folder, ignore_errors=True)

    def afresh(self, minutes: float, title: str) -> "Training":
        """Start the clock again. Texts that were encoded are kept."""

        def progress(stage: str) -> None:
            self.progress(f"{title}. {stage}")

        return replace(self, minutes=minutes, progress=progress, _began=time.monotonic())

    def signals(self, graph: Numbered, state: str) -> Model:
        preset, texts, chains = self.preset, self.texts(graph), self._mined(graph, _RULES)
        signals = telling(preset, texts)
        encodable = "text" in signals and len(graph) <= preset.text.nodes
        if encodable and "text" in self._schedules:
            vectors: torch.Tensor | None = self._schedules["text"].model.table.cpu()
        else:
            vectors = texts.vectors(deadline=self._by(_TEXT)) if encodable else None
        self._is_unread = encodable and vectors is None
        if vectors is not None:
            self._train("text", graph, _READER, partial(Reader, vectors))
        if "embeddings" in signals:
            kind, size = MODELS[preset.embeddings.model], preset.embeddings.dimension
            size = min(size, max(_TABLE // len(graph) // 32, 1) * 32)
            self._train(
                "embeddings", graph, _STRUCTURE, lambda n: kind.untrained(len(graph), n, size)
            )
        embeddings = self._embeddings(graph)
        return replace(
            untrained(graph, state), signals=signals, chains=chains, embeddings=embeddings
        )

    def structure(self, graph: Numbered) -> Model:
        """Train the structural embeddings alone."""
        return replace(self, preset=replace(self.preset, signals=["embeddings"])).signals(graph, "")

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

    def _round(
        self, graph: Numbered, wider: Numbered, facts: Ints, state: str
    ) -> tuple[Model, Round]:
        model = self.signals(graph, state)
        self.progress("Listing candidates for the held-out facts")
        ranking = ranking_of(model, self.texts(wider), self.preset)
        return model, Round.of(ranking, wider.having(facts), self.preset.queries, self._by(_LISTS))

    def _fitted(self, model: Model, rounds: Sequence[Round], more: Sequence[Cases] = ()) -> Fitted:
        self.progress("Fitting the ranker")
        found = fitted(model, rounds, self._by(_RANKER))
        assert found.last
        audition = audition_on(found.last.ranking, found.last.held, self.preset.kicgpt)
        self.progress("Fitting it to check facts")
        each = [self._cases(own, own is rounds[-1]) for own in rounds]
        cases, last = Cases.joined(each), found.last
        every = Cases.joined([cases, *(own for own in more if own.owners == cases.owners)])
        checker = fit_checker(every, len(last.held.relations), self._by(_CHECKER))
        whole = replace(last.ranking.model, audition=audition, checker=checker)
        last = replace(last, ranking=replace(last.ranking, model=whole), cases=each[-1])
        accuracy = cases.accuracy(checker.unseen_odds(cases))
        return replace(found, model=whole, last=last, accuracy=accuracy)

    def _more_cases(self, graph: Numbered, wider: Numbered) -> list[Cases]:
        """Hold some of the graph's own facts out too, to set against hard negatives."""
        own = self.afresh(self.minutes / 2, "Holding more facts out")
        own.folder, own._schedules = self.folder / "more", {**self._schedules}
        count = min(1 + int(self.preset.held_out * len(graph.facts)), _PLENTY)
        held = np.random.default_rng(0).permutation(graph.facts)[:count]
        model, found = own.signals(graph.without(held), ""), []
        facts = wider.facts_of(graph.having(held))
        for part in (facts[n::GROUPS] for n in range(min(GROUPS, count))):
            ranking = ranking_of(model, self.texts(wider.without(part)), self.preset)
            found.append(Cases.of(ranking.graph, ranking.signals, part, part[:0], GROUPS))
        return found

    def _cases(self, round: Round, is_last: bool) -> Cases:
        graph, held = round.ranking.graph, round.held
        false = graph.facts_of(self.negatives) if self.negatives and is_last else held.facts[:0]
        false = false[~graph.holds(false) & ~held.holds(false) & ~graph.values[false[:, 0]]]
        shuffled = np.random.default_rng(0).permutation
        return Cases.of(
            graph, round.ranking.signals, shuffled(held.facts)[:CASES], shuffled(false)[:CASES]
        )

    def _by(self, share: float) -> float:
        return self._began + 60 * self.minutes * share


def telling(preset: Preset, texts: Texts) -> list[str]:
    """List the signals that have anything to go by."""
    has = {"text": texts.are_words, "classes": texts.graph.nodes["types"].list.len().sum() > 0}
    return [name for name in preset.signals if has.get(name, True)]
