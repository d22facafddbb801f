"""Decide how long an embedding trains, and let a later run go on from where one stopped."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from llmkg.completion.descent import Descent
from llmkg.completion.embeddings import Embedding
from llmkg.completion.presets import Recipe
from llmkg.graph.numbered import Ints, Numbered, both_ways
from llmkg.llm.tuning.checkpoint import Checkpoint
from llmkg.progress import Progress

_PROBED = 300  # Facts that show when to stop.
_PATIENCE, _GAIN = 3, 0.004  # It stops when so many epochs took less than this off the log rank.
_LEAST_EPOCHS = 3
_SAVED_EVERY = 30.0  # Seconds.


@dataclass
class Schedule:
    name: str
    model: Embedding
    recipe: Recipe
    folder: Path
    run: str  # What it is made from. No other run resumes it.
    progress: Progress
    is_cut: bool = False  # A deadline stopped it.

    def __post_init__(self) -> None:
        self._descent = Descent(self.model, self.recipe)
        self._checkpoint = Checkpoint.resumed(self.folder, self.run)
        if self._checkpoint.state:
            self._descent.load_state_dict(self._checkpoint.state)

    def fit(self, graph: Numbered, deadline: float) -> None:
        """Train on all but a few facts for as long as those gain, and then on them too."""
        facts = np.random.default_rng(0).permutation(graph.facts)
        probes, rows = map(both_ways, np.split(facts, [min(_PROBED, len(facts) // 20)]))
        epochs = min(self.recipe.epochs, max(_LEAST_EPOCHS, self.recipe.rows // len(rows)))
        state, saved = self._checkpoint, time.monotonic()
        while state.step < epochs - 1 and not self.is_cut:
            recent, earlier = state.losses[-_PATIENCE:], state.losses[:-_PATIENCE]
            if min(earlier, default=math.inf) - min(recent, default=0) < _GAIN:
                break
            self.progress(f"Training the {self.name}: epoch {state.step + 1} of at most {epochs}")
            self._epoch(rows, state.step, deadline)
            if not self.is_cut:
                state.step += 1
                state.losses.append(self._log_rank(graph, probes))
            if self.is_cut or time.monotonic() - saved > _SAVED_EVERY:
                state.state = {key: t.contiguous() for key, t in self._descent.state_dict().items()}
                state.save(self.folder)
                saved = time.monotonic()
        self.absorb(graph, facts[: len(probes) // 2], deadline)

    def absorb(self, graph: Numbered, new: Ints, deadline: float) -> None:
        """Pass once more over a graph, and several times over those of its facts that are new."""
        self.progress(f"Training the {self.name}: a last epoch")
        rows = both_ways(np.concatenate([graph.facts, *[new] * min(2, self._checkpoint.step // 4)]))
        self._epoch(rows, self._checkpoint.step + len(new), deadline)

    def _epoch(self, rows: Ints, seed: int, deadline: float) -> None:
        self.is_cut |= any(time.monotonic() > deadline for _ in self._descent.epoch(rows, seed))
        self.model.eval()

    @torch.inference_mode()
    def _log_rank(self, graph: Numbered, probes: Ints) -> float:
        """It follows the mean reciprocal rank, and is far less noisy."""
        model, total = self.model, 0.0
        for block in np.array_split(probes, 1 + len(probes) * len(graph) // 20_000_000):
            sources, steps, _ = torch.from_numpy(block).long().T
            asked = model.ask(model.table[sources], model.steps[steps])
            scores = model.compare(asked, model.table).cpu().numpy()
            for own, (source, step, end) in zip(scores, block.tolist(), strict=True):
                above = own > own[end]
                total += math.log1p(above.sum() - above[graph.ends(source, step)].sum())
        return total / max(len(probes), 1)
