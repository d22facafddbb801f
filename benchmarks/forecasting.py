"""Measure forecasts: their quality, and their time. See docs/benchmarks.md."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
from reporting import show

import llmkg
from llmkg.trials import forecast_trial

COLUMNS = "head", "relation", "tail", "time"


def quality(data):
    """One model serves both protocols."""
    began, trial = time.monotonic(), forecast_trial(data)
    for multi_step in (False, True):
        report = asdict(trial.report(None, 0, multi_step))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        show(set=data.name, **report, seconds_so_far=time.monotonic() - began, mebibytes=peak)


def speed(data):
    """Train by the command line, and then load the test events, a day at a time."""
    train, valid, test = (
        pl.read_csv(path, separator="\t", has_header=False, quote_char=None, new_columns=COLUMNS)
        for path in (data / f"{name}.tsv.gz" for name in ("train", "valid", "test"))
    )
    with tempfile.TemporaryDirectory() as name:
        store, file = Path(name, "store"), Path(name, "events.tsv")

        def load(events):
            events.write_csv(file, separator="\t", include_header=False, quote_style="never")
            llmkg.load(file, store)

        def command(*arguments):
            began = time.monotonic()
            subprocess.check_output([sys.executable, "-m", "llmkg", *arguments, "--json"])
            return time.monotonic() - began

        load(past := pl.concat([train, valid]))
        training, graph, days = command("train", store), llmkg.open(store), []
        first = *past.row(0)[:2], "_"
        for number, day in enumerate(test.partition_by("time")):
            if number == 15:  # The same days should cost the same in a graph ten times as large.
                copies = (past.with_columns(pl.col("head", "tail") + f" {n}") for n in range(9))
                known = day.filter(pl.col("head").is_in(past["head"].implode())).rows()
                singles = [timed(graph.forecast, *row[:2], at=row[3]) for row in known]
                show(
                    queries=len(singles), ms=np.median(singles), slowest=np.quantile(singles, 0.95)
                )
                load(pl.concat(copies))
            loading = timed(load, day)
            days.append((loading, timed(graph.refresh) + timed(graph.forecast, *first, at="2100")))
        for size, own in ((len(past), days[1:15]), (10 * len(past), days[16:])):
            loading, following = np.median(own, 0)
            show(events=size, ms_to_load_a_day=loading, ms_to_the_next_forecast=following)
        show(training=training, one_command=command("forecast", store, *first, "--at", "2100"))


def timed(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return 1000 * (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "speed"])
    parser.add_argument("data", type=Path, help="a data set's folder")
    options = parser.parse_args()
    globals()[options.measure](options.data)


if __name__ == "__main__":
    main()
