import json
import random
import sqlite3

import pytest

import llmkg
from llmkg.cli import main
from tests.models import Scripted

TREES = ["Ash", "Birch", "Cedar", "Dogwood", "Elm", "Fir", "Gorse", "Hazel", "Ivy", "Juniper"]
PEOPLE = [f"Member {name}" for name in TREES]
FACTS = [
    fact
    for n, person in enumerate(PEOPLE)
    for fact in (
        f"{person}|r1|{PEOPLE[(n + 1) % 10]}",
        f"{person}|r2|Town {'ABCDEFGHIJ'[n]}",
        f"{person}|r3|Guild {'ABCDEFGHIJ'[n]}",
    )
]
WORDS = {"boss": "r1", "chief": "r1", "home": "r2", "birthplace": "r2", "union": "r3", "club": "r3"}
FRAMES = ["What is the {} of {}?", "name the {} of {}", "tell me the {} of {} please", "{1}'s {0}?"]


class Mute(Scripted):
    """Helps with the schema, and fails if it is asked to read a question."""

    def choose(self, prompt, choices):
        assert not prompt.text.endswith(("Meaning:", "SELECT"))
        return super().choose(prompt, choices)


def tail(head, relation):
    return next(fact.split("|")[2] for fact in FACTS if fact.startswith(f"{head}|{relation}|"))


def ids(answer):
    return [node.id for node in answer.answers]


@pytest.fixture
def opened(graph_file):
    path = graph_file(FACTS)
    return lambda model=None, **options: llmkg.open(
        path, language_model=model or Mute(""), **options
    )


def test_a_correction_takes_effect_at_once_in_every_open_graph(opened):
    wrong = opened(Scripted('the thing ("r3") of X.', "a"))
    assert ids(wrong.ask("Where does Member Ash hail from?")) != ["Town A"]
    learned = opened().learn(
        [{"question": "Where does Member Ash hail from?", "answers": ["town a"]}]
    )
    assert "r2" in learned.outcomes[0].plan
    answer = wrong.ask("where does Member Elm hail from")
    assert (ids(answer), answer.usage.calls) == (["Town E"], 0)


def test_a_later_example_overrules_and_can_be_forgotten(opened):
    graph = opened()
    for person, answer in (("Ash", "Town A"), ("Birch", "Guild B")):
        graph.learn([{"question": f"Where does Member {person} belong?", "answers": [answer]}])
    assert ids(graph.ask("Where does Member Elm belong?")) == ["Guild E"]
    assert graph.learn([], forget=["Where does Member Birch belong?"]).examples == 1
    assert ids(graph.ask("Where does Member Elm belong?")) == ["Town E"]


@pytest.mark.parametrize(
    ("example", "cause"),
    [
        ({"question": "Where is Member Ash?", "answers": ["Atlantis"]}, "No plan gives"),
        ({"question": "Where is Member Ash?", "answers": ["Town A", "Guild J"]}, "No plan gives"),
        ({"question": "Where is Vex Zorn?", "answers": ["Town A"]}, "Vex Zorn"),
        ({"question": "Where is Member Ash?", "answers": []}, "no answers"),
        ({"question": "Where is Member Ash?"}, '"answers" list'),
        ({"answers": ["Town A"]}, '"question"'),
    ],
)
def test_an_example_that_no_plan_gives_is_reported_and_left_out(opened, example, cause):
    good = {"question": "Where is Member Elm?", "answers": ["Town E"]}
    learned = opened().learn([example, good])
    assert cause in learned.outcomes[0].error
    assert (learned.outcomes[1].error, learned.examples) == (None, 1)


def test_new_wordings_of_known_words_need_no_model(opened):
    chance, examples = random.Random(0), []
    for frame in FRAMES:
        for word, relation in WORDS.items():
            for inner in (None, "boss", "chief"):
                person = chance.choice(PEOPLE)
                subject = f"{person}'s {inner}" if inner else person
                answer = tail(tail(person, "r1") if inner else person, relation)
                examples.append({"question": frame.format(word, subject), "answers": [answer]})
    unseen = examples.pop(10)
    graph = opened()
    assert graph.learn(examples).held_out > 0.9
    answer = opened().ask(unseen["question"])
    assert (ids(answer), answer.usage.calls) == (unseen["answers"], 0)
    with pytest.raises(AssertionError):  # A new word goes to the model.
        opened().ask("What is the former club of Member Ash?")


def test_a_query_is_learned_and_takes_new_names_and_numbers(graph_file):
    ports = [{"id": name, "type": "Port"} for name in ("Bergen", "Porto", "Gdansk")]
    facts = [f"{port['id']}|berths|{n}" for port, n in zip(ports, (10, 20, 30), strict=True)]
    path = graph_file(facts, ports)
    teacher = llmkg.open(path, language_model=Scripted("port WHERE port.berths > 15 ;"))
    example = {"question": "Which harbours beat 15?", "answers": ["Porto", "Gdansk"]}
    assert teacher.learn([example]).examples == 1
    assert ids(llmkg.open(path, language_model=Mute("")).ask("Which harbours beat 25?")) == [
        "Gdansk"
    ]


def test_an_interrupted_lesson_leaves_the_earlier_ones(opened, monkeypatch):
    graph, question = opened(), "Where does Member Ash belong?"
    graph.learn([{"question": question, "answers": ["Town A"]}])

    def interrupt(lessons):
        raise KeyboardInterrupt

    monkeypatch.setattr("llmkg.qa.learning.learner.fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        graph.learn([{"question": question, "answers": ["Guild A"]}])
    assert ids(opened().ask(question)) == ["Town A"]


def test_a_newer_format_is_refused(opened):
    graph = opened()
    graph.learn([])
    sqlite3.connect(graph.workspace / "examples.sqlite").execute("PRAGMA user_version = 99").close()
    with pytest.raises(llmkg.InputError, match="Upgrade"):
        opened().ask("Where is Member Ash?")


def test_the_command_gives_an_object_for_each_line(graph_file, tmp_path, capsys):
    good = json.dumps({"question": "Where does Member Ash belong?", "answers": ["Town A"]})
    (path := tmp_path / "examples.jsonl").write_text(f"not json\n{good}\n")
    graph = str(graph_file(FACTS))
    assert main(["learn", graph, "--examples", str(path), "--no-llm", "--json"]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert ("line 1" in first["error"], "r2" in second["plan"]) == (True, True)
    main(["ask", graph, "Where does Member Fir belong?", "--no-llm", "--json"])
    assert json.loads(capsys.readouterr().out)["answers"][0]["id"] == "Town F"
