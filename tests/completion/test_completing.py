import json
from dataclasses import astuple

import pytest
from hypothesis import given, settings

import llmkg
from llmkg.cli import main
from llmkg.completion.model import FILE
from tests.completion import towns
from tests.models import Scripted
from tests.rules.graphs import FACTS

KNOWN = {*towns.facts()}


def triple(fact):
    return fact.head.id, fact.relation, fact.tail.id


def test_the_best_candidate_comes_with_true_evidence(graph):
    found = graph.complete("Ada", "speaks", top=5)
    best, *_ = found.candidates
    assert (best.id, found.stale, found.calibrated) == ("tongue3", False, True)
    for field in ("score", "probability"):
        each = [getattr(candidate, field) for candidate in found.candidates]
        assert each == sorted(each, reverse=True)
    assert 0.5 < best.probability < 1
    assert sum(best.signals.values()) == pytest.approx(1)
    assert {reason.kind for reason in best.evidence} == {"rule", "similar"}
    assert {triple(f) for c in found.candidates for r in c.evidence for f in r.facts} <= KNOWN


def test_heads_are_predicted_and_known_facts_left_out(graph):
    found = graph.complete("?", "speaks", "tongue3", top=500).candidates
    assert "Ada" in [each.id for each in found[:3]]
    assert len(found) == graph.info().entities - sum(f[1:] == ("speaks", "tongue3") for f in KNOWN)
    assert not KNOWN & {triple(each.fact) for each in found}


def test_a_batch_keeps_its_order_and_gives_what_single_queries_do(graph):
    queries = [("Ada", "works at", "_"), ("Adda", "speaks", "_"), ("_", "lives in", "town1")]
    first, unknown, last, again = graph.complete_each([*queries, queries[0]])
    assert "Did you mean 'Ada'" in str(unknown)
    assert again.candidates == first.candidates
    assert [c.id for c in last.candidates] == [c.id for c in graph.complete(*queries[2]).candidates]


@pytest.mark.parametrize("query", [(" Ada ", "works\xa0at", " _"), ('"Ada"', '"works at"', '"_"')])
def test_a_query_as_a_spreadsheet_saves_it_gives_the_same(graph, query):
    assert graph.complete(*query).candidates == graph.complete("Ada", "works at", "_").candidates


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (("Ada", "speeks", "_"), "Did you mean 'speaks'"),
        (("Ada", "speaks", "tongue1"), "Put _ in the place"),
    ],
)
def test_a_bad_query_names_its_cause(graph, query, cause):
    with pytest.raises(llmkg.InputError, match=cause):
        graph.complete(*query)


@pytest.mark.parametrize("query", [("_", "_", "_"), ("Ada", "_", "_"), ("_", "speaks", "_")])
def test_bulk_finds_the_facts_that_are_plainly_missing(graph, query):
    found = [triple(each.fact) for each in graph.complete(*query, top=3).candidates]
    assert ("Ada", "speaks", "tongue3") in found
    assert len({*found} - KNOWN) == 3


def test_a_changed_graph_keeps_working_with_new_nodes_and_relations(store, preset, tmp_path):
    new = [("Aaa", "lives in", "town2"), *((f"person{n}", "abides", "town2") for n in range(3))]
    llmkg.load(towns.write(tmp_path / "new.tsv", new), store)
    graph = llmkg.open(store, preset=preset)
    graph.remove_each(fact for fact in KNOWN if fact[1] == "official language")
    found = graph.complete("Aaa", "speaks")
    assert (found.candidates[0].id, found.stale) == ("tongue2", True)
    assert graph.complete("Ada", "speaks").candidates[0].id == "tongue3"
    assert graph.complete("Ada", "abides").candidates


def test_rejecting_a_rule_or_a_fact_takes_effect_at_once(graph):
    def cited():
        return {
            reason.id for c in graph.complete("Ada", "speaks").candidates for reason in c.evidence
        }

    [id, *_] = cited() & {item.id for item in graph.mine_rules().items}
    graph.review.reject(id)
    assert id not in cited()
    graph.mine_rules()
    assert id not in cited()
    graph.review.undo()
    assert id in cited()
    graph.review.reject(*graph.propose(graph.complete("Ada", "speaks", top=1).candidates))
    assert "tongue3" not in [each.id for each in graph.complete("Ada", "speaks").candidates]


def test_a_tiny_graph_says_so_and_goes_by_rules(tmp_path, capsys):
    pairs = [(f"a{n}", f"b{n}") for n in range(6)]
    rows = [(x, "married to", y) for a, b in pairs for x, y in ((a, b), (b, a))][:-1]
    path = str(towns.write(tmp_path / "tiny.tsv", rows))
    assert main(["train", path]) == 0
    assert "too few" in capsys.readouterr().out
    assert main(["complete", path, "b5", "married to", "_", "--json"]) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert (found["candidates"][0]["id"], found["calibrated"]) == ("a5", False)
    assert "rules alone" in printed.err


