import math
import random
from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from llmkg.llm.protocol import Prompt
from llmkg.qa.beam import Bounds, Option, beam_search, running_on, word_by_word


def score(lead, option):
    whole = lead + option
    return sum(
        -3 * random.Random(whole[: end + 1]).random() for end in range(len(lead), len(whole))
    )


class Arbitrary:
    def choose(self, prompt, choices):
        for choice in choices:
            assert not any(b.startswith(a) for a, b in permutations(choice.options, 2))
        return [[score(choice.lead, option) for option in choice.options] for choice in choices]


sequences = st.lists(st.sampled_from("abc"), max_size=4).map(lambda words: (*words, "."))
priors = st.dictionaries(sequences, st.floats(-5, 5), min_size=1)
FORKS = {
    "word by word": word_by_word(lambda words: []),
    "running on": running_on(lambda w: w[-1] == "a"),
}


def search(priors, fork, width, margin, patience=0):
    options = [Option(words, prior, words) for words, prior in priors.items()]
    found = beam_search(
        Arbitrary(), Prompt((), "Q"), options, FORKS[fork], Bounds(width, margin, patience)
    )
    return {said.meaning: sum(said.scores) for said in found}


@settings(derandomize=True)
@given(priors, st.sampled_from(sorted(FORKS)), st.floats(0.01, 4), st.integers(0, 5))
def test_it_ends_on_whole_sequences_with_their_exact_scores(priors, fork, margin, patience):
    found = search(priors, fork, 2, margin, patience)
    assert found
    assert all(math.isclose(found[words], score("", "".join(words))) for words in found)


@settings(derandomize=True)
@given(priors, st.sampled_from(sorted(FORKS)))
def test_without_limits_it_scores_every_sequence(priors, fork):
    assert search(priors, fork, 1000, math.inf).keys() == priors.keys()


def test_with_patience_it_turns_back_from_a_dead_end():
    options = [Option(("a", "b"), 9, list), Option(("c", "."), 0, "found")]
    fork = FORKS["word by word"]
    for patience, meanings in ((0, []), (5, ["found"])):
        found = beam_search(Arbitrary(), Prompt((), "Q"), options, fork, Bounds(1, 1, patience))
        assert [said.meaning for said in found] == meanings
