"""The verbs of forecasts."""

from argparse import Namespace
from dataclasses import asdict
from functools import partial

from llmkg.cli import predictions
from llmkg.cli.batches import answered
from llmkg.cli.opening import chosen, labels_of, opened
from llmkg.cli.terminal import Terminal
from llmkg.errors import InputError

_UNTRAINED = (
    "No ranker has ordered these, and their probabilities are not calibrated. "
    "`llmkg train` fits one, given a few hundred events."
)
_HINDSIGHT = (
    "In hindsight, only earlier facts are read, but the model's weights have seen the date. "
    "To test it on the past, use `llmkg train --until`."
)


def forecast(options: Namespace, terminal: Terminal) -> None:
    from llmkg.graph.readers.queries import read_fields

    parts = options.head, options.relation, options.tail, options.at
    query = [part for part in parts if part is not None]
    if len(query) != (0 if options.queries else 4):
        raise InputError(
            "Give either HEAD RELATION TAIL --at DATE, with _ for what is wanted, "
            "or --queries FILE, with the date as a fourth column."
        )
    graph, notes = opened(options.graph, options, terminal), set[str]()
    lines = [*read_fields(options.queries, 4)] if options.queries else [(0, query)]
    results = graph.forecast_each((q for _, q in lines if isinstance(q, list)), top=options.top)
    labels = labels_of(graph)
    for line, result in answered(lines, results, options.queries, terminal):
        asked = [*line[:3], result.at + " (in hindsight)" * result.hindsight]
        terminal.result(result.to_json(), partial(predictions.completion, asked, result, labels))
        notes.update([_UNTRAINED] * (not result.calibrated), [_HINDSIGHT] * result.hindsight)
    for note in sorted(notes):
        terminal.note(note)


def evaluate_forecast(options: Namespace, terminal: Terminal) -> None:
    if options.split != "test":
        raise InputError("Forecasts are measured on the file named test. `train` reports on valid.")
    from llmkg.trials import forecast_trial

    own = chosen(options) | {"minutes": options.minutes}
    run = forecast_trial(options.dataset, progress=terminal.progress, **own)
    report = run.report(options.limit, options.seed, options.multi_step)
    terminal.result(asdict(report), partial(predictions.forecast_report, report))
