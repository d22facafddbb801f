"""Rules and predicted facts as items of the queue, and what its decisions mean for them."""

from collections.abc import Mapping
from typing import Any

from llmkg.folders import digest
from llmkg.graph.facts import Fact, Triple, Value, term_of
from llmkg.review.queue import Item, Queue
from llmkg.rules.rule import Measures, Rule


def rule_item(rule: Rule, text: str, measures: Measures, score: float) -> Item:
    return Item(
        rule.id, "rule", text, score, rule.to_json() | measures.to_json() | {"origin": ["mined"]}
    )


def fact_item(fact: Fact, relation: str, score: float, details: Mapping[str, Any]) -> Item:
    """`details` are those of a candidate."""
    details = {name: details[name] for name in ("fact", "probability", "evidence", "signals")}
    tail = term_of(fact.tail)
    own = [tail.text, tail.datatype, tail.language] if isinstance(tail, Value) else [tail]
    text = f"{fact.head.label} → {relation} → {fact.tail.label}"
    return Item(f"f{digest(fact.head.id, fact.relation, *own)[:10]}", "fact", text, score, details)


def rejected_rules(queue: Queue) -> list[Rule]:
    return [Rule.from_json(item.details) for item in queue.items("rule", "rejected")]


def rejected_facts(queue: Queue) -> list[Triple]:
    return [_triple(**item.details["fact"]) for item in queue.items("fact", "rejected")]


def _triple(head: dict[str, str], relation: str, tail: dict[str, str]) -> Triple:
    if "datatype" not in tail:
        return head["id"], relation, tail["id"]
    return head["id"], relation, Value(tail["id"], tail["datatype"], tail.get("language", ""))
