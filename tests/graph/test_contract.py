"""What every `Graph` promises."""

import polars as pl
import pytest

from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import OPEN, Entity, Fact, Relation, Time, Value
from llmkg.graph.plan import (
    Aggregate,
    Combine,
    Compare,
    Count,
    Each,
    Exists,
    Filter,
    Having,
    OfType,
    OnEdges,
    Start,
    Step,
    Table,
    Top,
)
from llmkg.graph.protocol import Counts, Evidence, Result
from tests.graph.building import Edge, batch, edge_of, ids, its, path

JOSE = Entity("p1", "José Núñez", ("Pepe",), ("Person",), "A founder.", "jose.png")
SINCE = Time("2010-05", OPEN)
TERMS = (("seat", "Oslo"), ("share", Value("0.4", "decimal")))
MOTTO = Value("Allez", language="fr")


@pytest.fixture(scope="module")
def graph(graph_of):
    described = {field: getattr(JOSE, field) for field in Entity.__slots__}
    return graph_of(
        batch(
            Edge("p1", "foundedBy", "Orla_Ltd", SINCE, TERMS, 0.9, "registry"),
            ("p1", "leads", "Orla_Ltd"),
            ("Orla_Ltd", "motto", MOTTO),
            ("Zoe", "manages", "Abe"),
            ("Abe", "manages", "Kim"),
            entities=[described, {"id": "loner"}],
            relations=[{"id": "leads", "label": "heads", "description": "Is the head of."}],
        )
    )


def test_counts_leave_out_values(graph):
    assert graph.counts() == Counts(entities=6, relations=4, facts=5)


def test_relations_have_readable_labels(graph):
    assert list(graph.relations()) == [
        Relation("foundedBy", "founded by", "", 1),
        Relation("leads", "heads", "Is the head of.", 1),
        Relation("manages", "manages", "", 2),
        Relation("motto", "motto", "", 1),
    ]


def test_a_fact_keeps_all_its_parts(graph):
    orla = Entity("Orla_Ltd", "Orla Ltd")
    assert graph.sample("foundedBy", 5) == [
        Fact(JOSE, "foundedBy", orla, SINCE, 0.9, TERMS, "registry")
    ]
    assert graph.sample("unknown", 5) == graph.sample("leads", 0) == []


def test_nodes_are_looked_up_exactly(graph):
    terms = ["p1", "P1", MOTTO, Value("Allez"), "Allez", "loner"]
    assert graph.nodes(terms) == [JOSE, None, MOTTO, None, None, Entity("loner", "loner")]


def test_names(graph):
    names = graph.names()
    assert names.columns == ["name", "role", "key", "datatype", "language"]
    assert set(names.filter(pl.col("key").is_in(["p1", "Zoe", "Allez"])).rows()) == {
        ("José Núñez", "label", "p1", None, ""),
        ("Pepe", "alias", "p1", None, ""),
        ("p1", "id", "p1", None, ""),
        ("Zoe", "label", "Zoe", None, ""),
        ("Allez", "value", "Allez", "string", "fr"),
    }


def test_steps_keep_their_direction(graph):
    assert ids(graph, path("Abe", "~manages")) == ["Zoe"]
    assert ids(graph, path("Abe", "manages")) == ["Kim"]
    assert graph.next_steps([path("Abe"), path("Kim"), path("nobody"), path(MOTTO)]) == [
        [Step("manages"), Step("manages", True)],
        [Step("manages", True)],
        [],
        [Step("motto", True)],
    ]


def test_a_path_may_use_an_edge_twice(graph):
    there_and_back = path("Zoe", "manages", "~manages")
    assert ids(graph, there_and_back) == ["Zoe"]
    assert ids(graph, Combine("except", there_and_back, path("Zoe"))) == []


def test_parallel_edges_both_survive(graph):
    assert ids(graph, path("p1", "foundedBy")) == ids(graph, path("p1", "leads")) == ["Orla_Ltd"]


