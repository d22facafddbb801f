"""The one ranker: small networks that turn a candidate's features into its score.

Each member leaves out a part of the queries, so every query has a score from one that never saw it.
"""

import time
from collections.abc import Sequence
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
_LEARNED = ("embeddings", "text")  # A new node or relation has none of their features.
_NEW_QUERIES, _NEW_CANDIDATES = 0.06, 0.02  # The shares that are made to look so.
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

    def gains(self, features: Floats, owners: Sequence[str], places: Sequence[int]) -> Floats:
        """Give what some candidates would lose if each signal saw them as average ones."""
        hidden = np.array([*dict.fromkeys(owners)])[:, None, None] == np.array(owners)
        own = features[places]
        return (self.scores(own) - self.scores(np.where(hidden, features.mean(0), own))).T


def fit_ranker(lessons: Lessons, deadline: float = np.inf, hidden: str = "") -> Ranker:
    """Have each held-out answer win the softmax against the candidates that are none."""
    torch.manual_seed(0)
    features, labels = torch.from_numpy(lessons.features), torch.from_numpy(lessons.labels)
    ranker, sample = Ranker(len(lessons.owners)), features[:: 1 + len(features) // 2000].float()
    ranker.mean.copy_(sample.mean((0, 1)))
    ranker.spread.copy_(sample.std((0, 1)) + 0.05)
    ranker.spread[np.array(lessons.owners) == hidden] = torch.inf
    useful = (labels == 1).any(1).nonzero()[:, 0]
    steps = min(max(_EPOCHS * len(useful) // _BATCH, _STEPS.start), _STEPS.stop) * bool(len(useful))
    optimiser = torch.optim.AdamW(ranker.parameters(), weight_decay=0.1, fused=True)
    learned = torch.tensor(
        [[owner == name for owner in lessons.owners] for name in _LEARNED]
    ).float()
    began = time.monotonic()
    for step in range(steps):
        # However short the time, it takes the steps without which it would be no ranker.
        late = (time.monotonic() - began) / max(deadline - began, 1e-9)
        if (done := max(step / steps, min(late, step / _STEPS.start))) >= 1:
            break
        optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 20, 1 - done)
        rows = useful[torch.randint(len(useful), (_BATCH,))]
        own, marks = features[rows].float(), labels[rows]
        new = (torch.rand(_BATCH, 1, len(_LEARNED)) < _NEW_QUERIES) | (
            torch.rand(*marks.shape, 1) < _NEW_CANDIDATES
        )
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(own.device)):
            scores = ranker(own * (1 - new.float() @ learned))
        rivals = scores.masked_fill(marks != 0, -1e4).logsumexp(2, keepdim=True)
        seen = rows % MEMBERS != torch.arange(MEMBERS)[:, None]
        lost = functional.softplus(rivals - scores) + _ANCHOR * functional.softplus(-scores)
        wrong = _ANCHOR * functional.softplus(scores) * (marks == 0)
        loss = ((lost * (marks == 1) + wrong) * seen[..., None]).sum()
        optimiser.zero_grad()
        (loss / _BATCH).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
    return ranker
