"""Named arrays in one file, which is replaced atomically and read by memory mapping."""

import json
import mmap
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
_ALIGNMENT = 8


def write_arrays(path: Path, stamp: str, arrays: Arrays) -> None:
    """Write a line of JSON and then the arrays. Whoever has the old file open keeps it."""
    layout = [(name, array.dtype.str, len(array)) for name, array in arrays.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(json.dumps([stamp, layout]).encode() + b"\n")
            for array in arrays.values():
                file.write(bytes(-file.tell() % _ALIGNMENT))
                file.write(array.data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_arrays(path: Path, stamp: str) -> Arrays | None:
    """Map the arrays, or give None if the file is missing, cut short or has another stamp."""
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        found, layout = json.loads(content.readline())
        if found != stamp:
            return None
        arrays: Arrays = {}
        offset = content.tell()
        for name, dtype, length in layout:
            offset += -offset % _ALIGNMENT
            arrays[name] = np.frombuffer(content, dtype, length, offset)
            offset += arrays[name].nbytes
    except (OSError, ValueError):
        return None
    return arrays
