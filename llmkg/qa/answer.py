"""What asking gives back."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from llmkg.graph.facts import Fact, Node, Value
from llmkg.llm.protocol import Usage

Status = Literal["answered", "not_found", "ambiguous"]


@dataclass(frozen=True, slots=True)
class Link:
    """A node that some text of the question was taken for."""

    text: str
    node: Node
    how: str  # "exact", "normalised", "alias", "id", "typo" or "partial".
    about: str = ""  # What tells it from its namesakes.


@dataclass(frozen=True, slots=True)
class Answer:
    """What the graph supports. Nothing in it comes from a model's memory."""

    question: str
    status: Status
    answers: tuple[Node, ...] = ()  # All of them, best first. For a count, what was counted.
    value: int | float | bool | None = None
    confidence: float = 0.0  # That the plan is what the question asks.
    plan: str | None = None
    cypher: str | None = None
    evidence: tuple[Fact, ...] = ()
    evidence_truncated: bool = False  # `answers` is complete even when this is true.
    linked: tuple[Link, ...] = ()  # When ambiguous, the namesakes to choose from.
    reason: str | None = None  # Why there is no answer.
    suggestions: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)

    def to_json(self) -> dict[str, Any]:
        """Give the object that `llmkg ask --json` prints."""
        return {
            "question": self.question,
            "status": self.status,
            "answers": [_node(node) for node in self.answers],
            "value": self.value,
            "confidence": round(self.confidence, 4),
            "plan": self.plan,
            "cypher": self.cypher,
            "evidence": [_fact(fact) for fact in self.evidence],
            "evidence_truncated": self.evidence_truncated,
            "linked": [
                {"text": link.text, **_node(link.node), "how": link.how, "about": link.about}
                for link in self.linked
            ],
            "reason": self.reason,
            "suggestions": list(self.suggestions),
            "usage": asdict(self.usage) | {"seconds": round(self.usage.seconds, 4)},
        }


def _node(node: Node) -> dict[str, str]:
    fields = {"id": node.id, "label": node.label}
    if isinstance(node, Value):
        fields["datatype"] = node.datatype
        if node.language:
            fields["language"] = node.language
    return fields


def _fact(fact: Fact) -> dict[str, Any]:
    qualifiers = [
        {"name": name, "value": term.text if isinstance(term, Value) else term}
        for name, term in fact.qualifiers
    ]
    optional = {
        "time": asdict(fact.time) if fact.time else None,
        "confidence": fact.confidence,
        "qualifiers": qualifiers or None,
        "source": fact.source or None,
    }
    given = {name: value for name, value in optional.items() if value is not None}
    return {"head": _node(fact.head), "relation": fact.relation, "tail": _node(fact.tail), **given}
