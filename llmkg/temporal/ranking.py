"""Rank the candidates for coming events."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from llmkg.completion.calibration import standing
from llmkg.completion.presets import Preset
from llmkg.completion.ranking import Ranked
from llmkg.completion.signal import Shortlists, listed
from llmkg.graph.history import History, Queries
from llmkg.rules.rule import TemporalRule
from llmkg.rules.timed.book import Book
from llmkg.rules.timed.learning import Learner
from llmkg.rules.timed.patterns import Patterns, keys_of
from llmkg.temporal.model import Model
from llmkg.temporal.scene import Scene
from llmkg.temporal.signals import SIGNALS, counts, rules
from llmkg.temporal.words import Words

_CELLS, _ROWS = 250_000, 64  # A block's scores stay in the processor's cache.
_UNLISTED = 0.1  # Without a ranker, what the nodes that are not listed score together.
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Ranking:
    """It follows its history as that grows, until there is a new relation."""

    words: Words
    preset: Preset
    model: Model | None
    rejected: Sequence[TemporalRule] = ()
    added: Sequence[TemporalRule] = ()

    @property
    def history(self) -> History:
        return self.words.history

    @property
    def is_fitted(self) -> bool:
        return bool(self.model and self.model.ranker) and not self.preset.forecast.alone

    def blocks(self, queries: Queries) -> Iterator[Rows]:
        """Group the places of some queries. With no model, each time has its own unit."""
        keys = np.stack([queries.steps, queries.nows * (not self.model)])
        order, size = np.lexsort(keys), min(_ROWS, 1 + _CELLS // len(self.history.terms))
        for own in np.split(order, np.flatnonzero(np.diff(keys[:, order]).any(0)) + 1):
            yield from (own[first : first + size] for first in range(0, len(own), size))

    def scene(self, block: Queries, labels: Sequence[str] | None = None) -> Scene:
        """The sources' labels are needed if one has no events."""
        patterns = self._patterns or self._counted(float(block.nows[0]))
        named = self.words.of(labels) if labels else self.words.of_nodes[block.sources]
        book = Book(self.history, patterns, self.preset.temporal_rules.reach)
        return Scene(book, self.words, block, named)

    def listed(self, scene: Scene, signals: Sequence[str], least: int = 0) -> Shortlists:
        alone = rules if self.preset.forecast.alone else counts
        looks = [(name, SIGNALS[name](scene)) for name in signals] or [
            (alone.__name__, alone(scene))
        ]
        closed = self.history.values[: scene.size] & bool(scene.step % 2)
        firsts, size = np.full_like(scene.queries.sources, -1), self.preset.forecast.shortlist
        return listed(looks, lambda _: closed, firsts, max(size, least))

    def ranked(self, scene: Scene, least: int = 0) -> Ranked:
        model = self.model if self.is_fitted else None
        lists = self.listed(scene, model.signals if model else (), least)
        if model and model.ranker and model.probability:
            scores = np.where(lists.nodes < 0, -np.inf, model.ranker.scores(lists.features))
            chances = model.probability(standing(scores, np.zeros_like(scene.queries.sources)))
        else:
            own = np.where(lists.nodes < 0, 0, lists.features[..., 0])
            scores = np.where(own > 0, own, -np.inf)
            chances = own.astype(np.float64) / (own.sum(1, keepdims=True) + _UNLISTED)
        lists = replace(lists, rest=lists.rest[:, :-1])
        return Ranked(scene.step, scene.queries.sources, lists, scores, chances)

    @cached_property
    def _patterns(self) -> Patterns | None:
        if not (model := self.model):
            return None
        own = model.patterns.renumbered(self.history.steps_of(model.relations))
        own = own.joined(self._counted(model.horizon)) if self.added else own
        return own.taking(~np.isin(own.keys, self._keys(self.rejected)))

    @cached_property
    def _counted(self) -> Callable[[float], Patterns]:
        """Counts the rules that a reviewer has added on the events up to a time."""
        learner = partial(Learner, self.history, self.preset.temporal_rules)
        return lru_cache(1)(lambda until: learner(until).counted(self._keys(self.added)))

    def _keys(self, rules: Sequence[TemporalRule]) -> list[int]:
        return [key for rule in rules for key in keys_of(self.history, rule)]
