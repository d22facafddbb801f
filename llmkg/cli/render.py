"""Results as a person reads them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from llmkg.cli.terminal import printable
from llmkg.graph.facts import OPEN, Time

if TYPE_CHECKING:
    from llmkg.api import Info
    from llmkg.doctor import Finding
    from llmkg.evaluation.qa import Report
    from llmkg.qa.learning.learner import Learned
    from llmkg.qa.teaching.course import Taught

SHOWN_RELATIONS = 40


def info(found: Info, workspace: str) -> RenderableType:
    table = Table("Relation", "Facts", box=None, header_style="dim", pad_edge=False)
    table.columns[1].justify = "right"
    for relation in sorted(found.schema, key=lambda each: -each.facts)[:SHOWN_RELATIONS]:
        table.add_row(text(relation.label), f"{relation.facts:,}")
    heading = [Text(_totals(found), "bold"), text(f"Workspace: {workspace}", "dim")]
    more = rest(found.relations - SHOWN_RELATIONS)
    return Group(*heading, "", table, *more) if found.schema else Group(*heading)


def changed(verb: str, count: int, counts: Info) -> RenderableType:
    return f"{verb.capitalize()} {counted(count, 'fact')}. The graph has {_totals(counts)}."


def exported(file: str, left_out: Mapping[str, int]) -> RenderableType:
    lost = ", ".join(f"{count:,} {what}" for what, count in left_out.items())
    return text(f"Wrote {file}" + f", without {lost}" * bool(lost) + ".")


def findings(found: Sequence[Finding]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    for _ in range(3):
        grid.add_column(overflow="fold")
    for each in found:
        status = Text(each.status, {"ok": "green", "note": "yellow"}.get(each.status, "bold red"))
        remedy = [text(each.remedy, "dim")] if each.remedy else []
        grid.add_row(status, text(each.topic, "bold"), Group(text(each.found), *remedy))
    return grid


def removed(line: int, count: int) -> RenderableType:
    return f"Line {line}: removed {counted(count, 'fact')}."


def report(name: str, found: Report) -> RenderableType:
    rows = [
        ("Hits@1", found.hits_at_1, ".1%"),
        ("F1", found.f1, ".3f"),
        ("F1's 95% margin", found.f1_margin, ".3f"),
        ("Abstained, with an answer", found.abstained, ".1%"),
        (f"Abstained, of {found.unanswerable:,} without", found.rightly_abstained, ".1%"),
        ("Calls, mean", found.calls, ".1f"),
        ("Tokens, mean", found.tokens, ".0f"),
        ("Seconds, median", found.median_seconds, ".2f"),
    ]
    title = f"{name}: {counted(found.questions, 'question')}"
    return Group(text(title, "bold"), figures(rows), "")


def lesson(question: str, plan: str) -> RenderableType:
    return Text.assemble(text(question), "  ", text(plan, "cyan"))


def learned(found: Learned, given: int, forgotten: int) -> str:
    kept = sum(outcome.plan is not None for outcome in found.outcomes)
    said = f"Learned {kept:,} of {counted(given, 'example')}. " * (given > 0 or not forgotten)
    said += f"Forgot {counted(forgotten, 'example')}. " * (forgotten > 0)
    said += f"The graph now has {found.examples:,}."
    if found.held_out is not None:
        said += f" By themselves they answer {found.held_out:.0%} of held-out wordings."
    return said


def taught(found: Taught) -> RenderableType:
    verdict = f"In use: {found.adapter}" if found.adapter else "It did not win, and is not used."
    rows = [
        ("Read right", found.right, ".0%"),
        ("Before tuning", found.right_untuned, ".0%"),
        ("With no model", found.right_without_model, ".0%"),
        ("Sure enough to answer", found.sure, ".0%"),
        ("Right when sure", found.right_when_sure, ".0%"),
    ]
    title = f"Tuned on {found.trained_on:,} questions, and tested on {found.held_out:,} others"
    return Group(text(title, "bold"), figures(rows), text(verdict))


def error(message: str) -> RenderableType:
    return text(message, "red")


def figures(rows: Sequence[tuple[str, float | None, str]]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    for title, figure, form in rows:
        if figure is not None:
            grid.add_row(Text(title, "dim"), format(figure, form))
    return grid


def _totals(counts: Info) -> str:
    entities = f"{counts.entities:,} {'entity' if counts.entities == 1 else 'entities'}"
    facts = "about " * counts.estimated + counted(counts.facts, "fact")
    return f"{facts}, {entities}, {counted(counts.relations, 'relation')}"


def rest(count: int) -> list[Text]:
    return [Text(f"… and {count:,} more (--json lists all)", "dim")] if count > 0 else []


def chance(probability: float) -> str:
    share = f"{probability:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(share, share)


def period(time: Time) -> str:
    bounds = ["now" if bound == OPEN else bound or "?" for bound in (time.start, time.end)]
    return " to ".join(dict.fromkeys(bounds))


def dated(time: Time | None) -> str:
    return f" ({period(time)})" if time else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def text(said: str, style: str = "") -> Text:
    return Text(printable(said), style)
