"""From HEAD, RELATION and TAIL to a fact, which the graph need not have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from llmkg.completion.queries import tidily
from llmkg.errors import InputError
from llmkg.graph.facts import Term, Triple, Value
from llmkg.graph.numbered import Numbered
from llmkg.graph.plan import Step
from llmkg.graph.resolving import Resolver
from llmkg.graph.store.comparing import place


@dataclass(frozen=True)
class Naming:
    """It finds most names at once, and leaves it to the resolver to say why not."""

    graph: Numbered
    resolver: Resolver

    def triple(self, texts: Sequence[str]) -> Triple:
        if isinstance(texts, str) or len(texts) != 3 or not all(isinstance(t, str) for t in texts):
            raise InputError("A fact is three texts: a head, a relation and a tail.")
        return tidily(lambda own: self._triple(*own), texts)

    def value(self, head: str, relation: str, text: str) -> Term | None:
        """Give one that the head has, or else one of the relation's kind, if any fits the text."""
        graph, step = self.graph, self.graph.step(Step(relation))
        if not (kinds := self._kinds.get(step // 2)):
            return None
        start, end, is_number = place(text)
        ends = graph.ends(int(graph.numbers([head])[0]), step)
        for node in ends[graph.values[ends] | graph.amounts[ends]].tolist():
            at, _, is_own_number = place(own := graph.node(node).id)
            # A year or a month holds its days, while 7 is not 7.5.
            is_within = not is_own_number and start <= at < end and len(text) < len(own)
            if own == text or is_within or (is_number and is_own_number and at == start):
                return graph.term(node)
        if self._is_misfit(step, text):
            return None
        terms = [Value(text, *kind) if kind[0] else text for kind in kinds]
        known = [term for term, node in zip(terms, graph.numbers(terms), strict=True) if node >= 0]
        return known[0] if known else terms[0] if math.isfinite(start) else None

    def _triple(self, head: str, relation: str, tail: str) -> Triple:
        head = self._entities.get(head) or self.resolver.entity(head)
        relation = self.resolver.relation(relation)
        if min(self.graph.numbers([head])[0], self.graph.step(Step(relation))) < 0:
            raise InputError("The graph has only just gained that name. Ask again.")
        end: Term | None = self.value(head, relation, tail) or self._entities.get(tail)
        if not end and self._is_misfit(self.graph.step(Step(relation)), tail):
            raise InputError(f"Of {tail} and the values of {relation!r}, only one is a date.")
        return head, relation, end or self.resolver.tails(tail)[0]

    def _is_misfit(self, step: int, text: str) -> bool:
        """A number is no date, as a spreadsheet's count of days is not. A year may be either."""
        graph = self.graph
        texts = text, graph.node(int(graph.edges.owners[graph.fans_of(step + 1)[0]])).id
        places = [place(own) for own in texts if not (len(own) == 4 and own.isdecimal())]
        return len({is_number for start, _, is_number in places if math.isfinite(start)}) > 1

    @cached_property
    def _entities(self) -> dict[str, str]:
        """By their ids, and by the labels that are unique."""
        named = pl.DataFrame({"label": self.graph.labels, "id": self.graph.nodes["key"]})
        entities = named.filter(~self.graph.values)
        unique = entities.filter(pl.col("label").is_unique())
        return dict(unique.iter_rows()) | {id: id for id in entities["id"]}

    @cached_property
    def _kinds(self) -> dict[int, list[tuple[str, str]]]:
        """The datatypes and languages of each relation's values, the commonest first."""
        facts = self.graph.facts[(self.graph.values | self.graph.amounts)[self.graph.facts[:, 2]]]
        own = self.graph.nodes[facts[:, 2]].select(
            "datatype", "language", relation=facts[:, 1].astype(np.int64)
        )
        kinds: dict[int, list[tuple[str, str]]] = {}
        counted = own.group_by(pl.all()).len().sort("len", "datatype", "language", descending=True)
        for datatype, language, relation, count in counted.iter_rows():
            if datatype or 2 * count > self.graph.sizes[relation]:
                kinds.setdefault(relation, []).append((datatype, language))
        return kinds
