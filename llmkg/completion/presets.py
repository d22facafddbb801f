"""Completion's settings, as retrieval/completion.toml describes them."""

from dataclasses import dataclass

from llmkg.completion.embeddings import MODELS
from llmkg.errors import InputError
from llmkg.presets import shipped
from llmkg.rules.mining import Effort
from llmkg.rules.presets import PRESETS, load_settings
from llmkg.rules.timed.learning import Scope


@dataclass(frozen=True, slots=True)
class Recipe:
    epochs: int
    rows: int
    batch: int
    negatives: int
    rate: float
    penalty: float = 0.0
    relations: float = 0.0
    model: str = ""
    dimension: int = 0
    nodes: int = 0


@dataclass(frozen=True, slots=True)
class Prompting:
    candidates: int
    analogies: int
    supplements: int
    tokens: int
    queries: int
    listwise: bool


@dataclass(frozen=True, slots=True)
class Adapting:
    alone: bool


@dataclass(frozen=True, slots=True)
class Auditing:
    folds: int
    dimension: int
    rows: int


@dataclass(frozen=True, slots=True)
class Forecasting:
    signals: list[str]
    shortlist: int
    queries: int
    alone: bool


@dataclass(frozen=True, slots=True)
class Preset:
    signals: list[str]
    shortlist: int
    held_out: float
    queries: int
    rules: Effort
    embeddings: Recipe
    text: Recipe
    kicgpt: Prompting
    kopa: Adapting
    audit: Auditing
    forecast: Forecasting
    temporal_rules: Scope


def load_preset(name: str) -> Preset:
    usual, (of_rules, own) = shipped(PRESETS["default"]), load_settings(name)
    signals, temporal = usual["signals"], usual["forecast"]["signals"]
    parts = {
        "embeddings": Recipe,
        "text": Recipe,
        "kicgpt": Prompting,
        "kopa": Adapting,
        "audit": Auditing,
        "forecast": Forecasting,
    }
    own |= {key: kind(**own[key]) for key, kind in parts.items()}
    preset = Preset(rules=of_rules.rules, temporal_rules=of_rules.temporal_rules, **own)
    demands = {
        f"signals are among {', '.join(signals)}": all(each in signals for each in preset.signals),
        f"a forecast's signals are among {', '.join(temporal)}": all(
            each in temporal for each in preset.forecast.signals
        ),
        "a forecast's signals include activity": "activity" in preset.forecast.signals,
        "signals include counts": "counts" in preset.signals,
        f"model is one of {', '.join(MODELS)}": preset.embeddings.model in MODELS,
        "dimension is even": preset.embeddings.dimension % 2 == preset.audit.dimension % 2 == 0,
        "held_out is above 0, and at most 0.5": 0 < preset.held_out <= 0.5,
        "folds is at least 2": preset.audit.folds > 1,
        "each rate is above 0": min(preset.embeddings.rate, preset.text.rate) > 0,
    }
    for demand in (demand for demand, met in demands.items() if not met):
        raise InputError(f"{name}: see that {demand}.")
    return preset
