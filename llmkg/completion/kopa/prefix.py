"""Project the frozen embeddings of a fact into vectors that a language model reads as tokens."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from llmkg.completion.embeddings import Embedding
from llmkg.llm.adapter import PROJECTION

TOKENS = "head", "relation", "tail", "fact"


class Prefix(nn.Module):
    """The token "fact" is made of what each dimension adds to the fact's score, in both directions.

    From the other three a model has to find that product itself, which takes far more training.
    """

    def __init__(self, embedding: Embedding, tokens: Sequence[str], width: int) -> None:
        super().__init__()
        self.embedding, size = embedding.requires_grad_(False), embedding.table.shape[1]
        self.width = width
        self.layers = nn.ModuleDict({name: nn.Linear(size, width) for name in tokens})

    @classmethod
    def saved(cls, folder: Path, embedding: Embedding, tokens: Sequence[str]) -> "Prefix":
        weights = load_file(folder / PROJECTION) if tokens else {}
        prefix = cls(embedding, tokens, max(map(len, weights.values()), default=0))
        prefix.load_state_dict(
            weights | {f"embedding.{n}": t for n, t in embedding.state_dict().items()}
        )
        return prefix

    def forward(self, facts: Tensor) -> Tensor:
        model, (heads, relations, tails) = self.embedding, facts.long().T
        head, tail = model.table[heads], model.table[tails]
        forth, back = model.steps[2 * relations], model.steps[2 * relations + 1]
        terms = model.terms(model.ask(head, forth), tail) + model.terms(model.ask(tail, back), head)
        given = {"head": head, "relation": forth, "tail": tail}
        given = {name: functional.normalize(own) for name, own in given.items()} | {"fact": terms}
        rows = [layer(given[name])[:, None] for name, layer in self.layers.items()]
        return torch.cat([head.new_empty(len(facts), 0, self.width), *rows], 1)
