"""The plan language, a member at a time, in plain Python that shares nothing with a store."""

import math
import re
from dataclasses import dataclass
from operator import add, mul, sub, truediv
from statistics import mean

from llmkg.graph.facts import OPEN, Value
from llmkg.graph.plan import (
    Aggregate,
    Calculate,
    Combine,
    Compare,
    Count,
    Each,
    Exists,
    Filter,
    Follow,
    Having,
    OfType,
    OnEdges,
    Start,
    Step,
    Top,
)


@dataclass
class Reference:
    edges: list
    entities: dict  # Each described entity's row.

    def run(self, plan, each=None):
        """Give a set of terms, a number, a boolean or None."""
        match plan:
            case Start(terms):
                ends = {end for edge in self.edges for end in (edge.head, edge.tail)}
                return set(terms) & (ends | set(self.entities))
            case OfType(type):
                return {id for id, row in self.entities.items() if type in row["types"]}
            case Having(Step(relation, inverse)):
                return {e.tail if inverse else e.head for e in self.edges if e.relation == relation}
            case Each():
                return {each}
            case Follow():
                return {far for _, _, far in self.followed(plan, each)}
            case OnEdges():
                return set(self.items(plan, each))
            case Combine(operator, left, right):
                a, b = self.run(left, each), self.run(right, each)
                return {"and": a & b, "or": a | b, "except": a - b}[operator]
            case Filter(source, test):
                return {member for member in self.run(source, each) if self.run(test, member)}
            case Top(limit=limit):
                ahead = self.ahead(plan, each)
                return {member for member in ahead if limit is None or ahead[member] < limit}
            case Count(source):
                return len(self.run(source, each))
            case Aggregate(function, source, of):
                items = (item for m in self.run(source, each) for item in self.items(of, m))
                numbers = [float(text) for text in map(self.text, items) if is_number(text)]
                functions = {"sum": sum, "average": mean, "minimum": min, "maximum": max}
                return functions[function](numbers) if numbers else None
            case Calculate(left, operator, right):
                texts = [item.text for side in (left, right) for item in self.items(side, each)]
                numbers = [float(text) for text in texts if is_number(text)]
                if len(numbers) < 2 or (operator, numbers[1]) == ("/", 0):
                    return None
                return {"+": add, "-": sub, "*": mul, "/": truediv}[operator](*numbers) + 0.0
            case Exists(source):
                return bool(self.run(source, each))
            case Compare(left, operator, right):
                lefts, rights = self.items(left, each), self.items(right, each)
                return any(self.compare(a, operator, b) for a in lefts for b in rights)

    def steps(self, plan):
        nodes = self.run(plan)
        forward = {Step(edge.relation) for edge in self.edges if edge.head in nodes}
        return sorted(forward | {Step(e.relation, True) for e in self.edges if e.tail in nodes})

    def followed(self, plan, each=None):
        source = self.run(plan.source, each)
        allowed = plan.to and self.run(plan.to, each)
        for edge in self.edges:
            near, far = (edge.tail, edge.head) if plan.step.inverse else (edge.head, edge.tail)
            if (
                edge.relation == plan.step.relation
                and near in source
                and (allowed is None or far in allowed)
                and (plan.during is None or overlap(edge.time, plan.during))
                and all(self.qualifies(edge, test) for test in plan.where)
            ):
                yield near, edge, far

    def qualifies(self, edge, test):
        terms = (term for name, term in edge.qualifiers if name == test.name)
        return any(self.compare(term, test.operator, test.value) for term in terms)

    def items(self, plan, each):
        if isinstance(plan, Value):
            return [plan]
        if isinstance(plan, OnEdges):
            return [
                t for _, edge, _ in self.followed(plan.edges, each) for t in carried(edge, plan)
            ]
        result = self.run(plan, each)
        if isinstance(result, set):
            return result
        return [] if result is None else [Value(str(float(result)).removesuffix(".0"))]

    def ahead(self, plan, each=None):
        """Count, for each member of a `Top` that has a key, the members that come before it."""
        sign = -1 if plan.descending else 1

        def key(text):
            if when := moment(text):
                return 0, [sign * part for part in when + (1, 1, 0, 0, 0)[len(when) - 1 :]]
            return 1, [sign * code for code in (*map(ord, text.casefold()), -1)]

        keys = {m: self.items(plan.key, m) for m in self.run(plan.source, each)}
        best = {m: min(key(self.text(item)) for item in keys[m]) for m in keys if keys[m]}
        return {m: sum(other < best[m] for other in best.values()) for m in best}

    def text(self, term):
        if isinstance(term, Value):
            return term.text
        return self.entities.get(term, {}).get("label") or term

    def compare(self, left, operator, right):
        a, b = self.text(left).casefold(), self.text(right).casefold()
        textual = {"contains": b in a, "starts with": a.startswith(b), "ends with": a.endswith(b)}
        if operator in textual:
            return textual[operator]
        if operator in ("=", "!=") and isinstance(left, str) and isinstance(right, str):
            return (left == right) == (operator == "=")
        if bool(moment(a)) != bool(moment(b)):
            return operator == "!="
        if moment(a):
            a, b = at_shared_precision(moment(a), moment(b))
        outcomes = {"=": a == b, "!=": a != b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b}
        return outcomes[operator]


def is_number(text):
    return re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text)


def moment(text):
    """Read a number as a 1-tuple, and a date as a tuple as long as it is precise."""
    if is_number(text):
        return (float(text),)
    date = re.fullmatch(r"(\d{4}([-t :]\d\d)+)(\.\d+)?z?", text, re.IGNORECASE)
    return date and tuple(map(int, re.findall(r"\d+", date[1])))


def at_shared_precision(a, b):
    return a[: len(b)], b[: len(a)]


def overlap(time, other):
    def starts_by_end_of(first, second):
        start, end = first.start or first.end, second.end or second.start
        start = (-math.inf,) if start == OPEN else moment(start)
        start, end = at_shared_precision(start, (math.inf,) if end == OPEN else moment(end))
        return start <= end

    return time is not None and starts_by_end_of(time, other) and starts_by_end_of(other, time)


def carried(edge, plan):
    if plan.field == "qualifier":
        return [term for name, term in edge.qualifiers if name == plan.qualifier]
    if plan.field == "confidence":
        return [] if edge.confidence is None else [Value(str(edge.confidence), "double")]
    bound = edge.time and getattr(edge.time, plan.field)
    if bound in (None, OPEN):
        return []
    return [Value(bound, ("gYear", "gYearMonth", "date")[bound.count("-")])]
