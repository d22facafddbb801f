"""Mine the chain rules that answer each step's queries best, within a bound on work."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from llmkg.compiled import THREADS, in_threads
from llmkg.graph.numbered import Ints, Numbered
from llmkg.rules import walking
from llmkg.rules.constants import DOUBT
from llmkg.rules.paths import joining
from llmkg.rules.rule import LONGEST
from llmkg.rules.walking import WIDTH, Floats

LEAST_SUPPORT = 2
_SPARE = 4  # So many times as many bodies are tried as are kept.


@dataclass(frozen=True, slots=True)
class Effort:
    """As retrieval/completion.toml describes it."""

    longest: int
    facts: int
    kept: int
    reach: int
    work: int


class Chains(NamedTuple):
    """A step's rules, in the order of their bodies, as measured from sources that have the step."""

    bodies: Ints
    supports: NDArray[np.int64]
    pairs: NDArray[np.int64]

    @property
    def confidences(self) -> Floats:
        return (self.supports / (self.pairs + DOUBT)).astype(np.float32)

    def taking(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Chains:
        return Chains(self.bodies[rows], self.supports[rows], self.pairs[rows])

    @classmethod
    def none(cls) -> Chains:
        return cls(np.empty((0, LONGEST), np.int32), *np.empty((2, 0), np.int64))


def renumbered(mined: Mapping[int, Chains], steps: Ints) -> dict[int, Chains]:
    """Take the new number of each step, which is negative for one that is gone."""
    return {
        int(steps[old]): own._replace(bodies=bodies).taking(
            np.flatnonzero(((bodies >= 0) | unused).all(1))
        )
        for old, own in mined.items()
        if steps[old] >= 0
        for unused in [own.bodies < 0]
        for bodies in [np.where(unused, -1, steps[own.bodies])]
    }


def reversed_bodies(bodies: Ints) -> Ints:
    places = (bodies >= 0).sum(1, keepdims=True) - 1 - np.arange(LONGEST)
    return np.where(places >= 0, np.take_along_axis(bodies, places, 1) ^ 1, -1).astype(np.int32)


def blocks(items: Ints) -> Sequence[Ints]:
    return [items[first : first + WIDTH] for first in range(0, len(items), WIDTH)]


@dataclass
class Miner:
    graph: Numbered
    effort: Effort
    deadline: float = np.inf  # Past it, the relations that are left get rules of one atom.

    def mine(self) -> dict[int, Chains]:
        """Give the rules of each step. Small relations go first, and leave time for the large."""
        order = np.argsort(self.graph.sizes, kind="stable").tolist()
        _ = self.onward  # Or each thread would build its own.

        def timed(place: int) -> list[Chains]:
            share = min(1, THREADS / (len(order) - place))
            return self._within(share).both_ways(order[place])

        found = zip(order, in_threads(timed, range(len(order))), strict=True)
        return dict(sorted((2 * r + way, own[way]) for r, own in found for way in (0, 1)))

    def both_ways(self, relation: int) -> list[Chains]:
        random = np.random.default_rng(relation)
        bodies = self._within(1 / 3)._promising(relation, random)
        forwards = self._within(1 / 2)._measured(2 * relation, bodies, random)
        return [forwards, self._measured(2 * relation + 1, reversed_bodies(bodies), random)]

    def with_more(self, step: int, chains: Chains, bodies: Ints) -> Chains:
        """Add the bodies that someone has proposed, if they have any support."""
        new = np.unique(bodies[~np.isin(self.keys(bodies), self.keys(chains.bodies))], axis=0)
        if not len(new):
            return chains
        more = self._measured(step, new, np.random.default_rng(step), least=1)
        both = Chains._make(np.concatenate([chains[n], more[n]]) for n in range(len(more)))
        return both.taking(self.keys(both.bodies).argsort())

    def until(self, deadline: float) -> Miner:
        """Give one with another deadline, which shares what this one has counted."""
        other = copy(self)
        other.deadline, other.onward = deadline, self.onward
        return other

    def _within(self, share: float) -> Miner:
        """Give one that has a share of the time that is left."""
        now = time.monotonic()
        return self.until(now + share * (self.deadline - now))

    def _promising(self, relation: int, random: np.random.Generator) -> Ints:
        """Find the bodies that join some of a relation's facts, and few other pairs."""
        graph, effort = self.graph, self.effort
        facts = graph.facts[
            (graph.facts[:, 1] == relation) & (graph.facts[:, 0] != graph.facts[:, 2])
        ]
        facts = random.permutation(facts)[: effort.facts]
        # The search spreads from the sources, so those should be the end with fewer edges.
        backwards = graph.degrees[facts[:, 0]].sum() > graph.degrees[facts[:, 2]].sum()
        sources, _, targets = np.ascontiguousarray(facts.T[:: -1 if backwards else 1])
        longest = effort.longest if time.monotonic() < self.deadline else 1
        found = []
        for pair in zip(blocks(sources), blocks(targets), strict=True):
            found.append(joining(graph.edges, *pair, longest))
            if time.monotonic() > self.deadline:
                break
        if not found:
            return Chains.none().bodies
        bodies, bits = map(np.concatenate, zip(*found, strict=True))
        bodies = reversed_bodies(bodies) if backwards else bodies
        _, firsts, places = np.unique(self.keys(bodies), return_index=True, return_inverse=True)
        bodies, hits = bodies[firsts], np.bincount(places, np.bitwise_count(bits))
        itself = (bodies[:, 0] == 2 * relation) & (bodies[:, 1] < 0)
        fit = (hits >= LEAST_SUPPORT) & ~itself
        bodies, hits = bodies[fit], hits[fit]
        supports = hits * graph.sizes[relation] / min(len(facts), WIDTH * len(found))
        guess = supports / (self._paths(bodies) + supports + DOUBT)
        # Where many paths join one pair the guess is too low, so support alone gets a say too.
        ranks = [np.argsort(-own, kind="stable").argsort() for own in (guess, hits * guess**0.25)]
        best = np.argsort(np.minimum(*ranks) * (bodies[:, 1] >= 0), kind="stable")
        return np.asarray(bodies[best[: _SPARE * effort.kept]])

    def _measured(
        self, step: int, bodies: Ints, random: np.random.Generator, least: int = LEAST_SUPPORT
    ) -> Chains:
        """Count from more and more sources, and drop the weakest bodies on the way."""
        effort, work, seen = self.effort, 0, 0
        bodies = bodies[self.keys(bodies).argsort()]
        chains = Chains(bodies, *np.zeros((2, len(bodies)), np.int64))
        for block in blocks(random.permutation(self.graph.sources(step))):
            counts, spent = walking.measure(self.graph.edges, step, chains.bodies, block)
            chains = Chains(
                chains.bodies, chains.supports + counts[:, 0], chains.pairs + counts[:, 1]
            )
            work, seen = work + spent + len(self.graph), seen + len(block)
            if work > effort.work or time.monotonic() > self.deadline:
                break
            # A body that has seldom been met yet gets the benefit of the doubt.
            hope = (chains.supports + 1) / (chains.pairs + DOUBT)
            chains = self._best(chains, hope, seen, 1 + WIDTH / seen)
        chains = chains.taking(chains.supports >= least)
        return self._best(chains, chains.confidences, seen, 1)

    def _best(
        self, chains: Chains, merits: NDArray[np.floating], seen: int, slack: float
    ) -> Chains:
        order = np.argsort(-merits, kind="stable")[: int(slack * self.effort.kept)]
        affordable = chains.pairs[order].cumsum() <= slack * self.effort.reach * seen
        return chains.taking(np.sort(order[affordable]))

    def keys(self, bodies: Ints) -> NDArray[np.intp]:
        sizes = [2 * len(self.graph.relations) + 1] * LONGEST
        return np.asarray(np.ravel_multi_index(bodies.T + 1, sizes))

    def _paths(self, bodies: Ints) -> NDArray[np.float64]:
        """Guess how many paths each body has, as if a step depended on the one before alone."""
        sizes = self.graph.sizes
        paths = sizes[bodies[:, 0] // 2].astype(np.float64)
        for before, step in zip(bodies.T, bodies.T[1:], strict=False):
            paths *= np.where(
                step >= 0, self.onward[before ^ 1, step] / sizes[before // 2].clip(1), 1
            )
        sources = np.diff(self.graph.edges.step_starts).astype(np.float64)
        lasts = reversed_bodies(bodies)[:, 0]
        return np.minimum(paths, sources[bodies[:, 0]] * sources[lasts])

    @cached_property
    def onward(self) -> NDArray[np.float32]:
        """For two steps, the pairs of their edges that leave one node."""
        edges, shape = self.graph.edges, (len(self.graph), 2 * len(self.graph.relations))
        widths = csr_array(
            (self.graph.fan_sizes.astype(np.float32), edges.steps, edges.fans), shape
        )
        pairs: NDArray[np.float32] = (widths.T @ widths).toarray()
        return pairs
