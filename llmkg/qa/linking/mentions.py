"""What linking finds in a question."""

from dataclasses import dataclass
from typing import Literal

from llmkg.graph.facts import Term
from llmkg.graph.plan import Nodes

How = Literal["exact", "normalised", "alias", "id", "typo", "partial", "meaning", "earlier"]


@dataclass(frozen=True, slots=True)
class Match:
    """A node that some text may name."""

    term: Term
    name: str  # The stored name that matched.
    how: How
    score: float  # On a log scale: 0 for a perfect match, else negative.


@dataclass(frozen=True, slots=True)
class Mention:
    """A span of the question, with every node that it may name, best first."""

    start: int
    end: int
    text: str
    matches: tuple[Match, ...]
    score: float  # Like log-odds that the question is about this name; 0 for an aside.
    nodes: Nodes | None = None  # An earlier answer, of which the matches are only examples.

    @property
    def span(self) -> range:
        return range(self.start, self.end)


@dataclass(frozen=True, slots=True)
class Linking:
    """The names in a question. Mentions that overlap are alternatives."""

    mentions: tuple[Mention, ...] = ()  # Best first.
    unknown: tuple[str, ...] = ()  # Text that looks like a name, but that the graph lacks.
    suggestions: tuple[str, ...] = ()  # Stored names near to those, nearest first.
    asides: tuple[Mention, ...] = ()  # Other words that spell a name, maybe by chance.
    among: Mention | None = None  # An earlier answer, which the question only narrows.
