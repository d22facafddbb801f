"""What each verb does."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import llmkg
from llmkg.api import EVIDENCE
from llmkg.cli import answers, render
from llmkg.cli.batches import answered
from llmkg.cli.checking import audit as audit
from llmkg.cli.checking import check as check
from llmkg.cli.checking import evaluate_check
from llmkg.cli.forecasting import evaluate_forecast
from llmkg.cli.forecasting import forecast as forecast
from llmkg.cli.opening import chosen, opened
from llmkg.cli.parser import SHOWN_EVIDENCE
from llmkg.cli.predicting import complete as complete
from llmkg.cli.predicting import evaluate_completion
from llmkg.cli.predicting import train as train
from llmkg.cli.reviewing import review as review
from llmkg.cli.rules import evaluate_rules
from llmkg.cli.rules import rules as rules
from llmkg.cli.terminal import Terminal
from llmkg.errors import GraphFileError, InputError, LlmkgError, QuestionError, SlowQueryError

if TYPE_CHECKING:
    from llmkg.qa.answer import Answer

SHOWN_LESSONS = 20  # Of a longer file, only those that were left out are shown.


def ask(options: Namespace, terminal: Terminal) -> None:
    single = options.question is not None
    if single == bool(options.questions) and (single or not sys.stdin.isatty()):
        raise InputError(
            "Give a GRAPH, then either a QUESTION in quotes or --questions FILE. "
            "With neither, it needs a terminal to type at."
        )
    graph = opened(options.graph, options, terminal)
    default = EVIDENCE if terminal.as_json else SHOWN_EVIDENCE
    evidence = default if options.evidence is None else options.evidence
    many = _read(options.questions) if options.questions else _typed()
    typed, last = not (single or options.questions), None
    for question in [options.question] if single else many:
        try:
            if isinstance(question, QuestionError):
                raise question
            terminal.working("Searching")
            if typed and question.startswith("="):
                question, last = _corrected(graph, last, question), None
            wishes = {"sentence": options.sentence, "predict": options.predict}
            answer = graph.ask(question, evidence=evidence, after=last, **wishes)
        except (QuestionError, SlowQueryError) as error:
            if single:
                raise
            terminal.result({"error": str(error)}, partial(render.error, str(error)))
        else:
            last = answer if typed else None
            shown = partial(answers.answer, answer, graph.graph, bool(options.questions))
            terminal.result(answer.to_json(), shown)


def learn(options: Namespace, terminal: Terminal) -> None:
    graph = opened(options.graph, options, terminal)
    if not (options.examples or options.forget):
        taught = graph.teach(minutes=options.minutes, recipe=options.recipe)
        terminal.result(
            asdict(taught) | {"adapter": taught.adapter and str(taught.adapter)},
            partial(render.taught, taught),
        )
        return
    from llmkg.graph.readers.queries import read_objects

    lines = [*read_objects(options.examples)] if options.examples else []
    learned = graph.learn(
        [each for _, each in lines if isinstance(each, dict)], forget=options.forget
    )
    outcomes = iter(learned.outcomes)
    for line, record in lines:
        outcome = next(outcomes) if isinstance(record, dict) else None
        if outcome and outcome.plan:
            if terminal.as_json or not lines[SHOWN_LESSONS:]:
                fields = {"question": outcome.question, "plan": outcome.plan}
                terminal.result(fields, partial(render.lesson, outcome.question, outcome.plan))
        else:
            cause = f"{options.examples}, line {line}: {outcome.error}" if outcome else str(record)
            terminal.result({"error": cause}, partial(render.error, cause))
    terminal.note(render.learned(learned, len(lines), len({*options.forget})))


def load(options: Namespace, terminal: Terminal) -> None:
    added = llmkg.load(
        options.files,
        options.into,
        entities=options.entities,
        relations=options.relations,
        progress=terminal.progress,
        **chosen(options),
    )
    _changed("added", added, llmkg.open(options.into, **chosen(options)), terminal)


def info(options: Namespace, terminal: Terminal) -> None:
    graph = opened(options.graph, options, terminal)
    found, workspace = graph.info(), str(graph.workspace)
    terminal.result(
        asdict(found) | {"workspace": workspace}, partial(render.info, found, workspace)
    )


def export(options: Namespace, terminal: Terminal) -> None:
    graph = opened(options.graph, options, terminal)
    tables = {"entities": options.entities, "relations": options.relations}
    left_out = graph.export(options.file, format=options.to, lossy=options.lossy, **tables)
    record = {"file": options.file, "left_out": left_out}
    terminal.result(record, partial(render.exported, options.file, left_out))


def remove(options: Namespace, terminal: Terminal) -> None:
    triple = [part for part in (options.head, options.relation, options.tail) if part is not None]
    if len(triple) != (0 if options.triples else 3):
        raise InputError("Give either HEAD RELATION TAIL or --triples FILE.")
    graph = llmkg.open(options.graph, progress=terminal.progress, **chosen(options))
    if not options.triples:
        _changed("removed", graph.remove(*triple), graph, terminal)
        return
    from llmkg.graph.readers.queries import read_fields

    lines = [*read_fields(options.triples, 3)]
    counts = iter(graph.remove_each([line for _, line in lines if isinstance(line, list)]))
    numbered = ((number, number if isinstance(line, list) else line) for number, line in lines)
    for number, count in answered(numbered, counts, options.triples, terminal):
        terminal.result({"removed": count}, partial(render.removed, number, count))


def evaluate(options: Namespace, terminal: Terminal) -> None:
    tasks = {
        "completion": evaluate_completion,
        "rules": evaluate_rules,
        "check": evaluate_check,
        "forecast": evaluate_forecast,
    }
    tasks.get(options.task, _evaluate_qa)(options, terminal)


def _evaluate_qa(options: Namespace, terminal: Terminal) -> None:
    from llmkg.evaluation.qa import attempt, dataset_files, read_examples, report

    kb, files = dataset_files(options.dataset, options.split)
    sets = {path.name: read_examples(path, options.limit, options.seed) for path in files}
    graph = opened(kb, options, terminal)
    for name, examples in sets.items():
        outcomes = []
        for number, example in enumerate(examples):
            show = terminal.working if number % 50 else terminal.progress
            show(f"{name}: {number:,} of {len(examples):,} questions")
            outcomes.append(attempt(graph.ask, example))
        figures = report(outcomes)
        terminal.result({"file": name, **asdict(figures)}, partial(render.report, name, figures))


def doctor(options: Namespace, terminal: Terminal) -> None:
    from llmkg.doctor import examine

    own = chosen(options) | {"workspace": options.workspace}
    findings = examine(options.graph, progress=terminal.progress, **own)
    failed = [finding.topic for finding in findings if finding.status == "failed"]
    record = {"ok": not failed, "findings": [*map(asdict, findings)]}
    terminal.result(record, partial(render.findings, findings))
    if failed:
        raise LlmkgError(f"These checks failed: {', '.join(failed)}.")


def _changed(verb: str, count: int, graph: llmkg.KnowledgeGraph, terminal: Terminal) -> None:
    info = graph.info()
    counts = {"entities": info.entities, "relations": info.relations, "facts": info.facts}
    terminal.result({verb: count, **counts}, partial(render.changed, verb, count, info))


def _read(path: Path) -> Iterator[str | QuestionError]:
    from llmkg.graph.readers.queries import read_objects

    for line, record in read_objects(path):
        if isinstance(record, GraphFileError):
            yield QuestionError(str(record))
        elif isinstance(question := record.get("question"), str):
            yield question
        else:
            yield QuestionError(f'{path}, line {line}: expected a text in the field "question".')


def _corrected(graph: llmkg.KnowledgeGraph, last: Answer | None, typed: str) -> str:
    """Learn the answers after an equals sign, and give the question to ask again."""
    if not last or last.before:
        cause = "A follow-up cannot be corrected. " * bool(last)
        raise QuestionError(f"{cause}Ask a question in full first, and give its answers after =.")
    right = [text.strip() for text in typed[1:].split(";") if text.strip()]
    [outcome] = graph.learn([{"question": last.meant, "answers": right}]).outcomes
    if outcome.error:
        raise QuestionError(f"Not learned. {outcome.error}")
    return last.meant


def _typed() -> Iterator[str]:
    print("Type a question, or an empty line to leave. To correct one: = Ana; Bo", file=sys.stderr)
    while True:
        print("? ", end="", file=sys.stderr, flush=True)
        if (question := sys.stdin.readline().strip()) in ("", "exit", "quit"):
            return
        yield question
