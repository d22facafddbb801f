"""Results go to standard output, and everything else to standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping, Sized
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.status import Status

_CONTROLS = dict.fromkeys((*range(32), *range(127, 160)), "�") | {9: " ", 10: " ", 13: ""}


def printable(text: str) -> str:
    """Keep a graph's text from moving the cursor or restyling the terminal."""
    return text.translate(_CONTROLS).encode(errors="replace").decode()


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._status: Status | None = None
        self._logged = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.rest()

    def progress(self, stage: str) -> None:
        """Show a stage beside a spinner or, in a log, on a line of its own."""
        # A download draws its own bars, and its size should stay in view.
        if not sys.stderr.isatty() or stage.startswith("Downloading"):
            self.rest()
            if stage != self._logged:
                print(printable(stage), file=sys.stderr)
            self._logged = stage
        else:
            self.working(stage)

    def working(self, stage: str) -> None:
        """Show a stage that is not worth a line of a log."""
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            self._status = self._status or Console(stderr=True).status("", refresh_per_second=4)
            self._status.update(Text(printable(stage), "dim"))
            self._status.start()

    def rest(self) -> None:
        if self._status:
            self._status.stop()

    def result(self, record: Mapping[str, Any], render: Callable[[], RenderableType]) -> None:
        self.rest()
        if self.as_json:
            print(json.dumps(record), flush=True)
        else:
            shown = render()
            # A single line is left for the terminal to wrap, so that it stays one in a pipe.
            self._console.print(shown, soft_wrap=isinstance(shown, Sized))

    def note(self, message: str) -> None:
        self.rest()
        print(printable(message), file=sys.stderr)

    def error(self, message: str) -> None:
        self.note(f"llmkg: {message}")

    @cached_property
    def _console(self) -> Console:
        from rich.console import Console

        return Console(markup=False, highlight=False, emoji=False)
