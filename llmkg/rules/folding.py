"""Fold away the rules that say little which better ones have not said."""

import time
from collections.abc import Mapping

import numpy as np

from llmkg.compiled import in_threads
from llmkg.graph.numbered import Numbered
from llmkg.rules.counting import pairs_of
from llmkg.rules.rule import Measures, Rule

_SAID = 0.9  # The share of a rule's pairs that better rules give, at which it is folded.
_SURER, _DOUBT = 0.1, 10  # A rule that is so much surer than another is news, despite some doubt.
_LARGEST = 200_000  # Pairs of a rule that is compared.
_COMPARED = 200  # Rules of a relation.


def folded(graph: Numbered, rules: Mapping[Rule, Measures], deadline: float) -> dict[Rule, Rule]:
    """Map each redundant rule to the one that gives most of its pairs. Rules come best first."""
    groups: dict[str, list[Rule]] = {}
    for rule, measures in rules.items():
        if 0 < measures.body_size <= _LARGEST:
            groups.setdefault(rule.head.relation, []).append(rule)

    def within(group: list[Rule]) -> dict[Rule, Rule]:
        said, speakers, found = np.full(1, -1), np.zeros(1, np.intp), {}
        trust = np.array([rules[rule].pca_confidence for rule in group])
        for number, rule in enumerate(group[:_COMPARED]):
            if time.monotonic() > deadline:
                break
            heads, _, tails = pairs_of(graph, rule).facts.T
            keys = np.sort(heads * np.int64(len(graph)) + tails)
            places = said.searchsorted(keys, "right")
            old = said[places - 1] == keys
            own, by = rules[rule], speakers[places[old] - 1]
            by = by[trust[by] + _SURER >= own.support / (own.pca_body_size + _DOUBT)]
            if len(by) >= _SAID * len(keys) and not rule.name:
                found[rule] = group[np.bincount(by).argmax()]
            else:
                said = np.insert(said, places[~old], keys[~old])
                speakers = np.insert(speakers, places[~old], number)
        return found

    return {rule: into for own in in_threads(within, groups.values()) for rule, into in own.items()}
