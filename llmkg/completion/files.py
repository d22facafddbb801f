"""A model's file: named tensors, and some JSON with the file's format."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from llmkg.errors import InputError, StoreError
from llmkg.folders import replacing

T = TypeVar("T")


def write_model(path: Path, about: Mapping[str, Any], tensors: dict[str, Tensor]) -> None:
    with replacing(path) as draft:
        save_file(tensors, draft, {"llmkg": json.dumps(about)})


def read_model(
    path: Path, format: int, parse: Callable[[dict[str, Any], dict[str, Tensor]], T]
) -> T | None:
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["llmkg"])
            if about["format"] > format:
                raise InputError(f"{path} has format {about['format']}. Upgrade llmkg to use it.")
            return parse(about, {key: file.get_tensor(key) for key in file.keys()})  # noqa: SIM118
    except (
        SafetensorError,
        KeyError,
        ValueError,
        RuntimeError,
        pl.exceptions.PolarsError,
    ) as error:
        raise StoreError(f"{path} is damaged ({error}). Run llmkg train again.") from error
