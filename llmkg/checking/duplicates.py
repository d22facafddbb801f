"""Find entities that are probably one thing under two ids."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from math import log
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from scipy.special import expit

from llmkg.graph.numbered import Numbered, as_fact
from llmkg.qa.linking.text import is_numeral, key_of, words_of

_LONG = 6  # Characters. One slip makes a shorter name another.
_WINDOW = 3  # Names that follow one in sorted order, forwards and backwards, are compared with it.
_CROWD = 12  # A name that more entities have tells nothing.
# Log-odds. Equal labels are often meant, while two spellings of one name seldom are.
_RESPELLED, _SAME, _SIMILAR = 1.0, -1.5, -3.0
_DESCRIBED_APART, _AT_ODDS, _APART = -2.5, -4.0, -9.0  # The last is for sharing no fact.
_SHARED, _ALL_SHARED = 3.0, 5.5  # The most that one relation adds, and all of them.
_SINGLE = 0.9  # The share of a step's sources with one end, from which two ends are at odds.
_DOUBT = 8  # Imagined facts that agree. One or two that differ may only have been split up.
_SHOWN = 3


class Duplicate(NamedTuple):
    spare: int  # It has fewer facts than the other.
    kept: int
    probability: float
    shared: list[tuple[int, int, int]]  # Facts of the spare one that the other has too.


def duplicates(graph: Numbered, names: pl.DataFrame) -> list[Duplicate]:
    """`names` are those of `Graph.names`. It takes like names, and facts that agree."""
    steps, sizes = graph.edges.steps, graph.fan_sizes
    single = np.bincount(steps, sizes == 1) >= _SINGLE * np.bincount(steps)
    types, told = graph.types.to_list(), graph.nodes["description"].to_list()
    found = []
    for pair, odds in _alike(graph, names).items():
        spare, kept = sorted(pair, key=lambda node: (graph.degrees[node], -node))
        if types[spare] and types[kept] and not {*types[spare]} & {*types[kept]}:
            continue
        mine, theirs = (_ends(graph, node) for node in (spare, kept))
        if not mine or any(kept in ends for ends in mine.values()):
            continue
        odds += _DESCRIBED_APART * bool(told[spare] and told[kept] and told[spare] != told[kept])
        agreement, shared, met, comparable = 0.0, [], 0, 0
        for step in sorted(mine.keys() & theirs.keys()):
            both = sorted(mine[step] & theirs[step])
            met, comparable = met + len(both), comparable + min(len(mine[step]), len(theirs[step]))
            odds += _AT_ODDS * (single[step] and not both)
            if both:
                rarest = min(both, key=lambda end: sizes[graph.fan(end, step ^ 1)])
                rarity = log(len(graph.fans_of(step)) / (sizes[graph.fan(rarest, step ^ 1)] - 1))
                agreement += min(rarity, _SHARED)
                shared.append(as_fact(spare, step, rarest))
        odds += _APART * (comparable - met) / (comparable + _DOUBT)
        if (odds := odds + min(agreement, _ALL_SHARED)) > 0:
            found.append(Duplicate(spare, kept, float(expit(odds)), shared[:_SHOWN]))
    return sorted(found, key=lambda each: (-each.probability, each.spare, each.kept))


def _alike(graph: Numbered, names: pl.DataFrame) -> dict[tuple[int, int], float]:
    """Give the pairs of entities whose names are alike, with what that says."""
    own, bearers = names.filter(pl.col("role").is_in(["label", "alias"])), defaultdict(set)
    spelled: dict[str, list[str]] = {}
    for name, node in zip(own["name"], graph.numbers(own["key"].to_list()).tolist(), strict=True):
        if node >= 0 and (words := words_of(name)):
            # "Lee, Ana" is "Ana Lee", but "Lee Ana" may be another.
            last, _, first = name.partition(",")
            key = key_of(words := words_of(f"{first} {last}") if first else words)
            bearers[key].add(node)
            spelled[key] = [word for word in words if is_numeral(word)]
    for key in [key for key, nodes in bearers.items() if len(nodes) > _CROWD]:
        del bearers[key]
    near = ((a, b) for a, b in _neighbours([*bearers]) if spelled[a] == spelled[b])
    odds = {
        (min(one, other), max(one, other)): _SIMILAR
        for a, b in near
        for one in bearers[a]
        for other in bearers[b] - {one}
    }
    for one, other in (
        pair for nodes in bearers.values() for pair in combinations(sorted(nodes), 2)
    ):
        labels = [graph.labels[node] for node in (one, other)]
        is_respelled = labels[0] != labels[1] and sorted(words_of(labels[0])) == sorted(
            words_of(labels[1])
        )
        odds[one, other] = _RESPELLED if is_respelled else _SAME
    return odds


def _neighbours(keys: list[str]) -> Iterator[tuple[str, str]]:
    for ordered in (sorted(keys), sorted(keys, key=lambda key: key[::-1])):
        for gap in range(1, _WINDOW + 1):
            pairs = zip(ordered, ordered[gap:], strict=False)
            yield from (
                pair
                for pair in pairs
                if len(pair[0]) >= _LONG and OSA.distance(*pair, score_cutoff=1) == 1
            )


def _ends(graph: Numbered, node: int) -> dict[int, set[int]]:
    steps = graph.edges.steps[graph.edges.fans[node] : graph.edges.fans[node + 1]].tolist()
    return {step: {*graph.ends(node, step).tolist()} for step in steps}
