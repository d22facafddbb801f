"""Fit an embedding to facts, by cross-entropy over all nodes or over a sample of them."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from llmkg.completion.embeddings import Embedding
from llmkg.completion.presets import Recipe
from llmkg.graph.numbered import Ints
from llmkg.llm.devices import has_bfloat16

_GRAIN = 128
_LEAST_STEPS = 32  # In an epoch. A small graph gets smaller batches.


class Descent:
    """Its `state_dict` is all that a later process needs to go on."""

    def __init__(self, model: Embedding, recipe: Recipe) -> None:
        self.model, self._recipe = model, recipe
        self._squares = torch.full_like(model.table, 1e-20)  # Adagrad's, for the table.
        kind = torch.optim.Adagrad if model.learns_table else torch.optim.Adam
        self._optimiser = kind(model.parameters(), recipe.rate)

    def epoch(self, rows: Ints, seed: int) -> Iterator[None]:
        """Pass once over rows of source, step and end, and yield after each batch."""
        random, nodes = np.random.default_rng(seed), len(self.model.table)
        size = min(self._recipe.batch, -(-len(rows) // _LEAST_STEPS))
        sampler = _Sampler(rows, nodes, size, self._recipe.negatives)
        torch.manual_seed(seed)
        self.model.train()
        for batch in np.array_split(random.permutation(rows), -(-len(rows) // size)):
            self._step(batch, *sampler.draw(batch, random))
            yield

    def state_dict(self) -> dict[str, Tensor]:
        state = {"squares": self._squares} | self.model.state_dict()
        for number, own in self._optimiser.state_dict()["state"].items():
            state |= {f"optimiser.{number}.{name}": tensor for name, tensor in own.items()}
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._squares.copy_(state["squares"])
        self.model.load_state_dict({name: state[name] for name in self.model.state_dict()})
        saved = self._optimiser.state_dict()
        for key in (key for key in state if key.startswith("optimiser.")):
            _, number, name = key.split(".")
            saved["state"].setdefault(int(number), {})[name] = state[key]
        self._optimiser.load_state_dict(saved)

    def _step(self, batch: Ints, drawn: Ints | None, rarity: np.ndarray | None) -> None:
        model, recipe, device = self.model, self._recipe, self.model.table.device
        sources, steps, ends = torch.from_numpy(batch).long().to(device).T.contiguous()
        rows = None if drawn is None else torch.from_numpy(drawn).long().to(device)
        if rows is not None:
            sources, ends = torch.searchsorted(rows, sources), torch.searchsorted(rows, ends)
        table = model.table.detach() if rows is None else model.table.index_select(0, rows)
        # As leaves of their own, the batch's rows spare the table two dense gradients.
        heads, tails = table.index_select(0, sources), table.index_select(0, ends)
        for leaf in (table, heads, tails):
            leaf.requires_grad_(model.learns_table)
        relations = functional.embedding(steps, model.steps)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            scores = model.compare(model.ask(heads, relations), table)
            between = model.between(heads, tails) if recipe.relations else None
        outputs, gradients = [scores], [_excess(scores.detach(), ends, rarity)]
        if between is not None:
            outputs.append(between)
            gradients.append(recipe.relations * _excess(between.detach(), steps))
        if recipe.penalty:
            outputs.append(model.penalty(torch.cat([heads, relations, tails])))
            gradients.append(torch.tensor(recipe.penalty, device=device))
        torch.autograd.backward(outputs, gradients)
        self._optimiser.step()
        self._optimiser.zero_grad()
        if (gradient := table.grad) is not None:
            for places, leaf in ((sources, heads), (ends, tails)):
                if leaf.grad is not None:
                    gradient.index_add_(0, places, leaf.grad)
            self._update(rows, table.detach(), gradient)

    def _update(self, rows: Tensor | None, table: Tensor, gradient: Tensor) -> None:
        squares = self._squares if rows is None else self._squares.index_select(0, rows)
        squares.addcmul_(gradient, gradient)
        table.addcmul_(gradient, squares.rsqrt(), value=-self._recipe.rate)
        if rows is not None:
            self._squares.index_copy_(0, rows, squares)
            self.model.table.index_copy_(0, rows, table)


class _Sampler:
    """Draws the nodes that a batch shares as negatives.

    They are its own nodes, others that its steps are known to lead to, and any at all. The softmax
    then weighs each by its own score, which is what makes a negative self-adversarial.
    """

    def __init__(self, rows: Ints, nodes: int, batch: int, negatives: int) -> None:
        self._nodes, self._size = nodes, negatives
        steps, self._typed = np.divmod(np.unique(rows[:, 1] * np.int64(nodes) + rows[:, 2]), nodes)
        self._ranges = steps.searchsorted(np.arange(steps[-1] + 2))
        shares = np.bincount(rows[:, 1])[steps] / np.diff(self._ranges)[steps]
        draws = np.bincount(self._typed, shares, nodes) + np.bincount(
            rows[:, ::2].ravel(), None, nodes
        )
        expected = draws * batch / len(rows) + (negatives + _GRAIN / 2) / nodes
        self._rarity = -np.log(-np.expm1(-expected)).astype(np.float32)

    def draw(
        self, batch: Ints, random: np.random.Generator
    ) -> tuple[Ints | None, np.ndarray | None]:
        """Give the nodes, or None for all, and by how much each stands for more than itself."""
        if self._nodes <= self._size + 2 * len(batch):
            return None, None
        steps = batch[:, 1]
        typed = self._typed[random.integers(self._ranges[steps], self._ranges[steps + 1])]
        anything = random.integers(self._nodes, size=self._size)
        drawn = np.unique(np.concatenate([batch[:, ::2].ravel(), typed, anything]))
        # PyTorch compiles and keeps a kernel for each shape, so the sizes are made few.
        spare = np.setdiff1d(random.integers(self._nodes, size=8 * _GRAIN), drawn)
        drawn = np.union1d(drawn, random.permutation(spare)[: -len(drawn) % _GRAIN])
        return drawn, self._rarity[drawn]


def _excess(scores: Tensor, targets: Tensor, rarity: np.ndarray | None = None) -> Tensor:
    """Give the gradient of the cross-entropy, in two passes where autograd takes five."""
    rows = torch.arange(len(scores), device=scores.device)
    if rarity is not None:
        own = scores[rows, targets]
        scores = scores + torch.from_numpy(rarity).to(scores)
        scores[rows, targets] = own
    excess = scores.softmax(1)
    excess[rows, targets] -= 1
    return excess
