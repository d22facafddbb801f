"""Whatever a model says, the query that comes of it is whole and runs."""

import random
from dataclasses import replace

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from llmkg.qa.beam import dictated
from llmkg.qa.drafting.joining import plan_of

QUESTIONS = [
    "Is the second largest of 3 insured ships of Orla or Skua above average, but not in Bergen?",
    "How many sailors mention Moe for each ship with timber, or under Ada Moe since 1990?",
    "List everything",
]


@pytest.fixture(scope="module")
def grammars(fleet):
    answerer = fleet.graph._assembly.answerer
    each = (replace(answerer.parts(question), required=[]) for question in QUESTIONS)
    return [answerer.planner().drafter.grammar(parts)[0] for parts in each]


def babble(options, chance):
    """Take any option, and give the words and the draft unless that leads nowhere."""
    words = ()
    while callable(options):
        if not (listed := [*options()]):
            return None
        ends = [each for each in listed if not callable(each.then)]
        option = chance.choice(ends if ends and chance.random() < 0.5 else listed)
        words, options = (*words, *option.words), option.then
    return words, options


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, len(QUESTIONS) - 1), st.integers(0, 10**6))
def test_any_query_runs(fleet, grammars, number, seed):
    grammar = grammars[number]
    assume(said := babble(grammar.options, random.Random(seed)))
    (words, draft), graph = said, fleet.graph.graph
    assert dictated(grammar.options(), "".join(words))

    plan = plan_of(draft.query, grammar.catalogue)
    result = graph.run(plan)
    assert len(result.rows) in (0, len(result.nodes))
    assert "RETURN" in graph.cypher(plan)
    assert len(graph.evidence(plan, 5).facts) <= 5
    assert fleet.graph._assembly.english.say(plan)
