"""Turn scores, which order one query's candidates, into chances that compare across queries."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from scipy.special import expit, logsumexp

from llmkg.completion.counts import TypeSignal
from llmkg.graph.numbered import Ints, Numbered
from llmkg.rules.book import Rulebook
from llmkg.rules.mining import blocks
from llmkg.rules.walking import Floats, best_news

Doubles = NDArray[np.float64]
_CALIBRATED = 10  # The leading candidates of each query, which are those that anyone reads.
_CONFIDENT = 0.2  # A weaker rule says little of whether a fact is missing.


@dataclass(frozen=True, slots=True)
class Logistic:
    weights: list[float]  # The last is the bias.

    @classmethod
    def fitted(cls, columns: Doubles, labels: NDArray[np.bool_], weights: Doubles) -> "Logistic":
        from sklearn.linear_model import LogisticRegression

        # One imagined case of each kind keeps the fit finite, whatever the labels.
        columns = vstack([csr_array(columns), csr_array([columns.mean(0)] * 2)], "csr")
        model = LogisticRegression(max_iter=1000)
        model.fit(columns, np.append(labels, [True, False]), np.append(weights, [1, 1]))
        return cls([*model.coef_[0].tolist(), float(model.intercept_[0])])

    def __call__(self, columns: Doubles) -> Doubles:
        chances: Doubles = expit(columns @ self.weights[:-1] + self.weights[-1])
        return chances


def standing(scores: Floats, known: Ints) -> Doubles:
    """Describe each candidate by its share of the softmax, and its query by the whole list."""
    finite = scores.astype(np.float64).clip(-1e6)
    total = logsumexp(finite, 1, keepdims=True)
    shares = (finite - total).clip(-30, -1e-4)
    odds, crowd = shares - np.log(-np.expm1(shares)), np.log1p(known)[:, None]
    columns = odds, odds.max(1, keepdims=True), total.clip(-30), crowd, crowd**2 / 4
    return np.stack(np.broadcast_arrays(*columns), 2)


def fit_probability(scores: Floats, known: Ints, labels: NDArray[np.int8]) -> Logistic:
    places = np.argsort(-scores, 1, kind="stable")[:, :_CALIBRATED]
    leading = np.arange(len(scores))[:, None], places
    weights = np.broadcast_to(1 / np.arange(1, places.shape[1] + 1), places.shape)
    listed = labels[leading] >= 0
    columns = standing(scores, known)[leading][listed]
    return Logistic.fitted(columns, labels[leading][listed] == 1, weights[listed])


def hints(book: Rulebook, step: int, sources: Ints) -> Doubles:
    """Give the confidence of the best chain that predicts something new for each source."""
    graph, chains = book.graph, book.chains(step)
    chains = chains.taking(chains.confidences > _CONFIDENT)
    best, starts = np.zeros(len(graph)), np.zeros(len(graph), bool)
    for first in np.unique(chains.bodies[:, 0]).tolist():
        starts[graph.sources(first)] = True
    for block in blocks(sources[starts[sources]]):
        best[block] = best_news(graph.edges, step, chains.bodies, chains.confidences, block)
    return best[sources]


def prospects(book: Rulebook, types: TypeSignal, step: int, sources: Ints) -> Doubles:
    """Describe how likely each source is to lack a fact of a step, at a small cost for each."""
    graph, hinted = book.graph, hints(book, step, sources)
    known, having = graph.widths(step)[sources], max(len(graph.fans_of(step)), 1)
    fanning = np.log(graph.sizes[step // 2] / having + 1e-9)
    fit = types.fit(step, sources)
    usual = [np.log(fit[:, 0] + 1e-4), fit[:, 1], np.log1p(graph.degrees[sources]), hinted]
    more = [np.log1p(known), np.log(np.expm1(fanning).clip(0) + 0.01), hinted, 1]
    columns = [*(each * (known == 0) for each in usual), *(each * (known > 0) for each in more)]
    return np.stack(columns, 1)


def fit_openness(book: Rulebook, types: TypeSignal, held: Numbered) -> Logistic:
    """Tell the queries that have a held-out answer from a sample of all the others."""
    random, parts = np.random.default_rng(0), []
    for step in range(2 * len(held.relations)):
        wanting, having = held.sources(step), book.graph.sources(step)
        lacking = np.setdiff1d(np.arange(len(held), dtype=np.int32), np.union1d(wanting, having))
        for label, sources in (
            (True, wanting),
            (False, np.setdiff1d(having, wanting)),
            (False, lacking),
        ):
            if len(drawn := random.permutation(sources)[: 64 + min(len(wanting), 448)]):
                columns, count = prospects(book, types, step, drawn), len(drawn)
                parts.append((columns, np.full(count, label), np.full(count, len(sources) / count)))
    return Logistic.fitted(*map(np.concatenate, zip(*parts, strict=True)))
