"""Findings in a database, and their fixes."""

import pytest

import llmkg
from llmkg.errors import InputError
from llmkg.graph.facts import Entity, Fact, Value, fact_json
from llmkg.review.queue import Item
from tests.checking import staff
from tests.checking.test_auditing import accept_all
from tests.review.firms import content

pytestmark = pytest.mark.live


def everything(database):
    query = (
        "MATCH (n) OPTIONAL MATCH (n)-[r]->(m) RETURN type(r), m.name, properties(n), properties(r)"
    )
    return sorted(
        repr([*row[:2], *(sorted((own or {}).items()) for own in row[2:])])
        for row in database.run(query)
    )


def accepted(graph, head, relation, tail, correction=None):
    def written(tail):
        return fact_json(
            Fact(
                Entity(head, head), relation, Entity(tail, tail) if isinstance(tail, str) else tail
            )
        )

    fix = {"action": "replace", "fact": written(correction)} if correction else {"action": "remove"}
    graph.review.propose(
        [Item(relation, "error", "", 1, {"fact": written(tail), "correction": fix})]
    )
    return graph.review.accept(relation)[0].id


def test_a_loaded_database_is_audited_fixed_and_restored_as_a_store_is(database, tmp_path):
    (preset := tmp_path / "counting.toml").write_text(staff.PRESET)
    path = staff.write(tmp_path / "staff.jsonl", errors=True)
    llmkg.load(path, database.url)
    llmkg.load(path, tmp_path / "store")
    store = llmkg.open(tmp_path / "store", preset=preset)
    with llmkg.open(database.url, workspace=tmp_path / "workspace", preset=preset) as graph:
        before = content(graph)
        assert graph.audit().findings == store.audit().findings
        for own in (graph, store):
            accept_all(own)
            own.fix(write=True)
        assert graph.info().facts == store.info().facts == len(before) - 2
        assert graph.check("Björn Novak", "plays", "chess").known
        assert graph.undo_apply()[1:] == store.undo_apply()[1:] == (3, 5)
        assert content(graph) == before


def test_a_databases_own_relationships_and_properties_come_back_exactly(database, tmp_path):
    database.script(
        "CREATE (a:Person {name: 'Ana', age: 340, tags: ['x', 'y']}), (f:Film {name: 'Up'}), "
        "(:Film {name: 'Jaws'}), (a)-[:MET {at: datetime('2020-01-01T10:00[Europe/Oslo]')}]->(f), "
        "(a)-[:IN {roles: ['Bo'], since: date('2009-05-01'), share: 0.5}]->(f), (a)-[:IN]->(f), "
        "(a)-[:IN]->(f)"
    )
    before = everything(database)
    with llmkg.open(database.url, workspace=tmp_path) as graph:
        ids = [
            accepted(graph, "Person:Ana", "IN", "Film:Up", "Film:Jaws"),
            accepted(graph, "Person:Ana", "age", Value("340", "integer"), Value("34", "integer")),
            accepted(graph, "Person:Ana", "tags", Value("x")),
        ]
        accepted(graph, "Person:Ana", "MET", "Film:Up")
        with pytest.raises(InputError, match="MET of Person:Ana could not be restored exactly"):
            graph.fix(write=True)
        assert everything(database) == before
        assert [*graph.fix(*ids, write=True).left_out] == ["age"]
        assert database.run("MATCH (a)-[:IN]->(f) RETURN a.age, a.tags, f.name") == [
            (None, ["y"], "Jaws")
        ]
        assert graph.undo_apply()[1:] == (1, 5)
    assert everything(database) == before
