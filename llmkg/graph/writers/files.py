"""Writing a graph to a file of any format."""

import gzip
import io
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, cast

from llmkg.errors import InputError, LlmkgError
from llmkg.folders import replacing
from llmkg.graph.batch import Batch
from llmkg.graph.readers.files import TABULAR, format_by_name
from llmkg.graph.readers.options import FORMATS, ReadOptions
from llmkg.graph.writers.rdf import write_rdf
from llmkg.graph.writers.tables import write_table
from llmkg.progress import Progress, silent

PARTS = ("facts", "entities", "relations")


def write_file(
    batches: Callable[[], Iterable[Batch]],
    path: Path,
    *,
    format: str | None = None,
    entities: Path | None = None,
    relations: Path | None = None,
    lossy: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Write a graph so that loading gives it again. After a failure, no file has changed.

    `batches` is called more than once. `entities` and `relations` name tables that take the
    descriptions in place of `path`. What RDF cannot hold is refused or, with `lossy`, left out
    and counted in the result, as in `{"times": 12}`.
    """
    named = zip(PARTS, (path, entities, relations), strict=True)
    files = {part: Path(file) for part, file in named if file}
    if len({file.resolve() for file in files.values()}) < len(files):
        raise InputError("FILE, --entities and --relations must be different files.")
    formats = {part: _format(file, part, format) for part, file in files.items()}
    left_out: dict[str, int] = {}
    try:
        with ExitStack() as drafts:  # They take their places once all are whole.
            for own, target in files.items():
                progress(f"Writing {target.name}")
                parts = [part for part in PARTS if (part if part in files else "facts") == own]
                content = partial(_only, batches, parts)
                draft = drafts.enter_context(_draft(target))
                with _opened(draft, target.suffix.lower() == ".gz") as file:
                    if formats[own] in TABULAR:
                        write_table(content, file, formats[own], draft.parent)
                    else:
                        left_out = write_rdf(content, file, formats[own], lossy)
    except OSError as error:
        raise LlmkgError(f"Cannot write {target}: {error.strerror or error}.") from error
    return left_out


@contextmanager
def text_file(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Write any file as a graph's is: whole or not at all, and gzipped if its name says so."""
    _check_regular(path)
    with (
        _draft(path) as draft,
        _opened(draft, path.suffix.lower() == ".gz") as file,
        io.TextIOWrapper(file, encoding, "backslashreplace", newline="") as text,
    ):
        yield text


def _check_regular(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name a file to write.")


def _format(path: Path, part: str, given: str | None) -> str:
    _check_regular(path)
    if part != "facts":
        if (name := format_by_name(path)) not in TABULAR:
            raise InputError(f"--{part} is a table. End its name in .{', .'.join(TABULAR)}.")
    elif not (name := ReadOptions(format=given or None).format or format_by_name(path)):
        cause = f"the format is not known from its name. Pass --format ({', '.join(FORMATS)})."
        raise InputError(f"{path}: {cause}")
    return name


def _only(batches: Callable[[], Iterable[Batch]], parts: list[str]) -> Iterator[Batch]:
    return (Batch(**{part: getattr(batch, part) for part in parts}) for batch in batches())


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    with replacing(path.resolve()) as draft:  # A link stays a link.
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)  # A private file stays private.
        yield draft


@contextmanager
def _opened(path: Path, gzipped: bool) -> Iterator[IO[bytes]]:
    with path.open("wb") as file:
        if gzipped:  # With no name or date inside, one graph always gives the same bytes.
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield cast(IO[bytes], packed)
        else:
            yield file
