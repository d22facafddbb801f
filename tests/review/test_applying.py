import pytest
from hypothesis import given, settings

import llmkg
from tests.review.firms import LIVES, content, write
from tests.rules.graphs import FACTS


def heads(found):
    return sorted(fact.head.id for fact, _ in found)


def test_apply_previews_writes_with_provenance_and_takes_back(store, graph, run, tmp_path):
    before, id = content(graph), graph.add_rule(LIVES).id
    assert run("rules", "apply", store) == []
    graph.review.accept(id)
    preview = run("rules", "apply", store, "--output", tmp_path / "new.csv")
    assert [(each["by"], each["fact"]["confidence"]) for each in preview] == [(id, 0.9697)] * 3
    assert (content(llmkg.open(store)), llmkg.open(tmp_path / "new.csv").info().facts) == (
        before,
        3,
    )
    [written] = run("rules", "apply", store, "--write")
    new = [dict(row) for row in content(llmkg.open(store)) if row not in before]
    assert [row["source"] for row in new] == [f"llmkg: {id} {written['run']}"] * written["added"]
    assert run("rules", "apply", store, "--write")[0]["added"] == 0
    assert run("rules", "undo", store) == [{"run": written["run"], "removed": 3, "restored": 0}]
    assert content(llmkg.open(store)) == before
    with pytest.raises(llmkg.InputError, match="no changes from"):
        graph.undo_apply()


def test_undo_spares_other_runs_and_the_same_fact_at_a_time(store, graph, tmp_path):
    graph.review.accept(*graph.propose(graph.complete("Ada", "lives in", top=1).candidates))
    first = graph.apply_rules(write=True)
    graph.review.accept(graph.add_rule(LIVES).id)
    second = graph.apply_rules(write=True)
    assert (heads(first), heads(second)) == (["Ada"], ["Bo", "Cy"])
    (timed := tmp_path / "timed.tsv").write_text("Bo\tlives in\ttown0\t2020-01-01\n")
    llmkg.load(timed, store)
    assert graph.undo_apply() == (second.run, 2, 0)
    assert [graph.remove(name, "lives in", "town0") for name in ("Ada", "Bo", "Cy")] == [1, 1, 0]


def test_what_a_reviewer_ruled_out_is_not_written(graph):
    functional = graph.add_rule("lives in(X, Y), lives in(X, Z) => Y = Z")
    graph.review.accept(graph.add_rule(LIVES).id, functional.id)
    graph.review.reject(*graph.propose(graph.complete("Ada", "lives in", top=1).candidates))
    found = graph.apply_rules()
    assert (heads(found), [*map(heads, found.left_out.values())]) == (["Bo"], [["Ada"], ["Cy"]])


def test_of_two_facts_that_compete_for_one_value_the_surer_is_taken(graph):
    rules = (
        LIVES,
        'works for(X, A) => lives in(X, "town2")',
        "lives in(X, Y), lives in(X, Z) => Y = Z",
    )
    graph.review.accept(*(graph.add_rule(text).id for text in rules))
    assert [fact.tail.id for fact, _ in graph.apply_rules()] == ["town0", "town0"]


def test_a_fact_that_is_loaded_after_it_was_applied_outlives_the_undo(store, graph, tmp_path):
    graph.review.accept(graph.add_rule(LIVES).id)
    graph.apply_rules(write=True)
    graph.export(tmp_path / "copy.csv")
    assert llmkg.load(tmp_path / "copy.csv", store) == 0
    assert llmkg.load(write(tmp_path / "known.jsonl", [("Ada", "lives in", "town0")]), store) == 0
    assert graph.undo_apply()[1] == 2
    assert graph.remove("Ada", "lives in", "town0") == 1


def test_a_file_and_an_item_that_is_not_accepted_are_refused(store, graph):
    with pytest.raises(llmkg.InputError, match="never changes"):
        llmkg.open(store.parent / "firms.jsonl").apply_rules(write=True)
    with pytest.raises(llmkg.InputError, match="No accepted rule or predicted fact"):
        graph.apply_rules(graph.add_rule(LIVES).id, write=True)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(FACTS)
def test_apply_then_undo_gives_the_graph_back(tmp_path_factory, facts):
    folder = tmp_path_factory.mktemp("undo")
    facts = [(head, relation, 7 if tail == "g" else tail) for head, relation, tail in facts]
    llmkg.load(write(folder / "graph.jsonl", facts), folder / "store")
    graph = llmkg.open(folder / "store")
    before, info = content(graph), graph.info()
    for item in graph.mine_rules(support=1, confidence=0).items:
        if item.details["adds"]:
            graph.review.accept(item.id)
    runs = [found for _ in range(2) if len(found := graph.apply_rules(write=True))]
    assert graph.info().facts == info.facts + sum(found.written for found in runs)
    for found in runs:
        assert graph.undo_apply(found.run)[1] == found.written == len(found)
    assert (content(graph), graph.info()) == (before, info)
