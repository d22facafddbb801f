"""The range beyond which a relation's numbers or dates are suspect."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llmkg.completion.calibration import Doubles
from llmkg.graph.numbered import Ints, Numbered

_LEAST = 12  # Values. Fewer have no usual range.
_EDGE = 0.05  # The share at either end that the usual range leaves out.
_FAR = 1.5  # Widths of that range. In a bell curve it is over six standard deviations.


@dataclass(frozen=True, slots=True)
class Range:
    """Unless some are negative, values compare by their logarithms, as wealth and sizes should."""

    graph: Numbered
    low: int  # Nodes.
    high: int
    tails: Ints

    @classmethod
    def of(cls, graph: Numbered, relation: int) -> Range | None:
        fans = graph.fans_of(2 * relation + 1)
        tails = np.repeat(graph.edges.owners[fans], graph.fan_sizes[fans])
        amounts = tails[graph.amounts[tails]]
        if len(amounts) < max(_LEAST, (1 - 2 * _EDGE) * len(tails)):
            return None
        ordered = amounts[graph.magnitudes[amounts].argsort()]
        edge = max(1, int(_EDGE * len(ordered)))
        low, high = ordered[[edge, -1 - edge]].tolist()
        return cls(graph, low, high, tails) if np.ptp(graph.magnitudes[[low, high]]) else None

    def lacks(self, nodes: Ints) -> NDArray[np.bool_]:
        """A text among amounts is an outlier too."""
        (low, high), own = self._scaled(np.array([self.low, self.high])), self._scaled(nodes)
        margin = _FAR * (high - low)
        return np.asarray(~((low - margin <= own) & (own <= high + margin)))

    def _scaled(self, nodes: Ints) -> Doubles:
        own = self.graph.magnitudes[nodes]
        return np.arcsinh(own) if self.graph.magnitudes[self.low] >= 0 else own
