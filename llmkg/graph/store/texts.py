"""Text kept in arrays, and read across segments."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from llmkg.arrays import Arrays
from llmkg.graph.store.vectors import Ints, locate


class Texts:
    """One segment's list of strings: UTF-8 bytes end to end, and where each string starts."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._bytes = arrays[f"{name}.bytes"].data
        self._starts = arrays[f"{name}.starts"]

    def __len__(self) -> int:
        return len(self._starts) - 1

    def encoded(self, position: int) -> bytes:
        return bytes(self._bytes[self._starts.item(position) : self._starts.item(position + 1)])

    def take(self, positions: Ints) -> list[str]:
        content = self._bytes
        starts, ends = self._starts[positions].tolist(), self._starts[positions + 1].tolist()
        return [str(content[start:end], "utf-8") for start, end in zip(starts, ends, strict=True)]


class Pool:
    """Distinct strings, numbered for good. Each segment goes on where the one before stopped."""

    def __init__(self, segments: Sequence[Arrays], name: str) -> None:
        self._parts = [Texts(arrays, name) for arrays in segments]
        self._orders = [arrays[f"{name}.order"] for arrays in segments]
        self._firsts = [0, *accumulate(map(len, self._parts))]

    def __len__(self) -> int:
        return self._firsts[-1]

    def find(self, text: str) -> int:
        """Give a string's number, or -1."""
        wanted = text.encode(errors="surrogatepass")
        for part, order, first in zip(self._parts, self._orders, self._firsts, strict=False):
            place = bisect_left(order.data, wanted, key=part.encoded)
            if place < len(order) and part.encoded(order[place]) == wanted:
                return first + int(order[place])
        return -1

    def take(self, numbers: Ints) -> list[str]:
        """Give each number's string, and an empty one for -1."""
        texts = np.full(len(numbers), "", object)
        for part, first in zip(self._parts, self._firsts, strict=False):
            here = np.flatnonzero((numbers >= first) & (numbers < first + len(part)))
            texts[here] = part.take(numbers[here] - first)
        return list(texts)

    def all(self) -> list[str]:
        return self.take(np.arange(len(self)))


class Records:
    """A JSON object for some of a pool's numbers. The latest segment that has one wins."""

    def __init__(self, segments: Sequence[Arrays], name: str) -> None:
        self._parts = [(arrays[f"{name}.numbers"], Texts(arrays, name)) for arrays in segments]

    def numbers(self) -> list[Ints]:
        return [numbers for numbers, _ in self._parts]

    def take(self, numbers: Ints) -> list[str]:
        """Give each number's JSON, which is `null` where it has no record."""
        texts = np.full(len(numbers), "null", object)
        for described, part in self._parts:
            found, positions = locate(described, numbers)
            texts[found] = part.take(positions)
        return list(texts)

    def parsed(self, numbers: Ints) -> list[dict[str, Any] | None]:
        records: list[dict[str, Any] | None] = json.loads(f"[{','.join(self.take(numbers))}]")
        return records
