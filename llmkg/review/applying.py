"""The facts that accepted items imply, each marked so that it can be taken back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from llmkg.rules.rule import Constraint, Rule, TemporalRule, from_json

MAX_FACTS = 10_000_000


@dataclass(frozen=True)
class Implied:
    """Facts that the graph lacks, each from the most confident item that gives it."""

    run: str  # A time, by which they are taken back.
    items: Sequence[Item]
    _graph: Numbered
    _rows: Ints
    _givers: NDArray[np.intp]
    _confidences: Sequence[float]
    left_out: Mapping[str, Implied] = field(default_factory=dict)  # By cause.
    written: int | None = None  # None for a preview.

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

    def of(self, place: int) -> Implied:
        """Give those of one of the items."""
        return self.taking(self._givers == place)

    def taking(self, wanted: NDArray[np.bool_] | NDArray[np.intp]) -> Implied:
        return replace(self, _rows=self._rows[wanted], _givers=self._givers[wanted])

    def _source(self, item: Item) -> str:
        return f"{APPLIED}{item.id} {self.run}"


def implied(graph: Numbered, queue: Queue, ids: Sequence[str], takes_values: bool) -> Implied:
    """Apply each accepted rule once, to the graph as it is. `ids` picks some accepted items."""
    accepted = [item for item in queue.items(status="accepted") if item.kind in ("rule", "fact")]
    for id in {*ids} - {item.id for item in accepted}:
        raise InputError(
            f"No accepted rule or predicted fact has the id {id!r}. `review accept` comes first."
        )
    every = {item.id: from_json(item.details) for item in accepted if item.kind == "rule"}
    rules = {id: rule for id, rule in every.items() if not isinstance(rule, TemporalRule)}
    for id in {*ids} & (every.keys() - rules.keys()):
        raise InputError(f"{id} is a temporal rule, which only `forecast` applies.")
    accepted = [item for item in accepted if item.kind == "fact" or item.id in rules]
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
            [(head, relation, tail)] = (
                row := graph.numbered([triple_of(item.details["fact"])])
            ).tolist()
            is_new = row.min() >= 0 and tail not in graph.ends(head, 2 * relation)
            return row if is_new else row[:0]
        if not applies(graph, rule):
            return graph.facts[:0]
        facts = pairs_of(graph, rule).new_facts
        return facts[~graph.values[facts[:, 0]]]

    items.sort(key=lambda item: (-confidence(item), item.id))
    each = [*map(given, items)]
    rows, sizes = np.concatenate([graph.facts[:0], *each]), [*map(len, each)]
    firsts = np.sort(np.unique(graph.keys(rows), return_index=True)[1])
    run, confidences = new_run(), [*map(confidence, items)]
    givers = np.repeat(np.arange(len(items)), sizes)
    return _sifted(
        Implied(run, items, graph, rows, givers, confidences).taking(firsts),
        queue,
        limits,
        takes_values,
    )


def _sifted(
    found: Implied, queue: Queue, limits: Sequence[Constraint], takes_values: bool
) -> Implied:
    graph, left_out = found._graph, {}
    refused = graph.numbered(rejected_facts(queue))
    tests: dict[str, Callable[[Implied], NDArray[np.bool_]]] = {
        "that a reviewer has rejected": lambda own: graph.having(
            refused[(refused >= 0).all(1)]
        ).holds(own._rows),
        "whose value a property would hold, with no provenance": lambda own: (
            graph.values[own._rows[:, 2]] & (not takes_values)
        ),
        "that would break an accepted constraint": lambda own: _breaking(own, limits),
    }
    for cause, test in tests.items():
        if (unfit := test(found)).any():
            left_out[cause], found = found.taking(unfit), found.taking(~unfit)
    return replace(found, left_out=left_out)


def new_run() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def runs_in(graph: Graph) -> dict[str, set[tuple[str, str]]]:
    """Find the relations and the sources of the facts that each run has written, oldest first."""
    runs: dict[str, set[tuple[str, str]]] = {}
    for facts in (batch.facts for batch in graph.batches() if "source" in batch.facts):
        marked = facts.filter(pl.col("source").str.starts_with(APPLIED))
        for relation, source in marked.select("relation", "source").unique().iter_rows():
            runs.setdefault(source.rpartition(" ")[2], set()).add((relation, source))
    return dict(sorted(runs.items()))


def _breaking(found: Implied, limits: Sequence[Constraint]) -> NDArray[np.bool_]:
    """Of several new facts that would each be the one value, only a single surest one is taken."""
    graph, rows, breaking = found._graph, found._rows, np.zeros(len(found), bool)
    for limit in sorted(limits, key=lambda limit: limit.type is None):
        step = graph.step(limit.step)
        own = np.flatnonzero((rows[:, 1] == step // 2) & ~breaking)
        sources = rows[own, 2 * (step % 2)]
        if limit.type is None:
            sure, best = np.array(found._confidences)[found._givers[own]], np.zeros(len(graph))
            np.maximum.at(best, sources, sure)
            leads = sure == best[sources]
            rivals = graph.widths(step) + np.bincount(sources[leads], minlength=len(graph))
            breaking[own] = ~leads | (rivals[sources] > 1)
        else:
            _, kept, judged = typed(graph, sources, limit.type)
            breaking[own] = judged & ~kept
    return breaking
