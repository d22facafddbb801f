"""Scores from a chat API, which is shown the options as a ballot and answers with a letter."""

import json
import math
import re
from collections.abc import Sequence
from string import ascii_uppercase

import regex

from llmkg.llm.limits import check_length
from llmkg.llm.prompts import Prompts
from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.served.client import Json
from llmkg.llm.served.model import PROBE, ServedModel, Server, refusal
from llmkg.llm.served.replies import computed_tokens, likeliest
from llmkg.llm.served.text import defused, unwrapped
from llmkg.llm.tokens import PlainTokenizer

LETTERS, NONE = ascii_uppercase[:-1], ascii_uppercase[-1]  # Each is one token for any model.
DOUBT = 0.05  # Spread over a ballot. A chat model is too sure, and would drown the other signals.
TRIES = 2  # For a reply that can be read.
_LETTER = re.compile(r"(?:\W*(?i:choice|answer)\W*|\W*)([A-Z])(?:[^\w ].*)?", re.DOTALL)
_SCHEMA = "response_format"  # Each ballot fills in its own.

# Ways to ask, from the most telling to the one that any API takes.
MANNERS: tuple[Json, ...] = (
    {"temperature": 0, "max_tokens": 4, "logprobs": True, "top_logprobs": 20},
    {"temperature": 0, "max_tokens": 4, "logprobs": True, "top_logprobs": 5},
    {"temperature": 0, _SCHEMA: None},
    {_SCHEMA: None},  # Reasoning models refuse a temperature.
    {"temperature": 0},
    {},
)

Ballot = tuple[str, Sequence[str]]  # A text, and what could come next.
Shares = dict[str, float]


class ChatModel(ServedModel):
    def __init__(self, server: Server, tokenizer: PlainTokenizer | None, manner: Json) -> None:
        super().__init__(server, tokenizer)
        self.scoring = "top log-probabilities" if "logprobs" in manner else "constrained choice"
        self._manner, self._prompts = manner, Prompts()

    def _choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        # "None of these" stands for the rivals that are not words.
        ballots = [
            (str(prompt) + each.lead, sorted({*each.options, *filter(_legible, each.rivals)}))
            for each in choices
        ]
        return [
            [math.log(shares[option]) for option in choice.options]
            for choice, shares in zip(choices, self._elect(ballots), strict=True)
        ]

    def _elect(self, ballots: Sequence[Ballot]) -> list[Shares]:
        """Hold heats where there are more options than letters, and then a final."""
        size = len(LETTERS)
        heats = [
            [(text, options[first : first + size]) for first in range(0, len(options), size)]
            for text, options in ballots
        ]
        votes = iter(self._vote([heat for each in heats for heat in each]))
        results = [[next(votes) for _ in each] for each in heats]
        return [self._final(text, each) for (text, _), each in zip(ballots, results, strict=True)]

    def _final(self, text: str, heats: Sequence[Shares]) -> Shares:
        if len(heats) < 2:
            return heats[0] if heats else {}
        winners = [max(heat, key=heat.__getitem__) for heat in heats]
        [final] = self._elect([(text, winners)])
        return {
            option: final[winner] * share / sum(heat.values())
            for winner, heat in zip(winners, heats, strict=True)
            for option, share in heat.items()
        }

    def _vote(self, ballots: Sequence[Ballot], tries: int = TRIES) -> list[Shares]:
        def read(_: Json, reply: Json) -> tuple[Shares, int]:
            return _letters(reply["choices"][0], "logprobs" in self._manner), computed_tokens(reply)

        bodies = [self._body(text, options, tries < TRIES) for text, options in ballots]
        replies = self._client.ask_all("chat/completions", read, bodies)
        results = []
        for (text, options), reply in zip(ballots, replies, strict=True):
            letters = LETTERS[: len(options)]
            if total := sum(reply.get(letter, 0.0) for letter in letters + NONE):
                doubt = DOUBT / (len(options) + 1)
                shares = [(1 - DOUBT) * reply.get(each, 0.0) / total + doubt for each in letters]
                results.append(dict(zip(options, shares, strict=True)))
            elif tries > 1:
                results += self._vote([(text, options)], tries - 1)
            else:
                raise self._unusable("did not answer with the letter of an option")
        return results

    def _body(self, text: str, options: Sequence[str], again: bool) -> Json:
        line = text.rpartition("\n")[2]
        shown = [(letter, line + option) for letter, option in zip(LETTERS, options, strict=False)]
        asked = self._prompts.render("chat", "ballot", options=shown, neither=NONE, again=again)
        body = self._message(text, asked) | self._manner
        return body | _schema(LETTERS[: len(options)] + NONE) if _SCHEMA in body else body

    def _generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        def read(_: Json, reply: Json) -> tuple[str, int]:
            return _answer(reply["choices"][0]), computed_tokens(reply)

        line, quoted = str(prompt).rpartition("\n")[2], json.dumps(pattern, ensure_ascii=False)
        for attempt in range(TRIES):
            asked = self._prompts.render("chat", "continuation", pattern=quoted, again=attempt)
            body = self._message(str(prompt), asked)
            body |= {"temperature": 0} if "temperature" in self._manner else {}
            [reply] = self._client.ask_all("chat/completions", read, [body])
            # A chat reply has lost the white space at its ends, and may repeat the line so far.
            reply = reply.replace("\u200b", "").removeprefix(line).strip()
            for text in (gap + reply + end for gap in ("", " ") for end in ("", "\n")):
                if regex.fullmatch(pattern, text):
                    return text
        raise self._unusable("did not answer in the form that it was asked for")

    def _message(self, text: str, asked: str) -> Json:
        if self._server.context:  # Ollama would drop the start of a longer text without a word.
            check_length(self.count_tokens(text), self.context)
        content = defused(f"{self._prompts.render('chat', 'instructions')}{text}{asked}")
        return {"model": self._server.model, "messages": [{"role": "user", "content": content}]}

    def _constrains(self) -> bool:
        """Ask for a letter under a schema, and see whether JSON comes back."""
        body = self._message(PROBE.text, "") | _schema(LETTERS)

        def read(reply: Json) -> object:
            return json.loads(reply["choices"][0]["message"]["content"])["choice"]

        return not refusal(lambda: self._client.ask("chat/completions", read, body))


def _schema(letters: str) -> Json:
    schema = {
        "type": "object",
        "properties": {"choice": {"type": "string", "enum": [*letters]}},
        "required": ["choice"],
        "additionalProperties": False,
    }
    named = {"name": "ballot", "strict": True, "schema": schema}
    return {_SCHEMA: {"type": "json_schema", "json_schema": named}}


def _answer(choice: Json) -> str:
    return unwrapped(choice["message"]["content"] or "")


def _letters(choice: Json, with_scores: bool) -> Shares:
    """Give the probability of each letter that a reply holds, if any."""
    if not with_scores:
        found = _LETTER.fullmatch(_answer(choice))
        return {found[1]: 1.0} if found else {}
    shares: Shares = {}
    # Bold type or a bracket may come before the letter.
    worded = (each for each in choice["logprobs"]["content"] if re.search(r"\w", each["token"]))
    if (position := next(worded, None)) and "think" not in position["token"]:
        for token, score in likeliest(position).items():
            if found := _LETTER.fullmatch(token):
                shares[found[1]] = shares.get(found[1], 0.0) + math.exp(score)
    return shares


def _legible(text: str) -> bool:
    return text.strip().isprintable()
