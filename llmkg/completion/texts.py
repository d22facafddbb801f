"""What each node is called and said to be, and those texts as vectors."""

import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from llmkg.graph.numbered import Ints, Numbered
from llmkg.llm.devices import has_bfloat16
from llmkg.llm.encoder import Encoder
from llmkg.progress import Progress

_LONGEST = 300  # Characters that are read of a text.
_AT_ONCE = 4096
_CODE = re.compile(r"\W*[^\W\d]{0,12}[\W_]*\d\S*|\S{0,2}")  # As in "Q42", "person_7" or "2019".


@dataclass(frozen=True)
class Texts:
    graph: Numbered
    generated: Mapping[str, str]  # Descriptions by a model, for the entities that have none.
    encoder: Callable[[], Encoder]
    progress: Progress

    @cached_property
    def each(self) -> list[str]:
        rows = self.graph.nodes.select("key", "datatype", "description").iter_rows()
        told = (own or (not datatype and self.generated.get(key)) for key, datatype, own in rows)
        pairs = zip(self.graph.labels, told, strict=True)
        return [(f"{label}: {about}" if about else label)[:_LONGEST] for label, about in pairs]

    @cached_property
    def are_words(self) -> bool:
        return 5 * sum(not _CODE.fullmatch(text) for text in self.each) > len(self.each)

    def vectors(self, nodes: Ints | None = None, deadline: float = math.inf) -> torch.Tensor | None:
        """Give None where the deadline would pass first."""
        texts = self.each if nodes is None else [self.each[node] for node in nodes]
        order, encoder, parts = np.argsort([*map(len, texts)], kind="stable"), self.encoder(), []
        began = time.monotonic()
        for first in range(0, len(texts), _AT_ONCE):
            if first and began + (time.monotonic() - began) * len(texts) / first > deadline:
                return None
            self.progress(f"Encoding texts: {first:,} of {len(texts):,}")
            with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(torch.device("cpu"))):
                parts.append(
                    encoder.encode([texts[place] for place in order[first : first + _AT_ONCE]])
                )
        return torch.from_numpy(np.concatenate(parts)[order.argsort()])
