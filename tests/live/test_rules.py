"""Rules on a database, and from a served model."""

import pytest
from hypothesis import HealthCheck, given, settings

import llmkg
from llmkg.review.items import BY_A_USER
from llmkg.rules.rule import Rule
from tests.completion import towns
from tests.review.firms import FACTS, LIVES, SEVEN, content, rules_over, write

pytestmark = pytest.mark.live
FLOORS = [(f"p{n}", "floor", 7 + n % 2) for n in range(2, 32)]
FEW_CALLS = "[chatrule]\ncalls = 1\nrules = 2\njudged = 3\nworded = 1\n[kicgpt]\nqueries = 3"
SAME_FLOOR = "works for(X, A), works for(B, A), floor(B, Y) => floor(X, Y)"


def test_facts_and_values_are_written_to_a_loaded_database_and_taken_back(database, tmp_path):
    llmkg.load(write(tmp_path / "firms.jsonl", FACTS + FLOORS), database.url)
    with llmkg.open(database.url, workspace=tmp_path) as graph:
        before = content(graph)
        graph.review.accept(*(graph.add_rule(text).id for text in (LIVES, SAME_FLOOR)))
        found = graph.apply_rules(write=True)
        new = [dict(row) for row in content(graph) if row not in before]
        assert found.written == len(new) == 8
        assert all(row["source"].endswith(found.run) for row in new)
        assert graph.undo_apply() == (found.run, 8, 0)
        assert content(graph) == before
    assert database.run("MATCH (n:_Value) RETURN count(n)")[0][0] == 0


def test_facts_that_are_loaded_after_they_were_applied_outlive_the_undo(database, tmp_path):
    llmkg.load(write(tmp_path / "firms.jsonl", FACTS + FLOORS), database.url)
    known = write(tmp_path / "known.jsonl", [("Ada", "lives in", "town0"), ("p0", "floor", 7)])
    with llmkg.open(database.url, workspace=tmp_path) as graph:
        graph.review.accept(*(graph.add_rule(text).id for text in (LIVES, SAME_FLOOR)))
        graph.apply_rules(write=True)
        assert llmkg.load(known, database.url) == 0
        assert graph.undo_apply()[1] == 6
        assert llmkg.load(known, database.url) == 0


def test_a_databases_own_nodes_get_relationships_and_nothing_else(database, tmp_path):
    database.script(
        "UNWIND range(0, 3) AS n CREATE (a:Person {name: 'A' + n, floor: n})-[:KNOWS]->"
        "(b:Person {name: 'B' + n}) WITH * WHERE n > 0 CREATE (b)-[:KNOWS]->(a) SET b.floor = n"
    )
    with llmkg.open(database.url, workspace=tmp_path) as graph:
        before = content(graph)
        for text in ("KNOWS(Y, X) => KNOWS(X, Y)", "KNOWS(A, X), floor(A, Y) => floor(X, Y)"):
            graph.review.accept(graph.add_rule(text).id)
        found = graph.apply_rules(write=True)
        assert (found.written, [*map(len, found.left_out.values())]) == (1, [1])
        assert database.run("MATCH (n) RETURN count(n)")[0][0] == 8
        assert graph.undo_apply()[1] == 1
        assert content(graph) == before


def test_exported_cypher_gives_the_facts_that_apply_would_add(database, tmp_path):
    llmkg.load(path := write(tmp_path / "firms.jsonl", FACTS + FLOORS), database.url)
    graph = llmkg.open(path)
    own = rules_over(["works for", "employs", "lives in", "floor"], ["firm0", "p3", SEVEN])

    @settings(
        max_examples=60, deadline=None, derandomize=True, suppress_health_check=[*HealthCheck]
    )
    @given(own.filter(lambda rule: isinstance(rule, Rule)))
    def check(rule):
        [item] = graph.review.accept(graph.curator().add({rule: BY_A_USER})[0].id)
        graph.export_rules(tmp_path / "rule.cypher", items=[item])
        rows = database.run((tmp_path / "rule.cypher").read_text())
        found = {
            (head["id"], str(tail if isinstance(tail, int) else tail["id"])) for head, tail in rows
        }
        assert found == {(fact.head.id, fact.tail.id) for fact, _ in graph.apply_rules(item.id)}

    check()


def test_a_served_model_proposes_rules_and_ranks_candidates(vllm_url, tmp_path, monkeypatch):
    monkeypatch.setenv("LLMKG_API_KEY", "a-key-for-tests")
    (preset := tmp_path / "own.toml").write_text(f"{towns.PRESET}{FEW_CALLS}")
    path = towns.write(tmp_path / "towns.tsv", towns.facts())
    graph = llmkg.open(path, base_url=vllm_url, timeout=300, preset=preset)
    items = graph.mine_rules().items
    assert any("model" in item.details["origin"] for item in items)
    assert sum("plausibility" in item.details for item in items) == 3
    assert graph.train().language_weight is not None
