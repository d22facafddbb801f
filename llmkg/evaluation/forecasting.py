"""Train on a data set's earlier events, and measure forecasts of its later ones."""

import math
import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmkg.compiled import in_threads
from llmkg.completion.presets import Preset
from llmkg.errors import InputError
from llmkg.evaluation.ranks import TIES, Figures, calibration_error, rank
from llmkg.evaluation.recurrency import Recurrency
from llmkg.evaluation.splits import Reader
from llmkg.graph.history import Grouped, History
from llmkg.graph.numbered import Ints
from llmkg.graph.timelines import END, MOMENT, SOURCE, STEP, Doubles
from llmkg.progress import Progress
from llmkg.rules.walking import Floats
from llmkg.temporal import trainer
from llmkg.temporal.ranking import Ranking, Rows
from llmkg.temporal.signals import rules
from llmkg.temporal.training import Fitted
from llmkg.temporal.words import Words


@dataclass(frozen=True, slots=True)
class Report:
    all: Figures
    tails: Figures | None
    heads: Figures | None
    rules_alone: Figures
    recurrency: Figures
    multi_step: bool  # Otherwise a query reads the test events before its own date too.
    shortlist_recall: float
    calibration_error: float  # Of each distinct query's best candidate.
    training_seconds: float
    ranking_seconds: float  # Without the baseline.
    ties: str = TIES


@dataclass(frozen=True)
class ForecastTrial:
    """The test events are read only once all is trained."""

    read: Reader
    preset: Preset
    progress: Progress
    minutes: float = math.inf

    @cached_property
    def history(self) -> History:
        return History.read(self.read("train") or [])

    @cached_property
    def fitted(self) -> Fitted:
        return trainer.fit(
            self.history, self.read("valid"), self.preset, self.minutes, self.progress
        )

    @cached_property
    def edges(self) -> Ints:
        """Those of the test events, which then join the history."""
        horizon = self.fitted.model.horizon
        trainer.extend(self.history, self.read("test") or [], "the test file")
        return self.history.edges(horizon)

    def report(self, limit: int | None, seed: int, multi_step: bool) -> Report:
        if limit == 0:
            raise InputError("--limit is at least 1.")
        began, model, trained = time.monotonic(), self.fitted.model, time.monotonic()
        history, edges = self.history, np.random.default_rng(seed).permutation(self.edges)[:limit]
        self.progress(f"Ranking {len(edges):,} queries")
        test, wanted = Grouped.of(self.edges), dict[tuple[int, ...], list[int]]()
        for number, query in enumerate(edges[:, [SOURCE, STEP, MOMENT]].tolist()):
            wanted.setdefault(tuple(query), []).append(number)
        places = {
            tuple(own): n for n, own in enumerate(test.firsts[:, [SOURCE, STEP, MOMENT]].tolist())
        }
        numbers, answers = [*wanted.values()], [test.answers(places[own]) for own in wanted]
        queries = history.queries(
            edges[[own[0] for own in numbers]], model.horizon if multi_step else math.inf
        )
        ranking, ranks = (
            Ranking(Words(history), self.preset, model),
            np.full((3, len(edges)), np.nan),
        )
        listed, leaders = np.zeros(len(edges), bool), list[tuple[float, bool]]()

        def note(system: int, row: int, scores: Doubles | Floats) -> None:
            for number in numbers[row]:
                ranks[system, number] = rank(scores, edges[number, END], answers[row])

        def measure(rows: Rows) -> None:
            ranked = ranking.ranked(scene := ranking.scene(queries.taking(rows)))
            alone = rules(scene).scores[0][:, :-1]
            for place, row in enumerate(rows.tolist()):
                note(0, row, ranked.every_score(place))
                note(1, row, alone[place])
                nodes = ranked.lists.nodes[place]
                listed[numbers[row]] = (edges[numbers[row], END, None] == nodes).any(1)
                for best in ranked.best(place, 1):
                    leaders.append((ranked.probabilities[place, best], nodes[best] in answers[row]))

        [*in_threads(measure, ranking.blocks(queries))]
        ended, baseline = time.monotonic(), self._baseline()
        for row in range(len(numbers)):
            note(2, row, baseline(queries, row))
        ways = (ranks[0, edges[:, STEP] % 2 == way] for way in (0, 1))
        tails, heads = (Figures.of(own) if len(own) else None for own in ways)
        ours, alone, recurrency = map(Figures.of, ranks)
        quality = float(listed.mean()), calibration_error(leaders)
        return Report(
            ours,
            tails,
            heads,
            alone,
            recurrency,
            multi_step,
            *quality,
            trained - began,
            ended - trained,
        )

    def _baseline(self) -> Recurrency:
        """It is tuned on the events that fitted the ranker."""
        self.progress("Running the recurrency baseline")
        model, edges = self.fitted.model, self.history.edges(until=self.fitted.model.horizon)
        valid = Grouped.of(edges[len(edges) - 2 * self.fitted.held_out :])
        return Recurrency(self.history, model.patterns.unit).tuned(valid)
