"""Use the lessons: answer from them when that is safe, and otherwise guide the model's search."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np

from llmkg.graph.plan import Exists, Start
from llmkg.graph.protocol import Graph
from llmkg.qa.affinity import Lexicon, Vector
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.learning.lessons import Chain, Lesson, wording_of
from llmkg.qa.learning.scorer import Scorer
from llmkg.qa.method import TAUGHT, Found, Topic
from llmkg.qa.readings import Reading
from llmkg.qa.schema import Schema
from llmkg.qa.signals import probability
from llmkg.qa.topics import members

_NEAR = 0.8  # From this similarity, an example's wording counts as nearly the same.
_REACH = 8.0  # A chain that the scorer finds less likely than e to the minus this gains nothing.
_DETOUR = 3.0  # The log-odds that a hop more gives the same answers only by chance.
_SHOWN = 2  # Queries that the model sees.


def agreed(lessons: Sequence[Lesson]) -> dict[str, Sequence[Chain]]:
    """For each wording, keep the chains that its lessons share. The later of two overrules."""
    chains: dict[str, Sequence[Chain]] = {}
    for lesson in (lesson for lesson in lessons if lesson.chains):
        shared = [chain for chain in lesson.chains if chain in chains.get(lesson.wording, ())]
        chains[lesson.wording] = shared or lesson.chains
    return chains


def log_odds(log_probability: float) -> float:
    return log_probability - math.log(1e-6 - math.expm1(min(log_probability, 0)))


class Recall:
    def __init__(
        self,
        graph: Graph,
        schema: Schema,
        lexicon: Lexicon,
        lessons: Sequence[Lesson],
        scorer: Scorer | None,
    ) -> None:
        self._graph, self._schema, self._lexicon, self._scorer = graph, schema, lexicon, scorer
        self._chains = agreed(lessons)
        self._asked = {wording_of(each.question): each.chains for each in lessons if each.chains}
        self._queries = {each.wording: each for each in lessons if each.query}

    def find(self, topic: Topic) -> Found | None:
        """Give the chain that examples with this very wording had, unless they leave it open."""
        wording = wording_of(topic.masked)
        own = self._asked.get(wording_of(topic.question), ())
        chains = self._chains.get(wording, ())
        chains = [chain for chain in chains if chain in own] or own or chains
        if not chains:
            return None
        scores = np.array([self._scorer.score(wording, c) if self._scorer else 0 for c in chains])
        scores = scores - _DETOUR * np.array([len(chain.links) for chain in chains])
        share = math.exp(scores.max() - np.logaddexp.reduce(scores))
        return self._found(chains[int(scores.argmax())], TAUGHT * (1 if own else share), topic)

    def guess(self, topic: Topic) -> Found | None:
        """Give the scorer's chain, if it knows every word. A new one may be a new condition."""
        wording, scorer = wording_of(topic.masked), self._scorer
        if not (scorer and scorer.calibration and scorer.familiarity(wording) == 1):
            return None
        chain, score = scorer.best(wording)
        slope, bias = scorer.calibration
        confidence = probability({"odds": log_odds(score)}, {"odds": slope, "bias": bias})
        return self._found(chain, confidence, topic)

    def hints(self, question: str) -> Callable[[Reading], float]:
        """Rate readings from 0 to 1, by how much the lessons speak for them."""
        wording, scorer = wording_of(question), self._scorer
        near: dict[Chain, float] = {}
        for other, nearness in self._near(wording, [*self._chains]):
            for chain in self._chains[other] if other == wording or not scorer else ():
                near.setdefault(chain, (nearness - _NEAR) / (1 - _NEAR))
        trust = scorer.familiarity(wording) if scorer else 0.0

        @cache
        def rate(chain: Chain) -> float:
            score = scorer.score(wording, chain) if scorer else -_REACH
            return max(near.get(chain, 0.0), trust * (1 + score / _REACH))

        return lambda reading: rate(Chain.of(reading))

    def query(self, parts: Parts) -> str:
        """Give the query of an example with this wording, with the new names and amounts in it."""
        if not (lesson := self._queries.get(wording_of(parts.template))):
            return ""
        return parts.refilled(lesson.query, lesson.slots)

    def examples(self, parts: Parts) -> list[tuple[str, str]]:
        near = self._near(wording_of(parts.template), [*self._queries])[:_SHOWN]
        return [(self._queries[each].question, self._queries[each].query) for each, _ in near][::-1]

    def _found(self, chain: Chain, confidence: float, topic: Topic) -> Found | None:
        known = (link.relation for link in chain.links if link.relation in self._schema.relations)
        if not (reading := chain.reading(self._schema.senses(known))):
            return None
        # One wording may ask a director and a writer for different things.
        start = Start(tuple(match.term for match in topic.matches))
        fits = self._graph.run(Exists(members(Reading(reading.hops[:1]).plan(start)))).value
        return Found(reading.plan, confidence, said=reading.said) if fits else None

    def _near(self, wording: str, known: Sequence[str]) -> list[tuple[str, float]]:
        if not known:
            return []
        [vector] = self._lexicon.encoder.encode([wording])
        pairs = [(other, float(self._vectors[other] @ vector)) for other in known]
        return sorted((pair for pair in pairs if pair[1] > _NEAR), key=lambda pair: -pair[1])

    @cached_property
    def _vectors(self) -> dict[str, Vector]:
        wordings = [*self._chains, *self._queries]
        return dict(zip(wordings, self._lexicon.kept(wordings), strict=True))
