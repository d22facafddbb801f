"""The verbs of the review queue."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from llmkg.cli import items
from llmkg.cli.opening import labels_of, opened
from llmkg.cli.render import counted
from llmkg.cli.terminal import Terminal
from llmkg.errors import InputError

if TYPE_CHECKING:
    from llmkg.api import KnowledgeGraph
    from llmkg.review.queue import Item

SHOWN = 15
_KEYS = "[a]ccept, [r]eject, [s]kip, [u]ndo or [q]uit, and then any comment: "
_VERBS = "accept", "reject", "skip", "undo", "quit"


def review(options: Namespace, terminal: Terminal) -> None:
    graph, action = opened(options.graph, options, terminal), options.action
    if action in ("list", "start") and options.ids:
        raise InputError(f"`review {action}` takes no ids. To narrow it, use --match.")
    if action != "fix" and (options.write or options.remove_only):
        raise InputError("--write and --remove-only belong to `review fix`.")
    if action == "fix":
        _fix(graph, options, terminal)
    elif action == "restore":
        restore(graph, options.ids, terminal)
    elif action == "list":
        show_list(graph, graph.review.items(options.kind), options, terminal)
    elif action == "start":
        pending = matching(graph.review.items(options.kind, "pending"), options)
        _go_through(
            graph,
            pending if options.all else graph.review.worth_reading(pending),
            options,
            terminal,
        )
    else:
        comment = {} if action == "undo" else {"comment": options.comment}
        for item in getattr(graph.review, action)(*options.ids, who=options.who, **comment):
            terminal.result(item.to_json(), partial(items.brief, item))


def restore(graph: KnowledgeGraph, runs: Sequence[str], terminal: Terminal) -> None:
    if runs[1:]:
        raise InputError("Give one run at a time.")
    undone = graph.undo_apply(*runs)
    restored = f", and restored {undone.restored:,}" * bool(undone.restored)
    message = f"Removed the {counted(undone.removed, 'fact')} of {undone.run}{restored}."
    terminal.result(undone._asdict(), lambda: message)


def _fix(graph: KnowledgeGraph, options: Namespace, terminal: Terminal) -> None:
    found = graph.fix(*options.ids, write=options.write, replace=not options.remove_only)
    tables = {"removed": found.removed.to_dicts(), "added": found.added.to_dicts()}
    record = {"run": found.run, "written": found.written, **tables, "left_out": found.left_out}
    terminal.result(record, partial(items.fixed, found, labels_of(graph)))


def show_list(
    graph: KnowledgeGraph, every: Sequence[Item], options: Namespace, terminal: Terminal
) -> None:
    wanted, whole, labels = (
        matching(every, options),
        terminal.as_json or options.all,
        labels_of(graph),
    )
    unfolded = wanted if whole else graph.review.worth_reading(wanted)
    shown = unfolded[: options.top or (None if whole else SHOWN)]
    for item in shown:
        terminal.result(item.to_json(), partial(items.whole, item, labels, 1))
    unshown, folded = len(unfolded) - len(shown), len(wanted) - len(unfolded)
    terminal.note(
        f"{counted(len(wanted), 'item')}."
        + f" --top {len(unfolded)} shows {unshown:,} more." * bool(unshown)
        + f" --all also shows the {folded:,} that are folded into others." * bool(folded)
    )
    if any(
        item.details.get("counted_on", graph.graph.state) != graph.graph.state for item in wanted
    ):
        terminal.note(
            "The graph has changed since some were counted. `rules mine` counts them again."
        )


def matching(every: Sequence[Item], options: Namespace) -> list[Item]:
    return [
        item
        for item in every
        if options.status in (None, item.status)
        and options.match.casefold()
        in f"{item.id} {item.text} {item.details.get('name') or ''}".casefold()
    ]


def _go_through(
    graph: KnowledgeGraph, waiting: Sequence[Item], options: Namespace, terminal: Terminal
) -> None:
    queue, labels, place, decided = graph.review, labels_of(graph), 0, list[int]()
    while place < len(waiting):
        # Another reviewer may have got there first.
        if [item.status for item in queue.named([waiting[place].id])] != ["pending"]:
            place += 1
            continue
        item = waiting[place]
        terminal.result(item.to_json(), partial(items.whole, item, labels, 2))
        print(f"{place + 1} of {len(waiting)}. {_KEYS}", end="", file=sys.stderr, flush=True)
        word, _, comment = (sys.stdin.readline() or "q").strip().partition(" ")
        key = next((verb for verb in _VERBS if word and verb.startswith(word.lower())), None)
        if key == "quit":
            return
        if key == "undo" and decided:
            queue.undo(waiting[place := decided.pop()].id, who=options.who)
        elif key in ("accept", "reject") or (key == "skip" and comment):
            getattr(queue, "comment" if key == "skip" else key)(
                item.id, comment=comment, who=options.who
            )
            decided += [place] * (key in ("accept", "reject"))
        place += key in ("accept", "reject", "skip")
    terminal.note("Nothing more is waiting.")
