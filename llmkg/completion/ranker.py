"""The one ranker: small networks that turn a candidate's features into its score.

Each member leaves out a part of the queries, so every query has a score from one that never saw it.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from llmkg.llm.devices import has_bfloat16
from llmkg.rules.walking import Floats

MEMBERS = 4
_HIDDEN, _BATCH, _RATE = 48, 32, 4e-3
_EPOCHS, _STEPS = 12, range(200, 3500)
LEARNED = ("embeddings", "text")  # A new node or relation has none of their features.
NEW, _NEW_CANDIDATES = 0.06, 0.02  # The shares that are made to look so.
_ANCHOR = 0.2  # The weight of a logistic loss, by which a list of poor candidates scores low.
_FAR = 8.0  # Standard deviations. A changed graph may give features that no fit has seen.


@dataclass(frozen=True, slots=True)
class Lessons:
    """Shortlists for held-out queries, a row for each."""

    features: NDArray[np.float16]
    labels: NDArray[np.int8]  # 1 for a held-out answer, and -1 where a list has ended.
    owners: Sequence[str]


class Ranker(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.first, self.direct = (
            nn.Linear(features, MEMBERS * _HIDDEN),
            nn.Linear(features, MEMBERS),
        )
        self.second = nn.Parameter(torch.randn(MEMBERS, _HIDDEN, _HIDDEN) / (3 * _HIDDEN) ** 0.5)
        self.shift = nn.Parameter(torch.zeros(MEMBERS, 1, _HIDDEN))
        self.last = nn.Parameter(torch.randn(MEMBERS, _HIDDEN, 1) / (3 * _HIDDEN) ** 0.5)
        nn.init.zeros_(self.direct.weight)

    def forward(self, features: Tensor) -> Tensor:
        """Give each member's scores."""
        rows = ((features - self.mean) / self.spread).clamp(-_FAR, _FAR).flatten(0, -2)
        hidden = functional.silu(self.first(rows)).view(-1, MEMBERS, _HIDDEN).transpose(0, 1)
        deep = functional.silu(torch.baddbmm(self.shift, hidden, self.second)) @ self.last
        scores: Tensor = deep[..., 0].float() + self.direct(rows).T.float()
        return scores.reshape(MEMBERS, *features.shape[:-1])

    @torch.inference_mode()
    def scores(self, features: Floats) -> Floats:
        scores: Floats = self(torch.from_numpy(features)).mean(0).numpy()
        return scores

    @torch.inference_mode()
    def unseen_scores(self, lessons: Lessons) -> Floats:
        """Score each query that it was fitted on by the member that left it out."""
        features, parts = torch.from_numpy(lessons.features), torch.arange(len(lessons.labels))
        each = [
            self(features[rows].float())[rows % MEMBERS, rows - rows[0]]
            for rows in torch.split(parts, 64)
        ]
        return torch.cat(each).masked_fill(torch.from_numpy(lessons.labels < 0), -torch.inf).numpy()

    def gains(self, features: Floats, owners: Sequence[str], usual: Floats) -> Floats:
        """Give what some candidates would lose if each signal saw them as usual ones."""
        hidden = np.array([*dict.fromkeys(owners)])[:, None, None] == np.array(owners)
        return (self.scores(features) - self.scores(np.where(hidden, usual, features))).T

    def descend(
        self,
        sample: Tensor,
        owners: Sequence[str],
        steps: int,
        deadline: float,
        loss: Callable[[Callable[[Tensor, Tensor], Tensor]], Tensor],
        hidden: str = "",
    ) -> None:
        """Scale the features by a sample, and lower a loss.

        That is given a function which scores features, and takes those rows to look new which it
        marks for each learned signal.
        """
        self.mean.copy_(sample.flatten(0, -2).mean(0))
        self.spread.copy_(sample.flatten(0, -2).std(0, correction=0) + 0.05)
        self.spread[np.array(owners) == hidden] = torch.inf
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=0.1, fused=True)
        learned = torch.tensor([[owner == name for owner in owners] for name in LEARNED]).float()

        def scored(features: Tensor, new: Tensor) -> Tensor:
            with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(features.device)):
                scores: Tensor = self(features * (1 - new.float() @ learned))
            return scores

        began = time.monotonic()
        for step in range(steps):
            # However short the time, it takes the steps without which it would be no ranker.
            late = (time.monotonic() - began) / max(deadline - began, 1e-9)
            if (done := max(step / steps, min(late, step / _STEPS.start))) >= 1:
                break
            optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 20, 1 - done)
            optimiser.zero_grad()
            torch.autograd.backward(loss(scored))
            optimiser.step()


def fit_ranker(
    lessons: Lessons, deadline: float = np.inf, hidden: str = "", epochs: int = _EPOCHS
) -> Ranker:
    """Have each held-out answer win the softmax against the candidates that are none."""
    torch.manual_seed(0)
    features, labels = torch.from_numpy(lessons.features), torch.from_numpy(lessons.labels)
    ranker, sample = Ranker(len(lessons.owners)), features[:: 1 + len(features) // 2000].float()
    useful = (labels == 1).any(1).nonzero()[:, 0]
    steps = min(max(epochs * len(useful) // _BATCH, _STEPS.start), _STEPS.stop) * bool(len(useful))

    def loss(scored: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        rows = useful[torch.randint(len(useful), (_BATCH,))]
        marks, queries = labels[rows], torch.rand(_BATCH, 1, len(LEARNED)) < NEW
        new = queries | (torch.rand(*marks.shape, 1) < _NEW_CANDIDATES)
        scores = scored(features[rows].float(), new)
        rivals = scores.masked_fill(marks != 0, -1e4).logsumexp(2, keepdim=True)
        seen = rows % MEMBERS != torch.arange(MEMBERS)[:, None]
        lost = functional.softplus(rivals - scores) + _ANCHOR * functional.softplus(-scores)
        wrong = _ANCHOR * functional.softplus(scores) * (marks == 0)
        return ((lost * (marks == 1) + wrong) * seen[..., None]).sum() / _BATCH

    ranker.descend(sample, lessons.owners, steps, deadline, loss, hidden)
    return ranker
