"""The command line: a thin shell over the Python API."""

import os
import sys
import warnings
from collections.abc import Sequence

from llmkg.cli.parser import parse
from llmkg.errors import InputError, LlmkgError


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    from llmkg.cli import commands  # Only now, so that --help is quick.
    from llmkg.cli.terminal import Terminal

    terminal = Terminal(options.json)
    try:
        with terminal, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: terminal.error(str(message))
            getattr(commands, options.command)(options, terminal)
    except BrokenPipeError:
        # Python flushes standard output on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (LlmkgError, OSError) as error:
        terminal.error(str(error))
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        terminal.error("Interrupted.")
        return 130
    return 0
