"""How long work tells its caller what it is doing."""

from collections.abc import Callable

Progress = Callable[[str], None]
"""Receives a short description of each stage as it starts."""


def silent(stage: str) -> None:
    """Report nothing."""
