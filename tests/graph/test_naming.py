import pytest

from llmkg.graph.neo4j.naming import Column, key_properties, name_properties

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
