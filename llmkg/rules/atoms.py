"""A rule as atoms, which is how every notation has it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from llmkg.errors import InputError
from llmkg.graph.facts import Term
from llmkg.graph.plan import Step
from llmkg.rules.rule import LONGEST, PATHS, Rule, TemporalRule


class UnsupportedError(InputError):
    """A well-formed rule that llmkg cannot hold, or that a notation cannot."""


@dataclass(frozen=True, slots=True)
class Variable:
    name: str


Argument = Variable | Term
X, Y, Z = map(Variable, "XYZ")


class Atom(NamedTuple):
    relation: str
    head: Argument
    tail: Argument

    @classmethod
    def along(cls, step: Step, source: Argument, end: Argument) -> Atom:
        return cls(step.relation, *((end, source) if step.inverse else (source, end)))

    def leaving(self, source: Argument) -> tuple[Step, Argument]:
        inverse = self.head != source
        return Step(self.relation, inverse), self.head if inverse else self.tail


def atoms_of(rule: Rule, start: Variable = X) -> tuple[list[Atom], Atom]:
    """Give the body in the order of its path, and the head."""
    inner: list[Argument] = [*map(Variable, "ABC"[: len(rule.body)])]
    if rule.constant is None or rule.end is not None:
        inner[-1] = Y if rule.end is None else rule.end
    body = [*map(Atom.along, rule.body, [start, *inner], inner)]
    return body, Atom.along(rule.head, start, Y if rule.constant is None else rule.constant)


def atoms_in_order(rule: TemporalRule) -> tuple[list[Atom], Atom]:
    path = [*map(Variable, rule.path)]
    return [*map(Atom.along, rule.body, path, path[1:])], Atom.along(rule.head, X, Y)


def temporal_rule_of(body: Sequence[Atom], head: Atom) -> TemporalRule:
    """The atoms come in the order of time, and the variables may have any names."""
    for start in variables_of([head]):
        (step, goal), steps = head.leaving(start), []
        path: list[Argument] = [start]
        for atom in body:
            if path[-1] in atom[1:]:
                own, end = atom.leaving(path[-1])
                steps.append(own)
                path.append(end)
        others = (node for node in dict.fromkeys(path) if node not in (start, goal))
        letters = dict(zip([goal, start, *others], "YXAB", strict=False))
        shape = "".join(
            letters.get(node, "") if isinstance(node, Variable) else "?" for node in path
        )
        if shape in PATHS and len(shape) == len(body) + 1:
            return TemporalRule.of(step, tuple(steps), shape)
    raise UnsupportedError(
        f"a temporal rule has up to {LONGEST} atoms and no constants. In the order of time, they "
        "make one path from one of the head's variables to the other"
    )


def variables_of(atoms: Sequence[Atom]) -> list[Variable]:
    return [*dict.fromkeys(end for atom in atoms for end in atom[1:] if isinstance(end, Variable))]


def rule_of(body: Sequence[Atom], head: Atom) -> Rule:
    """The atoms may come in any order, and the variables may have any names."""
    if not (starts := variables_of([head])) or head.head == head.tail:
        raise UnsupportedError("a head has two different variables, or a variable and a constant")
    if not 0 < len(body) <= LONGEST:
        raise UnsupportedError(f"a body has from 1 to {LONGEST} atoms")
    (step, goal), left, steps = head.leaving(starts[0]), [*body], []
    path: list[Argument] = [starts[0]]
    while onward := [
        atom for atom in left if path[-1] in atom[1:] and isinstance(path[-1], Variable)
    ]:
        left.remove(onward[0])
        own, end = onward[0].leaving(path[-1])
        steps.append(own)
        path.append(end)
    end, is_chain = path[-1], isinstance(goal, Variable)
    if left or len({*path}) < len(path) or (is_chain and end != goal):
        raise UnsupportedError(
            "a body is one path from the head's first variable, and to its second if it has one. "
            "A capital letter is a variable, unless it is in quotes"
        )
    if isinstance(goal, Variable):
        rule = Rule.chain(step, tuple(steps))
    else:
        rule = Rule(step, tuple(steps), goal, None if isinstance(end, Variable) else end)
    if rule.body == (rule.head,) and rule.constant == rule.end:
        raise UnsupportedError("a body says something other than its head")
    return rule
