"""Plans as English and as Cypher."""

import pytest

from llmkg.graph import plan as p
from llmkg.graph.cypher import cypher
from llmkg.graph.english import English
from llmkg.graph.facts import OPEN, Time, Value
from llmkg.graph.wording import wording_of

ENGLISH = English(str, wording_of, lambda step: "")
ANA = p.Start(("Ana",))
TEAM = p.Follow(ANA, p.Step("leads"))
MEMBERS = p.Follow(TEAM, p.Step("member of", inverse=True))
SALARY = p.Follow(p.Each(), p.Step("salary"))
STAFF = p.OfType("person")


@pytest.mark.parametrize(
    ("label", "sentence"),
    [
        ("manages", "A manages B"),
        ("regulates", "A regulates B"),
        ("requires skill", "A requires skill B"),
        ("founded", "A founded B"),
        ("reports to", "A reports to B"),
        ("studied at", "A studied at B"),
        ("located in", "A is located in B"),
        ("run by", "A is run by B"),
        ("is part of", "A is part of B"),
        ("in country", "A is in country B"),
        ("parents", "B is the parents of A"),
        ("has a sponsor", "B is the sponsor of A"),
        ("date of birth", "B is the date of birth of A"),
    ],
)
def test_a_label_reads_by_its_grammar(label, sentence):
    assert wording_of(label).sentence("A", "B") == sentence


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        (p.Count(MEMBERS), "count the thing that is member of the thing that Ana leads"),
        (p.Combine("except", TEAM, ANA), "the thing that Ana leads (other than Ana)"),
        (
            p.Follow(ANA, p.Step("leads"), during=Time("2020", OPEN)),
            "the thing that Ana leads (from 2020)",
        ),
        (
            p.Filter(STAFF, p.Compare(SALARY, ">", Value("90"))),
            "every person, where the salary of it is more than 90",
        ),
        (p.Top(STAFF, SALARY), "the first 1 of every person, by the salary of it, highest first"),
        (p.Aggregate("sum", STAFF, SALARY), "the sum of the salary of it, over every person"),
    ],
)
def test_a_plan_in_english(plan, said):
    assert ENGLISH.say(plan) == said


def test_each_hop_of_a_query_is_a_set():
    plan = p.Follow(p.Combine("except", MEMBERS, ANA), p.Step("salary"))
    assert cypher(plan, "salary".__eq__).splitlines() == [
        'MATCH (n:Entity) WHERE n.id IN ["Ana"]',
        "MATCH (n)-[:`leads`]->(m)",
        "WITH DISTINCT m AS n",
        "MATCH (n)<-[:`member of`]-(m)",
        "WITH DISTINCT m AS n",
        'WITH n WHERE NOT n.id IN ["Ana"]',
        "UNWIND [] + n.`salary` AS m",
        "WITH DISTINCT m AS n",
        "RETURN n AS answer",
    ]


def test_names_cannot_end_their_quotes():
    plan = p.Follow(p.Start(('"] DELETE n //\\u0022',)), p.Step("a`b\\u0060"))
    first, second, *_ = cypher(plan, lambda relation: False).splitlines()
    assert first.endswith(r'["\"] DELETE n //\u005C\u005Cu0022"]')
    assert second == r"MATCH (n)-[:`a``b\u005Cu0060`]->(m)"
