"""All that training learned, kept by keys and not by numbers, so that the graph may change."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from llmkg.completion.audition import Audition
from llmkg.completion.calibration import Logistic
from llmkg.completion.checker import Checker
from llmkg.completion.embeddings import MODELS, Embedding, Reader
from llmkg.completion.files import read_model, write_model
from llmkg.completion.ranker import Ranker
from llmkg.graph.numbered import TERM, Ints, Numbered
from llmkg.rules.mining import Chains, renumbered

FORMAT = 1
FILE = "completion.safetensors"


@dataclass(frozen=True)
class Model:
    state: str  # Of the graph that it was trained on.
    nodes: pl.DataFrame
    relations: Sequence[str]
    signals: Sequence[str]  # Those that the ranker reads. With none, it goes by rules alone.
    chains: dict[int, Chains] = field(default_factory=dict)
    embeddings: dict[str, Embedding] = field(default_factory=dict)  # By their signals.
    ranker: Ranker | None = None  # None where there were too few facts to fit one.
    probability: Logistic | None = None
    openness: Logistic | None = None
    audition: Audition = field(default_factory=Audition.none)
    checker: Checker | None = None  # It reads the same signals, of given facts.

    def renumbered(self, graph: Numbered, encode: Callable[[Ints], Tensor | None]) -> Model:
        """Follow a graph that has changed. `encode` gives the text vectors of some of its nodes."""
        if self.relations == graph.relations and self.nodes.equals(graph.nodes.select(TERM)):
            return self
        rows, embeddings = graph.places_in(self.nodes), deepcopy(self.embeddings)
        steps = graph.steps_of(self.relations)
        for each in embeddings.values():
            each.table = each.table[rows] * torch.from_numpy(rows >= 0)[:, None]
            if not each.learns_table and len(new := np.flatnonzero(rows < 0).astype(np.int32)):
                each.table[new] = encode(new)  # type: ignore[assignment]
            moved = torch.zeros(2 * len(graph.relations), each.steps.shape[1])
            moved.numpy()[steps[steps >= 0]] = each.steps.data.numpy()[steps >= 0]
            each.steps.data = moved
        nodes = np.full(len(self.nodes), -1, np.int32)
        nodes[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        if checker := deepcopy(self.checker):
            usual, relations = checker.offsets.median(), steps[::2] // 2
            moved = usual.repeat(len(graph.relations))
            moved.numpy()[relations[relations >= 0]] = checker.offsets.numpy()[relations >= 0]
            checker.offsets = moved
        return replace(
            self,
            nodes=graph.nodes.select(TERM),
            relations=graph.relations,
            chains=renumbered(self.chains, steps),
            embeddings=embeddings,
            audition=self.audition.renumbered(nodes, steps),
            checker=checker,
        )

    def save(self, path: Path) -> None:
        self.nodes.write_parquet(table := io.BytesIO())
        tensors = {"nodes": torch.frombuffer(table.getbuffer(), dtype=torch.uint8)}
        for name, part in {
            **self.embeddings,
            "ranker": self.ranker,
            "checker": self.checker,
        }.items():
            tensors |= {
                f"{name}.{key}": t for key, t in (part.state_dict() if part else {}).items()
            }
        columns = zip(*(Chains.none(), *self.chains.values()), strict=True)
        for name, own in zip(Chains._fields, columns, strict=True):
            tensors[f"chains.{name}"] = torch.from_numpy(np.concatenate(own))
        for name, array in self.audition._asdict().items():
            tensors[f"audition.{name}"] = torch.from_numpy(array.copy())
        about = {
            "format": FORMAT,
            **{name: getattr(self, name) for name in ("state", "relations", "signals")},
            "chains": [[step, len(own.bodies)] for step, own in self.chains.items()],
            "embeddings": {
                name: type(own).__name__.lower() for name, own in self.embeddings.items()
            },
            "calibration": [each and each.weights for each in (self.probability, self.openness)],
        }
        write_model(path, about, tensors)

    @classmethod
    def load(cls, path: Path) -> Model | None:
        return read_model(path, FORMAT, cls._parsed)

    @classmethod
    def _parsed(cls, about: dict[str, Any], tensors: dict[str, Tensor]) -> Model:
        def part(name: str) -> dict[str, Tensor]:
            pairs = ((key.partition("."), tensor) for key, tensor in tensors.items())
            return {key: tensor for (owner, _, key), tensor in pairs if owner == name}

        embeddings, ranker, checker = {}, None, None
        for name, kind in about["embeddings"].items():
            own = part(name)
            embeddings[name] = (MODELS | {"reader": Reader})[kind](own["table"], len(own["steps"]))
            embeddings[name].eval().load_state_dict(own, assign=True)
        if own := part("ranker"):
            (ranker := Ranker(len(own["mean"]))).load_state_dict(own)
        if own := part("checker"):
            (checker := Checker(len(own["mean"]), len(own["offsets"]))).load_state_dict(own)
        bounds = np.cumsum([size for _, size in about["chains"]], dtype=int)
        columns = (np.split(part("chains")[name].numpy(), bounds) for name in Chains._fields)
        chains = {
            step: Chains(*own) for (step, _), *own in zip(about["chains"], *columns, strict=False)
        }
        probability, openness = (each and Logistic(each) for each in about["calibration"])
        nodes = pl.read_parquet(tensors["nodes"].numpy().tobytes())
        own_fields = (
            about["relations"],
            about["signals"] if ranker or checker else [],
            chains,
            embeddings,
            ranker,
        )
        kept = {name: tensor.numpy() for name, tensor in part("audition").items()}
        audition = Audition(**kept) if kept else Audition.none()
        return cls(about["state"], nodes, *own_fields, probability, openness, audition, checker)


def untrained(graph: Numbered, state: str) -> Model:
    """Give a model that goes by rules alone, and mines them as its queries need them."""
    return Model(state, graph.nodes.select(TERM), graph.relations, [])
