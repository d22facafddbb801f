"""Where PyTorch runs, and whether half precision is quick there."""

import torch

from llmkg.errors import InputError


def device_named(name: str) -> torch.device:
    found = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if name == "auto":
        return found
    if name.partition(":")[0] not in ("cpu", found.type):
        usable = " or ".join(dict.fromkeys(["auto", "cpu", found.type]))
        raise InputError(f"On this machine --device is {usable}, not {name!r}.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, half precision is slower than single."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
