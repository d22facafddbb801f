"""Held-out queries that are kept with a model, on which any language model can earn a weight."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from llmkg.completion.calibration import Doubles
from llmkg.graph.numbered import Ints, as_fact
from llmkg.progress import Progress
from llmkg.rules.walking import Floats

SIGNIFICANT = 1.35  # The log-likelihood that chance alone gains one time in twenty.
_BEYOND_DOUBT, _LEAST = 12.0, 40  # With such a gain on so many queries, no more are asked.
Opining = Callable[[int, int, Sequence[int]], Doubles]
"""Scores some candidates for a source and a step. The highest is its choice."""


class Audition(NamedTuple):
    """A row for each query, with its answer first and then the ranker's leading rivals."""

    queries: Ints  # A source, and a step.
    nodes: Ints  # Filled up with -1.
    scores: Floats

    @classmethod
    def none(cls) -> Audition:
        return cls(
            np.empty((0, 2), np.int32), np.empty((0, 1), np.int32), np.empty((0, 1), np.float32)
        )

    @property
    def facts(self) -> Ints:
        """Those that it asks for, which the model must not be shown."""
        rows = np.c_[self.queries, self.nodes[:, 0]].tolist()
        return np.array([as_fact(*row) for row in rows], np.int32).reshape(-1, 3)

    def renumbered(self, nodes: Ints, steps: Ints) -> Audition:
        """Take the new number of each node and step, which is negative for one that is gone."""
        queries = np.c_[nodes[self.queries[:, 0]], steps[self.queries[:, 1]]]
        listed = np.where(self.nodes < 0, -1, nodes[self.nodes])
        whole: NDArray[np.bool_] = (np.c_[queries, listed[:, :2]] >= 0).all(1)
        return Audition(queries[whole], listed[whole], self.scores[whole])

    def weight(self, opinions: Opining, progress: Progress) -> float:
        """Fit the weight of a model's opinions. It is 0 unless they clearly help."""
        leads, weight, gain = list[Doubles](), 0.0, 0.0

        def loss(weight: float) -> float:
            return float(sum(np.logaddexp(0, logsumexp(own + weight * its)) for own, its in leads))

        for (source, step), nodes, scores in zip(self.queries.tolist(), *self[1:], strict=True):
            progress(f"Trying the language model, once: {len(leads)} of {len(self.nodes)} queries")
            both = np.stack(
                [scores[nodes >= 0], opinions(source, step, nodes[nodes >= 0].tolist())]
            )
            leads.append(both[:, 1:] - both[:, :1])
            if len(leads) % _LEAST == 0 or len(leads) == len(self.nodes):
                weight, gain = best_weight(loss)
                if gain > _BEYOND_DOUBT:
                    break
        return weight if gain > SIGNIFICANT else 0.0


def best_weight(loss: Callable[[float], float]) -> tuple[float, float]:
    """Give the weight of least loss, and what it gains over none."""
    best = minimize_scalar(loss, bounds=(0, 3), method="bounded")
    return float(best.x), float(loss(0) - best.fun)
