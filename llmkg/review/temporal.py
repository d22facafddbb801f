"""Temporal rules as items of the queue."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmkg.graph.facts import fact_json
from llmkg.graph.history import Grouped, History
from llmkg.graph.timelines import END, MOMENT, STEP
from llmkg.review.items import Record
from llmkg.review.queue import Item
from llmkg.rules import notation
from llmkg.rules.naming import Names
from llmkg.rules.proposing import Wish
from llmkg.rules.rule import Measures, TemporalRule
from llmkg.rules.timed.book import Book
from llmkg.rules.timed.learning import Learner
from llmkg.rules.timed.patterns import AGES, BANDS, HITS, Patterns, keys_of, rule_of

_BEST = 3  # Rules of a relation.
_EASE = np.array([0, 1.0, 0.8, 0.6])  # What is left of a rule's merit, by its atoms.
_KINDS = "examples", "counterexamples"
Json = dict[str, Any]


@dataclass(frozen=True)
class TemporalListing:
    learner: Learner
    names: Names
    state: str  # Of the graph.

    @property
    def history(self) -> History:
        return self.learner.history

    def proposed(self, wish: Wish, deadline: float) -> list[TemporalRule]:
        """The confidence that is wished for is that at a rule's best age."""
        own, counts, found = self.learner.learned(deadline), Counter[str](), {}
        fits = (own.totals[:, HITS] >= wish.support) & (own.lengths <= wish.longest)
        peaks = own.shares.max(1)
        rows = np.flatnonzero(fits & (peaks >= wish.confidence))
        merits = peaks[rows] * _EASE[own.lengths[rows]]
        for key in own.keys[rows[np.argsort(-merits, kind="stable")]].tolist():
            rule = rule_of(self.history, key)
            # One that turns back is mostly a shorter rule, with some events beside the point.
            is_wanted = len({*rule.path}) == len(rule.path) and counts[rule.head.relation] < _BEST
            if rule not in found and (wish.every or is_wanted):
                counts[rule.head.relation] += 1
                found[rule] = key
        return [*found]

    def items(self, records: Mapping[TemporalRule, Record], most: int) -> Iterator[Item]:
        """Each has at most so many cases of each kind."""
        keys = {rule: keys_of(self.history, rule) for rule in records}
        patterns = self.learner.counted([key for own in keys.values() for key in own])
        cases = self._cases(patterns, most)
        for rule, record in records.items():
            rows = patterns.keys.searchsorted(keys[rule])
            support, size = patterns.totals[rows].sum(0).astype(int).tolist()
            events = sum(
                len(self._posed[step].edges)
                for step in patterns.steps[rows, 0]
                if step in self._posed
            )
            best = _at_its_best(self.history, patterns, rows)
            details = {
                **rule.to_json(),
                "name": "temporal",
                "sentence": notation.sentence(rule, self.names),
                **Measures(support, size, size, events).to_json(),
                "best": best,
                "adds": 0,
                "origin": sorted(record.origin),
                **record.opinion,
                "folded_into": None,
                "counted_on": self.state,
                **{
                    kind: [c for row in rows for c in cases.get((row, kind), ())][:most]
                    for kind in _KINDS
                },
            }
            text, score = (
                notation.text(rule, self.names),
                best["confidence"] * float(_EASE[len(rule.body)]),
            )
            yield Item(rule.id, "rule", text, score, details, decisions=record.decisions)

    @cached_property
    def _posed(self) -> dict[int, Grouped]:
        return {int(own.edges[0, STEP]): own for own in self.learner.posed()}

    def _cases(self, patterns: Patterns, most: int) -> dict[tuple[int, str], list[Json]]:
        """Give each rule's latest hits and misses."""
        history, found = self.history, dict[tuple[int, str], list[Json]]()
        book = Book(history, patterns, self.learner.scope.reach)
        for step in self._posed.keys() & {*patterns.steps[:, 0].tolist()}:
            firsts = (posed := self._posed[step]).firsts.tolist()
            fired = book.fired(history.queries(posed.firsts))
            answers = [{*posed.answers(row).tolist()} for row in range(len(firsts))]
            for place, (row, rule, node) in enumerate(np.stack(fired[:3], 1).tolist()):
                own = found.setdefault((rule, _KINDS[node not in answers[row]]), [])
                if len(own) < most and not (step % 2 and history.values[node]):
                    told = history.fact([*firsts[row][:END], node, firsts[row][MOMENT]])
                    instead = [history.fact(firsts[row])] * (node not in answers[row])
                    own.append(
                        {
                            "fact": fact_json(told),
                            "because": [*map(fact_json, book.events(fired.places[place]))],
                            "instead": [*map(fact_json, instead)],
                        }
                    )
        return found


def _at_its_best(history: History, patterns: Patterns, rows: NDArray[np.intp]) -> Json:
    """Pick the band of ages, and the direction of the queries, in which a rule does best."""
    if not len(rows):
        return {"confidence": 0, "support": 0, "body_size": 0, "age": ""}
    place, band = divmod(int(patterns.shares[rows].argmax()), BANDS)
    support, size = patterns.counts[rows[place], :, band].astype(int).tolist()
    share = round(float(patterns.shares[rows[place], band]), 4)
    age = history.worded(float(AGES[band] - 1) * patterns.unit)
    return {"confidence": share, "support": support, "body_size": size, "age": age}
