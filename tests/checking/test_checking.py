from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import llmkg
from llmkg.cli import main
from llmkg.completion.checker import LABELLED, MADE, TRUE, Cases
from llmkg.completion.corrupting import corrupted
from llmkg.completion.model import FILE, Model
from llmkg.errors import InputError
from llmkg.graph.facts import triple_in
from tests.checking.staff import PEOPLE
from tests.completion import towns
from tests.rules.graphs import numbered

CLAIMS = [("Ada", "speaks", f"tongue{n}") for n in range(6)]


def kinds(verdict):
    return {reason.kind for reason in verdict.evidence}


def test_a_missing_fact_is_told_from_its_rivals_with_the_rule_behind_it(graph):
    verdicts = [*graph.check_each(CLAIMS)]
    assert [each.verdict for each in verdicts] == [n == 3 for n in range(6)]
    best = verdicts[3].evidence[0]
    assert best.text == "lives in(X, A), part of(A, B), official language(B, Y) => speaks(X, Y)"
    assert [fact.tail.id for fact in best.facts] == ["town3", "land3", "tongue3"]
    assert {*verdicts[3].signals} == {"embeddings", "rules", "types", "counts"}


def test_a_batch_gives_what_single_facts_give_and_all_evidence_is_in_the_graph(graph):
    random, names = (
        np.random.default_rng(0),
        sorted({name for f in towns.facts() for name in f[::2]}),
    )
    relations = sorted({fact[1] for fact in towns.facts()})
    claims = [
        tuple(str(random.choice(own)) for own in (names, relations, names)) for _ in range(200)
    ]
    for place, verdict in enumerate(graph.check_each(claims)):
        assert triple_in(verdict.fact) == claims[place]
        assert {triple_in(f) for reason in verdict.evidence for f in reason.facts} <= {
            *towns.facts()
        }
        if place < 30:
            alone = graph.check(*claims[place])
            assert alone.probability == pytest.approx(verdict.probability, abs=1e-4)
            assert alone.evidence == verdict.evidence


def test_a_known_fact_is_reported_as_such_with_no_fitting(tmp_path):
    graph = llmkg.open(towns.write(tmp_path / "one.tsv", [("Zoe", "manages", "Abe")]))
    found = graph.check("Zoe", "manages", "Abe")
    assert (found.known, found.verdict, found.probability, kinds(found)) == (
        True,
        True,
        1,
        {"known"},
    )
    assert not [*graph.workspace.glob("*.safetensors")]


@pytest.mark.parametrize("facts", [["a|r|a"], ["a|r|b"], ["a|r|b", "b|r|c", "c|s|a"]])
def test_a_tiny_graph_gives_a_probability_and_says_how_little_it_means(graph_file, facts):
    graph = llmkg.open(graph_file(facts, [{"id": "z"}]))
    found = graph.check("z", "r", "a")
    assert 0.05 < found.probability < 0.95
    assert found.notes[0] == "z has no facts."
    assert "too few facts" in found.notes[1]
    assert graph.audit().facts == len(facts)


@pytest.mark.parametrize(
    ("claim", "is_true", "kind"),
    [
        (("Ana Abbot", "lives in", "Lyon"), True, "rule"),
        (("Ana Abbot", "lives in", "Riga"), False, "rival"),
        (("Ana Novak", "works at", "Acme"), False, "constraint"),
        (("Oslo", "works at", "Acme"), False, "constraint"),
        ((PEOPLE[33], "mentors", PEOPLE[1]), False, "reversed"),
        (("Ana Abbot", "salary", "4000000"), False, "outlier"),
        (("Ana Abbot", "salary", "41000"), False, "constraint"),
        (("Ana Abbot", "salary", "40000.0"), True, "known"),
        (("Ana Abbot", "born", "1960"), True, "known"),
        (("Ana Abbot", "born", "1960-02"), False, "constraint"),
        ((" Ana  Abbot", "works at", '"Acme"'), True, "known"),
    ],
)
def test_an_untrained_graph_has_evidence_for_and_against(untrained, claim, is_true, kind):
    found = untrained.check(*claim)
    assert found.verdict == is_true
    assert kind in kinds(found)


def test_a_graph_with_no_types_knows_its_nodes_by_their_roles(graph):
    found = graph.check("firm3", "speaks", "tongue3")
    assert not found.verdict
    assert "role" in kinds(found)


def test_what_a_reviewer_has_decided_comes_first(graph):
    candidates = graph.complete("Ada", "speaks", top=2).candidates
    likely, unlikely = graph.propose(candidates)
    graph.review.reject(likely, comment="She does not.")
    graph.review.accept(unlikely)
    refuted, accepted = graph.check_each(triple_in(each.fact) for each in candidates)
    assert (refuted.probability, accepted.probability) == (0, 1)
    assert refuted.evidence[0].text.endswith("She does not.")
    graph.review.undo(likely)
    assert graph.check(*CLAIMS[3]).verdict


def test_a_rejected_constraint_no_longer_counts_and_an_accepted_one_is_law(untrained):
    claim = "Ana Novak", "works at", "Acme"
    single = untrained.add_rule("works at(X, Y), works at(X, Z) => Y = Z").id
    untrained.review.reject(single)
    assert single not in {reason.id for reason in untrained.check(*claim).evidence}
    untrained.review.accept(single)
    assert untrained.check(*claim).probability == 0


