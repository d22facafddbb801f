"""Each query that a model might write, with its answer worked out by eye from conftest.py."""

import pytest

import llmkg
from tests.models import Scripted

QUERIES = {
    "List the ships": ("ship", "Auk Marisol Petrel Skua Tern"),
    "List the Atlantic ferries": ("ferry", "Auk Skua Tern"),
    "Which ships are over 400?": ("ship WHERE ship.tonnage > 400", "Marisol"),
    "Which ships are between 100 and 400?": (
        "ship WHERE ship.tonnage BETWEEN 100 AND 400",
        "Petrel Skua Tern",
    ),
    "Which ships have a tonnage under 150?": ("ship WHERE ship.tonnage < 150", "Auk"),
    "Ships from the 2010s": ("ship WHERE ship.built BETWEEN 2010 AND 2019", "Skua Tern"),
    "Ships built after the 1990s": ("ship WHERE ship.built > 1999", "Petrel Skua Tern"),
    "Who was born in May 1985?": ("sailor WHERE sailor.birth_date = 1985-05", "Cy Moe"),
    "Which Norwegian ships are insured?": (
        "ship WHERE ship.flag = 'Norway' AND ship.insured = true",
        "Tern",
    ),
    "Which ships are not insured?": ("ship.ship_name WHERE NOT ship.insured", "Auk Petrel"),
    "Ships whose owner's name contains Norv": (
        "ship WHERE ship.company_owns.name CONTAINS 'Norv'",
        "Marisol Petrel",
    ),
    "Whose name ends with Moe?": ("sailor WHERE sailor.name ENDS WITH 'Moe'", "Ada Moe Cy Moe"),
    "Which ships call at both Bergen and Porto?": (
        "ship WHERE port = 'Bergen' AND port = 'Porto'",
        "Marisol Skua",
    ),
    "Where do both Marisol and Petrel call?": (
        "ship.calls_at_port WHERE ship = 'Marisol' AND ship = 'Petrel'",
        "Bergen",
    ),
    "Where does Skua call but not Marisol?": (
        "ship.calls_at_port WHERE ship = 'Skua' AND NOT ship = 'Marisol'",
        "Gdansk",
    ),
    "Which ships call at Gdansk or belong to Norvik?": (
        "ship WHERE port = 'Gdansk' OR company = 'Norvik'",
        "Marisol Petrel Skua",
    ),
    "Which companies never go to Gdansk?": (
        "company WHERE NOT port = 'Gdansk'",
        "Idle Lines Norvik",
    ),
    "Which ships never stayed at Bergen for over 10 days?": (
        "ship WHERE NOT port = 'Bergen' AND ship.calls_at_port.days > 10",
        "Auk Skua Tern",
    ),
    "Which companies have no ships?": ("company WHERE ship IS NULL", "Idle Lines"),
    "Who has no boss?": ("sailor WHERE sailor.reports_to_sailor IS NULL", "Ada Moe"),
    "Who is older than their boss?": (
        "sailor WHERE sailor.birth_date < sailor.reports_to_sailor.birth_date",
        "Di Holm",
    ),
    "Which ships are larger than Skua?": ("ship WHERE ship.tonnage > that of 'Skua'", "Marisol"),
    "Which ships are above average?": (
        "ship WHERE ship.tonnage > average",
        "Marisol Petrel Skua",
    ),
    "Which shipmates of Bo Lind were born after 1970?": (
        "ship.sailor_serves_on WHERE ship.sailor_serves_on = 'Bo Lind' "
        "AND sailor.birth_date > 1970",
        "Cy Moe",
    ),
    "Which ships call at more than one port?": (
        "ship WHERE count(port) per ship > 1",
        "Marisol Skua",
    ),
    "Who owns the largest ship?": ("company ORDER BY ship.tonnage DESC LIMIT 1", "Norvik"),
    "Who owns the largest ship under 500 from Malta?": (
        "company WHERE ship.tonnage < 500 AND ship.flag = 'Malta' "
        "ORDER BY ship.tonnage DESC LIMIT 1",
        "Orla",
    ),
    "The second oldest ship": ("ship ORDER BY ship.built ASC LIMIT 1 OFFSET 1", "Marisol"),
    "Which is newer, Auk or Petrel?": (
        "ship WHERE ship = 'Auk' OR ship = 'Petrel' ORDER BY ship.built DESC LIMIT 1",
        "Petrel",
    ),
    "Who is youngest?": ("sailor ORDER BY sailor.birth_date ASC LIMIT 1", "Bo Lind"),
    "Which company has the most tankers?": (
        "company ORDER BY count(tanker) per company DESC LIMIT 1",
        "Norvik",
    ),
    "Which flag has the fewest ships?": (
        "ship.flag ORDER BY count(ship) per ship.flag ASC LIMIT 1",
        "Panama",
    ),
    "When was the youngest sailor born?": ("max(sailor.birth_date)", "1990-11-30"),
    "What cargo does Marisol take to Porto?": (
        "ship.calls_at_port.cargo WHERE ship = 'Marisol' AND port = 'Porto'",
        "grain",
    ),
    "Which ships carry timber?": ("ship WHERE ship.calls_at_port.cargo = 'timber'", "Skua"),
    "Which port has the most days in total?": (
        "port ORDER BY sum(port.ship_calls_at.days) per port DESC LIMIT 1",
        "Bergen",
    ),
    "The flags of Auk and Skua": (
        "ship.flag WHERE ship = 'Auk' AND ship = 'Skua'",
        "Malta Norway",
    ),
    "How many ships are there?": ("count(ship)", 5),
    "How many flags does Orla use in total?": ("count(ship.flag) WHERE company = 'Orla'", 2),
    "What is the total tonnage?": ("sum(ship.tonnage)", 1900),
    "Total days at Bergen": ("sum(ship.calls_at_port.days) WHERE port = 'Bergen'", 61),
    "The average tonnage of Orla": ("avg(ship.tonnage) WHERE company = 'Orla'", 200),
    "How many ports does a ship have on average?": ("avg(count(port) per ship)", 2),
    "What percentage of Orla is from Malta?": (
        "percent(ship) WHERE company = 'Orla' AND ship.flag = 'Malta'",
        pytest.approx(100 / 3),
    ),
    "How much larger is Skua than Tern?": (
        "gap(ship.tonnage) WHERE ship = 'Skua' OR ship = 'Tern'",
        250,
    ),
    "Does Petrel call at Porto?": ("exists(ship) WHERE ship = 'Petrel' AND port = 'Porto'", False),
    "Is Skua larger than Tern?": (
        "exists(ship) WHERE ship = 'Skua' AND ship.tonnage > that of 'Tern'",
        True,
    ),
    "Is Skua the largest ship?": (
        "exists(ship) WHERE ship = 'Skua' ORDER BY ship.tonnage DESC LIMIT 1",
        False,
    ),
    "Are all ships of Norvik over 300?": (
        "all(ship) WHERE company = 'Norvik' AND ship.tonnage > 300",
        True,
    ),
}


