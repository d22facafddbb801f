"""The logic around the model's choices, which a script makes."""

import unicodedata

import pytest

import llmkg
from llmkg.qa.answering import MAX_QUESTION
from tests.models import Scripted

CHAIN = ["Zoe|manages|Abe", "Abe|manages|Kim"]
PAPERS = ["Ana|wrote|Tides", "Bodil|wrote|Tides", "Ana|wrote|Reefs", "Cyrus|wrote|Dunes"]
MERCURY = [
    {"id": "planet-1", "label": "Mercury", "type": "Planet"},
    {"id": "element-80", "label": "Mercury", "type": "Element"},
]


@pytest.fixture
def ask(graph_file):
    def ask(facts, question, meaning, says=(), entities=(), **options):
        model = Scripted(meaning, says)
        return llmkg.open(graph_file(facts, entities), language_model=model).ask(
            question, **options
        )

    return ask


def ids(answer):
    return sorted(node.id for node in answer.answers)


@pytest.mark.parametrize(("letter", "expected"), [("a", ["Kim"]), ("b", ["Zoe"])])
def test_the_model_decides_the_direction(ask, letter, expected):
    answer = ask(CHAIN, "Who manages Abe?", 'the thing ("manages") of X.', letter)
    assert ids(answer) == expected


def test_the_other_direction_does_not_stand_in_for_an_empty_one(ask):
    answer = ask(CHAIN, "Who manages Zoe?", 'the thing ("manages") of X.', "b")
    assert (answer.status, answer.plan) == ("not_found", "the thing that manages Zoe")


def test_a_missing_fact_is_not_answered_with_that_of_a_neighbour(graph_file):
    facts = ["Tides|author|Ana", "Reefs|author|Ana", "Reefs|publisher|Orla"]
    kinds = [{"id": "Ana", "type": "person"}, {"id": "Orla", "type": "firm"}]
    kinds += [{"id": name, "type": "book"} for name in ("Tides", "Reefs")]

    class Unsure(Scripted):
        def _score(self, prompt, choice, option):
            is_longer = prompt.text.endswith("Meaning:") and '"publisher"' in choice.lead
            return super()._score(prompt, choice, option) / (40 if is_longer else 1)

    graph = llmkg.open(
        graph_file(facts, kinds), language_model=Unsure('the firm ("publisher") of X.')
    )
    answer = graph.ask("Who is the publisher of Tides?")
    assert (answer.status, answer.plan) == ("not_found", "the publisher of Tides")


def test_a_mutual_relation_is_followed_both_ways(ask):
    facts = ["Peru|borders|Chile", "Chile|borders|Bolivia"]
    answer = ask(facts, "What borders Chile?", 'the thing ("borders") of X.', ["mutual"])
    assert ids(answer) == ["Bolivia", "Peru"]


@pytest.mark.parametrize("relation", ["founded", "leads"])
def test_parallel_edges_both_answer(ask, relation):
    facts = ["Ana|founded|Orla", "Ana|leads|Orla"]
    answer = ask(facts, f"Who {relation} Orla?", f'the thing ("{relation}") of X.', "b")
    assert [(fact.head.id, fact.relation) for fact in answer.evidence] == [("Ana", relation)]


def test_only_evidence_is_ever_cut(ask):
    facts = [f"Person {number}|works at|Orla" for number in range(37)]
    listed = ask(facts, "Who works at Orla?", 'the thing ("works at") of X.', "b", evidence=5)
    assert (len(listed.answers), len(listed.evidence), listed.evidence_truncated) == (37, 5, True)
    meaning = 'the count of the thing ("works at") of X.'
    assert ask(facts, "How many people work at Orla?", meaning, "b").value == 37


def test_a_count_of_nothing_is_zero(ask):
    meaning = 'the count of the thing ("manages") of X.'
    answer = ask(CHAIN, "How many people does Kim manage?", meaning, "a")
    assert (answer.status, answer.value) == ("answered", 0)


