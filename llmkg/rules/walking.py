"""Follow chains of steps from 64 sources at once, each a bit of a word.

A hub that many sources reach is then crossed once for them all. Distinct variables are bound to
distinct nodes: a path never comes back to a node that it has passed. A body of fewer than
`LONGEST` steps is filled up with -1.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from llmkg.compiled import inlined, kernel
from llmkg.graph.numbered import Edges, Ints
from llmkg.rules.rule import LONGEST

WIDTH = 64  # Sources in a block.
Bits = NDArray[np.uint64]
Floats = NDArray[np.float32]
NONE, ONE = np.uint64(0), np.uint64(1)
HELD, OTHERWISE, UNKNOWN = 0, 1, 2
_SEARCH = 6  # What finding a node's fan costs, beside looking at the next fan of a step.


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    return types.int64(word), lambda _, builder, __, given: builder.ctpop(given[0])


@kernel
def lowest(word: np.uint64) -> int:
    place: int = popcount(~word & (word - ONE))
    return place


@inlined
def find(numbers: NDArray[np.integer], first: int, last: int, wanted: int) -> int:
    """Give the place of a number in a sorted stretch, or -1."""
    while first < last:
        middle = (first + last) >> 1
        if numbers[middle] == wanted:
            return middle
        if numbers[middle] < wanted:
            first = middle + 1
        else:
            last = middle
    return -1


@inlined
def ends_of(edges: Edges, node: int, step: int) -> Ints:
    fan = find(edges.steps, edges.fans[node], edges.fans[node + 1], step)
    return edges.ends[edges.starts[fan] : edges.starts[fan + 1]] if fan >= 0 else edges.ends[:0]


class Walk(NamedTuple):
    """For each number of steps, the nodes reached and by which sources."""

    bits: Bits
    nodes: Ints
    counts: NDArray[np.int64]  # Of those nodes. The last place counts the work done.
    twice: Bits  # The sources that reach a node in two steps through more than one other.
    body: Ints  # The steps that were taken last.


@kernel
def start(size: int, sources: Ints) -> Walk:
    bits, nodes = (
        np.zeros((LONGEST + 1, size), np.uint64),
        np.empty((LONGEST + 1, size + 1), np.int32),
    )
    counts, body = np.zeros(LONGEST + 2, np.int64), np.empty(LONGEST, np.int32)
    walk = Walk(bits, nodes, counts, np.zeros(size, np.uint64), body)
    restart(walk, sources)
    return walk


@kernel
def restart(walk: Walk, sources: Ints) -> None:
    """Take other sources, in time that does not grow with the graph."""
    bits, nodes, count = walk.bits[0], walk.nodes[0], 0
    for node in nodes[: walk.counts[0]]:
        bits[node] = NONE
    for place, source in enumerate(sources):
        nodes[count] = source
        count += bits[source] == NONE
        bits[source] |= ONE << np.uint64(place)
    walk.counts[0], walk.body[:] = count, -1


@kernel
def follow(edges: Edges, walk: Walk, body: Ints) -> int:
    """Take those steps of a body that differ from the last one's, and give its length."""
    length = 0
    while length < LONGEST and body[length] >= 0:
        if walk.body[length] != body[length]:
            walk.body[length:] = -1
            walk.body[length] = body[length]
            _advance(edges, walk, length + 1)
        length += 1
    return length


@kernel
def _advance(edges: Edges, walk: Walk, level: int) -> None:
    fans, steps, owners, starts, ends, _, by_step, step_starts = edges
    own, middles, twice, step = walk.bits[0], walk.bits[1], walk.twice, walk.body[level - 1]
    before, bits, nodes = walk.bits[level - 1], walk.bits[level], walk.nodes[level]
    for node in nodes[: walk.counts[level]]:
        bits[node] = NONE
        if level == 2:
            twice[node] = NONE
    every, reached = by_step[step_starts[step] : step_starts[step + 1]], walk.nodes[level - 1]
    searching = walk.counts[level - 1] * _SEARCH < len(every)
    turns = walk.counts[level - 1] if searching else len(every)
    count, work, second = 0, turns * (_SEARCH if searching else 1), walk.body[1]
    for turn in range(turns):
        node = reached[turn] if searching else owners[every[turn]]
        fan = find(steps, fans[node], fans[node + 1], step) if searching else every[turn]
        if fan < 0 or before[node] == NONE:
            continue
        here, only = before[node], before[node] & ~twice[node] if level == LONGEST else NONE
        work += starts[fan + 1] - starts[fan]
        for edge in range(starts[fan], starts[fan + 1]):
            end = ends[edge]
            new = here & ~own[end] if end != node else NONE
            if level == 2:
                twice[end] |= bits[end] & new
            elif only & middles[end]:  # It may be the one node through which `node` was reached.
                back = find(steps, fans[end], fans[end + 1], second)
                if back >= 0 and find(ends, starts[back], starts[back + 1], node) >= 0:
                    new &= ~(only & middles[end])
            nodes[count] = end
            count += (bits[end] == NONE) & (new != NONE)
            bits[end] |= new
    walk.counts[level] = count
    walk.counts[-1] += work


