"""Rank the candidates of queries, by a trained model or else by rules alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmkg.completion.calibration import Doubles, hints, prospects, standing
from llmkg.completion.counts import ClassSignal, CountSignal, TypeSignal, WordSignal
from llmkg.completion.inference import RulesAlone, RuleSignal
from llmkg.completion.model import Model
from llmkg.completion.presets import Preset
from llmkg.completion.ranker import Ranker
from llmkg.completion.signal import Shortlists, Signal, shortlists, weighed
from llmkg.completion.texts import Texts
from llmkg.completion.vectors import VectorSignal
from llmkg.graph.numbered import Ints, Numbered
from llmkg.rules.book import Rulebook
from llmkg.rules.mining import Miner
from llmkg.rules.rule import Rule
from llmkg.rules.scoring import Block, Scorer, query_blocks
from llmkg.rules.walking import Floats


@dataclass(frozen=True, slots=True)
class Ranked:
    step: int
    sources: Ints
    lists: Shortlists
    scores: Floats  # Minus infinity where a list has ended.
    probabilities: Doubles
    moved: Floats | None = None  # What a language model added to the scores.

    def best(self, row: int, most: int) -> list[int]:
        """Give the places of a query's leading candidates."""
        order = np.lexsort((self.lists.nodes[row], -self.scores[row]))[:most]
        return [int(place) for place in order if self.scores[row, place] > -np.inf]

    def shares(self, ranker: Ranker | None, row: int, places: list[int]) -> list[dict[str, float]]:
        """Give each signal's share in the scores of some candidates."""
        if not (ranker and places):
            return [{self.lists.owners[0]: 1.0} for _ in places]
        lists = self.lists
        usual = lists.features[row, lists.nodes[row] >= 0].mean(0)
        gains = ranker.gains(lists.features[row, places], lists.owners, usual)
        names = [*dict.fromkeys(lists.owners)]
        if self.moved is not None:
            gains, names = np.c_[gains, self.moved[row, places]], [*names, "language model"]
        shares = gains.clip(0) / gains.clip(0).sum(1, keepdims=True).clip(1e-9)
        return [dict(zip(names, own, strict=True)) for own in shares.tolist()]

    def every_score(self, row: int) -> Doubles:
        """Order all nodes: the shortlist, and below it the rest."""
        rest, listed = self.lists.rest[row].astype(np.float64), self.scores[row] > -np.inf
        scores: Doubles = rest - rest.max() + self.scores[row, listed].min(initial=0) - 1
        scores[self.lists.nodes[row, listed]] = self.scores[row, listed]
        return scores


@dataclass(frozen=True)
class Ranking:
    book: Rulebook
    model: Model
    texts: Texts
    shortlist: int

    @property
    def graph(self) -> Numbered:
        return self.book.graph

    @cached_property
    def types(self) -> TypeSignal:
        return TypeSignal(self.graph)

    @cached_property
    def signals(self) -> list[Signal]:
        graph = self.graph
        if not self.model.signals:
            return [RulesAlone(Scorer(self.book))]
        every: list[Signal] = [
            *(
                VectorSignal(name, graph, own)
                for name, own in sorted(self.model.embeddings.items())
            ),
            RuleSignal(self.book),
            WordSignal(self.texts),
            self.types,
            ClassSignal(graph),
            CountSignal(graph),
        ]
        return [signal for signal in every if signal.name in self.model.signals]

    def listed(self, block: Block, least: int = 0) -> Shortlists:
        return shortlists(self.graph, self.signals, *block, max(self.shortlist, least))

    def weighed(self, facts: Ints) -> tuple[Floats, list[str]]:
        return weighed(self.graph, self.signals, facts)

    def ranked(self, block: Block, least: int = 0) -> Ranked:
        (step, sources), lists, model = block, self.listed(block, least), self.model
        if model.ranker:
            scores = np.where(lists.nodes < 0, -np.inf, model.ranker.scores(lists.features))
        else:
            backed = lists.features[..., 0]
            scores = np.where((lists.nodes < 0) | (backed == 0), -np.inf, backed)
        return self.scored(step, sources, lists, scores)

    def scored(self, step: int, sources: Ints, lists: Shortlists, scores: Floats) -> Ranked:
        if calibrated := self.model.probability:
            chances = calibrated(standing(scores, self.graph.widths(step)[sources]))
        else:
            chances = lists.features[..., 1].astype(np.float64)
        return Ranked(step, sources, lists, scores, chances)

    def openness(self, step: int, sources: Ints) -> Doubles:
        """Give the chance that each query lacks an answer. With no ranker it is only a guess."""
        if fitted := self.model.openness:
            return fitted(prospects(self.book, self.types, step, sources))
        guess: Doubles = self.types.fit(step, sources)[:, 0] / (
            1 + self.graph.widths(step)[sources]
        )
        return np.maximum(guess, hints(self.book, step, sources))

    def blocks(self, queries: Sequence[tuple[int, int]] | Ints) -> Iterator[Block]:
        return query_blocks(queries, len(self.graph))


def ranking_of(
    model: Model,
    texts: Texts,
    preset: Preset,
    rejected: Sequence[Rule] = (),
    added: Sequence[Rule] = (),
) -> Ranking:
    """Apply a model to the graph of some texts, which may have changed since its training."""
    model = model.renumbered(texts.graph, texts.vectors)
    book = Rulebook(Miner(texts.graph, preset.rules), dict(model.chains), rejected, added)
    return Ranking(book, model, texts, preset.shortlist)
