"""The queue's items, and what is done with rules, as a person reads them."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.text import Text

from llmkg.cli import verdicts
from llmkg.cli.predictions import said
from llmkg.cli.render import counted, figures, rest, text

if TYPE_CHECKING:
    from llmkg.evaluation.rules import Report
    from llmkg.review.applying import Implied
    from llmkg.review.exchange import Exchanged
    from llmkg.review.fixing import Fixes
    from llmkg.review.queue import Item

_STYLES = {"pending": "yellow", "accepted": "green", "rejected": "red"}
_KINDS = {"examples": "for", "counterexamples": "against", "new_facts": "new"}
_PREVIEWED = 5  # Facts of each item.
Labels = Mapping[str, str]


def brief(item: Item) -> RenderableType:
    return Group(_title(item), *(text(f"  {each.text}", "dim") for each in item.decisions))


def whole(item: Item, labels: Labels, cases: int) -> RenderableType:
    describe = _of_fact if item.kind == "fact" else verdicts.finding
    rows = _of_rule(item, labels, cases) if item.kind == "rule" else describe(item.details, labels)
    decisions = (("", each.text) for each in item.decisions)
    return Group(_title(item), verdicts.grid([*rows, *decisions]), "")


def fixed(found: Fixes, labels: Labels) -> RenderableType:
    lines: list[RenderableType] = []
    for item in found.items:
        removed, added = ((own["item"] == item.id).sum() for own in (found.removed, found.added))
        lines.append(
            Text.assemble(_title(item), (f"  removes {removed:,}, adds {added:,}", "bold"))
        )
        if added and (new := item.details["correction"].get("fact")):
            lines.append(text(f"  {verdicts.said([new], labels)}"))
    lines += [text(f"{id}: left out {cause}.", "yellow") for id, cause in found.left_out.items()]
    if not found.items:
        return Group(*lines, "No accepted finding changes anything.")
    undoing = f"Done. `llmkg review restore GRAPH {found.run}` takes it back."
    return Group(
        *lines, undoing if found.written else "This is a preview: --write changes the graph."
    )


def exchanged(verb: str, done: Exchanged) -> RenderableType:
    lines = (
        text(f"Left out {count:,}: {cause}.", "yellow") for cause, count in done.left_out.items()
    )
    changed = f" The status of {done.decided:,} has changed." * bool(done.decided)
    return Group(f"{verb} {counted(done.rules, 'rule')} as {done.format}.{changed}", *lines)


def applied(found: Implied, labels: Labels) -> RenderableType:
    lines: list[RenderableType] = []
    for place, (item, count) in enumerate(zip(found.items, found.counts.values(), strict=True)):
        lines.append(Text.assemble(_title(item), (f"  adds {count:,}", "bold")))
        lines += _some(found.of(place), labels) * (item.kind == "rule")
    for cause, own in found.left_out.items():
        lines += [
            text(f"Left out {counted(len(own), 'fact')} {cause}:", "yellow"),
            *_some(own, labels),
        ]
    if found.written is None:
        return Group(
            *lines, f"{counted(len(found), 'new fact')}. This is a preview: --write adds them."
        )
    undoing = f" `llmkg rules undo GRAPH {found.run}` takes them back." * bool(found.written)
    return Group(*lines, f"Added {counted(found.written, 'fact')}.{undoing}")


def report(found: Report) -> RenderableType:
    ranks, first = found.all, found.first_rules
    rows = [
        ("Queries", ranks.queries, ","),
        ("MRR", ranks.mrr, ".3f"),
        ("Its 95% margin", ranks.mrr_margin, ".3f"),
        ("Hits@1", ranks.hits_at_1, ".3f"),
        ("Hits@10", ranks.hits_at_10, ".3f"),
        ("Rules in the queue", found.queued, ","),
        ("Those from the model", found.from_the_model, ","),
        (
            f"Precision of its first {first.rules if first else 0}",
            first.mean if first else None,
            ".3f",
        ),
        ("Its 95% margin", first.margin if first else None, ".3f"),
        ("Seconds to make the list", found.listing_seconds, ".1f"),
        ("Seconds to mine", found.mining_seconds, ".1f"),
        ("Seconds to rank", found.ranking_seconds, ".1f"),
    ]
    return Group(figures(rows), f"Ranks are filtered by every split. {found.ties}")


def _some(found: Implied, labels: Labels) -> list[RenderableType]:
    shown = (text(f"  {said(fact, labels)}") for fact, _ in islice(found, _PREVIEWED))
    return [*shown, *rest(len(found) - _PREVIEWED)]


def _title(item: Item) -> Text:
    status = (
        (item.status, _STYLES[item.status]) if item.details.get("origin", True) else "not queued"
    )
    return Text.assemble(
        (item.id, "cyan"), " ", status, " ", text(item.details.get("sentence", item.text), "bold")
    )


def _of_rule(item: Item, labels: Labels, cases: int) -> list[tuple[str, str]]:
    own = item.details
    distinct, is_constraint = own.get("distinct", ()), "constraint" in own["body"]
    size = counted(own["body_size"], "node" if is_constraint else "pair")
    holds = (
        f"for {own['support']:,} of {size} ({own['confidence']:.0%}), "
        f"or of {own['pca_body_size']:,} that can be judged ({own['pca_confidence']:.0%})"
    )
    if best := own.get("best"):
        holds = (
            f"for {own['support']:,} of {counted(own['body_size'], 'case')}, and after "
            f"about {best['age']} for {best['support']:,} of {best['body_size']:,}"
        )
    elif not is_constraint:
        holds += f"; covers {own['head_coverage']:.0%} of its relation; adds {own.get('adds', 0):,}"
    about = [
        own.get("name"),
        " and ".join(own["origin"]),
        own.get("folded_into") and f"folded into {own['folded_into']}",
    ]
    differing = f", with {', '.join(distinct)} all different" * bool(distinct[2:])
    rows = [
        ("rule", f"{item.text}{differing}" + f" [{'; '.join(filter(None, about))}]" * any(about)),
        ("holds", holds),
    ]
    rows += [("alike", other) for other in own.get("alike", ())[:cases]]
    if "plausibility" in own:
        rows.append(
            ("model", f"{own.get('worded', '')} [{own['plausibility']:.0%} plausible]".lstrip())
        )
    return rows + [
        (word, _case(case, labels))
        for kind, word in _KINDS.items()
        for case in own.get(kind, ())[:cases]
    ]


def _of_fact(own: Mapping[str, Any], labels: Labels) -> list[tuple[str, str]]:
    reasons = (
        ("since" if r["kind"] == "rule" else "like", verdicts.said(r["facts"], labels))
        for r in own["evidence"]
    )
    return [("chance", f"{own['probability']:.0%}"), *reasons]


def _case(case: Mapping[str, Any], labels: Labels) -> str:
    because = verdicts.said(case["because"], labels)
    if "node" in case:
        return because + f" ({case['node']['label']} is a {', '.join(case['types'])})" * bool(
            case["types"]
        )
    instead = f", but the graph has {verdicts.said(case['instead'][:1], labels)}" * bool(
        case["instead"]
    )
    more = " and others" * bool(case["instead"][1:])
    return f"{verdicts.said([case['fact']], labels)}, since {because}{instead}{more}"
