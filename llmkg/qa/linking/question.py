"""A question as words, each with its evidence of belonging to a name. Evidence is in nats."""

import math
import re
from dataclasses import dataclass

from llmkg.qa.linking.english import FUNCTION, MINOR, WORDING, stem
from llmkg.qa.linking.index import NameIndex
from llmkg.qa.linking.text import WORD, fold, is_unspaced

RARE = 7.0
"""The rarity of a word that is not in the English word list."""
QUOTED = re.compile(r"(?<!\w)['\u2018](?!s\b)(\S.*?)['\u2019](?!\w)|[\"“«「《`](.+?)[\"”»」》`]")


@dataclass(frozen=True, slots=True)
class Word:
    start: int
    end: int
    folded: str
    gap: str  # What stands between this word and the one before.
    capital: bool  # It has a capital that neither the sentence nor Title Case explains.
    rarity: float
    generic: bool  # It belongs to the wording of questions about this graph.
    inflects: bool  # It is a common noun or a verb.

    @property
    def weight(self) -> float:
        return (min(self.rarity, 1.0) if self.generic else self.rarity) + 5.5 * self.capital


class Question:
    def __init__(self, text: str, index: NameIndex) -> None:
        self.text = text
        found = list(WORD.finditer(text))
        has_case = _has_case([word[0] for word in found])
        self.words: list[Word] = []
        for word in found:
            typed, folded = word[0], fold(word[0])
            gap = text[self.words[-1].end if self.words else 0 : word.start()]
            opens = not self.words or (folded in FUNCTION and gap.strip() in (".", "?", "!"))
            capital = has_case and typed != "I" and any(map(str.isupper, typed[opens:]))
            inflects = index.inflects(folded)
            rarity, generic = _rarity(folded, index), _is_generic(folded, index)
            self.words.append(Word(*word.span(), folded, gap, capital, rarity, generic, inflects))
        self.has_capitals = any(word.capital for word in self.words)
        self.quoted = [
            span for quote in QUOTED.finditer(text) if (span := self._words_within(*quote.span()))
        ]

    def bounds(self, span: range) -> tuple[int, int]:
        """Turn a range of words into offsets of characters."""
        return self.words[span[0]].start, self.words[span[-1]].end

    def typed(self, span: range) -> str:
        start, end = self.bounds(span)
        return self.text[start:end]

    def folded(self, position: int) -> str:
        """Give a word, or nothing beyond either end of the question."""
        return self.words[position].folded if 0 <= position < len(self.words) else ""

    def _words_within(self, start: int, end: int) -> range:
        inside = [place for place, word in enumerate(self.words) if start <= word.start < end]
        return range(inside[0], inside[-1] + 1) if inside else range(0)


def _has_case(typed: list[str]) -> bool:
    """Whether capitals mark names here, as they do not in Title Case or in upper case."""
    major = [word for word in typed if word not in MINOR]
    return len(major) <= 2 or any(word.islower() for word in major)


def _rarity(word: str, index: NameIndex) -> float:
    if word in FUNCTION:
        return 0.5
    if is_unspaced(word):
        return 2.5
    if len(word) == 1 or word.isdigit():
        return min(1.5 + len(word), 5.5)
    if not (rank := index.rank(word)):
        return RARE
    rarity = max(math.log(rank) - 4.0, 1.0)
    return max(rarity, 5.0) if word in index.favoured else rarity


def _is_generic(word: str, index: NameIndex) -> bool:
    if word in WORDING or (root := stem(word)) in index.schema:
        return True
    # A compound, as "shareholder" is of "holds".
    return any(
        root[cut:] in index.schema and index.inflects(root[:cut]) for cut in range(4, len(root) - 3)
    )
