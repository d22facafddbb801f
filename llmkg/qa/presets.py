"""A search's settings, read from the retrieval folder or from a user's file."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from llmkg.errors import InputError
from llmkg.settings import overridden

_SHIPPED = files("llmkg.assets.retrieval")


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
    shipped = sorted(path.name[:-5] for path in _SHIPPED.iterdir() if path.name.endswith(".toml"))
    shipped.remove("no-llm")  # It has an option of its own.
    try:
        given = (
            _shipped(name) if name in shipped else tomllib.loads(Path(name).read_text("utf-8-sig"))
        )
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"--preset is one of {', '.join(shipped)}, or a TOML file. {name}: {cause}."
        ) from error
    entities = given.get("method") == "entities"
    settings = _shipped("tog" if entities else "default")
    if no_llm and not entities:
        settings = overridden(settings, _shipped("no-llm"), "no-llm")
    settings = overridden(settings, {} if name == "default" else given, name)
    if settings.pop("method") not in ("plans", "entities"):
        raise InputError(f'{name}: method is "plans" or "entities".')
    if not entities and settings["score"]["model"] <= 0:
        raise InputError(f"{name}: the model's weight is above 0. To do without it, use --no-llm.")
    return EntitySettings(**settings) if entities else PlanSettings(**settings)


def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads((_SHIPPED / f"{name}.toml").read_text("utf-8"))
