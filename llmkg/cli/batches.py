"""A file with an input on each line, in which a bad line does not stop the rest."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from llmkg.cli import render
from llmkg.cli.terminal import Terminal
from llmkg.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


def answered(
    lines: Iterable[tuple[int, T | InputError]],
    results: Iterator[R | InputError],
    file: Path | None,
    terminal: Terminal,
) -> Iterator[tuple[T, R]]:
    """Pair each readable line with its result, and report the others. With no file, raise them."""
    for number, line in lines:
        if isinstance(line, InputError):
            message = str(line)
        elif not isinstance(result := next(results), InputError):
            yield line, result
            continue
        elif not file:
            raise result
        else:
            message = f"{file}, line {number}: {result}"
        terminal.result({"error": message}, partial(render.error, message))
