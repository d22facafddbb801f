"""Take what a user gives `train` for forecasts, and keep what is learned."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from llmkg.completion.presets import Preset
from llmkg.completion.results import Trained
from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.history import History, events_of
from llmkg.progress import Progress
from llmkg.temporal.dates import dated, latest_moment
from llmkg.temporal.model import FILE
from llmkg.temporal.training import Fitted, Training


def fit(
    history: History,
    valid: Sequence[Batch] | None,
    preset: Preset,
    minutes: float,
    progress: Progress,
) -> Fitted:
    """The events of `valid` join the history."""
    known = dated(history).last
    if valid is not None:
        extend(history, valid, "--valid")
    return Training(history, preset, minutes, progress).fit(None if valid is None else known)


def extend(history: History, batches: Sequence[Batch], name: str) -> None:
    events, labels = events_of(batches)
    if not len(events) or (events["known"] <= history.last).any():
        raise InputError(
            f"For forecasts, {name} needs facts whose times are all later than those "
            f"before it, which end at {latest_moment(history)}."
        )
    history.extend(events, labels)


def train(
    workspace: Path,
    batches: Iterable[Batch],
    valid: Sequence[Batch] | None,
    preset: Preset,
    minutes: float,
    progress: Progress,
) -> Trained:
    began = time.monotonic()
    fitted = fit(History.read(batches), valid, preset, minutes, progress)
    (model := fitted.model).save(workspace / FILE)
    return Trained(
        fitted.events,
        fitted.held_out,
        tuple(model.signals or ["rules"]),
        len(model.patterns.keys),
        fitted.mrr,
        fitted.recall,
        None,
        not fitted.is_cut,
        time.monotonic() - began,
        task="forecast",
    )
