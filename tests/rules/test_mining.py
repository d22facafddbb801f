import numpy as np
import pytest

from llmkg.graph.facts import Value
from llmkg.graph.plan import Step
from llmkg.rules.mining import Miner
from llmkg.rules.proposing import propose
from llmkg.rules.rule import Rule
from tests.rules.graphs import EFFORT, book_of, numbered

PEOPLE = range(200)  # More than one block of sources.
FACTS = [
    *(f"p{n}|works for|firm{n % 20}" for n in PEOPLE),
    *(f"firm{n}|based in|town{n % 10}" for n in range(20)),
    *(f"town{n}|part of|land{n % 5}" for n in range(10)),
    *(f"p{n}|taxed in|land{n % 5}" for n in PEOPLE if n),
]
TAXED = Rule(Step("taxed in"), (Step("works for"), Step("based in"), Step("part of")))


def test_a_planted_rule_is_found_and_counted_exactly():
    measures = propose(book_of(FACTS), 3, 0.5)[TAXED]
    assert (measures.support, measures.body_size, measures.pca_confidence) == (199, 200, 1)


def test_a_rule_fires_both_ways_with_the_facts_that_meet_it():
    book = book_of(FACTS)
    graph, step = book.graph, book.graph.step(TAXED.head)
    person, land = graph.numbers(["p0", "land0"])[:, None]
    for source, way, target in ((person, step, land), (land, step ^ 1, person)):
        [fired] = book.firing(int(source[0]), way, target, 5)
        [path] = [firing.facts for firing in fired if firing.rule == TAXED]
        assert [graph.labels[head] for head, _, _ in path] == ["p0", "firm0", "town0"]


def test_a_rejected_rule_stops_firing():
    def fired(rejected):
        book = book_of(FACTS, rejected)
        person, land = book.graph.numbers(["p0", "land0"])[:, None]
        [own] = book.firing(int(person[0]), book.graph.step(TAXED.head), land, 50)
        return {firing.rule for firing in own}

    constant = Rule(TAXED.head, (Step("works for"),), "land0", "firm0")
    assert fired([]) - fired([TAXED, constant]) == {TAXED, constant}


def test_past_its_deadline_mining_still_gives_short_rules():
    graph = numbered([*FACTS, *(f"firm{n % 20}|employs|p{n}" for n in PEOPLE)])
    bodies = np.concatenate([own.bodies for own in Miner(graph, EFFORT, 0).mine().values()])
    assert len(bodies)
    assert (bodies[:, 1] < 0).all()


@pytest.mark.parametrize("constant", ["Lyon, France", "Up (film)", "X", Value("7", "integer")])
def test_a_rule_survives_json_with_its_id(constant):
    rule = Rule(Step("a", True), (Step("b"),), constant, "X")
    assert Rule.from_json(rule.to_json()) == rule
    assert len({rule.id, Rule(rule.head, rule.body, "other", "X").id, TAXED.id}) == 3
