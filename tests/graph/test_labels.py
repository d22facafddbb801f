import pytest

from llmkg.graph.labels import entity_label, relation_label


@pytest.mark.parametrize(
    "id", ["007", "iPhone", "AC/DC", "C++", "NASA", "/m/027rn", "Alien: Resurrection", "50%25", "_"]
)
def test_a_plain_id_stays(id):
    assert entity_label(id) == id


@pytest.mark.parametrize(
    ("id", "label"),
    [
        ("ada_lovelace", "ada lovelace"),
        ("http://dbpedia.org/resource/Jos%C3%A9_N%C3%BA%C3%B1ez", "José Núñez"),
        ("https://example.org/people#McCoy", "McCoy"),
        ("https://example.org/planet/Hoth/", "Hoth"),
        ("urn:isbn:0451450523", "0451450523"),
    ],
)
def test_entity_labels(id, label):
    assert entity_label(id) == label


@pytest.mark.parametrize(
    ("id", "label"),
    [
        ("directed_by", "directed by"),
        ("directedBy", "directed by"),
        ("ACTED_IN", "acted in"),
        ("hasISBNCode", "has ISBN code"),
        ("homeURL", "home URL"),
        ("_member_meronym", "member meronym"),
        ("Make a visit", "make a visit"),
        ("dbo:birthPlace", "birth place"),
        ("http://xmlns.com/foaf/0.1/familyName", "family name"),
        ("/people/person/place_of_birth", "place of birth"),
        ("people.person.place_of_birth", "place of birth"),
        ("/film/actor/film./film/performance/film", "film"),
        ("/people/person/spouse_s./people/marriage/type_of_union", "spouse s type of union"),
        ("and/or", "and/or"),
        ("__", "__"),
    ],
)
def test_relation_labels(id, label):
    assert relation_label(id) == label
