"""JSON parsing whose errors name their place, and JSON spelling in bulk."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from llmkg.graph.readers.text import file_error

_PLAIN = json.JSONDecoder()


def parse_json(text: str, path: Path, first_line: int, decoder: json.JSONDecoder = _PLAIN) -> Any:
    try:
        parsed = decoder.decode(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(parsed, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at column {error.colno}: {error.msg}."
        raise file_error(path, first_line + error.lineno - 1, cause) from error
    except (ValueError, RecursionError) as error:
        raise file_error(path, first_line, f"not usable JSON: {error}.") from error
    return parsed


def as_json(column: pl.Expr) -> pl.Expr:
    """Encode each cell as JSON, which polars does only inside an object."""
    encoded = pl.struct(x=column).struct.json_encode()
    return encoded.str.strip_prefix('{"x":').str.strip_suffix("}")
