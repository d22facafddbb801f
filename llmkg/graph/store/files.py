"""A store on disk: immutable files of named arrays, under one manifest."""

import hashlib
import json
import mmap
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from llmkg.arrays import Arrays, pack, unpack
from llmkg.errors import InputError, StoreError

FORMAT = 1
SUBFOLDER = "llmkg-store"  # The rest of a store's folder is the workspace.
MANIFEST = "manifest.json"
VERIFIED_ON_OPENING = 8 << 20  # Bytes. Hashing a larger file would slow every opening.


@dataclass(frozen=True, slots=True)
class Manifest:
    """The files that make up one state of a store, each named by its SHA-256."""

    segments: tuple[str, ...]
    deletions: str

    @property
    def state(self) -> str:
        return hashlib.sha256("".join([*self.segments, self.deletions]).encode()).hexdigest()[:32]


def is_store(folder: str | Path) -> bool:
    return Path(folder, SUBFOLDER, MANIFEST).is_file()


def damaged(folder: Path, cause: object) -> StoreError:
    return StoreError(
        f"The store in {folder} is damaged ({cause}). "
        "Restore it from a copy, or load its files into a new folder."
    )


def read_manifest(folder: Path) -> Manifest:
    if not is_store(folder):
        raise InputError(f"{folder} is not a store. Make one with: llmkg load FILE --into {folder}")
    try:
        fields = json.loads((folder / SUBFOLDER / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise StoreError(
                f"The store in {folder} has format {fields['format']}, and this release reads "
                f"format {FORMAT}. Upgrade llmkg."
            )
        manifest = Manifest(tuple(fields["segments"]), fields["deletions"])
        if manifest.state != fields["state"]:
            raise ValueError
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"{MANIFEST} is not valid") from error
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Commit a state, then delete what it does not use. Open readers keep their mappings."""
    fields = {"format": FORMAT, "state": manifest.state, **asdict(manifest)}
    _write(folder / SUBFOLDER / MANIFEST, [json.dumps(fields, indent=2).encode()])
    for path in (folder / SUBFOLDER).glob("*.arrays"):
        if path.stem not in (*manifest.segments, manifest.deletions):
            try:
                path.unlink()
            except PermissionError:  # Windows keeps a mapped file, so a later write deletes it.
                continue


def read_arrays(folder: Path, name: str, verify: bool = False) -> Arrays:
    """Map a file into memory. A missing file raises FileNotFoundError."""
    with (folder / SUBFOLDER / f"{name}.arrays").open("rb") as file:
        try:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            affordable = verify or len(content) <= VERIFIED_ON_OPENING
            if affordable and hashlib.sha256(content).hexdigest() != name:
                raise ValueError
            return unpack(content)
        except ValueError as error:
            raise damaged(folder, f"{name}.arrays has been altered") from error


def write_arrays(folder: Path, arrays: Arrays) -> str:
    """Write a file and return its name."""
    chunks = pack(arrays)
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    _write(folder / SUBFOLDER / f"{digest.hexdigest()}.arrays", chunks)
    return digest.hexdigest()


def _write(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    """Write atomically and durably. Writers hold the lock, so one draft's name serves all."""
    draft = path.with_name("draft")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