@pytest.mark.parametrize(("ending", "expected"), [("", []), (", keeping X", ["Ana"])])
def test_the_question_decides_whether_the_start_is_an_answer(ask, ending, expected):
    people = [{"id": name, "type": "Person"} for name in ("Ana", "Bodil", "Cyrus")]
    meaning = f'the person ("wrote") of the thing ("wrote") of X{ending}.'
    answer = ask(PAPERS, "Who wrote what Ana wrote?", meaning, entities=people)
    assert ids(answer) == [*expected, "Bodil"]


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("josé núñez", "normalised"),
        (unicodedata.normalize("NFD", "José Núñez"), "exact"),
        ("Jose Nunes", "typo"),
        ("Pepe", "alias"),
    ],
)
def test_a_variant_finds_the_name_and_says_how(ask, name, how):
    entities = [{"id": "p1", "label": "José Núñez", "aliases": ["Pepe"]}]
    meaning = 'the thing ("lives in") of X.'
    answer = ask(["p1|lives in|Porto"], f"Where does {name} live?", meaning, "a", entities)
    [link] = answer.linked
    assert (ids(answer), link.node.label, link.how) == (["Porto"], "José Núñez", how)


@pytest.mark.parametrize("name", ["AC/DC", "C++", "OR", "Set It Off"])
def test_odd_names_are_found_literally(ask, name):
    facts = [f"{name}|origin|Sydney", "C|origin|Newark"]
    assert ids(ask(facts, f"What is the origin of {name}?", 'the thing ("origin") of X.')) == [
        "Sydney"
    ]


def test_a_near_miss_is_only_suggested(ask):
    answer = ask(["Iran|capital|Tehran"], "What is the capital of Ira?", "")
    assert (answer.status, answer.suggestions, answer.usage.calls) == ("not_found", ("Iran",), 0)


def test_namesakes_are_offered_until_the_question_settles_them(ask):
    facts = [
        "planet-1|named after|Hermes",
        "element-80|named after|Quicksilver",
        "element-80|symbol|Hg",
    ]
    meaning = 'the thing ("named after") of X.'
    both = ask(facts, "What is Mercury named after?", meaning, entities=MERCURY)
    assert (both.status, both.answers) == ("ambiguous", ())
    assert sorted(link.about.split(";")[0] for link in both.linked) == ["element", "planet"]

    by_type = ask(facts, "What is the planet Mercury named after?", meaning, entities=MERCURY)
    assert ids(by_type) == ["Hermes"]
    by_relation = ask(facts, "What is Mercury's symbol?", 'the thing ("symbol") of X.', (), MERCURY)
    assert ids(by_relation) == ["Hg"]


def test_a_hub_does_not_hide_its_one_capital(ask):
    facts = [f"Norland|contains|place {number}" for number in range(200_000)]
    answer = ask(
        [*facts, "Norland|capital|Vik"], "Capital of Norland?", 'the thing ("capital") of X.'
    )
    assert (ids(answer), answer.evidence_truncated) == (["Vik"], False)


@pytest.mark.parametrize("context", [4096, 1500])
def test_a_large_schema_is_cut_to_fit_the_context(graph_file, context):
    facts = [f"Norland|reading {number} of sensor|level {number}" for number in range(3000)]
    model = Scripted('the thing ("capital") of X.', context=context)
    graph = llmkg.open(graph_file([*facts, "Norland|capital|Vik"]), language_model=model)
    assert ids(graph.ask("What is the capital of Norland?")) == ["Vik"]
    assert max(model.count_tokens(str(prompt)) for prompt in model.prompts) < context


def test_an_empty_graph_never_answers_from_memory(ask):
    answer = ask([], "Capital of France?", "")
    assert (answer.status, answer.answers) == ("not_found", ())


def test_a_relation_that_the_graph_lacks_is_not_swapped_for_another(ask):
    meaning = 'the value ("population") of X.'
    answer = ask(["Iran|capital|Tehran"], "What is the population of Iran?", meaning, ["different"])
    assert (answer.status, answer.answers) == ("not_found", ())


def test_a_second_name_is_not_dropped(ask):
    answer = ask(PAPERS, "What did both Bodil and Cyrus write?", 'the thing ("wrote") of X.', "a")
    assert answer.status == "not_found"
    assert "Bodil" in answer.reason
    assert "Cyrus" in answer.reason


def test_an_unknown_name_stops_a_question_and_a_typo_does_not(ask):
    facts, meaning = ["Iran|capital|Tehran"], 'the thing ("capital") of X.'
    assert ids(ask(facts, "What is the curent capital of Iran?", meaning)) == ["Tehran"]
    assert "Vexland" in ask(facts, "What are the capitals of Iran and Vexland?", meaning).reason


