"""What an adapter learns from, in the very tokens with which `choose` scores it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from llmkg.llm.forks import Forks
from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.tokens import PlainTokenizer


@dataclass(frozen=True, slots=True)
class Pair:
    """The loss is on the continuation alone."""

    prompt: Prompt
    continuation: str
    key: tuple[int, ...] = ()  # From which a prefix, if there is one, makes its vectors.


@dataclass(frozen=True, slots=True)
class Encoded:
    shared: tuple[int, ...]
    given: tuple[int, ...]
    wanted: tuple[int, ...]
    key: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.shared) + len(self.given) + len(self.wanted)


def encoded(tokenizer: PlainTokenizer, pair: Pair) -> Encoded:
    if not (pair.prompt.text and pair.continuation):
        raise ValueError("A pair needs a prompt with some text of its own, and a continuation.")
    # With a single option, every token is a fork.
    forks = Forks(tokenizer.encode, pair.prompt.text, [Choice([pair.continuation])]).wanted
    shared = tuple(chain(*tokenizer.shared(pair.prompt.shared)))
    return Encoded(shared, next(iter(forks)), tuple(chain(*forks.values())), pair.key)


def packs(pairs: Sequence[Encoded], tokens: int) -> Iterator[list[Encoded]]:
    """Group pairs into passes. Those of one pass read their shared tokens once, and need no pad."""
    pack: list[Encoded] = []
    size = 0
    for pair in sorted(pairs, key=lambda pair: pair.shared):
        own = len(pair) - len(pair.shared)
        if pack and (size + own > max(tokens, len(pair.shared)) or pair.shared != pack[0].shared):
            yield pack
            pack, size = [], 0
        pack.append(pair)
        size += own
    if pack:
        yield pack
