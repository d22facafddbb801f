"""The rules that count for a graph as it is now, given what its reviewers decided."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import THREADS
from llmkg.graph.numbered import Ints, Numbered, as_fact
from llmkg.rules import constants, walking
from llmkg.rules.counting import applies, bodies_of
from llmkg.rules.mining import LEAST_SUPPORT, Chains, Miner, blocks, reversed_bodies
from llmkg.rules.paths import grounding, joining
from llmkg.rules.rule import LONGEST, Rule
from llmkg.rules.walking import NONE, ONE, WIDTH, Floats, tally_of

_LIFT, _NEARLY = 1.25, 0.9


class Firing(NamedTuple):
    """A rule that predicts a fact, with how it does on queries like the one that was asked."""

    rule: Rule
    support: int
    pairs: int
    facts: Sequence[tuple[int, int, int]]  # Those that meet its body.

    @property
    def confidence(self) -> float:
        return self.support / (self.pairs + constants.DOUBT)


@dataclass(frozen=True)
class Rulebook:
    miner: Miner
    mined: dict[int, Chains] = field(default_factory=dict)  # Any other step's are mined when asked.
    rejected: Sequence[Rule] = ()
    added: Sequence[Rule] = ()  # By a person or a model.
    _allowed: dict[int, Chains] = field(default_factory=dict)

    @property
    def graph(self) -> Numbered:
        return self.miner.graph

    def chains(self, step: int) -> Chains:
        if step not in self._allowed:
            if step not in self.mined:
                self.mined.update(enumerate(self.miner.both_ways(step // 2), step & ~1))
            chains = self.miner.with_more(step, self.mined[step], self._bodies(step, self.added))
            gone = self.miner.keys(self._bodies(step, self.rejected))
            self._allowed[step] = chains.taking(~np.isin(self.miner.keys(chains.bodies), gone))
        return self._allowed[step]

    @cached_property
    def vetoes(self) -> constants.Keys:
        """The rejected rules with constants."""
        fans = [
            self._fans(rule) for rule in self.rejected if rule.end is not None and not rule.body[1:]
        ]
        return np.sort(
            np.array([constants.key_of(*own) for own in fans if min(own) >= 0], np.int64)
        )

    def firing(
        self, step: int, sources: Ints, targets: Ints, most: int, least: float = 0
    ) -> list[list[Firing]]:
        """List the most confident rules that lead from each of some sources to its target."""
        pairs = zip(blocks(sources), blocks(targets), strict=True)
        chained = (own for block in pairs for own in self._chained(step, *block, most, least))
        constant = (
            self.constant(step, sources, targets, 0, least),
            self.constant(step ^ 1, targets, sources, 1, least),
        )
        telling = (
            [*own, *filter(None, more)] for own, *more in zip(chained, *constant, strict=True)
        )
        return [sorted(own, key=lambda firing: -firing.confidence)[:most] for own in telling]

    def fired(self, step: int, number: int, source: int, target: int) -> Firing:
        """Ground one of a step's chains, which leads from a source to a target."""
        chains = self.chains(step)
        body, support, pairs = chains.bodies[number], chains.supports[number], chains.pairs[number]
        nodes = grounding(self.graph.edges, body, source, target).tolist()
        facts = [*map(as_fact, nodes, body.tolist(), nodes[1:])][:: -1 if step % 2 else 1]
        return Firing(chain_rule(self.graph, step, body.tolist()), int(support), int(pairs), facts)

    def constant(
        self, step: int, sources: Ints, targets: Ints, choice: int, least: float = 0
    ) -> list[Firing | None]:
        """Give one of `by_peers`' three choices of a rule that gives each source its target."""
        graph, edges = self.graph, self.graph.edges
        chosen = self.peers(step, sources, targets)[2][:, choice].copy()
        if choice == 0:  # A rule that does no better than the target's own share says nothing.
            usual = graph.widths(step ^ 1)[targets] / (len(graph.fans_of(step)) + 1)
            chosen[chosen[:, 1] < np.minimum(_LIFT * usual, _NEARLY) * chosen[:, 2], 0] = -1
        chosen[chosen[:, 1] < least * (chosen[:, 2] + constants.DOUBT), 0] = -1
        owners, steps = edges.owners[chosen[:, 0]].tolist(), edges.steps[chosen[:, 0]].tolist()
        rows = zip(chosen.tolist(), owners, steps, sources.tolist(), targets.tolist(), strict=True)
        return [
            Firing(
                Rule(
                    graph.named(step), (graph.named(own ^ 1),), graph.term(target), graph.term(end)
                ),
                support,
                pairs,
                [as_fact(end, own, source)],
            )
            if body >= 0 and (support >= LEAST_SUPPORT or choice == 2)
            else None
            for (body, support, pairs), end, own, source, target in rows
        ]

    def peers(self, step: int, sources: Ints, targets: Ints) -> tuple[Floats, Floats, Ints]:
        """Give what `by_peers` does. A check needs that three times over."""
        return self._peers(step, *(own.astype(np.int32).tobytes() for own in (sources, targets)))

    @cached_property
    def _peers(self) -> Callable[[int, bytes, bytes], tuple[Floats, Floats, Ints]]:
        edges, vetoes = self.graph.edges, self.vetoes

        def counted(step: int, *ends: bytes) -> tuple[Floats, Floats, Ints]:
            sources, targets = (np.frombuffer(own, np.int32).copy() for own in ends)
            return constants.by_peers(edges, step, sources, targets, vetoes)

        return lru_cache(4 * THREADS)(counted)

    def votes(self, step: int, sources: Ints, targets: Ints) -> Floats:
        """Tally the chains that join each pair, as rules of a step and of its reverse."""
        tally = tally_of(len(sources), 2)
        for first in range(0, len(sources), WIDTH):
            block = slice(first, first + WIDTH)
            bodies, bits = joining(self.graph.edges, sources[block], targets[block], LONGEST)
            for way, own in enumerate((bodies, reversed_bodies(bodies))):
                chains, rules, found = self._among(step ^ way, own)
                walking.credit(bits[found], chains.confidences[rules], way, tally[block])
        return tally

    def vote(self, step: int, sources: Ints, tallies: Sequence[Floats], trust: float = 1.0) -> None:
        """Add to three tallies: of chains, of constants at the candidate, and at the source."""
        edges, chains = self.graph.edges, self.chains(step)
        walking.apply(edges, chains.bodies, chains.confidences, sources, tallies[0])
        constants.from_peers(edges, step, sources, self.vetoes, tallies[1], trust)
        constants.from_answers(edges, step, sources, self.vetoes, tallies[2])

    def _among(self, step: int, bodies: Ints) -> tuple[Chains, NDArray[np.intp], NDArray[np.intp]]:
        """Find which of a step's chains are among some bodies, and where."""
        known, keys = map(self.miner.keys, ((chains := self.chains(step)).bodies, bodies))
        return chains, *np.intersect1d(known, keys, assume_unique=True, return_indices=True)[1:]

    def _chained(
        self, step: int, sources: Ints, targets: Ints, most: int, least: float
    ) -> list[list[Firing]]:
        bodies, bits = joining(self.graph.edges, sources, targets, LONGEST)
        chains, rules, found = self._among(step, bodies)
        confidences = chains.confidences[rules]
        order = np.argsort(-confidences, kind="stable")[: np.count_nonzero(confidences >= least)]
        rules, bits = rules[order], bits[found[order]]
        return [
            [
                self.fired(step, number, *pair)
                for number in rules[bits >> np.uint64(place) & ONE != NONE][:most]
            ]
            for place, pair in enumerate(zip(sources.tolist(), targets.tolist(), strict=True))
        ]

    def _bodies(self, step: int, rules: Sequence[Rule]) -> Ints:
        """Give the chains among some rules that a step has, as it walks them."""
        head = self.graph.named(step & ~1)
        own = [r for r in rules if r.head == head and r.constant is None and applies(self.graph, r)]
        bodies = bodies_of(self.graph, own)
        return reversed_bodies(bodies) if step % 2 else bodies

    def _fans(self, rule: Rule) -> tuple[int, int]:
        assert rule.end is not None
        assert rule.constant is not None
        graph, steps = self.graph, (rule.body[0].reversed(), rule.head.reversed())
        ends = zip(graph.numbers([rule.end, rule.constant]).tolist(), steps, strict=True)
        body, head = (graph.fan(node, graph.step(step)) if node >= 0 else -1 for node, step in ends)
        return body, head


def chain_rule(graph: Numbered, step: int, body: Sequence[int]) -> Rule:
    return Rule.chain(graph.named(step), tuple(graph.named(own) for own in body if own >= 0))


def constant_rule(graph: Numbered, body: int, head: int) -> Rule:
    """Give the rule between two fans."""
    fans = [head, body]
    steps, terms = (graph.edges.steps[fans] ^ 1).tolist(), graph.edges.owners[fans].tolist()
    return Rule(graph.named(steps[0]), (graph.named(steps[1]),), *map(graph.term, terms))
