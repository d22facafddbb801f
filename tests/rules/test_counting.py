from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings

from llmkg.graph.numbered import both_ways
from llmkg.graph.plan import Step
from llmkg.rules import constants, walking
from llmkg.rules.paths import grounding, joining
from llmkg.rules.rule import Measures, Rule
from tests.rules.graphs import FACTS, bodies, book_of, numbered, pairs, paths

quickly = settings(max_examples=40, deadline=None, derandomize=True)
NO_VETOES = np.empty(0, np.int64)


def padded(body):
    return [*body, -1, -1][:3]


def tally_of(confidences):
    return [*[*sorted(confidences, reverse=True), 0, 0, 0][:3], sum(confidences)]


@quickly
@given(FACTS)
def test_a_chains_measures_equal_a_count_by_brute_force(facts):
    book = book_of(facts)
    graph, own = book.graph, {(h, t) for h, r, t in book.graph.facts.tolist() if r == 0}
    heads, tails = map(set, zip(*own, strict=True))
    rules = {book.chain_rule(0, np.array(body)): body for body in bodies(graph)}
    for rule, measures in book.measured([*rules]).items():
        joined = pairs(graph, rules[rule])
        known = [x in heads if len(heads) >= len(tails) else y in tails for x, y in joined]
        assert measures == Measures(len(joined & own), len(joined), sum(known), len(own))


@quickly
@given(FACTS)
def test_chains_vote_once_for_each_pair_that_they_join(facts):
    graph = numbered(facts)
    every, sources = bodies(graph), np.arange(len(graph), dtype=np.int32)
    confidences = np.random.default_rng(0).random(len(every), np.float32)
    tally = walking.apply(
        graph.edges, np.array([*map(padded, every)], np.int32), confidences, sources
    )
    votes = defaultdict(list)
    for body, confidence in zip(every, confidences, strict=True):
        for pair in pairs(graph, body):
            votes[pair].append(confidence)
    for pair in product(range(len(graph)), repeat=2):
        assert tally[pair] == pytest.approx(tally_of(votes[pair]), rel=1e-4)


@quickly
@given(FACTS)
def test_every_body_between_two_nodes_is_found_with_a_path(facts):
    graph = numbered(facts)
    asked = [(x, y) for x, y in product(range(len(graph)), repeat=2) if x != y]
    sources, targets = np.array(asked, np.int32).reshape(-1, 2).T.copy()
    found, bits = joining(graph.edges, sources, targets, 3)
    joined = {
        (*body, *pair)
        for body, word in zip(found.tolist(), bits.tolist(), strict=True)
        for place, pair in enumerate(asked)
        if word >> place & 1
    }
    assert joined == {(*padded(b), *pair) for b in bodies(graph) for pair in pairs(graph, b)}
    for *body, source, target in sorted(joined)[::7]:
        path = tuple(grounding(graph.edges, np.array(body, np.int32), source, target))
        assert (path[0], path[-1]) == (source, target)
        assert path in paths(graph, [step for step in body if step >= 0])


@quickly
@given(FACTS)
def test_rules_with_constants_count_as_by_brute_force(facts):
    book = book_of(facts)
    graph, edges = book.graph, book.graph.edges
    rows = {*map(tuple, both_ways(graph.facts).tolist())}
    having, forwards, backwards = (
        {x for x, step, _ in rows if step == 0},
        *(defaultdict(list) for _ in range(2)),
    )
    for body, head in product(range(len(edges.steps)), graph.fans_of(1).tolist()):
        end, constant = edges.owners[[body, head]].tolist()
        meeting = {x for x, s, y in rows if (s, y) == (edges.steps[body] ^ 1, end) and x != end}
        counted = meeting - {constant}
        right = {x for x in counted if (x, 0, constant) in rows}
        [measures] = book.measured([book.constant_rule(body, head)]).values()
        assert (measures.support, measures.body_size) == (len(right), len(counted))
        assert measures.pca_body_size == len(counted & having)
        for x in counted - right if right else ():
            forwards[x, constant].append(
                len(right) / (len(meeting & having - {x}) + constants.DOUBT)
            )
            backwards[constant, x].append(len(right) / (graph.fan_sizes[body] + constants.DOUBT))
    nodes = np.arange(len(graph), dtype=np.int32)
    peers = constants.from_peers(edges, 0, nodes, NO_VETOES)
    answers = constants.from_answers(edges, 1, nodes, NO_VETOES)
    for x, y in product(nodes.tolist(), repeat=2):
        if (x, 0, y) not in rows and x != y:
            assert peers[x, y] == pytest.approx(tally_of(forwards[x, y]))
            assert answers[y, x] == pytest.approx(tally_of(backwards[y, x]))


def test_confidence_counts_pairs_and_pca_forgives_a_subject_with_no_value():
    facts = [f"{name}|works in|Oslo" for name in "ABCD"]
    facts += ["A|lives in|Oslo", "B|lives in|Oslo", "C|lives in|Bern"]
    rule = Rule(Step("lives in"), (Step("works in"),))
    measures = book_of(facts).measured([rule])[rule]
    assert (measures.support, measures.confidence, measures.pca_confidence) == (2, 1 / 2, 2 / 3)


def test_a_variable_is_never_bound_to_anothers_node():
    born = Step("born in")
    rule = Rule(Step("near"), (born.reversed(), born, Step("near")))
    book = book_of(["Ana|born in|Lyon", "Bo|born in|Lyon", "Lyon|near|Vienne"])
    assert book.measured([rule])[rule].body_size == 0
