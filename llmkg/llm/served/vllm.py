"""Exact scores from vLLM, which is sent the very tokens that a local model would read."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import regex

from llmkg.errors import InputError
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


class VllmModel(ServedModel):
    """It uses completions alone: on chat, some mixes of embeddings and options kill the engine."""

    scoring = "exact"
    _tokenizer: PlainTokenizer

    def __init__(
        self, server: Server, tokenizer: PlainTokenizer, adapted: bool, turns: Turns | None = None
    ) -> None:
        super().__init__(server, tokenizer)
        self._adapted, self._turns = adapted, turns or Turns()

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
        error = refusal(lambda: self._client.send("load_lora_adapter", body))
        if error and "already been loaded" not in str(error):
            raise RefusedError(
                f"Cannot load the adapter {folder}. {error} vLLM has to see that folder, and needs "
                "--enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1."
            )
        return VllmModel(replace(self._server, model=name), self._tokenizer, True, self._turns)

    def choose_after(
        self, prefix: Tensor, table: Tensor, prompt: Prompt, choices: Sequence[Choice]
    ) -> list[list[float]]:
        """Score options as `choose` does, with rows of embeddings before the prompt's first token.

        The server takes the whole prompt as embeddings, so `table` is the model's input embeddings.
        """
        import torch

        if prefix.ndim != 2 or prefix.shape[1:] != table.shape[1:]:
            shape = list(prefix.shape)
            raise InputError(f"A prefix has the shape [tokens, {table.shape[-1]}], not {shape}.")

        def embedded(tokens: Tokens) -> str:
            rows = torch.cat([prefix.to(table), table[list(tokens)]])
            torch.save(rows.detach().cpu(), saved := BytesIO())
            return b64encode(saved.getvalue()).decode()

        with self._client.meter.call():
            return self._score(
                prompt, choices, lambda batch: {"prompt_embeds": [*map(embedded, batch)]}, prefix
            )

    def _choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        return self._score(prompt, choices, lambda batch: {"prompt": batch})

    def _score(
        self,
        prompt: Prompt,
        choices: Sequence[Choice],
        field: Callable[[list[Tokens]], Json],
        prefix: Tensor | tuple[()] = (),
    ) -> list[list[float]]:
        shared, forks = self._shared(prompt), Forks(self._tokenizer.encode, prompt.text, choices)
        check_length(len(prefix) + len(shared) + forks.length, self.context)
        batches = [*_batches(forks.wanted)]
        bodies = [
            field([shared + before for before in befores])
            | {"logprobs": 1, "logprob_token_ids": ids, "return_tokens_as_token_ids": True}
            for befores, ids in batches
        ]
        found: dict[Tokens, dict[int, float]] = {before: {} for before in forks.wanted}
        for (befores, _), rows in zip(batches, self._complete(_scores, bodies), strict=True):
            for before, row in zip(befores, rows, strict=True):
                found[before] |= row
        return forks.scores(found)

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

    def _takes_embeddings(self) -> bool:
        # A real tensor would need PyTorch, so the reason for refusing a false one has to tell.
        body = {"model": self._server.model, "prompt_embeds": b64encode(b"probe").decode()}
        error = refusal(lambda: self._client.send("completions", body))
        return "prompt_embeds" in str(error) and "--enable-prompt-embeds" not in str(error)


def _batches(wanted: Mapping[Tokens, set[int]]) -> Iterator[tuple[list[Tokens], list[int]]]:
    """Pack forks into few requests. All the prompts of one are asked about the same ids."""
    befores: list[Tokens] = []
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
