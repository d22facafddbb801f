import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import llmkg
from llmkg.checking.auditing import Audit
from llmkg.checking.duplicates import duplicates
from llmkg.checking.outliers import Range
from llmkg.cli import main
from llmkg.completion.ranking import Ranking
from llmkg.completion.training import Training
from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import Value
from llmkg.graph.numbered import Numbered
from llmkg.graph.store.writing import StoreWriter
from llmkg.review.items import triple_of
from tests.checking import staff
from tests.checking.staff import MOVED, PEOPLE, RICH, TURNED, TWIN
from tests.review.firms import content

PAID = *RICH[:2], Value(str(RICH[2]), "integer")


def errors(graph):
    return {triple_of(item.details["fact"]): item for item in graph.review.items("error")}


def accept_all(graph):
    ids = [errors(graph)[triple].id for triple in (MOVED, TURNED, PAID)]
    graph.review.accept(*ids, *(item.id for item in graph.review.items("duplicate")))


def test_the_errors_come_first_each_with_its_correction(audited):
    found = errors(audited)
    assert {MOVED, TURNED, PAID} <= {*[*found][:6]}
    moved, turned, paid = (found[triple].details for triple in (MOVED, TURNED, PAID))
    assert triple_of(moved["correction"]["fact"]) == (*MOVED[:2], "Oslo")
    assert triple_of(turned["correction"]["fact"]) == TURNED[::-1]
    assert paid["correction"] == {"action": "remove"}
    assert "outlier" in {reason["kind"] for reason in paid["evidence"]}
    [twin] = audited.review.items("duplicate")
    assert [twin.details["correction"][role]["id"] for role in ("entity", "into")] == [
        TWIN,
        "Björn Novak",
    ]


def test_no_fact_is_judged_by_an_embedding_or_a_count_that_has_seen_it(graph, monkeypatch):
    signals, weighed, seen, judged = Training.signals, Ranking.weighed, {}, []

    def training(self, own, state):
        model = signals(self, own, state)
        seen[id(model.embeddings["embeddings"])] = own
        return model

    def weighing(self, facts):
        own = facts[graph.predictor().numbered.holds(facts)]
        assert not seen[id(self.model.embeddings["embeddings"])].holds(own).any()
        assert not self.graph.holds(own).any()
        judged.extend(map(tuple, own.tolist()))
        return weighed(self, facts)

    monkeypatch.setattr(Training, "signals", training)
    monkeypatch.setattr(Ranking, "weighed", weighing)
    Audit(graph.inspector(), np.inf).folds.judged()
    assert len({*judged}) == graph.info().facts


def test_decisions_outlast_the_next_audit_which_does_not_ask_again(audited):
    audited.review.reject(errors(audited)[PAID].id)
    audited.review.accept(errors(audited)[MOVED].id)
    listed = [
        triple_of(i.details["fact"]) for i in audited.audit(top=2).findings if i.kind == "error"
    ]
    assert TURNED in listed
    assert [errors(audited)[triple].status for triple in (PAID, MOVED)] == ["rejected", "accepted"]
    assert {*errors(audited)} == {PAID, MOVED, *listed}
    found = audited.check(*MOVED)
    assert (found.known, found.verdict) == (True, False)
    assert not len(audited.apply_rules())


def test_fixes_are_previewed_written_and_taken_back_exactly(audited):
    before = content(audited)
    accept_all(audited)
    assert (len(audited.fix().removed), content(audited)) == (5, before)
    done = audited.fix(write=True)
    facts = {
        (row["head"], row["relation"], row["tail"]): row for row in map(dict, content(audited))
    }
    assert not {MOVED, TURNED, (*RICH[:2], str(RICH[2]))} & facts.keys()
    assert {(*MOVED[:2], "Oslo"), TURNED[::-1]} <= facts.keys()
    assert "(from hr)" in facts["Björn Novak", "plays", "chess"]["source"]
    assert facts["Björn Novak", "works at", "Cobalt"]["source"] == "hr"
    assert not audited.fix(write=True).items
    assert audited.check(TWIN, "lives in", "Porto").known
    assert audited.undo_apply() == (done.run, 3, 5)
    assert content(audited) == before
    with pytest.raises(InputError, match="no changes"):
        audited.undo_apply()


