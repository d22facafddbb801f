import json

import pytest

import llmkg
from tests.models import Scripted

SHIPS = {
    "Marisol": ("Tanker", 1998, 900, "Norvik", "Malta", True),
    "Petrel": ("Tanker", 2005, 400, "Norvik", "Panama", False),
    "Skua": ("Ferry", 2011, 400, "Orla", "Malta", True),
    "Tern": ("Ferry", 2019, 150, "Orla", "Norway", True),
    "Auk": ("Ferry", 1975, 50, "Orla", "Norway", False),
}
CALLS = [
    ("Marisol", "Bergen", 30, "coal"),
    ("Marisol", "Porto", 12, "grain"),
    ("Petrel", "Bergen", 30, "grain"),
    ("Skua", "Porto", 5, "timber"),
    ("Skua", "Gdansk", 7, "timber"),
    ("Skua", "Bergen", 1, "coal"),
]
CREW = {
    "Ada Moe": ("1961-04-02", "Marisol", None),
    "Bo Lind": ("1990-11-30", "Marisol", "Ada Moe"),
    "Cy Moe": ("1985-05-17", "Marisol", "Ada Moe"),
    "Di Holm": ("1958-05-09", "Skua", "Bo Lind"),
}


def records():
    def fact(head, relation, tail, **more):
        return {"head": head, "relation": relation, "tail": tail, **more}

    def value(head, relation, held):
        datatype = {int: "integer", bool: "boolean", str: "string"}[type(held)]
        return fact(
            head, relation, str(held).lower() if held in (True, False) else held, datatype=datatype
        )

    for kind, names in {
        "Company": ["Norvik", "Orla", "Idle Lines"],
        "Port": ["Bergen", "Porto", "Gdansk"],
        "Sailor": CREW,
    }.items():
        yield from ({"id": name, "name": name, "type": kind} for name in names)
    for kind in ("Tanker", "Ferry"):
        yield fact(kind, "subclass of", "Ship")
    for name, (kind, built, tonnage, owner, flag, insured) in SHIPS.items():
        yield {"id": name, "name": name, "type": kind}
        yield fact(owner, "owns", name)
        yield value(name, "built", built)
        yield value(name, "tonnage", str(tonnage))  # A number that is stored as text.
        yield value(name, "flag", flag)
        yield value(name, "insured", insured)
    for ship, port, days, cargo in CALLS:
        yield fact(ship, "calls at", port, days=days, cargo=cargo)
    for name, (born, ship, boss) in CREW.items():
        yield value(name, "birth date", born)
        yield fact(name, "serves on", ship)
        yield from [fact(name, "reports to", boss)] if boss else []


@pytest.fixture(scope="session")
def fleet_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("fleet") / "atlantic.jsonl"
    entities_first = sorted(records(), key=lambda record: "head" in record)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in entities_first))
    return path


@pytest.fixture(scope="module")
def fleet(fleet_file):
    """Ask a question of the fleet, with a model that means the given query."""
    model = Scripted("")
    graph = llmkg.open(fleet_file, language_model=model)

    def ask(question, meaning="", **options):
        model.meaning = f" {meaning} ;\n" if "X." not in meaning else f" {meaning}\n\n"
        return graph.ask(question, **options)

    ask.graph = graph
    return ask
