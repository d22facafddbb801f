"""Fit the scorer to lessons, and find out on held-out wordings how far it can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from llmkg.qa.learning.lessons import Chain, Lesson
from llmkg.qa.learning.recall import agreed, log_odds
from llmkg.qa.learning.scorer import Scorer, Softmax, link_rows, shape_features, shape_of

FEWEST = 20  # Wordings, below which nothing can be held out.
_ROUNDS, _FOLDS = 3, 5
_LOOSENESS = 10.0  # The inverse of the weights' penalty.
_FAINT = 0.02  # A chain with less of its lesson's weight is not trained on.
Shares = Mapping[str, Mapping[Chain, float]]
"""For each wording, how likely each of its chains is to be the one that is meant."""


@dataclass(frozen=True, slots=True)
class Fitted:
    scorer: Scorer | None = None
    held_out: float | None = None  # The share of unseen wordings that it got right.


def fit(lessons: Sequence[Lesson]) -> Fitted:
    chains = agreed(lessons)
    if len(chains) < FEWEST:
        return Fitted()
    # Several chains may give one answer by chance. Those that other lessons support win.
    priors = {wording: -0.3 * np.arange(len(own)) for wording, own in chains.items()}
    logits = priors
    for _ in range(_ROUNDS):
        shares = {
            w: dict(zip(own, np.exp(logits[w] - np.logaddexp.reduce(logits[w])), strict=True))
            for w, own in chains.items()
        }
        marks, logits = [], {}
        for fold in range(_FOLDS):
            held = [*chains][fold::_FOLDS]
            scorer = _trained({w: own for w, own in shares.items() if w not in held})
            for wording in held:
                scores = [scorer.score(wording, chain) for chain in chains[wording]]
                logits[wording] = priors[wording] + scores
                best, score = scorer.best(wording)
                marks.append((score, best in chains[wording], scorer.familiarity(wording) == 1))
    held_out = float(np.mean([right for _, right, _ in marks]))
    if held_out < 0.3:
        return Fitted(None, held_out)
    familiar = [(log_odds(score), right) for score, right, known in marks if known]
    return Fitted(replace(_trained(shares), calibration=_calibration(familiar)), held_out)


def _trained(shares: Shares) -> Scorer:
    kept = [
        (w, c, share) for w, own in shares.items() for c, share in own.items() if share > _FAINT
    ]
    shapes = ((shape_features(wording), shape_of(chain), share) for wording, chain, share in kept)
    links = ((*row, share) for wording, chain, share in kept for row in link_rows(wording, chain))
    return Scorer(_softmax(shapes), _softmax(links))


def _softmax(rows: Iterable[tuple[Sequence[str], Hashable, float]]) -> Softmax:
    merged: dict[tuple[tuple[str, ...], Hashable], float] = defaultdict(float)
    for features, label, weight in rows:
        merged[tuple(features), label] += weight
    classes = [*dict.fromkeys(label for _, label in merged)]
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform([Counter(features) for features, _ in merged])
    weights = np.zeros((matrix.shape[1], len(classes)), np.float32)
    if classes[1:]:
        model = LogisticRegression(C=_LOOSENESS, fit_intercept=False, max_iter=300, tol=1e-3)
        model.fit(matrix, [classes.index(label) for _, label in merged], [*merged.values()])
        weights[:, len(classes) - len(model.coef_) :] = model.coef_.T  # Two classes get one row.
    return Softmax(vectorizer.feature_names_, classes, weights)


def _calibration(marks: Sequence[tuple[float, bool]]) -> list[float]:
    """Fit the log-odds of being right. Two invented marks keep a flawless record modest."""
    if len(marks) < FEWEST:
        return []
    odds, right = zip(*marks, (0.0, False), (0.0, True), strict=True)
    model = LogisticRegression().fit(np.array(odds)[:, None], right)
    return [float(model.coef_[0, 0]), float(model.intercept_[0])]
