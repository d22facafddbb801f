"""The recurrency baseline (Gastinger et al., IJCAI 2024): what has happened will happen again."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from llmkg.evaluation.ranks import rank
from llmkg.graph.history import Grouped, History, Queries
from llmkg.graph.numbered import Ints
from llmkg.graph.timelines import END, STEP, Doubles, Timelines, latest

_RATES, _SHARES = (0.0, 0.004, 0.02, 0.1, 0.5, 1.0), (0.99999, 0.9, 0.5)
_TRIED = 600  # Queries, on which those are chosen.
_ALL = 2**62


@dataclass(frozen=True)
class Recurrency:
    history: History
    unit: float
    rate: float = 0.02  # Halvings of an event's weight in a moment.
    share: float = 0.99999  # Of the source's own events, beside those of the relation.

    def tuned(self, valid: Grouped) -> "Recurrency":
        """One setting serves all relations."""
        rows = np.random.default_rng(0).permutation(len(valid.firsts))[:_TRIED]
        queries = self.history.queries(valid.firsts[rows])

        def merit(own: Recurrency) -> float:
            return sum(
                1 / rank(scores, end, answers)
                for place, answers in enumerate(map(valid.answers, rows.tolist()))
                for scores in [own(queries, place)]
                for end in answers
            )

        each = (Recurrency(self.history, self.unit, *own) for own in product(_RATES, _SHARES))
        return max([self, *each], key=merit)

    def __call__(self, queries: Queries, row: int) -> Doubles:
        source, step, now, _ = (column[row].item() for column in queries)
        history, size = self.history, len(self.history.terms)
        edges, times = _before(history.by_node, source, now)
        own = edges[:, STEP] == step
        moments = (now - history.first) / self.unit + 1
        whole = np.exp2(-self.rate * np.arange(max(moments, 1))[:100_000]).sum()
        weights = np.exp2(-self.rate * ((now - times[own]) / self.unit).clip(max=1e6)) / whole
        ends = _before(history.by_step, step, now)[0][:, END]
        usual = np.bincount(ends, minlength=size) / max(len(ends), 1)
        return self.share * np.bincount(edges[own, END], weights, size) + (1 - self.share) * usual


def _before(lines: Timelines, key: int, now: float) -> tuple[Ints, Doubles]:
    places = slice(*latest(lines, key, now, _ALL))
    return lines.edges[places], lines.times[places]
