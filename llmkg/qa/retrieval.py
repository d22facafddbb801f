"""The graph retriever: the paths that lead from a question's entity, and the relations in play."""

from collections.abc import Sequence
from functools import reduce

from llmkg.graph.facts import Term
from llmkg.graph.plan import Follow, Nodes, Start, Step
from llmkg.graph.protocol import Graph
from llmkg.qa.affinity import Affinity

Steps = tuple[Step, ...]
Paths = dict[Steps, list[Step]]
"""The paths that were explored, the empty one included, each with the steps that extend it."""


def explore(
    graph: Graph, terms: Sequence[Term], affinity: Affinity, depth: int, width: int
) -> Paths:
    """Extend the most promising paths, in one round trip for each hop."""
    start: Nodes = Start(tuple(terms))
    paths: Paths = {}
    frontier: list[Steps] = [()]
    for _ in range(depth):
        plans = [reduce(Follow, path, start) for path in frontier]
        paths |= zip(frontier, graph.next_steps(plans), strict=True)
        frontier = _ranked({path: paths[path] for path in frontier}, affinity)[:width]
    return paths


def shortlist(paths: Paths, affinity: Affinity, size: int) -> list[str]:
    """Cut a large schema down to the relations of the best paths, and their nearest rivals.

    The rivals let the model ask for a relation that the entity lacks, and so get no answer.
    """
    nearest = sorted(affinity.closeness, key=lambda relation: -affinity.closeness[relation])
    first = [path[0].relation for path in _ranked({(): paths[()]}, affinity)]
    used = [step.relation for path in _ranked(paths, affinity) for step in path]
    return [*dict.fromkeys([*nearest[: size // 4], *first[: size // 3], *used])][:size]


def _ranked(paths: Paths, affinity: Affinity) -> list[Steps]:
    longer = [(*path, step) for path, steps in paths.items() for step in steps]
    return sorted(longer, key=lambda path: -affinity.promise(step.relation for step in path))