@kernel
def measure(edges: Edges, head: int, bodies: Ints, sources: Ints) -> tuple[NDArray[np.int64], int]:
    """Count each body's pairs from some sources, and give the work that it took.

    The columns are the pairs that the head step joins, those whose source has that step, and all.
    Bodies that are sorted share the steps that they start with.
    """
    size, counts = len(edges.fans) - 1, np.zeros((len(bodies), 3), np.int64)
    walk, truth = start(size, sources[:0]), np.zeros(size, np.uint64)
    for first in range(0, len(sources), WIDTH):
        restart(walk, sources[first : first + WIDTH])
        having = _flip(edges, head, sources[first : first + WIDTH], truth)
        for number in range(len(bodies)):
            length = follow(edges, walk, bodies[number])
            bits, support, known, pairs = walk.bits[length], 0, 0, 0
            for node in walk.nodes[length, : walk.counts[length]]:
                support += popcount(bits[node] & truth[node])
                known += popcount(bits[node] & having)
                pairs += popcount(bits[node])
            counts[number, 0] += support
            counts[number, 1] += known
            counts[number, 2] += pairs
        _flip(edges, head, sources[first : first + WIDTH], truth)
    return counts, walk.counts[-1]


@kernel
def pairs(edges: Edges, body: Ints, sources: Ints, enough: int) -> tuple[Ints, Ints]:
    """List the pairs that a body joins. It stops after the block of sources that gives enough."""
    walk, found, count = start(len(edges.fans) - 1, sources[:0]), np.empty((0, 2), np.int32), 0
    for first in range(0, len(sources), WIDTH):
        if count >= enough:
            break
        restart(walk, sources[first : first + WIDTH])
        length = follow(edges, walk, body)
        for node in walk.nodes[length, : walk.counts[length]]:
            if count + WIDTH > len(found):
                found = np.concatenate((found, np.empty((len(found) + WIDTH, 2), np.int32)))
            word = walk.bits[length, node]
            while word:
                found[count, 0], found[count, 1] = sources[first + lowest(word)], node
                count, word = count + 1, word & (word - ONE)
    return found[:count, 0].copy(), found[:count, 1].copy()


@kernel
def standing(edges: Edges, step: int, sources: Ints, ends: Ints) -> NDArray[np.int8]:
    """Tell for each pair whether a step joins it, leads elsewhere, or leads nowhere."""
    found = np.full(len(sources), UNKNOWN, np.int8)
    for place, source in enumerate(sources):
        fan = find(edges.steps, edges.fans[source], edges.fans[source + 1], step)
        if fan >= 0:
            edge = find(edges.ends, edges.starts[fan], edges.starts[fan + 1], ends[place])
            found[place] = HELD if edge >= 0 else OTHERWISE
    return found


@kernel
def best_news(edges: Edges, head: int, bodies: Ints, confidences: Floats, sources: Ints) -> Floats:
    """Give, for each source, the confidence of the best rule that predicts a fact that it lacks."""
    walk, best = start(len(edges.fans) - 1, sources), np.zeros(len(sources), np.float32)
    truth = np.zeros(len(edges.fans) - 1, np.uint64)
    _flip(edges, head, sources, truth)
    for number in range(len(bodies)):
        length, word = follow(edges, walk, bodies[number]), NONE
        for node in walk.nodes[length, : walk.counts[length]]:
            word |= walk.bits[length, node] & ~truth[node]
        while word:
            best[lowest(word)] = max(best[lowest(word)], confidences[number])
            word &= word - ONE
    return best


@kernel
def _flip(edges: Edges, head: int, sources: Ints, truth: Bits) -> np.uint64:
    """Mark, or unmark, where a step leads from each source, and give the sources that have it."""
    having = NONE
    for place, source in enumerate(sources):
        fan = find(edges.steps, edges.fans[source], edges.fans[source + 1], head)
        if fan >= 0:
            bit = ONE << np.uint64(place)
            having |= bit
            for end in edges.ends[edges.starts[fan] : edges.starts[fan + 1]]:
                truth[end] ^= bit
    return having


def tally_of(sources: int, nodes: int) -> Floats:
    return np.zeros((sources, nodes, 4), np.float32)


@inlined
def vote(tally: Floats, row: int, node: int, confidence: float) -> None:
    """Keep the three highest confidences of a candidate's rules, and the sum of all."""
    tally[row, node, 3] += confidence
    if confidence > tally[row, node, 2]:
        first, second = tally[row, node, 0], tally[row, node, 1]
        tally[row, node, 0] = max(first, confidence)
        tally[row, node, 1] = max(second, min(first, confidence))
        tally[row, node, 2] = min(second, confidence)


@kernel
def apply(edges: Edges, bodies: Ints, confidences: Floats, sources: Ints, tally: Floats) -> None:
    """Add to each source's tally for every node."""
    walk = start(len(edges.fans) - 1, sources)
    for number in range(len(bodies)):
        length = follow(edges, walk, bodies[number])
        bits, confidence = walk.bits[length], confidences[number]
        for node in walk.nodes[length, : walk.counts[length]]:
            _vote_for(tally, bits[node], node, confidence)


@kernel
def credit(bits: Bits, confidences: Floats, column: int, tally: Floats) -> None:
    """Add each rule to one column of the tallies of the sources for which it fires."""
    for number, word in enumerate(bits):
        _vote_for(tally, word, column, confidences[number])


@inlined
def _vote_for(tally: Floats, word: np.uint64, node: int, confidence: float) -> None:
    while word:
        vote(tally, lowest(word), node, confidence)
        word &= word - ONE
