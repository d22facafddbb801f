"""Verdicts, their evidence and corrections, as a person reads them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from llmkg.cli.render import chance, dated, figures, text
from llmkg.graph.facts import Time

if TYPE_CHECKING:
    from llmkg.evaluation.checking import Report

Labels = Mapping[str, str]
Record = Mapping[str, Any]
Row = tuple[str, str]
_LEADS = {
    "rule": "since",
    "similar": "like",
    "rival": "but",
    "exception": "but",
    "role": "but",
    "shared": "both",
}
_SHOWN = 2  # Reasons on either side.
_TOSS_UP = 0.15  # A probability so near to a half leans, and no more.


def verdict(own: Record, labels: Labels) -> RenderableType:
    probability, is_true = own["probability"], own["verdict"]
    word = "true" if is_true else "false"
    if not own["signals"]:
        title = word.capitalize()
    else:
        lean = "Perhaps" if abs(probability - 0.5) < _TOSS_UP else "Probably"
        title = f"{lean} {word} ({chance(probability)})"
    claim = "not: " * own["negated"] + said([own["fact"]], labels)
    gains = sorted(own["signals"].items(), key=lambda pair: -abs(pair[1]))
    signals = ", ".join(f"{name} {gain:+.1f}" for name, gain in gains if abs(gain) >= 0.05)
    nothing = [("", "No rule and no known fact speaks for it or against it.")]
    rows = [*(reasons(own["evidence"], labels) or nothing), *[("signals", signals)] * bool(signals)]
    heading = Text.assemble(
        (title, "bold green" if is_true else "bold red"), "  ", text(claim, "bold")
    )
    return Group(heading, grid([*rows, *(("note", note) for note in own["notes"])]), "")


def finding(own: Record, labels: Labels) -> list[Row]:
    fix = own["correction"]
    if fix["action"] == "merge":
        lead = f"{chance(1 - own['probability'])} that they are one"
        rows = [("fix", f"move the facts of {fix['entity']['id']} to {fix['into']['id']}")]
    else:
        lead = f"{chance(own['probability'])} that it is true"
        new = fix.get("fact")
        rows = [("fix", f"replace it by {said([new], labels)}" if new else "remove it")]
        rows += [("", _reason(reason, labels)) for reason in fix.get("evidence", ())[:1]]
    if fix["action"] != "merge" and all(reason["supports"] for reason in own["evidence"]):
        rows.insert(0, ("against", "no one pattern, but true facts seldom look like it"))
    return [("chance", lead), *reasons(own["evidence"], labels), *rows]


def reasons(evidence: Sequence[Record], labels: Labels) -> list[Row]:
    sides = [
        [own for own in evidence if own.get("supports", True) == side] for side in (True, False)
    ]
    return [
        ("" if own["kind"] == "shared" else word, _reason(own, labels))
        for word, side in zip(("for", "against"), sides, strict=True)
        for own in side[:_SHOWN]
    ]


def said(facts: Sequence[Record], labels: Labels) -> str:
    parts = (
        (
            f["head"]["label"],
            labels.get(f["relation"], f["relation"]),
            f["tail"]["label"] + dated(Time(**f["time"]) if "time" in f else None),
        )
        for f in facts
    )
    return "; ".join(map(" → ".join, parts))


def grid(rows: Iterable[Row]) -> Table:
    table = Table.grid(padding=(0, 2), pad_edge=True)
    table.add_column(style="dim", no_wrap=True, min_width=7)
    table.add_column(overflow="fold")
    for name, line in rows:
        table.add_row(name, text(line))
    return table


def report(found: Report) -> RenderableType:
    table = Table("", "Cases", "Accuracy", "±", "F1", box=None, pad_edge=False)
    rows = {"All": found.all, "Without the adapter": found.without_adapter}
    for name, own in (*rows.items(), *found.relations.items()):
        if own:
            shares = (f"{each:.3f}" for each in (own.accuracy, own.margin, own.f1))
            table.add_row(text(name), f"{own.cases:,}", *shares)
    more = [
        ("Area under the ROC curve", found.auc, ".3f"),
        ("Calibration error", found.calibration_error, ".3f"),
        ("Cases that training has", found.known, ","),
        ("Seconds to train", found.trained.seconds, ".0f"),
        ("Seconds to check", found.checking_seconds, ".1f"),
    ]
    learned = "valid_negatives" if found.labelled else "false facts that it made itself"
    return Group(table, "", figures(more), f"It learned from {learned}.")


def _reason(own: Record, labels: Labels) -> str:
    kind, facts = own["kind"], said(own["facts"], labels)
    if kind == "known":
        return "the graph has it"
    held = f": true for {own['support']:,} of {own['pairs']:,}" if "pairs" in own else ""
    rule = own.get("text", "") + held + f" ({own.get('id')})" * (kind in ("accepted", "refuted"))
    lead = f"{_LEADS.get(kind, 'the graph has')} {facts}" * bool(facts)
    return f"{lead} [{rule}]" if lead and rule else lead or rule
