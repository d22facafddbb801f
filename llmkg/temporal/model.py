"""What training learned of a graph's events. It knows relations by their ids, and no node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from llmkg.completion.calibration import Logistic
from llmkg.completion.files import read_model, write_model
from llmkg.completion.ranker import Ranker
from llmkg.rules.timed.patterns import Patterns

FORMAT = 1
FILE = "forecast.safetensors"


@dataclass(frozen=True)
class Model:
    relations: Sequence[str]
    patterns: Patterns
    horizon: float  # It has seen what was known by then.
    signals: Sequence[str] = ()
    ranker: Ranker | None = None  # None where there were too few events to fit one.
    probability: Logistic | None = None

    def save(self, path: Path) -> None:
        tensors = {**self.ranker.state_dict()} if self.ranker else {}
        tensors |= {
            name: torch.from_numpy(getattr(self.patterns, name)) for name in ("keys", "counts")
        }
        about = {
            "format": FORMAT,
            **{name: getattr(self, name) for name in ("relations", "horizon", "signals")},
            "unit": self.patterns.unit,
            "calibration": self.probability and self.probability.weights,
        }
        write_model(path, about, tensors)

    @classmethod
    def load(cls, path: Path) -> Model | None:
        return read_model(path, FORMAT, cls._parsed)

    @classmethod
    def _parsed(cls, about: dict[str, Any], tensors: dict[str, Tensor]) -> Model:
        patterns = Patterns(
            tensors.pop("keys").numpy(), tensors.pop("counts").numpy(), about["unit"]
        )
        if ranker := Ranker(len(tensors["mean"])) if tensors else None:
            ranker.load_state_dict(tensors)
        probability = about["calibration"] and Logistic(about["calibration"])
        return cls(
            about["relations"], patterns, about["horizon"], about["signals"], ranker, probability
        )
