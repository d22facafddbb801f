"""Rules and predicted facts as items of the queue, and what its decisions mean for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from llmkg.folders import digest
from llmkg.graph.facts import Fact, Triple, Value, term_of
from llmkg.review.queue import Decision, Item, Queue
from llmkg.rules.rule import Rule, from_json

ORIGINS = "mined", "model", "user"
_FROM_A_MODEL = "plausibility", "worded", "judged_by"


@dataclass(frozen=True, slots=True)
class Record:
    """What is known of a rule that counting again would not give."""

    origin: frozenset[str] = frozenset()
    opinion: Mapping[str, Any] = field(default_factory=dict)
    decisions: Sequence[Decision] = ()  # Those to add to the queue's.

    @classmethod
    def of(cls, details: Mapping[str, Any]) -> "Record":
        opinion = {name: details[name] for name in _FROM_A_MODEL if name in details}
        return cls(frozenset(details["origin"]), opinion)

    def __or__(self, later: "Record") -> "Record":
        opinion = {**self.opinion, **later.opinion}
        return Record(self.origin | later.origin, opinion, [*self.decisions, *later.decisions])


MINED, BY_A_MODEL, BY_A_USER = (Record(frozenset([origin])) for origin in ORIGINS)


def fact_item(fact: Fact, relation: str, score: float, details: Mapping[str, Any]) -> Item:
    """`details` are those of a candidate."""
    details = {name: details[name] for name in ("fact", "probability", "evidence", "signals")}
    tail = term_of(fact.tail)
    own = [tail.text, tail.datatype, tail.language] if isinstance(tail, Value) else [tail]
    text = f"{fact.head.label} → {relation} → {fact.tail.label}"
    return Item(f"f{digest(fact.head.id, fact.relation, *own)[:10]}", "fact", text, score, details)


def reviewed_rules(queue: Queue) -> tuple[list[Rule], list[Rule]]:
    """Give the rules that are not to count, and those that are to whatever the miner finds."""
    rejected, added = list[Rule](), list[Rule]()
    for item in queue.chosen():
        if isinstance(rule := from_json(item.details), Rule):
            (rejected if item.status == "rejected" else added).append(rule)
    return rejected, added


def rejected_facts(queue: Queue) -> list[Triple]:
    return [*map(triple_of, queue.items("fact", "rejected"))]


def triple_of(item: Item) -> Triple:
    head, relation, tail = (item.details["fact"][part] for part in ("head", "relation", "tail"))
    if "datatype" not in tail:
        return head["id"], relation, tail["id"]
    return head["id"], relation, Value(tail["id"], tail["datatype"], tail.get("language", ""))
