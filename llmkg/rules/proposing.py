"""Pick the mined rules that are worth a reviewer's time, and count them exactly."""

from collections.abc import Iterator

import numpy as np

from llmkg.rules import constants
from llmkg.rules.book import Rulebook
from llmkg.rules.rule import Measures, Rule

_EACH = 40  # Chains, and rules with constants, that are counted for each step.
_HEADS = 100  # Of a step's constants, the commonest.


def propose(book: Rulebook, support: int, confidence: float) -> dict[Rule, Measures]:
    """Give the rules that reach a support and a PCA confidence, the best founded first."""
    rules = []
    for step in range(2 * len(book.graph.relations)):
        chains = book.chains(step)
        lengths = (chains.bodies >= 0).sum(1)
        likely = np.flatnonzero(2 * chains.supports >= confidence * chains.pairs)
        # Each length has its own places, or a short rule would be crowded out by its variations.
        for length in np.unique(lengths[likely]):
            own = likely[lengths[likely] == length]
            own = own[np.argsort(-chains.confidences[own], kind="stable")[:_EACH]]
            rules += [book.chain_rule(step, body) for body in chains.bodies[own]]
        found = sorted(_with_constants(book, step, support, confidence), reverse=True)
        rules += [book.constant_rule(body, head) for _, body, head in found[:_EACH]]
    measured = book.measured([*dict.fromkeys(rules)]).items()
    kept = [(r, m) for r, m in measured if m.support >= support and m.pca_confidence >= confidence]
    return dict(sorted(kept, key=lambda pair: (-merit(*pair), pair[0].id)))


def merit(rule: Rule, measures: Measures) -> float:
    """Rate a rule by how seldom it fails, if there is evidence, and by how soon it is read."""
    pairs = (measures.pca_body_size + measures.body_size) / 2
    return measures.support / (pairs + 4 * constants.DOUBT) / (1 + len(rule.body) / 10)


def _with_constants(
    book: Rulebook, step: int, support: int, confidence: float
) -> Iterator[tuple[float, int, int]]:
    graph, edges = book.graph, book.graph.edges
    heads = graph.fans_of(step)
    heads = heads[np.argsort(-graph.fan_sizes[heads], kind="stable")[:_HEADS]]
    for head in heads[graph.fan_sizes[heads] >= support].tolist():
        bodies, supports = constants.shared(edges, head)
        merits = (bodies != head) * supports / (graph.fan_sizes[bodies] + constants.DOUBT)
        if (merits := merits * (supports >= support)).max(initial=0) >= confidence / 2:
            yield float(merits.max()), int(bodies[merits.argmax()]), head
