"""Known facts to show a language model, in KICGPT's two orderings."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from llmkg.graph.numbered import Numbered, as_fact

Row = tuple[int, int, int]
_POOL = 400  # Facts from which either kind is picked.
_SATURATION, _LENGTH = 1.5, 0.75  # BM25's usual constants.


def analogies(graph: Numbered, step: int, count: int) -> list[Row]:
    """Pick facts of a relation so that their nodes repeat as seldom as can be."""
    sources = (
        np.random.default_rng(step // 2).permutation(graph.sources(step & ~1))[:_POOL].tolist()
    )
    pool = [
        (head, step // 2, int(tail)) for head in sources for tail in graph.ends(head, step & ~1)[:2]
    ]
    uses, chosen = Counter[int](), list[Row]()
    while pool and len(chosen) < count:
        chosen.append(fact := min(pool, key=lambda fact: uses[fact[0]] + uses[fact[2]]))
        pool.remove(fact)
        uses.update(fact[::2])
    return chosen


def about(graph: Numbered, node: int) -> list[Row]:
    """List a node's facts, with the first of each step before the second of any."""
    steps = graph.edges.steps[graph.edges.fans[node] : graph.edges.fans[node + 1]].tolist()
    each = (
        enumerate(as_fact(node, s, int(end)) for end in graph.ends(node, s)[:_POOL]) for s in steps
    )
    return [fact for _, fact in sorted(pair for own in each for pair in own)][:_POOL]


def by_relevance(sentences: Sequence[str], query: str) -> list[str]:
    """Order sentences by BM25."""
    bags = [Counter(re.findall(r"\w+", sentence.lower())) for sentence in sentences]
    holding = Counter(word for bag in bags for word in bag)
    usual, words = (
        sum(bag.total() for bag in bags) / max(len(bags), 1),
        re.findall(r"\w+", query.lower()),
    )

    def score(bag: Counter[str]) -> float:
        damping = _SATURATION * (1 - _LENGTH + _LENGTH * bag.total() / max(usual, 1))
        rarities = (math.log((len(bags) + 1) / (holding[word] + 0.5)) for word in words)
        return sum(r * bag[w] / (bag[w] + damping) for w, r in zip(words, rarities, strict=True))

    return [sentences[n] for n in sorted(range(len(bags)), key=lambda n: -score(bags[n]))]
