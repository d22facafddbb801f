"""A whole graph as numbers, for the methods that count over it or learn from it.

Relation `r` gives two steps: `2 * r` from head to tail, and `2 * r + 1` back. Times and qualifiers
are left out, so a fact is there once or not at all.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import psutil
from numpy.typing import NDArray

from llmkg.errors import InputError
from llmkg.graph.batch import ENTITIES, FACTS, Batch
from llmkg.graph.facts import Entity, Fact, Node, Term, Triple, Value
from llmkg.graph.labels import entity_label
from llmkg.graph.plan import Step
from llmkg.graph.protocol import Graph
from llmkg.graph.store.comparing import place
from llmkg.progress import Progress

Ints = NDArray[np.int32]
TERM = ["key", "datatype", "language"]  # An entity's datatype is empty.
MAX_RELATIONS = 5_000  # Some counts are kept for every pair of them.
_BYTES = 300  # For each fact, at the least.
_ORDER = ["datatype", "key", "language"]
_ABOUT = ["label", "types", "description"]


class Edges(NamedTuple):
    """Every fact in both directions. A fan is the edges that leave one node by one step."""

    fans: Ints  # Where each node's fans start. They are in the order of their steps.
    steps: Ints  # Of each fan.
    owners: Ints  # Of each fan.
    starts: Ints  # Where each fan's edges start. They are in the order of their ends.
    ends: Ints  # Of each edge.
    twins: Ints  # For each edge, the fan that holds it backwards.
    by_step: Ints  # The fans again, in the order of their steps.
    step_starts: Ints  # Where each step starts in `by_step`.


@dataclass(frozen=True)
class Numbered:
    nodes: pl.DataFrame  # key, datatype, language, label, types, description
    relations: Sequence[str]
    facts: Ints  # Distinct rows of head, relation and tail, sorted.

    @classmethod
    def read(cls, batches: Iterable[Batch]) -> Numbered:
        """Numbers follow the order of the keys, so they do not depend on that of the facts."""
        ends, described = [], [ENTITIES.to_frame()]
        for batch in (Batch(), *batches):
            whole = pl.concat([FACTS.to_frame(), batch.facts], how="diagonal")
            kinds = pl.col("datatype", "language").fill_null("")
            ends.append(whole.select("head", "relation", pl.col("tail").alias("key"), kinds))
            described.append(batch.entities)
        facts = pl.concat(ends)
        about = pl.concat(described, how="diagonal").group_by("id")
        entities = about.agg(pl.col(_ABOUT).drop_nulls().last())
        plain = {"datatype": pl.lit(""), "language": pl.lit("")}
        entities = entities.rename({"id": "key"}).with_columns(**plain)
        heads = facts.select(key="head", **plain)
        terms = pl.concat([each.select(TERM) for each in (heads, facts, entities)])
        nodes = terms.unique().join(entities, TERM, "left").sort(_ORDER)
        relations = facts["relation"].unique().sort().to_list()
        columns = [
            _places(heads, nodes),
            facts["relation"].cast(pl.Enum(relations)).to_physical().to_numpy(),
            _places(facts, nodes),
        ]
        return cls(nodes, relations, facts=np.empty(0, np.int32)).having(np.stack(columns, 1))

    @classmethod
    def of(cls, graph: Graph, progress: Progress) -> Numbered:
        check_size(graph)
        progress("Reading the graph")
        return cls.read(graph.batches())

    def widened(self, other: Numbered) -> Numbered:
        """Give the graph with the nodes and relations of another too, but not with its facts."""
        new = other.nodes.filter(other.places_in(self.nodes) < 0)
        nodes = pl.concat([self.nodes, new]).sort(_ORDER)
        wider = Numbered(nodes, sorted({*self.relations, *other.relations}), self.facts[:0])
        return wider.having(wider.facts_of(self))

    def having(self, facts: NDArray[np.integer]) -> Numbered:
        """Give a graph with the same numbers and other facts."""
        rows = pl.DataFrame(facts.reshape(-1, 3).astype(np.int32), ["h", "r", "t"], orient="row")
        return replace(self, facts=rows.unique().sort(pl.all()).to_numpy(order="c"))

    def without(self, facts: Ints) -> Numbered:
        return replace(self, facts=self.facts[~np.isin(self._keys, self.keys(facts))])

    def holds(self, facts: Ints) -> NDArray[np.bool_]:
        wanted, own = self.keys(facts), self._keys
        return np.asarray(own.searchsorted(wanted) < own.searchsorted(wanted, "right"))

    def __len__(self) -> int:
        return len(self.nodes)

    def numbers(self, terms: Sequence[Term]) -> Ints:
        """Give each term's number, or -1."""
        return np.array([self._numbers.get(_fields(term), -1) for term in terms], np.int32)

    def numbered(self, triples: Sequence[Triple]) -> Ints:
        """Give a row for each triple, with -1 for whatever the graph lacks."""
        heads, tails = (self.numbers([triple[end] for triple in triples]) for end in (0, 2))
        relations = [self.step(Step(relation)) // 2 for _, relation, _ in triples]
        return np.stack([heads, np.array(relations, np.int32), tails], 1)

    def facts_of(self, other: Numbered) -> Ints:
        """Renumber those facts of another graph for which this one has the names."""
        nodes, relations = other.places_in(self.nodes), self.steps_of(other.relations)[::2] // 2
        heads, own, tails = other.facts.T
        facts = np.stack([nodes[heads], relations[own], nodes[tails]], 1)
        named: Ints = facts[(facts >= 0).all(1)]
        return named

    def places_in(self, nodes: pl.DataFrame) -> Ints:
        """Find each node in another table of them, or give -1."""
        return _places(self.nodes, nodes)

    def term(self, number: int) -> Term:
        key, datatype, language = self._terms[number]
        return Value(key, datatype, language) if datatype else key

    def node(self, number: int) -> Node:
        if (node := self._made.get(number)) is None:
            term = self.term(number)
            node = self._made[number] = (
                term if isinstance(term, Value) else Entity(term, self.labels[number])
            )
        return node

    def fact(self, head: int, relation: int, tail: int) -> Fact:
        subject = self.node(head)
        assert isinstance(subject, Entity)
        return Fact(subject, self.relations[relation], self.node(tail))

    def step(self, step: Step) -> int:
        """Give a step's number, which is negative if the graph lacks its relation."""
        return 2 * self._relation_numbers.get(step.relation, -1) + step.inverse

    def steps_of(self, relations: Sequence[str]) -> Ints:
        """Renumber the steps of another graph."""
        ways = (Step(id, inverse) for id in relations for inverse in (False, True))
        return np.array([*map(self.step, ways)], np.int32)

    def named(self, step: int) -> Step:
        return self._steps[step]

    def fan(self, node: int, step: int) -> int:
        """Give the number of a fan, or -1."""
        first, last = self.edges.fans[node : node + 2].tolist()
        fan = first + int(self.edges.steps[first:last].searchsorted(step))
        return fan if fan < last and self.edges.steps[fan] == step else -1

    def ends(self, node: int, step: int) -> Ints:
        fan, edges = self.fan(node, step), self.edges
        return edges.ends[edges.starts[fan] : edges.starts[fan + 1] if fan >= 0 else 0]

    def fans_of(self, step: int) -> Ints:
        return self.edges.by_step[self.edges.step_starts[step] : self.edges.step_starts[step + 1]]

    def sources(self, step: int) -> Ints:
        return self.edges.owners[self.fans_of(step)]

    def commonest(self, step: int, most: int) -> Ints:
        """List the nodes that a step leads to most often, in the order of their numbers."""
        fans = self.fans_of(step ^ 1)
        return self.edges.owners[
            np.sort(fans[(-self.fan_sizes[fans]).argsort(kind="stable")[:most]])
        ]

    def widths(self, step: int) -> Ints:
        """Count each node's edges of a step."""
        fans, counts = self.fans_of(step), np.zeros(len(self), np.int32)
        counts[self.edges.owners[fans]] = self.fan_sizes[fans]
        return counts

    @cached_property
    def fan_sizes(self) -> Ints:
        return np.diff(self.edges.starts)

    @cached_property
    def values(self) -> NDArray[np.bool_]:
        """Which nodes are values, and so can be no fact's head."""
        return (self.nodes["datatype"] != "").to_numpy()

    @cached_property
    def amounts(self) -> NDArray[np.bool_]:
        """Which nodes are numbers or dates. An edge list has them as entities that head no fact."""
        found = np.isfinite(self.magnitudes)
        found[self.facts[:, 0]] = False
        return found

    @cached_property
    def magnitudes(self) -> NDArray[np.float64]:
        """Each bare number, and each date in years. Any other node has NaN."""
        key, found = pl.col("key"), np.full(len(self), np.nan)
        bare = key.str.contains(r"^[-+.]?\d") & (pl.col("label").fill_null(key) == key)
        rows = self.nodes.with_row_index().filter(bare)
        found[rows["index"].to_numpy()] = [place(text)[0] for text in rows["key"]]
        return found

    @cached_property
    def types(self) -> pl.Series:
        """A list for each node. A value's type is its datatype."""
        datatype, types = pl.col("datatype"), pl.col("types").fill_null([]).list.unique()
        own = pl.when(datatype == "").then(types).otherwise(pl.concat_list(datatype))
        return self.nodes.select(own).to_series()

    @cached_property
    def degrees(self) -> Ints:
        return np.diff(self.edges.starts[self.edges.fans])

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """The facts of each relation."""
        return np.bincount(self.facts[:, 1], minlength=len(self.relations))

    @cached_property
    def labels(self) -> list[str]:
        rows = self.nodes.select("key", "datatype", "label").iter_rows()
        return [label or (key if datatype else entity_label(key)) for key, datatype, label in rows]

    @cached_property
    def edges(self) -> Edges:
        nodes, steps, ends = both_ways(self.facts).T
        order = np.lexsort((ends, steps, nodes))
        nodes, steps, ends = nodes[order], steps[order], ends[order]
        opens = np.ones(len(order), bool)
        opens[1:] = (nodes[1:] != nodes[:-1]) | (steps[1:] != steps[:-1])
        fan_of = np.empty(len(order), np.int32)
        fan_of[order] = opens.cumsum() - 1
        owners, steps = nodes[opens], steps[opens]
        by_step = steps.argsort(kind="stable")
        arrays = (
            owners.searchsorted(np.arange(len(self) + 1)),
            steps,
            owners,
            np.append(np.flatnonzero(opens), len(order)),
            ends,
            np.roll(fan_of, len(self.facts))[order],
            by_step,
            steps[by_step].searchsorted(np.arange(2 * len(self.relations) + 1)),
        )
        return Edges(*(array.astype(np.int32) for array in arrays))

    def keys(self, facts: Ints) -> NDArray[np.intp]:
        return np.asarray(
            np.ravel_multi_index(facts.T, (len(self), len(self.relations), len(self)))
        )

    @cached_property
    def _made(self) -> dict[int, Node]:
        return {}

    @cached_property
    def _steps(self) -> list[Step]:
        return [Step(id, inverse) for id in self.relations for inverse in (False, True)]

    @cached_property
    def _keys(self) -> NDArray[np.intp]:
        return self.keys(self.facts)

    @cached_property
    def _terms(self) -> list[tuple[str, str, str]]:
        return self.nodes.select(TERM).rows()

    @cached_property
    def _numbers(self) -> dict[tuple[str, str, str], int]:
        return {fields: number for number, fields in enumerate(self._terms)}

    @cached_property
    def _relation_numbers(self) -> dict[str, int]:
        return {relation: number for number, relation in enumerate(self.relations)}


def check_size(graph: Graph) -> None:
    if not 0 < (count := len(relations := graph.relations())) <= MAX_RELATIONS:
        many = f"{count:,} relations, and the limit for this is {MAX_RELATIONS:,}"
        raise InputError(f"The graph has {many if count else 'no facts to go by'}.")
    facts, memory = sum(each.facts for each in relations), psutil.virtual_memory().total
    if facts * _BYTES > memory:
        raise InputError(
            f"This holds the graph in memory, and its {facts:,} facts need about "
            f"{facts * _BYTES / 2**30:.0f} GiB. The machine has {memory / 2**30:.0f}."
        )


def both_ways(facts: Ints) -> Ints:
    """Turn facts into rows of source, step and end: all forwards, and then all backwards."""
    heads, relations, tails = facts.T
    ways = [(heads, 2 * relations, tails), (tails, 2 * relations + 1, heads)]
    return np.concatenate([np.stack(way, 1) for way in ways])


def as_fact(source: int, step: int, end: int) -> tuple[int, int, int]:
    return (end, step // 2, source) if step % 2 else (source, step // 2, end)


def _fields(term: Term) -> tuple[str, str, str]:
    return (term.text, term.datatype, term.language) if isinstance(term, Value) else (term, "", "")


def _places(wanted: pl.DataFrame, nodes: pl.DataFrame) -> Ints:
    numbered = nodes.select(TERM).with_row_index("place")
    found = wanted.select(TERM).join(numbered, TERM, "left", maintain_order="left")
    return found["place"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
