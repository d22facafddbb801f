"""Mine and apply rules beside AnyBURL, in turn, each as whole processes. See docs/benchmarks.md.

AnyBURL learns, and PyClause, which is by its authors and quicker, applies its rules.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from reporting import show

SPLITS = "train", "valid", "test"
THREADS = len(os.sched_getaffinity(0))
APPLYING = """
from c_clause import Loader, RankingHandler
from clause import Options
options = Options()
for part in ("loader", "ranking_handler"):
    options.set(f"{part}.num_threads", THREADS)
loader = Loader(options=options.get("loader"))
loader.load_data(data="train", filter="valid", target="test")
loader.load_rules(rules="rules-SECONDS")
ranker = RankingHandler(options=options.get("ranking_handler"))
ranker.calculate_ranking(loader=loader)
ranker.write_ranking(path="ranking", loader=loader)
"""


def timed(command, folder=None):
    began = time.monotonic()
    done = subprocess.run([*map(str, command)], cwd=folder, capture_output=True, text=True)
    return time.monotonic() - began, done.stdout


def peer(options, folder, seconds):
    """Its own defaults, but for the threads."""
    settings = f"PATH_TRAINING = train\nPATH_OUTPUT = rules\nSNAPSHOTS_AT = {seconds}\n"
    (folder / "learning").write_text(f"{settings}WORKER_THREADS = {THREADS}\n")
    learning, _ = timed(
        ["java", "-cp", options.jar, "de.unima.ki.anyburl.Learn", "learning"], folder
    )
    script = APPLYING.replace("THREADS", str(THREADS)).replace("SECONDS", str(seconds))
    (folder / "ranking").unlink(missing_ok=True)
    applying, _ = timed([options.pyclause, "-c", script], folder)
    return learning, applying, mrr_of(folder)


def mrr_of(folder):
    """Rank by its order, which has settled the ties. An answer past its best 100 counts as 0."""
    true, total = defaultdict(set), 0.0
    for split in SPLITS:
        for head, relation, tail in map(str.split, (folder / split).read_text().splitlines()):
            true[relation, tail, 0].add(head)
            true[relation, head, 1].add(tail)
    lines = (folder / "ranking").read_text().splitlines()
    for fact, *lists in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
        head, relation, tail = fact.split()
        for way, (source, answer) in enumerate(((tail, head), (head, tail))):
            aside = true[relation, source, way] - {answer}
            listed = [name for name in lists[way].split()[1::2] if name not in aside]
            total += 1 / (1 + listed.index(answer)) if answer in listed else 0
    return total / (2 * len((folder / "test").read_text().splitlines()))


def ours(dataset, seconds):
    script = Path(__file__).with_name("rules.py")
    command = [sys.executable, script, "quality", dataset.parent, dataset.name]
    taken, printed = timed([*command, "--minutes", seconds / 60])
    return taken, json.loads(printed)["mrr"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("jar", type=Path, help="AnyBURL's")
    parser.add_argument("pyclause", type=Path, help="a Python that has PyClause")
    parser.add_argument("--seconds", type=int, nargs="+", default=[10, 30, 100])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for split in SPLITS:
            [path] = options.dataset.glob(f"{split}.*")
            with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
                Path(name, split).write_bytes(file.read())
        for seconds in options.seconds:
            learning, applying, mrr = peer(options, Path(name), seconds)
            taken, own = ours(options.dataset, seconds / 20)
            figures = {"peer_mrr": mrr, "our_seconds": taken, "our_mrr": own, "threads": THREADS}
            show(
                learning=learning, applying=applying, ratio=(learning + applying) / taken, **figures
            )


if __name__ == "__main__":
    main()
