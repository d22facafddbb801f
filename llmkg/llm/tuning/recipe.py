"""How to tune an adapter, read from the adapters folder and from a user's file."""

import math
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from llmkg.errors import InputError
from llmkg.settings import overridden


@dataclass(frozen=True, slots=True)
class Recipe:
    """A recipe's table `lora`, as adapters/README.md describes it."""

    base: str
    rank: int
    alpha: int
    targets: list[str]
    learning_rate: float
    batch: int
    epochs: int
    checks: int
    seed: int

    def __post_init__(self) -> None:
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"A recipe's learning_rate is above 0, not {self.learning_rate}.")
        if not self.targets or not all(isinstance(each, str) for each in self.targets):
            raise InputError('A recipe\'s targets are names of layers, such as ["q_proj"].')


def read_recipe(shipped: str, changes: str | Path | None = None) -> dict[str, Any]:
    """Give the tables of a shipped recipe, with what a user's file changes in them."""
    tables = tomllib.loads((files("llmkg.assets.adapters") / f"{shipped}.toml").read_text("utf-8"))
    if not changes or changes == shipped:
        return tables
    try:
        given = tomllib.loads(Path(changes).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"A recipe is {shipped}, or a TOML file. {changes}: {cause}.") from error
    return overridden(tables, given, str(changes))
