"""Give verdicts on facts that a graph lacks."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from llmkg.checking.objections import Objections
from llmkg.checking.verdict import Verdict
from llmkg.compiled import in_threads
from llmkg.completion.calibration import Doubles
from llmkg.completion.kopa.adapter import Kopa
from llmkg.completion.results import Reason
from llmkg.completion.signal import Pairs, by_relation
from llmkg.completion.vectors import vectors_among
from llmkg.graph.numbered import Ints
from llmkg.llm.protocol import Usage
from llmkg.rules.walking import Floats


@dataclass(frozen=True)
class Examiner:
    objections: Objections
    kopa: Kopa | None = None
    is_alone: bool = False  # The adapter's score replaces the ranker's.
    caveats: tuple[str, ...] = ()  # Notes for every verdict.

    @property
    def usage(self) -> Usage:
        return self.kopa.judge.model.usage if self.kopa else Usage()

    def verdicts(self, facts: Ints) -> list[Verdict]:
        ranking = self.objections.reasons.ranking
        checker, graph, groups = ranking.model.checker, ranking.graph, by_relation(facts)

        def examined(rows: NDArray[np.intp]) -> tuple[Floats, list[str], list[tuple[Reason, ...]]]:
            """One group's evidence, which is mostly Python, overlaps another's arithmetic."""
            return *ranking.weighed(facts[rows]), self.evidence(facts[rows])

        _ = graph.edges  # Or each thread would build its own.
        tables, (owners, *_), found = zip(*in_threads(examined, groups), strict=True)
        places, evidence = np.concatenate(groups).argsort(), [*chain.from_iterable(found)]
        features = np.concatenate(tables)[places]
        assert checker
        own, names = checker.odds(features, facts[:, 1]), [*dict.fromkeys(owners)]
        gains = float(checker.scale) * checker.gains(features, owners, checker.mean.numpy())
        odds, gaps = own, np.full(len(facts), np.nan)
        if self.kopa:
            odds = self.kopa.joined(own, gaps := self.kopa.judge(facts), self.is_alone)
            gains, names = np.c_[gains, odds - own], [*names, "kopa"]
        chances: Doubles = np.minimum(expit(odds), self.objections.ceilings(facts))
        columns = (
            facts.tolist(),
            chances.tolist(),
            [evidence[place] for place in places.tolist()],
            gains.tolist(),
            gaps.tolist(),
        )
        return [
            Verdict(
                graph.fact(*fact),
                chance,
                reasons,
                signals=dict(zip(names, gained, strict=True)),
                kopa=None if np.isnan(gap) else gap,
                notes=self._notes(fact, bool(self.kopa and np.isnan(gap))),
            )
            for fact, chance, reasons, gained, gap in zip(*columns, strict=True)
        ]

    def evidence(self, facts: Ints) -> list[tuple[Reason, ...]]:
        """The graph may have these facts. None is then evidence for itself."""
        found: list[tuple[Reason, ...]] = [()] * len(facts)
        for rows in by_relation(facts):
            pairs = Pairs.of(facts[rows])
            both = zip(self.objections.reasons(pairs), self.objections(pairs), strict=True)
            for row, (speaking_for, against) in zip(rows.tolist(), both, strict=True):
                at_odds = [reason.facts for reason in against]
                found[row] = (
                    *(own for own in speaking_for if own.facts not in at_odds or own.id),
                    *against,
                )
        return found

    def _notes(self, fact: list[int], is_unasked: bool) -> tuple[str, ...]:
        ranking = self.objections.reasons.ranking
        vectors, labels = vectors_among(ranking.signals), ranking.graph.labels
        new = [labels[node] for node in fact[::2] if vectors and not vectors.learned[node]]
        notes = [f"{label} has no embedding, so the other signals judged." for label in new]
        notes += [
            f"{labels[n]} has no facts."
            for n in fact[::2]
            if not (ranking.graph.degrees[n] or ranking.graph.amounts[n])
        ]
        notes += ["The adapter lacks an embedding for this, and was not asked."] * is_unasked
        return *notes, *self.caveats
