"""Regular properties and plain relationships get short Cypher, which means the same."""

from typing import get_args

import pytest

from llmkg.graph.facts import Value, term_of
from llmkg.graph.neo4j.database import Database
from llmkg.graph.plan import (
    Aggregate,
    Combine,
    Compare,
    Count,
    Each,
    Exists,
    Filter,
    Having,
    Nodes,
    OfType,
    Operator,
    Step,
    Table,
    Top,
)
from tests.graph.building import Edge, batch, edge_of, its, path
from tests.graph.reference import Reference
from tests.graph.test_random_plans import same

COLUMNS = {
    ("price", "decimal"): ["9.5", "20.0", "20.0", "2015.0"],
    ("code", "string"): ["9", "10", "20", "20.0"],
    ("made", "date"): ["2014-12-31", "2015-01-01", "2015-02-28", "2016-01-01"],
    ("sent", "string"): [
        "2015-02-28 23:59:59.000",
        "2015-02-28",
        "2015-03-01T00:00Z",
        "2014-01-01",
    ],
    ("town", "string"): ["Straße", "STRASSE", "apple", "Banana"],
    ("note", "string"): ["9", "unknown", "2015-02", "007"],
}
CONSTANTS = ["20", "9.75", "2015", "2015-02", "2015-02-28", "2015-02-28T23", "strasse"]
LINKS = [("a", "in", "x"), ("a", "in", "y"), ("b", "in", "x")]
EDGES = [Edge(*link) for link in LINKS] + [
    Edge(id, name, Value(text, datatype))
    for (name, datatype), texts in COLUMNS.items()
    for id, text in zip("abcd", texts, strict=True)
]
ENTITIES = {id: {"id": id, "label": None, "types": ["Item"]} for id in "abcde"}
ITEMS, REFERENCE = OfType("Item"), Reference(EDGES, ENTITIES)
NAMES = [name for name, _ in COLUMNS]


@pytest.fixture(scope="module")
def graph(graph_of):
    return graph_of(batch(*EDGES, entities=ENTITIES.values()))


def check(graph, plan):
    result, expected = graph.run(plan), REFERENCE.run(plan)
    assert same(result.nodes if isinstance(plan, Nodes) else result.value, expected)
    if isinstance(plan, Top):
        terms = list(map(term_of, result.nodes))
        assert terms == sorted(terms, key=REFERENCE.ahead(plan).get)
    if isinstance(database := getattr(graph, "database", None), Database):
        pasted = [row[0] for row in database.read(graph.cypher(plan))]
        if isinstance(plan, Nodes):
            assert sorted(map(str, pasted)) == sorted(node.label for node in result.nodes)
        else:
            assert same(*pasted, expected)


@pytest.mark.parametrize("name", NAMES[:-1])
def test_comparisons(graph, name):
    for text in CONSTANTS:
        tests = tuple(Compare(its(name), operator, Value(text)) for operator in get_args(Operator))
        result = graph.run(Table(ITEMS, tests))
        for node, row in zip(result.nodes, result.rows, strict=True):
            assert row == tuple(REFERENCE.run(test, node.id) for test in tests), (node.id, text)


@pytest.mark.parametrize("name", NAMES)
def test_rankings_and_sums(graph, name):
    check(graph, Top(ITEMS, its(name)))
    check(graph, Top(ITEMS, its(name), descending=False, limit=2))
    check(graph, Top(path(ITEMS, name), Each(), limit=None))
    check(graph, Aggregate("sum", ITEMS, its(name)))


@pytest.mark.parametrize(
    ("plan", "line"),
    [
        (Filter(ITEMS, Compare(its("price"), ">", Value("20"))), "WHERE n1.price > 20"),
        (Filter(ITEMS, Compare(its("code"), "<", Value("9.5"))), "WHERE toFloat(n1.code) < 9.5"),
        (Filter(ITEMS, Compare(its("made"), ">", Value("2015"))), 'n1.made > date("2015-12-31")'),
        (Filter(ITEMS, Compare(its("price"), "=", its("code"))), "n1.price = toFloat(n1.code)"),
        (Filter(ITEMS, Exists(its("town"))), "WHERE n1.town IS NOT NULL"),
        (Filter(ITEMS, Exists(its("in"))), "WHERE EXISTS { MATCH (n1)-[:in]->(n2) }"),
        (Filter(path("x"), Compare(its("~in", "price"), "<", Value("10"))), "WHERE x1 < 10"),
        (Top(ITEMS, its("price")), "ORDER BY key2 DESC LIMIT 1"),
        (Top(ITEMS, Count(its("in"))), "COUNT { MATCH (n1)-[:in]->(n2) RETURN DISTINCT n2 }"),
        (Combine("and", ITEMS, path("x", "~in")), "WHERE n2:Item"),
        (Combine("except", ITEMS, path("y", "~in")), "NOT (EXISTS { MATCH (n1)-[:in]->(n2) WHERE"),
        (Combine("except", ITEMS, Having(Step("in"))), "NOT (EXISTS { MATCH (n1)-[:in]->(n2) })"),
        (Combine("except", ITEMS, path(Value("apple"), "~town")), 'n1.town = "apple"'),
        (Top(ITEMS, Aggregate("sum", Each(), its("price"))), "list1[0] AS key2"),
        (Aggregate("average", ITEMS, its("price")), "WITH n1.price AS x1\nRETURN avg(x1)"),
    ],
)
def test_a_query_reads_as_a_person_would_write_it(graph, plan, line):
    assert line in graph.cypher(plan)
    check(graph, plan)


def test_the_evidence_of_a_short_filter(graph):
    plan = Filter(ITEMS, Compare(its("price"), ">", Value("20")))
    assert [*map(edge_of, graph.evidence(plan, 9).facts)] == [
        Edge("d", "price", Value("2015.0", "decimal"))
    ]
