"""Fit the ranker, and the chances, on the shortlists of held-out facts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from llmkg.compiled import in_threads
from llmkg.completion.calibration import Logistic, fit_openness, fit_probability
from llmkg.completion.checker import Cases
from llmkg.completion.model import Model
from llmkg.completion.ranker import Lessons, Ranker, fit_ranker
from llmkg.completion.ranking import Ranking
from llmkg.graph.numbered import Ints, Numbered, both_ways

_LEAST_QUERIES = 500  # However short the time.


@dataclass(frozen=True, slots=True)
class Round:
    """Some held-out facts, and signals that have not seen them."""

    ranking: Ranking
    held: Numbered
    lessons: Lessons
    known: Ints  # The answers that the graph has for each query...
    wanted: Ints  # ...and those that are held out.
    cases: Cases | None = None  # The held-out facts again, with false ones.

    @classmethod
    def of(cls, ranking: Ranking, held: Numbered, most: int, deadline: float) -> "Round":
        random = np.random.default_rng(0)
        queries = random.permutation(np.unique(both_ways(held.facts)[:, :2], axis=0))[:most]
        blocks = [*ranking.blocks(queries)]
        blocks = [blocks[place] for place in random.permutation(len(blocks))]
        first, count = ranking.listed(blocks[0]), 0
        features = np.empty((len(queries), *first.features.shape[1:]), np.float16)
        labels, answers = (
            np.empty(features.shape[:2], np.int8),
            np.empty((len(queries), 2), np.int32),
        )
        for (step, sources), lists in zip(blocks, in_threads(ranking.listed, blocks), strict=True):
            features[count : count + len(sources)] = lists.features
            for source, nodes in zip(sources.tolist(), lists.nodes, strict=True):
                wanted = held.ends(source, step)
                labels[count] = np.where(nodes < 0, -1, np.isin(nodes, wanted))
                answers[count] = len(ranking.graph.ends(source, step)), len(wanted)
                count += 1
            if count > _LEAST_QUERIES and time.monotonic() > deadline:
                break
        lessons = Lessons(features[:count], labels[:count], first.owners)
        return cls(ranking, held, lessons, *answers[:count].T)


@dataclass(frozen=True, slots=True)
class Fitted:
    """A model to keep, and how it did on the held-out facts before its signals saw them."""

    model: Model
    last: Round | None = None  # None where there is no ranker.
    held_out: int = 0
    mrr: float | None = None  # An answer that its shortlist lacks counts as 0.
    recall: float | None = None
    accuracy: float | None = None  # Of the checker.


def assessed(ranker: Ranker, lessons: Lessons, known: Ints) -> tuple[Logistic, Ints]:
    """Give a ranker's chances, and each listed answer's rank by a member that never saw it."""
    scores, marks = ranker.unseen_scores(lessons), lessons.labels
    rows, places = np.nonzero(marks == 1)
    ranks = 1 + ((scores[rows] >= scores[rows, places, None]) & (marks[rows] == 0)).sum(1)
    return fit_probability(scores, known, marks), ranks


def fitted(model: Model, rounds: Sequence[Round], deadline: float) -> Fitted:
    last = rounds[-1]
    features, labels = zip(*((r.lessons.features, r.lessons.labels) for r in rounds), strict=True)
    joined = np.concatenate(features) if rounds[1:] else features[0]  # One round may be large.
    lessons = Lessons(joined, np.concatenate(labels), last.lessons.owners)
    ranker = fit_ranker(lessons, deadline)
    probability, ranks = assessed(ranker, lessons, np.concatenate([r.known for r in rounds]))
    openness = fit_openness(last.ranking.book, last.ranking.types, last.held)

    def completed(model: Model) -> Model:
        return replace(model, ranker=ranker, probability=probability, openness=openness)

    wanted = sum(int(each.wanted.sum()) for each in rounds)
    return Fitted(
        completed(model),
        replace(
            last,
            ranking=replace(last.ranking, model=completed(last.ranking.model)),
            lessons=lessons,
        ),
        sum(len(each.held.facts) for each in rounds),
        float((1 / ranks).sum() / wanted),
        len(ranks) / wanted,
    )
