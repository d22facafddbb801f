"""Plans in plain English."""

from collections.abc import Callable
from dataclasses import dataclass

from llmkg.graph import plan as plans
from llmkg.graph.facts import OPEN, Term, Value
from llmkg.graph.plan import Combine, Follow, Plan, Start, Step
from llmkg.graph.wording import Wording

_COMPARISONS = {
    "=": "equals",
    "!=": "differs from",
    "<": "is less than",
    "<=": "is at most",
    ">": "is more than",
    ">=": "is at least",
}


@dataclass(frozen=True, slots=True)
class English:
    """Says plans, given words for a graph's nodes and steps."""

    name: Callable[[Term], str]
    wording: Callable[[str], Wording]
    kind: Callable[[Step], str]  # Of the things that a step leads to.

    def say(self, plan: Plan | Value) -> str:
        say = self.say
        match plan:
            case Value(text):
                return text
            case Start(terms):
                return " or ".join(map(self.name, terms))
            case plans.OfType(type):
                return f"every {self.name(type)}"
            case plans.Having(step):
                return self._step(step.reversed(), "anything")
            case plans.Each():
                return "it"
            case Follow(source, step):
                return self._step(step, say(source)) + self._conditions(plan)
            case plans.OnEdges(edges, field, qualifier):
                return f"the {qualifier or field} on the way to {say(edges)}"
            case Combine("or", Follow() as one, Follow() as other) if other == Follow(
                one.source, one.step.reversed()
            ):
                return f"{say(one)} (in either direction)"
            case Combine("and", left, plans.OfType(type)):
                return f"{say(left)} (of type {self.name(type)})"
            case Combine(operator, left, right):
                link = {"and": "that is also", "or": "or", "except": "other than"}[operator]
                return f"{say(left)} ({link} {say(right)})"
            case plans.Filter(source, test):
                return f"{say(source)}, where {say(test).removeprefix('whether ')}"
            case plans.Top(source, key, descending, limit):
                first = "all" if limit is None else f"the first {limit}"
                order = "highest" if descending else "lowest"
                return f"{first} of {say(source)}, by {say(key)}, {order} first"
            case plans.Count(source):
                return f"count {say(source)}"
            case plans.Aggregate(function, source, of):
                return f"the {function} of {say(of)}, over {say(source)}"
            case plans.Calculate(left, operator, right):
                return f"({say(left)}) {operator} ({say(right)})"
            case plans.Exists(source):
                return f"whether there is {say(source)}"
            case plans.Compare(left, operator, right):
                return f"whether {say(left)} {_COMPARISONS.get(operator, operator)} {say(right)}"
            case plans.Table(source, columns):
                return f"{say(source)}, each with {' and '.join(map(say, columns))}"

    def _step(self, step: Step, source: str) -> str:
        return self.wording(step.relation).phrase(source, step.inverse, self.kind(step))

    def _conditions(self, edges: Follow) -> str:
        said = [
            f"{test.name} {_COMPARISONS.get(test.operator, test.operator)} {test.value.text}"
            for test in edges.where
        ]
        if time := edges.during:
            bounds = (("from", time.start), ("until", time.end))
            said += [f"{word} {bound}" for word, bound in bounds if bound not in (None, OPEN)]
        if edges.to:
            said.append(f"only {self.say(edges.to)}")
        return f" ({', '.join(said)})" if said else ""
