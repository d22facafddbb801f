"""The seam between the tasks and wherever a language model runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from torch import Tensor

ANY_OTHER = "\x01"  # A rival that makes the model's wish for other words count.


@dataclass(frozen=True, slots=True)
class Prompt:
    """Plain text for a model to continue. Nothing in it is ever read as a special token."""

    shared: tuple[str, ...]  # Parts that many prompts start with, the most widely shared first.
    text: str

    def __str__(self) -> str:
        return "".join([*self.shared, self.text])


@dataclass(frozen=True, slots=True)
class Choice:
    """Texts that could follow a prompt and then `lead`. None may be the start of another."""

    options: Sequence[str]
    lead: str = ""
    rivals: Sequence[str] = ()  # Texts to tell the options from, whose own scores are not needed.


@dataclass(frozen=True, slots=True)
class Usage:
    calls: int = 0
    tokens: int = 0  # Those that the model had to compute, so not those that it had cached.
    seconds: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls, self.tokens + other.tokens, self.seconds + other.seconds
        )

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls - other.calls, self.tokens - other.tokens, self.seconds - other.seconds
        )

    def to_json(self) -> dict[str, float]:
        return {"calls": self.calls, "tokens": self.tokens, "seconds": round(self.seconds, 4)}

    def __truediv__(self, count: int) -> "Usage":
        """Give one result's share. A call that served several counts for each."""
        return Usage(-(-self.calls // count), self.tokens // count, self.seconds / count)


class LanguageModel(Protocol):
    @property
    def name(self) -> str:
        """What its verdicts are filed under."""

    @property
    def context(self) -> int:
        """The most tokens that a prompt and its continuation may have."""

    @property
    def usage(self) -> Usage:
        """The totals of the calling thread so far."""

    def count_tokens(self, text: str) -> int: ...

    def choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        """Give each option's log-probability, for all the choices in one call.

        It sums the next-token scores, over the whole vocabulary, at the points where an option
        parts from the others. What the options of a choice leave of 1 is "none of these".
        """

    def generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        """Give the greedy continuation that matches a regular expression, or starts to."""


@runtime_checkable
class Batching(Protocol):
    """A model for which several texts together cost little more than one."""

    def generate_each(
        self, prompts: Sequence[Prompt], pattern: str, max_tokens: int, variety: float = 0.0
    ) -> list[str]:
        """Do as `generate` does, for prompts that have the same shared parts.

        A word loses `variety` of its log-probability for each use that it has had in its line.
        """


class Prefixing(Protocol):
    """A model that reads vectors as well as tokens."""

    @property
    def usage(self) -> Usage: ...

    def choose_after(
        self, prefixes: "Tensor", prompts: Sequence[Prompt], choice: Choice
    ) -> list[list[float]]:
        """Do as `choose` does, for one choice after prompts that have the same shared parts.

        Each prompt has its rows of `prefixes` between those parts and its own text.
        """


def generate_each(
    model: LanguageModel,
    prompts: Sequence[Prompt],
    pattern: str,
    max_tokens: int,
    variety: float = 0.0,
) -> list[str]:
    """A model that cannot batch writes the texts one by one, with only its own variety."""
    if prompts and isinstance(model, Batching):
        return model.generate_each(prompts, pattern, max_tokens, variety)
    return [model.generate(prompt, pattern, max_tokens) for prompt in prompts]
