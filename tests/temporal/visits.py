"""Events with a pattern: whoever is invited visits on the next day, and each calls one friend."""

import random
from datetime import date, timedelta

PEOPLE = [f"p{n}" for n in range(40)]
DAYS = 60
RULE = "invites(Y, X) ~> visits(X, Y)"


def day(number):
    return str(date(2024, 1, 1) + timedelta(number))


def friend(person):
    return PEOPLE[(PEOPLE.index(person) * 7 + 3) % len(PEOPLE)]


def events(days=DAYS, seed=0):
    draw, found = random.Random(seed), set()
    for number in range(days):
        for _ in range(4):
            host, guest = draw.sample(PEOPLE, 2)
            found |= {(host, "invites", guest, number), (guest, "visits", host, number + 1)}
            found.add((caller := draw.choice(PEOPLE), "calls", friend(caller), number))
    return sorted((*row[:3], day(row[3])) for row in found if row[3] < days)


def write(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path
