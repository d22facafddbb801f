"""The verbs that check facts and find errors."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

from llmkg.cli import items, verdicts
from llmkg.cli.batches import answered
from llmkg.cli.opening import chosen, labels_of, opened, taken_recipe
from llmkg.cli.render import counted
from llmkg.cli.reviewing import SHOWN
from llmkg.cli.terminal import Terminal
from llmkg.errors import InputError

_UNTRAINED = (
    "This went by rules and counts. `llmkg train` adds embeddings, given a few hundred facts."
)


def check(options: Namespace, terminal: Terminal) -> None:
    claim, file = options.claim, options.triples or options.claims
    if sum(map(bool, (claim, options.triples, options.claims))) != 1 or len(claim) not in (0, 1, 3):
        raise InputError(
            "Give one of: HEAD RELATION TAIL, a sentence in quotes, --triples FILE, --claims FILE."
        )
    lines = [*_lines(options)] if file else [(0, claim if claim[1:] else claim[0])]
    graph = opened(options.graph, options, terminal)
    results = graph.check_each(own for _, own in lines if not isinstance(own, InputError))
    labels, was_judged = labels_of(graph), False
    for _, verdict in answered(lines, results, file, terminal):
        terminal.result(record := verdict.to_json(), partial(verdicts.verdict, record, labels))
        was_judged |= bool(verdict.signals)
    if was_judged and not graph.predictor().model.checker:
        terminal.note(_UNTRAINED)


def audit(options: Namespace, terminal: Terminal) -> None:
    graph = opened(options.graph, options, terminal)
    audited, labels = graph.audit(top=options.top, minutes=options.minutes), labels_of(graph)
    found = audited.findings
    shown = found if terminal.as_json or options.top else found[:SHOWN]
    for item in shown:
        terminal.result(item.to_json(), partial(items.whole, item, labels, 1))
    terminal.note(
        f"{counted(len(found), 'finding')} among {counted(audited.facts, 'fact')}."
        + " A higher --top gives more." * audited.truncated
        + " `llmkg review start GRAPH` goes through them." * bool(found)
        + " The time ran out, so the signals were trained less." * (not audited.finished)
    )


def evaluate_check(options: Namespace, terminal: Terminal) -> None:
    from llmkg.trials import check_trial

    if options.split != "test":
        raise InputError("Checking is measured on the files named test. `train` reports on valid.")
    recipe, sample = taken_recipe(options), (options.limit, options.seed)
    with check_trial(options.dataset, progress=terminal.progress, **chosen(options)) as run:
        report = run.report(options.minutes, recipe, not options.no_negatives, *sample)
    terminal.result(asdict(report), partial(verdicts.report, report))


def _lines(options: Namespace) -> Iterator[tuple[int, str | Sequence[str] | InputError]]:
    from llmkg.graph.readers.queries import read_fields

    if options.triples:
        yield from read_fields(options.triples, 3, options.encoding)
    else:
        for number, own in read_fields(options.claims, None, options.encoding):
            yield number, " ".join(own) if isinstance(own, list) else own
