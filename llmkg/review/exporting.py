"""Write the queue's rules to a file, and say which of them its format cannot hold."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from llmkg.errors import InputError
from llmkg.graph.writers.files import text_file
from llmkg.review.curator import Curator
from llmkg.review.exchange import FORMATS, Exchanged, format_of
from llmkg.review.queue import Item
from llmkg.rules import dialects, notation, queries
from llmkg.rules.atoms import UnsupportedError
from llmkg.rules.counting import applies, facing_steps
from llmkg.rules.rule import Measures, Rule, Statement, TemporalRule, from_json

_FIGURES = "support", "body_size", "confidence", "pca_confidence", "head_coverage", "adds"
_CONSTRUCT = "CONSTRUCT { ?head ?relation ?tail } WHERE {"


def export_rules(
    curator: Curator, items: Sequence[Item] | None, path: Path, given: str | None
) -> Exchanged:
    """With no `items` it takes all rules, but rejected ones only if the format can say so."""
    if not (format := format_of(path, given)):
        raise InputError(
            f"{path}: the format is not known from its name. Pass --as ({', '.join(FORMATS)})."
        )
    if items is None:
        items = [
            i
            for i in curator.queue.items("rule")
            if i.status != "rejected" or format in ("jsonl", "csv")
        ]
    done = Exchanged(format, len(items))
    # Without the mark, Excel takes a file for the machine's own encoding.
    with text_file(path, "utf-8-sig" if format == "csv" else "utf-8") as file:
        if format == "jsonl":
            file.writelines(f"{json.dumps(item.to_json())}\n" for item in items)
        elif format == "csv":
            _write_table(items, file)
        else:
            texts = []
            for item in items:
                with done.trying(item.id, (UnsupportedError,)):
                    texts.append(_written(curator, item, format))
            done.rules = len(texts)
            if format == "sparql":
                texts = [_CONSTRUCT, "\nUNION\n".join(texts) or "FILTER (false)", "}"]
            file.writelines(
                f"{text}\n" for text in [dialects.AMIE_HEADER] * (format == "amie") + texts
            )
    return done


def _written(curator: Curator, item: Item, format: str) -> str:
    rule, graph = from_json(item.details), curator.numbered
    if isinstance(rule, TemporalRule):
        if format != "text":
            raise UnsupportedError("this format has no order in time")
        return notation.text(rule)
    if not applies(graph, rule):
        raise UnsupportedError("the graph no longer has all that the rule names")
    if format == "text":
        return notation.text(rule)
    if format == "sparql":
        return f"# {item.id}\n{queries.sparql(rule)}"
    if format == "cypher":
        layout = curator.graph.layout({step.relation for step in rule.steps})
        return f"// {item.id}\n{queries.cypher(rule, layout)}\n"
    measures = Measures(*(item.details[name] for name in Measures.__match_args__))
    if format == "amie":
        line = dialects.write_amie(rule, measures, _is_by_tail(curator, rule))
    else:
        line = dialects.write_anyburl(rule, measures)
    if getattr(dialects, f"read_{format}")(line, curator.lookup) != rule:
        raise UnsupportedError("this format cannot tell a value from an entity of the same name")
    return line


def _is_by_tail(curator: Curator, rule: Statement) -> bool:
    graph = curator.numbered
    is_chain = isinstance(rule, Rule) and rule.constant is None
    return is_chain and bool(facing_steps(graph)[graph.step(rule.steps[0]) // 2] % 2)


def _write_table(items: Sequence[Item], file: IO[str]) -> None:
    """Every cell of text starts with a word of ours or a quote, so none is taken for a formula."""
    writer = csv.writer(file)
    writer.writerow(
        [
            "id",
            "status",
            "comment",
            "sentence",
            *_FIGURES,
            "origin",
            "folded_into",
            "history",
            "rule",
            "exported_as",
        ]
    )
    for item in items:
        own = item.details
        history = "; ".join(each.text for each in item.decisions)
        figures = (round(own.get(name, 0), 4) for name in _FIGURES)
        about = " ".join(own["origin"]), own.get("folded_into"), history
        rule = notation.text(from_json(own))
        writer.writerow(
            [item.id, item.status, "", own.get("sentence"), *figures, *about, rule, item.status]
        )
