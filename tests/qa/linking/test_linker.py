import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmkg.graph.facts import Value
from llmkg.qa.linking.linker import Linker
from llmkg.qa.linking.mentions import Linking

PROPER = [
    "Nine Lives",
    "Maria Stein",
    "John Smith",
    "Łukasz Søndergård",
    "Nigeria",
    "Australia",
    "Rocky II",
    "Schindler's List",
    "Bank of Tarvos",
    "Spider-Man",
]
NAMES = [
    *PROPER,
    ("p1", "José Núñez", "Pepe"),
    ("planet", "Mercury"),
    ("element", "Mercury"),
    ("Q42", "Douglas Adams"),
    ("P-1007", "Orla Quennell"),
    ("http://example.org/id/Zx81", "Sinclair Research"),
    ("ada_lovelace", "ada lovelace"),
    *("AC/DC", "C++", "C", "x-", "OR", "007", "7", "It", "Iran", "France", "Germany", "Holt"),
    *("Zebra", "Up (film)", "Vextra Inc.", "The Hobbit", "Samuel L. Jackson", "Apollo"),
    *("play", "Ninja", "ninja", "director", "movie", "writer", "language", "Who", "project"),
    *("東京", "北京大学", "北京", "กรุงเทพ", "Москва", "दिल्ली", "Procter & Gamble", "Johns"),
    *("South Africa", "Obi-Wan Kenobi", "Ivo Tarn Marsh Jr.", "arid"),
    *("United States of Amber", "Police (Tarvos)"),
    *("BRCA1", "prednisone", "type 2 diabetes", "Cooking", "The Hobbit Returns"),
]
VALUES = [Value("1999", "gYear"), Value("3.5", "decimal"), Value("on hold")]
quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@pytest.fixture(scope="module")
def linker(make_graph, tmp_path_factory):
    return Linker(make_graph(NAMES, VALUES), tmp_path_factory.mktemp("workspace"))


