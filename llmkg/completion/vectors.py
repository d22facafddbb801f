"""The signal of an embedding, whether of the graph's structure or of its texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from llmkg.compiled import vectorised
from llmkg.completion.embeddings import Embedding
from llmkg.completion.signal import Columns, Look, below_best, log_rank, picked
from llmkg.graph.numbered import Edges, Ints, Numbered
from llmkg.rules.constants import spread
from llmkg.rules.walking import Floats, find

_ALIKE = 16  # Of a node's known partners, so many are compared with the one in question.


@dataclass(frozen=True)
class VectorSignal:
    name: str
    graph: Numbered
    model: Embedding  # Numbered as the graph is. What it has not learned has a vector of zeros.

    @torch.inference_mode()
    def look(self, step: int, sources: Ints) -> Look:
        model, graph = self.model, self.graph
        own = model.table[sources]
        asked = model.ask(own, model.steps[step].expand_as(own))
        logits = model.compare(asked, model.table)
        scores, totals = logits.numpy(), logits.logsumexp(1, keepdim=True).numpy()
        usable = self._learned[sources, None] & bool(model.steps[step].any())

        @torch.inference_mode()
        def describe(nodes: Ints) -> Columns:
            distinct, places = np.unique(nodes, return_inverse=True)
            vectors = model.table[distinct]
            back = model.compare(model.ask(vectors, model.steps[step ^ 1].expand_as(vectors)), own)
            forth, backwards = picked(scores, nodes), np.take_along_axis(back.numpy().T, places, 1)
            both, known = forth + backwards, usable & self._learned[nodes]
            columns = (
                *(each for own in (forth, both) for each in (below_best(own), log_rank(own))),
                forth - totals,
                forth,
                backwards,
                *_likeness(graph.edges, self._units, step, sources, nodes),
            )
            return [known, *(column * known for column in columns)]

        return Look([scores * usable], describe)

    def nearest(self, node: int, others: Ints) -> int:
        return int(others[(self._units[others] @ self._units[node]).argmax()])

    @cached_property
    def _learned(self) -> NDArray[np.bool_]:
        return np.asarray(self.model.table.numpy().any(1))

    @cached_property
    def _units(self) -> Floats:
        return torch.nn.functional.normalize(self.model.table).numpy()


@vectorised
def _likeness(edges: Edges, units: Floats, step: int, sources: Ints, nodes: Ints) -> Floats:
    """Compare each candidate with the source, and either with the other's known partners."""
    fans, steps, _, starts, ends, _, _, _ = edges
    columns = np.zeros((5, *nodes.shape), np.float32)

    def cosine(one: int, other: int) -> float:
        total = np.float32(0)
        for place in range(units.shape[1]):
            total += units[one, place] * units[other, place]
        return float(total)

    for row, source in enumerate(sources):
        for place, node in enumerate(nodes[row]):
            columns[0, row, place] = cosine(source, node)
            for way in range(2):
                one, other = (node, source) if way else (source, node)
                fan = find(steps, fans[one], fans[one + 1], step ^ way)
                if fan >= 0:
                    partners, most, total = (
                        spread(ends, starts[fan], starts[fan + 1], _ALIKE),
                        0.0,
                        0.0,
                    )
                    for partner in partners:
                        near = cosine(partner, other)
                        most, total = max(most, near), total + near
                    columns[1 + 2 * way, row, place] = most
                    columns[2 + 2 * way, row, place] = total / len(partners)
    return columns
