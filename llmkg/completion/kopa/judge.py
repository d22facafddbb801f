"""Score facts by a tuned model: the gap between its two answers."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from llmkg.completion.calibration import Doubles
from llmkg.completion.kopa.prefix import Prefix
from llmkg.completion.signal import Pairs, by_relation
from llmkg.completion.vectors import VectorSignal
from llmkg.graph.numbered import Ints, as_fact
from llmkg.llm.prompts import Prompts, short
from llmkg.llm.protocol import Choice, Prefixing, Prompt
from llmkg.progress import Progress
from llmkg.rules.naming import Names

ANSWERS = " no", " yes"
_MARKS = "\ue000\ue001\ue002"  # For the head, the relation and the tail.
_AT_ONCE = 256


@dataclass(frozen=True)
class Phrasing:
    """Plain text, so that no template from an adapter's folder is ever run."""

    names: Names
    instructions: str
    question: str

    @classmethod
    def of(cls, names: Names, prompts: Prompts) -> "Phrasing":
        marks = dict(zip(("head", "relation", "tail"), _MARKS, strict=True))
        question = prompts.render("kopa", "question", **marks)
        return cls(names, prompts.render("kopa", "instructions"), question)

    def __call__(self, fact: Sequence[int]) -> Prompt:
        graph, (head, relation, tail) = self.names.graph, fact
        own = self.names.of_relation(graph.relations[relation])
        parts = graph.labels[head], own, graph.labels[tail]
        text = re.sub(f"[{_MARKS}]", lambda m: short(parts[_MARKS.index(m[0])]), self.question)
        return Prompt((self.instructions,), text)


@dataclass(frozen=True)
class Judge:
    model: Prefixing
    prefix: Prefix
    phrasing: Phrasing
    progress: Progress

    def __call__(self, facts: Ints, deadline: float = np.inf) -> Doubles:
        """A fact has NaN if the embeddings lack a part of it, or if there was no time."""
        vectors = VectorSignal("", self.phrasing.names.graph, self.prefix.embedding)
        gaps, known = np.full(len(facts), np.nan), np.zeros(len(facts), bool)
        for rows in by_relation(facts):
            known[rows] = vectors.knows(Pairs.of(facts[rows]))
        places = np.flatnonzero(known)
        for first in range(0, len(places), _AT_ONCE):
            if first and time.monotonic() > deadline:
                break
            if places[_AT_ONCE:].size:
                self.progress(f"Asking the adapter: {first:,} of {len(places):,} facts")
            own = facts[rows := places[first : first + _AT_ONCE]]
            with torch.no_grad():
                prefixes = self.prefix(torch.from_numpy(own))
            prompts = [*map(self.phrasing, own.tolist())]
            gaps[rows] = np.diff(self.model.choose_after(prefixes, prompts, Choice(ANSWERS)))[:, 0]
        return gaps

    def opinions(self, source: int, step: int, nodes: Sequence[int]) -> Doubles:
        """Score a query's candidates. One that it cannot score gets the mean of the others."""
        gaps = self(np.array([as_fact(source, step, node) for node in nodes], np.int32))
        is_scored = ~np.isnan(gaps)
        return np.where(is_scored, gaps, gaps[is_scored].sum() / max(is_scored.sum(), 1))