@pytest.mark.parametrize(
    ("question", "text", "term", "how"),
    [
        ("who directed Nine Lives", "Nine Lives", "Nine Lives", "exact"),
        ("who directed nine lives", "nine lives", "Nine Lives", "normalised"),
        ("Who Directed The Movie Nine Lives?", "Nine Lives", "Nine Lives", "exact"),
        ("WHO DIRECTED NINE LIVES?", "NINE LIVES", "Nine Lives", "normalised"),
        ("Nine Lives, who wrote it?", "Nine Lives", "Nine Lives", "exact"),
        ("which films can be described by play", "play", "play", "exact"),
        ("who wrote It", "It", "It", "exact"),
        ('who wrote "it"?', "it", "It", "normalised"),
        ("who wrote 'Nine Lives'?", "Nine Lives", "Nine Lives", "exact"),
        ("where does josé núñez work", "josé núñez", "p1", "normalised"),
        (
            "where does Jose\u0301 Nu\u0301n\u0303ez work",
            "Jose\u0301 Nu\u0301n\u0303ez",
            "p1",
            "exact",
        ),
        ("where does Jose Nunes work", "Jose Nunes", "p1", "typo"),
        ("where does Pepe work", "Pepe", "p1", "alias"),
        ("who is Lukasz Sondergard?", "Lukasz Sondergard", "Łukasz Søndergård", "normalised"),
        ("who is Maria Stein's boss?", "Maria Stein", "Maria Stein", "exact"),
        ("who is ada_lovelace 's dad ?", "ada_lovelace", "ada_lovelace", "normalised"),
        ("who wrote schindlers list", "schindlers list", "Schindler's List", "normalised"),
        ("who wrote Spiderman", "Spiderman", "Spider-Man", "normalised"),
        ("who runs Procter and Gamble", "Procter and Gamble", "Procter & Gamble", "normalised"),
        ("what did Q42 write?", "Q42", "Q42", "id"),
        ("who manages P-1007?", "P-1007", "P-1007", "id"),
        ("what is Zx81?", "Zx81", "http://example.org/id/Zx81", "id"),
        ("who plays in AC/DC?", "AC/DC", "AC/DC", "exact"),
        ("who designed C++?", "C++", "C++", "exact"),
        ("who designed C?", "C", "C", "exact"),
        ("what is x- made of?", "x-", "x-", "exact"),
        ("what is the capital of OR?", "OR", "OR", "exact"),
        ("who is 007?", "007", "007", "exact"),
        ("where does Quennell work?", "Quennell", "P-1007", "partial"),
        ("who does orla report to?", "orla", "P-1007", "partial"),
        ("where does Dr. Quennell work?", "Quennell", "P-1007", "partial"),
        ("who is John's director?", "John", "John Smith", "partial"),
        ("where is Obi-Wan from?", "Obi-Wan", "Obi-Wan Kenobi", "partial"),
        ("who is Ivo Marsh?", "Ivo Marsh", "Ivo Tarn Marsh Jr.", "partial"),
        ("what has an arid climate?", "arid", "arid", "exact"),
        ("who borders the United States?", "United States", "United States of Amber", "partial"),
        ("who leads the police of Tarvos?", "police of Tarvos", "Police (Tarvos)", "partial"),
        ("who met Maria Stein in November 2014?", "Maria Stein", "Maria Stein", "exact"),
        ("who feeds the zebra?", "zebra", "Zebra", "normalised"),
        ("who directed Up?", "Up", "Up (film)", "partial"),
        ("Who is the CEO of Vextra?", "Vextra", "Vextra Inc.", "partial"),
        ("who wrote Hobbit?", "Hobbit", "The Hobbit", "partial"),
        ("who is Samuel Jackson?", "Samuel Jackson", "Samuel L. Jackson", "partial"),
        ("who wrote The Hobbit Returns?", "The Hobbit Returns", "The Hobbit Returns", "exact"),
        ("Who leads Project Apollo?", "Apollo", "Apollo", "exact"),
        ("Who is the President of France?", "France", "France", "exact"),
        ("Capital of France?", "France", "France", "exact"),
        ("which countries border france", "france", "France", "normalised"),
        ("List France-based companies", "France", "France", "exact"),
        ("what is the capital of Austrlia?", "Austrlia", "Australia", "typo"),
        ("who is Olra Quenell?", "Olra Quenell", "P-1007", "typo"),
        ("which drugs treat type 2 diabetes?", "type 2 diabetes", "type 2 diabetes", "exact"),
        ("東京の人口は?", "東京", "東京", "exact"),
        ("谁创办了北京大学", "北京大学", "北京大学", "exact"),
        ("ใครอยู่ที่กรุงเทพครับ", "กรุงเทพ", "กรุงเทพ", "exact"),
        ("where is москва?", "москва", "Москва", "normalised"),
        ("where is दिल्ली?", "दिल्ली", "दिल्ली", "exact"),
        ("what came out in 1999?", "1999", VALUES[0], "exact"),
        ("what is rated 3.5?", "3.5", VALUES[1], "exact"),
        ("which projects are on hold?", "on hold", VALUES[2], "exact"),
    ],
)
def test_finds_the_one_name(linker, question, text, term, how):
    (mention,) = linker.link(question).mentions
    assert mention.text == question[mention.start : mention.end] == text
    assert (mention.matches[0].term, mention.matches[0].how) == (term, how)


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [
        ("Ira", "Iran"),
        ("Niger", "Nigeria"),
        ("Austria", "Australia"),
        ("Rocky III", "Rocky II"),
        ("John Smithson", "John Smith"),
        ("BRCA2", "BRCA1"),
        ("prednisolone", "prednisone"),
        ("P-1008", "P-1007"),
    ],
)
def test_a_near_miss_is_only_a_suggestion(linker, name, suggestion):
    linking = linker.link(f"what do we know about {name}?")
    assert (linking.mentions, linking.unknown) == ((), (name,))
    assert linking.suggestions[0] == suggestion


