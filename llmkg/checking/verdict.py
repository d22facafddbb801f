"""What checking a fact gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from llmkg.completion.results import Reason
from llmkg.graph.facts import Fact, fact_json
from llmkg.llm.protocol import Usage


@dataclass(frozen=True, slots=True)
class Verdict:
    fact: Fact
    probability: float  # That the claim is true, if it was as likely true as false beforehand.
    evidence: tuple[Reason, ...]  # For the fact, and against it.
    known: bool = False  # The graph has the fact.
    negated: bool = False  # The claim denies it.
    signals: Mapping[str, float] = field(default_factory=dict)  # What each adds to its log-odds.
    kopa: float | None = None  # The adapter's own score, where it was asked.
    notes: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)

    @property
    def verdict(self) -> bool:
        return self.probability > 0.5

    def given(self, negated: bool, usage: Usage) -> "Verdict":
        chance = 1 - self.probability if negated else self.probability
        return replace(self, probability=chance, negated=negated, usage=usage)

    def to_json(self) -> dict[str, Any]:
        return {
            "fact": fact_json(self.fact),
            "probability": round(self.probability, 6),
            "verdict": self.verdict,
            "known": self.known,
            "negated": self.negated,
            "evidence": [reason.to_json() for reason in self.evidence],
            "signals": {name: round(gain, 3) for name, gain in self.signals.items()},
            "kopa": self.kopa and round(self.kopa, 6),
            "notes": self.notes,
            "usage": self.usage.to_json(),
        }
