"""A text that a local model is writing under a pattern."""

from collections import Counter
from collections.abc import Iterator

import regex
from torch import Tensor

from llmkg.llm.tokens import PlainTokenizer

_WORD = regex.compile(r" (?!the$)\w{3,}")  # Shorter ones hold a sentence together.


class Draft:
    def __init__(
        self, tokenizer: PlainTokenizer, opening: tuple[int, ...], pattern: str, variety: float
    ) -> None:
        self.text, self._variety = "", variety
        self._used = Counter[int]()  # The words of this line.
        self._tokenizer, self._wanted = tokenizer, regex.compile(pattern)
        self._tokens = [*opening[-1:]]  # A token's text depends on whether one comes before it.
        self._known = len(tokenizer.decode(self._tokens))
        # A rare character takes several tokens, which only make sense together.
        rare = [each for each in sorted({*pattern}) if not each.isascii()]
        self._spellings = [tokenizer.encode(gap + each) for each in rare for gap in ("", " ")]

    def goes_on(self, max_tokens: int) -> bool:
        return len(self._tokens) <= max_tokens and not self._wanted.fullmatch(self.text)

    def extend(self, scores: Tensor) -> tuple[int, ...]:
        """Add the likeliest tokens that fit the pattern and give them, or none if none do."""
        scores = scores.clone()
        for token, uses in self._used.items():
            scores[token] -= self._variety * uses
        for token in _best_first(scores):
            for piece in ((token,), *(each for each in self._spellings if each[0] == token)):
                longer = self._tokenizer.decode([*self._tokens, *piece])[self._known :]
                if longer != self.text and self._wanted.fullmatch(longer, partial=True):
                    self._note(token, longer[len(self.text) :])
                    self._tokens, self.text = [*self._tokens, *piece], longer
                    return piece
        return ()

    def _note(self, token: int, text: str) -> None:
        if "\n" in text:
            self._used.clear()
        elif _WORD.fullmatch(text):
            self._used[token] += 1


def _best_first(scores: Tensor) -> Iterator[int]:
    yield int(scores.argmax())  # It mostly fits, which spares sorting the vocabulary.
    yield from scores.argsort(descending=True).tolist()
