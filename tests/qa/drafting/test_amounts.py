import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmkg.qa.drafting.amounts import amounts
from llmkg.qa.drafting.cues import asked_for, cues


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("over $1,200.50", ["1200.5"]),
        ("2.5 million or 40k", ["2500000", "40000"]),
        ("a thousand, twice", ["1000", "2"]),
        ("twenty-five or two hundred", ["25", "200"]),
        ("below -3", ["-3"]),
        ("from 10-20", ["10", "20"]),
        ("model B-52 or R2D2", []),
        ("on 4 July 1996", ["1996-07-04"]),
        ("July 4th, 1996", ["1996-07-04"]),
        ("Sept. 2020", ["2020-09"]),
        ("between March and June 1997", ["1997-03", "1997-06"]),
        ("2021-05-03", ["2021-05-03"]),
        ("who may 3 see", ["3"]),
        ("the '90s", ["1990..1999"]),
        ("the eighties", ["1980..1989"]),
        ("the 19th century", ["1800..1899"]),
        ("Q2 2020 and the last half of 2021", ["2020-04..2020-06", "2021-07..2021-12"]),
    ],
)
def test_amounts_are_read(text, found):
    assert [a.text + f"..{a.until}" * bool(a.until) for a in amounts(text)] == found


@settings(derandomize=True)
@given(st.integers(0, 10**12), st.booleans())
def test_a_whole_number_reads_as_itself(number, grouped):
    [amount] = amounts(f"more than {number:{',' * grouped}} items")
    assert amount.text == str(number)


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("Which forest has at least X?", {"compare"}),
        ("who has no more than X", {"compare"}),
        ("What is X's last name?", set()),
        ("Is X the tallest?", {"whether", "rank"}),
        ("Can you say who hasn't paid?", {"not"}),
        ("Which topics does X fall under?", {"bound"}),
    ],
)
def test_cues_are_not_found_in_other_phrases(question, found):
    assert cues(question, {"last name"}) == found


@pytest.mark.parametrize(
    ("question", "nouns"),
    [
        ("How many different ports has X visited?", ["ports"]),
        ("What was the most recent voyage of X?", ["recent", "voyage"]),
        ("cheapest ferry that is insured", ["ferry"]),
        ("When did X sink?", ["date"]),
        ("Who owns X?", []),
    ],
)
def test_the_words_for_what_is_wanted(question, nouns):
    assert asked_for(question, grouped=False) == nouns
