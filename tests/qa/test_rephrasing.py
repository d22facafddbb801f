"""The presets in which the model writes, and the sentence that words an answer."""

import pytest
import regex

import llmkg
from tests.models import Scripted

FACTS = ["Ana|works at|Orla", "Bodil|works at|Orla", "Orla|based in|Porto", "Ana|lives in|Lund"]
TYPES = {"Ana": "Person", "Bodil": "Person", "Orla": "Firm", "Porto": "City", "Lund": "City"}


class Writer(Scripted):
    """Means something else by each wording, and writes one text."""

    def __init__(self, meanings, text):
        super().__init__("")
        self.meanings, self.text = meanings, text

    def choose(self, prompt, choices):
        said = (meaning for word, meaning in self.meanings.items() if word in prompt.text)
        self.meaning = f" {next(said, '')}\n\n"
        return super().choose(prompt, choices)

    def generate(self, prompt, pattern, max_tokens):
        return self.text if regex.fullmatch(pattern, self.text) else ""


@pytest.fixture
def opened(graph_file):
    path = graph_file(FACTS, [{"id": id, "type": type} for id, type in TYPES.items()])
    return lambda model, **options: llmkg.open(path, language_model=model, **options)


def test_paraphrases_outvote_the_question(opened):
    meanings = {"reside": 'the city ("lives in") of X.', "home": 'the city ("lives in") of X.'}
    model = Writer(
        meanings | {"": 'the firm ("works at") of X.'}, " Where does X reside?\n- X's home?\n"
    )
    answer = opened(model, preset="voting").ask("Where is Ana?")
    assert "lives in" in (answer.plan or answer.reason)
    assert "works at" in opened(model).ask("Where is Ana?").plan


def test_each_step_of_a_question_is_grounded(opened):
    meanings = {"work": 'the firm ("works at") of X.', "based": 'the city ("based in") of X.'}
    model = Writer(meanings, " Where does Ana work?\n- Where are those based?\n\n")
    answer = opened(model, preset="decompose").ask("In which city is the employer of Ana?")
    assert [node.id for node in answer.answers] == ["Porto"]
    assert [fact.relation for fact in answer.evidence] == ["works at", "based in"]


def test_steps_that_lose_a_name_are_not_taken(opened):
    meanings = {"work": 'the firm ("works at") of X.', "based": 'the city ("based in") of X.'}
    model = Writer(meanings, " Where does Bodil work?\n- Where are those based?\n\n")
    assert not opened(model, preset="decompose").ask("Which town is Ana's?").answers


@pytest.mark.parametrize(
    ("written", "sentence"),
    [
        (" [A and B] work at Orla.\n", "Ana and Bodil work at Orla."),
        (" [A and B] and Cyrus work at Orla.\n", "The answers are Ana and Bodil."),
    ],
)
def test_a_sentence_names_only_the_result(opened, written, sentence):
    model = Writer({"": 'the person ("works at") of X.'}, written)
    assert opened(model).ask("Which people work at Orla?", sentence=True).sentence == sentence


def test_a_real_model_words_a_sentence(opened, smallest, tmp_path):
    (preset := tmp_path / "sure.toml").write_text("threshold = 0.0")
    answer = opened(smallest, preset=preset).ask("Which city is Orla based in?", sentence=True)
    assert "Porto" in answer.sentence
    assert not {"Lund", "Ana"} & {*answer.sentence[:-1].split()}
