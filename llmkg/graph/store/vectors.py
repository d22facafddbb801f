"""The few NumPy idioms that the store is built from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NONE: Ints = np.empty(0, np.int32)


def pack(high: Ints, low: Ints) -> Ints:
    """Make one sortable number of each pair."""
    return high.astype(np.int64) << 32 | low


def unpack(pairs: Ints) -> tuple[Ints, Ints]:
    return pairs >> 32, pairs & 0xFFFFFFFF


def joined(parts: list[Ints]) -> Ints:
    return parts[0] if len(parts) == 1 else np.concatenate([NONE, *parts])


def run_starts(numbers: NDArray[Any]) -> Ints:
    """Find where each run of equal numbers begins."""
    begins = np.ones(len(numbers), np.bool_)
    begins[1:] = numbers[1:] != numbers[:-1]
    return np.flatnonzero(begins)


def distinct(numbers: Ints) -> Ints:
    """Sort and drop repeats, several times as fast as `np.unique`, which hashes."""
    ordered = np.sort(numbers)
    return ordered[run_starts(ordered)]


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """Concatenate `range(start, start + size)` for each start and size."""
    positions = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    positions += np.arange(len(positions))
    return positions


def matches(ordered: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Join on equality: positions in `wanted`, and beside them positions in `ordered`."""
    wanted = wanted.astype(ordered.dtype, copy=False)  # Or NumPy converts all of `ordered`.
    starts = ordered.searchsorted(wanted)
    sizes = ordered.searchsorted(wanted, "right") - starts
    return np.repeat(np.arange(len(wanted)), sizes), ranges(starts, sizes)


def locate(ordered: Ints, wanted: Ints) -> tuple[Mask, Ints]:
    """Tell which of `wanted` occur in `ordered`, and where those do."""
    if not len(ordered):
        return np.zeros(len(wanted), np.bool_), NONE
    positions = ordered.searchsorted(wanted.astype(ordered.dtype, copy=False))
    found: Mask = ordered.take(positions, mode="clip") == wanted
    return found, positions[found]


def within(ordered: Ints, wanted: Ints) -> Mask:
    return locate(ordered, wanted)[0]
