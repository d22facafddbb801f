"""Plans in plain English."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from llmkg.graph import plan as plans
from llmkg.graph.facts import OPEN, Term, Value
from llmkg.graph.labels import relation_label
from llmkg.graph.plan import Combine, Each, Filter, Follow, OfType, Plan, Start, Step
from llmkg.graph.wording import Wording

_COMPARISONS = {
    "=": "is",
    "!=": "is not",
    "<": "is less than",
    "<=": "is at most",
    ">": "is more than",
    ">=": "is at least",
}


@dataclass(frozen=True, slots=True)
class English:
    """Says plans, given words for a graph's nodes, steps and types."""

    name: Callable[[Term], str]
    wording: Callable[[str], Wording]
    kind: Callable[[Step], str]  # Of the things that a step leads to.
    noun: Callable[[str], str] = str

    def say(self, plan: Plan | Value) -> str:
        say = self.say
        match plan:
            case Value(text):
                return text
            case Start(terms):
                return " or ".join(map(self.name, terms))
            case OfType(type):
                return f"any {self.noun(type)}"
            case plans.Having(step):
                return self._step(step.reversed(), "anything")
            case Each():
                return "it"
            case Follow():
                return self._follow(plan)
            case plans.OnEdges(edges, field, qualifier):
                return f"the {relation_label(qualifier or field)} of {self._edges(edges)}"
            case Combine():
                return self._combined(plan)
            case Filter(Filter() as source, test):
                return f"{say(source)} and {self._claim(test)}"
            case Filter(source, test):
                return f"{say(source)}, where {self._claim(test)}"
            case plans.Top(source, key, descending, limit):
                end, by = "highest" if descending else "lowest", say(key)
                if limit is None:
                    return f"{say(source)}, by {by}, {end} first"
                count = f" {limit}" * (limit > 1)
                return f"[{say(source)}], the {end}{count}" + f" by {by}" * (key != Each())
            case plans.Count(source):
                return f"the count of {say(source)}"
            case plans.Aggregate(function, source, of):
                return f"the {function} of {say(of)}" + f", over {say(source)}" * (source != Each())
            case plans.Calculate(left, operator, right):
                return f"({say(left)}) {operator} ({say(right)})"
            case plans.Exists() | plans.Compare():
                return f"whether {self._claim(plan)}"
            case plans.Table(source, columns):
                return f"{say(source)}, each with {' and '.join(map(say, columns))}"

    def _claim(self, test: plans.Test) -> str:
        match test:
            case plans.Exists(Combine("and", Start() as named, others)):
                return f"{self.say(named)} is {self.say(others)}"
            case plans.Compare(Each(), "contains" | "starts with" | "ends with" as operator, right):
                return f"its name {operator} {self.say(right)}"
            case plans.Compare(left, operator, right):
                return f"{self.say(left)} {_COMPARISONS.get(operator, operator)} {self.say(right)}"
        return f"there is {re.sub('^(the|any) ', 'some ', self.say(test.source))}"

    def _combined(self, plan: Combine) -> str:
        say, link = self.say, {"and": "that is also", "or": "or", "except": "other than"}
        match plan:
            case Combine("or", Follow() as one, other) if other == Follow(
                one.source, one.step.reversed()
            ):
                return f"{say(one)} (in either direction)"
            case Combine("and", Follow() as nodes, OfType(type)) if nodes.step.inverse:
                return self._follow(nodes, self.noun(type))
            case Combine("and", nodes, OfType(type)):
                return f"{say(nodes)} (of type {self.noun(type)})"
            case Combine("except", nodes, Filter(OfType(), test)):
                return f"{say(nodes)}, except where {self._claim(test)}"
        return f"{say(plan.left)} ({link[plan.operator]} {say(plan.right)})"

    def _follow(self, edges: Follow, kind: str = "") -> str:
        wording = self.wording(edges.step.relation)
        if edges.source == Each() and wording.grammar == "noun" and not edges.step.inverse:
            return f"its {wording.label}{self._conditions(edges)}"
        return self._step(edges.step, self._nested(edges.source), kind) + self._conditions(edges)

    def _edges(self, edges: Follow) -> str:
        ends = [self._nested(edges.source), self._nested(edges.to) if edges.to else "something"]
        sentence = self.wording(edges.step.relation).sentence(
            *ends[:: -1 if edges.step.inverse else 1]
        )
        return f'"{sentence}"{self._conditions(replace(edges, to=None))}'

    def _nested(self, source: Plan) -> str:
        return f"[{self.say(source)}]" if isinstance(source, Filter) else self.say(source)

    def _step(self, step: Step, source: str, kind: str = "") -> str:
        return self.wording(step.relation).phrase(source, step.inverse, kind or self.kind(step))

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
