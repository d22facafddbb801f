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
        rows = range(len(ranked.sources))
        leading = [(r, p) for r in rows for p in completer.leading(ranked, r, min(top, _FROM_ONE))]
        nodes = np.array([ranked.lists.nodes[each] for each in leading], np.int32)
        # A fact is only missing if the query from its other end lacks an answer too.
        bounds = ranking.openness(ranked.step ^ 1, nodes).tolist()
        for (row, place), node, bound in zip(leading, nodes.tolist(), bounds, strict=True):
            query = int(ranked.sources[row]), ranked.step
            score = min(chances[query] * float(ranked.probabilities[row, place]), bound)
            fact = as_fact(*query, node)
            found[fact] = max(found.get(fact, (-1.0, 0, 0)), (score, *query))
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
