from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings

from llmkg.graph.numbered import both_ways
from llmkg.graph.plan import Step
from llmkg.progress import silent
from llmkg.rules import constants, walking
from llmkg.rules.book import chain_rule, constant_rule
from llmkg.rules.counting import measured, pairs_of
from llmkg.rules.mining import Miner
from llmkg.rules.paths import grounding, joining
from llmkg.rules.proposing import Wish, propose
from llmkg.rules.rule import Measures, Rule
from tests.rules.graphs import EFFORT, FACTS, bodies, numbered, pairs, paths

quickly = settings(max_examples=40, deadline=None, derandomize=True)
NO_VETOES = np.empty(0, np.int64)


def padded(body):
    return [*body, -1, -1][:3]


def tally_of(confidences):
    return [*[*sorted(confidences, reverse=True), 0, 0, 0][:3], sum(confidences)]


@quickly
@given(FACTS)
def test_a_chains_measures_equal_a_count_by_brute_force(facts):
    graph = numbered(facts)
    own = {(h, t) for h, r, t in graph.facts.tolist() if r == 0}
    heads, tails = map(set, zip(*own, strict=True))
    rules = {chain_rule(graph, 0, body): body for body in bodies(graph)}
    for rule, measures in measured(graph, rules).items():
        joined = pairs(graph, rules[rule])
        known = [x in heads if len(heads) >= len(tails) else y in tails for x, y in joined]
        assert measures == Measures(len(joined & own), len(joined), sum(known), len(own))
        assert {(h, t) for h, _, t in pairs_of(graph, rule).facts.tolist()} == joined


@quickly
@given(FACTS)
def test_the_census_has_every_short_chain_with_any_support(facts):
    graph = numbered(facts)
    short = [body for body in bodies(graph) if len(body) < 3]
    rules = [chain_rule(graph, 2 * r, b) for r in range(len(graph.relations)) for b in short]
    wanted = {
        r: own for r, own in measured(graph, rules).items() if own.support and r.body != (r.head,)
    }
    found = propose(Miner(graph, EFFORT), Wish(1, 0, 2, every=True), silent).rules
    assert {
        r: own for r, own in found.items() if isinstance(r, Rule) and r.constant is None
    } == wanted


def test_counts_add_up_over_many_blocks_of_sources():
    random = np.random.default_rng(0)
    graph = numbered(
        [(f"n{h}", f"r{r % 2}", f"n{t}") for h, r, t in random.integers(150, size=(900, 3))]
    )
    held = {(h, t) for h, r, t in graph.facts.tolist() if r == 0}
    found = propose(Miner(graph, EFFORT), Wish(1, 0, 3, every=True), silent).rules
    chains = {
        r: own
        for r, own in found.items()
        if r.steps[0] == Step("r0") and r.name is None and r.constant is None
    }
    assert {len(rule.body) for rule in chains} >= {2, 3}
    for rule, own in chains.items():
        joined = pairs(graph, [*map(graph.step, rule.body)])
        assert (own.support, own.body_size) == (len(joined & held), len(joined))
        assert own == measured(graph, [rule])[rule]


@quickly
@given(FACTS)
def test_a_body_of_any_length_may_end_at_a_constant_or_anywhere(facts):
    graph, (constant, end) = numbered(facts), (0, len({*facts[0][::2]}) - 1)
    for body, fixed in product(bodies(graph), (True, False)):
        meeting = {x for x, y in pairs(graph, body) if y == end or not fixed} - {constant}
        terms = graph.term(constant), graph.term(end) if fixed else None
        [own] = measured(
            graph, [Rule(graph.named(0), tuple(map(graph.named, body)), *terms)]
        ).values()
        assert own.body_size == len(meeting)
        assert own.support == sum(constant in graph.ends(x, 0) for x in meeting)
        assert own.pca_body_size == sum(len(graph.ends(x, 0)) > 0 for x in meeting)


@quickly
@given(FACTS)
def test_chains_vote_once_for_each_pair_that_they_join(facts):
    graph = numbered(facts)
    every, sources = bodies(graph), np.arange(len(graph), dtype=np.int32)
    confidences = np.random.default_rng(0).random(len(every), np.float32)
    tally = walking.tally_of(len(graph), len(graph))
    walking.apply(
        graph.edges, np.array([*map(padded, every)], np.int32), confidences, sources, tally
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
    edges = (graph := numbered(facts)).edges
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
        [measures] = measured(graph, [constant_rule(graph, body, head)]).values()
        assert (measures.support, measures.body_size) == (len(right), len(counted))
        assert measures.pca_body_size == len(counted & having)
        for x in counted - right if right else ():
            forwards[x, constant].append(
                len(right) / (len(meeting & having - {x}) + constants.DOUBT)
            )
            backwards[constant, x].append(len(right) / (graph.fan_sizes[body] + constants.DOUBT))
    nodes = np.arange(len(graph), dtype=np.int32)
    peers, answers = (walking.tally_of(len(graph), len(graph)) for _ in range(2))
    constants.from_peers(edges, 0, nodes, NO_VETOES, peers, 1.0)
    constants.from_answers(edges, 1, nodes, NO_VETOES, answers)
    for x, y in product(nodes.tolist(), repeat=2):
        if (x, 0, y) not in rows and x != y:
            assert peers[x, y] == pytest.approx(tally_of(forwards[x, y]))
            assert answers[y, x] == pytest.approx(tally_of(backwards[y, x]))


def test_confidence_counts_pairs_and_pca_forgives_a_subject_with_no_value():
    facts = [f"{name}|works in|Oslo" for name in "ABCD"]
    facts += ["A|lives in|Oslo", "B|lives in|Oslo", "C|lives in|Bern"]
    rule = Rule(Step("lives in"), (Step("works in"),))
    measures = measured(numbered(facts), [rule])[rule]
    assert (measures.support, measures.confidence, measures.pca_confidence) == (2, 1 / 2, 2 / 3)


def test_a_variable_is_never_bound_to_anothers_node():
    born = Step("born in")
    rule = Rule(Step("near"), (born.reversed(), born, Step("near")))
    graph = numbered(["Ana|born in|Lyon", "Bo|born in|Lyon", "Lyon|near|Vienne"])
    assert measured(graph, [rule])[rule].body_size == 0
