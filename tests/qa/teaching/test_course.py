"""The whole course, with a tiny student and labels that only the teacher can read."""

import json
import shutil

import pytest
from filelock import FileLock

from llmkg.errors import InputError, StoreError
from llmkg.graph.plan import Start
from llmkg.qa.linking.mentions import Match
from llmkg.qa.method import Topic
from llmkg.qa.teaching.course import teach
from llmkg.qa.teaching.student import CARD, FOLDER, student
from tests.qa.teaching.school import opened, search_of, tiny_model

NOUNS = {"zq": "cradle", "wv": "home", "kx": "workplace"}
RECIPE = """
[lora]
base = {base}
learning_rate = {rate}
[teaching]
plans = 1
questions = {questions}
held_out = 24
model_weight = 8.0
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    base = json.dumps(tiny_model(folder))

    def run(graph, rate=0.005, questions=1600):
        (recipe := folder / "own.toml").write_text(
            RECIPE.format(base=base, rate=rate, questions=questions)
        )
        return teach(graph.graph, graph.workspace, graph.models, recipe, minutes=10)

    return run


@pytest.fixture(scope="module")
def first(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("school")
    (folder / "shallow.toml").write_text("depth = 1")
    return folder, run(school(folder))


@pytest.fixture
def folder(first, tmp_path):
    """A copy of the graph and its workspace, with a student in use."""
    return shutil.copytree(first[0], tmp_path / "school")


def school(folder, nouns=NOUNS, **options):
    return opened(folder, nouns, preset=str(folder / "shallow.toml"), **options)


def student_of(graph):
    return student(search_of(graph), graph.workspace, graph.models)


def card(folder):
    return folder / "work" / FOLDER / CARD


def test_a_student_that_wins_reads_questions_without_the_teacher(first, folder):
    taught, graph = first[1], school(folder)
    assert taught.right > max(taught.right_untuned, taught.right_without_model)
    assert (taught.relations, taught.adapter.is_dir()) == (3, True)
    assert json.loads(card(folder).read_text())["graph_state"] == graph.graph.state

    def answer(noun):
        topic = Topic(f"what is the {noun} of ", "Ana", "", [Match("Ana", "Ana", "exact", 0.0)])
        [node] = graph.graph.run(student_of(graph).find(topic).plan(Start(("Ana",)))).nodes
        return node.id

    assert [*map(answer, NOUNS.values())] == ["Tartu", "Leeds", "Osaka"]
    assert not graph.models.language.prompts


def test_a_student_that_loses_leaves_the_earlier_one_in_use(run, first, folder):
    before, graph = card(folder).read_text(), school(folder)
    assert run(graph, rate=1e-9, questions=16).adapter is None
    assert graph.models.language.generated == 0  # Its wordings were kept.
    assert card(folder).read_text() == before
    assert [path.name for path in card(folder).parent.glob("llmkg-*")] == [first[1].adapter.name]


def test_interrupted_teaching_leaves_the_earlier_one_in_use_and_resumes(run, folder):
    def stop(stage):
        if stage.startswith("Tuning:"):
            raise KeyboardInterrupt

    before, told = card(folder).read_text(), []
    with pytest.raises(KeyboardInterrupt):
        run(school(folder, progress=stop), questions=64)
    assert card(folder).read_text() == before
    assert student_of(school(folder))
    run(school(folder, progress=told.append), questions=64)
    assert "Resuming at step 2" in told


def test_new_facts_keep_a_student_in_use_and_a_new_relation_does_not(folder):
    assert student_of(school(folder, more=[("Ana", "zq", "Osaka")]))
    told = []
    assert not student_of(school(folder, NOUNS | {"jy": "grave"}, progress=told.append))
    assert "relations have changed" in told[-1]


def test_there_is_no_student_before_teaching_or_without_models(folder):
    assert not student_of(school(folder, no_llm=True))
    card(folder).unlink()
    assert not student_of(school(folder))


@pytest.mark.parametrize(("text", "cause"), [('{"format": 99}', "Upgrade"), ("{", "damaged")])
def test_a_card_that_cannot_be_read_is_named(folder, text, cause):
    card(folder).write_text(text)
    with pytest.raises(StoreError, match=cause):
        student_of(school(folder))


def test_what_cannot_be_taught_is_refused(run, folder, tmp_path):
    graph = school(folder)
    with pytest.raises(InputError, match="above 0"):
        teach(graph.graph, graph.workspace, graph.models, minutes=0)
    with pytest.raises(InputError, match="more --minutes"):
        teach(graph.graph, tmp_path / "new", graph.models, minutes=1e-6)
    with pytest.raises(InputError, match="Leave out --no-llm"):
        run(school(folder, no_llm=True))
    with FileLock(card(folder).with_name("lock")), pytest.raises(InputError, match="Another"):
        run(graph)
