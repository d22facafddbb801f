"""What a user can choose: by an option, else in the environment, else in llmkg.toml."""

import math
import os
import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from llmkg.errors import InputError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
DTYPES = ("auto", "int8", "bfloat16", "float16", "float32")
FILE = "llmkg.toml"
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_PATHS = ("model", "adapter", "tokenizer", "preset", "prompts")
T = TypeVar("T")


def _option(default: T, description: str, about: str = "answering", secret: bool = False) -> T:
    metadata = {"help": description, "about": about}
    return field(default=default, repr=not secret, metadata=metadata)


@dataclass(frozen=True, slots=True)
class Settings:
    """One field for each command-line option."""

    model: str = _option(
        "", f"a model's name or folder (default: {DEFAULT_MODEL}, or a server's only model)"
    )
    adapter: str = _option(
        "", "a LoRA adapter: its folder, its name on a server, or kopa, which `train` tunes"
    )
    base_url: str = _option("", "an OpenAI-style server; its key is in LLMKG_API_KEY", secret=True)
    tokenizer: str = _option("", "a served model's tokenizer, where its name does not lead to it")
    dtype: str = _option("auto", f"a local model's precision: {', '.join(DTYPES)}")
    device: str = _option("auto", "where it runs: auto, cpu, cuda, cuda:1, mps")
    preset: str = _option("default", "the method: default, tog, kicgpt and others, or a TOML file")
    prompts: str = _option("", "a folder of templates that override the shipped ones")
    no_llm: bool = _option(False, "use no language model; `ask` is then often wrong")
    timeout: float = _option(60.0, "seconds to wait for a query or a request", "connecting")
    name_properties: str = _option(
        "", "what names Neo4j's nodes, as title or Person=first+last,Film=title", "connecting"
    )
    key_properties: str = _option("", "what identifies them, in the same form", "connecting")

    def __post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise InputError(f"--dtype is one of {', '.join(DTYPES)}, not {self.dtype!r}.")
        if not 0 < self.timeout < math.inf:
            raise InputError(f"--timeout is a number of seconds above 0, not {self.timeout}.")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Settings":
        """Take the settings out of some options, and fill in those that are left open."""
        given = {each.name: options.pop(each.name, None) for each in fields(cls)}
        return cls(**{name: value for name, (value, _) in chosen(given).items()})


def chosen(options: dict[str, Any]) -> dict[str, tuple[Any, str]]:
    """Give each setting that is set somewhere, with the place whose value counts."""
    found, path = {}, settings_file()
    written = _read(path) if path else {}
    for each in fields(Settings):
        name, variable = each.name, f"LLMKG_{each.name.upper()}"
        places = {
            f"--{name.replace('_', '-')}": options.get(name),
            variable: os.environ.get(variable) or None,
            f"{name} in {path}": written.get(name),
        }
        for place, value in reversed(places.items()):
            if value is not None:
                found[name] = _converted(value, type(each.default), place), place
    return found


def settings_file() -> Path | None:
    """Only one is read: the one named, or else the current folder's, or else the user's."""
    if named := os.environ.get("LLMKG_CONFIG"):
        return Path(named).expanduser()
    from platformdirs import user_config_path

    return next(filter(Path.is_file, (Path(FILE), user_config_path("llmkg") / FILE)), None)


def overridden(base: dict[str, Any], given: dict[str, Any], name: str) -> dict[str, Any]:
    """Change shipped settings by those of a user's file, which keep their names and types."""
    for key, value in given.items():
        if key not in base:
            raise InputError(f"{name}: {key!r} is none of the settings {', '.join(base)}.")
        kind = type(base[key])
        if type(value) not in (kind, int if kind is float else kind) or (kind is int and value < 1):
            raise InputError(f"{name}: {key} takes a value such as {base[key]!r}, not {value!r}.")
        base[key] = overridden(base[key], value, name) if kind is dict else value
    return base


def _read(path: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"Cannot read the settings in {path}: {cause}.") from None
    settings = {key.lower().replace("-", "_"): value for key, value in written.items()}
    known = [each.name for each in fields(Settings)]
    for key in sorted(settings.keys() - known):
        raise InputError(
            f"{path}: {key!r} is none of the settings {', '.join(known)}. Credentials belong in "
            "the environment: LLMKG_API_KEY, NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE."
        )
    for key in settings.keys() & _PATHS:  # A path in the file starts from the file's folder.
        if settings[key] and (beside := path.parent / str(settings[key])).exists():
            settings[key] = str(beside)
    return settings


def _converted(value: Any, kind: type, place: str) -> Any:
    try:
        if kind is bool:
            return _TRUTHS[str(value).strip().lower()]
        return float(value) if kind is float else os.fspath(value)
    except (KeyError, TypeError, ValueError):
        wanted = "true or false" if kind is bool else "a number" if kind is float else "a text"
        raise InputError(f"{place} takes {wanted}.") from None
