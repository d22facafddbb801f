"""Rules with constants, such as "who was born in Lyon speaks French", counted when needed.

A graph has far too many to keep. Each is a pair of fans: that of the body's constant and that of
the head's, each leading to all that have it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import kernel
from llmkg.graph.numbered import Edges, Ints
from llmkg.rules.walking import Floats, find, vote

DOUBT = 5  # Imagined pairs against every rule, so that a rare one counts for less.
_CONSTANTS, _PEERS = 24, 600  # Of a larger fan, a spread of about so many is looked at.
Keys = NDArray[np.int64]


@kernel
def key_of(body: Any, head: int) -> Any:
    """It takes a fan, or an array of them."""
    return (body * np.int64(2**32)) | head


@kernel
def fans_by_node(edges: Edges, step: int) -> Ints:
    fan_of = np.full(len(edges.fans) - 1, -1, np.int32)
    for fan in edges.by_step[edges.step_starts[step] : edges.step_starts[step + 1]]:
        fan_of[edges.owners[fan]] = fan
    return fan_of


@kernel
def spread(numbers: Ints, first: int, last: int, most: int) -> Ints:
    return numbers[first : last : 1 + (last - first) // most]


@kernel
def constants_of(edges: Edges, node: int) -> list[int]:
    """List the fans that hold a node, which are the bodies that it meets."""
    starts, fans = edges.starts, range(edges.fans[node], edges.fans[node + 1])
    return [
        body
        for fan in fans
        for body in spread(edges.twins, starts[fan], starts[fan + 1], _CONSTANTS)
    ]


@kernel
def from_peers(
    edges: Edges, step: int, sources: Ints, rejected: Keys, tally: Floats, trust: float
) -> None:
    """Tally the rules whose constant is the candidate: those like the source have it."""
    fans, steps, owners, starts, ends, _, _, _ = edges
    size, fan_of = len(fans) - 1, fans_by_node(edges, step)
    supports, touched = np.zeros(size, np.int32), np.empty(size + 1, np.int32)
    for row, source in enumerate(sources):
        for body in constants_of(edges, source):
            known, count = 0, 0
            for peer in spread(ends, starts[body], starts[body + 1], _PEERS):
                fan = fan_of[peer]
                if fan >= 0 and peer != source and peer != owners[body]:
                    known += 1
                    for end in ends[starts[fan] : starts[fan + 1]]:
                        touched[count] = end
                        count += (supports[end] == 0) & (end != peer)
                        supports[end] += end != peer
            for end in touched[:count]:
                head = find(steps, fans[end], fans[end + 1], step ^ 1) if len(rejected) else 0
                if (
                    owners[body] != source
                    and find(rejected, 0, len(rejected), key_of(body, head)) < 0
                ):
                    vote(tally, row, end, trust * supports[end] / (known + DOUBT))
                supports[end] = 0


@kernel
def from_answers(edges: Edges, step: int, sources: Ints, rejected: Keys, tally: Floats) -> None:
    """Tally the rules whose constant is the source: the candidate is like its known answers."""
    fans, steps, owners, starts, ends, _, _, _ = edges
    for row, source in enumerate(sources):
        head = find(steps, fans[source], fans[source + 1], step)
        if head < 0:
            continue
        bodies, supports = shared(edges, head)
        for body, support in zip(bodies, supports):  # noqa: B905 (Numba lacks `strict`.)
            members = ends[starts[body] : starts[body + 1]]
            if find(rejected, 0, len(rejected), key_of(body, head)) < 0:
                confidence = support / (len(members) + DOUBT)
                for member in members:
                    if member != source and member != owners[body]:
                        vote(tally, row, member, confidence)


@kernel
def shared(edges: Edges, head: int) -> tuple[Ints, Ints]:
    """List the fans that hold any of one fan's nodes, and count how many."""
    fans, steps, owners, starts, ends, twins, _, _ = edges
    supports, bodies = np.zeros(len(steps), np.int32), np.empty(len(steps) + 1, np.int32)
    count = 0
    for member in ends[starts[head] : starts[head + 1]]:
        for edge in range(starts[fans[member]], starts[fans[member + 1]]):
            body, distinct = twins[edge], member != owners[head] and member != ends[edge]
            bodies[count] = body
            count += (supports[body] == 0) & distinct
            supports[body] += distinct
    return bodies[:count], supports[bodies[:count]]


@kernel
def measure(edges: Edges, bodies: Ints, head: int) -> NDArray[np.int64]:
    """Count as `walking.measure` does, for the rules from some fans to one."""
    _, steps, owners, starts, ends, _, _, _ = edges
    fan_of, counts = fans_by_node(edges, steps[head] ^ 1), np.zeros((len(bodies), 3), np.int64)
    holds = np.zeros(len(fan_of), np.bool_)
    holds[ends[starts[head] : starts[head + 1]]] = True
    for number, body in enumerate(bodies):
        support, known, pairs = 0, 0, 0
        for member in ends[starts[body] : starts[body + 1]]:
            if member != owners[body] and member != owners[head]:
                support += holds[member]
                known += fan_of[member] >= 0
                pairs += 1
        counts[number, 0], counts[number, 1], counts[number, 2] = support, known, pairs
    return counts
