"""The models that a graph's tasks need, each loaded when first used."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from llmkg.llm.asking import Asker
from llmkg.llm.deferred import DeferredModel
from llmkg.llm.encoder import Encoder, SentenceEncoder
from llmkg.llm.indifferent import IndifferentModel
from llmkg.llm.prompts import Prompts
from llmkg.llm.protocol import LanguageModel, Prefixing
from llmkg.progress import Progress, silent
from llmkg.settings import DEFAULT_MODEL, Settings

if TYPE_CHECKING:
    from llmkg.llm.local import LocalModel
    from llmkg.llm.served.model import ServedModel

# Graphs that are open together share a model's gigabytes.
_loaded: WeakValueDictionary[tuple[str, str, str, str], LocalModel] = WeakValueDictionary()
_encoders = WeakValueDictionary[None, Encoder]()


@dataclass(frozen=True)
class Models:
    settings: Settings
    given: LanguageModel | None = None
    progress: Progress = silent

    @property
    def is_named(self) -> bool:
        """Whether the user has asked for a language model, and not only allowed one."""
        named = self.given or self.settings.model or self.settings.base_url
        return bool(named) and not self.settings.no_llm

    def asker(self) -> Asker:
        """Give one whose model is loaded when something is first asked of it."""
        settings = self.settings
        plain = not (self.given or settings.no_llm or settings.base_url or settings.adapter)
        name = (settings.model or DEFAULT_MODEL) * plain
        return Asker(DeferredModel(lambda: self.language, name), Prompts(settings.prompts))

    @cached_property
    def language(self) -> LanguageModel:
        if self.settings.no_llm:
            return IndifferentModel()
        if self.given or self.settings.base_url:
            return self.given or self.served()
        return self.local(self.settings.model or DEFAULT_MODEL, self.settings.adapter)

    @cached_property
    def encoder(self) -> Encoder:
        return _encoders.get(None) or _encoders.setdefault(None, SentenceEncoder(self.progress))

    def served(self) -> ServedModel:
        from llmkg.llm.served.connect import connect

        settings = self.settings
        return connect(
            settings.base_url,
            settings.model,
            adapter=settings.adapter,
            api_key=os.environ.get("LLMKG_API_KEY", ""),
            tokenizer=settings.tokenizer,
            timeout=settings.timeout,
            progress=self.progress,
        )

    def plain(self) -> Models:
        """Give these models without the settings' adapter."""
        return replace(self, settings=replace(self.settings, adapter=""))

    def tuned(self, base: str, adapter: Path) -> Prefixing:
        """Give the model that an adapter was made for, with it: on the server if there is one."""
        if not self.settings.base_url:
            return self.local(self.settings.model or base, str(adapter))
        from llmkg.llm.served.prefixed import prefixed

        return prefixed(self.plain().served(), base, adapter, self.progress)

    def local(self, name: str, adapter: str = "") -> LocalModel:
        """Load any model in this process, at the settings' precision and on their device."""
        dtype, device = self.settings.dtype, self.settings.device
        key = (name, dtype, device, adapter)
        if (model := _loaded.get(key)) is None:
            self.progress("Starting PyTorch")
            from llmkg.llm.local import LocalModel

            model = _loaded[key] = LocalModel(name, dtype, device, self.progress, adapter)
        return model
