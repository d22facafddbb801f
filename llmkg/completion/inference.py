"""The signal of rules: chains that were mined, and rules with constants."""

from dataclasses import dataclass

import numpy as np

from llmkg.completion.signal import Columns, Look, Pairs, below_best, log_rank, picked
from llmkg.graph.numbered import Ints
from llmkg.rules.book import Rulebook
from llmkg.rules.scoring import Scorer
from llmkg.rules.walking import tally_of

_FAINT = 1e-4  # A confidence that stands in for none, under a logarithm.
_BACKING = 0.4 ** np.arange(6, dtype=np.float32)  # What a candidate's best rules each count for.


@dataclass(frozen=True)
class RuleSignal:
    book: Rulebook
    name: str = "rules"

    def look(self, step: int, sources: Ints) -> Look:
        tallies = [tally_of(len(sources), len(self.book.graph)) for _ in range(3)]
        self.book.vote(step, sources, tallies)

        def describe(nodes: Ints) -> Columns:
            votes = [picked(tally, nodes) for tally in tallies]
            ordered = np.sort(np.concatenate([own[..., :3] for own in votes], 2))[..., :-7:-1]
            best, backed = ordered[..., 0], ordered @ _BACKING
            columns = [best, backed, below_best(np.log(backed + _FAINT)), log_rank(backed)]
            for own in votes:
                logs = np.moveaxis(np.log(own + _FAINT), 2, 0)
                columns += [own[..., 0], *logs, *map(below_best, logs[[0, 3]]), log_rank(logs[3])]
            return columns

        return Look([tally[..., 0] + tally[..., 3] / np.float32(64) for tally in tallies], describe)

    def weigh(self, pairs: Pairs) -> Columns:
        book, columns = self.book, []
        chained = book.votes(*pairs)
        for way, own in enumerate(pairs.ways):
            tally, lifts, _ = book.peers(*own)
            votes = np.c_[chained[:, way], tally.reshape(len(tally), -1)]
            columns += [*np.log(votes + 10 * _FAINT).T, *votes[:, ::4].T, *lifts]
        return columns


@dataclass(frozen=True)
class RulesAlone:
    """Stands in for all signals where there is no ranker, with a score and a chance."""

    scorer: Scorer
    name: str = "rules"

    def look(self, step: int, sources: Ints) -> Look:
        scores, bests = self.scorer(step, sources)
        backed = scores * (bests > 0)
        return Look([backed], lambda nodes: [picked(backed, nodes), picked(bests, nodes)])

    def weigh(self, pairs: Pairs) -> Columns:
        return RuleSignal(self.scorer.book).weigh(pairs)
