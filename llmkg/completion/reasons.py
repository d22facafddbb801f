"""The rules and the known facts that speak for facts which a graph lacks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from llmkg.completion.ranking import Ranking
from llmkg.completion.results import Against, For, Reason
from llmkg.completion.signal import Pairs
from llmkg.completion.vectors import vectors_among
from llmkg.graph.numbered import as_fact
from llmkg.rules.book import Firing
from llmkg.rules.naming import Names
from llmkg.rules.notation import text
from llmkg.rules.rule import Statement

_RULES = 3  # That are shown for a fact.
_KEPT = 2**16  # Rules whose words are remembered.


@dataclass(frozen=True)
class Reasons:
    ranking: Ranking
    names: Names
    least: float = 0.01  # A less confident rule is no reason for anything.

    def __call__(self, pairs: Pairs) -> list[tuple[Reason, ...]]:
        signals = self.ranking.model.signals
        most = _RULES * ("rules" in signals or not signals)
        fired = self.ranking.book.firing(*pairs, most, self.least)
        each = zip(fired, *self._similar(pairs), strict=True)
        return [(*map(self.of, own), *filter(None, similar)) for own, *similar in each]

    def of(self, firing: Firing, kind: For | Against = "rule") -> Reason:
        rule, support, pairs, facts = firing
        path = tuple(self.ranking.graph.fact(*fact) for fact in facts)
        return Reason(kind, path, *self.worded(rule), support, pairs)

    @cached_property
    def worded(self) -> Callable[[Statement], tuple[str, str]]:
        """Gives a rule's text and its id."""
        return lru_cache(_KEPT)(lambda rule: (text(rule, self.names), rule.id))

    def _similar(self, pairs: Pairs) -> Iterator[list[Reason | None]]:
        """Find the known facts that differ from each pair's by one like node."""
        graph, vectors = self.ranking.graph, vectors_among(self.ranking.signals)
        for own in pairs.ways[::-1] if vectors else ():
            assert vectors
            yield [
                Reason("similar", (graph.fact(*as_fact(source, own.step, like)),))
                if like >= 0
                else None
                for source, like in zip(own.sources.tolist(), vectors.nearest(own), strict=True)
            ]
