"""What speaks against a fact, whether or not the graph has it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from llmkg.checking.outliers import Range
from llmkg.completion.calibration import Doubles
from llmkg.completion.reasons import Reasons
from llmkg.completion.results import Reason
from llmkg.completion.signal import Pairs, by_relation
from llmkg.graph.numbered import Ints, Numbered, as_fact
from llmkg.rules import walking
from llmkg.rules.book import Firing
from llmkg.rules.constraints import likely, subjects, typed
from llmkg.rules.counting import applies
from llmkg.rules.rule import Constraint
from llmkg.rules.walking import HELD, standing

_STRICT = 0.05  # With fewer exceptions, a fact that breaks a constraint is no likelier than they.
_RARE = 0.02  # The share of the nodes in one role that have another, below which that is odd.
_EXPECTED = 3.0  # Cases. It takes so many to tell that a pattern has far fewer than usual.
_CONFIDENT, _REACHED = 0.5, 100_000  # A chain's least confidence, and the most pairs to list.
_SHOWN = 3  # Facts, and chains.
_END = "head", "tail"
Found = Iterator[tuple[int, Reason]]
"""Each with the place of its pair."""


@dataclass(frozen=True, slots=True)
class Limit:
    """A constraint or a range, which facts may be outside of."""

    reason: Reason
    ceiling: float  # Of their probability.
    breaks: Callable[[Pairs], NDArray[np.bool_]]
    is_single: bool = False  # It allows a source one end.


@dataclass(frozen=True)
class Objections:
    reasons: Reasons
    accepted: Set[Constraint]
    rejected: Set[Constraint]

    @property
    def graph(self) -> Numbered:
        return self.reasons.ranking.graph

    def __call__(self, pairs: Pairs) -> list[list[Reason]]:
        found: list[list[Reason]] = [[] for _ in pairs.sources]
        kinds = self._broken, self._rivals, self._roles, self._exceptions
        for each in (self._reversed(pairs), *(kind(own) for kind in kinds for own in pairs.ways)):
            for place, reason in each:
                found[place].append(reason)
        return found

    def ceilings(self, facts: Ints) -> Doubles:
        """Give the most that each fact's probability can be."""
        most = np.ones(len(facts))
        for rows in by_relation(facts):
            for pairs in Pairs.of(facts[rows]).ways:
                for limit in self._limits(pairs.step):
                    own = rows[limit.breaks(pairs)]
                    most[own] = most[own].clip(max=limit.ceiling)
                for place, firing in self._rival_firings(pairs):
                    if (share := _exceptional(firing.support, firing.pairs)) <= _STRICT:
                        most[rows[place]] = min(most[rows[place]], share)
        return most

    def is_single(self, step: int) -> bool:
        return any(limit.is_single for limit in self._limits(step))

    def _broken(self, pairs: Pairs) -> Found:
        graph, (step, sources, ends) = self.graph, pairs
        for limit in self._limits(step):
            for place in np.flatnonzero(limit.breaks(pairs)).tolist():
                source = int(sources[place])
                others = graph.ends(source, step)[: (_SHOWN + 1) * limit.is_single].tolist()
                rows = [as_fact(source, step, end) for end in others if end != ends[place]]
                facts = tuple(graph.fact(*row) for row in rows[:_SHOWN])
                yield place, replace(limit.reason, facts=facts)

    def _reversed(self, pairs: Pairs) -> Found:
        graph, (step, sources, ends) = self.graph, pairs
        backwards = (standing(graph.edges, step, ends, sources) == HELD) & (sources != ends)
        for place in np.flatnonzero(backwards).tolist():
            size, mutual = int(graph.sizes[step // 2]), int(self._mutual[step // 2])
            if mutual < _STRICT * size:
                fact = graph.fact(*as_fact(int(ends[place]), step, int(sources[place])))
                text = f"{self._label(step)} runs one way"
                yield place, Reason("reversed", (fact,), text, "", size - mutual, size)

    def _rivals(self, pairs: Pairs) -> Found:
        return ((place, self.reasons.of(own, "rival")) for place, own in self._rival_firings(pairs))

    def _rival_firings(self, pairs: Pairs) -> Iterator[tuple[int, Firing]]:
        """A confident chain gives the source another end, where it can have only one."""
        book, (step, sources, ends) = self.reasons.ranking.book, pairs
        if not self.is_single(step):
            return
        chains, waiting = book.chains(step), self._others(pairs) == 0
        for number in np.argsort(-chains.confidences, kind="stable")[:_SHOWN].tolist():
            if chains.confidences[number] < _CONFIDENT or not waiting.any():
                return
            body, own = chains.bodies[number], np.unique(sources[waiting])
            starts, reached = walking.pairs(self.graph.edges, body, own, _REACHED)
            is_only = np.bincount(starts)[starts] == 1
            rivals = dict(zip(starts[is_only].tolist(), reached[is_only].tolist(), strict=True))
            for place in np.flatnonzero(waiting).tolist():
                source, end = int(sources[place]), int(ends[place])
                waiting[place] = source not in rivals
                if rivals.get(source, end) != end:
                    yield place, book.fired(step, number, source, rivals[source])

    def _roles(self, pairs: Pairs) -> Found:
        """A node that has the step by no other fact may not be the kind of thing to have it."""
        graph, types, (step, sources, _) = self.graph, self.reasons.ranking.types, pairs
        lacking = (self._others(pairs) == 0) & (graph.degrees[sources] > 0)
        for place in np.flatnonzero(lacking & (types.fit(step, sources)[:, 0] < 0.5)).tolist():
            role, both, size = types.oddest(step, source := int(sources[place]))
            if (both + 0.2) <= _RARE * size:
                fact = graph.fact(*as_fact(source, role, int(graph.ends(source, role)[0])))
                text = f"the {_END[role % 2]} of {self._label(role)} is never or seldom "
                text += f"the {_END[step % 2]} of {self._label(step)}"
                yield place, Reason("role", (fact,), text, "", size - both, size)

    def _exceptions(self, pairs: Pairs) -> Found:
        """Those that share something with the source have its end far less often than usual."""
        graph, step = self.graph, pairs.step
        usual = graph.widths(step ^ 1)[pairs.ends] / (len(graph.fans_of(step)) + 1)
        for place, firing in enumerate(self.reasons.ranking.book.constant(*pairs, 2)):
            if firing and _EXPECTED * (firing.support + 1) <= usual[place] * firing.pairs:
                yield place, self.reasons.of(firing, "exception")

    def _others(self, pairs: Pairs) -> Ints:
        """Count the other ends that each source has."""
        is_held = standing(self.graph.edges, *pairs) == HELD
        return np.asarray(self.graph.widths(pairs.step)[pairs.sources] - is_held)

    def _label(self, step: int) -> str:
        return repr(self.reasons.names.of_relation(self.graph.relations[step // 2]))

    @cached_property
    def _mutual(self) -> NDArray[np.intp]:
        facts = self.graph.facts
        return np.bincount(facts[self.graph.holds(facts[:, ::-1]), 1], None, len(self.graph.sizes))

    @cached_property
    def _limits(self) -> Callable[[int], Sequence[Limit]]:
        graph, each = self.graph, defaultdict(list)
        # Two things may have one amount by chance.
        mined = (
            c
            for c in likely(graph, True)
            if c.type or not graph.amounts[graph.sources(graph.step(c.step))].all()
        )
        for own in sorted({*mined, *self.accepted} - self.rejected, key=repr):
            if applies(graph, own):
                each[graph.step(own.step)].append(own)
        return cache(lambda step: [*map(self._constraint, each[step]), *self._range(step)])

    def _constraint(self, constraint: Constraint) -> Limit:
        nodes, kept, judged = subjects(self.graph, constraint)
        facts = self.graph.widths(self.graph.step(constraint.step))[nodes] if constraint.type else 1
        counts = int(np.sum(kept * facts)), int(np.sum(judged * facts))

        def breaks(pairs: Pairs) -> NDArray[np.bool_]:
            if constraint.type is None:
                return self._others(pairs) > 0
            _, kept, judged = typed(self.graph, pairs.sources, constraint.type)
            return judged & ~kept

        reason = Reason("constraint", (), *self.reasons.worded(constraint), *counts)
        ceiling = share if (share := _exceptional(reason.support, reason.pairs)) <= _STRICT else 1.0
        return Limit(
            reason, ceiling * (constraint not in self.accepted), breaks, not constraint.type
        )

    def _range(self, step: int) -> Iterator[Limit]:
        if step % 2 == 0 and (usual := Range.of(self.graph, step // 2)):
            low, high = (self.graph.labels[node] for node in (usual.low, usual.high))
            within, text = ~usual.lacks(usual.tails), f"is from {low} to {high}, or near that"
            reason = Reason(
                "outlier", (), f"{self._label(step)} {text}", "", int(within.sum()), len(within)
            )
            yield Limit(
                reason,
                _exceptional(reason.support, reason.pairs),
                lambda pairs: usual.lacks(pairs.ends),
            )


def _exceptional(support: int, pairs: int) -> float:
    return (pairs - support + 1) / (pairs + 2)
