"""People who mostly speak the language of the land in which they live."""

import random

PRESET = """
shortlist = 24
signals = ["embeddings", "rules", "types", "counts"]
[embeddings]
dimension = 16
epochs = 6
[audit]
dimension = 16
"""
KOPA = """
[lora]
rank = 8
alpha = 16
checks = 1
[kopa]
pairs = 96
validation = 40
"""


def facts():
    chance, rows = random.Random(0), [("Ada", "lives in", "town3")]
    rows += [(f"town{n}", "part of", f"land{n % 6}") for n in range(24)]
    rows += [(f"land{n}", "official language", f"tongue{n}") for n in range(6)]
    for person in (f"person{n}" for n in range(160)):
        town = chance.randrange(24)
        tongue = town % 6 if chance.random() < 0.9 else chance.randrange(6)
        rows += [(person, "lives in", f"town{town}"), (person, "speaks", f"tongue{tongue}")]
        rows.append((person, "works at", f"firm{town // 2}"))
    return rows


def write(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return path
