"""Count every chain of one or two steps exactly, against all heads in one walk."""

import time

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import in_threads, kernel
from llmkg.graph.numbered import Edges, Ints
from llmkg.rules.counting import Counts, facing_steps
from llmkg.rules.mining import Miner, reversed_bodies
from llmkg.rules.paths import arrivals
from llmkg.rules.rule import LONGEST
from llmkg.rules.walking import ONE, WIDTH, follow, lowest, popcount, restart, start

_BETWEEN_LOOKS = 256 * WIDTH  # Sources that are walked before the next look at the clock.
Chained = tuple[Ints, Ints, Counts]
"""Each rule's relation, its body from head to tail, and its counts."""


def census(miner: Miner, longest: int) -> tuple[Chained, bool]:
    """Give all the rules with any support, and whether the time and the work sufficed for all."""
    graph, facing = miner.graph, facing_steps(miner.graph)
    meeting = miner.onward > 0

    def starting_with(first: int) -> tuple[Chained, bool]:
        sources, seconds = graph.sources(first), np.flatnonzero(meeting[first ^ 1] & (longest > 1))
        heads = facing[meeting[first, facing]]
        walks = np.minimum(
            miner.onward[first ^ 1, seconds],
            graph.sizes[seconds // 2] * (1 + len(sources) // WIDTH),
        )
        bodies = np.full(
            (1 + len(fit := seconds[walks <= miner.effort.work]), LONGEST), -1, np.int32
        )
        bodies[:, 0], bodies[1:, 1] = first, fit
        columns = np.full(len(meeting), len(heads), np.int32)  # The last takes all other steps.
        columns[heads] = np.arange(len(heads))
        counts = np.zeros((len(bodies), len(heads) + 1, 3), np.int64)
        for place in range(0, len(sources) * bool(len(heads)), _BETWEEN_LOOKS):
            if time.monotonic() > miner.deadline:  # Single steps take no time.
                bodies, counts = bodies[:1], counts[:1]
            _count(graph.edges, bodies, sources[place : place + _BETWEEN_LOOKS], columns, counts)
        counts[:, :, 2] = counts[:, -1:, 2]
        counts[0, columns[first]] = 0
        rows, places = np.nonzero(counts[:, :-1, 0])
        steps, own = heads[places], bodies[rows]
        forwards = np.where(steps[:, None] % 2, reversed_bodies(own), own)
        return (steps // 2, forwards, counts[rows, places]), len(bodies) > len(seconds)

    order = np.argsort(np.repeat(graph.sizes, 2), kind="stable").tolist()
    found, whole = zip(*in_threads(starting_with, order), strict=True)
    relations, bodies, counts = map(np.concatenate, zip(*found, strict=True))
    return (relations, bodies, counts), all(whole)


@kernel
def _count(
    edges: Edges, bodies: Ints, sources: Ints, columns: Ints, counts: NDArray[np.int64]
) -> None:
    fans, steps, _, starts, ends, _, _, _ = edges
    walk, latest = start(len(fans) - 1, sources[:0]), np.full(len(fans) - 1, -1, np.int32)
    reached = np.zeros(WIDTH, np.int64)
    for first in range(0, len(sources), WIDTH):
        block = sources[first : first + WIDTH]
        restart(walk, block)
        links, backs, linked = arrivals(edges, block, walk.bits[0], latest)
        for number in range(len(bodies)):
            length, own = follow(edges, walk, bodies[number]), counts[number]
            for node in walk.nodes[length, : walk.counts[length]]:
                word, entry = walk.bits[length, node], latest[node]
                while entry >= 0:
                    own[columns[backs[entry] ^ 1], 0] += popcount(word & linked[entry])
                    entry = links[entry]
                while word:
                    reached[lowest(word)] += 1
                    word &= word - ONE
            for place, source in enumerate(block):
                for fan in range(fans[source], fans[source + 1] if reached[place] else 0):
                    own[columns[steps[fan]], 1] += reached[place]
                own[-1, 2] += reached[place]
                reached[place] = 0
        for source in block:
            for node in ends[starts[fans[source]] : starts[fans[source + 1]]]:
                latest[node] = -1
