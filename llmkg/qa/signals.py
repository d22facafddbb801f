"""What speaks for a reading, besides the language model."""

import math
from collections.abc import Callable, Mapping, Sequence, Set
from itertools import pairwise

import numpy as np

from llmkg.graph.plan import Step
from llmkg.qa.affinity import Affinity, Vector, covered
from llmkg.qa.readings import Hop, Reading

Signals = dict[str, float]


def weighed(signals: Signals, weights: Signals) -> float:
    return sum(weights[name] * value for name, value in signals.items())


def probability(signals: Signals, weights: Signals) -> float:
    """Read weighed signals, and the weights' `bias`, as log-odds."""
    return (1 + math.tanh(weighed(signals | {"bias": 1.0}, weights) / 2)) / 2


class Evidence:
    """Compares the readings of one question with its words."""

    def __init__(
        self,
        affinity: Affinity,
        kinds: dict[str, Vector],
        names: Mapping[Step, float],
        wanted: Set[str],
        hint: Callable[[Reading], float] | None = None,
    ) -> None:
        self._affinity, self._kinds, self._hint = affinity, kinds, hint
        self._names = names  # How well the best namesake that has each first step was named.
        self._wanted = wanted  # The graph's types that the question asks for by name.
        self._lexical: dict[tuple[Hop, ...], Signals] = {}

    def for_ranking(self, reading: Reading) -> Signals:
        if reading.hops not in self._lexical:
            self._lexical[reading.hops] = self._of_words(reading.hops)
        return self._lexical[reading.hops] | {
            **self._shared(reading),
            "hops": len(reading.hops),
            "turns_late": reading.turns(2),
            "empty": reading.empty,
            "shortcut": reading.shortcut,
            "unusual_start": not reading.usual,
            "sharing": reading.turns(1) and self._affinity.shares,
            "doubles_back": reading.turns(1) and reading.hops[0].sense.two_way,
            "count": reading.count,
            "unasked_count": reading.count and not self._affinity.counts,
            "name": self._names.get(reading.hops[0].step, 0.0),
        }

    def for_confidence(self, reading: Reading, start_kinds: Sequence[str]) -> Signals:
        each = [
            np.maximum(self._affinity.by_word[hop.sense.id], self._kinds[hop.kind])
            for hop in reading.hops
        ]
        every = np.max([*each, *(self._kinds[kind] for kind in start_kinds)], axis=0)
        return {
            **self._shared(reading),
            "weakest": min(float(similarities.max()) for similarities in each),
            "unexplained": 1 - float(every.min()),
        }

    def _shared(self, reading: Reading) -> Signals:
        other_kind = bool(self._wanted) and reading.hops[-1].kind not in self._wanted
        return {"other_kind": other_kind, "learned": self._hint(reading) if self._hint else 0.0}

    def _of_words(self, hops: Sequence[Hop]) -> Signals:
        relations = dict.fromkeys(hop.sense.id for hop in hops)
        labels = [self._affinity.by_word[relation] for relation in relations]
        words = covered(labels)
        # A relation that is followed twice over is mostly named twice, as in "son's heir".
        again = [hop.sense.id for hop, after in pairwise(hops) if hop.step == after.step]
        runner_up = [np.sort(self._affinity.by_word[relation])[-2:-1] for relation in again]
        return {
            "words": words,
            "twice": covered(runner_up) if again else 0.0,
            "kinds": covered([*labels, *(self._kinds[hop.kind] for hop in hops)]) - words,
            "closeness": sum(self._affinity.closeness[relation] for relation in relations),
        }
