"""The ranker as it is fitted to tell true facts from false ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from torch import Tensor
from torch.nn import functional

from llmkg.completion.calibration import Doubles, Logistic
from llmkg.completion.corrupting import corrupted
from llmkg.completion.ranker import LEARNED, MEMBERS, NEW, Ranker
from llmkg.completion.signal import Signal, weighed
from llmkg.completion.vectors import vectors_among
from llmkg.graph.numbered import Ints, Numbered
from llmkg.rules.walking import Floats

TRUE, LABELLED, MADE = range(3)  # A false case was labelled so by a user, or made from a true one.
_BATCH, _EPOCHS, _STEPS = 256, 80, range(200, 3000)
_MADE = 16_000  # False cases that are made, beside two for each true one.
_NOISE = 0.3  # Standard deviations, added to each feature.
_OFFSET = 0.55  # The standard deviation that is expected of a relation's offset.
_TRUSTED = 0.96  # The most that labelled cases count for. The others keep plain nonsense out.
_FEW_IN_ALL, _FEW = 50, 1.0  # With so many, or so many of a relation, they count for half of that.


class Cases(NamedTuple):
    """Facts that the signals have not seen, true and false."""

    owners: Sequence[str]  # The signal of each feature.
    facts: Ints
    features: Floats
    kinds: NDArray[np.int8]
    shares: Doubles  # What one counts for among those of its kind.
    parts: NDArray[np.intp]  # The member that leaves it out, as it does the fact that it came from.

    @classmethod
    def of(
        cls, graph: Numbered, signals: Sequence[Signal], held: Ints, labelled: Ints, turns: int = 1
    ) -> Cases:
        """The true ones come first. `turns` says how many such sets will be joined."""
        made, origins, shares = corrupted(
            graph, held, vectors_among(signals), _MADE // turns + 2 * len(held)
        )
        facts, sizes = np.concatenate([held, labelled, made]), [*map(len, (held, labelled, made))]
        parts = np.random.default_rng(0).permutation(len(held) + len(labelled)) % MEMBERS
        features, owners = weighed(graph, signals, facts)
        kinds = np.repeat(np.array([TRUE, LABELLED, MADE], np.int8), sizes)
        own = kinds, np.r_[np.ones(len(parts)), shares], np.r_[parts, parts[origins]]
        return cls(owners, facts, features, *own)

    @classmethod
    def joined(cls, each: Sequence[Cases]) -> Cases:
        columns = zip(*(own[1:] for own in each), strict=True)
        return cls(each[0].owners, *map(np.concatenate, columns))

    def taking(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Cases:
        columns: Sequence[Any] = self[1:]
        return Cases(self.owners, *(column[rows] for column in columns))

    @property
    def weights(self) -> Doubles:
        """The false weigh as much as the true. Labelled ones stand in for the made ones."""
        true, labelled = (int(np.sum(self.kinds == kind)) for kind in (TRUE, LABELLED))
        trust, relations = _TRUSTED * labelled / (labelled + _FEW_IN_ALL), self.facts[:, 1]
        own = np.bincount(relations, self.kinds == LABELLED)[relations]
        made = 1 - trust * own / (own + _FEW)
        false = np.where(self.kinds == MADE, made, trust * true / max(labelled, 1))
        return self.shares * np.where(self.kinds == TRUE, 1, false)

    @property
    def telling(self) -> Doubles:
        """Weigh the true against the labelled cases alone, where there are any."""
        false = LABELLED if LABELLED in self.kinds else MADE
        totals = np.bincount(self.kinds, self.shares).clip(1e-9)[self.kinds]
        weights: Doubles = np.isin(self.kinds, (TRUE, false)) * self.shares / totals
        return weights

    def accuracy(self, odds: Doubles) -> float:
        return float(np.average((odds >= 0) == (self.kinds == TRUE), weights=self.telling))


class Checker(Ranker):
    """Its log-odds are for a claim that was as likely true as false before the graph was asked."""

    scale: Tensor
    offsets: Tensor  # For each relation. They take the place of thresholds.

    def __init__(self, features: int, relations: int) -> None:
        super().__init__(features)
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("offsets", torch.zeros(relations))

    @torch.inference_mode()
    def odds(
        self, features: Floats, relations: Ints, parts: NDArray[np.intp] | None = None
    ) -> Doubles:
        """Given `parts`, each case is scored by the member that left it out."""
        each = torch.cat([*map(self, torch.split(torch.from_numpy(features), 4096))], 1)
        scores = each.mean(0) if parts is None else each[parts, torch.arange(len(parts))]
        odds: Doubles = (self.scale * scores + self.offsets[relations]).double().numpy()
        return odds

    def unseen_odds(self, cases: Cases) -> Doubles:
        return self.odds(cases.features, cases.facts[:, 1], cases.parts)


def fit_checker(cases: Cases, relations: int, deadline: float = np.inf) -> Checker:
    torch.manual_seed(0)
    owners = cases.owners
    checker, weights, truths = Checker(len(owners), relations), cases.weights, cases.kinds == TRUE
    features, parts = torch.from_numpy(cases.features), torch.from_numpy(cases.parts)
    steps = min(max(2 * _EPOCHS * truths.sum() // _BATCH, _STEPS.start), _STEPS.stop)
    drawn = np.random.default_rng(0).choice(len(truths), (steps, _BATCH), p=weights / weights.sum())
    batches = iter(drawn)

    def loss(scored: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        rows = next(batches)
        noisy = features[rows] + _NOISE * checker.spread * torch.randn(_BATCH, len(owners))
        scores = scored(noisy, torch.rand(_BATCH, len(LEARNED)) < NEW)
        lost = functional.softplus(scores * torch.from_numpy(1 - 2 * truths[rows]))
        return (lost * (parts[rows] != torch.arange(MEMBERS)[:, None])).mean()

    checker.descend(features[drawn[:64].ravel()], owners, steps, deadline, loss)
    own, count = cases.facts[:, 1], len(truths)
    marks = csr_array((np.full(count, _OFFSET), own, np.arange(count + 1)), (count, relations))
    columns = hstack([checker.unseen_odds(cases)[:, None], marks], "csr")
    scale, *offsets, bias = Logistic.fitted(columns, truths, weights).weights
    checker.scale.fill_(max(scale, 0.0))
    checker.offsets.copy_(_OFFSET * torch.tensor(offsets) + bias)
    return checker
