"""What all served models share, however their options are scored."""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Literal

from llmkg.errors import ModelError
from llmkg.llm.protocol import Choice, Prompt, Usage
from llmkg.llm.served.client import Client
from llmkg.llm.served.faults import RefusedError
from llmkg.llm.tokens import PlainTokenizer

Kind = Literal["vLLM", "llama.cpp", "Ollama", "OpenAI-style"]
Scoring = Literal["exact", "top log-probabilities", "constrained choice"]

ASSUMED_CONTEXT = 8192  # Tokens, where a server does not say.
BYTES_A_TOKEN = 3  # English has about four, so this errs towards a prompt that fits.
PROBE = Prompt((), "Monday, Tuesday, Wednesday,")
DAYS = Choice([" Thursday", " Friday"])


@dataclass(frozen=True, slots=True)
class Server:
    """One model on one server."""

    client: Client
    kind: Kind
    model: str
    context: int | None
    source: str = ""  # The name or folder that vLLM read the base model from.
    adapters: tuple[str, ...] = ()  # Those that it listed for that model.


@dataclass(frozen=True, slots=True)
class Abilities:
    """What a server was seen to do."""

    server: Kind
    model: str
    scoring: Scoring
    context: int | None  # None where the server does not say.
    prefix_cache: bool
    structured_output: bool
    adapters: bool
    prompt_embeddings: bool

    @property
    def remedies(self) -> dict[str, str]:
        """Give a line of advice for each field that falls short, by the field's name."""
        have = {each.name: getattr(self, each.name) for each in fields(self)}
        have["scoring"] = self.scoring == "exact"
        advice = _ELSEWHERE | {"vLLM": _ON_VLLM, "Ollama": _ON_OLLAMA}.get(self.server, {})
        return {name: line for name, line in advice.items() if not have[name]}


_ELSEWHERE = {
    "scoring": "Scores are approximate here. Serve the model with vLLM for exact ones.",
    "context": f"The server does not tell its context, so {ASSUMED_CONTEXT:,} tokens are assumed.",
    "prefix_cache": "No cache hit was reported. Turn on the server's prompt cache, if it has one.",
    "structured_output": "Only the tog presets need it. Serve the model with vLLM to have it.",
    "adapters": "Serve the model with vLLM to use adapters.",
    "prompt_embeddings": "Serve the model with vLLM to use prompt embeddings.",
}
_ON_OLLAMA = {
    "prefix_cache": "Ollama reports no hits. Set OLLAMA_NUM_PARALLEL=4, so that it keeps 4 prompts."
}
_ON_VLLM = {
    "scoring": "Name the model's tokenizer with --tokenizer. If that is done, upgrade vLLM.",
    "prefix_cache": "Start vLLM with --enable-prefix-caching --enable-prompt-tokens-details.",
    "structured_output": "Only the tog presets need it. Give --tokenizer, or upgrade vLLM.",
    "adapters": "Needs exact scores, --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1.",
    "prompt_embeddings": "Needs exact scores and --enable-prompt-embeds.",
}


class ServedModel(ABC):
    """A `LanguageModel` on a server. Threads may share one, and their calls overlap."""

    scoring: Scoring

    def __init__(self, server: Server, tokenizer: PlainTokenizer | None) -> None:
        self._server, self._client, self._tokenizer = server, server.client, tokenizer
        self.name = f"{server.client.address.hide(server.model)} at {server.client.address}"
        self.context = server.context or ASSUMED_CONTEXT

    def __repr__(self) -> str:
        return f"<{self.name}: {self.scoring}>"

    @property
    def usage(self) -> Usage:
        return self._client.meter.usage

    def count_tokens(self, text: str) -> int:
        if self._tokenizer:
            return len(self._tokenizer.encode(text))
        return math.ceil(len(text.encode()) / BYTES_A_TOKEN)

    def choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        with self._client.meter.call():
            return self._choose(prompt, choices)

    def generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        with self._client.meter.call():
            return self._generate(prompt, pattern, max_tokens)

    def probe(self) -> None:
        """Raise a `RefusedError` unless the server can be used in this way."""
        self._choose(PROBE, [DAYS])

    def abilities(self) -> Abilities:
        """Try each ability, with a few small requests that change nothing on the server."""
        server = self._server
        return Abilities(
            server.kind,
            self._client.address.hide(server.model),
            self.scoring,
            server.context,
            self._caches(),
            self._constrains(),
            self._loads_adapters(),
            self.takes_embeddings(),
        )

    @abstractmethod
    def _choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]: ...

    @abstractmethod
    def _generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str: ...

    def _caches(self) -> bool:
        """Send a new prompt twice, and see whether the second costs less."""
        # Hosted APIs cache nothing under 1,024 tokens, and vLLM only whole blocks of up to 128.
        filler = " and" * min(
            1100 if self._server.kind == "OpenAI-style" else 300, self.context // 3
        )
        prompt = Prompt((f"{secrets.token_hex(4)}{filler}\n",), PROBE.text)

        def cost() -> int:
            before = self.usage.tokens
            self._choose(prompt, [DAYS])
            return self.usage.tokens - before

        return 0.9 * cost() > cost()

    def _constrains(self) -> bool:
        return False

    def _loads_adapters(self) -> bool:
        return False

    def takes_embeddings(self) -> bool:
        return False

    def _unusable(self, what: str) -> ModelError:
        return RefusedError(f"{self.name} {what}. Try another model, or another server.")


def refusal(request: Callable[[], object]) -> RefusedError | None:
    """Tell why a server does not take a request. An outage is still an error."""
    try:
        request()
    except RefusedError as error:
        return error
    return None
