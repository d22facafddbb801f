"""Describe a graph's own facts by signals that have not seen them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from llmkg.completion.calibration import Doubles
from llmkg.completion.checker import TRUE, Cases, Checker, fit_checker
from llmkg.completion.model import Model, untrained
from llmkg.completion.ranker import LEARNED
from llmkg.completion.ranking import Ranking
from llmkg.completion.training import CASES, GROUPS, Training, telling
from llmkg.graph.numbered import Numbered

_TRAINING = 1.1  # What the folds' clocks have of the time. Signals use under two thirds of theirs.
_LEAST_LEARNED = 300  # Facts, for embeddings.
_QUICK_FOLDS, _QUICK_CASES = 10, 3000
Rows = NDArray[np.intp]
Applied = Callable[[Model, Numbered], Ranking]


def quick_model(graph: Numbered, training: Training, applied: Applied, state: str) -> Model:
    """Fit a checker on the signals that need no training."""
    model = replace(
        untrained(graph, state), signals=telling(training.preset, training.texts(graph))
    )
    facts, each = np.random.default_rng(0).permutation(graph.facts), []
    size = min(-(-len(facts) // _QUICK_FOLDS), _QUICK_CASES)
    for first in range(0, min(len(facts), _QUICK_CASES), size):
        ranking = applied(model, graph.without(held := facts[first : first + size]))
        each.append(Cases.of(ranking.graph, ranking.signals, held, held[:0]))
    return replace(model, checker=fit_checker(Cases.joined(each), len(graph.relations)))


@dataclass(frozen=True)
class Folds:
    graph: Numbered
    applied: Applied
    numbers: Rows  # The fold of each fact.
    models: Sequence[Model]  # Each has seen all folds but its own.
    is_cut: bool  # The time ran out.

    @classmethod
    def trained(cls, graph: Numbered, training: Training, applied: Applied) -> "Folds":
        preset, models, is_cut = training.preset, [], False
        lighter = replace(
            preset.embeddings, dimension=preset.audit.dimension, rows=preset.audit.rows
        )
        if len(graph.facts) < _LEAST_LEARNED:
            preset = replace(
                preset, signals=[name for name in preset.signals if name not in LEARNED]
            )
        count, training = (
            preset.audit.folds,
            replace(training, preset=replace(preset, embeddings=lighter)),
        )
        numbers = np.random.default_rng(0).permutation(len(graph.facts)) % count
        for fold in range(count):
            own = training.afresh(
                training.minutes * _TRAINING / count, f"Fold {fold + 1} of {count}"
            )
            models.append(own.signals(graph.having(graph.facts[numbers != fold]), ""))
            is_cut |= own.is_cut
        return cls(graph, applied, numbers, models, is_cut)

    def judged(self) -> tuple[Checker, Doubles]:
        """Fit a checker, and give each fact's log-odds. Being mostly true, they teach it too."""
        facts, features, each = self.graph.facts, [], []
        groups = [*self._groups(np.arange(len(facts)))]
        for rows in groups:
            ranking, held = self._denied(rows), facts[rows[: -(-CASES // len(groups))]]
            features.append(ranking.weighed(facts[rows])[0].astype(np.float16))
            each.append(Cases.of(ranking.graph, ranking.signals, held, held[:0], len(groups)))
        checker, odds = (
            fit_checker(Cases.joined(each), len(self.graph.relations)),
            np.empty(len(facts)),
        )
        for rows, own, cases in zip(groups, features, each, strict=True):
            odds[rows] = checker.odds(own.astype(np.float32), facts[rows, 1])
            taught = cases.kinds == TRUE
            odds[rows[: taught.sum()]] = checker.unseen_odds(cases)[taught]
        return checker, odds

    def again(self, checker: Checker, rows: Rows) -> Doubles:
        """Give the log-odds of a few facts, and of their reverses, with the others in view."""
        odds = np.empty((2, len(self.numbers)))
        for own in self._groups(rows):
            ranking, facts = self._denied(own), self.graph.facts[own]
            for way, claimed in enumerate((facts, facts[:, ::-1])):
                odds[way, own] = checker.odds(ranking.weighed(claimed)[0], facts[:, 1])
        return odds[:, rows]

    def _groups(self, rows: Rows) -> Iterator[Rows]:
        """Facts that join the same two nodes are each other's best evidence, and are kept apart."""
        ends, random = np.sort(self.graph.facts[rows, ::2]), np.random.default_rng(0)
        rows = rows[np.lexsort(ends.T)]
        for fold in range(len(self.models)):
            own = rows[self.numbers[rows] == fold]
            yield from (random.permutation(own[n::GROUPS]) for n in range(min(GROUPS, len(own))))

    def _denied(self, rows: Rows) -> Ranking:
        model = self.models[self.numbers[rows[0]]]
        return self.applied(model, self.graph.without(self.graph.facts[rows]))
