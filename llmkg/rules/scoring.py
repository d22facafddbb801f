"""Score every node for a query by rules alone."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np

from llmkg.compiled import kernel
from llmkg.graph.numbered import Ints
from llmkg.rules.book import Rulebook
from llmkg.rules.constants import DOUBT
from llmkg.rules.walking import WIDTH, Floats, tally_of

# All chosen on validation facts.
_NEXT = 0.4  # What each of a candidate's three best rules counts for, beside the one before.
_PEERS = 0.85  # Rules whose constant is the candidate are the most numerous, and so the luckiest.
_MANY, _USUAL = 0.01, 0.001  # The weights of all its rules together, and of being a usual answer.
_CELLS = 4_000_000  # Scores that are held at a time.
Block = tuple[int, Ints]
"""A step, and some sources."""


class Scorer:
    """Threads may share one."""

    def __init__(self, book: Rulebook) -> None:
        self.book, self._own = book, threading.local()

    def __call__(self, step: int, sources: Ints) -> tuple[Floats, Floats]:
        """Give each node's score, and the confidence of its best rule."""
        graph = self.book.graph
        if len(getattr(self._own, "tally", ())) < len(sources):  # New memory is slow to fill.
            self._own.tally = tally_of(len(sources), len(graph))
        tally, self._own.tally = self._own.tally, ()
        self.book.vote(step, sources, [tally] * 3, _PEERS)
        widths = graph.widths(step ^ 1)
        # Where few nodes are the answer twice, one that already is one is less likely.
        again = 2 * ((widths > 1).sum() + DOUBT) / ((widths > 0).sum() + DOUBT)
        usual = (_USUAL * widths / (len(graph.fans_of(step)) + DOUBT)).astype(np.float32)
        found = _spent(tally[: len(sources)], usual, min(float(again), 1.0))
        self._own.tally = tally
        return found


def query_blocks(queries: Sequence[tuple[int, int]] | Ints, nodes: int) -> Iterator[Block]:
    """Group the distinct pairs of a source and a step."""
    steps, sources = np.unique(np.array(queries, np.int32).reshape(-1, 2)[:, ::-1], axis=0).T
    size = min(WIDTH, 1 + _CELLS // nodes)
    for step in np.unique(steps).tolist():
        own = sources[steps == step]
        yield from ((step, own[first : first + size]) for first in range(0, len(own), size))


@kernel
def _spent(tally: Floats, usual: Floats, again: float) -> tuple[Floats, Floats]:
    """It leaves the tally empty."""
    scores, bests = np.empty(tally.shape[:2], np.float32), np.empty(tally.shape[:2], np.float32)
    for row in range(len(tally)):
        for node in range(len(usual)):
            best, score = tally[row, node, 0], usual[node]
            if best > 0:
                backed = best + _NEXT * (tally[row, node, 1] + _NEXT * tally[row, node, 2])
                score += backed * (1 + _MANY * np.log1p(tally[row, node, 3]))
                for place in range(4):
                    tally[row, node, place] = 0
            if again < 1 and usual[node] > 0:
                score *= again ** (1 - best) if best > 0 else again
            scores[row, node], bests[row, node] = score, best
    return scores, bests
