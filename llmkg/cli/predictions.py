"""Predictions as a person reads them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from llmkg.cli.render import chance, counted, dated, figures, text

if TYPE_CHECKING:
    from llmkg.completion.results import Candidate, Completion, Trained
    from llmkg.evaluation import forecasting
    from llmkg.evaluation.completion import Report
    from llmkg.evaluation.ranks import Figures
    from llmkg.graph.facts import Fact
    from llmkg.temporal.forecaster import Forecast

_EXPLAINED, _REASONS = 5, 2  # The candidates that are shown with reasons, and how many each.


def trained(found: Trained) -> RenderableType:
    if found.forecast:
        return Group(trained(found.forecast), "", trained(replace(found, forecast=None)))
    if not found.held_out:
        return text(
            f"With {counted(found.facts, 'fact')}, too few can be held out to fit a ranker. "
            f"`llmkg {found.task}` goes without one."
        )
    rows = [
        ("Held-out facts", found.held_out, ","),
        ("Their mean reciprocal rank", found.mrr, ".3f"),
        ("Among the candidates", found.recall, ".0%"),
        ("Accuracy of `check`", found.accuracy, ".1%"),
        ("Chain rules" if found.task == "complete" else "Temporal rules", found.rules, ","),
        ("The language model's weight", found.language_weight, ".2f"),
    ]
    title = f"Trained to {found.task} on {found.facts:,} facts in {found.seconds:.0f} s: "
    title += ", ".join(found.signals)
    resumes = " The same command goes on from here." * (found.task == "complete")
    notes = [f"The time ran out.{resumes}"] * (not found.finished)
    notes += ["The language model did not help, and is not used."] * (found.language_weight == 0)
    if kopa := found.kopa:
        rows += [
            ("Pairs that tuned the adapter", kopa.pairs, ","),
            (f"Its accuracy on {kopa.cases:,} cases", kopa.alone, ".1%"),
            ("The ranker's on those", kopa.ranker, ".1%"),
            ("Both together", kopa.together, ".1%"),
        ]
        notes += ["It did not help, and is asked only if you name it or its model."] * (
            not kopa.weight
        )
        notes.append(f"adapter: {found.adapter}")
    return Group(text(title, "bold"), figures(rows), *map(text, notes))


def completion(
    query: Sequence[str], found: Completion | Forecast, labels: Mapping[str, str]
) -> RenderableType:
    grid, in_bulk = (
        Table.grid(padding=(0, 2)),
        sum(part.strip() in ("_", "?") for part in query) > 1,
    )
    grid.add_column(justify="right", no_wrap=True)
    grid.add_column(overflow="fold")
    names = [each.label for each in found.candidates]
    for place, each in enumerate(found.candidates):
        name = each.label + f" ({each.id})" * (names.count(each.label) > 1)
        title = text(said(each.fact, labels) if in_bulk else name, "bold green")
        grid.add_row(
            chance(each.probability), Group(title, *_reasons(each, labels) * (place < _EXPLAINED))
        )
    nothing = Text("Nothing speaks for any candidate.", "yellow")
    title = text(", at ".join([" → ".join(query[:3]), *query[3:]]), "bold")
    return Group(title, grid if found.candidates else nothing, "")


def said(fact: Fact, labels: Mapping[str, str]) -> str:
    return f"{fact.head.label} → {labels[fact.relation]} → {fact.tail.label}{dated(fact.time)}"


def report(found: Report) -> RenderableType:
    rows = {"All": found.all, "Tails": found.tails, "Heads": found.heads}
    rows |= {"With the language model": found.with_language_model}
    rows |= {f"Without {name}": own for name, own in found.without.items()}
    table = _ranks([*rows.items(), *found.relations.items()])
    more = [
        ("Answers among the candidates", found.shortlist_recall, ".1%"),
        ("Calibration error", found.calibration_error, ".3f"),
        ("Test facts with an unseen node", found.unseen, ","),
        ("Test facts in training", found.repeated, ","),
        ("The same, backwards", found.reversed, ","),
        ("The language model's weight", found.language_weight, ".2f"),
        ("Seconds to train", found.training_seconds, ".0f"),
        ("Seconds to rank", found.ranking_seconds, ".0f"),
    ]
    return Group(table, "", figures(more), f"Ranks are filtered by every split. {found.ties}")


def forecast_report(found: forecasting.Report) -> RenderableType:
    rows = {"All": found.all, "Tails": found.tails, "Heads": found.heads}
    rows |= {"Rules alone": found.rules_alone, "Recurrency baseline": found.recurrency}
    more = [
        ("Answers among the candidates", found.shortlist_recall, ".1%"),
        ("Calibration error", found.calibration_error, ".3f"),
        ("Seconds to train", found.training_seconds, ".0f"),
        ("Seconds to rank", found.ranking_seconds, ".0f"),
    ]
    reads = "no test fact" if found.multi_step else "the test facts before its date"
    method = f"A query reads {reads}. Only the answers of its own date are filtered. {found.ties}"
    return Group(_ranks([*rows.items()]), "", figures(more), method)


def _ranks(rows: Sequence[tuple[str, Figures | None]]) -> Table:
    table = Table("", "Queries", "MRR", "±", "MR", "Hits@1", "@3", "@10", box=None, pad_edge=False)
    for name, own in rows:
        if own:
            shares = (f"{each:.3f}" for each in (own.hits_at_1, own.hits_at_3, own.hits_at_10))
            means = f"{own.mrr:.3f}", f"{own.mrr_margin:.3f}", f"{own.mr:,.1f}"
            table.add_row(text(name), f"{own.queries:,}", *means, *shares)
    return table


def _reasons(candidate: Candidate, labels: Mapping[str, str]) -> list[Text]:
    lines = []
    for reason in (
        *candidate.evidence[:_REASONS],
        *(r for r in candidate.evidence[_REASONS:] if r.kind == "earlier"),
    ):
        facts = "; ".join(said(fact, labels) for fact in reason.facts)
        if reason.kind == "rule":
            lines += [
                f"since {facts}",
                f"  {reason.text}, right for {reason.support:,} of {reason.pairs:,}",
            ]
        elif not any(facts in line for line in lines):
            lines.append(f"{'like' if reason.kind == 'similar' else 'after'} {facts}")
    shares = sorted(candidate.signals.items(), key=lambda pair: -pair[1])
    lines.append(", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.05))
    return [
        text(line, "" if line.startswith(("since", "like", "after")) else "dim")
        for line in lines
        if line
    ]
