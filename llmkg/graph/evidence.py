"""Trace a result back to its facts, doing work in proportion to the limit."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

from llmkg.graph.facts import Fact, Value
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
    Nodes,
    OnEdges,
    Plan,
    Table,
    Top,
    descend,
    parts,
    uses_each,
)
from llmkg.graph.protocol import Evidence

# An absence has no facts, so "who has no manager" would try each node and never reach the limit.
_PATIENCE = 500
_REASONS_PER_FACT = 10
Handle = Any
"""Whatever a store knows a node by, or None for no node."""


class Witness(Protocol):
    """What a store has to tell. `member` is what `Each` stands for."""

    def ranked(self, plan: Nodes, member: Handle) -> Iterable[Handle]:
        """List a set in its result's order."""

    def has(self, plan: Nodes, member: Handle, node: Handle) -> bool: ...

    def arrivals(
        self, plan: Follow | OnEdges, member: Handle, node: Handle
    ) -> Iterable[tuple[Handle, Hashable, Handle]]:
        """List the edges that put a node in a set, each between where it starts and ends."""

    def pairs(self, plan: Compare, member: Handle) -> Iterable[tuple[Handle, Handle]]:
        """List the pairs that compare as asked. A side that is no set gives None."""

    def facts(self, edges: Sequence[Any]) -> Sequence[Fact]: ...


class Claim(NamedTuple):
    """That `node` is in a plan's set or, with no node, that the plan's result is what it is."""

    plan: Plan
    member: Handle
    node: Handle = None


class Reason(NamedTuple):
    """One way to back a claim: by other claims and, for a step, by a fact."""

    premises: tuple[Claim, ...]
    fact: tuple[Follow, Hashable] | None = None  # The step, and the edge.


def patience(limit: int) -> int:
    """Give the most reasons that a trace tries."""
    return _PATIENCE + _REASONS_PER_FACT * max(limit, 0)


def trace(witness: Witness, plan: Plan, limit: int) -> Evidence:
    """Give each node of the result one whole path, and then further paths while they fit."""
    tracer = _Tracer(witness, plan)
    reasons = tracer.all_reasons()
    tried = islice(reasons, patience(limit))
    truncated = not all(tracer.take(reason, limit) for reason in tried) or any(reasons)
    edges = sorted(tracer.stages, key=tracer.stages.__getitem__)
    return Evidence(tuple(witness.facts(edges)), truncated)


class _Tracer:
    def __init__(self, witness: Witness, plan: Plan) -> None:
        self.stages: dict[Hashable, int] = {}  # The edges taken, and their steps' places.
        self._witness = witness
        self._steps = list(_steps(plan))
        self._backed: set[Claim] = set()
        self._unused: deque[Iterator[Reason]] = deque([self._reasons(Claim(plan, None))])

    def all_reasons(self) -> Iterator[Reason]:
        while self._unused:
            yield from self._unused.popleft()

    def take(self, reason: Reason, limit: int) -> bool:
        """Take a reason with one path to each of its premises, if all of that fits."""
        new = {edge: step for step, edge in self._path(reason) if edge not in self.stages}
        if len(self.stages) + len(new) > limit:
            return False
        self.stages |= {edge: self._steps.index(step) for edge, step in new.items()}
        return True

    def _path(self, reason: Reason) -> Iterator[tuple[Follow, Hashable]]:
        for claim in reason.premises:
            if not uses_each(claim.plan):
                claim = claim._replace(member=None)
            if claim not in self._backed:
                self._backed.add(claim)
                reasons = self._reasons(claim)
                if first := next(reasons, None):
                    self._unused.append(reasons)
                    yield from self._path(first)
        if reason.fact:
            yield reason.fact

    def _reasons(self, claim: Claim) -> Iterator[Reason]:
        plan, member, node = claim
        if not any(_steps(plan)):
            return
        match plan:
            case Count(source) | Exists(source):
                yield from self._reasons(Claim(source, member))
            case Aggregate(_, source) | Table(source):
                for each in self._witness.ranked(source, member):
                    yield _of_member(plan, member, each)
            case Calculate():
                yield Reason(tuple(Claim(side, member) for side in parts(plan)[0]))
            case Compare():
                yield from self._comparisons(plan, member)
            case _ if node is None:
                for each in self._witness.ranked(plan, member):
                    yield Reason((Claim(plan, member, each),))
            case Follow() | OnEdges():
                yield from self._arrivals(plan, member, node)
            case Having(step):
                yield Reason((Claim(Follow(Each(), step), node),))
            case Combine("or", left, right):
                for side in (left, right):
                    if self._witness.has(side, member, node):
                        yield Reason((Claim(side, member, node),))
            case Combine(operator, left, right):
                sides = (left, right) if operator == "and" else (left,)
                yield Reason(tuple(Claim(side, member, node) for side in sides))
            case Filter() | Top():
                yield _of_member(plan, member, node)

    def _arrivals(self, plan: Follow | OnEdges, member: Handle, node: Handle) -> Iterator[Reason]:
        step = plan if isinstance(plan, Follow) else plan.edges
        for origin, edge, end in self._witness.arrivals(plan, member, node):
            premises = [Claim(step.source, member, origin)]
            if step.to is not None:
                premises.append(Claim(step.to, member, end))
            yield Reason(tuple(premises), (step, edge))

    def _comparisons(self, plan: Compare, member: Handle) -> Iterator[Reason]:
        """Show the pairs that pass or, where none does, all that was compared."""
        pairs = iter(self._witness.pairs(plan, member))
        for pair in chain([next(pairs, (None, None))], pairs):
            sides = zip((plan.left, plan.right), pair, strict=True)
            claims = (Claim(side, member, n) for side, n in sides if not isinstance(side, Value))
            yield Reason(tuple(claims))


def _of_member(plan: Filter | Top | Aggregate | Table, member: Handle, node: Handle) -> Reason:
    inner = (Claim(part, node) for part in parts(plan)[1])
    return Reason((Claim(plan.source, member, node), *inner))


def _steps(plan: Plan) -> Iterator[Follow]:
    for part in descend(plan):
        if isinstance(part, Follow | Having):
            yield part if isinstance(part, Follow) else Follow(Each(), part.step)
