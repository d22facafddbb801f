"""Keep a history in step with a graph that changes."""

import numpy as np
import polars as pl

from llmkg.graph.history import History, events_of
from llmkg.graph.protocol import Graph


class Chronicle:
    """Later events cost time in proportion to themselves. Any other change has all read again."""

    def __init__(self) -> None:
        self.history, self._sums = History(), dict[str, int]()

    def follow(self, graph: Graph) -> History:
        parts, history = graph.parts(), self.history
        if parts.keys() == self._sums.keys():
            return history
        read = {name: events_of(part()) for name, part in parts.items() if name not in self._sums}
        events = pl.concat([events_of([])[0], *(own for own, _ in read.values())])
        labels = {id: label for _, own in read.values() for id, label in own.items()}
        # A store merges its parts, so a new one may hold the events of those that are gone.
        gone = [total for name, total in self._sums.items() if name not in parts]
        is_new = events["known"] > history.last if gone else events["known"] >= history.last
        is_renamed = any(
            id in history.terms.numbers and history.labels.get(id) != label
            for id, label in labels.items()
        )
        if is_renamed or _checksum(events.filter(~is_new)) != sum(gone) % 2**64:
            self.history, self._sums = History(), {}
            return self.follow(graph)
        history.extend(events.filter(is_new), labels)
        sums = self._sums | {name: _checksum(own) for name, (own, _) in read.items()}
        self._sums = {name: sums[name] for name in parts}
        return history


def _checksum(events: pl.DataFrame) -> int:
    """It does not depend on their order."""
    return int(events.hash_rows().to_numpy().sum(dtype=np.uint64))
