"""Scores from a server that continues plain text, and tells only its likeliest next tokens."""

import math
import string
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import regex

from llmkg.llm.forks import Forks
from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.served.client import PARALLEL, Json
from llmkg.llm.served.model import PROBE, ServedModel
from llmkg.llm.served.replies import computed_tokens, likeliest, log_probability
from llmkg.llm.served.text import defused

TOP = 20  # The most that vLLM and Ollama give.
TELLING = 3  # Characters. A shorter token starts too many other words to stand for one.
UNLISTED = math.log(0.1)  # A token that is not listed, against the most that it could have.
UNSEEN = math.log(0.01)  # Stands for the last token listed, where none is.
_WORD = regex.compile(r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[\p{P}\p{S}]+|\s+|.")

Top = dict[str, float]


class CompletionsModel(ServedModel):
    """Words stand in for the tokens, which only the server knows."""

    scoring = "top log-probabilities"

    def probe(self) -> None:
        [top] = self._next([PROBE.text])
        # A reply to a chat turn starts with no space.
        if not max(top, key=top.__getitem__, default="").startswith(" "):
            raise self._unusable("does not continue a text as it is")

    def _choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        forks, shared = Forks(_words, prompt.text, choices), defused("".join(prompt.shared))
        found = {before: dict.fromkeys(words, 0.0) for before, words in forks.wanted.items()}
        # The words still to follow at each fork, by how much of them has been read.
        pending = {(before, ""): sorted(words) for before, words in forks.wanted.items()}
        while pending:
            tops = self._next([shared + "".join(before) + read for before, read in pending])
            deeper = defaultdict(list)
            for ((before, read), words), listed in zip(pending.items(), tops, strict=True):
                top = _by_word(listed)
                tokens = [_opening(word[len(read) :], top) for word in words]
                for word, token in zip(words, tokens, strict=True):
                    found[before][word] += top[token] if token else _unlisted(listed)
                    unclear = len(token.strip()) < TELLING or tokens.count(token) > 1
                    if token and unclear and read + token != word:
                        deeper[before, read + token].append(word)
            pending = deeper
        return forks.scores(found)

    def _generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        wanted, text = regex.compile(pattern), ""
        for _ in range(max_tokens):
            if wanted.fullmatch(text):
                break
            [top] = self._next([defused(str(prompt) + text)])
            # Where no listed token fits, a single character that does moves the text on.
            pieces = [*sorted(top, key=lambda token: -top[token]), *pattern, *string.printable]
            fitting = (p for p in pieces if p and wanted.fullmatch(text + p, partial=True))
            if not (piece := next(fitting, "")):
                break
            text += piece
        return text

    def _next(self, texts: Sequence[str]) -> list[Top]:
        """Give the likeliest tokens after each text, with their log-probabilities."""
        # llama.cpp has no limit. It caches by slot, so requests at once would each read it all.
        top, parallel = (100, 1) if self._server.kind == "llama.cpp" else (TOP, PARALLEL)
        body = {"model": self._server.model, "max_tokens": 1, "temperature": 0, "logprobs": top}
        bodies = [body | {"prompt": text} for text in texts]
        return self._client.ask_all("completions", _read, bodies, parallel)


class OllamaModel(CompletionsModel):
    """Ollama's /v1 wraps every text in a chat turn, and silently cuts a long one."""

    def _next(self, texts: Sequence[str]) -> list[Top]:
        body = {
            "model": self._server.model,
            "raw": True,
            "stream": False,
            "truncate": False,
            "shift": False,
            "logprobs": True,
            "top_logprobs": TOP,
            "options": {"num_predict": 1, "temperature": 0},
        }

        def read(_: Json, reply: Json) -> tuple[Top, int]:
            if not reply["done"]:
                raise ValueError("cut short")
            return _first(reply.get("logprobs")), int(reply.get("prompt_eval_count", 0))

        bodies = [body | {"prompt": text} for text in texts]
        return self._client.ask_all("/api/generate", read, bodies, parallel=1)


def _read(_: Json, reply: Json) -> tuple[Top, int]:
    scores = reply["choices"][0]["logprobs"]
    if not scores or "content" in scores:  # llama.cpp answers in the form of the chat API.
        top = _first(scores and scores["content"])
    else:
        top = {token: log_probability(each) for token, each in scores["top_logprobs"][0].items()}
    return top, computed_tokens(reply)


def _first(positions: list[Json] | None) -> Top:
    """Nothing is listed where the best token ends the text, or is half a character."""
    return likeliest(positions[0]) if positions else {}


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(defused(text)))


def _by_word(top: Top) -> Top:
    """Many tokenizers join line breaks to the punctuation before them, which words do not."""
    chances: Top = defaultdict(float)
    for token, score in top.items():
        chances[token.rstrip("\n") or token] += math.exp(score)
    return {token: math.log(chance) for token, chance in chances.items() if chance}


def _opening(word: str, tokens: Iterable[str]) -> str:
    """Give the longest of the tokens that a word starts with, as a tokenizer would pick."""
    return max(filter(word.startswith, tokens), key=len, default="")


def _unlisted(top: Mapping[str, float]) -> float:
    left = max(1 - sum(map(math.exp, top.values())), 1e-9)
    return min(*top.values() or [UNSEEN], math.log(left)) + UNLISTED
