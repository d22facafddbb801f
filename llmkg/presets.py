"""Read the settings in the retrieval folder, or a user's file of them."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from llmkg.errors import InputError

_SHIPPED = files("llmkg.assets.retrieval")


def shipped(name: str) -> dict[str, Any]:
    return tomllib.loads((_SHIPPED / f"{name}.toml").read_text("utf-8"))


def given_preset(name: str, known: Mapping[str, str]) -> dict[str, Any]:
    """Read what a preset changes. `known` gives each shipped one's file."""
    if name in known:
        return shipped(known[name]) if name != "default" else {}
    try:
        return tomllib.loads(Path(name).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"--preset is one of {', '.join(known)}, or a TOML file. {name}: {cause}."
        ) from error