def test_unknown_names_give_empty_sets(graph):
    for plan in (
        path("nobody", "leads"),
        path("p1", "unknown"),
        OfType("Unknown"),
        Having(Step("unknown", True)),
    ):
        assert graph.run(plan) == Result()
        assert graph.evidence(plan, 5) == Evidence()


def test_each_needs_a_binder(graph):
    with pytest.raises(InputError, match="Each"):
        graph.run(its("leads"))


def test_an_empty_graph(graph_of):
    graph = graph_of()
    assert graph.counts() == Counts(0, 0, 0)
    assert graph.names().is_empty()
    assert graph.types() == {}
    assert graph.next_steps([path("France")]) == [[]]
    assert graph.run(Count(path("France", "capital"))).value == 0


def test_an_entity_counts_once_for_each_of_its_types(graph_of):
    types = [("Ana", ["Person", "Critic"]), ("Bo", ["Person"]), ("Bo", ["Person"]), ("Cy", [])]
    graph = graph_of(batch(entities=[{"id": id, "types": own} for id, own in types]))
    assert list(graph.types().items()) == [("Critic", 1), ("Person", 2)]


def test_names_are_not_coerced(graph_of):
    names = ["NA", "null", "nan", "007", "7", "a\nb", 'x"\\', "😀"]
    graph = graph_of(batch(*(("list", "has", name) for name in names)))
    assert sorted(ids(graph, path("list", "has"))) == sorted(names)


def test_answers_are_never_cut_and_evidence_says_when_it_is(graph_of):
    graph = graph_of(batch(*((f"p{number}", "works at", "Orla") for number in range(37))))
    staff = path("Orla", "~works at")
    assert len(ids(graph, staff)) == graph.run(Count(staff)).value == 37
    cut, whole = graph.evidence(Count(staff), 10), graph.evidence(staff, 37)
    assert [fact.head.id for fact in cut.facts] == ids(graph, staff)[:10]
    assert (cut.truncated, whole.truncated, len(whole.facts)) == (True, False, 37)
    assert len({fact.head for fact in graph.sample("works at", 5)}) == 5


def test_a_hub_does_not_hide_its_rare_relation(graph_of):
    towns = pl.select(head=pl.lit("hub"), relation=pl.lit("has"), tail=pl.int_range(200_000))
    graph = graph_of(Batch(towns.cast(pl.String)), batch(("hub", "capital", "77")))
    assert graph.next_steps([path("hub")]) == [[Step("capital"), Step("has")]]
    assert ids(graph, path("hub", "capital")) == ["77"]
    assert ids(graph, path("hub", "has", "~capital")) == ["hub"]
    assert graph.run(Count(path("hub", "has"))).value == 200_000
    assert graph.evidence(path("hub", "has"), 20).truncated


def test_better_supported_nodes_come_first_and_are_served_first(graph_of):
    edges = [("x", "r", "m"), ("x", "r", "n"), ("x", "r", "dead end")]
    graph = graph_of(batch(*edges, ("m", "s", "a"), ("m", "s", "b"), ("n", "s", "b")))
    plan = path("x", "r", "s")
    assert ids(graph, plan) == ["b", "a"]
    facts = [edge_of(fact)[:3] for fact in graph.evidence(plan, 3).facts]
    assert facts == [("x", "r", "m"), ("m", "s", "b"), ("m", "s", "a")]
    assert [fact.relation for fact in graph.evidence(plan, 9).facts] == list("rrsss")


def test_evidence_of_a_filter_shows_what_passed(graph_of):
    skills = [("Ana", "knows", "Go"), ("Ana", "knows", "SQL"), ("Bo", "knows", "Go")]
    graph = graph_of(batch(("t", "has", "Ana"), ("t", "has", "Bo"), *skills))
    plan = Filter(path("t", "has"), Compare(its("knows"), "=", Value("sql")))
    facts = [edge_of(fact)[:3] for fact in graph.evidence(plan, 9).facts]
    assert facts == [("t", "has", "Ana"), ("Ana", "knows", "SQL")]


