"""The most probable missing facts of an entity, a relation or a whole graph."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from llmkg.compiled import in_threads
from llmkg.completion.completer import Completer
from llmkg.completion.results import Candidate
from llmkg.graph.numbered import Ints, as_fact

_LEAST_ASKED, _ASKED_FOR_EACH = 500, 5  # Queries, and more for each fact that is wanted.
_FROM_ONE = 10  # Candidates of a query.


def most_probable(completer: Completer, steps: Mapping[int, Ints], top: int) -> list[Candidate]:
    """Find the likeliest missing facts, from the given sources of each step.

    Only the queries that most probably lack an answer are asked, and that chance is in the score.
    """
    ranking, budget = completer.ranking, _LEAST_ASKED + _ASKED_FOR_EACH * top
    chances: dict[tuple[int, int], float] = {}
    for step, sources in steps.items():
        own = ranking.openness(step, sources)
        chances |= {(int(sources[n]), step): float(own[n]) for n in np.argsort(-own)[:budget]}
    asked = sorted(chances, key=lambda query: -chances[query])[:budget]
    found: dict[tuple[int, ...], tuple[float, int, int]] = {}
    for ranked in in_threads(ranking.ranked, ranking.blocks(asked)):
        for row, source in enumerate(ranked.sources.tolist()):
            for place in completer.leading(ranked, row, min(top, _FROM_ONE)):
                fact = as_fact(source, ranked.step, int(ranked.lists.nodes[row, place]))
                score = chances[source, ranked.step] * float(ranked.probabilities[row, place])
                found[fact] = max(found.get(fact, (-1.0, 0, 0)), (score, source, ranked.step))
    best = {*sorted(found, key=lambda fact: (-found[fact][0], fact))[:top]}
    explained = []
    for ranked in in_threads(ranking.ranked, ranking.blocks([found[fact][1:] for fact in best])):
        for row, source in enumerate(ranked.sources.tolist()):
            facts = (
                as_fact(source, ranked.step, node) for node in ranked.lists.nodes[row].tolist()
            )
            own_scores = {
                place: found[fact][0]
                for place, fact in enumerate(facts)
                if fact in best and found[fact][1:] == (source, ranked.step)
            }
            each = zip(
                completer.candidates(ranked, row, [*own_scores]), own_scores.values(), strict=True
            )
            explained += [replace(candidate, score=score) for candidate, score in each]
    return sorted(explained, key=lambda candidate: -candidate.score)
