"""Read HEAD RELATION TAIL, in which a blank stands for what is wanted."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import TypeVar

import numpy as np

from llmkg.errors import InputError
from llmkg.graph.numbered import Ints, Numbered
from llmkg.graph.plan import Step
from llmkg.graph.resolving import Resolver, tidied

BLANKS = ("_", "?")
MAX_TOP = 10_000
T = TypeVar("T")


def parsed(
    query: Sequence[str], resolver: Resolver, graph: Numbered
) -> tuple[int, int] | dict[int, Ints]:
    """Give a source and a step or, for several blanks, the sources of each step in question."""
    if len(query) != 3 or not all(isinstance(text, str) for text in query):
        raise InputError("A query is three texts: a head, a relation and a tail.")
    return tidily(lambda own: _resolved(own, resolver, graph), query)


def tidily(resolve: Callable[[Sequence[str]], T], query: Sequence[str]) -> T:
    try:
        return resolve(query)
    except InputError:
        if (tidy := [*map(tidied, query)]) == [*query]:
            raise
        return resolve(tidy)


def check_top(top: int) -> None:
    if not (isinstance(top, Integral) and 0 < top <= MAX_TOP):
        raise InputError(f"--top is from 1 to {MAX_TOP:,}, not {top!r}.")


def _resolved(
    query: Sequence[str], resolver: Resolver, graph: Numbered
) -> tuple[int, int] | dict[int, Ints]:
    head, relation, tail = (None if text.strip() in BLANKS else text for text in query)
    if head is not None and tail is not None:
        raise InputError("Put _ in the place of the head or the tail. No relation is predicted.")
    ids = graph.relations if relation is None else [resolver.relation(relation)]
    steps = [graph.step(Step(id, tail is not None)) for id in ids]
    if head is None and tail is None:
        every = np.arange(len(graph), dtype=np.int32)
        return {
            step + way: every if way else every[~graph.values] for step in steps for way in (0, 1)
        }
    sources = graph.numbers(resolver.tails(str(tail)) if head is None else [resolver.entity(head)])
    if min(*steps, sources.max()) < 0:  # A database may have changed since it was read.
        raise InputError("The graph has only just gained that name. Ask again.")
    sources = sources[sources >= 0]
    if relation is None:
        return dict.fromkeys(steps, sources)
    # Values that differ only in their datatype have one text.
    return int(sources[graph.widths(steps[0])[sources].argmax()]), steps[0]