def test_intervals(graph_of):
    graph = graph_of(
        batch(
            ("Ana", "leads", "Orla", Time("2010", "2015")),
            ("Bo", "leads", "Orla", Time("2015-09-01", OPEN)),
            ("Cy", "leads", "Orla", Time("2001", None)),
            ("Di", "leads", "Orla"),
        )
    )

    def leaders(when):
        return ids(graph, path("Orla", "~leads", during=Time(when, when)))

    assert leaders("2015") == ["Ana", "Bo"]
    assert leaders("2030-01-01") == ["Bo"]
    assert leaders("2001-06") == ["Cy"]
    assert leaders("2002") == []
    ends = graph.run(OnEdges(path("Orla", "~leads"), "end"))
    assert ends.nodes == (Value("2015", "gYear"),)


@pytest.mark.parametrize(
    ("left", "operator", "right", "expected"),
    [
        ("9", "<", "10", True),
        ("1e3", "=", "1000.0", True),
        ("007", "=", "7", False),
        ("12345678901234567890", "=", "12345678901234567891", False),
        ("unknown", ">", "10", False),
        ("unknown", "!=", "10", True),
        ("nan", "=", "NaN", True),
        ("2015-06-01", "=", "2015", True),
        ("2015-06-01", ">", "2015", False),
        ("2016-01-01", ">", "2015", True),
        ("2015-12-31", "<", "2016-01", True),
        ("2016-12-31T23:59:59", "<", "2017", True),
        ("2015-06-01T23:30:00-02:00", ">", "2015-06-02T01:00:00Z", True),
        ("2015-06-01 10:00:00.25", "=", "2015-06-01", True),
        ("-0044-03-15", "<", "0014-08-19", True),
        ("0800", "<", "1066", True),
        ("2015-02-30", "<", "2016", False),
        ("Straße", "=", "STRASSE", True),
        ("apple", "<", "Banana", True),
        ("Data Lake", "contains", "lake", True),
        ("Data Lake", "starts with", "lake", False),
        ("Data Lake", "ends with", "lake", True),
        ("Data Lake", "ends with", "data", False),
    ],
)
def test_text_compares_as_what_it_says(graph, left, operator, right, expected):
    assert graph.run(Compare(Value(left), operator, Value(right))).value is expected


def test_years_held_as_entities_compare_and_order(graph_of):
    graph = graph_of(batch(("A", "year", "999"), ("B", "year", "1994"), ("C", "year", "unknown")))
    films = Start(("A", "B", "C"))
    assert ids(graph, Filter(films, Compare(its("year"), ">", Value("1000")))) == ["B"]
    assert ids(graph, Top(films, its("year"), limit=None)) == ["B", "A", "C"]


def test_equal_amounts_all_count_and_ties_stay(graph_of):
    five = Value("5", "integer")
    graph = graph_of(batch(("A", "pay", five), ("B", "pay", five), ("C", "likes", "A")))
    people = Start(("A", "B", "C"))
    assert graph.run(Aggregate("sum", people, its("pay"))).value == 10
    assert graph.run(Aggregate("sum", path("C"), its("pay"))).value is None
    assert ids(graph, Top(people, its("pay"))) == ["A", "B"]
    table = Table(
        Top(people, Each(), limit=2), (its("pay"), Count(its("pay")), Exists(its("likes")))
    )
    assert graph.run(table).rows == (((), 0, True), ((five,), 1, False))


def test_an_absence_has_no_evidence(graph_of):
    graph = graph_of(batch(entities=[{"id": f"p{n}", "types": ["Person"]} for n in range(2000)]))
    unmanaged = Filter(OfType("Person"), Compare(Count(its("reports to")), "=", Value("0")))
    assert len(ids(graph, unmanaged)) == 2000
    assert graph.evidence(unmanaged, 5).facts == ()
