"""Learn rules from earlier events, and fit the ranker on the latest, which those have not seen."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np
import torch

from llmkg.compiled import in_threads
from llmkg.completion.fitting import assessed
from llmkg.completion.presets import Preset
from llmkg.completion.ranker import Lessons, fit_ranker
from llmkg.completion.signal import Shortlists
from llmkg.graph.history import Grouped, History
from llmkg.graph.timelines import MOMENT
from llmkg.progress import Progress
from llmkg.rules.timed.learning import Learner
from llmkg.temporal.model import Model
from llmkg.temporal.ranking import Ranking, Rows
from llmkg.temporal.words import Words

LEAST_HELD_OUT = 100  # Queries. With fewer, no ranker is fitted.
_LATEST = 0.3  # The most of the events that fit the ranker.
_AHEAD = 0.1  # The share of its queries that look further ahead than the next moment.
_EPOCHS, _FIRST, _EVERY = 6, 24, 6  # It learns from the first candidates, and a part of the rest.
_LEAST_QUERIES = 500  # However short the time.
_RULES, _LISTS, _RANKER = 0.2, 0.5, 0.8  # The share of the time by which each stage ends.


@dataclass(frozen=True, slots=True)
class Fitted:
    model: Model
    events: int = 0
    held_out: int = 0  # Events.
    mrr: float | None = None  # An answer that its shortlist lacks counts as 0.
    recall: float | None = None
    is_cut: bool = False  # The time ran out.


@dataclass(frozen=True)
class Training:
    history: History
    preset: Preset
    minutes: float
    progress: Progress

    @torch.random.fork_rng(devices=[])  # Training seeds it.
    def fit(self, learned_until: float | None = None) -> Fitted:
        """Events after `learned_until` fit the ranker alone. With none, rules see all at last."""
        history, began, signals = self.history, time.monotonic(), self.preset.forecast.signals

        def by(share: float) -> float:
            return began + 60 * self.minutes * share

        def rules(until: float, share: float) -> Model:
            self.progress("Mining temporal rules")
            patterns = Learner(history, self.preset.temporal_rules, until).learned(by(share))
            return Model([*history.relations.each], patterns, history.last)

        split = self._split() if learned_until is None else learned_until
        held, events = Grouped.of(history.edges(split)), len(history.edges()) // 2
        if len(held.firsts) < LEAST_HELD_OUT or self.preset.forecast.alone:
            return Fitted(rules(math.inf if learned_until is None else split, 1), events)
        model = rules(split, _RULES)
        self.progress("Listing candidates for the latest events")
        lessons, wanted = self._lessons(
            Ranking(Words(history), self.preset, model), held, by(_LISTS)
        )
        is_cut = time.monotonic() > by(_LISTS)
        self.progress("Fitting the ranker")
        ranker = fit_ranker(_thinned(lessons), by(_RANKER), epochs=_EPOCHS)
        chances, ranks = assessed(ranker, lessons, np.zeros(len(lessons.labels), np.int32))
        is_cut |= time.monotonic() > by(_RANKER)
        # A ranker that has seen no rule could make nothing of one.
        if (
            learned_until is None
            and len(model.patterns.keys)
            and time.monotonic() < by(1 - _RULES / 2)
        ):
            model = rules(math.inf, 1)
        model = replace(model, signals=signals, ranker=ranker, probability=chances)
        figures = float((1 / ranks).sum() / wanted), len(ranks) / wanted
        return Fitted(model, events, len(held.edges) // 2, *figures, is_cut)

    def _split(self) -> float:
        """Give the time after which events are held out. The last moment's always are."""
        times = self.history.known[self.history.edges()[:, MOMENT]]
        count = 1 + int(min(self.preset.forecast.queries, _LATEST * len(times)))
        first = times[-count:].min(initial=math.inf)
        earlier = times[times < first] if first == self.history.last else times[times <= first]
        return float(earlier.max(initial=-math.inf)) if len(earlier) else self.history.last

    def _lessons(self, ranking: Ranking, held: Grouped, deadline: float) -> tuple[Lessons, int]:
        """Give them with the number of their answers."""
        history, random = self.history, np.random.default_rng(0)
        chosen = random.permutation(len(held.firsts))[: self.preset.forecast.queries]
        edges, unit = held.firsts[chosen], history.unit(math.inf)
        dates, shares = history.spans[edges[:, MOMENT], 0], random.random((2, len(edges)))
        leads = unit * (1 + history.reach(dates) / unit) ** shares[0] * (shares[1] < _AHEAD)
        queries = history.queries(edges, dates - leads)
        blocks = [*ranking.blocks(queries)]
        blocks = [blocks[place] for place in random.permutation(len(blocks))]

        def listed(rows: Rows) -> Shortlists:
            lists = ranking.listed(
                ranking.scene(queries.taking(rows)), self.preset.forecast.signals
            )
            return replace(lists, features=lists.features.astype(np.float16))

        first, count, wanted = listed(blocks[0]), 0, 0
        features = np.empty((len(edges), *first.features.shape[1:]), np.float16)
        labels = np.empty(features.shape[:2], np.int8)
        for rows, lists in zip(blocks, in_threads(listed, blocks), strict=True):
            features[count : count + len(rows)] = lists.features
            for query, nodes in zip(chosen[rows].tolist(), lists.nodes, strict=True):
                answers = held.answers(query)
                labels[count] = np.where(nodes < 0, -1, (nodes[:, None] == answers).any(1))
                count, wanted = count + 1, wanted + len(answers)
            if count > _LEAST_QUERIES and time.monotonic() > deadline:
                break
        return Lessons(features[:count], labels[:count], first.owners), wanted


def _thinned(lessons: Lessons) -> Lessons:
    places = np.arange(lessons.labels.shape[1])
    kept = (places < _FIRST) | (places % _EVERY == 0)
    return Lessons(lessons.features.compress(kept, 1), lessons.labels[:, kept], lessons.owners)
