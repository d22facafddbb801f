"""Find the chains of steps that join given pairs of nodes, and the nodes on the way."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import inlined, kernel
from llmkg.graph.numbered import Edges, Ints
from llmkg.rules.rule import LONGEST
from llmkg.rules.walking import NONE, Bits, ends_of, find, start


@kernel
def joining(edges: Edges, sources: Ints, targets: Ints, longest: int) -> tuple[Ints, Bits]:
    """List the bodies that lead from any of up to 64 sources to its target, and from which.

    The last step is taken backwards from the targets, so a body costs one step less than it has.
    """
    fans, steps, owners, starts, ends, _, _, step_starts = edges
    size = len(fans) - 1
    near, far = start(size, sources), start(size, targets)
    own, goal = near.bits[0], far.bits[0]
    latest = np.full(size, -1, np.int32)
    links, last_steps, last_bits = arrivals(edges, far.nodes[0, : far.counts[0]], goal, latest)
    bodies, joined = [(np.int64(0), np.int64(0), np.int64(0))][:0], [NONE][:0]
    found, touched = np.zeros(len(step_starts), np.uint64), np.empty(len(step_starts), np.int32)

    lasts = (latest, links, last_steps, last_bits, found, touched)

    def note(first: int, second: int, count: int) -> None:
        for last in touched[:count]:
            bodies.append((np.int64(first), np.int64(second), np.int64(last)))
            joined.append(found[last])
            found[last] = NONE

    count = 0
    for source in near.nodes[0, : near.counts[0]]:
        count = _close(lasts, source, own[source], count)
    note(-1, -1, count)
    middles, reached = near.bits[1], near.nodes[1]
    for firsts in _by_step(edges, near.nodes[0, : near.counts[0] * (longest > 1)]):
        total = 0
        for fan in firsts:
            for node in ends[starts[fan] : starts[fan + 1]]:
                new = own[owners[fan]] & ~own[node] & ~goal[node]
                reached[total] = node
                total += (middles[node] == NONE) & (new != NONE)
                middles[node] |= new
        count = 0
        for node in reached[:total]:
            count = _close(lasts, node, middles[node], count)
        note(steps[firsts[0]], -1, count)
        for seconds in _by_step(edges, reached[: total * (longest > 2)]):
            count = 0
            for fan in seconds:
                middle = owners[fan]
                for node in ends[starts[fan] : starts[fan + 1]]:
                    if latest[node] >= 0 and node != middle:
                        count = _close(lasts, node, middles[middle] & ~own[node], count)
            note(steps[firsts[0]], steps[seconds[0]], count)
        middles[reached[:total]] = NONE
    table = np.full((len(bodies), LONGEST), -1, np.int32)
    for number, body in enumerate(bodies):
        skipped = (body[0] < 0) + (body[1] < 0)
        table[number, 0], table[number, 1] = body[:2]
        table[number, LONGEST - 1 - skipped] = body[2]
    return table, np.array(joined)


@inlined
def _close(lasts: Any, node: int, bits: np.uint64, count: int) -> int:
    """Note the steps that take some sources from a node to their targets, and count the steps."""
    latest, links, last_steps, last_bits, found, touched = lasts
    entry = latest[node]
    while entry >= 0:
        new, step = bits & last_bits[entry], last_steps[entry]
        touched[count] = step
        count += (found[step] == NONE) & (new != NONE)
        found[step] |= new
        entry = links[entry]
    return count


@kernel
def arrivals(edges: Edges, targets: Ints, goal: Bits, latest: Ints) -> tuple[Ints, Ints, Bits]:
    """Give each node a linked list, from `latest`, of the steps that lead it to some target."""
    fans, steps, _, starts, ends, _, _, _ = edges
    total = (starts[fans[targets + 1]] - starts[fans[targets]]).sum()
    links = np.empty(total, np.int32)
    last_steps, bits, count = np.empty(total, np.int32), np.empty(total, np.uint64), 0
    for target in targets:
        for fan in range(fans[target], fans[target + 1]):
            for node in ends[starts[fan] : starts[fan + 1]]:
                if node == target:
                    continue
                if latest[node] < 0 or last_steps[latest[node]] != steps[fan] ^ 1:
                    links[count], last_steps[count], bits[count] = latest[node], steps[fan] ^ 1, 0
                    latest[node], count = count, count + 1
                bits[latest[node]] |= goal[target]
    return links, last_steps, bits


@kernel
def _by_step(edges: Edges, nodes: Ints) -> list[Ints]:
    """Group the fans of some nodes."""
    bounds = np.zeros(len(edges.step_starts) + 1, np.int64)
    for node in nodes:
        for fan in range(edges.fans[node], edges.fans[node + 1]):
            bounds[edges.steps[fan] + 2] += 1
    bounds = bounds.cumsum()
    ordered = np.empty(bounds[-1], np.int32)
    for node in nodes:
        for fan in range(edges.fans[node], edges.fans[node + 1]):
            ordered[bounds[edges.steps[fan] + 1]] = fan
            bounds[edges.steps[fan] + 1] += 1
    return [ordered[bounds[n] : bounds[n + 1]] for n in np.flatnonzero(np.diff(bounds))]


@kernel
def grounding(edges: Edges, body: Ints, source: int, target: int) -> NDArray[np.int64]:
    """Give the nodes of one path along a body, with its ends, or none."""
    length = (body >= 0).sum()
    lasts = ends_of(edges, target, body[length - 1] ^ 1)
    if source != target and length == 1 and find(lasts, 0, len(lasts), source) >= 0:
        return np.array([source, target], np.int64)
    for first in ends_of(edges, source, body[0]) if source != target and length > 1 else lasts[:0]:
        if first in (source, target):
            continue
        if length == 2 and find(lasts, 0, len(lasts), first) >= 0:
            return np.array([source, first, target], np.int64)
        for second in ends_of(edges, first, body[1]) if length == LONGEST else lasts[:0]:
            is_new = second not in (source, target) and second != first
            if is_new and find(lasts, 0, len(lasts), second) >= 0:
                return np.array([source, first, second, target], np.int64)
    return np.empty(0, np.int64)
