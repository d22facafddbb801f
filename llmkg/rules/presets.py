"""The settings of rules, which share retrieval/completion.toml with those of completion."""

from dataclasses import dataclass
from typing import Any

from llmkg.errors import InputError
from llmkg.presets import given_preset, shipped
from llmkg.rules.mining import Effort
from llmkg.rules.rule import LONGEST
from llmkg.rules.timed.learning import Scope
from llmkg.settings import overridden

PRESETS = {
    "default": "completion",
    "kicgpt": "completion-kicgpt",
    "kopa": "completion-kopa",
    "chatrule": "rules-chatrule",
    "tlogic": "forecast-tlogic",
}


@dataclass(frozen=True, slots=True)
class Consulting:
    facts: int
    paths: int
    calls: int
    rules: int
    judged: int
    worded: int
    alone: bool


@dataclass(frozen=True, slots=True)
class RuleSettings:
    rules: Effort
    chatrule: Consulting
    temporal_rules: Scope


def load_settings(name: str) -> tuple[RuleSettings, dict[str, Any]]:
    """Give those of rules, and the rest."""
    own = overridden(shipped(PRESETS["default"]), given_preset(name, PRESETS), name)
    settings = RuleSettings(
        Effort(**own.pop("rules")),
        Consulting(**own.pop("chatrule")),
        Scope(**own.pop("temporal_rules")),
    )
    if settings.rules.longest > LONGEST:
        raise InputError(f"{name}: see that longest is at most {LONGEST}.")
    return settings, own
