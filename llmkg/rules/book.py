"""The rules that count for a graph as it is now, given what its reviewers decided."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llmkg.graph.numbered import Ints, Numbered, as_fact
from llmkg.rules import constants, walking
from llmkg.rules.counting import applies, bodies_of
from llmkg.rules.mining import LEAST_SUPPORT, Chains, Miner, blocks, reversed_bodies
from llmkg.rules.paths import grounding, joining
from llmkg.rules.rule import LONGEST, Rule
from llmkg.rules.walking import NONE, ONE, Floats

_TELLING = 0.01  # A less confident rule is no reason for anything.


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

    def firing(self, source: int, step: int, targets: Ints, most: int) -> list[list[Firing]]:
        """List the most confident rules that lead from a source to each of some targets."""
        chained = (
            own for block in blocks(targets) for own in self._chained(source, step, block, most)
        )
        each = (
            [
                *own,
                *self._constant(source, step, target, 1),
                *self._constant(target, step ^ 1, source, 2),
            ]
            for target, own in zip(targets.tolist(), chained, strict=True)
        )
        telling = ([firing for firing in own if firing.confidence >= _TELLING] for own in each)
        return [sorted(own, key=lambda firing: -firing.confidence)[:most] for own in telling]

    def vote(self, step: int, sources: Ints, tallies: Sequence[Floats], trust: float = 1.0) -> None:
        """Add to three tallies: of chains, of constants at the candidate, and at the source."""
        edges, chains = self.graph.edges, self.chains(step)
        walking.apply(edges, chains.bodies, chains.confidences, sources, tallies[0])
        constants.from_peers(edges, step, sources, self.vetoes, tallies[1], trust)
        constants.from_answers(edges, step, sources, self.vetoes, tallies[2])

    def _chained(self, source: int, step: int, targets: Ints, most: int) -> list[list[Firing]]:
        edges, chains = self.graph.edges, self.chains(step)
        bodies, bits = joining(edges, np.full_like(targets, source), targets, LONGEST)
        known, keys = map(self.miner.keys, (chains.bodies, bodies))
        _, rules, found = np.intersect1d(known, keys, assume_unique=True, return_indices=True)
        order = np.argsort(-chains.confidences[rules], kind="stable")
        rules, bits = rules[order], bits[found[order]]

        def fired(number: int, target: int) -> Firing:
            body = chains.bodies[number]
            nodes = grounding(edges, body, source, target).tolist()
            facts = [*map(as_fact, nodes, body.tolist(), nodes[1:])][:: -1 if step % 2 else 1]
            counts = int(chains.supports[number]), int(chains.pairs[number])
            return Firing(chain_rule(self.graph, step, body.tolist()), *counts, facts)

        return [
            [
                fired(number, target)
                for number in rules[bits >> np.uint64(place) & ONE != NONE][:most]
            ]
            for place, target in enumerate(targets.tolist())
        ]

    def _constant(self, node: int, step: int, constant: int, column: int) -> list[Firing]:
        """Find the best rule that gives a node a step to a constant, out of a column's pairs."""
        edges, head = self.graph.edges, self.graph.fan(constant, step ^ 1)
        if head < 0 or node == constant:
            return []
        bodies = np.array(constants.constants_of(edges, node), np.int32)
        bodies = bodies[~np.isin(constants.key_of(bodies, head), self.vetoes)]
        bodies = bodies[(edges.owners[bodies] != node) & (bodies != head)]
        counts = constants.measure(edges, bodies, head)
        merits = (
            (counts[:, 0] >= LEAST_SUPPORT) * counts[:, 0] / (counts[:, column] + constants.DOUBT)
        )
        if not merits.any():
            return []
        body, (support, pairs) = (
            bodies[merits.argmax()],
            counts[merits.argmax(), [0, column]].tolist(),
        )
        facts = [as_fact(int(edges.owners[body]), int(edges.steps[body]), node)]
        return [Firing(constant_rule(self.graph, body, head), support, pairs, facts)]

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
