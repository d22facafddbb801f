"""How near a question's words are to a graph's relations, by the text encoder."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from llmkg.folders import digest, replacing
from llmkg.graph.facts import Relation
from llmkg.llm.encoder import ENCODER, Encoder
from llmkg.qa.linking.english import FUNCTION

UNRELATED = 0.3  # The similarity that any two words may have.
_SHARING = re.compile(
    r"\b(same|shar\w+|also|else|together|alongside|fellow|peers?|colleagues?|co-\w+|\w{4,}mates?)\b"
)
_COUNTING = re.compile(r"\b(many|much|number|count|total|size|big|large)\b|#")
Vector = NDArray[np.float32]


class Lexicon:
    """The vectors of a graph's relations, kept in the workspace."""

    def __init__(self, relations: Sequence[Relation], encoder: Encoder, folder: Path) -> None:
        self.encoder = encoder
        self._ids = [relation.id for relation in relations]
        labels = [relation.label.removeprefix("has ") for relation in relations]
        self._folder = folder
        self._vectors = self.kept(labels)
        self._kinds: dict[str, Vector] = {}

    def kept(self, texts: Sequence[str]) -> Vector:
        """Encode texts that the next process will need too."""
        path = self._folder / f"{digest(ENCODER, texts)}.npy"
        try:
            vectors: Vector = np.load(path)
        except (OSError, ValueError, EOFError):
            vectors = self.encoder.encode(texts)
            with suppress(OSError), replacing(path) as draft, draft.open("wb") as file:
                np.save(file, vectors)
        return vectors

    def compare(self, question: str) -> "Affinity":
        words = re.findall(r"[^\W\d_]{2,}", question.lower())
        words = [word for word in words if word not in FUNCTION]
        vectors = self.encoder.encode([question, *words])
        # With no word to go by, the question as a whole stands in for one.
        each = vectors[1:] if len(vectors) > 1 else vectors
        whole = self._vectors @ vectors[0]
        return Affinity(
            self,
            words or [question],
            each,
            dict(zip(self._ids, self._vectors @ each.T, strict=True)),
            dict(zip(self._ids, (whole - whole.max()).tolist(), strict=True)),
            bool(_SHARING.search(question.lower())),
            bool(_COUNTING.search(question.lower())),
        )

    def kinds(self, kinds: Sequence[str]) -> list[Vector]:
        if new := [kind for kind in kinds if kind not in self._kinds]:
            self._kinds |= zip(new, self.encoder.encode(new), strict=True)
        return [self._kinds[kind] for kind in kinds]


@dataclass(frozen=True, slots=True)
class Affinity:
    lexicon: Lexicon
    texts: Sequence[str]
    words: Vector
    by_word: dict[str, Vector]  # Each relation's similarity to each word.
    closeness: dict[str, float]  # To the whole question, with the nearest relation at 0.
    shares: bool  # It has a word for having something in common.
    counts: bool  # It has a word that could ask for a count.

    def of_kinds(self, kinds: Sequence[str]) -> dict[str, Vector]:
        vectors = self.lexicon.kinds(kinds)
        return {kind: self.words @ vector for kind, vector in zip(kinds, vectors, strict=True)}

    def promise(self, relations: Iterable[str]) -> float:
        """Rate a path by its relations alone, before anything else is known of it."""
        distinct = sorted(set(relations))
        closeness = sum(self.closeness[relation] for relation in distinct)
        return covered([self.by_word[relation] for relation in distinct]) + closeness


def covered(similarities: Sequence[Vector]) -> float:
    """Measure how much of the question some texts account for, each word counting once."""
    return float(np.maximum(np.max(similarities, axis=0) - UNRELATED, 0).sum())
