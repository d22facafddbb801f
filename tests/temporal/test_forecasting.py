import shutil
import time
from datetime import date

import pytest

import llmkg
from llmkg.cli import main
from llmkg.errors import InputError, StoreError
from llmkg.temporal.model import FILE
from tests.temporal import visits
from tests.temporal.visits import DAYS, PEOPLE, RULE, day

TIMED = "head,relation,tail,time"


def ids(forecast):
    return [candidate.id for candidate in forecast.candidates]


def test_an_event_and_entities_loaded_after_training_count_at_once(store, load):
    graph = llmkg.open(store)
    assert ids(graph.forecast("p5", "calls", at=day(DAYS)))[0] == visits.friend("p5")
    load([("Ida", "invites", "Ivo", day(DAYS))], store)
    graph.refresh()
    for query, end in ((("Ivo", "visits", "_"), "Ida"), (("_", "visits", "Ida"), "Ivo")):
        found = graph.forecast(*query, at=date.fromisoformat(day(DAYS + 1)))
        best, reason = found.candidates[0], found.candidates[0].evidence[0]
        assert (best.id, reason.text, reason.facts[0].time.start) == (end, RULE, day(DAYS))
        assert (best.fact.head.id, best.fact.time.start) == ("Ivo", day(DAYS + 1))
        assert best.probability > 0.5
        assert (found.calibrated, found.hindsight) == (True, False)


@pytest.mark.parametrize("is_trained", [True, False])
@pytest.mark.parametrize("seed", [1, 2])
def test_no_fact_on_or_after_a_date_changes_its_forecasts(
    trained, tmp_path, load, seed, is_trained
):
    at, found = day(DAYS + 2), []
    past = [*visits.events(), ("p1", "invites", "p2", day(DAYS + 1)), ("p3", "knows", "p4", day(9))]
    future = [(*row[:3], day(DAYS + 2 + n % 3)) for n, row in enumerate(visits.events(9, seed))]
    future += [
        ("a p2", "alarms", "p2", at),
        ("p2", "visits", "A", at),
        ("p2", "visits", "B", at[:7]),
    ]
    queries = [(who, relation, "_", at) for who in PEOPLE[:9] for relation in ("visits", "knows")]
    queries += [("_", "calls", who, at) for who in PEOPLE[:9]]
    for number, events in enumerate((past, past + future)):
        load(events, store := tmp_path / f"store{number}")
        if is_trained:
            shutil.copy(trained / FILE, store)
        found.append([own.candidates for own in llmkg.open(store).forecast_each(queries, top=50)])
    assert found[0] == found[1]
    for candidate in (each for own in found[1] for each in own):
        times = [fact.time.start for reason in candidate.evidence for fact in reason.facts]
        assert max(times) < at


def test_until_gives_the_model_that_the_earlier_facts_alone_give(trained, tmp_path, load):
    load([*visits.events(), ("Ida", "alarms", "p1", day(DAYS))], store := tmp_path / "longer")
    graph, query = llmkg.open(store), ("p2", "visits", "_")
    assert graph.train(until=day(DAYS - 1)).facts == len(visits.events())
    ours, theirs = (own.forecast(*query, at=day(DAYS)) for own in (graph, llmkg.open(trained)))
    assert (ours.candidates, ours.hindsight) == (theirs.candidates, False)
    assert graph.forecast(*query, at=day(DAYS - 1)).hindsight
    with pytest.raises(InputError, match="no fact by 2020"):
        graph.train(until="2020")


def test_a_few_events_need_no_training_and_may_count_steps(tmp_path, run):
    rows = [("Ana", "visits", "Oslo", 1), ("Bo", "visits", "Rome", 2), ("Cy", "visits", "Rome", 3)]
    path = visits.write(tmp_path / "g.tsv", rows)
    for _ in range(2):
        for at, towns in ((9, ["Oslo", "Rome"]), (2, ["Oslo"]), (1, [])):
            [found] = run("forecast", path, "Ana", "visits", "_", "--at", at, "--columns", TIMED)
            assert ([own["id"] for own in found["candidates"]], found["calibrated"]) == (
                towns,
                False,
            )
        assert run("train", path, "--columns", TIMED)[0]["held_out"] == 0
    with pytest.raises(InputError, match="counts time in steps"):
        llmkg.open(path, columns=TIMED).forecast("Ana", "visits", at="2024-01-01")


