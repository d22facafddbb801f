"""Decide among the readings that the beam reached, and say how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from llmkg.graph.plan import Start, Step
from llmkg.graph.protocol import Graph
from llmkg.llm.asking import Asker
from llmkg.llm.protocol import Choice
from llmkg.qa.presets import PlanSettings
from llmkg.qa.readings import Reading
from llmkg.qa.signals import Signals, probability, weighed

SECOND_LOOKS = 3
SHOWN = 0.5  # From this support by examples, a reading has the direction that they had.
ALIVE = 0.5  # The log-odds that a direction gains by leading somewhere.


@dataclass(frozen=True, slots=True)
class Finalist:
    reading: Reading
    signals: Signals  # Those of its score.
    support: Signals  # Those of its confidence.


@dataclass(frozen=True, slots=True)
class Judge:
    graph: Graph
    asker: Asker
    settings: PlanSettings

    def score(self, finalist: Finalist) -> float:
        return weighed(finalist.signals, self.settings.score)

    def confidence(self, finalist: Finalist) -> float:
        return probability(finalist.support, self.settings.confidence)

    def ranked(self, finalists: Sequence[Finalist]) -> list[Finalist]:
        """Put the best first, and give each its share of the whole."""
        total = float(np.logaddexp.reduce([self.score(finalist) for finalist in finalists]))
        return [
            replace(each, support=each.support | {"share": self.score(each) - total})
            for each in sorted(finalists, key=lambda finalist: -self.score(finalist))
        ]

    def decide(self, question: str, finalists: Sequence[Finalist], start: Start) -> list[Finalist]:
        """Give the leading readings their directions, and look again for as long as in doubt."""
        if self.confidence(finalists[0]) >= self.settings.sure:
            return [self.directed(question, finalists[0], start)]
        floor = self.score(finalists[0]) - self.settings.rivalry
        close = [each for each in finalists[:SECOND_LOOKS] if self.score(each) >= floor]
        best, *rest = self._verified(question, [self.directed(question, c, start) for c in close])
        if self.confidence(best) < self.settings.sure:
            best = self._covered(question, best)
        return [best, *rest]

    def _verified(self, question: str, finalists: Sequence[Finalist]) -> list[Finalist]:
        """Ask whether each reading, put as English, says the same as the question."""
        render = self.asker.prompts.render
        leads = [render("verify", "reading", phrase=each.reading.said) for each in finalists]
        verdicts = self.asker.model.choose(
            self.asker.prompt("verify", question=question),
            [Choice([" same\n", " different\n"], lead) for lead in leads],
        )
        gaps = [{"verified": same - different} for same, different in verdicts]
        return self.ranked(
            [
                Finalist(each.reading, each.signals | gap, each.support | gap)
                for each, gap in zip(finalists, gaps, strict=True)
            ]
        )

    def _covered(self, question: str, finalist: Finalist) -> Finalist:
        """Ask which word of the question the reading leaves out, and weigh "none"."""
        log_odds = self.asker.odds("cover", "none", question=question, phrase=finalist.reading.said)
        return replace(finalist, support=finalist.support | {"covered": log_odds})

    def directed(self, question: str, finalist: Finalist, start: Start) -> Finalist:
        """Ask which way to follow each relation that has one kind of thing at both ends."""
        if finalist.signals.get("learned", 0) > SHOWN:
            return finalist
        reading = finalist.reading
        for place in reading.open_places:
            options, relation = reading.directions(place), reading.hops[place].sense.id
            scores = np.array(self.asker.lettered("direction", options, question=question))
            [steps] = self.graph.next_steps([Reading(reading.hops[:place]).nodes(start)])
            scores += [ALIVE * (Step(relation, way) in steps) for way in (False, True)]
            reading = reading.facing(place, bool(scores.argmax()))
        return replace(finalist, reading=reading)
