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
_CONSTANTS, _PEERS, _ASKED = (
    24,
    600,
    256,
)  # Of a larger fan, a spread of about so many is looked at.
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
def by_peers(
    edges: Edges, step: int, sources: Ints, targets: Ints, rejected: Keys
) -> tuple[Floats, Floats, Ints]:
    """Ask of each fan that holds a source how often its nodes have the step to the target.

    For each pair it tallies the confidences among those with the step, and then among all. It sums
    up the lifts, which say how much likelier than usual the target is. Last come the best fans by
    the two confidences and the one of least lift, each with its support and its pairs.
    """
    _, _, owners, starts, ends, _, _, step_starts = edges
    fan_of, head_of = fans_by_node(edges, step), fans_by_node(edges, step ^ 1)
    tally, lifts = (
        np.zeros((len(sources), 2, 4), np.float32),
        np.zeros((8, len(sources)), np.float32),
    )
    chosen, marks = np.full((len(sources), 3, 3), -1, np.int32), np.full(len(fan_of), -1, np.int32)
    having, marked = step_starts[step + 1] - step_starts[step], -1

    def counted(body: int, head: int, most: int, aside: int) -> tuple[int, int, int]:
        support, known, size = 0, 0, 0
        for peer in spread(ends, starts[body], starts[body + 1], most):
            counts = (peer != aside) & (peer != owners[body]) & (peer != owners[head])
            support += counts & (marks[peer] == head)
            known += counts & (fan_of[peer] >= 0)
            size += counts
        return support, known, size

    for row, source in enumerate(sources):
        head = head_of[targets[row]]
        if head < 0 or source == targets[row]:
            continue
        if head != marked:
            marks[ends[starts[head] : starts[head + 1]]], marked = head, head
        usual, count = (starts[head + 1] - starts[head]) / (having + 1), 0
        for body in constants_of(edges, source):
            is_rejected = find(rejected, 0, len(rejected), key_of(body, head)) >= 0
            if is_rejected or body == head or owners[body] == source:
                continue
            support, known, size = counted(body, head, _ASKED, source)
            if not known:
                continue
            for column, pairs in enumerate((known, size)):
                if support / (pairs + DOUBT) > tally[row, column, 0]:
                    chosen[row, column, 0] = body
                vote(tally, row, column, support / (pairs + DOUBT))
            lift, count = np.log((support + 1) / (known * usual + 1)), count + 1
            if lift < lifts[0, row]:
                chosen[row, 2, 0], lifts[0, row] = body, lift
            lifts[1, row] = max(lifts[1, row], lift)
            lifts[2, row] = max(lifts[2, row], (support == 0) * np.log1p(known))
            lifts[3, row] += lift
            lifts[4, row] += np.log((support / usual + 2) / (known + 2))
            lifts[5, row] += support > 0
            lifts[6, row] += support / (known + DOUBT)
        lifts[3:7, row] /= count + 1
        lifts[7, row] = np.log1p(count)
        for column in range(3):
            if chosen[row, column, 0] >= 0:
                support, known, size = counted(chosen[row, column, 0], head, len(ends) + 1, -1)
                chosen[row, column, 1], chosen[row, column, 2] = (
                    support,
                    size if column == 1 else known,
                )
    return tally, lifts, chosen
