"""Plans as English and as Cypher."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmkg.graph import plan as p
from llmkg.graph.cypher.layout import Home, Layout, Property, RelationshipType
from llmkg.graph.cypher.pasting import cypher
from llmkg.graph.cypher.syntax import identifier, literal
from llmkg.graph.cypher.values import held_as, value_of
from llmkg.graph.english import English
from llmkg.graph.facts import OPEN, Time, Value
from llmkg.graph.wording import wording_of
from tests.graph.building import path
from tests.graph.strategies import seeded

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
        ("tests", "A tests B"),
        ("headquartered in", "A is headquartered in B"),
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
        (p.Count(MEMBERS), "the count of the thing that is member of the thing that Ana leads"),
        (p.Combine("except", TEAM, ANA), "the thing that Ana leads (other than Ana)"),
        (
            p.Follow(ANA, p.Step("leads"), during=Time("2020", OPEN)),
            "the thing that Ana leads (from 2020)",
        ),
        (
            p.Filter(STAFF, p.Compare(SALARY, ">", Value("90"))),
            "any person, where its salary is more than 90",
        ),
        (p.Exists(TEAM), "whether there is some thing that Ana leads"),
        (p.Top(STAFF, SALARY), "[any person], the highest by its salary"),
        (p.Aggregate("sum", STAFF, SALARY), "the sum of its salary, over any person"),
    ],
)
def test_a_plan_in_english(plan, said):
    assert ENGLISH.say(plan) == said


def test_each_hop_of_a_query_is_a_set():
    people = Home("Person", ("name",), ("name",), properties={"salary": Property()})
    layout = Layout((people,), dict.fromkeys(["leads", "member of"], RelationshipType(1)))
    others = p.Combine("except", path("Person:Ana", "leads", "~member of"), path("Person:Ana"))
    assert cypher(path(others, "salary"), layout).splitlines() == [
        'MATCH (n1) WHERE n1:Person AND n1.name = "Ana"',
        "MATCH (n1)-[:leads]->(n2)",
        "WITH DISTINCT n2",
        "MATCH (n2)<-[:`member of`]-(n3)",
        "WITH DISTINCT n3",
        'WITH * WHERE NOT (n3:Person AND n3.name = "Ana")',
        "UNWIND [] + n3.salary AS n4",
        "WITH DISTINCT n4",
        "RETURN n4 AS answer",
    ]


def test_names_cannot_end_their_quotes():
    assert literal('"] DELETE n //\\u0022') == r'"\"] DELETE n //\u005C\u005Cu0022"'
    assert identifier("a`b\\u0060") == r"`a``b\u005Cu0060`"


@seeded(200)
@given(
    st.builds(
        Value,
        st.text("0123456789.-+:eETZPD", max_size=12)
        | st.sampled_from(["true", "nan", "2024-02-30"]),
        st.sampled_from(["string", "integer", "decimal", "double", "boolean", "date", "duration"]),
        st.sampled_from(["", "", "en"]),
    )
)
def test_a_value_is_held_without_loss(value):
    assert value_of(held_as(value)) == value
