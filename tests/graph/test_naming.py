import pytest

from llmkg.errors import InputError
from llmkg.graph.neo4j.naming import Chosen, Column, key_properties, name_properties

DISTINCT, REPEATED = Column(1, 1, True, 30), Column(1, 0.1, True, 30)
NUMBER, ESSAY = Column(1, 1, False, 0), Column(1, 1, True, 900)


@pytest.mark.parametrize(
    ("label", "columns", "name"),
    [
        ("Book", {"title": DISTINCT, "isbn": DISTINCT}, ("title",)),
        ("Staff", {"title": REPEATED, "name": REPEATED}, ("name",)),
        (
            "Staff",
            {"title": REPEATED, "surname": REPEATED, "forename": REPEATED},
            ("forename", "surname"),
        ),
        ("CareHome", {"ownerName": DISTINCT, "care_home_name": DISTINCT}, ("care_home_name",)),
        (
            "Client",
            {"agentName": REPEATED, "contactName": DISTINCT, "tradeName": DISTINCT},
            ("tradeName",),
        ),
        ("Term", {"id": DISTINCT, "text": DISTINCT, "definition": ESSAY}, ("text",)),
        ("Illness", {"icd": DISTINCT, "preferredTerm": DISTINCT}, ("preferredTerm",)),
        ("Airport", {"iataCode": DISTINCT, "place": DISTINCT}, ("place",)),
        ("Invoice", {"invoiceNo": DISTINCT, "payerName": REPEATED}, ()),
        ("Order", {"orderID": DISTINCT, "freight": Column(1, 1, True, 6, is_amount=True)}, ()),
    ],
)
def test_the_name_is_found(label, columns, name):
    assert name_properties(label, columns) == name


@pytest.mark.parametrize(
    ("columns", "name", "telling", "key"),
    [
        ({"name": DISTINCT, "shipId": NUMBER}, ("name",), {"name"}, ("shipId",)),
        ({"name": DISTINCT, "ownerId": NUMBER}, ("name",), {"name"}, ("name",)),
        (
            {"name": REPEATED, "id": REPEATED, "built": NUMBER},
            ("name",),
            {"built"},
            ("name", "built"),
        ),
        ({"name": REPEATED, "flag": REPEATED}, ("name",), set(), ("name",)),
        ({"tonnes": NUMBER}, (), {"tonnes"}, ("tonnes",)),
    ],
)
def test_the_key_is_the_least_that_tells_nodes_apart(columns, name, telling, key):
    assert (
        key_properties("Ship", columns, name, lambda keys: 1 if telling & {*keys} else 0.5) == key
    )


def test_a_wrong_choice_is_told_with_its_place_and_the_candidates(tmp_path, monkeypatch):
    def error(text):
        with pytest.raises(InputError) as raised:
            Chosen("name_properties", text).check(["Film"], ["born", "title"])
        return str(raised.value)

    (file := tmp_path / "llmkg.toml").write_text('name_properties = "titel"')
    monkeypatch.setenv("LLMKG_CONFIG", str(file))
    assert error("titel") == (
        f"name_properties in {file}: 'titel' is not among the database's properties: title, born."
    )
    assert error("Flim=title") == (
        "--name-properties: 'Flim' is not among the database's labels: Film."
    )
