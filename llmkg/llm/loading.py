"""Bring a model's weights into memory, to score with or to tune."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, PreTrainedModel

from llmkg.errors import InputError, ModelError
from llmkg.llm.devices import has_bfloat16
from llmkg.llm.hub import quietly
from llmkg.llm.tree import ATTENTION


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(f"Cannot load {name} as a language model: {error}") from error


def precision(dtype: str, device: torch.device) -> str:
    if dtype != "auto":
        return dtype
    if device.type == "cpu":
        return "int8"
    old_card = device.type == "cuda" and not has_bfloat16(device)
    return "float16" if old_card else "bfloat16"


def read_model(folder: Path, dtype: str, device: torch.device) -> PreTrainedModel:
    """Give a model that can still take an adapter, and has yet to be `placed`."""
    if dtype == "int8" and device.type != "cpu":
        raise InputError("--dtype int8 runs on the CPU alone. Add --device cpu.")
    return _read(folder, torch.bfloat16 if dtype == "int8" else getattr(torch, dtype))


def input_embeddings(folder: Path) -> torch.nn.Module:
    """The other weights are only mapped, and so never read."""
    layer: torch.nn.Module = _read(folder, "auto").get_input_embeddings()
    return layer


def placed(model: PreTrainedModel, dtype: str, device: torch.device) -> PreTrainedModel:
    if dtype == "int8":
        from llmkg.llm.int8 import quantise  # Numba is slow to import.

        quantise(model)
    torch.nn.Module.to(model, device)
    return model


def _read(folder: Path, dtype: torch.dtype | str) -> PreTrainedModel:
    model: PreTrainedModel = AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=dtype,
        attn_implementation=ATTENTION,
        use_safetensors=True,
        trust_remote_code=False,
    )
    return model
