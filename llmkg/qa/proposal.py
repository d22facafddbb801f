"""A plan that a search puts forward for a question, before it is run."""

from collections.abc import Sequence
from dataclasses import dataclass

from llmkg.graph.plan import Plan
from llmkg.qa.linking.mentions import Match

MAX_NAMESAKES = 20  # Tried, and listed when a name is ambiguous.
NO_PLAN = "No plan over the graph's relations clearly matches the question."


@dataclass(frozen=True, slots=True)
class Naming:
    """Some text of the question, and the nodes that it may mean."""

    text: str
    matches: Sequence[Match]  # The plan uses the first.
    plans: Sequence[Plan] = ()  # With each of the others in its place.


@dataclass(frozen=True, slots=True)
class Proposal:
    plan: Plan | None = None
    confidence: float = 0.0
    namings: Sequence[Naming] = ()
    doubt: str = ""  # Why it gives no answer.
    columns: tuple[str, ...] = ()  # The headings of a table.
    conditions: Sequence[range] = ()  # Words that look like conditions, and that it leaves out.
