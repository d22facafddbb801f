"""Let a language model reorder the leading candidates, by a weight that it has earned (KICGPT)."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from llmkg.completion.audition import Audition, Opining
from llmkg.completion.presets import Prompting
from llmkg.completion.ranking import Ranked, Ranking
from llmkg.folders import replacing
from llmkg.graph.numbered import Numbered, both_ways
from llmkg.progress import Progress

_TRIED = 3  # For each query of an audition, so many may be looked at.


@dataclass(frozen=True)
class Reranker:
    ranking: Ranking
    opinions: Opining
    candidates: int
    weight: float
    alone: bool = False  # Their order replaces the ranker's.

    def __call__(self, ranked: Ranked) -> Ranked:
        """The candidates that are put to the model keep their places as a group."""
        scores, moved = ranked.scores.copy(), np.zeros_like(ranked.scores)
        for row, source in enumerate(ranked.sources.tolist()):
            if (places := ranked.best(row, self.candidates))[1:]:
                own, nodes = scores[row, places], ranked.lists.nodes[row, places].tolist()
                opinions = self.opinions(source, ranked.step, nodes)
                blend = opinions if self.alone else own + self.weight * opinions
                scores[row, np.array(places)[np.argsort(-blend, kind="stable")]] = own
                moved[row, places] = scores[row, places] - own
        rescored = self.ranking.scored(ranked.step, ranked.sources, ranked.lists, scores)
        return replace(rescored, moved=moved)


def audition_on(ranking: Ranking, held: Numbered, settings: Prompting) -> Audition:
    """Pick held-out queries whose answer is among the candidates that a model would be given."""
    rows = np.random.default_rng(0).permutation(both_ways(held.facts))[: _TRIED * settings.queries]
    leading = {
        (source, ranked.step): (ranked.lists.nodes[row, places], ranked.scores[row, places])
        for ranked in map(ranking.ranked, ranking.blocks(rows[:, :2]))
        for row, source in enumerate(ranked.sources.tolist())
        for places in [ranked.best(row, settings.candidates)]
    }
    shape = len(rows), settings.candidates
    listed, scored = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
    for number, (source, step, end) in enumerate(rows.tolist()):
        nodes, scores = leading[source, step]
        rivals = np.flatnonzero(~np.isin(nodes, held.ends(source, step)))
        if end in nodes and len(rivals):
            places = np.append(np.flatnonzero(nodes == end), rivals)
            listed[number, : len(places)], scored[number, : len(places)] = (
                nodes[places],
                scores[places],
            )
    kept = np.flatnonzero(listed[:, 0] >= 0)[: settings.queries]
    return Audition(rows[kept, :2], listed[kept], scored[kept])


def earned(audition: Audition, opinions: Opining, path: Path, progress: Progress) -> float:
    """Give a model's weight, which `path` keeps."""
    with suppress(OSError, ValueError):
        return float(path.read_text())
    weight = audition.weight(opinions, progress)
    with replacing(path) as draft:
        draft.write_text(str(weight))
    return weight
