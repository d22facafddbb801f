"""An adapter's folder, checked against the graph and the model that it is to work with."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from llmkg.completion.calibration import Doubles
from llmkg.completion.kopa.card import CARD, EMBEDDINGS, Card
from llmkg.completion.kopa.judge import Judge, Phrasing
from llmkg.completion.kopa.prefix import Prefix
from llmkg.completion.model import Model
from llmkg.errors import InputError
from llmkg.folders import replacing
from llmkg.llm.adapter import CONFIG, PROJECTION, WEIGHTS, checksum
from llmkg.llm.models import Models
from llmkg.rules.naming import Names

NAME = "kopa"  # Of the recipe, of the workspace's folder, and for --adapter.
_CURRENT = "current"  # Names the adapter that is in use.
_PARTS = {
    CONFIG: "settings",
    WEIGHTS: "weights",
    PROJECTION: "projection",
    EMBEDDINGS: "embeddings",
}


@dataclass(frozen=True)
class Kopa:
    folder: Path
    card: Card
    names: Names
    models: Models

    @classmethod
    def opened(cls, folder: Path, names: Names, models: Models) -> Kopa:
        card = Card.read(folder)
        for file, own in checksums(folder).items():
            if own != card.checksums.get(file):
                raise InputError(
                    f"The adapter {folder} was not made with the {_PARTS[file]} that {file} holds. "
                    "Put that file back, or tune the adapter again."
                )
        return cls(folder, card, names, models)

    @cached_property
    def embeddings(self) -> Model:
        """Numbered as the graph is now."""
        graph, model = self.names.graph, Model.load(self.folder / EMBEDDINGS)
        assert model
        probes = np.array(self.card.probes, np.int32)
        found = graph.facts_of(
            replace(graph, nodes=model.nodes, relations=model.relations, facts=probes)
        )
        if 2 * graph.holds(found).sum() < len(probes):
            cause = "entity ids" if 2 * len(found) < len(probes) else "facts about those ids"
            raise InputError(
                f"The adapter {self.folder} was made for the graph {self.card.graph!r}, and this "
                f"one lacks most of its {cause}. Tune another, or give --no-llm."
            )
        return model.renumbered(graph, lambda _: None)

    @cached_property
    def judge(self) -> Judge:
        card, embedding = self.card, self.embeddings.embeddings["embeddings"]
        prefix = Prefix.saved(self.folder, embedding, card.tokens)
        phrasing = Phrasing(self.names, card.instructions, card.question)
        return Judge(
            self.models.tuned(card.base, self.folder), prefix, phrasing, self.models.progress
        )

    def joined(self, odds: Doubles, gaps: Doubles, alone: bool) -> Doubles:
        """Add to the ranker's log-odds what the adapter says beyond them."""
        card = self.card
        more = card.validation.weight * (gaps - np.polyval(card.usual, odds))
        return np.where(
            np.isnan(gaps), odds, np.polyval(card.alone, gaps) if alone else odds + more
        )


def checksums(folder: Path) -> dict[str, str]:
    return {file: checksum(folder / file) for file in _PARTS}


def located(workspace: Path, name: str, needed: bool) -> Path | None:
    """Find the adapter that --adapter names, which by default is the workspace's own."""
    if name not in ("", NAME):
        return Path(name)
    if (mark := workspace / NAME / _CURRENT).exists():
        return mark.with_name(mark.read_text().strip())
    if needed:
        raise InputError("This graph has no adapter yet. Run: llmkg train GRAPH --adapter kopa")
    return None


def is_kopa(name: str) -> bool:
    return name == NAME or (bool(name) and (Path(name) / CARD).exists())


def install(folder: Path) -> None:
    """Put an adapter in use at once, and then delete those before it."""
    with replacing(folder.with_name(_CURRENT)) as draft:
        draft.write_text(folder.name)
    for path in folder.parent.glob("llmkg-*"):
        if path != folder:
            shutil.rmtree(path, ignore_errors=True)
