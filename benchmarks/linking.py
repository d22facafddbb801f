"""Measure entity linking on validation questions: `python benchmarks/linking.py DATA_FOLDER`."""

import argparse
import gzip
import json
import random
import string
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from llmkg.graph.readers.files import read_files
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.writing import add
from llmkg.qa.linking.linker import Linker
from llmkg.qa.linking.text import key_of, words_of

DATASETS = ("metaqa", "pathquestion-2h", "pathquestion-3h")
Example = tuple[str, str]  # A question and its topic.


class HeldOut(EmbeddedGraph):
    """A graph without some names, nor any that differ from them only in case or punctuation."""

    def __init__(self, folder: Path, topics: Sequence[str]) -> None:
        super().__init__(folder)
        self._hidden = {key_of(words_of(topic)) for topic in topics}

    def names(self) -> pl.DataFrame:
        names = super().names()
        return names.filter(
            pl.Series(key_of(words_of(k)) not in self._hidden for k in names["key"])
        )


def read_examples(folder: Path) -> list[Example]:
    rows: list[dict[str, Any]] = []
    for path in sorted(folder.glob("*valid.jsonl*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        rows += map(json.loads, content.splitlines())
    return [(row["question"], row["topics"][0]) for row in rows]


def mistype(name: str, rng: random.Random) -> str:
    """Drop, add, change or swap one letter, anywhere but at the start."""
    places = [place for place, letter in enumerate(name) if place and letter.isalpha()]
    if not places:
        return name
    place, letter = rng.choice(places), rng.choice(string.ascii_lowercase)
    before, old = name[place - 1], name[place]
    new = rng.choice([before, before + letter + old, before + letter, old + before])
    return name[: place - 1] + new + name[place + 1 :]


def report(title: str, linker: Linker, examples: Sequence[Example]) -> None:
    started = time.process_time()
    found = [linker.link(question).mentions for question, _ in examples]
    seconds, size = time.process_time() - started, len(examples)
    right = sum(
        bool(mentions) and topic in [match.term for match in mentions[0].matches]
        for mentions, (_, topic) in zip(found, examples, strict=True)
    )
    whole = sum(any(m.matches[0].how != "partial" for m in mentions) for mentions in found)
    print(
        f"  {title:22} top-1 {right / size:6.1%}   no mention {found.count(()) / size:6.1%}   "
        f"none but partial {1 - whole / size:6.1%}   "
        f"mentions {sum(map(len, found)) / size:.3f}   {1000 * seconds / size:.1f} CPU ms"
    )


def measure(folder: Path, size: int, seed: int, work: Path) -> None:
    rng = random.Random(seed)
    examples = read_examples(folder)
    examples = rng.sample(examples, min(size, len(examples)))
    lowered = [(question.lower(), topic) for question, topic in examples]
    mistyped = [(text.replace(topic, mistype(topic, rng)), topic) for text, topic in examples]

    add(work / "store", read_files(folder.glob("kb.tsv*")))
    linker = Linker(EmbeddedGraph(work / "store"), work / "whole")
    started = time.process_time()
    linker.link("")
    built = time.process_time() - started
    print(f"{folder.name}: {len(examples)} questions; index built in {built:.2f} CPU s")
    report("as typed", linker, examples)
    report("lower case", linker, lowered)
    report("one typo", linker, mistyped)

    linker = Linker(HeldOut(work / "store", [topic for _, topic in examples]), work / "held-out")
    linker.link("")
    report("held out", linker, examples)
    report("held out, lower case", linker, lowered)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder that holds {', '.join(DATASETS)}")
    parser.add_argument("--size", type=int, default=1000, help="questions for each data set")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for dataset in DATASETS:
        with tempfile.TemporaryDirectory() as work:
            measure(arguments.data / dataset, arguments.size, arguments.seed, Path(work))


if __name__ == "__main__":
    main()