def test_a_new_entity_or_relation_is_judged_by_the_other_signals_and_says_so(
    store, preset, tmp_path
):
    new = [("Bo", "lives in", "town2"), ("Bo", "admires", "Ada")]
    llmkg.load(towns.write(tmp_path / "new.tsv", new), store)
    graph = llmkg.open(store, preset=preset)
    right, wrong, _ = graph.check_each(
        [("Bo", "speaks", "tongue2"), ("Bo", "speaks", "tongue4"), ("Ada", "admires", "Bo")]
    )
    assert (right.verdict, wrong.verdict) == (True, False)
    assert right.notes == (
        "Bo has no embedding, so the other signals judged.",
        "The model is older than the graph.",
    )


def test_a_model_from_before_there_was_a_checker_still_serves(graph, store):
    replace(Model.load(store / FILE), checker=None).save(store / FILE)
    assert graph.check(*CLAIMS[3]).verdict
    assert graph.complete("Ada", "speaks").candidates[0].id == "tongue3"


def test_labelled_negatives_teach_what_the_graph_cannot(store, preset, tmp_path):
    """Here a user knows that the languages which the graph lacks are false, likely as they look."""
    spoken = [fact for fact in towns.facts() if fact[1] == "speaks"]
    llmkg.open(store).remove_each(spoken[:80])
    graph = llmkg.open(store, preset=preset)
    graph.train()
    before = np.mean([each.probability for each in graph.check_each(spoken[60:80])])
    graph.train(negatives=towns.write(tmp_path / "false.tsv", spoken[:60]))
    assert np.mean([each.probability for each in graph.check_each(spoken[60:80])]) < before - 0.3
    assert graph.check("Ada", "works at", "firm1").verdict
    assert not graph.check("Ada", "works at", "firm7").verdict


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ([("Eve", "speaks", "Urdu")], "a name that the graph lacks"),
        (towns.facts()[:9], "has most facts"),
    ],
)
def test_negatives_that_cannot_be_such_are_refused(graph, tmp_path, facts, cause):
    with pytest.raises(InputError, match=cause):
        graph.train(negatives=towns.write(tmp_path / "false.tsv", facts))


def test_a_relation_with_no_labelled_negatives_keeps_its_made_ones():
    kinds = np.repeat([TRUE, LABELLED, MADE, TRUE, MADE], 500)
    facts = np.c_[kinds, np.arange(2500) >= 1500, kinds]
    weights = Cases([], facts, facts, kinds, np.ones(2500), kinds).weights.reshape(5, -1).mean(1)
    assert weights[2] < 0.2
    assert weights[4] == 1


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sets(st.tuples(*(st.sampled_from(own) for own in ("abcdef", "rs", "abcdef"))), min_size=2)
)
def test_a_made_fact_is_never_a_true_one(facts):
    whole = numbered(sorted(facts))
    graph = whole.without(held := whole.facts[::2])
    made, origins, weights = corrupted(graph, held, None, 1000)
    assert not whole.holds(made).any()
    assert ((made == held[origins]).sum(1) >= 1).all()
    assert weights.sum() == pytest.approx(len(held) * bool(len(made)))


def test_the_command_goes_on_past_bad_lines(store, preset, tmp_path, run, capsys):
    lines = ["\t".join(CLAIMS[3]), "Ada\tspeaks", "Adda\tspeaks\ttongue3", "Ada\tlives in\ttown3"]
    (path := tmp_path / "facts.tsv").write_text("\r\n".join(lines), "utf-8-sig")
    first, short, unknown, known = run("check", store, "--triples", path, "--preset", preset)
    assert {"probability", "verdict", "evidence", "usage"} <= first.keys()
    assert (first["verdict"], known["known"]) == (True, True)
    assert "line 2: expected 3" in short["error"]
    assert "line 3: No entity" in unknown["error"]
    assert main(["check", str(store), "Ada", "speaks"]) == 2
    assert main(["check", str(store), *CLAIMS[3], "--preset", preset]) == 0
    assert "Probably true" in capsys.readouterr().out


def test_eval_counts_every_case_and_reads_no_test_fact_before_training(preset, tmp_path, run):
    facts = towns.facts()
    false = [
        (head, relation, "town0") for head, relation, _ in facts[40::11] if relation != "lives in"
    ]
    files = {"train": [f for n, f in enumerate(facts) if n % 11 != 7], "test": facts[7::11]}
    for name, own in (
        files | {"test_negatives": [*false, false[0], ("Eve", "speaks", "Urdu")]}
    ).items():
        towns.write(tmp_path / f"{name}.tsv", own)
    [report] = run("eval", "check", tmp_path, "--preset", preset)
    assert report["all"]["cases"] == len(facts[7::11]) + len(false) + 2
    assert report["all"]["accuracy"] > 0.8
    towns.write(tmp_path / "test.tsv", facts[:5])
    [other] = run("eval", "check", tmp_path, "--preset", preset)
    assert (other["known"], other["trained"]["accuracy"]) == (5, report["trained"]["accuracy"])
