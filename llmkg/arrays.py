"""Named arrays in one file that can be mapped: a line of JSON, then each array, aligned."""

import json
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
ALIGNMENT = 8


def pack(arrays: Arrays) -> list[bytes | memoryview]:
    header = json.dumps({key: [array.dtype.str, len(array)] for key, array in arrays.items()})
    chunks: list[bytes | memoryview] = [f"{header}{' ' * (~len(header) % ALIGNMENT)}\n".encode()]
    for array in arrays.values():
        chunks += [np.ascontiguousarray(array).data, bytes(-array.nbytes % ALIGNMENT)]
    return chunks


def unpack(content: mmap.mmap) -> Arrays:
    """View the arrays without copying them. Content of another layout raises ValueError."""
    arrays, offset = {}, content.find(b"\n", 0, 1 << 16) + 1
    try:
        for key, (dtype, length) in json.loads(content[:offset]).items():
            arrays[key] = np.frombuffer(content, dtype, length, offset)
            offset += arrays[key].nbytes + -arrays[key].nbytes % ALIGNMENT
    except (TypeError, AttributeError) as error:
        raise ValueError("Not a file of arrays.") from error
    if offset != len(content):
        raise ValueError("The arrays do not fill the file.")
    return arrays
