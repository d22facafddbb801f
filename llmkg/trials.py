"""Open a data set for an evaluation, in a workspace that is thrown away."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from llmkg.api import AnyPath, KnowledgeGraph
from llmkg.errors import check_minutes
from llmkg.graph.readers.options import ReadOptions
from llmkg.progress import Progress, silent
from llmkg.settings import Settings

if TYPE_CHECKING:
    from llmkg.evaluation.checking import CheckTrial
    from llmkg.evaluation.completion import Trial
    from llmkg.evaluation.forecasting import ForecastTrial
    from llmkg.evaluation.rules import RuleTrial
    from llmkg.evaluation.splits import DataSet


@contextmanager
def trial(dataset: AnyPath, *, minutes: float = math.inf, **options: Any) -> Iterator[Trial]:
    from llmkg.evaluation.completion import Trial

    with _data_set(dataset, 1, **options) as (graph, read):
        yield Trial(graph.predictor(), read, graph.models.progress, minutes)


@contextmanager
def rule_trial(
    dataset: AnyPath,
    *,
    split: str = "test",
    keep: float = 1,
    minutes: float = math.inf,
    **options: Any,
) -> Iterator[RuleTrial]:
    """`keep` is the share of the training facts that it has."""
    from llmkg.evaluation.rules import RuleTrial

    with _data_set(dataset, keep, **options) as (graph, read):
        yield RuleTrial(graph.curator(), read, split, minutes)


@contextmanager
def check_trial(dataset: AnyPath, **options: Any) -> Iterator[CheckTrial]:
    from llmkg.evaluation.checking import CheckTrial

    with _data_set(dataset, 1, **options) as (graph, read):
        yield CheckTrial(graph.predictor(), read)


def forecast_trial(
    dataset: AnyPath, *, minutes: float = math.inf, progress: Progress = silent, **options: Any
) -> ForecastTrial:
    from llmkg.completion.presets import load_preset
    from llmkg.evaluation.forecasting import ForecastTrial
    from llmkg.evaluation.splits import DataSet

    check_minutes(minutes)
    preset = load_preset(Settings.taken_from(options).preset)
    return ForecastTrial(DataSet(Path(dataset), ReadOptions(**options)), preset, progress, minutes)


@contextmanager
def _data_set(
    dataset: AnyPath, keep: float, progress: Progress = silent, **options: Any
) -> Iterator[tuple[KnowledgeGraph, DataSet]]:
    from llmkg.evaluation.splits import DataSet
    from llmkg.graph.store.writing import add

    model, reading = options.pop("language_model", None), {**options}
    Settings.taken_from(reading)
    data = DataSet(Path(dataset), ReadOptions(**reading), keep)
    with TemporaryDirectory() as folder:
        add(folder, data("train") or [])
        yield KnowledgeGraph(folder, language_model=model, progress=progress, **options), data
