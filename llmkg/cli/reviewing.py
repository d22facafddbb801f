"""The verbs of the review queue, and its items as a person reads them."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from llmkg.cli.opening import opened
from llmkg.cli.render import counted, text
from llmkg.cli.terminal import Terminal
from llmkg.errors import InputError

if TYPE_CHECKING:
    from llmkg.review.queue import Item, Queue

SHOWN = 40
_KEYS = "[a]ccept, [r]eject, [s]kip, [u]ndo or [q]uit, and then any comment: "
_STYLES = {"pending": "yellow", "accepted": "green", "rejected": "red"}


def rules(options: Namespace, terminal: Terminal) -> None:
    graph = opened(options.graph, options, terminal)
    if options.action == "list":
        _list(graph.review.items("rule", options.status), options, terminal)
    elif mined := graph.mine_rules(support=options.support, confidence=options.confidence):
        _list([item for item in mined if options.status in (None, item.status)], options, terminal)
    else:
        least = f"--support {options.support} and --confidence {options.confidence:g}"
        terminal.note(f"No rule reaches both {least}. Lower either.")


def review(options: Namespace, terminal: Terminal) -> None:
    queue, action = opened(options.graph, options, terminal).review, options.action
    if action in ("list", "start") and options.ids:
        raise InputError(f"`review {action}` takes no ids. To narrow it, use --match.")
    if action == "list":
        _list(queue.items(options.kind, options.status), options, terminal)
    elif action == "start":
        _go_through(
            queue, _matching(queue.items(options.kind, "pending"), options), options, terminal
        )
    else:
        comment = {} if action == "undo" else {"comment": options.comment}
        for item in getattr(queue, action)(*options.ids, who=options.who, **comment):
            terminal.result(item.to_json(), partial(_item, item))


def _list(items: Sequence[Item], options: Namespace, terminal: Terminal) -> None:
    items = _matching(items, options)
    for item in items if terminal.as_json else items[:SHOWN]:
        terminal.result(item.to_json(), partial(_item, item))
    cut = bool(items[SHOWN:]) and not terminal.as_json
    terminal.note(
        counted(len(items), "item") + f", of which {SHOWN} are shown (--json lists all)" * cut + "."
    )


def _matching(items: Sequence[Item], options: Namespace) -> list[Item]:
    return [item for item in items if options.match.casefold() in item.text.casefold()]


def _go_through(
    queue: Queue, items: Sequence[Item], options: Namespace, terminal: Terminal
) -> None:
    place, decided = 0, list[int]()
    while place < len(items):
        terminal.result(items[place].to_json(), partial(_item, items[place]))
        print(f"{place + 1} of {len(items)}. {_KEYS}", end="", file=sys.stderr, flush=True)
        word, _, comment = (sys.stdin.readline() or "q").strip().partition(" ")
        if (key := word[:1].lower()) == "q":
            return
        if key == "u" and decided:
            queue.undo(items[place := decided.pop()].id, who=options.who)
        elif key in ("a", "r"):
            (queue.accept if key == "a" else queue.reject)(
                items[place].id, comment=comment, who=options.who
            )
            decided.append(place)
        place += key in ("a", "r", "s")
    terminal.note("Nothing more is waiting.")


def _item(item: Item) -> RenderableType:
    own = item.details
    if item.kind == "rule":
        facts = [
            f"holds for {own['support']:,} of {counted(own['body_size'], 'pair')} "
            f"({own['confidence']:.0%}, and {own['pca_confidence']:.0%} by PCA), "
            f"and covers {own['head_coverage']:.0%} of its relation"
        ]
    else:
        texts = (reason["text"] for reason in own["evidence"] if reason["kind"] == "rule")
        facts = [f"probability {own['probability']:.0%}", *texts]
    for each in item.decisions:
        undone = f", undone by {each.undone_by}" if each.undone_by else ""
        comment = f": {each.comment}" if each.comment else ""
        facts.append(f"{each.status or 'comment'} by {each.who}, {each.time}{undone}{comment}")
    title = Text.assemble(
        (item.id, "cyan"), " ", (item.status, _STYLES[item.status]), " ", text(item.text)
    )
    return Group(title, *(text(f"  {line}", "dim") for line in facts))
