import numpy as np

from llmkg.graph.plan import Step
from llmkg.progress import silent
from llmkg.rules.mining import Miner
from llmkg.rules.proposing import Wish, propose
from llmkg.rules.rule import Rule
from llmkg.rules.scoring import Scorer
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
    measures = propose(Miner(numbered(FACTS), EFFORT), Wish(3, 0.5), silent).rules[TAXED]
    assert (measures.support, measures.body_size, measures.pca_confidence) == (199, 200, 1)


def test_a_rule_fires_both_ways_with_the_facts_that_meet_it():
    book = book_of(FACTS)
    graph, step = book.graph, book.graph.step(TAXED.head)
    person, land = graph.numbers(["p0", "land0"])[:, None]
    for source, way, target in ((person, step, land), (land, step ^ 1, person)):
        [fired] = book.firing(way, source, target, 5)
        [path] = [firing.facts for firing in fired if firing.rule == TAXED]
        assert [graph.labels[head] for head, _, _ in path] == ["p0", "firm0", "town0"]


def test_a_rejected_rule_stops_firing():
    def fired(rejected):
        book = book_of(FACTS, rejected)
        person, land = book.graph.numbers(["p0", "land0"])[:, None]
        [own] = book.firing(book.graph.step(TAXED.head), person, land, 50)
        return {firing.rule for firing in own}

    constant = Rule(TAXED.head, (Step("works for"),), "land0", "firm0")
    assert fired([]) - fired([TAXED, constant]) == {TAXED, constant}


def test_past_its_deadline_mining_still_gives_short_rules():
    graph = numbered([*FACTS, *(f"firm{n % 20}|employs|p{n}" for n in PEOPLE)])
    bodies = np.concatenate([own.bodies for own in Miner(graph, EFFORT, 0).mine().values()])
    assert len(bodies)
    assert (bodies[:, 1] < 0).all()
    found = propose(Miner(graph, EFFORT, 0), Wish(3, 0.5), silent)
    assert not found.finished
    assert found.rules[Rule(Step("employs"), (Step("works for", True),))].support == 200


def test_a_node_that_already_has_its_one_value_ranks_below_one_that_lacks_it():
    facts = [
        f"p{n}|{relation}|town{n % 2}" for n in range(40) for relation in ("works in", "born in")
    ]
    book = book_of([*facts, "Ada|works in|town0", "Bo|works in|town0", "Bo|born in|town1"])
    town, ada, bo = book.graph.numbers(["town0", "Ada", "Bo"])
    scorer, step = Scorer(book), book.graph.step(Step("born in", True))
    [scores], [bests] = scorer(step, np.array([town]))
    assert scores[ada] > scores[bo] > 0
    assert bests[ada] == bests[bo]
    assert (scorer(step, np.array([town]))[0] == scores).all()
