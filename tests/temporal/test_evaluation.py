import pytest

from llmkg.errors import InputError
from llmkg.trials import forecast_trial
from tests.temporal import visits
from tests.temporal.visits import day


def data_set(folder, **splits):
    for name, rows in splits.items():
        visits.write(folder / f"{name}.tsv", rows)
    return folder


def test_only_the_answers_of_a_querys_own_date_are_filtered(tmp_path):
    train = [("Ana", "visits", "Oslo", day(1)), ("Bo", "visits", "Rome", day(0))]
    for towns, rank in ((["Rome"], 2), (["Rome", "Oslo"], 1)):
        test = [("Ana", "visits", town, day(9)) for town in towns]
        report = forecast_trial(data_set(tmp_path, train=train, test=test)).report(None, 0, False)
        assert (report.tails.mr, report.all.queries) == (rank, 2 * len(towns))


def test_the_ranker_beats_recurrency_and_multi_step_reads_no_test_event(tmp_path):
    events = visits.events()
    bounds = {"train": (0, 40), "valid": (40, 50), "test": (50, 60)}
    splits = {n: [e for e in events if day(a) <= e[3] < day(b)] for n, (a, b) in bounds.items()}
    trial = forecast_trial(data_set(tmp_path, **splits))
    single, multiple = (trial.report(None, 0, multi_step) for multi_step in (False, True))
    assert single.all.queries == single.recurrency.queries == 2 * len(splits["test"])
    assert min(single.all.mrr, single.rules_alone.mrr) > single.recurrency.mrr + 0.15
    assert single.all.mrr > multiple.all.mrr + 0.15
    assert trial.report(30, 0, False).all.queries == 30


def test_a_split_that_is_not_by_time_is_refused(tmp_path):
    events = visits.events(5)
    with pytest.raises(InputError, match="all later than"):
        forecast_trial(data_set(tmp_path, train=events[::2], test=events[1::2])).report(
            None, 0, False
        )
