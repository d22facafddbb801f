"""The signal of rules: chains that were mined, and rules with constants."""

from dataclasses import dataclass

import numpy as np

from llmkg.completion.signal import Columns, Look, below_best, log_rank, picked
from llmkg.graph.numbered import Ints
from llmkg.rules import constants, walking
from llmkg.rules.book import Rulebook

_FAINT = 1e-4  # A confidence that stands in for none, under a logarithm.
_BACKING = 0.4 ** np.arange(6, dtype=np.float32)  # What a candidate's best rules each count for.


@dataclass(frozen=True)
class RuleSignal:
    book: Rulebook
    name: str = "rules"

    def look(self, step: int, sources: Ints) -> Look:
        edges, chains, vetoes = self.book.graph.edges, self.book.chains(step), self.book.vetoes
        tallies = (
            walking.apply(edges, chains.bodies, chains.confidences, sources),
            constants.from_peers(edges, step, sources, vetoes),
            constants.from_answers(edges, step, sources, vetoes),
        )

        def describe(nodes: Ints) -> Columns:
            votes = [picked(tally, nodes) for tally in tallies]
            ordered = np.sort(np.concatenate([own[..., :3] for own in votes], 2))[..., :-7:-1]
            best, backed = ordered[..., 0], ordered @ _BACKING
            # With no ranker, the first column is the probability and the second the score.
            columns = [best, backed, below_best(np.log(backed + _FAINT)), log_rank(backed)]
            for own in votes:
                logs = np.moveaxis(np.log(own + _FAINT), 2, 0)
                columns += [own[..., 0], *logs, *map(below_best, logs[[0, 3]]), log_rank(logs[3])]
            return columns

        return Look([tally[..., 0] + tally[..., 3] / np.float32(64) for tally in tallies], describe)
