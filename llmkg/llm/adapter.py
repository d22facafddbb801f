"""A LoRA adapter on disk, in peft's layout."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from llmkg.errors import InputError, ModelError
from llmkg.folders import digest
from llmkg.llm.hub import same_model

if TYPE_CHECKING:
    from transformers import PreTrainedModel

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
PROJECTION = "projection.safetensors"  # The weights of a prefix, if one was trained too.


@dataclass(frozen=True, slots=True)
class Adapter:
    folder: Path
    name: str

    @classmethod
    def made_for(cls, model: str, folder: Path) -> Adapter:
        """Check an adapter before its model is downloaded or loaded."""
        name = adapter_name(folder)
        try:
            config = json.loads((folder / CONFIG).read_bytes())
            kind, base = config["peft_type"], str(config["base_model_name_or_path"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder / CONFIG} does not describe a peft adapter.") from error
        if kind != "LORA":
            raise InputError(f"The adapter {folder} is of the kind {kind}. Only LoRA is supported.")
        if not same_model(base, model):
            raise other_base(str(folder), base, model)
        return cls(folder, name)

    def merged(self, model: PreTrainedModel) -> PreTrainedModel:
        """Add it to the model's own weights, after which it costs nothing."""
        from peft import PeftModel
        from safetensors import SafetensorError

        try:
            adapted = PeftModel.from_pretrained(model, self.folder, torch_device="cpu")
        except (SafetensorError, ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:300]
            raise ModelError(f"Cannot load the adapter {self.folder}: {cause}") from error
        plain: PreTrainedModel = adapted.merge_and_unload()
        return plain


def adapter_name(folder: Path) -> str:
    """Name an adapter after its content, so that nothing cached for another is taken for its."""
    files = CONFIG, WEIGHTS, *[PROJECTION] * (folder / PROJECTION).exists()
    return f"llmkg-{digest(*(checksum(folder / file) for file in files))}"


def other_base(adapter: str, base: str, model: str) -> InputError:
    return InputError(
        f"The adapter {adapter} was made for {base}, not for {model}. Give --model {base}."
    )


def checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read the adapter's {path}: {error.strerror}.") from error
