"""The date of a query, and the facts up to one."""

import math
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.history import History, events_of, span_of
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.values import is_time, iso_dates
from llmkg.graph.resolving import tidied


def dated(history: History) -> History:
    if history.last == -math.inf:
        raise InputError(
            "No fact in the graph has a time. Load it with a column of them, as in "
            "--columns head,relation,tail,time. `llmkg complete` needs none."
        )
    return history


def latest_moment(history: History) -> str:
    start, end = dated(history).moments.each[-1]
    return str(start or end)


def moment(given: object, like: str, reading: ReadOptions) -> str:
    """Give a date or a step in the graph's own form. `like` is a time that the graph has."""
    cell = pl.DataFrame({"text": [tidied(str(given).encode(errors="replace").decode())]})
    [(text, is_valid)] = cell.select(iso_dates(reading)).with_columns(valid=is_time()).rows()
    if not is_valid or (not _is_year(text) and _is_step(text) and not _is_step(like)):
        raise InputError(
            f"{str(given)[:40]!r} is no time such as the graph's {like}. "
            "For another way to write dates, pass --dates (such as DD/MM/YYYY)."
        )
    if _is_step(like) and not _is_year(like) and not _is_step(text):
        raise InputError(f"The graph counts time in steps, such as {like}, and {text} is a date.")
    span_of(text)
    return str(text).replace(" ", "T")


def until(batches: Iterable[Batch], date: str) -> list[Batch]:
    """Keep the facts that were known by a date's end, and those with no time."""
    last = span_of(date)[1]
    return [
        replace(own, facts=own.facts.filter(events_of([own])[0]["known"] <= last))
        for own in batches
    ]


def _is_step(text: str) -> bool:
    return text.removeprefix("-").isdecimal()


def _is_year(text: str) -> bool:
    return _is_step(text) and len(text.removeprefix("-")) == 4
