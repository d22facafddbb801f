"""A regular graph of staff, and some errors to put into it."""

import json

PRESET = 'signals = ["rules", "types", "classes", "counts"]'
PEOPLE = [
    f"{first} {last}"
    for first in ("Ana", "Björn", "Chen", "Dara", "Emil", "Farah", "Gus", "Hedy")
    for last in ("Abbot", "Moreau", "Novak", "Okafor", "Petrov", "Quispe", "Rossi", "Sato")
]
TOWNS = ["Lyon", "Oslo", "Porto", "Riga"]
FIRMS = ["Acme", "Borealis", "Cobalt", "Dynamo", "Everest", "Fjord", "Granite", "Helix"]
MOVED = PEOPLE[9], "lives in", "Riga"  # The firm is in Oslo.
TURNED = "Cobalt", "works at", PEOPLE[18]
RICH = PEOPLE[20], "salary", 5_200_000
TWIN = "BJORN NOVAK"


def rows(errors=False):
    facts = [(firm, "based in", TOWNS[n % 4]) for n, firm in enumerate(FIRMS)]
    for n, person in enumerate(PEOPLE):
        facts += [(person, "works at", FIRMS[n % 8]), (person, "salary", 40_000 + 731 * n)]
        facts += [(person, "born", f"{1960 + n % 37}-0{1 + n % 9}-1{n % 7}")]
        facts += [(person, "lives in", TOWNS[n % 4])] * (n > 0)
        facts += [(person, "mentors", PEOPLE[n + 32])] if n < 32 else []
    if errors:
        right = [(*MOVED[:2], "Oslo"), TURNED[::-1], (*RICH[:2], 54_620)]
        facts = [fact for fact in facts if fact not in right] + [MOVED, TURNED, RICH]
        facts += [(TWIN, "works at", "Cobalt"), (TWIN, "plays", "chess")]
    kinds = {"Person": [*PEOPLE, *[TWIN] * errors], "Town": TOWNS, "Firm": FIRMS}
    entities = [{"id": id, "type": kind} for kind, ids in kinds.items() for id in ids]
    return entities + [{"head": h, "relation": r, "tail": t, "source": "hr"} for h, r, t in facts]


def write(path, errors=False):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows(errors)))
    return path
