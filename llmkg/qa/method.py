"""What a way of searching has to give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from llmkg.graph.plan import Plan, Start
from llmkg.qa.linking.mentions import Match

PLACEHOLDER = "X"


@dataclass(frozen=True, slots=True)
class Topic:
    """A question, cut around the name that it is about."""

    before: str
    name: str
    after: str
    matches: Sequence[Match]  # Best first.

    @property
    def question(self) -> str:
        return self.before + self.name + self.after

    @property
    def masked(self) -> str:
        """The question without the name, whose words could only mislead."""
        return self.before + PLACEHOLDER + self.after


@dataclass(frozen=True, slots=True)
class Found:
    plan: Callable[[Start], Plan]  # From whichever namesake.
    confidence: float
    trusted: bool = True  # Otherwise it is only the nearest reading, and gives no answer.


class Method(Protocol):
    def find(self, topic: Topic) -> Found | None:
        """Give the plan that the question asks for, or None if the graph offers none."""
