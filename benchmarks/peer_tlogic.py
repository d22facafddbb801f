"""Learn and apply temporal rules beside TLogic's own code, in turn. See docs/benchmarks.md."""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from reporting import show

from llmkg.evaluation.ranks import margin_of, rank

PROCESSES = len(os.sched_getaffinity(0))


def timed(command, folder=None):
    began = time.monotonic()
    said = subprocess.check_output([*map(str, command)], cwd=folder, text=True)
    return time.monotonic() - began, said


def laid_out(splits, sample, folder):
    """The other test events go to its validation file, which it reads only as history."""
    every, numbers = [row for rows in splits.values() for row in rows], {}
    for kind, columns in {"entity": (0, 2), "relation": (1,), "ts": (3,)}.items():
        names = sorted({row[column] for row in every for column in columns})
        numbers[kind] = {name: number for number, name in enumerate(names)}
        (folder / f"{kind}2id.json").write_text(json.dumps(numbers[kind]))
    rest = splits["valid"] + sorted({*splits["test"]} - {*sample})
    for name, rows in {"train": splits["train"], "valid": rest, "test": sample}.items():
        (folder / f"{name}.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    return numbers["entity"]


def reciprocals(candidates, sample, test, numbers):
    """Rank as `llmkg eval forecast` does. Its queries for heads follow those for tails."""
    true = defaultdict(list)
    for row, way in ((row, way) for row in test for way in (0, 2)):
        true[row[way], row[1], row[3], way].append(numbers[row[2 - way]])
    for place, (row, way) in enumerate((row, way) for way in (0, 2) for row in sample):
        scores, own = np.zeros(len(numbers)), candidates[str(place)]
        scores[[*map(int, own)]] = [*own.values()]
        yield 1 / rank(scores, numbers[row[2 - way]], np.array(true[row[way], row[1], row[3], way]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data set's folder")
    parser.add_argument("code", type=Path, help="TLogic's folder mycode")
    parser.add_argument("python", help="one with NumPy 1, pandas and joblib")
    parser.add_argument("--events", type=int, default=200, help="that the peer forecasts")
    options = parser.parse_args()
    splits = {
        name: [tuple(line[:-1].split("\t")) for line in gzip.open(path, "rt")]  # noqa: SIM115
        for name in ("train", "valid", "test")
        for path in [options.data / f"{name}.tsv.gz"]
    }
    sample = sorted(random.Random(0).sample(splits["test"], options.events), key=lambda row: row[3])
    with tempfile.TemporaryDirectory() as name:
        data, output, work = (Path(name, own) for own in ("data/set", "output/set", "work"))
        for folder in (data, output, work):
            folder.mkdir(parents=True)
        numbers, usual = (
            laid_out(splits, sample, data),
            ["-d", "set", "-l", 1, 2, 3, "-p", PROCESSES],
        )
        command = [options.python, options.code / "learn.py", *usual, "-n", 200, "-s", 12]
        learning, _ = timed(command, work)
        [rules] = output.glob("*_rules.json")
        command = [options.python, options.code / "apply.py", *usual, "-w", 0, "-r", rules.name]
        applying = float(timed(command, work)[1].split("Application finished in ")[1].split()[0])
        candidates = json.loads(next(output.glob("*cands*")).read_text())
    own = np.array([*reciprocals(candidates, sample, splits["test"], numbers)])
    theirs = learning + applying * len(splits["test"]) / len(sample)
    figures = {"queries": len(own), "mrr": own.mean(), "margin": margin_of(own)}
    show(system="TLogic", **figures, learning=learning, applying=applying, seconds_for_all=theirs)
    command = [sys.executable, "-m", "llmkg", "eval", "forecast", options.data, "--json"]
    ours, said = timed([*command, "--preset", "tlogic"])
    show(system="llmkg", **json.loads(said), seconds=ours, times_as_fast=theirs / ours)


if __name__ == "__main__":
    main()
