"""A search's settings, read from the retrieval folder or from a user's file."""

from dataclasses import dataclass
from typing import Any

from llmkg.errors import InputError
from llmkg.presets import given_preset, shipped
from llmkg.settings import overridden

NAMES = ("decompose", "default", "greedy", "ksl", "tog", "tog-r", "voting")


@dataclass(frozen=True, slots=True)
class PlanSettings:
    """As retrieval/default.toml describes them."""

    depth: int
    width: int
    margin: float
    explored: int
    whole_schema: int
    shortlist: int
    sure: float
    rivalry: float
    threshold: float
    learned: bool
    cascade: float
    student: float
    paraphrases: int
    decompose: bool
    score: dict[str, float]
    confidence: dict[str, float]
    query: dict[str, Any]


@dataclass(frozen=True, slots=True)
class EntitySettings:
    """As retrieval/tog.toml describes them."""

    depth: int
    width: int
    crowd: int
    sample: int
    score_entities: bool


def load_preset(name: str, no_llm: bool = False) -> PlanSettings | EntitySettings:
    """Read a shipped preset, or a file. What a file leaves out is as its method's preset has it."""
    given = given_preset(name, {each: each for each in NAMES})
    entities = given.get("method") == "entities"
    settings = shipped("tog" if entities else "default")
    if no_llm and not entities:
        settings = overridden(settings, shipped("no-llm"), "no-llm")
    settings = overridden(settings, given, name)
    if settings.pop("method") not in ("plans", "entities"):
        raise InputError(f'{name}: method is "plans" or "entities".')
    if not entities and settings["score"]["model"] <= 0:
        raise InputError(f"{name}: the model's weight is above 0. To do without it, use --no-llm.")
    return EntitySettings(**settings) if entities else PlanSettings(**settings)
