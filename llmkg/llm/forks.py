"""Find the points at which a choice's options part, which are all that a model has to score."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

from llmkg.llm.protocol import Choice

Token = TypeVar("Token")
_LAST_WORD = re.compile(r".*\S(?= \w)", re.DOTALL)


class Forks(Generic[Token]):
    """The forks of some choices that follow one text."""

    def __init__(
        self, encode: Callable[[str], tuple[Token, ...]], text: str, choices: Sequence[Choice]
    ) -> None:
        self._routes = [_routes(encode, text + choice.lead, choice) for choice in choices]
        # For the tokens up to each fork, those that the options go on with.
        self.wanted: dict[tuple[Token, ...], set[Token]] = {}
        for before, token in (fork for each in self._routes for route in each for fork in route):
            self.wanted.setdefault(before, set()).add(token)

    @property
    def length(self) -> int:
        """The most tokens that a model has to read and predict."""
        return max((len(before) + 1 for before in self.wanted), default=0)

    def scores(self, found: Mapping[tuple[Token, ...], Mapping[Token, float]]) -> list[list[float]]:
        """Add up for each option the log-probabilities that were found for `wanted`."""
        return [
            [sum((found[before][token] for before, token in route), 0.0) for route in routes]
            for routes in self._routes
        ]


def _routes(
    encode: Callable[[str], tuple[Token, ...]], text: str, choice: Choice
) -> list[list[tuple[tuple[Token, ...], Token]]]:
    """List for each option the tokens after which it parts from the rest, with its own next."""
    # An option can change the tokens of the last word alone, so only that is encoded again.
    whole, last = encode(text), text[found.end() if (found := _LAST_WORD.match(text)) else 0 :]
    start = encode(last)
    head = whole[: len(whole) - len(start)]
    if head + start != whole:
        head, last, start = (), text, whole
    paths = [encode(last + end) for end in (*choice.options, *choice.rivals)]
    # The last token before an option may merge with its first.
    first = len(start) - any(path[: len(start)] != start for path in paths)
    ahead: dict[tuple[Token, ...], set[Token]] = defaultdict(set)
    for path in paths:
        for place in range(first, len(path)):
            ahead[path[first:place]].add(path[place])
    return [
        [
            (head + path[:place], path[place])
            for place in range(first, len(path))
            if len(ahead[path[first:place]]) > 1 or len(paths) == 1
        ]
        for path in paths[: len(choice.options)]
    ]
