"""The bytes and the text of a file, within limits. No other module opens one."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from llmkg.errors import GraphFileError

MAX_LINE = 32 * 2**20  # In characters. A block is as long, so only its last line can be longer.
FREE_EXPANSION = 16 * 2**20
MAX_EXPANSION = 200  # Real graphs shrink by up to 50 times, and bombs by about 1,000.

_ENCODING_HINT = "Save the file as UTF-8, or pass --encoding (such as cp1252 or utf-16)."


def file_error(path: Path, line: int | None, cause: str, unit: str = "line") -> GraphFileError:
    return GraphFileError(f"{path}, {unit} {line}: {cause}" if line else f"{path}: {cause}")


class _BoundedGzip(gzip.GzipFile):
    """Refuses a decompression bomb near its start, by the ratio so far."""

    def read1(self, size: int = -1) -> bytes:
        data = super().read1(size)
        if self.tell() > FREE_EXPANSION + MAX_EXPANSION * cast(IO[bytes], self.fileobj).tell():
            raise OSError(
                f"it expands to over {MAX_EXPANSION} times its size, which is the limit. "
                "If you trust it, decompress it first"
            )
        return data


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open a local file, which may be gzipped. Only `read1` is bounded."""
    try:
        with path.open("rb") as file:
            yield _BoundedGzip(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise file_error(path, None, f"cannot be read: {cause}.") from error


@contextmanager
def open_text(path: Path, encoding: str | None, newline: str | None = None) -> Iterator[IO[str]]:
    codec = "utf-8-sig" if (encoding or "utf8").lower() in ("utf8", "utf-8") else encoding
    with open_bytes(path) as file:
        try:
            text = io.TextIOWrapper(file, codec, "surrogateescape", newline)
        except LookupError as error:
            raise file_error(path, None, f"--encoding {encoding} is not known.") from error
        try:
            yield text
        except UnicodeError as error:
            raise file_error(path, None, f"{error}. {_ENCODING_HINT}") from error


def read_line(file: IO[str], path: Path, line: int, already_read: int = 0) -> str:
    room = MAX_LINE - already_read
    text = file.readline(room + 1)
    if len(text.removesuffix("\n")) > room:
        raise file_error(path, line, f"longer than the limit of {MAX_LINE:,} characters.")
    return text


def check_text(text: str, path: Path, first_line: int, allow_nul: bool = False) -> None:
    """Refuse undecodable bytes and NUL, the marks of another encoding or of a binary file."""
    try:
        position = -1 if allow_nul else text.find("\0")
        text.encode()  # Bytes that did not decode are lone surrogates, which do not encode.
    except UnicodeEncodeError as error:
        position = error.start
    if position >= 0:
        line = first_line + text.count("\n", 0, position)
        raise file_error(path, line, f"not text in the expected encoding. {_ENCODING_HINT}")


def read_blocks(
    path: Path, encoding: str | None, allow_nul: bool = False
) -> Iterator[tuple[int, str]]:
    """Yield runs of whole lines, each with the number of its first. Every line ends in LF."""
    first = 1
    with open_text(path, encoding) as file:
        while block := file.read(MAX_LINE):
            last = first + block.count("\n")
            block += read_line(file, path, last, len(block) - block.rfind("\n") - 1)
            check_text(block, path, first, allow_nul)
            yield first, block if block.endswith("\n") else block + "\n"
            first = last + 1
