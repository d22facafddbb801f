"""How far a run has come, in one file that is replaced at once."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from llmkg.folders import replacing

CHECKPOINT = "checkpoint.safetensors"
_BEST = "best/"


@dataclass
class Checkpoint:
    run: str  # What it was made from. No other run resumes it.
    step: int = 0
    done: float = 0.0  # The share of the schedule.
    losses: list[float] = field(default_factory=list)  # On validation pairs, from before step 1.
    best: dict[str, Tensor] = field(default_factory=dict)  # The adapter with the least of them.
    state: dict[str, Tensor] = field(default_factory=dict)

    @property
    def loss(self) -> float:
        return min(self.losses, default=math.inf)

    @classmethod
    def resumed(cls, folder: Path, run: str) -> "Checkpoint":
        """Give the run's checkpoint, or a new one where there is none that can be read."""
        with suppress(OSError, SafetensorError):
            with safe_open(folder / CHECKPOINT, "pt") as file:
                marks = (file.metadata() or {}).get(run)
            if marks:
                state = load_file(folder / CHECKPOINT)
                names = [name for name in state if name.startswith(_BEST)]
                best = {name.removeprefix(_BEST): state.pop(name) for name in names}
                return cls(run, **json.loads(marks), best=best, state=state)
        return cls(run)

    def save(self, folder: Path) -> None:
        marks = json.dumps({"step": self.step, "done": self.done, "losses": self.losses})
        best = {_BEST + name: weight for name, weight in self.best.items()}
        with replacing(folder / CHECKPOINT) as draft:
            save_file(self.state | best, draft, {self.run: marks})
