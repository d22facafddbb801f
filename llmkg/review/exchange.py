"""What importing and exporting rules share."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from llmkg.errors import InputError

FORMATS = "jsonl", "csv", "text", "amie", "anyburl", "cypher", "sparql"
_SUFFIXES = {"json": "jsonl", "txt": "text", "cql": "cypher", "rq": "sparql"}
_CAUSES = 10  # That are told apart.


@dataclass
class Exchanged:
    format: str
    rules: int = 0
    decided: int = 0  # Those whose status an import has changed.
    left_out: Counter[str] = field(default_factory=Counter)  # By cause, with its first place.
    _places: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def trying(self, place: str, expected: tuple[type[InputError], ...]) -> Iterator[None]:
        """Count a rule that cannot be taken, and go on."""
        try:
            yield
        except expected as error:
            cause = str(error).rstrip(".")
            cause = (
                cause if cause in self._places or len(self._places) < _CAUSES else "other causes"
            )
            self.left_out[f"{cause} (first at {self._places.setdefault(cause, place)})"] += 1

    def to_json(self) -> dict[str, object]:
        return {
            "format": self.format,
            "rules": self.rules,
            "decided": self.decided,
            "left_out": dict(self.left_out),
        }


def format_of(path: Path, given: str | None) -> str | None:
    if given and given not in FORMATS:
        raise InputError(f"--as is one of {', '.join(FORMATS)}, not {given!r}.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    return given or (suffix if suffix in FORMATS else _SUFFIXES.get(suffix))
