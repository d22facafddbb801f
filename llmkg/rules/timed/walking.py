"""Walk from a query's source over events that follow each other in time.

A rule is one number: its head, its three steps (each plus 1, so 0 for none), and two bits that say
whether the second step comes back to the source and the third to the first's end. Other than so, a
path passes no node twice, and never an event. The one walk finds, measures and applies rules.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import inlined, kernel
from llmkg.graph.history import Queries
from llmkg.graph.numbered import Ints
from llmkg.graph.timelines import END, MOMENT, SOURCE, STEP, Timelines, latest

Keys = NDArray[np.int64]
SHIFTS = 44, 30, 16, 2
TO_SOURCE, TO_FIRST = 1, 2
RULE, NODE, FIRST = range(3)  # A path's columns. From `FIRST` on: its edges' places, or -1.
ANY = np.int32(-1)


class Reach(NamedTuple):
    """How many of a node's latest events are read."""

    single: int  # For a rule of one atom.
    first: int  # Distinct ones, at the start of a longer rule.
    second: int
    third: int


@kernel
def every_path(lines: Timelines, queries: Queries, keys: Keys, reach: Reach) -> tuple[Keys, Keys]:
    """Give the paths of some queries end to end, and how many each has."""
    each = [
        paths(lines, queries.sources[row], queries.steps[row], now, keys, ANY, reach).copy()
        for row, now in enumerate(queries.nows)
    ]
    sizes = np.array([len(own) for own in each])
    found = np.empty((sizes.sum(), FIRST + 3), np.int64)
    for row, end in enumerate(sizes.cumsum()):
        for place in range(sizes[row]):
            for column in range(FIRST + 3):
                found[end - sizes[row] + place, column] = each[row][place, column]
    return found, sizes


@kernel
def paths(
    lines: Timelines, source: int, step: int, now: float, keys: Keys, target: np.int32, reach: Reach
) -> Keys:
    """List each rule's latest path to each node, or to a target alone.

    A rule is given by its place in `keys`. With no keys every path counts, and gives its key.
    """
    edges, times, count, starts = lines.edges, lines.times, 0, 0
    oldest, last = latest(lines, source, now, reach.single)
    room = last - oldest + reach.first * reach.second * (1 + reach.third)
    found, seen = np.empty((room, 5), np.int64), np.zeros(4 << int(np.log2(room + 1)), np.int64)
    own = _within(keys, (0, len(keys)), step << SHIFTS[0], SHIFTS[0])
    for one in range(last - 1, oldest - 1, -1):
        near, key = edges[one, END], step << SHIFTS[0] | edges[one, STEP] + 1 << SHIFTS[1]
        goes_on = starts < reach.first and near != source
        if not (goes_on or _suits(target, near)):
            continue
        low, high = _within(keys, own, key, SHIFTS[1])
        if (low == high and len(keys)) or not _is_new(seen, key, near):
            continue
        if _suits(target, near) and (not len(keys) or keys[low] == key):
            count = _kept(found, count, low if len(keys) else key, near, one, -1, -1)
        if not goes_on:
            continue
        starts += 1
        first, after = latest(lines, near, now, reach.second)
        for two in range(after - 1, first - 1, -1):
            if -np.inf < times[two] < times[one]:  # A fact with no time fits in anywhere.
                continue
            middle, longer = edges[two, END], key | edges[two, STEP] + 1 << SHIFTS[2]
            onward = _within(keys, (low, high), longer, SHIFTS[2])
            if middle == near or _undoes(edges, one, two):
                continue
            if onward[0] == onward[1] and len(keys):
                continue
            is_rule = not len(keys) or keys[onward[0]] == longer
            is_wanted = middle != source and _suits(target, middle)
            if is_rule and is_wanted and _is_new(seen, longer, middle):
                count = _kept(
                    found, count, onward[0] if len(keys) else longer, middle, one, two, -1
                )
            begins, ends = latest(lines, middle, now, reach.third)
            for three in range(ends - 1, begins - 1, -1):
                if -np.inf < times[three] < max(times[one], times[two]):
                    continue
                far = edges[three, END]
                if far in (source, middle) or not _suits(target, far):
                    continue
                if three == one or _undoes(edges, two, three):
                    continue
                whole = longer | edges[three, STEP] + 1 << SHIFTS[3]
                whole |= TO_SOURCE * (middle == source) | TO_FIRST * (far == near)
                rule, beyond = _within(keys, onward, whole, 0)
                if (rule < beyond or not len(keys)) and _is_new(seen, whole, far):
                    count = _kept(found, count, rule if len(keys) else whole, far, one, two, three)
    return found[:count]


@inlined
def _within(keys: Keys, bounds: tuple[int, int], start: int, shift: int) -> tuple[int, int]:
    """Narrow some places down to the keys that differ from one only in so many bits."""
    low = _first(keys, bounds[0], bounds[1], start)
    if low == bounds[1] or keys[low] >> shift != start >> shift:
        return low, low
    return low, _first(keys, low + 1, bounds[1], start + (1 << shift))


@inlined
def _first(keys: Keys, low: int, high: int, least: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < least else (low, middle)
    return low


@inlined
def _is_new(seen: Keys, key: int, node: int) -> bool:
    """Note a pair in a hash table, which is several times as quick as Numba's set."""
    mark = (key * 0x2545F4914F6CDD1D + node) * 0x2545F4914F6CDD1D | 1
    place = mark >> 32 & len(seen) - 1
    while seen[place] and seen[place] != mark:
        place = place + 1 & len(seen) - 1
    is_new = seen[place] == 0
    seen[place] = mark
    return bool(is_new)


@inlined
def _kept(found: Keys, count: int, rule: int, node: int, one: int, two: int, three: int) -> int:
    found[count] = rule, np.int64(node), one, two, three
    return count + 1


@inlined
def _undoes(edges: Ints, one: int, other: int) -> bool:
    """Tell whether an edge is the one before it, backwards."""
    is_back = edges[other, END] == edges[one, SOURCE] and edges[other, STEP] == edges[one, STEP] ^ 1
    return bool(is_back and edges[other, MOMENT] == edges[one, MOMENT])


@inlined
def _suits(target: np.int32, node: int) -> bool:
    return bool(target < 0 or target == node)
