import io
import re
from types import SimpleNamespace

import pytest

import llmkg
from llmkg.cli import main
from tests.models import Scripted
from tests.review.firms import FACTS, LIVES, write


def by_text(items):
    return {item.text: item for item in items}


def test_a_mined_rule_comes_with_its_evidence_for_and_against(graph):
    own = by_text(graph.mine_rules().items)[LIVES].details
    assert (own["support"], own["body_size"], own["pca_body_size"], own["adds"]) == (32, 35, 33, 3)
    assert own["sentence"] == "If X works for A, and A is based in Y, then X lives in Y."
    assert own["distinct"] == ["X", "A", "Y"]
    assert {case["fact"]["head"]["id"] for case in own["new_facts"]} == {"Ada", "Bo"}
    [against] = own["counterexamples"]
    assert [fact["tail"]["id"] for fact in (*against["because"], *against["instead"])] == [
        "firm0",
        "town0",
        "town1",
    ]
    for fact in (f for case in own["examples"] for f in (case["fact"], *case["because"])):
        assert (fact["head"]["id"], fact["relation"], fact["tail"]["id"]) in FACTS


def test_a_rule_that_says_the_same_is_folded_until_its_leader_is_rejected(graph):
    items = by_text(graph.mine_rules().items)
    one, other = items[LIVES], items["employs(A, X), based in(A, Y) => lives in(X, Y)"]
    assert [each.is_folded for each in (one, other)].count(True) == 1
    leader, folded = sorted((one, other), key=lambda item: item.is_folded)
    assert folded.details["folded_into"] == leader.id
    assert graph.review.worth_reading([one, other]) == [leader]
    graph.review.reject(leader.id)
    assert graph.review.worth_reading([folded]) == [folded]


def test_constraints_are_proposed_with_what_breaks_them(graph_file):
    people = [f"p{n}" for n in range(30)]
    facts = [f"{name}|born in|town{n % 3}" for n, name in enumerate([*people, "Rex", "p0"])]
    facts += [f"p{n}|twin|p{n ^ 1}" for n in range(30)]
    facts += [f"p{a}|older|p{b}" for a in range(6) for b in range(a)]
    kinds = [*({"id": name, "type": "Person"} for name in people), {"id": "Rex", "type": "Dog"}]
    items = llmkg.open(graph_file(facts, kinds)).mine_rules().items
    named = {
        (item.details["name"], item.details["head"]): item.details
        for item in items
        if not item.is_folded
    }
    assert {("symmetric", "twin"), ("transitive", "older"), ("range", "twin")} <= named.keys()
    assert ("inverse functional", "born in") not in named
    for name, breaking in (("functional", "p0"), ("domain", "Rex")):
        own = named[name, "born in"]
        assert (own["support"], own["body_size"]) == (30, 31)
        assert [case["node"]["id"] for case in own["counterexamples"]] == [breaking]


@pytest.mark.parametrize(
    ("wish", "cause"),
    [
        ({"support": 99}, "--support 99. The most .* is 3"),
        ({"confidence": 0.9}, "0.9. The most .* is 0.75"),
    ],
)
def test_it_says_which_threshold_left_no_rules(graph_file, wish, cause):
    facts = [f"a{n}|{r}|b{n}" for n in range(3) for r in "pq"]
    facts += [f"{h}|{r}|{t}" for h, r, t in ("apb", "aqc", "ypb", "ypc", "xqb", "xqc")]
    mined = llmkg.open(graph_file(facts)).mine_rules(longest=2, **wish)
    assert (mined.found, mined.items) == (0, [])
    assert re.search(cause.replace("0.75", r"0\.\d"), mined.shortfall)


def test_a_graph_that_would_not_fit_in_memory_is_refused_unread(graph, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=1000))
    with pytest.raises(llmkg.InputError, match="108 facts need"):
        graph.mine_rules()


def test_a_typed_rule_is_counted_and_outlives_mining(graph):
    typed = "based in(?firm, ?town) & works for(?p, ?firm) -> lives in(?p, ?town)"
    assert (graph.show_rule(typed).text, graph.review.items()) == (LIVES, [])
    weak = graph.add_rule("lives in(X, A), based in(Y, A) => works for(X, Y)")
    assert weak.id == graph.show_rule(weak.id).id
    graph.add_rule(typed)
    items = by_text(graph.mine_rules(confidence=0.9).items)
    assert (items[LIVES].details["origin"], items[weak.text].details["origin"]) == (
        ["mined", "user"],
        ["user"],
    )


def test_a_name_may_be_typed_with_other_spaces_and_accents(graph_file):
    graph = llmkg.open(graph_file(["a|lives in|Köln", "a|works in|Köln"]))
    assert (
        graph.add_rule("works  in(X, Ko\u0308ln) => lives\u00a0in(X, Köln)").details["support"] == 1
    )


