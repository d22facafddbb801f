"""What training and completing give back."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import polars as pl

from llmkg.graph.batch import FACTS, Batch
from llmkg.graph.facts import Fact, Node, Value, fact_json, node_json
from llmkg.llm.protocol import Usage


@dataclass(frozen=True, slots=True)
class Reason:
    """A rule that fired, with the facts that meet its body, or a known fact like the candidate."""

    kind: Literal["rule", "similar"]
    facts: tuple[Fact, ...]
    text: str = ""
    id: str = ""
    support: int = 0  # The rule was right for so many...
    pairs: int = 0  # ...of the pairs that it proposed for queries like this one.

    def to_json(self) -> dict[str, Any]:
        rule = {"id": self.id, "text": self.text, "support": self.support, "pairs": self.pairs}
        facts = [*map(fact_json, self.facts)]
        return {"kind": self.kind, **(rule if self.kind == "rule" else {}), "facts": facts}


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
            "usage": asdict(self.usage) | {"seconds": round(self.usage.seconds, 4)},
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


def surest(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Keep one candidate for each fact. Its two queries may give it different probabilities."""
    best: dict[Fact, Candidate] = {}
    for each in candidates:
        best[each.fact] = max(best.get(each.fact, each), each, key=lambda own: own.probability)
    return [*best.values()]


def as_batch(candidates: Iterable[Candidate]) -> Batch:
    """Give predicted facts with their probabilities as confidences, and marked by their source."""
    rows = [
        (
            fact.head.id,
            fact.relation,
            fact.tail.id,
            *typed,
            None,
            None,
            round(each.probability, 4),
            None,
            "predicted",
        )
        for each in surest(candidates)
        for fact, tail in [(each.fact, each.fact.tail)]
        for typed in [
            (tail.datatype, tail.language or None) if isinstance(tail, Value) else (None, None)
        ]
    ]
    return Batch(pl.DataFrame(rows, FACTS, orient="row"))
