import pytest

from llmkg.errors import GraphFileError, QuestionError
from llmkg.evaluation.qa import Example, Outcome, attempt, read_examples, report
from llmkg.graph.facts import Entity
from llmkg.qa.answer import Answer


def outcome(gold, given, value=None):
    nodes = tuple(Entity(id, id) for id in given)
    answer = Answer("?", "answered" if given else "not_found", nodes, value)
    return Outcome(Example("?", frozenset(gold)), answer)


@pytest.mark.parametrize(
    ("gold", "given", "hit", "f1"),
    [
        (["male"], ["female"], False, 0),
        (["male"], ["Male"], False, 0),
        (["male"], [], False, 0),
        (["b"], ["a", "b"], False, 2 / 3),
        (["a", "b", "c"], ["a"], True, 1 / 2),
    ],
)
def test_only_equal_ids_count_and_only_the_first_is_a_hit(gold, given, hit, f1):
    scored = outcome(gold, given)
    assert (scored.hit, scored.f1) == (hit, pytest.approx(f1))


def test_a_count_is_judged_by_its_value():
    assert outcome(["2"], ["a", "b"], 2).f1 == 1


def test_abstentions_stay_in_the_denominator():
    figures = report([outcome("a", "a"), outcome("a", ""), outcome("", ""), outcome("", "a")])
    assert (figures.questions, figures.f1, figures.hits_at_1) == (4, 0.5, 0.5)
    assert (figures.abstained, figures.unanswerable, figures.rightly_abstained) == (0.5, 2, 0.5)


def test_a_refused_question_is_a_miss():
    def refuse(question):
        raise QuestionError("too long")

    assert report([attempt(refuse, Example("?", frozenset("a")))]).f1 == 0


def test_a_smaller_sample_is_part_of_a_larger(tmp_path):
    path = tmp_path / "test.jsonl"
    path.write_text("".join(f'{{"question": "q{n}", "answers": [{n}]}}\n' for n in range(50)))
    assert read_examples(path, 5) == read_examples(path, 20)[:5] != read_examples(path, 5, seed=1)
    path.write_text('{"question": "q"}\n')
    with pytest.raises(GraphFileError, match="line 1"):
        read_examples(path)