def test_a_persons_rule_counts_in_complete_with_a_single_example(graph_file):
    graph = llmkg.open(graph_file(["a|parent|b", "b|child|a", "c|parent|d"]))
    assert not graph.complete("d", "child").candidates
    added = graph.add_rule("parent(Y, X) => child(X, Y)")
    [found] = graph.complete("d", "child").candidates
    assert (found.id, found.evidence[0].id) == ("c", added.id)
    graph.review.reject(added.id)
    assert not graph.complete("d", "child").candidates


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("works for(X, Y)", "needs =>"),
        ("works for(X Y) => lives in(X, Y)", "Expected relation"),
        ("work for(X, Y) => lives in(X, Y)", "Did you mean 'works for'"),
        ("works for(X, A) => lives in(X, Y)", "one path"),
        ("works for(X, Y), employs(Y, X) => lives in(X, Y)", "one path"),
        ("works for(X, A), employs(A, X) => lives in(X, Y)", "one path"),
        ("works for(X, Y) => works for(X, Y)", "other than its head"),
        ('works for(X, "Nowhere") => lives in(X, town0)', "'Nowhere'"),
        ("works for(X, Y), lives in(X, Z) => Y = Z", "a constraint is"),
        ("works for(X, Y) => X is a Person", "type 'Person'"),
        ("(" * 30_000, "at most"),
    ],
)
def test_a_bad_rule_names_its_cause(graph, text, cause):
    with pytest.raises(llmkg.InputError, match=cause):
        graph.add_rule(text)


def test_decisions_and_counts_follow_a_changed_graph(store, graph, tmp_path, capsys):
    graph.review.reject(id := by_text(graph.mine_rules().items)[LIVES].id)
    llmkg.load(write(tmp_path / "more.jsonl", [("Ada", "lives in", "town0")]), store)
    assert main(["rules", "list", str(store)]) == 0
    assert "has changed" in capsys.readouterr().err
    again = by_text(llmkg.open(store).mine_rules(support=99).items)[LIVES]
    assert (again.id, again.status, again.details["support"]) == (id, "rejected", 33)


def test_a_reviewer_goes_through_the_list_at_a_terminal(store, graph, monkeypatch, capsys):
    first, second, third = graph.mine_rules().items[:3]
    monkeypatch.setattr("sys.stdin", io.StringIO("a\nr by chance\nu\nreally?\ns later\nr\nq\n"))
    assert main(["review", "start", str(store), "--who", "ann"]) == 0
    assert first.details["sentence"][:40] in capsys.readouterr().out
    found = graph.review.named([first.id, second.id, third.id])
    assert [item.status for item in found] == ["accepted", "pending", "rejected"]
    assert [(d.comment, d.undone_by) for d in found[1].decisions] == [
        ("by chance", "ann"),
        ("later", None),
    ]


class Proposing(Scripted):
    """Proposes two rules for each relation, and doubts any rule about employers."""

    def generate(self, prompt, pattern, max_tokens):
        if prompt.text.endswith("Plainly:"):
            return " In short.\n"
        text = "- lives in(X, A), based in(Y, A)\n- based in(X, Y)\n- employs(Y, X)\n"
        assert re.fullmatch(pattern, text)
        return text

    def choose(self, prompt, choices):
        self.prompts.append(prompt)
        return [[-9.0, 0.0] if "employs" in prompt.text else [0.0, -9.0]]


def test_a_models_rules_are_verified_and_its_doubts_lower_a_rule(store, tmp_path):
    graph = llmkg.open(store, language_model=(model := Proposing("")))
    items = graph.mine_rules(confidence=0.9).items
    assert {i.text: i.details["origin"] for i in items if "model" in i.details["origin"]} == {
        "lives in(X, A), based in(Y, A) => works for(X, Y)": ["model"],
        "employs(Y, X) => works for(X, Y)": ["mined", "model"],
    }
    judged = [item for item in items if "plausibility" in item.details]
    assert judged[0].details["worded"] == "In short."
    plain = llmkg.open(store, workspace=tmp_path / "plain").mine_rules(confidence=0.9).items
    scores = {item.id: item.score for item in plain}
    kept = {
        ("employs" in i.text, round(i.score / scores[i.id], 2)) for i in judged if i.id in scores
    }
    assert kept == {(True, 0.85), (False, 1.0)}
    model.prompts.clear()
    assert [item.id for item in graph.mine_rules(confidence=0.9).items] == [i.id for i in items]
    assert not model.prompts


def test_a_real_model_proposes_within_the_graphs_vocabulary(store, smallest, tmp_path):
    (preset := tmp_path / "own.toml").write_text("[chatrule]\nalone = true\ncalls = 1\nworded = 1")
    items = llmkg.open(store, language_model=smallest, preset=preset).mine_rules().items
    assert items
    assert all(i.details["origin"] == ["model"] and i.details["support"] for i in items)
    assert 0 <= items[0].details["plausibility"] <= 1