def test_the_machines_time_zone_plays_no_part(tmp_path, monkeypatch):
    rows = [("a", "r", "b", "2024-03-01T23:30:00"), ("a", "r", "c", "2024-03-01T23:30:00-02:00")]
    path = visits.write(tmp_path / "g.tsv", rows)
    try:
        for zone in ("AAA-14", "BBB+12"):
            monkeypatch.setenv("TZ", zone)
            time.tzset()
            assert ids(llmkg.open(path).forecast("a", "r", at="2024-03-02")) == ["b"]
    finally:
        monkeypatch.undo()
        time.tzset()


def test_a_bad_line_does_not_stop_a_batch(trained, tmp_path, run):
    lines = [
        (("p5", "calls", "_", day(DAYS)), None),
        (("p5", "calls", "_", "01/03/2024"), "--dates"),
        (("p5", "calls", "_", "2024-02-30"), "no time"),
        (("p5", "calls", "_", "2024-03-01T10:00:99"), "clock"),
        (("p5", "calls", "_", "61"), "no time"),
        (("p5", "calls", "_"), "4 tab-separated"),
        (("_", "calls", "_", day(DAYS)), "either the head or the tail"),
        (("nobody", "calls", "_", day(DAYS)), "No entity"),
        (('"p5"', '"calls"', '"_"', f'"{day(DAYS)}"'), None),
        ((" p5", "calls ", "?", f" {day(DAYS)} "), None),
    ]
    path = visits.write(tmp_path / "queries.tsv", [line for line, _ in lines])
    found = run("forecast", trained, "--queries", path, "--top", 3)
    for own, (_, cause) in zip(found, lines, strict=True):
        assert cause in own["error"] if cause else own["candidates"] == found[0]["candidates"]
    spelt = run("forecast", trained, "--queries", path, "--top", 3, "--dates", "DD/MM/YYYY")
    assert spelt[1]["candidates"] == found[0]["candidates"]


def test_a_reader_is_shown_the_dated_events(trained, capsys):
    guest, _, host, when = max(
        (row for row in visits.events() if row[1] == "visits"), key=lambda r: r[3]
    )
    assert main(["forecast", str(trained), guest, "visits", "_", "--at", when]) == 0
    shown, notes = capsys.readouterr()
    assert f"since {host} → invites → {guest} ({day(DAYS - 2)})" in shown
    assert "train --until" in notes


def test_what_cannot_be_forecast_says_why(store, graph_file):
    with pytest.raises(InputError, match="No fact in the graph has a time"):
        llmkg.open(graph_file(["a|r|b"])).forecast("a", "r", at="2024")
    (store / FILE).write_bytes(b"broken")
    with pytest.raises(StoreError, match="Run llmkg train again"):
        llmkg.open(store).forecast("p1", "calls", at="2025")


@pytest.mark.parametrize("days", [1, 2])
def test_many_events_at_few_times_are_forecast(tmp_path, days):
    rows = [(f"a{n}", "calls", f"b{n}", day(own)) for n in range(80) for own in range(days)]
    graph = llmkg.open(visits.write(tmp_path / "g.tsv", rows))
    assert graph.train().held_out == 80 * (days - 1)
    assert ids(graph.forecast("a7", "calls", at=day(5)))[0] == "b7"


def test_intervals_train_both_tasks_until_a_date(tmp_path):
    rows = [(f"a{n}", "leads", f"b{n}", 2000 + n, "..") for n in range(9)]
    graph = llmkg.open(visits.write(tmp_path / "g.tsv", rows), columns=f"{TIMED[:-4]}start,end")
    trained = graph.train(until=2003)
    assert (trained.task, trained.facts, trained.forecast.facts) == ("complete", 4, 4)


def test_an_event_ages_though_nothing_else_has_happened(store, load):
    load([("p1", "invites", "p2", day(DAYS))], store)
    graph = llmkg.open(store)
    soon, late = (
        {
            own.id: own.probability
            for own in graph.forecast("p2", "visits", at=at, top=50).candidates
        }
        for at in (day(DAYS + 1), day(DAYS + 6))
    )
    assert soon["p1"] > 0.5 > 2 * late["p1"]
