"""Find out what a server is, and pick the best way to use it."""

import math
from collections.abc import Iterator
from contextlib import suppress

from llmkg.errors import InputError, ModelError
from llmkg.llm.hub import tokenizer_folder
from llmkg.llm.served.address import Address
from llmkg.llm.served.chat import MANNERS, ChatModel
from llmkg.llm.served.client import Client
from llmkg.llm.served.completions import CompletionsModel, OllamaModel
from llmkg.llm.served.faults import RefusedError
from llmkg.llm.served.listing import Listed, find
from llmkg.llm.served.model import ServedModel, refusal
from llmkg.llm.served.vllm import VllmModel
from llmkg.llm.tokens import PlainTokenizer
from llmkg.progress import Progress, silent


def connect(
    base_url: str,
    model: str = "",
    *,
    adapter: str = "",
    api_key: str = "",
    tokenizer: str = "",
    timeout: float = 60.0,
    progress: Progress = silent,
) -> ServedModel:
    """Give a server's model, or with no name its only one. A few small requests try it first."""
    if not 0 < timeout < math.inf:
        raise InputError(f"--timeout is a number of seconds above 0, not {timeout}.")
    client = Client(Address(base_url, api_key), timeout)
    progress(f"Connecting to {client.address}")
    listed = find(client, model, adapter)
    given = _tokenizer(tokenizer, progress) if tokenizer else None
    errors = []
    for candidate in _candidates(listed, given, progress):
        if not (error := refusal(candidate.probe)):
            return candidate
        errors.append(error)
    raise listed.unknown or errors[-1]


def _candidates(
    listed: Listed, given: PlainTokenizer | None, progress: Progress
) -> Iterator[ServedModel]:
    """List the ways to use a server, the best first."""
    server = listed.server
    if server.kind == "vLLM":
        if exact := _exact(listed, given, progress):
            yield exact
        progress("Scores will be approximate. For the reason, run: llmkg doctor")
    yield (OllamaModel if server.kind == "Ollama" else CompletionsModel)(server, given)
    yield from (ChatModel(server, given, manner) for manner in MANNERS)


def _exact(listed: Listed, given: PlainTokenizer | None, progress: Progress) -> VllmModel | None:
    try:
        tokenizer = given or _tokenizer(listed.server.source, progress)
    except (InputError, ModelError):
        return None  # The server may have read its model from a folder of its own.
    model = VllmModel(listed.server, tokenizer, listed.adapter)
    with suppress(RefusedError):
        if model.shares_tokens():
            return model
        if given:
            raise InputError(f"--tokenizer is not the tokenizer of {model.name}.")
    return None


def _tokenizer(name: str, progress: Progress) -> PlainTokenizer:
    try:
        return PlainTokenizer(tokenizer_folder(name, progress))
    except ValueError as error:
        raise InputError(str(error)) from error