@pytest.mark.parametrize("case", [str, str.lower, str.title])
@pytest.mark.parametrize(
    "question",
    [
        "who directed The Purple Zebra Returns",
        "who is the writer of the movie Quorblat",
        "what language does Maria Holt speak",
        "which director works for maria_holt_stein",
        "who wrote Nine Lives 2",
        'who wrote "Cooking for Beginners"',
        "who is the director of Africa",
        "which project is the largest",
    ],
)
def test_neither_fragments_nor_wording_stand_in_for_an_unknown_name(linker, question, case):
    assert linker.link(case(question)).mentions == ()


def test_namesakes_tie(linker):
    (mention,) = linker.link("how heavy is Mercury?").mentions
    assert {match.term: match.score for match in mention.matches} == {"planet": 0, "element": 0}


@pytest.mark.parametrize(("typed", "other"), [("Ninja", "ninja"), ("ninja", "Ninja")])
def test_the_case_as_typed_comes_first(linker, typed, other):
    first, second = linker.link(f"what is tagged {typed}").mentions[0].matches
    assert (first.term, second.term) == (typed, other)
    assert first.score > second.score


@pytest.mark.parametrize(
    ("question", "texts"),
    [
        ("what borders France and Germany?", {"France", "Germany"}),
        ("did John Smith direct Nine Lives?", {"John Smith", "Nine Lives"}),
        ("Is Maria Stein John Smith's boss?", {"Maria Stein", "John Smith"}),
        ("what did John Smith direct in 1999?", {"John Smith", "1999"}),
        ("what did John Smith play?", {"John Smith"}),
    ],
)
def test_each_name_gets_a_mention(linker, question, texts):
    assert {mention.text for mention in linker.link(question).mentions} == texts


def test_a_repeated_name_counts_once(linker):
    linking = linker.link("does John Smith manage the boss of John Smith?")
    assert ([mention.start for mention in linking.mentions], linking.unknown) == ([5], ())


def test_an_unknown_name_is_reported_beside_a_known_one(linker):
    linking = linker.link("did Tilda Vorn direct Nine Lives during November 2014?")
    assert [mention.text for mention in linking.mentions] == ["Nine Lives"]
    assert linking.unknown == ("Tilda Vorn",)


@pytest.mark.parametrize("question", ["", " ?! ", "\ud800"])
def test_a_question_without_words_links_nothing(linker, question):
    assert linker.link(question) == Linking()


@quick
@given(
    name=st.sampled_from(PROPER),
    case=st.sampled_from([str, str.lower, str.upper]),
    form=st.sampled_from(["NFC", "NFD"]),
    space=st.sampled_from([" ", "_", "  ", "\u00a0"]),
    frame=st.sampled_from(["who wrote {}?", "what is {}'s language", "describe “{}”"]),
)
def test_spelling_variants_reach_the_same_node(linker, name, case, form, space, frame):
    typed = unicodedata.normalize(form, case(name)).replace(" ", space)
    (mention,) = linker.link(frame.format(typed)).mentions
    assert (mention.text, mention.matches[0].term) == (typed, name)


@quick
@given(st.lists(st.text(max_size=6) | st.sampled_from([*PROPER, " ", '"', "C++", "東京"])))
def test_mentions_are_ranked_spans_of_any_text(linker, pieces):
    question = "".join(pieces)
    linking = linker.link(question)
    scores = [mention.score for mention in linking.mentions]
    assert scores == sorted(scores, reverse=True)
    assert all(text in question for text in linking.unknown)
    for mention in linking.mentions:
        assert mention.text == question[mention.start : mention.end] != ""
        assert mention.score > 0 >= mention.matches[0].score


def test_a_verb_before_a_name_is_no_part_of_it(make_graph, tmp_path):
    linker = Linker(make_graph(["psoriasis", "eczema"]), tmp_path)
    [mention] = linker.link("which projects are studying psoriasis").mentions
    assert mention.text == "psoriasis"


def test_a_node_is_suggested_once(make_graph, tmp_path):
    linker = Linker(make_graph([("Drug:Veltrazine", "Veltrazine")]), tmp_path)
    assert linker.link("What is Veltrozone for?").suggestions == ("Veltrazine",)
