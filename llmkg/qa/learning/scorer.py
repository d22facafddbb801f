"""Give a chain's probability from a question's words alone, in well under a millisecond.

One softmax picks the chain's shape, and another each of its links.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from llmkg.qa.learning.lessons import Chain, Link
from llmkg.qa.linking.english import FUNCTION, stem

UNSEEN = -12.0  # The log-probability of a link or a shape that no example had.
_BEAM = 4
Shape = tuple[int, bool, bool]


@dataclass(frozen=True)
class Softmax:
    features: Sequence[str]
    classes: Sequence[Any]
    weights: NDArray[np.float32]  # A row for each feature.

    def scores(self, features: Iterable[str]) -> dict[Any, float]:
        rows = [self._rows[name] for name in features if name in self._rows]
        logits = self.weights[rows].sum(0)
        return dict(zip(self.classes, (logits - np.logaddexp.reduce(logits)).tolist(), strict=True))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.features)}


@dataclass(frozen=True)
class Scorer:
    shapes: Softmax
    links: Softmax
    calibration: Sequence[float] = ()  # The slope and the bias of its log-odds, once it has won.

    def score(self, wording: str, chain: Chain) -> float:
        total = self.shapes.scores(shape_features(wording)).get(shape_of(chain), UNSEEN)
        for features, link in link_rows(wording, chain):
            total += self.links.scores(features).get(link, UNSEEN)
        return total

    def best(self, wording: str) -> tuple[Chain, float]:
        found = []
        shapes = self.shapes.scores(shape_features(wording))
        for length, others, count in sorted(shapes, key=shapes.__getitem__)[-_BEAM:]:
            beam: list[tuple[float, tuple[Link, ...]]] = [(shapes[length, others, count], ())]
            for _ in range(length):
                longer = [
                    (score + more, (*links, link))
                    for score, links in beam
                    for link, more in self.links.scores(
                        link_features(wording, links, length)
                    ).items()
                ]
                beam = sorted(longer, key=lambda item: item[0])[-_BEAM:]
            found.append((Chain(beam[-1][1], others, count), beam[-1][0]))
        return max(found, key=lambda item: item[1])

    def familiarity(self, wording: str) -> float:
        """Give the share of a question's telling words that some example had."""
        words = [stem(word) for word in wording.split() if word not in FUNCTION]
        return sum(word in self.shapes._rows for word in words) / len(words)

    def dump(self) -> bytes:
        heads = (self.shapes, self.links)
        told = json.dumps([[(head.features, head.classes) for head in heads], self.calibration])
        arrays: dict[str, NDArray[Any]] = {"shapes": heads[0].weights, "links": heads[1].weights}
        return save(arrays | {"names": np.frombuffer(told.encode(), np.uint8)})

    @classmethod
    def parse(cls, content: bytes) -> Scorer:
        arrays = load(content)
        (shapes, links), calibration = json.loads(arrays["names"].tobytes())
        return cls(
            Softmax(shapes[0], [*map(tuple, shapes[1])], arrays["shapes"]),
            Softmax(links[0], [Link(*link) for link in links[1]], arrays["links"]),
            calibration,
        )


def shape_of(chain: Chain) -> Shape:
    return len(chain.links), chain.others, chain.count


def shape_features(wording: str) -> list[str]:
    words = wording.split()
    joins = sum(word in ("of", "s") for word in words)
    return ["", *_grams(words), f"{joins} joins", f"{len(_outwards(words))} words"]


def link_rows(wording: str, chain: Chain) -> Iterator[tuple[list[str], Link]]:
    for place, link in enumerate(chain.links):
        yield link_features(wording, chain.links[:place], len(chain.links)), link


def link_features(wording: str, before: Sequence[Link], length: int) -> list[str]:
    words, place = wording.split(), len(before)
    roles = [
        "any",
        f"{place} of {length}",
        *["first"] * (not place),
        *["last"] * (place == length - 1),
    ]
    outwards = _outwards(words)
    # Whatever its place, a link is mostly named as far from the name, or from the end, as it lies.
    aligned = [*outwards[place : place + 1], *outwards[::-1][length - 1 - place :][:1]]
    return [
        "",
        f"after {tuple(before[-1]) if before else None}",
        f"after {tuple(before[-1]) if before else None} at {place} of {length}",
        *(f"{role}: {gram}" for role in roles for gram in _grams(words)),
        *(f"{side}: {word}" for side, word in zip(("in", "out"), aligned, strict=False)),
        *(f"own: {word}" for word in aligned * 2),
    ]


def _grams(words: Sequence[str]) -> list[str]:
    stems = [stem(word) for word in words]
    return [*dict.fromkeys([*stems, *map(" ".join, pairwise(["^", *stems, "$"]))])]


def _outwards(words: Sequence[str]) -> list[str]:
    """List the telling words from the name outwards: "the [third] of X's [first]'s [second]"."""
    at = words.index("x") if "x" in words else 0
    return [stem(word) for word in (*words[at + 1 :], *words[:at][::-1]) if word not in FUNCTION]
