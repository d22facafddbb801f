"""The verbs that train and complete."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from llmkg.cli import predictions, render
from llmkg.cli.batches import answered
from llmkg.cli.opening import chosen, labels_of, opened, taken_recipe
from llmkg.cli.terminal import Terminal
from llmkg.errors import InputError

if TYPE_CHECKING:
    from llmkg.completion.results import Candidate, Completion

_STALE = "The model is older than the graph. It still works, and `llmkg train` renews it."
_UNTRAINED = (
    "These come from rules alone, and their probabilities are not calibrated. "
    "`llmkg train` improves on that, given a few hundred facts."
)


def train(options: Namespace, terminal: Terminal) -> None:
    recipe = taken_recipe(options)
    wishes = {
        name: getattr(options, name)
        for name in ("valid", "negatives", "minutes", "describe", "until", "task")
    }
    trained = opened(options.graph, options, terminal).train(adapter=recipe, **wishes)
    terminal.result(asdict(trained), partial(predictions.trained, trained))


def complete(options: Namespace, terminal: Terminal) -> None:
    from llmkg.graph.readers.queries import read_fields

    query = [part for part in (options.head, options.relation, options.tail) if part is not None]
    if len(query) != (0 if options.queries else 3):
        raise InputError(
            "Give either HEAD RELATION TAIL, with _ for what is wanted, or --queries FILE."
        )
    if (
        options.output
        and options.queries
        and Path(options.output).resolve() == options.queries.resolve()
    ):
        raise InputError(f"{options.output} holds the queries. Name another file.")
    graph = opened(options.graph, options, terminal)
    lines = [*read_fields(options.queries, 3)] if options.queries else [(0, query)]
    results = graph.complete_each((q for _, q in lines if isinstance(q, list)), top=options.top)
    labels = labels_of(graph)
    found: list[Candidate] = []
    last: Completion | None = None
    for line, result in answered(lines, results, options.queries, terminal):
        found += (last := result).candidates * bool(options.output or options.review)
        terminal.result(result.to_json(), partial(predictions.completion, line, result, labels))
    if last and (last.stale or not last.calibrated):
        terminal.note(_STALE if last.calibrated else _UNTRAINED)
    if options.output:
        graph.export(options.output, predicted=found, lossy=options.lossy)
        terminal.note(f"Wrote {options.output}.")
    if options.review:
        terminal.note(
            f"{render.counted(len({*graph.propose(found)}), 'fact')} in the review queue."
        )


def evaluate_completion(options: Namespace, terminal: Terminal) -> None:
    if options.split != "test":
        raise InputError("Completion is measured on the file named test. `train` reports on valid.")
    from llmkg.trials import trial

    own = chosen(options)
    with trial(options.dataset, minutes=options.minutes, progress=terminal.progress, **own) as run:
        report = run.report(options.limit, options.seed, options.ablate)
    terminal.result(asdict(report), partial(predictions.report, report))