@pytest.mark.parametrize("question", QUERIES)
def test_a_query_gives_its_answer(fleet, question):
    query, expected = QUERIES[question]
    answer = fleet(question, query)
    assert answer.status == "answered", answer.reason
    names = " ".join(sorted(node.label for node in answer.answers))
    assert (names if answer.value is None else answer.value) == expected


def test_a_short_context_gets_fewer_examples(fleet_file):
    model = Scripted("ship WHERE ship.tonnage > 400 ;", context=2048)
    answer = llmkg.open(fleet_file, language_model=model).ask("Which ships are over 400?")
    assert [node.id for node in answer.answers] == ["Marisol"]
    assert max(model.count_tokens(str(prompt)) for prompt in model.prompts) < 2048


def test_a_ranking_keeps_its_order(fleet):
    answer = fleet("The three oldest ships", "ship ORDER BY ship.built ASC LIMIT 3")
    assert [node.label for node in answer.answers] == ["Auk", "Marisol", "Petrel"]


def test_a_group_is_a_row(fleet):
    answer = fleet("Insured ships per flag", "ship.flag , count(ship) WHERE ship.insured = true")
    printed = answer.to_json()
    rows = {
        node["label"]: row for node, row in zip(printed["answers"], printed["rows"], strict=True)
    }
    assert (printed["columns"], rows) == (["count of ship"], {"Malta": [2], "Norway": [1]})


def test_several_columns_of_one_thing(fleet):
    answer = fleet("The flag and tonnage of Auk", "ship.flag , ship.tonnage WHERE ship = 'Auk'")
    [cells] = answer.rows
    assert answer.columns == ("flag", "tonnage")
    assert [node.label for cell in cells for node in cell] == ["Norway", "50"]


def test_a_no_shows_what_was_compared(fleet):
    query = "exists(ship) WHERE ship = 'Tern' AND ship.tonnage > that of 'Skua'"
    answer = fleet("Is Tern larger than Skua?", query)
    assert (answer.value, {fact.tail.label for fact in answer.evidence}) == (False, {"150", "400"})


@pytest.mark.parametrize(
    ("question", "query", "word"),
    [
        ("Which ships are not from Malta?", "ship WHERE ship.flag = 'Malta'", "not"),
        ("The prettiest ship of Orla", "ship WHERE company = 'Orla'", "prettiest"),
        ("Which ships are from Malta and weigh 7?", "ship WHERE ship.flag = 'Malta'", ""),
        ("Which ships are over 100 and Danish?", "ship WHERE ship.tonnage > 100", ""),
        ("Ships of Orla built in mid-2011", "ship WHERE company = 'Orla'", ""),
        ("Which ships call at Lima?", "ship", "Lima"),
    ],
)
def test_no_part_of_a_question_is_dropped(fleet, question, query, word):
    answer = fleet(question, query)
    assert (answer.status, answer.answers) == ("not_found", ())
    assert word in answer.reason


