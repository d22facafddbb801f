"""What an adapter's folder says of it, for the program and for a reader."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from llmkg.errors import InputError

FORMAT = 1
CARD, EMBEDDINGS = "kopa.json", "embeddings.safetensors"


@dataclass(frozen=True, slots=True)
class Validation:
    """Accuracies on held-out facts and as many false ones, which the adapter has not seen."""

    cases: int
    alone: float
    ranker: float
    together: float
    weight: float  # What it has earned beside the ranker.
    pairs: int  # That it was tuned on.


@dataclass(frozen=True, slots=True)
class Card:
    base: str
    graph: str  # Its name...
    state: str
    facts: int
    probes: list[list[int]]  # ...and a few of its facts, numbered as the embeddings are.
    checksums: dict[str, str]  # Of the files that only work together.
    tokens: list[str]
    instructions: str
    question: str  # With a mark in the place of each part of the fact.
    alone: list[float]  # Turn its score into log-odds...
    usual: list[float]  # ...and the ranker's log-odds into the score to expect.
    validation: Validation

    @classmethod
    def read(cls, folder: Path) -> Card:
        try:
            fields = json.loads((folder / CARD).read_bytes())
            if (written := fields.pop("format")) > FORMAT:
                raise InputError(f"{folder / CARD} has format {written}. Upgrade llmkg to use it.")
            return cls(**fields | {"validation": Validation(**fields["validation"])})
        except OSError as error:
            cause = f"{folder} is no KoPA adapter: {CARD}: {error.strerror}"
            raise InputError(f"{cause}. `llmkg train --adapter kopa` makes one.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{folder / CARD} is damaged. Tune the adapter again.") from error

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(json.dumps({"format": FORMAT, **asdict(self)}))
        (folder / "README.md").write_text(self._text(), "utf-8")

    def _text(self) -> str:
        found = self.validation
        return f"""---
base_model: {json.dumps(self.base)}
library_name: peft
---

# KoPA adapter

It scores the facts of one graph, {json.dumps(self.graph)} ({self.facts:,} facts, state
`{self.state}`), and is of no use for another. Run it with `llmkg check GRAPH --adapter FOLDER`.

It was tuned on {found.pairs:,} true and false facts, each after the prefix tokens
{", ".join(self.tokens)}. `{EMBEDDINGS}` holds the graph's ids and embeddings, so share it only
with those who may see the graph.

| Judge | Accuracy on {found.cases:,} held-out cases |
|---|---|
| The adapter alone | {found.alone:.1%} |
| The ranker alone | {found.ranker:.1%} |
| Both, at a weight of {found.weight:.2f} | {found.together:.1%} |
"""
