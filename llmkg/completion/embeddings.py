"""Models that score a fact by comparing a vector made from its query with its candidate's."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from llmkg.graph.numbered import Ints

_SMALL = 1e-3


class Embedding(nn.Module):
    """Each step has its own parameters, so that a head is predicted just as a tail is."""

    table: Tensor  # A row for each node. The trainer updates the rows that it touches.
    learns_table: ClassVar[bool] = True

    def __init__(self, table: Tensor, steps: int) -> None:
        super().__init__()
        self.register_buffer("table", table)
        self.steps = nn.Parameter(torch.randn(steps, table.shape[1]) * _SMALL)

    @classmethod
    def untrained(cls, nodes: int, steps: int, dimension: int) -> "Embedding":
        return cls(torch.randn(nodes, dimension) * _SMALL, steps)

    def ask(self, sources: Tensor, steps: Tensor) -> Tensor:
        """Give the vector of each query, from its source's and its step's."""
        raise NotImplementedError

    def asked(self, step: int, sources: Ints) -> Tensor:
        distinct, places = np.unique(sources, return_inverse=True)
        own = self.table[distinct]
        return self.ask(own, self.steps[step].expand_as(own))[places]

    def compare(self, asked: Tensor, candidates: Tensor) -> Tensor:
        """Score every candidate for every query. Both may have a leading batch dimension."""
        return asked @ candidates.mT

    def terms(self, asked: Tensor, ends: Tensor) -> Tensor:
        """Give what each dimension adds to the score of each query's own end."""
        return asked * ends

    def between(self, sources: Tensor, ends: Tensor) -> Tensor | None:
        """Score every step for each pair, where one product can do that."""
        return None

    def penalty(self, vectors: Tensor) -> Tensor:
        return vectors.abs().pow(3).sum()


class DistMult(Embedding):
    def ask(self, sources: Tensor, steps: Tensor) -> Tensor:
        return sources * steps

    def between(self, sources: Tensor, ends: Tensor) -> Tensor:
        return (sources * ends) @ self.steps.T


class ComplEx(Embedding):
    """A vector holds its real parts, and then its imaginary parts."""

    def ask(self, sources: Tensor, steps: Tensor) -> Tensor:
        return _times(sources.chunk(2, -1), steps.chunk(2, -1))

    def between(self, sources: Tensor, ends: Tensor) -> Tensor:
        real, imaginary = sources.chunk(2, -1)
        return _times((real, -imaginary), ends.chunk(2, -1)) @ self.steps.T

    def penalty(self, vectors: Tensor) -> Tensor:
        real, imaginary = vectors.chunk(2, -1)
        squares = real * real + imaginary * imaginary + 1e-20
        return (squares * squares.sqrt()).sum()


class TransE(Embedding):
    def ask(self, sources: Tensor, steps: Tensor) -> Tensor:
        return sources + steps

    def compare(self, asked: Tensor, candidates: Tensor) -> Tensor:
        """The Euclidean distance, by way of one product."""
        lengths = asked.square().sum(-1)[..., None] + candidates.square().sum(-1)[..., None, :]
        return -(lengths - 2 * asked @ candidates.mT).clamp(min=_SMALL).sqrt()

    def terms(self, asked: Tensor, ends: Tensor) -> Tensor:
        return -(asked - ends).square()

    def penalty(self, vectors: Tensor) -> Tensor:
        return super().penalty(vectors) / vectors.shape[-1]  # Distances need far longer vectors.


class RotatE(TransE):
    def ask(self, sources: Tensor, steps: Tensor) -> Tensor:
        angles = torch.pi * steps.chunk(2, -1)[0]
        return _times(sources.chunk(2, -1), (angles.cos(), angles.sin()))


class Reader(Embedding):
    """SimKGC's two towers on a frozen encoder: only the way from query to answer is learned."""

    learns_table = False

    def __init__(self, table: Tensor, steps: int) -> None:
        super().__init__(table, steps)
        width = table.shape[1]
        self.hidden, self.out = nn.Linear(2 * width, 2 * width), nn.Linear(2 * width, width)
        self.gate = nn.Linear(width, width)

    def ask(self, sources: Tensor, steps: Tensor) -> Tensor:
        scale = sources.shape[-1] ** 0.5  # The encoder's vectors have unit length.
        hidden = functional.gelu(self.hidden(torch.cat([sources, steps], -1) * scale))
        dropped = functional.dropout(hidden, 0.3, self.training)
        asked: Tensor = self.out(dropped) + sources * scale * (1 + self.gate(steps * scale))
        return asked


MODELS: dict[str, type[Embedding]] = {
    model.__name__.lower(): model for model in (ComplEx, DistMult, RotatE, TransE)
}


def _times(left: tuple[Tensor, ...], right: tuple[Tensor, ...]) -> Tensor:
    (a, b), (c, d) = left, right
    return torch.cat([a * c - b * d, a * d + b * c], -1)
