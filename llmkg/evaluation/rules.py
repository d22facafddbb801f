"""Mine on a data set's training facts, and measure the rules on facts that they have not seen."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from llmkg.compiled import in_threads
from llmkg.evaluation.ranks import TIES, Figures, by_query, margin_of, rank
from llmkg.evaluation.splits import Reader, Splits
from llmkg.graph.numbered import Numbered
from llmkg.review.curator import Curator
from llmkg.review.items import reviewed_rules
from llmkg.review.queue import Item
from llmkg.rules.book import Rulebook
from llmkg.rules.counting import pairs_of
from llmkg.rules.mining import Chains, Miner, renumbered
from llmkg.rules.proposing import Wish
from llmkg.rules.rule import Rule, from_json
from llmkg.rules.scoring import Block, Scorer, query_blocks

FIRST = 50  # Rules of the queue.


@dataclass(frozen=True, slots=True)
class Precision:
    """The share of a rule's new facts that the other splits have."""

    rules: int  # The first in the queue that add any fact.
    mean: float
    margin: float  # Half the width of the mean's 95% interval.
    new_facts: int
    right: int


@dataclass(frozen=True, slots=True)
class Report:
    all: Figures
    first_rules: Precision | None
    queued: int
    from_the_model: int
    listing_seconds: float
    mining_seconds: float
    ranking_seconds: float
    ties: str = TIES


@dataclass(frozen=True)
class RuleTrial:
    """The other splits are read only once all is mined."""

    curator: Curator
    read: Reader
    split: str = "test"
    minutes: float = math.inf

    @cached_property
    def chains(self) -> dict[int, Chains]:
        graph, settings = self.curator.numbered, self.curator.settings
        if self.curator.is_models_alone:
            return {step: Chains.none() for step in range(2 * len(graph.relations))}
        return Miner(graph, settings.rules, time.monotonic() + 60 * self.minutes).mine()

    @cached_property
    def splits(self) -> Splits:
        return Splits.read(self.curator.numbered, self.read, self.split)

    def report(self, wish: Wish, limit: int | None, seed: int) -> Report:
        began, items = time.monotonic(), self.curator.mine(wish, self.minutes).items
        listed, _, mined = time.monotonic(), self.chains, time.monotonic()
        figures, ranked = Figures.of(self.ranks(limit, seed)), time.monotonic()
        proposed = sum("model" in item.details["origin"] for item in items)
        seconds = listed - began, mined - listed, ranked - mined
        return Report(figures, self.precision(items), len(items), proposed, *seconds)

    def ranks(self, limit: int | None, seed: int = 0) -> NDArray[np.float64]:
        """Rank as `complete` does where nothing has been trained."""
        chains, (graph, _, true), curator = self.chains, self.splits, self.curator
        chains = renumbered(chains, graph.steps_of(curator.numbered.relations))
        book = Rulebook(
            Miner(graph, curator.settings.rules), chains, *reviewed_rules(curator.queue, Rule)
        )
        rows, scorer = self.splits.rows(limit, seed), Scorer(book)
        numbers, ranks = by_query(rows), np.full(len(rows), np.nan)
        curator.models.progress(f"Ranking {len(rows):,} queries")

        def fill(block: Block) -> None:
            step, sources = block
            for source, scores in zip(sources.tolist(), scorer(*block)[0], strict=True):
                known = true.ends(source, step)
                for number in numbers[source, step]:
                    ranks[number] = rank(scores, rows[number, 2], known)

        [*in_threads(fill, query_blocks(rows[:, :2], len(graph)))]
        return ranks

    def precision(self, items: Sequence[Item]) -> Precision | None:
        graph, _, true = self.splits
        if self.split != "test":  # It is for tuning.
            true = true.without(graph.facts_of(Numbered.read(self.read("test") or [])))
        counts = []
        for item in [item for item in items if item.details["adds"]][:FIRST]:
            rule = from_json(item.details)
            assert isinstance(rule, Rule)
            new = pairs_of(graph, rule).new_facts
            counts.append((len(new), int(true.holds(new).sum())))
        if not counts:
            return None
        sizes, right = np.array(counts).T
        shares, totals = right / sizes, (int(sizes.sum()), int(right.sum()))
        return Precision(len(counts), float(shares.mean()), margin_of(shares), *totals)
