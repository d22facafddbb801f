"""The rules and the dated events that speak for a candidate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from llmkg.completion.results import Reason
from llmkg.graph.history import History
from llmkg.graph.timelines import END, STEP, latest
from llmkg.rules.naming import Names
from llmkg.rules.notation import text
from llmkg.rules.timed.patterns import CASES, HITS, band_of, rule_of
from llmkg.rules.timed.walking import Keys
from llmkg.temporal.scene import Scene

_RULES, _EVENTS = 3, 3  # That are shown for a candidate.
_LEAST = 0.01  # A less confident rule is no reason for anything.
_NEAR = 0.5  # So is one that falls below this share of the best.
_KEPT = 2**16  # Rules whose words are remembered.


@dataclass(frozen=True)
class Reasons:
    history: History
    names: Names

    def __call__(self, scene: Scene, row: int, nodes: list[int]) -> Iterator[tuple[Reason, ...]]:
        """Every candidate has at least one event."""
        book, fired, lines = scene.book, scene.fired, self.history.by_node
        source, step, now, _ = (column[row].item() for column in scene.queries)
        own = np.arange(*fired.rows.searchsorted([row, row + 1]))
        own = own[fired.chances[own] >= _LEAST]
        merits = fired.chances[own] / book.patterns.lengths[fired.rules[own]]
        own, merits = own[order := np.argsort(-merits, kind="stable")], merits[order]
        places = np.arange(*latest(lines, source, now, book.reach.single))[::-1]
        reached, ends = fired.nodes[own], lines.edges[places, END]
        for node in nodes:
            best = np.flatnonzero(reached == node)[:_RULES]
            best = best[merits[best] >= _NEAR * merits[best[:1]]]
            found = [self._rule(scene, place) for place in own[best].tolist()]
            if len(shared := places[ends == node]):
                found.append(Reason("earlier", book.events(self._telling(shared, step))))
            elif not found:
                theirs = np.arange(*latest(lines, node, now, book.reach.single))[::-1]
                ties = scene.partners[row, lines.edges[theirs, END]]
                if len(near := places[ends == lines.edges[theirs[ties.argmax()], END]]):
                    found.append(
                        Reason("between", book.events(np.r_[near[0], theirs[ties.argmax()]]))
                    )
                found.append(Reason("active", book.events(self._telling(theirs, step ^ 1))))
            yield tuple(found)

    def _telling(self, places: Keys, step: int) -> Keys:
        """Pick the latest events, with the latest of a step among them."""
        same = places[self.history.by_node.edges[places, STEP] == step][:1].tolist()
        return np.array(
            sorted([*dict.fromkeys([*same, *places[:_EVENTS].tolist()])][:_EVENTS])[::-1]
        )

    def _rule(self, scene: Scene, place: int) -> Reason:
        book, rule = scene.book, scene.fired.rules[place]
        counts = book.patterns.counts[rule, :, band_of(scene.fired.ages[place])]
        worded = self._worded(int(book.patterns.keys[rule]))
        return Reason(
            "rule",
            book.events(scene.fired.places[place]),
            *worded,
            round(counts[HITS]),
            round(counts[CASES]),
        )

    @cached_property
    def _worded(self) -> Callable[[int], tuple[str, str]]:
        def worded(key: int) -> tuple[str, str]:
            return text(rule := rule_of(self.history, key), self.names), rule.id

        return lru_cache(_KEPT)(worded)
