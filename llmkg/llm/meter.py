"""Count what a model's calls cost."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from llmkg.llm.protocol import Usage


class Meter(threading.local):
    """Each thread has its own totals, so questions that share a model are each charged theirs."""

    usage = Usage()

    @contextmanager
    def call(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        seconds = self.usage.seconds + time.perf_counter() - began
        self.usage = replace(self.usage, calls=self.usage.calls + 1, seconds=seconds)

    def add(self, tokens: int) -> None:
        self.usage = replace(self.usage, tokens=self.usage.tokens + tokens)
