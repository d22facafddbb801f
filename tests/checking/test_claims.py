import pytest

import llmkg
from llmkg.errors import InputError
from llmkg.graph.facts import Value, triple_in
from tests.models import Scripted

LYON, PAY = ("Ana Abbot", "lives in", "Lyon"), ("Ana Abbot", "salary", Value("40000", "integer"))


@pytest.mark.parametrize(
    ("claim", "triple", "negated", "is_true"),
    [
        ("Ana Abbot lives in Lyon.", LYON, False, True),
        ("Lyon is where ana abbot lives", LYON, False, True),
        ("Ana Abbot doesn't live in Lyon", LYON, True, False),
        ("Ana Abbot has a salary of 40,000", PAY, False, True),
        ("Ana Abbot was born on 10 January 1960", None, False, True),
        ("Ana Abbot was not born in 1975", None, True, True),
        ("Emil Abbot mentors Ana Abbot", ("Emil Abbot", "mentors", "Ana Abbot"), False, False),
        ("Oslo works at Acme", ("Oslo", "works at", "Acme"), False, False),
    ],
)
def test_a_claim_is_read_as_it_is_worded_whether_true_or_not(
    untrained, claim, triple, negated, is_true
):
    found = untrained.check(claim)
    assert triple in (None, triple_in(found.fact))
    assert (found.negated, found.verdict) == (negated, is_true)


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ("", "from 1 to"),
        ("Ana Abbot is tall", "names 'Ana Abbot'"),
        ("Ana Abbot lives in Lyon and works at Acme", "Say one thing"),
        ("Ana Abbot lives in Timbuktu", "has no 'Timbuktu'"),
        ("Ana Abbot is afraid of Lyon", "No relation"),
        ("Ana Abbot has a salary of more than 40000", "With 'than'"),
    ],
)
def test_what_is_not_one_fact_is_refused_with_the_cause(untrained, claim, cause):
    with pytest.raises(InputError, match=cause):
        untrained.check(claim)


class Meaning(Scripted):
    def choose(self, prompt, choices):
        [line] = [line for line in prompt.text.splitlines() if line.endswith(self.meaning.strip())]
        return [[0.0 if option.strip() == line[1] else -20.0 for option in choices[0].options]]


def test_the_model_picks_the_direction_or_none(untrained, counting):
    def checked(meaning):
        graph = llmkg.open(untrained.path, preset=counting, language_model=Meaning(meaning))
        return graph.check("Emil Abbot has Ana Abbot as a mentor")

    assert checked("Ana Abbot mentors Emil Abbot").known
    with pytest.raises(InputError, match="The nearest are 'mentors'"):
        checked("none of these")
