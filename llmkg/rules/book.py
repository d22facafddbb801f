"""The rules that count for a graph as it is now, given what its reviewers decided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llmkg.graph.facts import Relation, Term
from llmkg.graph.numbered import Ints, Numbered, as_fact
from llmkg.graph.plan import Step
from llmkg.rules import constants, walking
from llmkg.rules.mining import LEAST_SUPPORT, Chains, Miner, blocks, reversed_bodies
from llmkg.rules.paths import grounding, joining
from llmkg.rules.rule import Measures, Rule
from llmkg.rules.walking import LONGEST, NONE, ONE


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
    _allowed: dict[int, Chains] = field(default_factory=dict)

    @property
    def graph(self) -> Numbered:
        return self.miner.graph

    def chains(self, step: int) -> Chains:
        if step not in self._allowed:
            if step not in self.mined:
                self.mined.update(enumerate(self.miner.both_ways(step // 2), step & ~1))
            chains, head = self.mined[step], self.graph.named(step & ~1)
            own = [rule for rule in self.rejected if rule.head == head and rule.constant is None]
            bodies = self._bodies(own)
            gone = self.miner.keys(reversed_bodies(bodies) if step % 2 else bodies)
            self._allowed[step] = chains.taking(~np.isin(self.miner.keys(chains.bodies), gone))
        return self._allowed[step]

    @cached_property
    def vetoes(self) -> constants.Keys:
        """The rejected rules with constants."""
        fans = [self._fans(rule) for rule in self.rejected if rule.constant is not None]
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
        return [sorted(own, key=lambda firing: -firing.confidence)[:most] for own in each]

    def measured(self, rules: Sequence[Rule]) -> dict[Rule, Measures]:
        """Count exactly. Chains that start alike are walked together."""
        graph, measures = self.graph, {}
        groups: dict[tuple[Step, int], list[Rule]] = {}
        for rule in rules:
            if min(map(graph.step, (rule.head, *rule.body))) < 0:
                measures[rule] = Measures(0, 0, 0, 0)
            elif rule.constant is None:
                first = self._facing(rule.head, [rule])[1][0, 0]
                groups.setdefault((rule.head, int(first)), []).append(rule)
            else:
                body, head = self._fans(rule)
                counts = [0] * 3 if min(body, head) < 0 else self._counts([body], head)[0].tolist()
                measures[rule] = self._measures(rule, counts)
        for (relation, first), own in groups.items():
            step, bodies = self._facing(relation, own)
            each = (
                walking.measure(graph.edges, step, bodies, b)[0]
                for b in blocks(graph.sources(first))
            )
            totals = sum(each, np.zeros((len(own), 3), np.int64))
            measures |= zip(own, map(self._measures, own, totals.tolist()), strict=True)
        return measures

    def text(self, rule: Rule, relations: Mapping[str, Relation]) -> str:
        def name(term: Term) -> str:
            return self.graph.labels[int(self.graph.numbers([term])[0])]

        return rule.text(lambda id: relations[id].label, name)

    def chain_rule(self, step: int, body: Ints) -> Rule:
        return Rule.chain(
            self.graph.named(step), tuple(map(self.graph.named, body[body >= 0].tolist()))
        )

    def constant_rule(self, body: int, head: int) -> Rule:
        """Give the rule between two fans."""
        graph, fans = self.graph, [head, body]
        steps, terms = (graph.edges.steps[fans] ^ 1).tolist(), graph.edges.owners[fans].tolist()
        return Rule(graph.named(steps[0]), (graph.named(steps[1]),), *map(graph.term, terms))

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
            return Firing(self.chain_rule(step, body), *counts, facts)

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
        bodies = bodies[~np.isin(bodies.astype(np.int64) << 32 | head, self.vetoes)]
        bodies = bodies[(edges.owners[bodies] != node) & (bodies != head)]
        counts = self._counts(bodies, head)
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
        return [Firing(self.constant_rule(body, head), support, pairs, facts)]

    def _counts(self, bodies: Sequence[int] | Ints, head: int) -> constants.Keys:
        return constants.measure(self.graph.edges, np.asarray(bodies, np.int32), head)

    def _measures(self, rule: Rule, counts: Sequence[int]) -> Measures:
        support, known, pairs = counts
        return Measures(
            support, pairs, known, int(self.graph.sizes[self.graph.step(rule.head) // 2])
        )

    def _facing(self, head: Step, rules: Sequence[Rule]) -> tuple[int, Ints]:
        """Turn chains so that they start from the end at which their head is more functional."""
        step, bodies = self.graph.step(head), self._bodies(rules)
        backwards = len(self.graph.fans_of(step ^ 1)) > len(self.graph.fans_of(step))
        return (step ^ 1, reversed_bodies(bodies)) if backwards else (step, bodies)

    def _bodies(self, rules: Sequence[Rule]) -> Ints:
        """Leave out those with a relation that the graph has lost."""
        each = ([*map(self.graph.step, rule.body)] for rule in rules)
        rows = [steps + [-1] * (LONGEST - len(steps)) for steps in each if min(steps) >= 0]
        return np.array(rows, np.int32).reshape(-1, LONGEST)

    def _fans(self, rule: Rule) -> tuple[int, int]:
        assert rule.end is not None
        assert rule.constant is not None
        graph, steps = self.graph, (rule.body[0].reversed(), rule.head.reversed())
        ends = zip(graph.numbers([rule.end, rule.constant]).tolist(), steps, strict=True)
        body, head = (graph.fan(node, graph.step(step)) if node >= 0 else -1 for node, step in ends)
        return body, head