def test_a_fix_that_fails_halfway_is_taken_back_too(audited, monkeypatch):
    before = content(audited)
    accept_all(audited)
    with monkeypatch.context() as patch:
        patch.setattr(StoreWriter, "remove", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            audited.fix(write=True)
    audited.undo_apply()
    assert content(audited) == before


def test_the_commands_go_from_a_finding_to_a_fix_and_back(audited, counting, run, capsys):
    store, before = audited.path, content(audited)
    first, *_ = run("audit", store, "--preset", counting)
    assert {"fact", "probability", "evidence", "correction"} <= first.keys()
    run("review", "accept", store, first["id"])
    [done] = run("review", "fix", store, "--write", "--remove-only")
    assert (len(done["removed"]), done["added"]) == (1, [])
    assert run("review", "restore", store)[0]["restored"] == 1
    assert content(llmkg.open(store)) == before
    assert main(["review", "list", str(store), "--all"]) == main(["review", "fix", str(store)]) == 0
    shown = capsys.readouterr().out
    assert all(words in shown for words in ("replace it by", "that they are one", "a preview"))
    assert main(["review", "fix", str(store), "e0000000000"]) == 2


def test_of_two_values_the_worse_is_found_and_a_shared_date_is_no_error(graph_file, counting):
    more = [f"{PEOPLE[5]}|lives in|Riga", "Ida|born|1961-02-11", "Ivo|born|2271-02-11"]
    graph = llmkg.open(graph_file(more, staff.rows()), preset=counting)
    assert graph.audit(top=1).truncated
    graph.audit()
    assert {*errors(graph)} == {(PEOPLE[5], "lives in", "Riga"), ("Ivo", "born", "2271-02-11")}


def test_a_file_is_never_changed(tmp_path, counting):
    with pytest.raises(InputError, match="Make a store first"):
        llmkg.open(staff.write(tmp_path / "staff.jsonl"), preset=counting).fix(write=True)


@pytest.mark.parametrize(
    ("name", "facts", "is_found"),
    [
        ("Novak, Björn", ["works at|Cobalt"], True),
        ("Björn Novak", ["works at|Cobalt", "lives in|Porto"], True),
        ("Björn Nowak", ["works at|Cobalt", "lives in|Porto"], True),
        ("Björn Novak", ["works at|Acme", "lives in|Porto"], False),
        ("Björn Novak", ["plays|chess"], False),
        ("Björn Novak II", ["works at|Cobalt", "lives in|Porto"], False),
        ("björn novak", ["works at|Cobalt", "mentors|Björn Novak"], False),
    ],
)
def test_a_duplicate_takes_a_like_name_and_facts_that_agree(graph_file, name, facts, is_found):
    graph = llmkg.open(
        graph_file([f"new|{fact}" for fact in facts], [{"id": "new", "name": name}, *staff.rows()])
    )
    found = duplicates(graph.predictor().numbered, graph.graph.names())
    assert len(found) == is_found


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**16), st.sampled_from(["lognormal", "normal", "uniform"]))
def test_a_slip_of_the_unit_is_an_outlier_and_a_long_tail_is_none(seed, shape):
    random = np.random.default_rng(seed)
    given = {"lognormal": (10, 0.6), "normal": (170, 10), "uniform": (1900, 2020)}[shape]
    usual = getattr(random, shape)(*given, 200).round(1)
    tails = [*map(str, usual), str(1000 * np.median(usual)), str(-np.median(usual)), "n/a"]
    facts = {
        "head": [*map(str, range(203))],
        "relation": "size",
        "tail": tails,
        "datatype": "string",
    }
    graph = Numbered.read([Batch(pl.DataFrame(facts))])
    nodes = graph.numbers([Value(text) for text in tails])
    assert np.flatnonzero(Range.of(graph, 0).lacks(nodes)).tolist() == [200, 201, 202]
