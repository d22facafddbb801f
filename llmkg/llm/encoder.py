"""Texts as vectors, to tell cheaply which relations a question is about."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from llmkg.llm.hub import model_folder, quietly
from llmkg.progress import Progress, silent

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Encoder(Protocol):
    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Give a row of unit length for each text."""


class SentenceEncoder:
    """The search's weights are fitted to this model's similarities."""

    def __init__(self, progress: Progress = silent) -> None:
        folder = model_folder(ENCODER, progress)
        progress("Loading the text encoder")
        from sentence_transformers import SentenceTransformer

        with quietly():
            self._model = SentenceTransformer(str(folder), device="cpu")

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = self._model.encode(
            list(texts), normalize_embeddings=True, show_progress_bar=False
        )
        return np.asarray(vectors, np.float32)
