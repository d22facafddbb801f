"""A data set's files, and its facts under one numbering."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.numbered import Ints, Numbered, both_ways
from llmkg.graph.readers.files import read_files
from llmkg.graph.readers.options import ReadOptions

Reader = Callable[[str], list[Batch] | None]


@dataclass(frozen=True)
class DataSet:
    folder: Path
    reading: ReadOptions
    keep: float = 1  # The share of the training facts that is kept. The others are the "rest".

    def __call__(self, split: str) -> list[Batch] | None:
        files = dataset_files(self.folder)
        if not 0 < self.keep <= 1:
            raise InputError(f"--keep is a share above 0 and up to 1, not {self.keep:g}.")
        if split not in ("train", "rest"):
            return [*read_files([files[split]], self.reading)] if split in files else None
        if split == "rest" and self.keep == 1:
            return None
        tables = files.get("entities"), files.get("relations")
        random, is_train = np.random.default_rng(0), split == "train"
        return [
            replace(
                batch,
                facts=batch.facts.filter((random.random(len(batch.facts)) < self.keep) == is_train),
            )
            for batch in read_files([files["train"]], self.reading, *tables)
        ]


class Splits(NamedTuple):
    """Each has numbers for the nodes of all."""

    graph: Numbered
    asked: Numbered
    true: Numbered

    @classmethod
    def read(cls, graph: Numbered, read: Reader, split: str = "test") -> "Splits":
        others = {name: Numbered.read(read(name) or []) for name in ("valid", "test", "rest")}
        if not len(others.get(split, ())):
            raise InputError(f"The data set has no {split} facts.")
        for other in others.values():
            graph = graph.widened(other)
        facts = {name: graph.facts_of(other) for name, other in others.items()}
        true = graph.having(np.concatenate([graph.facts, *facts.values()]))
        return cls(graph, graph.having(facts[split]), true)

    def rows(self, limit: int | None, seed: int = 0) -> Ints:
        return np.random.default_rng(seed).permutation(both_ways(self.asked.facts))[:limit]


def dataset_files(folder: Path) -> dict[str, Path]:
    """Find each split's file, and those that describe the entities and the relations."""
    optional = "valid", "valid_negatives", "test_negatives", "entities", "relations"
    names = "train", "test", *optional
    found = {name: sorted(folder.glob(f"{name}.*")) for name in names}
    if not (found["train"] and found["test"]) or any(own[1:] for own in found.values()):
        raise InputError(
            f"{folder} needs one file named train and one named test (such as train.tsv). "
            f"It may have one each named {', '.join(optional)}."
        )
    return {name: own[0] for name, own in found.items() if own}
