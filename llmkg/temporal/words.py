"""The words of the nodes' names, as they came to be known."""

import re
from collections.abc import Sequence

import numpy as np

from llmkg.graph.history import History, Register
from llmkg.graph.numbered import Ints
from llmkg.graph.timelines import END, Timelines, grown

_WORDS = 6  # The last so many of a name.
_LONG_AGO = -1e18  # For a node with a fact that has no time.


class Words:
    def __init__(self, history: History) -> None:
        self.history, self._words, self._count = history, Register[str](), 0
        self.of_nodes = np.zeros((0, _WORDS), np.int32)
        self.lines = Timelines.none()  # For each word, an edge to each node from its first event.
        self.follow()

    def follow(self) -> None:
        """Take up the nodes that are new."""
        history, new = self.history, np.arange(self._count, len(self.history.terms))
        labels = [history.node(node).label for node in new.tolist()]
        self._words(word for label in labels for word in _split(label))
        self._count += len(new)
        self.of_nodes = grown(self.of_nodes, self._count)
        self.of_nodes[new] = numbers = self.of(labels)
        nodes, edges = (
            new[np.nonzero(numbers >= 0)[0]],
            np.zeros(((numbers >= 0).sum(), 4), np.int32),
        )
        edges[:, END], times = nodes, history.by_node.times[history.by_node.starts[nodes]]
        self.lines = self.lines.extended(numbers[numbers >= 0], times.clip(_LONG_AGO), edges)

    def of(self, labels: Sequence[str]) -> Ints:
        """Give a row for each, with -1 for an unknown word and where there are no more."""
        known = self._words.numbers
        rows = [
            [*(known.get(word, -1) for word in _split(label)), *[-1] * _WORDS][:_WORDS]
            for label in labels
        ]
        return np.array(rows, np.int32).reshape(-1, _WORDS)


def _split(label: str) -> list[str]:
    return [*dict.fromkeys(re.findall(r"[^\W_]+", label.lower()))][-_WORDS:]
