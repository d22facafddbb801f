"""Where llmkg keeps what it derives, and how such files are written."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    return _private(os.environ.get("LLMKG_DATA_DIR") or platformdirs.user_data_dir("llmkg"))


def cache_folder() -> Path:
    return _private(os.environ.get("LLMKG_CACHE_DIR") or platformdirs.user_cache_dir("llmkg"))


def digest(*parts: object) -> str:
    """Name a file or a state after what it was made from."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which then takes the path's place at once or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _private(name: str) -> Path:
    # It holds copies of graphs whose own files may be closed to other users.
    folder = Path(name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
