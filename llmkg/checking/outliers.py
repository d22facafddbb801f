"""The range beyond which a relation's numbers or dates are suspect."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from llmkg.graph.numbered import Ints, Numbered
from llmkg.graph.store.comparing import place

_LEAST = 12  # Values. Fewer have no usual range.
_EDGE = 0.05  # The share at either end that the usual range leaves out.
_FAR = 1.5  # Widths of that range. In a bell curve it is over six standard deviations.
_AHEAD, _LEAST_YEARS = 0.25, 2.0  # A date is far in the future after so many widths and years.


@dataclass(frozen=True, slots=True)
class Range:
    """Unless some are negative, numbers compare by their logarithms, as wealth and sizes should."""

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
        (low, high), own = (
            self.graph.magnitudes[[self.low, self.high]],
            self.graph.magnitudes[nodes],
        )
        if is_date := not place(self.graph.node(self.low).id)[2]:
            latest = max(high, date.today().year) + _AHEAD * (high - low) + _LEAST_YEARS
            own = np.where(own > latest, np.inf, own)
        elif low >= 0:
            low, high, own = np.arcsinh(low), np.arcsinh(high), np.arcsinh(own)
        margin = max(_FAR * (high - low), _LEAST_YEARS * is_date)
        return np.asarray(~((low - margin <= own) & (own <= high + margin)))
