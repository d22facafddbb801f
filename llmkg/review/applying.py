"""The facts that accepted items imply, each marked so that it can be taken back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import APPLIED, Fact
from llmkg.graph.numbered import Ints, Numbered
from llmkg.graph.protocol import Graph
from llmkg.review.items import rejected_facts, triple_of
from llmkg.review.queue import Item, Queue
from llmkg.rules.constraints import typed
from llmkg.rules.counting import applies, measured, pairs_of
from llmkg.rules.rule import Constraint, Rule, from_json
from llmkg.rules.walking import HELD

MAX_FACTS = 10_000_000


@dataclass(frozen=True)
class Implied:
    """Facts that the graph lacks, each from the most confident item that gives it."""

    run: str  # A time, by which they are taken back.
    items: Sequence[Item]
    left_out: Mapping[str, int]  # By cause.
    written: int | None  # None for a preview.
    _graph: Numbered
    _rows: Ints
    _givers: NDArray[np.intp]
    _confidences: Sequence[float]

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[tuple[Fact, Item]]:
        for row, giver in zip(self._rows.tolist(), self._givers.tolist(), strict=True):
            item, fact = self.items[giver], self._graph.fact(*row)
            yield (
                replace(fact, confidence=self._confidences[giver], source=self._source(item)),
                item,
            )

    @property
    def counts(self) -> dict[str, int]:
        """Those of each item, by its id."""
        sizes = np.bincount(self._givers, minlength=len(self.items)).tolist()
        return {item.id: size for item, size in zip(self.items, sizes, strict=True)}

    def batch(self) -> Batch:
        nodes, (heads, relations, tails) = self._graph.nodes, self._rows.T
        columns = {
            "head": nodes["key"].gather(heads),
            "relation": pl.Series(self._graph.relations).gather(relations),
            "tail": nodes["key"].gather(tails),
            **{n: nodes[n].gather(tails).replace("", None) for n in ("datatype", "language")},
            "confidence": pl.Series(self._confidences, dtype=pl.Float64).gather(self._givers),
            "source": pl.Series([*map(self._source, self.items)], dtype=pl.String).gather(
                self._givers
            ),
        }
        return Batch(pl.DataFrame(columns))

    def _source(self, item: Item) -> str:
        return f"{APPLIED}{item.id} {self.run}"


def implied(graph: Numbered, queue: Queue, ids: Sequence[str], takes_values: bool) -> Implied:
    """Apply each accepted rule once, to the graph as it is. `ids` picks some accepted items."""
    accepted = queue.items(status="accepted")
    for id in {*ids} - {item.id for item in accepted}:
        raise InputError(f"No accepted item has the id {id!r}. `review accept` comes first.")
    rules = {item.id: from_json(item.details) for item in accepted if item.kind == "rule"}
    limits = [
        rule for rule in rules.values() if isinstance(rule, Constraint) and applies(graph, rule)
    ]
    items = [
        i
        for i in accepted
        if i.id in (ids or [i.id]) and not isinstance(rules.get(i.id), Constraint)
    ]
    counted = measured(graph, (rules[item.id] for item in items if item.id in rules))
    if (count := sum(own.body_size - own.support for own in counted.values())) > MAX_FACTS:
        raise InputError(
            f"The rules give {count:,} facts, and the limit is {MAX_FACTS:,}. Name some by id."
        )

    def confidence(item: Item) -> float:
        own = (
            counted[rules[item.id]].pca_confidence
            if item.id in rules
            else item.details["probability"]
        )
        return round(float(own), 4)

    def given(item: Item) -> Ints:
        if not isinstance(rule := rules.get(item.id), Rule):
            return graph.numbered([triple_of(item)])
        if not applies(graph, rule):
            return graph.facts[:0]
        pairs = pairs_of(graph, rule)
        facts: Ints = pairs.facts[pairs.standing != HELD]
        return facts[~graph.values[facts[:, 0]]]

    items.sort(key=lambda item: (-confidence(item), item.id))
    each = [*map(given, items)]
    rows, givers = (
        np.concatenate([graph.facts[:0], *each]),
        np.repeat(np.arange(len(each)), [*map(len, each)]),
    )
    left_out, is_named = Counter[str](), (rows >= 0).all(1)
    left_out["that name what the graph no longer has"] = int((~is_named).sum())
    places = np.flatnonzero(is_named)
    places = places[np.sort(np.unique(graph.keys(rows[places]), return_index=True)[1])]
    places = places[~graph.holds(rows[places])]
    refused = graph.numbered(rejected_facts(queue))
    tests: dict[str, Callable[[Ints], NDArray[np.bool_]]] = {
        "that a reviewer has rejected": graph.having(refused[(refused >= 0).all(1)]).holds,
        "whose value a property would hold, with no provenance": lambda own: (
            graph.values[own[:, 2]] & (not takes_values)
        ),
        "that would break an accepted constraint": lambda own: _breaking(graph, limits, own),
    }
    for cause, test in tests.items():
        left_out[cause] = int((unfit := test(rows[places])).sum())
        places = places[~unfit]
    run = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return Implied(
        run, items, +left_out, None, graph, rows[places], givers[places], [*map(confidence, items)]
    )


def runs_in(graph: Graph) -> dict[str, set[tuple[str, str]]]:
    """Find the relations and the sources of the facts that each run has written, oldest first."""
    runs: dict[str, set[tuple[str, str]]] = {}
    for facts in (batch.facts for batch in graph.batches() if "source" in batch.facts):
        marked = facts.filter(pl.col("source").str.starts_with(APPLIED))
        for relation, source in marked.select("relation", "source").unique().iter_rows():
            runs.setdefault(source.rpartition(" ")[2], set()).add((relation, source))
    return dict(sorted(runs.items()))


def _breaking(graph: Numbered, limits: Sequence[Constraint], rows: Ints) -> NDArray[np.bool_]:
    """Where two new facts would each be the one value, neither is taken."""
    breaking = np.zeros(len(rows), bool)
    for limit in limits:
        step = graph.step(limit.step)
        own = np.flatnonzero(rows[:, 1] == step // 2)
        sources = rows[own, 2 * (step % 2)]
        if limit.type is None:
            breaking[own] |= (graph.widths(step) + np.bincount(sources, minlength=len(graph)))[
                sources
            ] > 1
        else:
            _, kept, judged = typed(graph, sources, limit.type)
            breaking[own] |= judged & ~kept
    return breaking
