"""Exact scores from vLLM, which is sent the very tokens that a local model would read."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from io import BytesIO
from itertools import chain, starmap
from pathlib import Path
from typing import TYPE_CHECKING

import regex

from llmkg.llm.adapter import adapter_name
from llmkg.llm.forks import Forks
from llmkg.llm.limits import check_length
from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.served.client import Json, T
from llmkg.llm.served.faults import RefusedError
from llmkg.llm.served.model import PROBE, ServedModel, Server, refusal
from llmkg.llm.served.replies import computed_tokens, log_probability
from llmkg.llm.served.turns import Turns
from llmkg.llm.tokens import PlainTokenizer

if TYPE_CHECKING:
    from torch import Tensor

MOST_IDS = 128  # That one request may ask about.
MOST_PROMPTS = 32  # In one request.
_SAMPLE = 'Which films did Zoë O\'Neil ("directed by") make in 1987?\nMeaning: 東京'

Tokens = tuple[int, ...]
Fork = tuple[int, Tokens]
"""A prompt's number, and its own tokens up to the fork."""


class VllmModel(ServedModel):
    """It uses completions alone: on chat, some mixes of embeddings and options kill the engine."""

    scoring = "exact"
    _tokenizer: PlainTokenizer
    _embed: Callable[[Tensor], Tensor]

    def __init__(
        self, server: Server, tokenizer: PlainTokenizer, adapted: bool, turns: Turns | None = None
    ) -> None:
        super().__init__(server, tokenizer)
        self._adapted, self._turns = adapted, turns or Turns()

    @property
    def names(self) -> tuple[str, str]:
        """What it is served as, and what it was read from."""
        return self._server.model, self._server.source

    def shares_tokens(self) -> bool:
        """Tell whether the server splits a text as our tokenizer does."""

        def read(_: Json, reply: Json) -> tuple[Tokens, int]:
            return tuple(reply["choices"][0]["prompt_token_ids"]), 0

        # After a line break, as a SentencePiece tokenizer gives the first word a space.
        [theirs] = self._complete(read, [{"prompt": f"A\n{_SAMPLE}", "return_token_ids": True}])
        ours = self._tokenizer.encode(_SAMPLE)
        return theirs[-len(ours) :] == ours

    def with_adapter(self, folder: str | Path, *, server_path: str = "") -> VllmModel:
        """Give this model with a LoRA adapter, which the server finds at `server_path` if given."""
        # Changed weights under an old name would be answered from the old prefix cache.
        name = adapter_name(Path(folder))
        body = {"lora_name": name, "lora_path": server_path or str(Path(folder).resolve())}
        is_loaded = name in self._server.adapters
        error = None if is_loaded else refusal(lambda: self._client.send("load_lora_adapter", body))
        if error and "already been loaded" not in str(error):
            raise RefusedError(
                f"Cannot load the adapter {folder}. {error} vLLM has to see that folder, and needs "
                "--enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1. Or copy the folder there, "
                f"and start it with --lora-modules {name}=FOLDER."
            )
        return VllmModel(replace(self._server, model=name), self._tokenizer, True, self._turns)

    def with_embeddings(self, layer: Callable[[Tensor], Tensor]) -> VllmModel:
        """The server takes vectors only for a whole prompt, so `layer` has to embed its tokens."""
        able = copy(self)
        able._embed = layer
        return able

    def choose_after(
        self, prefixes: Tensor, prompts: Sequence[Prompt], choice: Choice
    ) -> list[list[float]]:
        import torch

        shared = self._shared(prompts[0])
        forks = [Forks(self._tokenizer.encode, prompt.text, [choice]) for prompt in prompts]
        longest = max(own.length for own in forks)
        check_length(len(shared) + prefixes.shape[1] + longest, self.context)

        @torch.no_grad()
        def embedded(number: int, own: Tokens) -> str:
            rows, prefix = self._embed(torch.tensor(shared + own)).float(), prefixes[number]
            whole = torch.cat([rows[: len(shared)], prefix.to(rows), rows[len(shared) :]])
            torch.save(whole, saved := BytesIO())
            return b64encode(saved.getvalue()).decode()

        with self._client.meter.call():
            found = self._score(forks, lambda some: {"prompt_embeds": [*starmap(embedded, some)]})
        return [scores for [scores] in found]

    def _score(
        self, forks: Sequence[Forks[int]], sent: Callable[[Sequence[Fork]], Json]
    ) -> list[list[list[float]]]:
        """Score the forks of some prompts. `sent` gives a request's prompts for some of them."""
        wanted = {(n, fork): ids for n, own in enumerate(forks) for fork, ids in own.wanted.items()}
        batches = [*_batches(wanted)]
        options = {"logprobs": 1, "return_tokens_as_token_ids": True}
        bodies = [sent(some) | options | {"logprob_token_ids": ids} for some, ids in batches]
        found = [{before: dict[int, float]() for before in own.wanted} for own in forks]
        for (some, _), rows in zip(batches, self._complete(_scores, bodies), strict=True):
            for (number, before), row in zip(some, rows, strict=True):
                found[number][before] |= row
        return [own.scores(rows) for own, rows in zip(forks, found, strict=True)]

    def _choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        shared, forks = self._shared(prompt), Forks(self._tokenizer.encode, prompt.text, choices)
        check_length(len(shared) + forks.length, self.context)
        return self._score([forks], lambda some: {"prompt": [shared + own for _, own in some]})[0]

    def _generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        tokens = self._shared(prompt) + self._tokenizer.encode(prompt.text)
        check_length(len(tokens) + max_tokens, self.context)

        def read(_: Json, reply: Json) -> tuple[str, int]:
            # The limit may fall inside a character.
            return reply["choices"][0]["text"].rstrip("\ufffd"), computed_tokens(reply)

        body = {"prompt": tokens, "max_tokens": max_tokens, "repetition_penalty": 1.0}
        [text] = self._complete(read, [body | {"structured_outputs": {"regex": pattern}}])
        if not regex.fullmatch(pattern, text, partial=True):
            raise self._unusable("ignored the pattern that its reply had to match")
        return text

    def _complete(self, read: Callable[[Json, Json], tuple[T, int]], bodies: list[Json]) -> list[T]:
        common = {"model": self._server.model, "max_tokens": 1, "temperature": 0}
        # With its adapter slots full, vLLM may give a plain request its neighbour's adapter.
        with self._turns.take(self._adapted):
            return self._client.ask_all("completions", read, [common | body for body in bodies])

    def _shared(self, prompt: Prompt) -> Tokens:
        return tuple(chain(*self._tokenizer.shared(prompt.shared)))

    def _constrains(self) -> bool:
        return not refusal(lambda: self._generate(PROBE, "#[0-9]", 4))

    def _loads_adapters(self) -> bool:
        error = refusal(lambda: self._client.send("load_lora_adapter"))
        return error is not None and error.status == 405  # It is there, and wants a POST.

    def takes_embeddings(self) -> bool:
        # A real tensor would need PyTorch, so the reason for refusing a false one has to tell.
        body = {"model": self._server.model, "prompt_embeds": b64encode(b"probe").decode()}
        error = refusal(lambda: self._client.send("completions", body))
        return "prompt_embeds" in str(error) and "--enable-prompt-embeds" not in str(error)


def _batches(wanted: Mapping[Fork, set[int]]) -> Iterator[tuple[list[Fork], list[int]]]:
    """Pack forks into few requests. All the prompts of one are asked about the same ids."""
    befores: list[Fork] = []
    ids: set[int] = set()
    for before, tokens in wanted.items():
        for first in range(0, len(tokens), MOST_IDS):
            own = set(sorted(tokens)[first : first + MOST_IDS])
            if len(ids | own) > MOST_IDS or len(befores) == MOST_PROMPTS:
                yield befores, sorted(ids)
                befores, ids = [], set()
            befores.append(before)
            ids |= own
    if befores:
        yield befores, sorted(ids)


def _scores(body: Json, reply: Json) -> tuple[list[dict[int, float]], int]:
    tops = {each["index"]: each["logprobs"]["top_logprobs"][0] for each in reply["choices"]}
    return [
        {id: log_probability(tops[index][f"token_id:{id}"]) for id in body["logprob_token_ids"]}
        for index in range(len(body.get("prompt") or body["prompt_embeds"]))
    ], computed_tokens(reply)
