"""Trace a result back to its facts, doing work in proportion to the limit."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from llmkg.graph.facts import Value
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
    parts,
    uses_each,
)
from llmkg.graph.protocol import Evidence
from llmkg.graph.store.evaluation import Scope
from llmkg.graph.store.vectors import within

# An absence has no facts, so "who has no manager" would try each node and never reach the limit.
_PATIENCE = 500
_REASONS_PER_FACT = 10


class Claim(NamedTuple):
    """That `node` is in a plan's set or, with no node, that the plan's result is what it is."""

    plan: Plan
    member: int | None  # What `Each` stands for.
    node: int | None = None


class Reason(NamedTuple):
    """One way to back a claim: by other claims and, for a step, by a fact."""

    premises: tuple[Claim, ...]
    fact: tuple[Follow, int] | None = None  # The step, and the fact's row.


def trace(root: Scope, plan: Plan, limit: int) -> Evidence:
    """Give each node of the result one whole path, and then further paths while they fit."""
    tracer = _Tracer(root, plan)
    reasons = tracer.all_reasons()
    tried = islice(reasons, _PATIENCE + _REASONS_PER_FACT * max(limit, 0))
    truncated = not all(tracer.take(reason, limit) for reason in tried) or any(reasons)
    rows = sorted(tracer.stages, key=tracer.stages.__getitem__)
    return Evidence(tuple(root.snapshot.read_facts(np.array(rows, np.int64))), truncated)


class _Tracer:
    def __init__(self, root: Scope, plan: Plan) -> None:
        self.stages: dict[int, int] = {}  # The rows taken, each with its step's place in the plan.
        self._root = root
        self._scopes: dict[int | None, Scope] = {None: root}
        self._steps = list(_steps(plan))
        self._backed: set[Claim] = set()
        self._unused: deque[Iterator[Reason]] = deque([self._reasons(Claim(plan, None))])

    def all_reasons(self) -> Iterator[Reason]:
        while self._unused:
            yield from self._unused.popleft()

    def take(self, reason: Reason, limit: int) -> bool:
        """Take a reason with one path to each of its premises, if all of that fits."""
        new = {row: step for step, row in self._path(reason) if row not in self.stages}
        if len(self.stages) + len(new) > limit:
            return False
        self.stages |= {row: self._steps.index(step) for row, step in new.items()}
        return True

    def _path(self, reason: Reason) -> Iterator[tuple[Follow, int]]:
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

    def _scope(self, member: int | None) -> Scope:
        if member not in self._scopes:
            self._scopes[member] = self._root.over(np.array([member]))
        return self._scopes[member]

    def _ranked(self, plan: Nodes, member: int | None) -> Iterable[int]:
        return map(int, self._scope(member).sets(plan).ranked().nodes)

    def _reasons(self, claim: Claim) -> Iterator[Reason]:
        plan, member, node = claim
        if not any(_steps(plan)):
            return
        match plan:
            case Count(source) | Exists(source):
                yield from self._reasons(Claim(source, member))
            case Aggregate(_, source) | Table(source):
                for each in self._ranked(source, member):
                    yield _of_member(plan, member, each)
            case Calculate():
                yield Reason(tuple(Claim(side, member) for side in parts(plan)[0]))
            case Compare():
                yield from self._comparisons(plan, member)
            case _ if node is None:
                for each in self._ranked(plan, member):
                    yield Reason((Claim(plan, member, each),))
            case Follow() | OnEdges() if node is not None:
                yield from self._arrivals(plan, member, node)
            case Having(step):
                yield Reason((Claim(Follow(Each(), step), node),))
            case Combine("or", left, right):
                for side in (left, right):
                    if within(self._scope(member).sets(side).nodes, np.array([node]))[0]:
                        yield Reason((Claim(side, member, node),))
            case Combine(operator, left, right):
                sides = (left, right) if operator == "and" else (left,)
                yield Reason(tuple(Claim(side, member, node) for side in sides))
            case Filter() | Top():
                yield _of_member(plan, member, node)

    def _arrivals(self, plan: Follow | OnEdges, member: int | None, node: int) -> Iterator[Reason]:
        step = plan if isinstance(plan, Follow) else plan.edges
        edges = self._scope(member).edges(plan)
        edges = edges[np.flatnonzero(edges.targets == node)]
        ends = self._root.snapshot.column("head" if step.step.inverse else "tail", edges.rows)
        for origin, row, end in zip(edges.origins, edges.rows, ends, strict=True):
            premises = [Claim(step.source, member, int(origin))]
            if step.to is not None:
                premises.append(Claim(step.to, member, int(end)))
            yield Reason(tuple(premises), (step, int(row)))

    def _comparisons(self, plan: Compare, member: int | None) -> Iterator[Reason]:
        """Show the pairs that pass or, where none does, all that was compared."""
        batches = self._scope(member).witnesses(plan)
        pairs = chain.from_iterable(zip(left, right, strict=True) for _, left, right in batches)
        for pair in chain([next(pairs, (-1, -1))], pairs):
            yield Reason(
                tuple(
                    Claim(side, member, int(node) if node >= 0 else None)
                    for side, node in zip((plan.left, plan.right), pair, strict=True)
                    if not isinstance(side, Value)
                )
            )


def _of_member(plan: Filter | Top | Aggregate | Table, member: int | None, node: int) -> Reason:
    inner = (Claim(part, node) for part in parts(plan)[1])
    return Reason((Claim(plan.source, member, node), *inner))


def _steps(plan: Plan) -> Iterator[Follow]:
    for part in chain(*parts(plan)):
        yield from _steps(part)
    if isinstance(plan, Follow):
        yield plan
    elif isinstance(plan, Having):
        yield Follow(Each(), plan.step)
