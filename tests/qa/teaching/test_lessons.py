"""What the teacher's wordings become, with no model but the text encoder."""

import math
import time
from dataclasses import replace

import pytest

from llmkg.graph.plan import Exists
from llmkg.qa.judge import Finalist
from llmkg.qa.readings import UNSUPPORTED
from llmkg.qa.teaching import phrasebook
from llmkg.qa.teaching.curriculum import Curriculum
from llmkg.qa.teaching.exam import PRIOR, Mark, Question, best_reading, calibrated
from llmkg.qa.teaching.phrasebook import Wordings, entry
from llmkg.qa.teaching.plans import Plans
from llmkg.qa.teaching.student import led_by, short_prompts
from llmkg.qa.teaching.teacher import Teacher, parsed
from tests.models import Scripted
from tests.qa.teaching.school import opened, search_of

NOUNS = {"birthplace": "birthplace", "residence": "residence"}
MANAGING = [("Ana", "manages", "Bodil"), ("Bodil", "manages", "Cyrus")]


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    graph = opened(tmp_path_factory.mktemp("school"), NOUNS, MANAGING)
    graph.models.language.nouns = NOUNS | {"manages": "boss"}
    return search_of(graph)


@pytest.fixture(scope="module")
def plans(search):
    return Plans(search.graph, [*search.schema.senses(search.schema.relations).values()], 3, 1)


@pytest.fixture(scope="module")
def halves(search, plans):
    teacher = Teacher(search)
    worded = teacher.word(plans.syllabus(3, 1), math.inf)
    book = teacher.with_strangers({entry(each.reading, each.kind): own for each, own in worded})
    return [Curriculum.of(plans, half, short_prompts(search), 1) for half in phrasebook.split(book)]


def test_sampled_plans_have_up_to_three_hops_and_lead_somewhere(search, plans):
    assert {len(each.reading.hops) for each in plans.all} == {1, 2, 3}
    assert len(plans.singles) == 6
    for each in plans.all:
        # Leaving the start out may leave nothing, which is an answer too.
        nodes = replace(each.reading, others=False).nodes(each.start)
        assert search.graph.run(Exists(nodes)).value


def test_a_reply_keeps_its_whole_items_that_name_x_once():
    reply = (
        "Nouns: maker | maker | the X brand | a long way to say it\n"
        "Phrases: who built X | the firm behind X\n"
        "Questions: who makes X? | who makes Okapi | is X like X | who bui"
    )
    assert parsed(reply) == Wordings(("maker",), ("the firm behind X",), ("who makes X",))


def test_a_wording_that_is_read_as_another_plan_is_dropped(search, plans, monkeypatch):
    reply = " birthplace | residence\nPhrases: -\nQuestions: X's residence | X's birthplace\n"
    monkeypatch.setattr(search.asker.model, "generate_each", lambda prompts, *_: [reply])
    [sample] = [each for each in plans.singles if each.reading.said == "the birthplace of X"]
    [(_, kept)] = Teacher(search).word([sample], math.inf)
    assert kept == Wordings(("birthplace",), (), ("X's birthplace",))


def test_a_relation_that_the_graph_has_is_not_taught_as_lacking(search, plans, monkeypatch):
    reply = " birthplace | pet\nQuestions: who is the boss of X | who tickled X\n"
    monkeypatch.setattr(search.asker.model, "generate_each", lambda prompts, *_: [reply])
    teacher = Teacher(search)
    [(_, kept)] = teacher.word(plans.syllabus(1, 1)[:1], math.inf)
    assert (kept.nouns, kept.questions[-1]) == (("pet",), "who tickled X")
    strangers = teacher.with_strangers({})[phrasebook.STRANGERS].nouns
    assert "salary" in strangers
    assert not {"birthplace", "manager"} & {*strangers}


def test_the_teacher_is_not_asked_once_its_time_is_up(search, plans):
    assert not list(Teacher(search).word(plans.singles, time.monotonic()))


def test_held_out_questions_are_in_wordings_that_no_lesson_has(halves):
    taught, held = halves
    lessons = " ".join(pair.prompt.text for pair in taught.lessons(400))
    questions = held.exam(40)
    openings = {each.text.split()[0] for each in questions if each.answerable}
    assert openings == {"name", "say"}
    assert ": say " not in lessons
    assert ": give " in lessons
    assert any(not each.answerable for each in questions)


def test_lessons_are_repeatable_and_cover_counts_and_gaps(search, plans, halves):
    first, second = (
        Curriculum.of(plans, halves[0].book, short_prompts(search), 7).lessons(300) for _ in "ab"
    )
    assert first == second
    assert any(pair.continuation.startswith(" the count of") for pair in first)
    assert any(pair.continuation == UNSUPPORTED for pair in first)


def test_lessons_are_in_the_prompts_that_the_search_asks_with(search, plans, halves, monkeypatch):
    [sample] = [each for each in plans.singles if entry(each.reading) == "~manages (person)"]
    monkeypatch.setattr(Curriculum, "_any", lambda self: sample)
    monkeypatch.setattr(halves[0].composer, "question", lambda *_: "Who manages X?")
    lessons = {pair.prompt.text: pair.continuation for pair in halves[0].lessons(20)}
    model = Scripted("")
    best_reading(led_by(model, search, 1.0, PRIOR), "Who manages X?", sample)
    path, direction = model.prompts[0], model.prompts[-1]
    assert lessons[path.text].endswith(' the person ("manages") of X.\n\n')
    assert lessons[direction.text] == " b\n"


def test_confidence_is_fitted_to_how_often_the_student_is_right(search, plans):
    student, sample = led_by(Scripted(""), search, 1.0, PRIOR), plans.singles[0]

    def marks(score, right, wrong):
        found = Finalist(sample.reading, {}, {"model": score})
        asked = [Question("", sample, True)] * right + [Question("", sample, False)] * wrong
        return [Mark(each, found) for each in asked]

    high, low = marks(0.0, 80, 20), marks(-2.0, 10, 90)
    judge = calibrated(student, high + low).judge
    assert judge.confidence(high[0].found) == pytest.approx(0.8, abs=0.02)
    assert judge.confidence(low[0].found) == pytest.approx(0.1, abs=0.02)