def test_a_value_is_predicted_as_a_tail_and_never_as_a_head(tmp_path):
    rows = [
        f"name,team,floor\n{'p0,red,'}\n",
        *(f"p{n},{('red', 'blue')[n % 2]},{n % 2 + 7}\n" for n in range(1, 12)),
    ]
    (path := tmp_path / "staff.csv").write_text("".join(rows))
    graph = llmkg.open(path, columns="id=name")
    assert astuple(graph.complete("p0", "floor").candidates[0].node)[:2] == ("7", "integer")
    assert all(each.id.startswith("p") for each in graph.complete("_", "floor", "7").candidates)


def test_an_entitys_type_speaks_for_its_values(graph_file):
    kinds = [{"id": f"i{n}", "type": ("Fan", "Lamp", "Oven")[n % 3]} for n in range(240)]
    facts = [f"i{n}|maker|m{n % 7}" for n in range(240)]
    facts += [f"i{n}|shelf|s{n % 3}" for n in range(9, 240)]
    graph = llmkg.open(graph_file(facts, kinds))
    assert "classes" in graph.train().signals
    found = [graph.complete(f"i{n}", "shelf").candidates[0].id for n in range(9)]
    assert found == [f"s{n % 3}" for n in range(9)]


def test_a_fact_that_two_queries_give_keeps_its_higher_probability(graph):
    found = graph.complete_each([("Ada", "speaks", "_"), ("_", "speaks", "tongue3")], top=30)
    both = [
        c
        for each in found
        for c in each.candidates
        if triple(c.fact) == ("Ada", "speaks", "tongue3")
    ]
    for order in (both, both[::-1]):
        [item] = graph.review.named(graph.propose(order))
        assert item.score == max(c.probability for c in both) > min(c.probability for c in both)


def test_too_few_valid_facts_are_refused_and_the_model_stays(graph, tmp_path):
    with pytest.raises(llmkg.InputError, match="--valid has 1 new"):
        graph.train(valid=towns.write(tmp_path / "valid.tsv", [("Ada", "speaks", "tongue3")]))
    assert graph.complete("Ada", "speaks").calibrated


def test_the_command_line_writes_and_queues_what_it_finds(store, preset, tmp_path, capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    (queries := tmp_path / "queries.tsv").write_text("Ada\tspeaks\t_\nshort\nVex\tspeaks\t?\n")
    options = ("--preset", preset, "--top", 2, "--output", tmp_path / "out.csv", "--review")
    found, short, unknown = run("complete", store, "--queries", queries, *options)
    assert found["candidates"][0].keys() >= {"id", "label", "score", "probability", "evidence"}
    assert ("line 2" in short["error"], "line 3" in unknown["error"]) == (True, True)
    assert llmkg.open(tmp_path / "out.csv").info().facts == 2
    assert main(["complete", str(store), "--queries", str(queries), "--output", str(queries)]) == 2
    first, _ = run("review", "list", store, "--kind", "fact")
    assert run("review", "accept", store, first["id"])[0]["status"] == "accepted"
    assert llmkg.open(store).info().facts == len(KNOWN)
    mined = run("rules", "mine", store)
    assert mined == run("rules", "list", store)
    assert mined[0].keys() >= {"head", "body", "support", "pca_confidence", "origin", "status"}


def test_asking_may_cross_a_missing_edge_and_marks_that(graph_file):
    names = sorted({name for fact in KNOWN for name in fact[::2]})
    kinds = [
        {"id": name, "type": name.rstrip("0123456789").replace("Ada", "person")} for name in names
    ]
    path = graph_file(["|".join(fact) for fact in towns.facts()], kinds)
    graph = llmkg.open(path, language_model=Scripted('the tongue ("speaks") of X.'))
    question = "What does Ada speak?"
    assert graph.ask(question).status == "not_found"
    found = graph.ask(question, predict=True).to_json()
    assert found["answers"][0] == {"id": "tongue3", "label": "tongue3", "predicted": True}
    assert found["predicted"][0]["confidence"] > 0.5
    assert not graph.ask("What does person1 speak?", predict=True).predicted


def test_a_damaged_model_is_refused_by_name(store, graph):
    (store / FILE).write_bytes((store / FILE).read_bytes()[:999])
    with pytest.raises(llmkg.StoreError, match="llmkg train"):
        graph.complete("Ada", "speaks")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(FACTS)
def test_any_small_graph_gives_only_new_facts_with_true_evidence(tmp_path_factory, facts):
    graph = llmkg.open(towns.write(tmp_path_factory.mktemp("any") / "g.tsv", facts), header="no")
    head, relation, tail = facts[0]
    queries = [(head, relation, "_"), ("_", relation, tail), (head, "_", "_"), ("_", "_", "_")]
    for candidate in (c for found in graph.complete_each(queries) for c in found.candidates):
        assert triple(candidate.fact) not in facts
        assert 0 < candidate.probability < 1
        assert {triple(f) for reason in candidate.evidence for f in reason.facts} <= {*facts}
    assert all(item.details["support"] >= 2 for item in graph.mine_rules(support=2).items)


def test_an_empty_graph_is_refused_by_its_cause(store, graph):
    graph.remove_each(KNOWN)
    for verb in (graph.train, graph.mine_rules, lambda: graph.complete("_", "_", "_")):
        with pytest.raises(llmkg.InputError, match="no facts"):
            verb()
