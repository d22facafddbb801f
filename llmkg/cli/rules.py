"""The verbs of rules."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from functools import partial

from llmkg.api import CASES, KnowledgeGraph
from llmkg.cli import items
from llmkg.cli.opening import chosen, labels_of, opened
from llmkg.cli.render import counted
from llmkg.cli.reviewing import matching, restore, show_list
from llmkg.cli.terminal import Terminal
from llmkg.errors import InputError
from llmkg.graph.facts import fact_json
from llmkg.trials import rule_trial

_NEEDED = {
    "show": "an id or a rule, in quotes",
    "add": "a rule, in quotes",
    "import": "a FILE",
    "export": "a FILE",
}


def rules(options: Namespace, terminal: Terminal) -> None:
    action, given = options.action, options.given
    if action in _NEEDED and len(given) != 1:
        raise InputError(f"`rules {action}` takes a GRAPH, and then {_NEEDED[action]}.")
    if given[{"mine": 0, "list": 0, "undo": 1}.get(action, len(given)) :]:
        raise InputError(f"`rules {action}` has no use for {given[-1]!r}.")
    if action != "apply" and (options.write or options.output):
        raise InputError("--write and --output belong to `rules apply`.")
    _ACTIONS[action](opened(options.graph, options, terminal), options, terminal)


def evaluate_rules(options: Namespace, terminal: Terminal) -> None:
    from llmkg.rules.proposing import Wish

    wish = Wish(options.support, options.confidence, options.longest)
    own = chosen(options) | {name: getattr(options, name) for name in ("split", "keep", "minutes")}
    with rule_trial(options.dataset, progress=terminal.progress, **own) as run:
        report = run.report(wish, options.limit, options.seed)
    terminal.result(asdict(report), partial(items.report, report))


def _mine(graph: KnowledgeGraph, options: Namespace, terminal: Terminal) -> None:
    wishes = {
        name: getattr(options, name) for name in ("support", "confidence", "longest", "minutes")
    }
    mined = graph.mine_rules(every=options.every, **wishes)
    show_list(graph, mined.items, options, terminal)
    if mined.shortfall:
        terminal.note(mined.shortfall)
    if not mined.finished:
        terminal.note(
            "The time or the work limit ran out, so there may be more. All counts are exact."
        )


def _list(graph: KnowledgeGraph, options: Namespace, terminal: Terminal) -> None:
    show_list(graph, graph.review.items("rule"), options, terminal)


def _show(graph: KnowledgeGraph, options: Namespace, terminal: Terminal) -> None:
    [rule], top = options.given, CASES if options.top is None else options.top
    item = graph.add_rule(rule) if options.action == "add" else graph.show_rule(rule, top=top)
    terminal.result(item.to_json(), partial(items.whole, item, labels_of(graph), top))


def _import(graph: KnowledgeGraph, options: Namespace, terminal: Terminal) -> None:
    done = graph.import_rules(options.given[0], format=options.syntax, who=options.who)
    terminal.result(done.to_json(), partial(items.exchanged, "Imported", done))


def _export(graph: KnowledgeGraph, options: Namespace, terminal: Terminal) -> None:
    own = matching(graph.review.items("rule"), options) if options.status or options.match else None
    done = graph.export_rules(options.given[0], format=options.syntax, items=own)
    terminal.result(done.to_json(), partial(items.exchanged, "Exported", done))


def _apply(graph: KnowledgeGraph, options: Namespace, terminal: Terminal) -> None:
    found = graph.apply_rules(*options.given) if options.output else None
    if found is not None:  # First, so that a file that cannot be written leaves the graph alone.
        graph.export(options.output, predicted=found, lossy=options.lossy)
        terminal.note(f"Wrote {options.output}.")
    if found is None or options.write:
        found = graph.apply_rules(*options.given, write=options.write)
    if terminal.as_json and not options.write:
        for fact, item in found:
            terminal.result({"fact": fact_json(fact), "by": item.id}, str)
        for cause, own in found.left_out.items():
            terminal.note(f"Left out {counted(len(own), 'fact')} {cause}. --all lists those too.")
            for fact, item in own if options.all else ():
                terminal.result({"fact": fact_json(fact), "by": item.id, "left_out": cause}, str)
    else:
        left_out = {cause: len(own) for cause, own in found.left_out.items()}
        record = {
            "run": found.run,
            "added": found.written,
            "by": found.counts,
            "left_out": left_out,
        }
        terminal.result(record, partial(items.applied, found, labels_of(graph)))
    if not found.items:
        terminal.note("No rule or fact has been accepted. `llmkg review` does that.")


def _undo(graph: KnowledgeGraph, options: Namespace, terminal: Terminal) -> None:
    restore(graph, options.given, terminal)


_ACTIONS = {
    "mine": _mine,
    "list": _list,
    "show": _show,
    "add": _show,
    "import": _import,
    "export": _export,
    "apply": _apply,
    "undo": _undo,
}
