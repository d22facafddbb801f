"""Files with one input per line, in which a bad line does not stop the rest."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from llmkg.errors import GraphFileError
from llmkg.graph.readers.json_text import parse_json
from llmkg.graph.readers.text import check_text, file_error, open_text, read_line

T = TypeVar("T")


def read_fields(
    path: Path, width: int | None = None, encoding: str | None = None
) -> Iterator[tuple[int, list[str] | GraphFileError]]:
    """Yield each line's number with its tab-separated fields, or with what is wrong with it."""

    def parse(text: str, line: int) -> list[str]:
        fields = text.split("\t")
        if width and (len(fields) < width or any(fields[width:])):
            cause = f"expected {width} tab-separated fields, found {len(fields)}."
            raise file_error(path, line, cause)
        return fields[:width]

    return _read(path, encoding, parse)


def read_objects(
    path: Path, encoding: str | None = None
) -> Iterator[tuple[int, dict[str, Any] | GraphFileError]]:
    """Yield each line's number with its JSON object, or with what is wrong with it."""

    def parse(text: str, line: int) -> dict[str, Any]:
        record = parse_json(text, path, line)
        if not isinstance(record, dict):
            raise file_error(path, line, "expected a JSON object, in braces.")
        return record

    return _read(path, encoding, parse)


def _read(
    path: Path, encoding: str | None, parse: Callable[[str, int], T]
) -> Iterator[tuple[int, T | GraphFileError]]:
    with open_text(path, encoding) as file:
        for line in count(1):
            if not (text := read_line(file, path, line)):
                return
            if text.strip():
                try:
                    check_text(text, path, line)
                    yield line, parse(text.removesuffix("\n"), line)
                except GraphFileError as error:
                    yield line, error
