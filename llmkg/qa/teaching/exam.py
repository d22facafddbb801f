"""Put held-out questions to a search, and fit its confidence to how it did."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from llmkg.qa.judge import Finalist
from llmkg.qa.search import PlanSearch
from llmkg.qa.signals import Signals
from llmkg.qa.teaching.plans import Sample, meaning

PRIOR = {"bias": 2.0, "model": 1.0, "share": 1.0, "weakest": 1.0, "unexplained": -1.0}
PULL = 0.3  # Towards those weights, which a hundred questions cannot replace.
STEPS = 1000
FEWEST = 10  # Questions with an answer, below which nothing wins.


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    sample: Sample
    answerable: bool = True  # Otherwise the sample has only the hops that lead up to the gap.


@dataclass(frozen=True, slots=True)
class Mark:
    question: Question
    found: Finalist | None

    @property
    def right(self) -> bool:
        wanted = meaning(self.question.sample.reading)
        return self.question.answerable and bool(
            self.found and meaning(self.found.reading) == wanted
        )

    def sure(self, search: PlanSearch) -> bool:
        return is_sure(search, self.found)


@dataclass(frozen=True, slots=True)
class Results:
    """A student's marks, and those of its rivals on the same questions."""

    student: PlanSearch
    marks: Sequence[Mark]
    rivals: Sequence[Sequence[Mark]]

    @property
    def right(self) -> list[float | None]:
        """Give the share of answerable questions that the student read right, then each rival."""
        return [
            _share(mark.right for mark in own[: len(self.marks)] if mark.question.answerable)
            for own in (self.marks, *self.rivals)
        ]

    @property
    def wins(self) -> bool:
        own, *others = (share or 0.0 for share in self.right)
        return enough([mark.question for mark in self.marks]) and own > max(others)

    @property
    def right_when_sure(self) -> float | None:
        return _share(mark.right for mark in self.marks if mark.sure(self.student))

    @property
    def sure(self) -> float | None:
        return _share(mark.sure(self.student) for mark in self.marks if mark.question.answerable)

    @property
    def refused(self) -> float | None:
        unanswerable = [mark for mark in self.marks if not mark.question.answerable]
        return _share(not mark.sure(self.student) for mark in unanswerable)


def enough(questions: Sequence[Question]) -> bool:
    return sum(question.answerable for question in questions) >= FEWEST


def is_sure(search: PlanSearch, found: Finalist | None) -> bool:
    return found is not None and search.judge.confidence(found) >= search.settings.threshold


def best_reading(search: PlanSearch, question: str, sample: Sample) -> Finalist | None:
    """Give a search's first choice, with no second look."""
    finalists = search.finalists(question, [sample.match])
    return search.judge.directed(question, finalists[0], sample.start) if finalists else None


def sit(
    searches: Sequence[PlanSearch], questions: Sequence[Question], until: float
) -> list[list[Mark]]:
    """Mark each search on as many of the questions as there is time for."""
    marks: list[list[Mark]] = [[] for _ in searches]
    for question in questions:
        if time.monotonic() >= until:
            break
        for search, own in zip(searches, marks, strict=True):
            own.append(Mark(question, best_reading(search, question.text, question.sample)))
    return marks


def calibrated(search: PlanSearch, marks: Sequence[Mark]) -> PlanSearch:
    """Fit the weights of the confidence by logistic regression, from those that it has."""
    prior: Signals = search.settings.confidence
    cases = [(each.found.support | {"bias": 1.0}, each.right) for each in marks if each.found]
    signals = np.array([[own.get(name, 0.0) for name in prior] for own, _ in cases])
    signals, right = signals.reshape(-1, len(prior)), np.array([right for _, right in cases])
    weights = start = np.array([*prior.values()])
    # The logistic curve is never steeper than a quarter, so steps of this size cannot diverge.
    curvature = signals.T @ signals / 4 + PULL * np.eye(len(prior))
    for _ in range(STEPS):
        chances = (1 + np.tanh(signals @ weights / 2)) / 2
        slope = signals.T @ (chances - right) + PULL * (weights - start)
        weights = weights - np.linalg.solve(curvature, slope)
    confidence = dict(zip(prior, weights.tolist(), strict=True))
    return replace(search, settings=replace(search.settings, confidence=confidence))


def _share(truths: Iterable[bool]) -> float | None:
    listed = [*truths]
    return fmean(listed) if listed else None
