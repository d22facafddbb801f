"""What `train` is asked for, and which tasks that means on a graph."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from llmkg.completion.predictor import Predictor
from llmkg.completion.results import Trained
from llmkg.completion.trainer import Trainer
from llmkg.errors import InputError, check_minutes
from llmkg.graph.batch import Batch
from llmkg.graph.history import History, Timing, events_of
from llmkg.graph.numbered import Numbered, check_size
from llmkg.graph.readers.options import ReadOptions
from llmkg.temporal import dates, trainer

TASKS = "complete", "forecast", "both"
_FORECAST = 0.25  # Its share of the time, where both are trained.


@dataclass(frozen=True)
class Order:
    valid: Sequence[Batch] | None
    negatives: Sequence[Batch] | None
    minutes: float
    describe: bool
    adapter: str | Path
    until: object
    task: str | None

    def carry_out(self, predictor: Predictor, reading: ReadOptions, title: str) -> Trained:
        check_minutes(self.minutes)
        check_size(graph := predictor.graph)
        began, task, forecast = time.monotonic(), self._task(predictor), None
        earlier = None if self.until is None else self._earlier([*graph.batches()], reading)
        if task != "complete":
            minutes = self.minutes * (_FORECAST if task == "both" else 1)
            given = earlier or graph.batches(), self.valid if task == "forecast" else None
            preset, progress = predictor.preset, predictor.models.progress
            forecast = trainer.train(predictor.workspace, *given, preset, minutes, progress)
            if task == "forecast":
                return forecast
        left = max(self.minutes - (time.monotonic() - began) / 60, self.minutes / 2)
        seen = Numbered.read(earlier) if earlier else None
        completion = Trainer(predictor, self.valid, self.negatives, seen)
        return replace(
            completion.train(left, self.describe, self.adapter, title), forecast=forecast
        )

    def _task(self, predictor: Predictor) -> str:
        completes = self.negatives is not None or self.describe or bool(self.adapter)
        if self.task not in (None, *TASKS):
            raise InputError(f"--task is one of {', '.join(TASKS)}, not {self.task!r}.")
        if self.task == "forecast" and completes:
            raise InputError("--negatives, --describe and --adapter do nothing for forecasts.")
        if self.task:
            return self.task
        timing = Timing.of(predictor.graph)
        return (
            "forecast"
            if timing.events and not completes
            else "both"
            if timing.dated
            else "complete"
        )

    def _earlier(self, batches: list[Batch], reading: ReadOptions) -> list[Batch]:
        date = dates.moment(self.until, dates.latest_moment(History.read(batches)), reading)
        earlier = dates.until(batches, date)
        if not events_of(earlier)[0]["known"].is_finite().any():
            raise InputError(f"The graph has no fact by {date}, which --until names.")
        return earlier
