"""Lists of events in the order of time, which grow at a cost that is in proportion to the news."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import inlined, kernel
from llmkg.graph.numbered import Ints
from llmkg.graph.store.vectors import ranges

Doubles = NDArray[np.float64]
SOURCE, STEP, END, MOMENT = range(4)  # An edge's columns.
_OLDEST = 1e6  # The age of a fact with no time.


class Timelines(NamedTuple):
    """A line for each key, the oldest first. One that outgrows its room moves to the end."""

    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]
    times: Doubles  # By which each edge was known.
    edges: Ints
    used: int

    @classmethod
    def none(cls) -> Timelines:
        keys = np.zeros(0, np.int64)
        return cls(keys, keys, np.zeros(0), np.zeros((0, 4), np.int32), 0)

    def extended(self, keys: Ints, times: Doubles, edges: Ints) -> Timelines:
        """Append edges that come in the order of time. The arrays of this one are used up."""
        order = keys.argsort(kind="stable")
        touched, added = np.unique(keys, return_counts=True)
        starts, sizes = (grown(own, keys.max(initial=-1) + 1) for own in self[:2])
        moving = _room(sizes[touched]) < (needed := _room(sizes[touched] + added))
        moved, rooms = touched[moving], needed[moving]
        places, used = self.used + rooms.cumsum() - rooms, self.used + int(rooms.sum())
        before, after = ranges(starts[moved], sizes[moved]), ranges(places, sizes[moved])
        starts[moved] = places
        ends = ranges(starts[touched] + sizes[touched], added)
        columns = grown(self.times, used), grown(self.edges, used)
        for own, new in zip(columns, (times[order], edges[order]), strict=True):
            own[after], own[ends] = own[before], new
        sizes[touched] += added
        return Timelines(starts, sizes, *columns, used)


def grown(array: Any, size: int) -> Any:
    """Give an array with at least so many rows. New ones are zero."""
    if size <= len(array):
        return array
    return np.concatenate(
        [array, np.zeros((max(size, 2 * len(array)) - len(array), *array.shape[1:]), array.dtype)]
    )


@inlined
def latest(lines: Timelines, key: int, now: float, most: int) -> tuple[int, int]:
    """Give the places of a key's last edges by some time. No forecast reads a line otherwise."""
    if not 0 <= key < len(lines.starts):
        return 0, 0
    first = low = lines.starts[key]
    high = first + lines.sizes[key]
    while low < high:
        middle = (low + high) >> 1
        if lines.times[middle] <= now:
            low = middle + 1
        else:
            high = middle
    return max(first, low - most), low


@inlined
def age_of(time: float, date: float, unit: float) -> float:
    """An event of the moment before has an age of 1."""
    return min(1 + (date - time) / unit, _OLDEST)


@kernel
def ages_of(times: Doubles, dates: Doubles, unit: float) -> Doubles:
    return np.array([age_of(times[place], dates[place], unit) for place in range(len(times))])


def _room(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.where(sizes > 0, 1 << np.frexp(sizes - 1)[1].astype(np.int64), 0)
