"""Turn counted rules into a list for a reader: ordered, folded, and with their evidence."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from statistics import fmean

from llmkg.review.items import Record
from llmkg.review.queue import Item
from llmkg.rules import notation
from llmkg.rules.atoms import atoms_of, variables_of
from llmkg.rules.cases import cases
from llmkg.rules.chatrule import ChatRule
from llmkg.rules.folding import folded
from llmkg.rules.naming import Names
from llmkg.rules.proposing import merit
from llmkg.rules.rule import AnyRule, Measures, Rule, Statement

CASES = 2  # Of each kind, that an item keeps.
_ILLUSTRATED = 100  # Rules of one relation.
_IMPLAUSIBLE = 0.85  # What is left of the score of a supposed coincidence. Less did harm.


@dataclass(frozen=True)
class Listing:
    names: Names
    state: str  # Of the graph.
    deadline: float = math.inf  # Past it, no more rules are folded or illustrated.

    def items(
        self,
        counted: Mapping[Statement, Measures],
        records: Mapping[Statement, Record],
        rejected: Set[AnyRule],
        judge: ChatRule | None = None,
    ) -> list[Item]:
        """Give the best first. A folded rule has a negative score, so it follows all others."""
        graph = self.names.graph
        items = {rule: self.item(rule, own, records[rule]) for rule, own in counted.items()}
        order = sorted(items, key=lambda rule: (-items[rule].score, items[rule].id))
        standing = {r: counted[r] for r in order if isinstance(r, Rule) and r not in rejected}
        into, shown = folded(graph, standing, self.deadline), Counter[str]()
        for rule in order:
            if isinstance(rule, Rule) and rule in into:
                items[rule] = _with(items[rule], folded_into=items[into[rule]].id)
                alike = [*items[into[rule]].details.get("alike", ()), items[rule].text]
                items[into[rule]] = _with(items[into[rule]], alike=alike[:CASES])
            elif (
                time.monotonic() < self.deadline
                and shown[items[rule].details["head"]] < _ILLUSTRATED
            ):
                shown[items[rule].details["head"]] += 1
                items[rule] = _with(items[rule], **cases(graph, rule, CASES))
        if judge:
            items |= _judged({r: items[r] for r in order if r in standing and r not in into}, judge)
        return _scored([*items.values()])

    def item(self, rule: Statement, measures: Measures, record: Record) -> Item:
        is_rule = isinstance(rule, Rule)
        variables = variables_of(atoms_of(rule)[0]) if isinstance(rule, Rule) else []
        details = {
            **rule.to_json(),
            "name": rule.name,
            "sentence": notation.sentence(rule, self.names),
            "distinct": [variable.name for variable in variables],
            **measures.to_json(),
            "adds": (measures.body_size - measures.support) * is_rule,
            "origin": sorted(record.origin),
            **record.opinion,
            "folded_into": None,
            "counted_on": self.state,
        }
        text, score = notation.text(rule, self.names), merit(self.names.graph, rule, measures)
        return Item(rule.id, "rule", text, score, details, decisions=record.decisions)


def _judged(items: dict[Statement, Item], judge: ChatRule) -> dict[Statement, Item]:
    name, leading = judge.asker.model.name, [*items][: judge.settings.judged]
    new = [rule for rule in leading if items[rule].details.get("judged_by") != name]
    sentences = [items[rule].details["sentence"] for rule in new]
    for rule, chance in zip(new, judge.plausibilities(sentences), strict=False):
        items[rule] = _with(items[rule], plausibility=round(chance, 4), judged_by=name)
    rules = {item.id: rule for rule, item in items.items()}
    first = [
        item
        for item in _scored([*items.values()])[: judge.settings.worded]
        if "worded" not in item.details
    ]
    for item, text in zip(
        first, judge.wordings([i.details["sentence"] for i in first]), strict=False
    ):
        items[rules[item.id]] = _with(items[rules[item.id]], worded=text)
    return items


def _scored(items: list[Item]) -> list[Item]:
    """A rule that no model has judged is taken to be as plausible as the others."""
    usual = fmean([i.details["plausibility"] for i in items if "plausibility" in i.details] or [1])

    def score(item: Item) -> float:
        trust = _IMPLAUSIBLE + (1 - _IMPLAUSIBLE) * item.details.get("plausibility", usual)
        return float(item.score * trust - 2 * bool(item.details["folded_into"]))

    return sorted((replace(i, score=score(i)) for i in items), key=lambda i: (-i.score, i.id))


def _with(item: Item, **details: object) -> Item:
    return replace(item, details={**item.details, **details})
