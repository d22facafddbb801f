import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import llmkg
from llmkg.cli import main
from llmkg.errors import GraphFileError
from llmkg.graph.chronicle import Chronicle
from llmkg.graph.facts import Time
from llmkg.graph.history import History
from llmkg.graph.timelines import Timelines, latest
from tests.temporal import visits
from tests.temporal.visits import day

TIMED, INTERVALS = "head,relation,tail,time", "head,relation,tail,start,end"


def content(history):
    return history.terms.each, [history.fact(edge) for edge in history.edges().tolist()]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.integers(0, 6), max_size=12), max_size=8), st.integers(1, 9))
def test_a_timeline_gives_the_last_of_what_was_added_by_a_time(turns, most):
    lines, added = Timelines.none(), []
    for time, keys in enumerate(turns):
        edges = np.arange(len(added), len(added) + len(keys), dtype=np.int32).repeat(4)
        own = np.array(keys, np.int32), np.full(len(keys), float(time)), edges.reshape(-1, 4)
        lines, added = lines.extended(*own), added + [(key, time) for key in keys]
    for key in range(-1, 9):
        for now in range(-1, len(turns)):
            wanted = [n for n, (own, time) in enumerate(added) if own == key and time <= now]
            found = lines.edges[slice(*latest(lines, key, float(now), most)), 0]
            assert found.tolist() == wanted[-most:]


def test_later_days_extend_a_history_through_the_merges_of_a_store(tmp_path, load):
    store, chronicle, events = tmp_path / "store", Chronicle(), visits.events(20)
    first = chronicle.history
    for number in range(20):
        load([row for row in events if row[3] == day(number)], store)
        assert chronicle.follow(graph := llmkg.open(store).graph) is first
    assert len(graph.parts()) < 5
    assert content(first) == content(History.read(graph.batches()))


@pytest.mark.parametrize("change", ["earlier", "removed", "swapped", "renamed"])
def test_any_other_change_is_followed_too(store, load, tmp_path, change):
    before = content((chronicle := Chronicle()).follow(llmkg.open(store).graph))
    if change in ("removed", "swapped"):
        llmkg.open(store).remove(*visits.events()[0][:3])
    if change in ("earlier", "swapped"):
        load([("p1", "calls", "p2", day(3))], store)
    if change == "renamed":
        names = visits.write(tmp_path / "names.tsv", [("p1", "Ana", "")])
        load([("p1", "calls", "p2", day(70))], store, entities=names)
    graph = llmkg.open(store).graph
    assert content(chronicle.follow(graph)) == content(History.read(graph.batches())) != before


def test_an_interval_is_an_event_at_its_start_and_keeps_its_end_to_itself(tmp_path):
    rows = [("a", "r", "b", "2010", "2015"), ("a", "r", "c", "", "2012"), ("a", "r", "d", "", "")]
    graph = llmkg.open(visits.write(tmp_path / "g.tsv", rows), columns=INTERVALS).graph
    times = [fact.time for fact in content(History.read(graph.batches()))[1]]
    assert times == [Time("2010", None)] * 2 + [Time(None, "2012")] * 2


def test_steps_are_times_where_a_column_is_named_so(tmp_path):
    path = visits.write(tmp_path / "g.tsv", [("a", "r", "b", 0), ("a", "r", "c", 123456)])
    graph = llmkg.open(path, columns=TIMED).graph
    assert {fact.time.start for fact in graph.sample("r", 2)} == {"0", "123456"}


@pytest.mark.parametrize("time", ["45321", "20240131", "01/02/2024", "007"])
def test_a_time_that_could_be_read_two_ways_is_refused_with_the_option(tmp_path, time):
    path = visits.write(tmp_path / "g.tsv", [("a", "r", "b", "2024-01-01"), ("a", "r", "c", time)])
    with pytest.raises(GraphFileError, match=r"line 2.*--dates"):
        llmkg.open(path, columns=TIMED)


def test_an_interval_that_ends_before_it_starts_is_reported_with_its_line(tmp_path, capsys):
    bounds = [("2015-06", "2015"), ("2015", "2014-12-31"), ("2015", ".."), ("-0044", "-0100")]
    path = visits.write(tmp_path / "g.tsv", [("a", "r", "b", *own) for own in bounds])
    assert main(["load", str(path), "--into", str(tmp_path / "kg"), "--columns", INTERVALS]) == 0
    said = [line for line in capsys.readouterr().err.splitlines() if "before it starts" in line]
    assert [line.split("line ")[1][0] for line in said] == ["2", "4"]
    assert llmkg.open(tmp_path / "kg").info().facts == 4


def test_a_date_in_another_format_may_have_a_clock(tmp_path):
    spelt = {
        "31/01/2024": "2024-01-31",
        "01/02/2024 1:34": "2024-02-01T01:34",
        "01/02/2024 13:34:07": "2024-02-01T13:34:07",
        "01/02/2024 1:34 PM": "2024-02-01T13:34",
        "0800": "0800",
    }
    path = visits.write(tmp_path / "g.tsv", [("a", "r", text, text) for text in spelt])
    history = History.read(llmkg.open(path, columns=TIMED, dates="DD/MM/YYYY").graph.batches())
    assert {fact.tail.id: fact.time.start for fact in content(history)[1]} == spelt
