"""A model that is loaded only once something has to be asked of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from llmkg.llm.meter import Meter
from llmkg.llm.protocol import Choice, LanguageModel, Prompt, Usage, generate_each


class DeferredModel:
    def __init__(self, load: Callable[[], LanguageModel], name: str = "") -> None:
        """`name` is the model's, where that is known without it."""
        self._load, self._name, self._meter = load, name, Meter()

    @property
    def name(self) -> str:
        return self._name or self._model.name

    @property
    def context(self) -> int:
        return self._model.context

    @property
    def usage(self) -> Usage:
        return self._meter.usage

    def count_tokens(self, text: str) -> int:
        return self._model.count_tokens(text)

    def choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        with self._metered() as model:
            return model.choose(prompt, choices)

    def generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        return self.generate_each([prompt], pattern, max_tokens)[0]

    def generate_each(
        self, prompts: Sequence[Prompt], pattern: str, max_tokens: int, variety: float = 0.0
    ) -> list[str]:
        with self._metered() as model:
            return generate_each(model, prompts, pattern, max_tokens, variety)

    @cached_property
    def _model(self) -> LanguageModel:
        return self._load()

    @contextmanager
    def _metered(self) -> Iterator[LanguageModel]:
        before, own = self._model.usage, self.usage
        yield self._model
        after = self._model.usage
        calls, tokens = after.calls - before.calls, after.tokens - before.tokens
        self._meter.usage = Usage(own.calls + calls, own.tokens + tokens)
