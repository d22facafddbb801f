import math
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from llmkg.llm.protocol import Prompt
from llmkg.qa.beam import beam_search


def score(text):
    return -3 * random.Random(text).random()


class Arbitrary:
    def choose(self, prompt, choices):
        return [[score(choice.lead + option) for option in choice.options] for choice in choices]


sequences = st.lists(st.sampled_from("abc"), max_size=4).map(lambda words: (*words, "."))


@settings(derandomize=True)
@given(st.dictionaries(sequences, st.floats(-5, 5), min_size=1), st.floats(0.01, 4))
def test_it_ends_on_whole_sequences_with_their_exact_scores(priors, margin):
    found = beam_search(Arbitrary(), Prompt((), "Q"), priors, lambda words: [], 100, margin)
    exact = {
        words: sum(score("".join(words[: end + 1])) for end in range(len(words)))
        for words in priors
    }
    assert found
    assert all(math.isclose(found[words], exact[words]) for words in found)


@settings(derandomize=True)
@given(st.dictionaries(sequences, st.floats(-5, 5), min_size=1))
def test_without_limits_it_scores_every_sequence(priors):
    found = beam_search(Arbitrary(), Prompt((), "Q"), priors, lambda words: [], 100, math.inf)
    assert found.keys() == priors.keys()
