"""Beam search over sequences of words, with one call to the model for each step."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Generic, NamedTuple, TypeVar

from llmkg.llm.protocol import ANY_OTHER, Choice, LanguageModel, Prompt

_AHEAD = 3  # Likely words that one step may run through.
_AGREED = -1.5
_SETTLED = 3  # Patience runs out so many times faster once something is finished.
Words = tuple[str, ...]
T = TypeVar("T")


class Option(NamedTuple, Generic[T]):
    """Words that end in a meaning, or in a function that lists what may follow them."""

    words: Words
    prior: float
    then: T | Callable[[], Iterable[Option[T]]]


@dataclass(frozen=True)
class Said(Generic[T]):
    """Some words so far, with what is left of the options that start so."""

    options: Sequence[Option[T]]
    words: Words = ()
    scores: tuple[float, ...] = ()  # The model's log-probability at each step.

    @cached_property
    def prior(self) -> float:
        return max(option.prior for option in self.options)

    @property
    def rank(self) -> float:
        return sum(self.scores) + self.prior

    @cached_property
    def meaning(self) -> T | None:
        words, _, then = max(self.options, key=lambda option: option.prior)
        return None if words or callable(then) else then

    @cached_property
    def longer(self) -> list[Said[T]]:
        """List the ways to go on by one word."""
        by_word: dict[str, list[Option[T]]] = {}
        for words, prior, then in _opened(self.options):
            by_word.setdefault(words[0], []).append(Option(words[1:], prior, then))
        return [Said(options, (*self.words, word)) for word, options in by_word.items()]


Fork = Callable[[Said[T]], tuple[Choice, list[Said[T]]]]
"""Gives the next choice to put to the model, and where each of its options leads."""


@dataclass(frozen=True, slots=True)
class Bounds:
    width: int
    margin: float  # A sequence this far behind the best is not extended.
    patience: int = 0  # Steps for which one that fell behind may be taken up again.
    outlook: float = 0.0  # What an unfinished one is expected still to lose.
    floor: float = -math.inf  # The rank below which all are given up.


def beam_search(
    model: LanguageModel,
    prompt: Prompt,
    options: Sequence[Option[T]],
    fork: Fork[T],
    bounds: Bounds,
) -> list[Said[T]]:
    """Give the whole sequences that the beam reached.

    A partial sequence is ranked by its probability so far, plus the best prior that it can reach.
    """
    beam, waiting, finished = [Said(options)], list[Said[T]](), list[Said[T]]()
    patience = bounds.patience
    while beam := [said for said in beam if said.longer]:
        choices, ways = zip(*map(fork, beam), strict=True)
        for said, own, scores in zip(beam, ways, model.choose(prompt, choices), strict=True):
            for way, score in zip(own, scores, strict=True):
                scored = Said(way.options, way.words, (*said.scores, score))
                (waiting if scored.meaning is None else finished).append(scored)
        waiting.sort(key=lambda said: said.rank)
        beam, best = [], max([bounds.floor, *(said.rank + bounds.outlook for said in finished)])
        while waiting and len(beam) < bounds.width and waiting[-1].rank > best - bounds.margin:
            if (said := waiting.pop()).longer:
                beam.append(said)
                best = max(best, said.rank)
        if (patience := patience - (_SETTLED if finished else 1)) < 0:
            waiting = []
    return finished


def dictated(options: Sequence[Option[T]], text: str) -> Said[T] | None:
    """Find the sequence that spells a text."""
    ways = [Said(options)]
    while ways:
        if (said := ways.pop()).meaning is not None:
            return said
        ways += [way for way in said.longer if text.startswith("".join(way.words))]
    return None


def word_by_word(rivals: Callable[[Words], Sequence[str]]) -> Fork[T]:
    """Weigh each word against the others that the model could say at that point."""

    def fork(said: Said[T]) -> tuple[Choice, list[Said[T]]]:
        options = [way.words[-1] for way in said.longer]
        others = sorted({*rivals(said.words)} - {*options})
        return Choice(options, "".join(said.words), others), said.longer

    return fork


def running_on(likely: Callable[[Words], bool]) -> Fork[T]:
    """Weigh each word against any other text, and take several words in one step.

    A few more tokens cost less than another call. So a step runs on through the words that leave no
    choice and, while the model agrees, through those that are `likely`.
    """

    def fork(said: Said[T]) -> tuple[Choice, list[Said[T]]]:
        known, ways = len(said.words), said.longer
        ahead = _AHEAD * (not said.scores or said.scores[-1] > _AGREED)
        while True:
            texts = ["".join(way.words[known:]) for way in ways]
            # No option may be the start of another.
            short = {a for a, b in pairwise(sorted({*texts})) if b.startswith(a)}
            opened = [
                text in short
                or (
                    way.meaning is None
                    and (not ways[1:] or (ahead > 0 and likely(way.words)))
                    and bool(way.longer)
                )
                for way, text in zip(ways, texts, strict=True)
            ]
            if not any(opened):
                break
            ahead -= bool(ways[1:])
            ways = [
                new
                for way, on in zip(ways, opened, strict=True)
                for new in (way.longer if on else [way])
            ]
        starts = {start for way in ways for start in accumulate(way.words[known:-1], initial="")}
        return Choice(texts, "".join(said.words), sorted(s + ANY_OTHER for s in starts)), ways

    return fork


def _opened(options: Iterable[Option[T]], prior: float = 0.0) -> Iterator[Option[T]]:
    for words, own, then in options:
        if words:
            yield Option(words, prior + own, then)
        elif callable(then):
            yield from _opened(then(), prior + own)