def test_a_pronoun_means_the_last_answers(fleet):
    first = fleet("Which ships are over 300?", "ship WHERE ship.tonnage > 300")
    query = "ship WHERE ship.built > 2000"
    second = fleet("and which of those were built after 2000?", query, after=first)
    third = fleet("Who owns them?", 'the company ("owns") of X.', after=second)
    assert sorted(node.label for node in second.answers) == ["Petrel", "Skua"]
    assert sorted(node.label for node in third.answers) == ["Norvik", "Orla"]
    assert {fact.relation for fact in third.evidence} == {"tonnage", "built", "owns"}


def test_after_a_value_a_pronoun_means_the_name(fleet):
    first = fleet("When was Skua built?", 'the year ("built") of X.')
    second = fleet("What is its flag?", 'the value ("flag") of X.', after=first)
    assert [node.label for node in second.answers] == ["Malta"]


@pytest.mark.parametrize(
    ("follow_up", "query", "count"),
    [
        ("what about Norvik?", "count(ship) WHERE company = 'Norvik' AND ship.built > 2000", 1),
        ("and 2015?", "count(ship) WHERE company = 'Orla' AND ship.built > 2015", 1),
    ],
)
def test_a_new_name_or_number_takes_the_place_of_the_last(fleet, follow_up, query, count):
    opening = "count(ship) WHERE company = 'Orla' AND ship.built > 2000"
    first = fleet("How many ships of Orla were built after 2000?", opening)
    assert (first.value, fleet(follow_up, query, after=first).value) == (2, count)


def test_a_pronoun_with_its_own_subject_is_no_follow_up(fleet):
    first = fleet("List the ferries", "ferry")
    query = "sailor WHERE sailor.name CONTAINS 'Lind'"
    answer = fleet("Which sailors have Lind in their name?", query, after=first)
    assert [node.label for node in answer.answers] == ["Bo Lind"]


@pytest.mark.parametrize(("kind", "truth"), [("ferry", True), ("tanker", False), ("ship", True)])
def test_a_things_type_can_be_asked_about(fleet, kind, truth):
    assert fleet(f"Is Skua a {kind}?", f"exists({kind}) WHERE {kind} = 'Skua'").value is truth


def test_a_word_that_the_model_finds_uncovered_stops_the_answer(fleet_file):
    class Doubting(Scripted):
        def _score(self, prompt, choice, option):
            doubts = prompt.text.endswith("Not covered:")
            return -6.0 if doubts else super()._score(prompt, choice, option)

    graph = llmkg.open(fleet_file, language_model=Doubting("count(sailor) ;"))
    assert graph.ask("How many sailors are there?").value == 4
    assert graph.ask("How many sailors are vegetarian?").status == "not_found"


@pytest.fixture
def athletes(graph_file):
    facts = [
        *(
            f"{name}|gender|{gender}"
            for name, gender in zip("ABCD", ["female", "male"] * 2, strict=True)
        ),
        *(f"{name}|represents|Norway" for name in "ABC"),
        "D|represents|Chile",
        "A|born in|Arica",
        "Arica|in country|Chile",
    ]
    kinds = {
        "Athlete": ["Ana Moe", "Bo Lind", "Cy Holm", "Di Reis"],
        "Country": ["Norway", "Chile"],
        "Town": ["Arica"],
    }
    entities = [
        {"id": name[0] if kind == "Athlete" else name, "label": name, "type": kind}
        for kind, names in kinds.items()
        for name in names
    ]
    path = graph_file(facts, entities)
    return lambda question, query: llmkg.open(path, language_model=Scripted(f"{query} ;")).ask(
        question
    )


def test_women_are_the_female_ones(athletes):
    query = "athlete WHERE athlete.gender = 'female' AND country = 'Norway'"
    assert [node.id for node in athletes("women who represent Norway", query).answers] == ["A", "C"]


def test_a_join_takes_the_longer_way_that_the_question_names(athletes):
    query = "country WHERE athlete = 'Ana Moe' via"
    [node] = athletes(
        "In which country was Ana Moe born, please and thanks?",
        query + " town_in_country.athlete_born_in",
    ).answers
    assert node.id == "Chile"


def test_which_one_means_one_of_the_last_answers(fleet):
    owned = fleet("Which ships are over 100?", "ship WHERE ship.tonnage > 100")
    query = "ship ORDER BY ship.built ASC LIMIT 1"
    [node] = fleet("Which one is the oldest?", query, after=owned).answers
    assert node.id == "Marisol"


def test_within_includes_its_bound(fleet):
    answer = fleet("Ships with a tonnage within 150", "ship WHERE ship.tonnage < 150")
    assert {node.id for node in answer.answers} == {"Auk", "Tern"}


@pytest.mark.parametrize("columns", ["ship , ship.built", "ship.built , ship"])
def test_a_rows_own_thing_is_no_column(fleet, columns):
    answer = fleet("Norvik's ships with their year", f"{columns} WHERE company = 'Norvik'")
    assert answer.columns == ("built",)
    assert [[cell[0].label for cell in row] for row in answer.rows] == [["1998"], ["2005"]]


def test_a_sort_of_thing_asks_for_no_sorting(fleet):
    answer = fleet("What sort of flag has Skua?", 'the value ("flag") of X.')
    assert [node.label for node in answer.answers] == ["Malta"]
