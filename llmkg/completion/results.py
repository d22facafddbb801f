"""What training and completing give back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import polars as pl

from llmkg.completion.kopa.card import Validation
from llmkg.graph.batch import Batch, frame_of
from llmkg.graph.facts import Fact, Node, fact_json, node_json, triple_in
from llmkg.llm.protocol import Usage

For = Literal["rule", "similar", "known", "accepted", "earlier", "between", "active"]
Against = Literal[
    "rival", "exception", "constraint", "reversed", "role", "outlier", "refuted", "shared"
]
_FOR = get_args(For)


@dataclass(frozen=True, slots=True)
class Reason:
    """For a fact or against it. docs/checking.md and forecasting.md list the kinds."""

    kind: For | Against
    facts: tuple[Fact, ...]  # Known ones: those that meet a rule's body, or that are at odds.
    text: str = ""
    id: str = ""  # Of a rule, or another item of the queue.
    support: int = 0  # It held for so many...
    pairs: int = 0  # ...of so many cases like this one.

    @property
    def supports(self) -> bool:
        return self.kind in _FOR

    def to_json(self) -> dict[str, Any]:
        own = {name: text for name, text in (("id", self.id), ("text", self.text)) if text}
        counts = {"support": self.support, "pairs": self.pairs} if self.pairs else {}
        facts = [*map(fact_json, self.facts)]
        return {"kind": self.kind, "supports": self.supports, **own, **counts, "facts": facts}


@dataclass(frozen=True, slots=True)
class Candidate:
    node: Node
    fact: Fact  # What the graph would gain.
    score: float  # It orders the candidates of one result.
    probability: float  # That it is a missing answer of its query, if that has any.
    evidence: tuple[Reason, ...] = ()
    signals: Mapping[str, float] = field(default_factory=dict)  # Each one's share in the score.

    @property
    def id(self) -> str:
        return self.node.id

    @property
    def label(self) -> str:
        return self.node.label

    def to_json(self) -> dict[str, Any]:
        return {
            **node_json(self.node),
            "fact": fact_json(self.fact),
            "score": round(self.score, 6),
            "probability": round(self.probability, 6),
            "evidence": [reason.to_json() for reason in self.evidence],
            "signals": {name: round(share, 3) for name, share in self.signals.items()},
        }


@dataclass(frozen=True, slots=True)
class Completion:
    candidates: tuple[Candidate, ...]  # Best first. The graph has none of their facts.
    stale: bool = False  # The graph has changed since the model was trained.
    calibrated: bool = True  # Otherwise a probability is the confidence of the best rule.
    usage: Usage = field(default_factory=Usage)

    def to_json(self) -> dict[str, Any]:
        return {
            "candidates": [candidate.to_json() for candidate in self.candidates],
            "stale": self.stale,
            "calibrated": self.calibrated,
            "usage": self.usage.to_json(),
        }


@dataclass(frozen=True, slots=True)
class Trained:
    facts: int
    held_out: int  # Facts that fitted the ranker. With too few there is none, and this is 0.
    signals: tuple[str, ...]
    rules: int
    mrr: float | None  # On the held-out facts.
    recall: float | None  # The share of those that the shortlists held.
    language_weight: float | None  # None where no language model was tried.
    finished: bool  # Otherwise the time ran out, and another run goes on.
    seconds: float
    accuracy: float | None = None  # Of `check`, on held-out facts and as many false ones.
    adapter: str | None = None  # The folder of the one that was tuned...
    kopa: Validation | None = None  # ...and how it did.
    task: str = "complete"  # Or "forecast".
    forecast: "Trained | None" = None  # Where it has trained for both.


def surest(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Keep one candidate for each fact. Its two queries may give it different probabilities."""
    best: dict[Fact, Candidate] = {}
    for each in candidates:
        best[each.fact] = max(best.get(each.fact, each), each, key=lambda own: own.probability)
    return [*best.values()]


def as_batch(candidates: Iterable[Candidate]) -> Batch:
    """Give predicted facts with their probabilities as confidences, and marked by their source."""
    each = surest(candidates)
    chances = pl.Series([round(own.probability, 4) for own in each], dtype=pl.Float64)
    facts = frame_of(triple_in(own.fact) for own in each)
    return Batch(facts.with_columns(confidence=chances, source=pl.lit("predicted")))
