"""The one type of rule, and its measures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from llmkg.folders import digest
from llmkg.graph.facts import Term, Value
from llmkg.graph.plan import Step

LONGEST = 3  # Steps in a body.


@dataclass(frozen=True, slots=True)
class Rule:
    """What `body` leads to from X, `head` leads to as well.

    With constants: if `body` leads from X to `end`, then `head` leads from X to `constant`. With
    no `end`, the body may lead anywhere.
    """

    head: Step
    body: tuple[Step, ...]
    constant: Term | None = None
    end: Term | None = None

    @classmethod
    def chain(cls, head: Step, body: tuple[Step, ...]) -> Rule:
        """Read backwards a chain says the same, so only the way that its head runs is used."""
        if head.inverse:
            return cls(head.reversed(), tuple(step.reversed() for step in reversed(body)))
        return cls(head, body)

    @property
    def id(self) -> str:
        return f"r{digest(self.to_json())[:10]}"

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.head, *self.body

    @property
    def name(self) -> str | None:
        """What a schema would call it."""
        if self.constant is None and len(self.body) == 1 and self.body[0].inverse:
            return "symmetric" if self.body[0] == self.head.reversed() else "inverse"
        return "transitive" if self.constant is None and self.body == (self.head,) * 2 else None

    def to_json(self) -> dict[str, Any]:
        steps = [{"relation": step.relation, "inverse": step.inverse} for step in self.body]
        if self.constant is None:
            return {"head": self.head.relation, "body": steps}
        body = {"steps": steps, "end": term_json(self.end)}
        head = {"inverse": self.head.inverse, "constant": term_json(self.constant)}
        return {"head": self.head.relation, "body": body, **head}


@dataclass(frozen=True, slots=True)
class Constraint:
    """A step leads to at most one node or, with a `type`, starts only from nodes of that type."""

    step: Step
    type: str | None = None

    @property
    def id(self) -> str:
        return f"r{digest(self.to_json())[:10]}"

    @property
    def steps(self) -> tuple[Step, ...]:
        return (self.step,)

    @property
    def name(self) -> str:
        return _CONSTRAINTS[2 * (self.type is not None) + self.step.inverse]

    def to_json(self) -> dict[str, Any]:
        return {"head": self.step.relation, "body": {"constraint": self.name, "type": self.type}}


@dataclass(frozen=True, slots=True)
class TemporalRule:
    """Where events lead from X to Y along `body`, each no earlier than the last, `head` will."""

    head: Step
    body: tuple[Step, ...]
    path: str  # The variables that the body passes, as one of `PATHS`.

    @classmethod
    def of(cls, head: Step, body: tuple[Step, ...], path: str) -> TemporalRule:
        if path not in PATHS or len(path) != len(body) + 1:
            raise ValueError(f"a temporal rule's path is one of {', '.join(PATHS)}")
        return min(cls(head, body, path).ways, key=lambda rule: rule.head)

    @property
    def ways(self) -> tuple[TemporalRule, ...]:
        """A body that stays between X and Y says the same from either."""
        turned = tuple(step.reversed() for step in self.body)
        other = TemporalRule(self.head.reversed(), turned, self.path)
        return (self,) if "A" in self.path else (self, other)

    @property
    def id(self) -> str:
        return f"r{digest(self.to_json())[:10]}"

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.head, *self.body

    def to_json(self) -> dict[str, Any]:
        body = {"in_order": [*map(asdict, self.body)], "path": self.path}
        return {"head": self.head.relation, "body": body, "inverse": self.head.inverse}


Statement = Rule | Constraint
"""What holds of a graph at any time."""
AnyRule = Statement | TemporalRule
PATHS = "XY", "XAY", "XABY", "XAXY", "XYAY", "XYXY"
_CONSTRAINTS = "functional", "inverse functional", "domain", "range"


def from_json(fields: Mapping[str, Any]) -> AnyRule:
    """Raise a LookupError, a TypeError or a ValueError for what `to_json` cannot have given."""
    head, body = (
        _step({"relation": fields["head"], "inverse": fields.get("inverse", False)}),
        fields["body"],
    )
    if "constraint" in body:
        has_type, inverse = divmod(_CONSTRAINTS.index(body["constraint"]), 2)
        return Constraint(
            Step(head.relation, bool(inverse)), _text(body["type"]) if has_type else None
        )
    if "in_order" in body:
        return TemporalRule.of(head, tuple(map(_step, body["in_order"])), body["path"])
    steps = tuple(map(_step, body if isinstance(body, list) else body["steps"]))
    if not 0 < len(steps) <= LONGEST:
        raise ValueError(f"a body has from 1 to {LONGEST} steps")
    if isinstance(body, list):
        return Rule.chain(head, steps)
    end = None if body["end"] is None else _term(body["end"])
    return Rule(head, steps, _term(fields["constant"]), end)


@dataclass(frozen=True, slots=True)
class Measures:
    """Counts of distinct pairs, with distinct variables bound to distinct nodes."""

    support: int  # The pairs for which the body and the head hold.
    body_size: int
    pca_body_size: int  # Those whose more functional end has some fact of the head's relation.
    head_size: int

    @property
    def confidence(self) -> float:
        return self.support / max(self.body_size, 1)

    @property
    def pca_confidence(self) -> float:
        return self.support / max(self.pca_body_size, 1)

    @property
    def head_coverage(self) -> float:
        return self.support / max(self.head_size, 1)

    def to_json(self) -> dict[str, Any]:
        shares = ("confidence", "pca_confidence", "head_coverage")
        return asdict(self) | {name: getattr(self, name) for name in shares}


def term_json(term: Term | None) -> object:
    return asdict(term) if isinstance(term, Value) else term


def _term(given: Any) -> Term:
    if isinstance(given, dict):
        return Value(**{name: _text(part) for name, part in given.items()})
    return _text(given)


def _step(given: Mapping[str, Any]) -> Step:
    return Step(_text(given["relation"]), bool(given["inverse"]))


def _text(given: object) -> str:
    if not isinstance(given, str):
        raise TypeError(f"{given!r} is not a text")
    return given
