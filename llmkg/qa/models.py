"""The models that a graph's questions need, each loaded when first used."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from llmkg.llm.encoder import Encoder, SentenceEncoder
from llmkg.llm.indifferent import IndifferentModel
from llmkg.llm.protocol import LanguageModel
from llmkg.progress import Progress, silent
from llmkg.settings import DEFAULT_MODEL, Settings

if TYPE_CHECKING:
    from llmkg.llm.served.model import ServedModel

# Graphs that are open together share a model's gigabytes.
_loaded = WeakValueDictionary[tuple[str, str, str], LanguageModel]()
_encoders = WeakValueDictionary[None, Encoder]()


@dataclass(frozen=True)
class Models:
    settings: Settings
    given: LanguageModel | None = None
    progress: Progress = silent

    @cached_property
    def language(self) -> LanguageModel:
        if self.settings.no_llm:
            return IndifferentModel()
        return self.given or (self.served() if self.settings.base_url else self._local())

    @cached_property
    def encoder(self) -> Encoder:
        return _encoders.get(None) or _encoders.setdefault(None, SentenceEncoder(self.progress))

    def served(self) -> ServedModel:
        from llmkg.llm.served.connect import connect

        settings = self.settings
        return connect(
            settings.base_url,
            settings.model,
            api_key=os.environ.get("LLMKG_API_KEY", ""),
            tokenizer=settings.tokenizer,
            timeout=settings.timeout,
            progress=self.progress,
        )

    def _local(self) -> LanguageModel:
        key = (self.settings.model or DEFAULT_MODEL, self.settings.dtype, self.settings.device)
        if (model := _loaded.get(key)) is None:
            self.progress("Starting PyTorch")
            from llmkg.llm.local import LocalModel

            model = _loaded[key] = LocalModel(*key, self.progress)
        return model
