"""What a way of searching has to give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llmkg.graph.plan import Nodes, Plan
from llmkg.qa.linking.mentions import Match

PLACEHOLDER = "X"
TAUGHT = 0.99  # The confidence in a wording that an example had.


@dataclass(frozen=True, slots=True)
class Topic:
    """A question, cut around the name that it is about."""

    before: str
    name: str
    after: str
    matches: Sequence[Match]  # Best first.
    nodes: Nodes | None = None  # An earlier answer, of which the matches are only examples.

    @classmethod
    def cut(
        cls, question: str, span: range, matches: Sequence[Match], nodes: Nodes | None = None
    ) -> "Topic":
        start, end = span.start, span.stop
        return cls(question[:start], question[start:end], question[end:], matches, nodes)

    @property
    def span(self) -> range:
        return range(len(self.before), len(self.before) + len(self.name))

    @property
    def question(self) -> str:
        return self.before + self.name + self.after

    @property
    def masked(self) -> str:
        """The question without the name, whose words could only mislead."""
        return self.before + PLACEHOLDER + self.after


@dataclass(frozen=True, slots=True)
class Found:
    plan: Callable[[Nodes], Plan]  # From whichever namesake.
    confidence: float
    trusted: bool = True  # Otherwise it is only the nearest reading, and gives no answer.
    said: str = ""  # In words. Those of the question that it has too are accounted for.


Find = Callable[[Topic], Found | None]
"""Gives the plan that a question asks for, or None if it has none to offer."""
