"""Rules and predicted facts as items of the queue, and what its decisions mean for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from llmkg.folders import digest
from llmkg.graph.facts import Fact, Triple, Value, triple_in
from llmkg.review.queue import Decision, Item, Queue
from llmkg.rules.rule import Constraint, from_json

R = TypeVar("R")
FINDINGS = "error", "duplicate"  # The kinds of item that `audit` gives.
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
    return Item(id_of("f", triple_in(fact)), "fact", said(fact, relation), score, details)


def id_of(letter: str, triple: Triple) -> str:
    head, relation, tail = triple
    own = [tail.text, tail.datatype, tail.language] if isinstance(tail, Value) else [tail]
    return f"{letter}{digest(head, relation, *own)[:10]}"


def said(fact: Fact, relation: str) -> str:
    return f"{fact.head.label} → {relation} → {fact.tail.label}"


def reviewed_rules(queue: Queue, kind: type[R]) -> tuple[list[R], list[R]]:
    """Give the rules that are not to count, and those that are to whatever the miner finds."""
    rejected, added = list[R](), list[R]()
    for item in queue.chosen():
        if isinstance(rule := from_json(item.details), kind):
            (rejected if item.status == "rejected" else added).append(rule)
    return rejected, added


def reviewed_constraints(queue: Queue, status: str) -> set[Constraint]:
    rules = (from_json(item.details) for item in queue.chosen() if item.status == status)
    return {rule for rule in rules if isinstance(rule, Constraint)}


def refuted(queue: Queue) -> list[Item]:
    """List the items whose facts a reviewer holds to be false."""
    return [*queue.items("fact", "rejected"), *queue.items("error", "accepted")]


def rejected_facts(queue: Queue) -> list[Triple]:
    return [triple_of(item.details["fact"]) for item in refuted(queue)]


def triple_of(fact: Mapping[str, Any]) -> Triple:
    head, relation, tail = (fact[part] for part in ("head", "relation", "tail"))
    if "datatype" not in tail:
        return head["id"], relation, tail["id"]
    return head["id"], relation, Value(tail["id"], tail["datatype"], tail.get("language", ""))
