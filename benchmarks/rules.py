"""Rules: quality, the count of all short ones, and what a model adds. See docs/benchmarks.md."""

import argparse
import resource
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from reporting import show

import llmkg
from llmkg.api import CONFIDENCE, SUPPORT
from llmkg.evaluation.ranks import Figures, margin_of
from llmkg.rules.census import census
from llmkg.rules.mining import Miner
from llmkg.rules.proposing import Wish
from llmkg.settings import DEFAULT_MODEL
from llmkg.trials import rule_trial


def opened(options, folder, **settings):
    return rule_trial(folder, split=options.split, quoting="none", **settings)


def quality(options, folder):
    with opened(options, folder, no_llm=True, minutes=options.minutes) as run:
        show(set=folder.name, **asdict(Figures.of(run.ranks(None))))


def counting(options, folder):
    """Time the count alone, and then all that `rules mine --every` does, from the file."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as workspace:
        graph = llmkg.open(next(folder.glob("train.*")), workspace=workspace, quoting="none")
        curator = graph.curator()
        (relations, _, _), finished = census(Miner(curator.numbered, curator.settings.rules), 2)
        counted, peak = time.monotonic(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        show(rules=len(relations), finished=finished, seconds=counted - began, mib=peak // 1024)
        mined = graph.mine_rules(support=2, confidence=0, longest=2, every=True)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        show(queued=mined.found, seconds=time.monotonic() - counted, mib=peak // 1024)


def chatrule(options, folder):
    """Compare the same queries with and without the model, on all facts and on a tenth."""
    (preset := Path(tempfile.mkdtemp(), "unworded.toml")).write_text("[chatrule]\nworded = 1")
    wish, loaded = Wish(SUPPORT, CONFIDENCE), []
    for keep in options.keep:
        alone = None
        for settings in ({"no_llm": True}, {"model": options.model, "preset": str(preset)}):
            with opened(options, folder, keep=keep, **settings) as run:
                report, ranks = run.report(wish, None, 0), run.ranks(None)
                loaded.append(run.curator.models.language)
                items = run.curator.queue.items()
            gains = 1 / ranks - 1 / (alone := ranks if alone is None else alone)
            own = sum(item.details["origin"] == ["model"] for item in items)
            figures = {"gain": gains.mean(), "margin": margin_of(gains), "only_the_models": own}
            show(set=folder.name, keep=keep, **settings, **figures, **asdict(report))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "counting", "chatrule"])
    parser.add_argument("data", type=Path, help="holds the data sets' folders")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--split", default="test")
    parser.add_argument("--minutes", type=float, default=float("inf"))
    parser.add_argument("--keep", type=float, nargs="+", default=[1, 0.1])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    for name in options.sets:
        globals()[options.measure](options, options.data / name)


if __name__ == "__main__":
    main()
