"""A graph's types as common nouns, each with the types below it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from llmkg.graph.facts import Entity, Node
from llmkg.graph.labels import relation_label
from llmkg.graph.plan import Each, Follow, Start, Step, Table
from llmkg.graph.protocol import Graph
from llmkg.llm.prompts import short

_SUBCLASS = re.compile(r"(is )?(a )?(sub ?(class|type)|kind) of")
_MOST = 5_000  # Types, the largest first.


class Kinds:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def of(self, node: Node) -> set[str]:
        """Name all that a node is, by its own types and by those above them."""
        types = node.types if isinstance(node, Entity) else ()
        return {kind for type in types for kind in self._kinds_of.get(type, ())}

    @cached_property
    def types(self) -> dict[str, list[str]]:
        """For each kind, the types that make a thing one of it."""
        types = defaultdict(list)
        for type, kinds in sorted(self._kinds_of.items()):
            for kind in kinds:
                types[kind].append(type)
        return dict(types)

    @cached_property
    def hierarchy(self) -> list[str]:
        """The relations that lead from a type to a wider one."""
        return [each.id for each in self._graph.relations() if _SUBCLASS.fullmatch(each.label)]

    @cached_property
    def ids(self) -> set[str]:
        return {above for own in self._above.values() for above in own}

    @cached_property
    def _kinds_of(self) -> dict[str, set[str]]:
        ids = sorted(self.ids)
        found = zip(ids, self._graph.nodes(ids), strict=True)
        names = {id: short(relation_label(node.label if node else id)) for id, node in found}
        return {type: {names[id] for id in above} for type, above in self._above.items()}

    @cached_property
    def _above(self) -> dict[str, set[str]]:
        sizes = self._graph.types()
        own = sorted(sizes, key=lambda type: -sizes[type])[:_MOST]
        parents: dict[str, set[str]] = {}
        new = own
        while new:
            parents |= self._parents(new)
            new = sorted({parent for type in new for parent in parents[type]} - parents.keys())
        above = {}
        for type in own:
            above[type], new = {type}, [type]
            while new := [*{p for each in new for p in parents[each]} - above[type]]:
                above[type].update(new)
        return above

    def _parents(self, types: Iterable[str]) -> dict[str, set[str]]:
        parents = {type: set[str]() for type in types}
        for relation in self.hierarchy:
            table = self._graph.run(Table(Start((*parents,)), (Follow(Each(), Step(relation)),)))
            for node, [cell] in zip(table.nodes, table.rows, strict=True):
                assert isinstance(cell, tuple)
                parents[node.id].update(parent.id for parent in cell)
        return parents
