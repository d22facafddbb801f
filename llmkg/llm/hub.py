"""Find a model's files, downloading them only once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import snapshot_download

from llmkg.errors import InputError, ModelError
from llmkg.progress import Progress

_NEEDED = ["*.json", "model*.safetensors", "*.txt"]  # No pickles, and no code.
_WEIGHTS = "*.safetensors"
_TOKENIZER = "tokenizer.json"
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "original/*"]


def model_folder(name: str, progress: Progress) -> Path:
    """Give the folder of a model on disk or on the Hugging Face Hub."""
    return _folder(name, _NEEDED, _WEIGHTS, progress)


def tokenizer_folder(name: str, progress: Progress) -> Path:
    """Give a folder with a model's tokenizer, leaving its weights on the Hub."""
    folder = _folder(name, [_TOKENIZER], _TOKENIZER, progress)
    if not (folder / _TOKENIZER).is_file():
        raise InputError(f"{name} has no {_TOKENIZER}.")
    return folder


def missing_bytes(name: str) -> int:
    """Say how much of a model has yet to be downloaded."""
    with _explained(name):
        return 0 if _at_hand(name, _NEEDED, _WEIGHTS) else _size(name, _NEEDED)


def same_model(name: str, other: str) -> bool:
    """Tell whether two names or folders are one model, without asking the network."""
    if name == other:
        return True
    with suppress(ValueError):
        folder = _at_hand(name, _NEEDED, _WEIGHTS)
        return folder is not None and folder == _at_hand(other, _NEEDED, _WEIGHTS)
    return False


def _folder(name: str, needed: list[str], proof: str, progress: Progress) -> Path:
    with _explained(name):
        if folder := _at_hand(name, needed, proof):
            return folder
        size = _size(name, needed)
        amount = f"{size / 1e9:.2f} GB" if size > 1e8 else f"{size / 1e6:.0f} MB"
        progress(f"Downloading {name} ({amount}, once)")
        return _fetch(name, needed, offline=False)


def _at_hand(name: str, needed: list[str], proof: str) -> Path | None:
    if Path(name).is_dir():
        return Path(name).resolve()
    with suppress(FileNotFoundError):
        if any((folder := _fetch(name, needed, offline=True)).glob(proof)):
            return folder
    return None


def _size(name: str, needed: list[str]) -> int:
    files = snapshot_download(
        name, allow_patterns=needed, ignore_patterns=_OTHER_RUNTIMES, dry_run=True
    )
    return sum(file.file_size or 0 for file in files if file.will_download)


def _fetch(name: str, needed: list[str], offline: bool) -> Path:
    return Path(
        snapshot_download(
            name, allow_patterns=needed, ignore_patterns=_OTHER_RUNTIMES, local_files_only=offline
        )
    )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{name!r} is neither a folder nor the name of a model.") from error
    except OSError as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Cannot download the model {name}: {cause} Check its name and the network, "
            "or give the folder of a copy."
        ) from error


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the loaders' own progress bars off the terminal."""
    from transformers.utils import logging

    earlier = logging.set_tqdm_hook(
        lambda make, args, kwargs: make(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    finally:
        logging.set_tqdm_hook(earlier)
