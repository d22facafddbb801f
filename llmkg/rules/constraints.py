"""Which nodes keep to a constraint, and the constraints that a graph nearly keeps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmkg.graph.numbered import Ints, Numbered
from llmkg.rules.rule import Constraint

_NEARLY = 0.9  # A constraint is about exceptions, so it is proposed only where those are few.


class Subjects(NamedTuple):
    nodes: Ints  # Those that have the constraint's step.
    kept: NDArray[np.bool_]
    judged: NDArray[np.bool_]  # A node with no type at all neither keeps nor breaks a type's.


def subjects(graph: Numbered, constraint: Constraint) -> Subjects:
    step = graph.step(constraint.step)
    nodes = graph.sources(step)
    if constraint.type is None:
        return Subjects(nodes, graph.fan_sizes[graph.fans_of(step)] == 1, np.ones(len(nodes), bool))
    return typed(graph, nodes, constraint.type)


def typed(graph: Numbered, nodes: Ints, type: str) -> Subjects:
    types = graph.types.gather(nodes).list
    return Subjects(nodes, types.contains(type).to_numpy(), (types.len() > 0).to_numpy())


def likely(graph: Numbered, by_facts: bool = False) -> Iterator[Constraint]:
    """Of the types that nearly all of a step's sources have, the rarest says most.

    `by_facts` counts a source once for each of its facts.
    """
    sizes = dict(graph.types.explode().value_counts().iter_rows())
    for step in range(2 * len(graph.relations)):
        if len(own := graph.fan_sizes[graph.fans_of(step)]) and (own == 1).mean() >= _NEARLY:
            yield Constraint(graph.named(step))
        if not sizes.keys() - {None}:
            continue
        types = graph.types.gather(np.repeat(graph.sources(step), own if by_facts else 1))
        counts = types.explode().drop_nulls().value_counts().iter_rows()
        least = _NEARLY * np.count_nonzero(types.list.len().to_numpy())
        if usual := [(sizes[type], type) for type, count in counts if count >= least]:
            yield Constraint(graph.named(step), min(usual)[1])
