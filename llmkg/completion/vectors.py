"""The signal of an embedding, whether of the graph's structure or of its texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from llmkg.compiled import vectorised
from llmkg.completion.embeddings import Embedding
from llmkg.completion.signal import Columns, Look, Pairs, Signal, below_best, log_rank, picked
from llmkg.graph.numbered import Edges, Ints, Numbered
from llmkg.rules.constants import spread
from llmkg.rules.walking import Floats, ends_of

_ALIKE = 16  # Of a node's known partners, so many are compared with the one in question.
_SEARCHED = 200  # And among so many, the most similar is looked for.
_RIVALS = 512  # The commonest ends of a step, against which a given one is set.


@dataclass(frozen=True)
class VectorSignal:
    name: str
    graph: Numbered
    model: Embedding  # Numbered as the graph is. What it has not learned has a vector of zeros.

    @torch.inference_mode()
    def look(self, step: int, sources: Ints) -> Look:
        model, graph = self.model, self.graph
        own, logits = model.table[sources], model.compare(model.asked(step, sources), model.table)
        scores, totals = logits.numpy(), logits.logsumexp(1, keepdim=True).numpy()
        usable = self.learned[sources, None] & bool(model.steps[step].any())

        @torch.inference_mode()
        def describe(nodes: Ints) -> Columns:
            distinct, places = np.unique(nodes, return_inverse=True)
            back = model.compare(model.asked(step ^ 1, distinct), own)
            forth, backwards = picked(scores, nodes), np.take_along_axis(back.numpy().T, places, 1)
            both, known = forth + backwards, usable & self.learned[nodes]
            columns = (
                *(each for own in (forth, both) for each in (below_best(own), log_rank(own))),
                forth - totals,
                forth,
                backwards,
                *_likeness(graph.edges, self._units, step, sources, nodes),
            )
            return [known, *(column * known for column in columns)]

        return Look([scores * usable], describe)

    @torch.inference_mode()
    def weigh(self, pairs: Pairs) -> Columns:
        """Compare each end with the step's commonest ones, and with the source's known partners."""
        model, columns = self.model, []
        for step, sources, ends in pairs.ways:
            asked = model.asked(step, sources)
            own = model.compare(asked[:, None], model.table[ends][:, None]).numpy().ravel()
            rivals = self._rivals(step, asked)
            columns += [own, *_standing(self.graph.edges, step, sources, ends, own, *rivals)]
        alike = _likeness(self.graph.edges, self._units, *pairs[:2], pairs.ends[:, None])[..., 0]
        known = self.knows(pairs)
        return [known, *(column * known for column in (*columns, *alike))]

    @torch.inference_mode()
    def rivals(self, step: int, sources: Ints) -> tuple[Ints, Floats]:
        """Give the nodes that a step leads to most often, and their scores for each source."""
        return self._rivals(step, self.model.asked(step, sources))

    def knows(self, pairs: Pairs) -> NDArray[np.bool_]:
        is_learned = bool(self.model.steps[pairs.step].any())
        return self.learned[pairs.sources] & self.learned[pairs.ends] & is_learned

    def nearest(self, pairs: Pairs) -> list[int]:
        """Give the partner of each source that is most like its end, or -1."""
        partners: list[int] = _nearest(self.graph.edges, self._units, *pairs).tolist()
        return partners

    def _rivals(self, step: int, asked: torch.Tensor) -> tuple[Ints, Floats]:
        nodes = self.graph.commonest(step, _RIVALS)
        return nodes, self.model.compare(asked, self.model.table[nodes]).numpy()

    @cached_property
    def learned(self) -> NDArray[np.bool_]:
        return np.asarray(self.model.table.numpy().any(1))

    @cached_property
    def _units(self) -> Floats:
        return torch.nn.functional.normalize(self.model.table).numpy()


def vectors_among(signals: Sequence[Signal]) -> VectorSignal | None:
    """That of the structure comes before that of the texts."""
    return next((each for each in signals if isinstance(each, VectorSignal)), None)


@vectorised
def _standing(
    edges: Edges, step: int, sources: Ints, ends: Ints, own: Floats, rivals: Ints, scores: Floats
) -> Floats:
    """Set each end's score against those of the rivals that are not its source's partners yet."""
    columns = np.zeros((4, len(sources)), np.float32)
    for row, source in enumerate(sources):
        partners, place = ends_of(edges, source, step), 0
        best, above, total, taken = own[row] - np.float32(20), 0, 0.0, 0.0
        for number, rival in enumerate(rivals):
            while place < len(partners) and partners[place] < rival:
                place += 1
            odds = np.exp(min(scores[row, number] - own[row], np.float32(40)))
            if place < len(partners) and partners[place] == rival:
                taken += odds
            elif rival != ends[row]:
                best, total = max(best, scores[row, number]), total + odds
                above += odds > 1
        columns[0, row], columns[1, row] = own[row] - best, np.log1p(above)
        columns[2, row], columns[3, row] = np.log1p(total), np.log1p(total + taken)
    return columns


@vectorised
def _likeness(edges: Edges, units: Floats, step: int, sources: Ints, nodes: Ints) -> Floats:
    """Compare each candidate with the source, and either with the other's known partners."""
    columns = np.zeros((5, *nodes.shape), np.float32)

    for row, source in enumerate(sources):
        for place, node in enumerate(nodes[row]):
            columns[0, row, place] = _cosine(units, source, node)
            for way in range(2):
                one, other = (node, source) if way else (source, node)
                partners = ends_of(edges, one, step ^ way)
                if len(partners):
                    partners, most, total = spread(partners, 0, len(partners), _ALIKE), 0.0, 0.0
                    for partner in partners:
                        near = _cosine(units, partner, other)
                        most, total = max(most, near), total + near
                    columns[1 + 2 * way, row, place] = most
                    columns[2 + 2 * way, row, place] = total / len(partners)
    return columns


@vectorised
def _nearest(edges: Edges, units: Floats, step: int, sources: Ints, ends: Ints) -> Ints:
    found = np.full(len(sources), -1, np.int32)
    for row, source in enumerate(sources):
        partners, most = ends_of(edges, source, step), 0.0
        for partner in spread(partners, 0, len(partners), _SEARCHED):
            near = _cosine(units, partner, ends[row])
            if near > most and partner != ends[row]:
                found[row], most = partner, near
    return found


@vectorised
def _cosine(units: Floats, one: int, other: int) -> float:
    total = np.float32(0)
    for place in range(units.shape[1]):
        total += units[one, place] * units[other, place]
    return float(total)