@pytest.mark.parametrize(
    ("question", "meaning", "condition"),
    [
        ("Which ships of Norvik carry coal?", 'the thing ("owned by") of X.', "coal"),
        (
            "Which ships of Norvik carry grain?",
            'the thing ("carries") of the thing ("owned by") of X.',
            "grain",
        ),
        ("Which ships has Norvik owned since 2019?", 'the thing ("owned by") of X.', "2019"),
    ],
)
def test_a_condition_is_not_dropped(ask, question, meaning, condition):
    facts = ["Marisol|owned by|Norvik", "Marisol|carries|coal", "Petrel|carries|grain"]
    answer = ask(facts, question, meaning, ["b"] if "carries" not in meaning else ["a"])
    assert answer.status == "not_found"
    assert condition in answer.reason


def test_ends_with_nothing_in_common_are_not_one_kind(ask):
    relations = {"built by": "Daehan Yard", "has flag": "Malta", "has hull": "steel"}
    facts = [f"Vessel {n}|{name}|{tail}" for n in range(4) for name, tail in relations.items()]
    answer = ask(facts, "What has Daehan Yard built?", 'the thing ("built by") of X.', "a")
    assert len(answer.answers) == 4


def test_a_count_needs_a_word_that_asks_for_it(graph_file):
    graph = llmkg.open(graph_file(["Marisol|owned by|Norvik"]), no_llm=True)
    answer = graph.ask("Who owns Marisol?")
    assert (answer.value, answer.plan) == (None, "the thing that Marisol is owned by")


def test_a_failing_model_is_an_error_and_not_an_empty_answer(graph_file):
    class Failing(Scripted):
        def choose(self, prompt, choices):
            raise llmkg.ModelError("down")

    with pytest.raises(llmkg.ModelError):
        llmkg.open(graph_file(CHAIN), language_model=Failing("")).ask("Who manages Abe?")


@pytest.mark.parametrize(
    ("question", "cause"),
    [(" ", "empty"), ("x" * (MAX_QUESTION + 1), "limit is 2,000"), ("Abe\udcff", "UTF-8")],
)
def test_a_bad_question_is_refused_with_its_cause(ask, question, cause):
    with pytest.raises(llmkg.QuestionError, match=cause):
        ask(CHAIN, question, "")


def test_the_schema_is_studied_once(graph_file):
    path, models = graph_file(CHAIN), [Scripted('the thing ("manages") of X.', "a") for _ in "ab"]
    for model in models:
        llmkg.open(path, language_model=model).ask("Who does Abe manage?")
    studied = [sum(prompt.text.endswith("Kind:") for prompt in model.prompts) for model in models]
    assert studied == [1, 0]


def test_the_model_sees_no_entity_of_a_typed_graph(graph_file, tmp_path):
    (preset := tmp_path / "doubting.toml").write_text("sure = 1.0")
    people = [{"id": name, "type": "Person"} for name in ("Zoe", "Abe", "Kim")]
    model = Scripted('the person ("manages") of X.', ["b", "different"])
    graph = llmkg.open(graph_file(CHAIN, people), language_model=model, preset=preset)
    graph.ask("Who manages Abe?")
    seen = " ".join(map(str, model.prompts))
    assert "Not covered" in seen
    assert not any(name in seen for name in ("Zoe", "Kim"))
    assert all(prompt.text.endswith("SELECT") for prompt in model.prompts if "Abe" in str(prompt))


def test_a_large_count_does_not_list_what_it_counts(ask, monkeypatch):
    monkeypatch.setattr("llmkg.qa.answering.MAX_COUNTED", 1)
    answer = ask(PAPERS, "How many did Ana write?", 'the count of the thing ("wrote") of X.', "a")
    assert (answer.value, answer.answers, len(answer.evidence)) == (2, (), 2)


def test_without_a_model_a_plain_question_is_still_answered(graph_file):
    graph = llmkg.open(graph_file([*PAPERS, "Tides|published in|1999"]), no_llm=True)
    assert ids(graph.ask("Could you kindly find the authors of the essay Tides?")) == [
        "Ana",
        "Bodil",
    ]
