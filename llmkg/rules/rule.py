"""The one type of rule, and its measures."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from llmkg.folders import digest
from llmkg.graph.facts import Term, Value
from llmkg.graph.plan import Step


@dataclass(frozen=True, slots=True)
class Rule:
    """What `body` leads to from X, `head` leads to as well.

    With constants: if `body` leads from X to `end`, then `head` leads from X to `constant`.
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

    def text(self, relation: Callable[[str], str], name: Callable[[Term], str]) -> str:
        def atom(step: Step, source: str, end: str) -> str:
            ends = (end, source) if step.inverse else (source, end)
            return f"{relation(step.relation)}({', '.join(ends)})"

        def shown(term: Term | None) -> str:
            return "Y" if term is None else f'"{name(term)}"'

        places = ["X", *"AB"[: len(self.body) - 1], shown(self.end)]
        body = ", ".join(map(atom, self.body, places, places[1:]))
        return f"{body} => {atom(self.head, 'X', shown(self.constant))}"

    def to_json(self) -> dict[str, Any]:
        steps = [asdict(step) for step in self.body]
        if self.constant is None:
            return {"head": self.head.relation, "body": steps}
        body = {"steps": steps, "end": term_json(self.end)}
        head = {"inverse": self.head.inverse, "constant": term_json(self.constant)}
        return {"head": self.head.relation, "body": body, **head}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Rule:
        head, body = Step(fields["head"], fields.get("inverse", False)), fields["body"]
        if isinstance(body, list):
            return cls(head, tuple(Step(**step) for step in body))
        steps = tuple(Step(**step) for step in body["steps"])
        return cls(head, steps, term_from(fields["constant"]), term_from(body["end"]))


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


def term_from(given: Any) -> Term:
    return Value(**given) if isinstance(given, dict) else str(given)
