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
        ("Ana Abbot doesnt live in Lyon", LYON, True, False),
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
        ("Ana Abbot has a salary of twice 40000", "With 'twice'|No relation"),
        ("Ana Abbot lives near Lyon", "With 'near'"),
        ("No doubt Ana Abbot lives in Lyon", "With 'No'|No relation"),
        ("Ana Abbot refuses to live in Lyon", "No relation"),
        ("Ana Abbot was born on 10/01/1960", "Write a number|Say one thing"),
        ("Ana Abbot was born at 3.5", "No relation"),
        ("Ana Abbot was born in the 1960s", "A period"),
        ("Ana Abbot lives in Acme", "The graph has Ana Abbot → works at → Acme"),
    ],
)
def test_what_is_not_one_fact_is_refused_with_the_cause(untrained, claim, cause):
    with pytest.raises(InputError, match=cause):
        untrained.check(claim)


def test_namesakes_are_told_apart_by_their_roles_or_not_at_all(graph_file):
    names = {"p1": "Mercury", "e1": "Mercury", "e2": "Lead", "e3": "Lead"}
    facts = [f"p{n}|orbits|Sun" for n in range(9)] + [f"e{n}|melts at|heat{n}" for n in range(9)]
    graph = llmkg.open(
        graph_file(facts, [{"id": id, "name": n} for id, n in names.items()]), no_llm=True
    )
    assert graph.check("Mercury orbits Sun").fact.head.id == "p1"
    with pytest.raises(InputError, match="any of 'e2', 'e3'"):
        graph.check("Lead melts at heat2")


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


def test_a_spreadsheets_count_of_days_is_no_date(untrained):
    with pytest.raises(InputError, match="only one is a date"):
        untrained.check("Ana Abbot", "born", "26783")
