"""The signals that only count: degrees and neighbours, types, and shared words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from llmkg.compiled import kernel
from llmkg.completion.signal import Columns, Look, Pairs, below_best, picked
from llmkg.completion.texts import Texts
from llmkg.graph.numbered import Edges, Ints, Numbered
from llmkg.rules.walking import HELD, Floats, standing

_RARE = 1e-4  # A share that stands in for none, under a logarithm.
_TYPES = 2_000  # The most that count, the commonest first.


@dataclass(frozen=True)
class CountSignal:
    graph: Numbered
    name: str = "counts"

    def look(self, step: int, sources: Ints) -> Look:
        graph, relation = self.graph, step // 2
        fanning, gathering, degrees = graph.widths(step), graph.widths(step ^ 1), graph.degrees
        facts = graph.sizes[relation]
        ends = [facts, len(graph.fans_of(step)), len(graph.fans_of(step ^ 1))]

        def describe(nodes: Ints) -> Columns:
            own, (links, shared, close) = sources[:, None], _neighbours(graph.edges, sources, nodes)
            looping, parallel = self._habits[relation]
            counts = (degrees[own], fanning[own], degrees[nodes], gathering[nodes], fanning[nodes])
            return [
                *(np.log1p(count) for count in (*counts, *ends, shared)),
                fanning[own] == 0,
                gathering[nodes] == 0,
                degrees[nodes] == 0,
                below_best(np.log1p(gathering[nodes], dtype=np.float32)),
                np.log(close + _RARE),
                links > 0,
                (links > 0) * parallel,
                nodes == own,
                (nodes == own) * looping,
            ]

        # Every node has some score, so that a shortlist is never left short.
        common = (gathering + np.log(degrees + 2) / 100).astype(np.float32)
        return Look([np.broadcast_to(common, (len(sources), len(graph)))], describe)

    def weigh(self, pairs: Pairs) -> Columns:
        graph, relation, columns = self.graph, pairs.step // 2, []
        for step, sources, _ in pairs.ways:
            widths, sizes = graph.widths(step), graph.fan_sizes[graph.fans_of(step)]
            own = widths[sources]
            # Of the nodes with at least so many, the share that has more.
            reaching = np.append(np.bincount(sizes, minlength=2)[::-1].cumsum()[::-1], 0)
            more = (reaching[own + 1] + 0.5) / (reaching[own] + 1)
            counts = own, graph.degrees[sources], graph.widths(step ^ 1)[sources], len(sizes)
            columns += [
                *(np.log1p(each) for each in counts),
                own == 0,
                counts[1] == 0,
                np.log(more),
            ]
            columns.append((np.count_nonzero(sizes > 1) + 0.5) / (len(sizes) + 1))
        links, shared, close = _common(graph.edges, pairs.sources, pairs.ends)
        (looping, parallel), is_loop = self._habits[relation], pairs.sources == pairs.ends
        backwards = standing(graph.edges, pairs.step, pairs.ends, pairs.sources) == HELD
        return [
            *columns,
            np.log1p(graph.sizes[relation]),
            np.log1p(shared),
            np.log(close + _RARE),
            *(
                own
                for mark, usual in ((links > 0, parallel), (is_loop, looping))
                for own in (mark, mark * usual)
            ),
            backwards,
        ]

    @cached_property
    def _habits(self) -> NDArray[np.float64]:
        """Each relation's share of loops, and of facts whose ends another fact joins too."""
        heads, relations, tails = self.graph.facts.T
        pairs = np.minimum(heads, tails) * np.int64(len(self.graph)) + np.maximum(heads, tails)
        _, places, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        sizes = self.graph.sizes
        totals = [
            np.bincount(relations, own, len(sizes)) for own in (heads == tails, counts[places] > 1)
        ]
        return np.sqrt(np.stack(totals, 1) / (sizes[:, None] + 1))


@dataclass(frozen=True)
class TypeSignal:
    """A node's roles are its declared types and the steps that it has."""

    graph: Numbered
    name: str = "types"

    def look(self, step: int, sources: Ints) -> Look:
        def describe(nodes: Ints) -> Columns:
            fit = self.fit(step ^ 1, nodes.ravel()).reshape(*nodes.shape, -1)
            return [*np.moveaxis(fit, 2, 0), *self.fit(step, sources).T[..., None]]

        return Look([], describe)

    def weigh(self, pairs: Pairs) -> Columns:
        fits = (self.fit(step, sources).T for step, sources, _ in pairs.ways)
        return [own for share, logs in fits for own in (np.log(share + _RARE), logs)]

    def fit(self, step: int, nodes: Ints) -> Floats:
        """Give how often those with a node's roles have a step: the mean, and that of its log."""
        roles, shares = self._roles[nodes], self._shares[step]
        totals = roles @ np.stack([shares, np.log(shares + _RARE)], 1)
        means: Floats = totals / np.diff(roles.indptr).clip(1)[:, None].astype(np.float32)
        return means

    def oddest(self, step: int, node: int) -> tuple[int, int, int]:
        """Give the step of a node with which another is rarest, and count both and that one."""
        edges = self.graph.edges
        own = edges.steps[edges.fans[node] : edges.fans[node + 1]]
        sizes = np.diff(edges.step_starts)[own]
        both = (self._shares[step, own] * (sizes + 1)).round().astype(int)
        place = ((both + 1) / (sizes + 2)).argmin()
        return int(own[place]), int(both[place]), int(sizes[place])

    @cached_property
    def _roles(self) -> Any:
        graph, edges = self.graph, self.graph.edges
        shape = len(graph), 2 * len(graph.relations)
        steps = csr_array((np.ones(len(edges.steps), np.float32), edges.steps, edges.fans), shape)
        return hstack([steps, _bags(graph.nodes["types"], _TYPES)[0]], "csr")

    @cached_property
    def _shares(self) -> Floats:
        together = (self._roles[:, : 2 * len(self.graph.relations)].T @ self._roles).toarray()
        shares: Floats = together / (self._roles.sum(0) + 1)
        return shares


