import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from llmkg import LlmkgError
from llmkg.evaluation.ranks import Figures, calibration_error, rank

NONE = np.empty(0, np.int32)


def test_a_tie_gets_the_mean_of_its_ranks():
    assert rank(np.zeros(5), 4, NONE) == 3


def test_another_true_answer_does_not_push_one_down():
    assert rank(np.array([0.1, 0.9, 0.5]), 2, np.array([1, 2])) == 1


def test_a_score_that_is_no_number_is_an_error():
    with pytest.raises(LlmkgError, match="not a number"):
        rank(np.array([np.nan, 1.0]), 1, NONE)


def test_calibration_error_is_the_mean_gap_of_the_bins():
    cases = [(0.95, True), (0.95, False), (0.25, True), *[(0.25, False)] * 3]
    assert calibration_error(cases) == pytest.approx(0.9 / 6)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 40))
def test_the_figures_equal_pykeens(seed, levels):
    from pykeen.evaluation import RankBasedEvaluator

    random, rows = np.random.default_rng(seed), np.arange(30)
    scores, ends = (
        random.integers(levels, size=(30, 25)).astype(np.float32),
        random.integers(25, size=30),
    )
    true = random.random(scores.shape) < 0.2
    ours = Figures.of(np.array([*map(rank, scores, ends, map(np.flatnonzero, true))]))

    filtered, own = np.where(true, np.nan, scores), scores[rows, ends]
    filtered[rows, ends] = own
    peer, triples = RankBasedEvaluator(), torch.zeros(30, 3, dtype=torch.long)
    peer.process_scores_(triples, "tail", torch.tensor(filtered), torch.tensor(own)[:, None])
    result = peer.finalize()
    for name in ("mrr", "mr", "hits_at_1", "hits_at_3", "hits_at_10"):
        assert getattr(ours, name) == pytest.approx(result.get_metric(f"tail.realistic.{name}"))
