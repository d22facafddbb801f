import json

from llmkg.cli import main
from llmkg.rules.proposing import Wish
from llmkg.trials import rule_trial
from tests.review.firms import FACTS, write


def data_set(folder, test):
    write(folder / "train.jsonl", FACTS)
    write(folder / "test.jsonl", test)
    return folder


def test_every_query_is_counted_and_new_facts_are_checked(tmp_path, capsys):
    folder = data_set(tmp_path, [("Ada", "lives in", "town0"), ("Vex", "flies to", "town0")])
    assert main(["eval", "rules", str(folder), "--json", "--longest", "2"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["all"]["queries"], report["all"]["hits_at_3"]) == (4, 0.5)
    assert 0 < report["first_rules"]["right"] < report["first_rules"]["new_facts"]


def test_validation_does_not_see_which_test_facts_a_rule_gives(tmp_path):
    write(tmp_path / "valid.jsonl", [("Bo", "lives in", "town3")])
    with rule_trial(data_set(tmp_path, [("Ada", "lives in", "town0")]), split="valid") as run:
        assert run.report(Wish(3, 0.9, 2), None, 0).first_rules.right == 0


def test_thinning_holds_the_other_facts_out_and_the_test_file_changes_no_rule(tmp_path):
    lists = []
    for test in ([("Ada", "lives in", "town0")], [("A", "a", "p0")]):
        with rule_trial(data_set(tmp_path, test), keep=0.5) as run:
            run.report(Wish(2, 0.5), None, 0)
            assert 0.3 < len(run.splits.graph.facts) / len(FACTS) < 0.7
            assert len(run.splits.true.facts) == len(FACTS) + 1
            lists.append([(item.id, item.score) for item in run.curator.queue.items()])
    assert lists[0] == lists[1] != []