@dataclass(frozen=True)
class ClassSignal:
    """How often nodes of one end's declared types have the other end."""

    graph: Numbered
    name: str = "classes"

    def look(self, step: int, sources: Ints) -> Look:
        members, forth, back = self._members, self._shares(step), self._shares(step ^ 1)
        scores = (members[sources] @ forth).toarray(), (members @ back[:, sources]).T.toarray()

        def describe(nodes: Ints) -> Columns:
            shares = [picked(own, nodes) for own in scores]
            return [*shares, *(below_best(np.log(own + _RARE)) for own in shares)]

        return Look([scores[0] + scores[1]], describe)

    def weigh(self, pairs: Pairs) -> Columns:
        return [
            np.log(_dots(self._members[sources], self._shares(step)[:, ends].T) + _RARE)
            for step, sources, ends in pairs.ways
        ]

    @cached_property
    def _shares(self) -> Callable[[int], Any]:
        return lru_cache(64)(self._counted)

    def _counted(self, step: int) -> Any:
        """For each type and node, the share of its members with a step that it leads there."""
        graph, members = self.graph, self._members.sign()
        heads, _, tails = graph.facts[graph.facts[:, 1] == step // 2].T[:: -1 if step % 2 else 1]
        links = csr_array((np.ones(len(heads), np.float32), (heads, tails)), (len(graph),) * 2)
        having = members[graph.sources(step)].sum(0) + np.float32(1)
        return ((members.T @ links) / having[:, None]).tocsr()

    @cached_property
    def _members(self) -> Any:
        bags = _bags(self.graph.nodes["types"], _TYPES)[0]
        return (bags / bags.sum(1).clip(1)[:, None]).tocsr()


@dataclass(frozen=True)
class WordSignal:
    """How much of either end's name the other's name and description hold, rare words first."""

    texts: Texts
    name: str = "text"

    def look(self, step: int, sources: Ints) -> Look:
        names, texts, names_by_word, texts_by_word = self._words
        named = (texts[sources] @ names_by_word).toarray()
        naming = (names[sources] @ texts_by_word).toarray()
        return Look([named + naming], lambda nodes: [picked(named, nodes), picked(naming, nodes)])

    def weigh(self, pairs: Pairs) -> Columns:
        names, texts, _, _ = self._words
        return [_dots(texts[sources], names[ends]) for _, sources, ends in pairs.ways]

    @cached_property
    def _words(self) -> tuple[Any, ...]:
        labels = self.texts.graph.labels
        size, whole = len(labels), pl.Series([*labels, *self.texts.each], dtype=pl.String)
        words = whole.str.to_lowercase().str.extract_all(r"\w+")
        bags, counts = _bags(words.list.eval(pl.element().str.strip_suffix("s")))
        names, texts = bags[:size] * np.log1p(size / counts, dtype=np.float32), bags[size:]
        names = (names / names.sum(1).clip(1e-9)[:, None]).tocsr()
        return names, texts, names.T.tocsr(), texts.T.tocsr()


def _bags(lists: pl.Series, most: int | None = None) -> tuple[Any, NDArray[np.uint32]]:
    """Give a row for each list and a column for each item, with how many lists have that."""
    pairs = lists.to_frame("item").with_row_index().explode("item").drop_nulls().unique()
    items = pairs.group_by("item").len().sort("len", "item", descending=True)[:most]
    pairs = pairs.join(items.with_row_index("column"), "item").sort("index", "column")
    places = pairs["index"].to_numpy(), pairs["column"].to_numpy()
    bags = csr_array((np.ones(len(pairs), np.float32), places), (len(lists), len(items)))
    return bags, items["len"].to_numpy()


def _dots(left: Any, right: Any) -> Floats:
    products: Floats = left.multiply(right).sum(1)
    return products


@kernel
def _common(edges: Edges, sources: Ints, targets: Ints) -> Floats:
    """Do for pairs what `_neighbours` does for lists, by meeting in the middle."""
    fans, _, _, starts, ends, _, _, _ = edges
    columns, marks = np.zeros((3, len(sources)), np.float32), np.full(len(fans) - 1, -1, np.int32)
    for row, source in enumerate(sources):
        target = targets[row]
        marks[ends[starts[fans[source]] : starts[fans[source + 1]]]] = row
        for middle in ends[starts[fans[target]] : starts[fans[target + 1]]]:
            columns[0, row] += middle == source
            if marks[middle] == row:
                columns[1, row] += 1
                columns[2, row] += 1 / (starts[fans[middle + 1]] - starts[fans[middle]])
    return columns


@kernel
def _neighbours(edges: Edges, sources: Ints, nodes: Ints) -> Floats:
    """Count the edges and the two-step paths to each candidate, and weigh the paths by rarity."""
    fans, _, _, starts, ends, _, _, _ = edges
    columns = np.zeros((3, *nodes.shape), np.float32)
    for row, source in enumerate(sources):
        counts = np.zeros((len(fans) - 1, 3), np.float32)
        for middle in ends[starts[fans[source]] : starts[fans[source + 1]]]:
            counts[middle, 0] += 1
            if counts[middle, 0] == 1:
                beyond = ends[starts[fans[middle]] : starts[fans[middle + 1]]]
                for end in beyond:
                    counts[end, 1] += 1
                    counts[end, 2] += 1 / len(beyond)
        columns[:, row] = counts[nodes[row]].T
    return columns
