"""Find the rules that are worth a reviewer's time, and count them exactly."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from llmkg.errors import InputError
from llmkg.graph.numbered import Numbered
from llmkg.progress import Progress
from llmkg.rules import constants, constraints
from llmkg.rules.book import chain_rule, constant_rule
from llmkg.rules.census import census
from llmkg.rules.counting import measured, measures_of, pairs_of
from llmkg.rules.mining import Chains, Miner
from llmkg.rules.rule import LONGEST, Constraint, Measures, Rule, Statement

_SHORT, _LONG, _CONSTANT = 40, 10, 10  # For each relation and length, or each step, at the most.
_HEADS = 100  # Of a step's constants, the commonest.
_DOUBT = 20  # Imagined pairs against a rule. A reader has time only for the well founded.
_EASE = 1.0, 0.85, 0.6, 0.5  # Of reading each length. A constant counts as one more atom.
_SAMPLE = 500  # Pairs.
_CENSUS, _SEARCH = 0.4, 0.7  # The share of the time by which each stage ends.


@dataclass(frozen=True, slots=True)
class Wish:
    support: int
    confidence: float  # By PCA.
    longest: int = LONGEST
    every: bool = False  # Otherwise only the best of each relation.

    def __post_init__(self) -> None:
        if not 0 <= self.confidence <= 1:
            raise InputError(f"--confidence is a share from 0 to 1, not {self.confidence:g}.")
        if not 0 < self.longest <= LONGEST:
            raise InputError(f"--longest is from 1 to {LONGEST}, not {self.longest}.")

    def takes(self, measures: Measures) -> bool:
        return (
            measures.support >= max(self.support, 1) and measures.pca_confidence >= self.confidence
        )


@dataclass
class Proposed:
    rules: dict[Statement, Measures] = field(default_factory=dict)
    finished: bool = True  # Otherwise the time, or the work for a body, ran out.
    most_support: int = 0  # Of any chain that was counted...
    most_confidence: float = 0.0  # ...and of any that has the wanted support.


def propose(miner: Miner, wish: Wish, progress: Progress) -> Proposed:
    """Give the rules that reach a support and a PCA confidence."""
    graph, began = miner.graph, time.monotonic()

    def by(share: float) -> Miner:
        return miner.until(began + share * (miner.deadline - began))

    progress("Counting every chain of up to two relations")
    found = _short(by(_CENSUS if wish.longest > 2 else 1), wish)
    rules: list[Statement] = [*constraints.likely(graph)]
    if wish.longest > 2:
        progress("Searching for chains of three")
        for step, chains in (searcher := by(_SEARCH)).mine().items():
            rules += _long(graph, step, chains, wish)
        found.finished &= time.monotonic() < searcher.deadline
    progress("Counting the rest")
    edges = graph.edges
    having = csr_array((np.ones(len(edges.steps), np.int8), edges.steps, edges.fans))
    for step in range(2 * len(graph.relations)):
        if time.monotonic() < miner.deadline:
            rules += _with_constants(graph, having, step, wish)
    counted = measured(graph, dict.fromkeys(rules), miner.deadline)
    found.rules |= {rule: own for rule, own in counted.items() if wish.takes(own)}
    found.finished &= time.monotonic() < miner.deadline
    return found


def merit(graph: Numbered, rule: Statement, measures: Measures) -> float:
    """Rate a rule by how seldom it fails, by what it tells, and by how soon it is read."""
    rate = float(_rate(measures.support, measures.pca_body_size, measures.body_size))
    if isinstance(rule, Constraint) or not rate:
        return rate / (4 if measures.support == measures.pca_body_size else 3)
    if not rule.name:  # It earns nothing by predicting what is usual anyway.
        pairs = pairs_of(graph, rule, _SAMPLE)
        sources = len(graph.fans_of(pairs.step))
        usual = graph.widths(pairs.step ^ 1)[pairs.ends].mean() / (sources + 1)
        rate = float(max(rate - usual, rate / 100) / (1 - usual))
    adds_nothing = measures.support == measures.body_size and not rule.name
    return rate * _EASE[len(rule.body) - (rule.constant is None)] / (1.5 if adds_nothing else 1)


def _rate(
    support: int | NDArray[np.int64], known: int | NDArray[np.int64], pairs: int | NDArray[np.int64]
) -> NDArray[np.float64]:
    return np.asarray(support / ((known + pairs) / 2 + _DOUBT))


def _short(miner: Miner, wish: Wish) -> Proposed:
    graph, ((relations, bodies, counts), finished) = miner.graph, census(miner, wish.longest)
    enough, confidences = counts[:, 0] >= wish.support, counts[:, 0] / counts[:, 1]
    rows = np.flatnonzero(enough & (confidences >= wish.confidence))
    if not wish.every:
        groups = 2 * relations[rows] + (bodies[rows, 1] >= 0)
        order = np.lexsort((-_rate(*counts[rows].T), groups))
        rows = rows[order][
            np.arange(len(rows)) - groups[order].searchsorted(groups[order]) < _SHORT
        ]
    each = zip(relations[rows].tolist(), bodies[rows].tolist(), counts[rows].tolist(), strict=True)
    return Proposed(
        {chain_rule(graph, 2 * r, body): measures_of(graph, r, own) for r, body, own in each},
        finished,
        int(counts[:, 0].max(initial=0)),
        float(confidences[enough].max(initial=0)),
    )


def _long(graph: Numbered, step: int, chains: Chains, wish: Wish) -> list[Rule]:
    """A chain's counts are of a sample so far, and may be of its other end."""
    likely = (chains.bodies[:, -1] >= 0) & (2 * chains.supports >= wish.confidence * chains.pairs)
    chains = chains.taking(likely)
    best = np.argsort(-chains.confidences, kind="stable")[: None if wish.every else _LONG]
    return [chain_rule(graph, step, body) for body in chains.bodies[best].tolist()]


def _with_constants(graph: Numbered, having: csr_array, step: int, wish: Wish) -> list[Rule]:
    """Give the best body, with a constant and without, for each of a step's usual sources."""
    edges, heads = graph.edges, graph.fans_of(step)
    heads = heads[np.argsort(-graph.fan_sizes[heads], kind="stable")[:_HEADS]]
    sizes = np.diff(edges.step_starts)

    def best_for(head: int) -> Iterator[tuple[float, Rule]]:
        bodies, supports = constants.shared(edges, head)
        rates = (
            (bodies != head)
            * (supports >= wish.support)
            * supports
            / (graph.fan_sizes[bodies] + constants.DOUBT)
        )
        if rates.max(initial=0) > wish.confidence / 2:
            yield rates.max(), constant_rule(graph, int(bodies[rates.argmax()]), head)
        members = edges.ends[edges.starts[head] : edges.starts[head + 1]]
        rates = np.bincount(having[members].indices, minlength=len(sizes)) / (
            sizes + constants.DOUBT
        )
        rates[step ^ 1] = 0
        if rates.max() > wish.confidence / 2:
            body, constant = graph.named(int(rates.argmax())), graph.term(int(edges.owners[head]))
            yield rates.max(), Rule(graph.named(step ^ 1), (body,), constant)

    found = [
        pair
        for head in heads[graph.fan_sizes[heads] >= wish.support].tolist()
        for pair in best_for(head)
    ]
    found.sort(key=lambda pair: -pair[0])
    return [rule for _, rule in found[: None if wish.every else _CONSTANT]]
