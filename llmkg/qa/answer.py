"""What asking gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from llmkg.graph.facts import Fact, Node, fact_json, node_json
from llmkg.graph.plan import Plan
from llmkg.graph.protocol import Cell
from llmkg.llm.protocol import Usage

Status = Literal["answered", "not_found", "ambiguous"]
_LISTED = 10  # Names in a line of text.


@dataclass(frozen=True, slots=True)
class Link:
    """A node that some text of the question was taken for."""

    text: str
    node: Node
    how: str  # "exact", "normalised", "alias", "id", "typo", "partial" or "meaning".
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
    columns: tuple[str, ...] = ()  # For a table, the headings of what each answer comes with...
    rows: tuple[tuple[Cell, ...], ...] = ()  # ...and those cells, for each of `answers`.
    sentence: str | None = None  # On request.
    predicted: tuple[Fact, ...] = ()  # Facts that the graph lacks, on which all the answers rest.
    meant: str = ""  # The question in full, where it follows on from another.
    program: Plan | None = field(default=None, repr=False)  # The plan itself.
    before: "Answer | None" = field(default=None, repr=False)  # What its pronoun refers to.

    def to_json(self) -> dict[str, Any]:
        """Give the object that `llmkg ask --json` prints."""
        mark = {"predicted": True} if self.predicted else {}
        return {
            "question": self.question,
            "status": self.status,
            "answers": [node_json(node) | mark for node in self.answers],
            "predicted": [fact_json(fact) for fact in self.predicted],
            "value": self.value,
            "columns": list(self.columns),
            "rows": [[_cell(cell) for cell in row] for row in self.rows],
            "sentence": self.sentence,
            "confidence": round(self.confidence, 4),
            "plan": self.plan,
            "cypher": self.cypher,
            "evidence": [fact_json(fact) for fact in self.evidence],
            "evidence_truncated": self.evidence_truncated,
            "linked": [
                {"text": link.text, **node_json(link.node), "how": link.how, "about": link.about}
                for link in self.linked
            ],
            "reason": self.reason,
            "suggestions": list(self.suggestions),
            "usage": self.usage.to_json(),
        }


def cell_text(cell: Cell) -> str:
    if isinstance(cell, tuple):
        return listed([node.label for node in cell])
    if isinstance(cell, float):
        return f"{cell:,.2f}" if abs(cell) >= 1 else f"{cell:.3g}"
    return (
        "none"
        if cell is None
        else ("no", "yes")[cell]
        if isinstance(cell, bool)
        else f"{cell:,}"
        if cell > 9999
        else str(cell)
    )


def listed(labels: Sequence[str]) -> str:
    rest = len(labels) - _LISTED
    *others, last = [*labels[:_LISTED], f"{rest:,} more"] if rest > 0 else labels or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def _cell(cell: Cell) -> object:
    return [node_json(node) for node in cell] if isinstance(cell, tuple) else cell
