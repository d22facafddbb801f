"""Small numbered graphs, and what rules do on them by brute force."""

from collections import defaultdict
from itertools import product

import polars as pl
from hypothesis import strategies as st

from llmkg.graph.batch import Batch
from llmkg.graph.numbered import Numbered, both_ways
from llmkg.rules.book import Rulebook
from llmkg.rules.mining import Effort, Miner

EFFORT = Effort(longest=3, facts=1000, kept=1000, reach=10**6, work=10**9)


def numbered(facts):
    rows = [fact.split("|") if isinstance(fact, str) else fact for fact in facts]
    return Numbered.read([Batch(pl.DataFrame(rows, ["head", "relation", "tail"], orient="row"))])


def book_of(facts, rejected=()):
    return Rulebook(Miner(numbered(facts), EFFORT), rejected=rejected)


_NODES = st.sampled_from("abcdefg")
FACTS = st.lists(st.tuples(_NODES, st.sampled_from("pq"), _NODES), min_size=1, max_size=24)


def bodies(graph):
    steps = range(2 * len(graph.relations))
    return [body for length in (1, 2, 3) for body in product(steps, repeat=length)]


def paths(graph, body):
    """List every path along a body that meets no node twice."""
    onward = defaultdict(list)
    for source, step, end in both_ways(graph.facts).tolist():
        onward[source, step].append(end)
    found = [(node,) for node in range(len(graph))]
    for step in body:
        found = [(*p, end) for p in found for end in onward[p[-1], step] if end not in p]
    return found


def pairs(graph, body):
    return {(path[0], path[-1]) for path in paths(graph, body)}
