"""The control: a model with no opinion, which leaves every choice to the other signals."""

from collections.abc import Sequence

from llmkg.errors import InputError
from llmkg.llm.protocol import Choice, Prompt, Usage


class IndifferentModel:
    name = "none"
    context = 1 << 30
    usage = Usage()

    def count_tokens(self, text: str) -> int:
        return 0

    def choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        return [[0.0] * len(choice.options) for choice in choices]

    def generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        raise InputError("This preset needs a language model. Leave out --no-llm.")
