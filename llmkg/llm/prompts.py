"""The prompts, as Jinja templates that a user's folder can override."""

from copy import copy
from importlib.resources import files
from pathlib import Path

import jinja2

from llmkg.errors import InputError

NAME_LENGTH = 60  # Characters of a graph's name that a prompt shows.


class Prompts:
    """A template is a set of macros. Values are never rendered as templates themselves."""

    def __init__(self, folder: str | Path | None = None) -> None:
        if folder and not Path(folder).is_dir():
            raise InputError(f"--prompts takes a folder of templates, and {folder} is none.")
        shipped = str(files("llmkg.assets.prompts"))
        self._loader = jinja2.FileSystemLoader([folder, shipped] if folder else [shipped])
        self._environment = jinja2.Environment(
            loader=self._loader,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            # With no line break, text cannot pass for another part of the prompt.
            finalize=lambda value: " ".join(str(value).split()),
        )
        self._environment.filters["name"] = short
        self._names: dict[str, str] = {}

    def instead(self, **templates: str) -> "Prompts":
        """Give these prompts with some templates standing in for others."""
        changed = copy(self)
        changed._names = self._names | templates
        return changed

    def source(self, template: str) -> str:
        return self._loader.get_source(self._environment, self._file(template))[0]

    def render(self, template: str, macro: str, **values: object) -> str:
        try:
            module = self._environment.get_template(self._file(template)).module
            return str(getattr(module, macro)(**values))
        except (jinja2.TemplateError, AttributeError, TypeError) as error:
            raise InputError(f"Cannot render {macro} in {self._file(template)}: {error}") from error

    def _file(self, template: str) -> str:
        return f"{self._names.get(template, template)}.jinja"


def short(name: str) -> str:
    return " ".join(name.split())[:NAME_LENGTH].rstrip()
