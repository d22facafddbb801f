"""Answer queries about coming events, on a graph as it is now."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from llmkg.completion.presets import Preset
from llmkg.completion.queries import BLANKS, check_top, tidily
from llmkg.completion.results import Candidate
from llmkg.errors import InputError
from llmkg.graph.chronicle import Chronicle
from llmkg.graph.facts import Entity, Fact, Node, Time, term_of
from llmkg.graph.history import History, span_of
from llmkg.graph.labels import distinct_labels
from llmkg.graph.numbered import Numbered, check_size
from llmkg.graph.plan import Step
from llmkg.graph.protocol import Graph
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.resolving import Resolver
from llmkg.llm.protocol import Usage
from llmkg.review.items import reviewed_rules
from llmkg.review.queue import Queue
from llmkg.rules.naming import Names
from llmkg.rules.rule import TemporalRule
from llmkg.sqlite import stamp_of
from llmkg.temporal.dates import dated, latest_moment, moment
from llmkg.temporal.model import FILE, Model
from llmkg.temporal.ranking import Ranking
from llmkg.temporal.reasons import Reasons
from llmkg.temporal.words import Words


@dataclass(frozen=True, slots=True)
class Forecast:
    candidates: tuple[Candidate, ...]  # Best first.
    at: str
    calibrated: bool  # Otherwise a probability is only a share of the scores.
    hindsight: bool  # The model was trained on facts of that date or later.
    usage: Usage

    def to_json(self) -> dict[str, Any]:
        marks = {name: getattr(self, name) for name in ("at", "calibrated", "hindsight")}
        candidates = [candidate.to_json() for candidate in self.candidates]
        return {"candidates": candidates, **marks, "usage": self.usage.to_json()}


class Query(NamedTuple):
    source: Node
    step: Step
    date: str


class Forecaster:
    """It outlasts changes to its graph, so that new events cost only their own time."""

    def __init__(self, workspace: Path, preset: Preset, reading: ReadOptions) -> None:
        self.workspace, self.preset, self.reading = workspace, preset, reading
        self._queue, self._chronicle = Queue(workspace), Chronicle()
        self._words_of = lru_cache(1)(Words)
        self._ranking_at = lru_cache(1)(self._ranking)
        self._desk: _Desk | None = None

    def forecast(
        self, graph: Graph, queries: Sequence[Sequence[object]], top: int
    ) -> list[Forecast | InputError]:
        """Each result has an equal share of what they cost together."""
        check_top(top)
        if not self._desk or self._desk.state != graph.state:
            check_size(graph)
            words = self._words_of(dated(self._chronicle.follow(graph)))
            words.follow()
            self._desk = _Desk(graph, graph.state, words, self.reading)
        desk, stamps = self._desk, (stamp_of(self.workspace / FILE), self._queue.stamp)
        ranking = self._ranking_at(desk.words, len(desk.history.relations), stamps)
        began, asked = time.perf_counter(), [*map(desk.parsed, queries)]
        distinct = dict.fromkeys(own for own in asked if isinstance(own, Query))
        found = dict(desk.answers(ranking, [*distinct], top))
        usage = Usage(seconds=(time.perf_counter() - began) / len(queries))
        horizon = ranking.model.horizon if ranking.model else -np.inf
        return [
            Forecast(found[own], own.date, ranking.is_fitted, horizon > span_of(own.date)[0], usage)
            if isinstance(own, Query)
            else own
            for own in asked
        ]

    def _ranking(self, words: Words, *stamps: object) -> Ranking:
        """Another process may have trained, or reviewed."""
        model = Model.load(self.workspace / FILE)
        return Ranking(words, self.preset, model, *reviewed_rules(self._queue, TemporalRule))


@dataclass(frozen=True)
class _Desk:
    graph: Graph
    state: str
    words: Words
    reading: ReadOptions

    @property
    def history(self) -> History:
        return self.words.history

    def parsed(self, query: Sequence[object]) -> Query | InputError:
        try:
            if len(query) != 4 or not all(isinstance(text, str) for text in query[:3]):
                raise InputError(
                    "A query is three texts (a head, a relation and a tail) and a date."
                )
            date = self._moment(str(query[3]))
            return Query(*tidily(self._resolved, [*map(str, query[:3])]), date)
        except InputError as error:
            return error

    def answers(
        self, ranking: Ranking, asked: Sequence[Query], top: int
    ) -> Iterator[tuple[Query, tuple[Candidate, ...]]]:
        history = self.history
        queries = history.asked(
            np.array(
                [history.terms.numbers.get(term_of(own.source), -1) for own in asked], np.int32
            ),
            np.array([history.step(own.step) for own in asked], np.int32),
            np.array([span_of(own.date)[0] for own in asked]),
        )
        ranker = ranking.model.ranker if ranking.model and ranking.is_fitted else None
        for rows in ranking.blocks(queries):
            block = [asked[row] for row in rows.tolist()]
            scene = ranking.scene(queries.taking(rows), [own.source.label for own in block])
            ranked = ranking.ranked(scene, top)
            for row, query in enumerate(block):
                places = ranked.best(row, top)
                nodes = ranked.lists.nodes[row, places].tolist()
                columns = (
                    ends := [*map(history.node, nodes)],
                    map(partial(_fact, query), ends),
                    ranked.scores[row, places].tolist(),
                    ranked.probabilities[row, places].tolist(),
                    self._reasons(scene, row, nodes),
                    ranked.shares(ranker, row, places),
                )
                yield query, tuple(map(Candidate, *columns))

    def _resolved(self, query: Sequence[str]) -> tuple[Node, Step]:
        (head, relation, tail), resolver = query, self._resolver
        blanks = [text.strip() in BLANKS for text in query]
        if blanks[1] or blanks[0] == blanks[2]:
            raise InputError("Put _ in the place of either the head or the tail.")
        step = Step(resolver.relation(relation), blanks[0])
        terms = resolver.tails(tail) if step.inverse else [resolver.entity(head)]
        [node] = self.graph.nodes(terms[:1])
        if (
            not node or self.history.step(step) < 0
        ):  # A database may have changed since it was read.
            raise InputError("The graph has only just gained that name. Ask again.")
        return node, step

    @cached_property
    def _moment(self) -> Callable[[str], str]:
        return lru_cache(None)(
            partial(moment, like=latest_moment(self.history), reading=self.reading)
        )

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self.graph)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(
            self.history, Names(Numbered.read([]), distinct_labels(self.graph.relations()))
        )


def _fact(query: Query, end: Node) -> Fact:
    head, tail = (end, query.source) if query.step.inverse else (query.source, end)
    assert isinstance(head, Entity)
    return Fact(head, query.step.relation, tail, Time(query.date, query.date))
