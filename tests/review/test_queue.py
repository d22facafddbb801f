import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from llmkg import InputError
from llmkg.review.queue import Item, Queue


@pytest.fixture
def queue(tmp_path):
    queue = Queue(tmp_path)
    queue.propose(Item(f"r{n}", "rule", f"rule {n}", -n, {}) for n in range(40))
    return queue


def statuses(queue):
    return {item.id: item.status for item in queue.items() if item.status != "pending"}


def test_a_decision_is_kept_with_who_and_why_and_can_be_undone(queue):
    queue.accept("r1", "r2", who="a")
    [item] = queue.reject("r1", comment="by chance", who="b")
    assert [(each.status, each.who, each.comment) for each in item.decisions] == [
        ("accepted", "a", ""),
        ("rejected", "b", "by chance"),
    ]
    queue.comment("r1", comment="agreed")
    assert statuses(queue) == {"r1": "rejected", "r2": "accepted"}
    assert queue.undo("r1")[0].status == "accepted"
    queue.reject("r3", who="b")
    assert [item.id for item in queue.undo(who="a")] == ["r1", "r2"]
    assert statuses(queue) == {"r3": "rejected"}


def test_decisions_outlive_a_new_round_of_proposals(queue):
    queue.reject("r1", "r2")
    queue.propose(
        [Item("r1", "rule", "renamed", 0, {}), Item("f1", "fact", "", 0, {})],
        [f"r{n}" for n in range(40)],
    )
    assert {item.id: item.status for item in queue.items("rule")} == statuses(queue)
    assert statuses(queue) == {"r1": "rejected", "r2": "rejected"}


@pytest.mark.parametrize("verb", ["accept", "undo"])
def test_a_batch_with_a_bad_id_changes_nothing(queue, verb):
    queue.reject("r1")
    with pytest.raises(InputError, match="'r99'"):
        getattr(queue, verb)("r1", "r99")
    assert statuses(queue) == {"r1": "rejected"}


def test_reviewers_at_once_lose_nothing(queue):
    with ThreadPoolExecutor(8) as pool:
        [*pool.map(lambda n: Queue(queue.path.parent).accept(f"r{n}"), range(40))]
    assert len(statuses(queue)) == 40


def test_a_killed_process_loses_nothing_that_it_had_decided(queue):
    script = (
        "import os, pathlib, sys; from llmkg.review.queue import Queue;"
        "Queue(pathlib.Path(sys.argv[1])).reject('r5'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, queue.path.parent]).returncode == 9
    assert statuses(queue) == {"r5": "rejected"}
