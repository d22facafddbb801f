"""Invent Tessaly, the company of the demo graph: `python examples/make_company.py`."""

import json
import random
import unicodedata
from datetime import date, timedelta
from itertools import product
from pathlib import Path

TODAY = date(2025, 6, 30)
OFFICES = {  # Name: city, year opened, desks.
    "Harbour House": ("Lisbon", 2009, 48),
    "The Foundry": ("Kraków", 2012, 36),
    "North Quay": ("Malmö", 2015, 24),
    "Maple Works": ("Montréal", 2018, 20),
    "Casa Azul": ("Valencia", 2021, 12),
}
COUNTRIES = {  # Name: the language spoken there, and cities.
    "Portugal": ("Portuguese", ["Lisbon", "Porto", "Setúbal"]),
    "Poland": ("Polish", ["Kraków", "Gdańsk", "Katowice"]),
    "Sweden": ("Swedish", ["Malmö", "Lund", "Gothenburg"]),
    "Canada": ("French", ["Montréal", "Laval", "Québec"]),
    "Spain": ("Spanish", ["Valencia", "Bilbao", "Málaga"]),
}
TEAMS = {  # Name: department, usual office, job, usual salary, usual skills.
    "Platform": ("Engineering", "The Foundry", "Software Engineer", 68, "Go Rust Kubernetes"),
    "Mobile": ("Engineering", "North Quay", "Software Engineer", 64, "Swift Kotlin C++"),
    "Web": ("Engineering", "Harbour House", "Software Engineer", 61, "TypeScript Python SQL"),
    "Security": ("Engineering", "The Foundry", "Security Analyst", 72, "Rust Cryptography Python"),
    "Data Science": ("Research", "Maple Works", "Data Scientist", 74, "Python Statistics SQL"),
    "Robotics": ("Research", "North Quay", "Research Engineer", 70, "C++ Python Electronics"),
    "Design": ("Product", "Casa Azul", "Designer", 55, "Prototyping Illustration TypeScript"),
    "Support": ("Commercial", "Harbour House", "Support Specialist", 42, "SQL Writing Training"),
    "Sales": ("Commercial", "Harbour House", "Account Executive", 52, "Negotiation Writing"),
    "Finance": ("Operations", "Harbour House", "Accountant", 54, "Auditing Statistics SQL"),
}
CUSTOMERS = {
    "Brightwater Ferries": ("Transport", "Porto"),
    "Kolej Wschodnia": ("Transport", "Gdańsk"),
    "Almendra Foods": ("Retail", "Málaga"),
    "Finch & Tallow": ("Retail", "Lisbon"),
    "Norrsken Kraftnät": ("Energy", "Gothenburg"),
    "Solvento": ("Energy", "Bilbao"),
    "Clinique Beauséjour": ("Healthcare", "Québec"),
    "Verdant Pharma": ("Healthcare", "Malmö"),
    "Banco Ribeirinho": ("Banking", "Lisbon"),
    "Oakhollow Mutual": ("Banking", "Montréal"),
}
PROJECTS = (
    "Albatross,Basalt,Cinder,Driftwood,Ember,Fjord,Glasswing,Halyard,Isobar,Juniper,Kestrel,"
    "Lantern,Marigold,Nimbus,Open Door,Pinewood,Quartz,Red Kite,Saffron,Tidepool"
)
UNIVERSITIES = ("Aldmoor University", "Instituto Vale Claro", "Brenna Polytechnic", "École Marceau")
FIRST_NAMES = (
    "Aiko Amara Anders Beatriz Björn Camille Chidi Dalia Dmitri Élodie Emeka Farah Gonçalo Hana "
    "Idris Inês Jonas Kavya Leila Łukasz Malik Marta Mei Nadia Noor Omar Oskar Priya Rafael Sana "
    "Søren Tariq Tomás Vera Wei Yara Yusuf Zoë"
)
LAST_NAMES = (
    "Abara Almeida Bergström Carvalho Chaudhry Dąbrowski Delacroix Ekwueme Farouk Ferreira Gagnon "
    "Haddad Holm Ibáñez Iyer Jansen Kowal Lavoie Lindqvist Mazur Mensah Nakamura Novak O'Rourke "
    "Okafor Petrov Quiroga Rahman Sandoval Tanaka Tremblay Varga Wójcik Yilmaz Zhou"
)
# People with something to tell them by: name, team and aliases. The two Ana Costas are namesakes.
NOTABLES = [
    ("José Núñez", "Platform", ["Pepe"]),
    ("Katarzyna Zielińska", "Security", ["Kasia"]),
    ("Ana Costa", "Design", []),
    ("Ana Costa", "Finance", []),
    ("Robert Achterberg", "Sales", ["Bob", "Bob Achterberg"]),
]
ALIASES = {"Kubernetes": ["K8s"], "Kraków": ["Cracow"], "Lisbon": ["Lisboa"], "Go": ["Golang"]}


class Company:
    """Writes the records. Most links follow a regularity, and `usually` makes the exceptions."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.entities: dict[str, dict[str, object]] = {}
        self.facts: list[dict[str, object]] = []
        self.hired: dict[str, date] = {}
        self.members: dict[str, list[str]] = {}  # By team; the first leads it.
        self.skills = sorted({skill for *_, skills in TEAMS.values() for skill in skills.split()})
        pairs = product(FIRST_NAMES.split(), LAST_NAMES.split())
        self.names = self.random.sample([" ".join(pair) for pair in pairs], 200)

    def entity(self, type: str, name: str, suffix: str = "", **details: object) -> str:
        plain = unicodedata.normalize("NFKD", name.lower().translate(str.maketrans("łø", "lo")))
        slug = "-".join(plain.encode("ascii", "ignore").decode().split())
        id = f"{type.lower()}/{slug}{suffix}"
        details = {"aliases": ALIASES.get(name), **details}
        given = {key: value for key, value in details.items() if value}
        self.entities.setdefault(id, {"id": id, "name": name, "type": type, **given})
        return id

    def link(self, head: str, relation: str, tail: str, **details: object) -> None:
        self.facts.append({"head": head, "relation": relation, "tail": tail, **details})

    def value(self, head: str, relation: str, value: str | int | date) -> None:
        datatype = {str: "string", int: "integer", date: "date"}[type(value)]
        self.link(head, relation, str(value), datatype=datatype)

    def usually(self, usual: str, others: list[str], share: float = 0.85) -> str:
        return usual if self.random.random() < share else self.random.choice(others)

    def day(self, first: date, last: date) -> date:
        return first + timedelta(self.random.randint(0, (last - first).days))

    def add_places(self) -> None:
        for name, (language, cities) in COUNTRIES.items():
            country = self.entity("Country", name)
            self.link(country, "local language", self.entity("Language", language))
            for city in cities:
                self.link(self.entity("City", city), "in country", country)
        for name, (city, opened, desks) in OFFICES.items():
            office = self.entity("Office", name)
            self.link(office, "located in", self.entity("City", city))
            self.value(office, "year opened", opened)
            self.value(office, "number of desks", desks)

    def add_person(
        self, name: str, job: str, pay: int, office: str, hired_by: int, aliases: list[str]
    ) -> str:
        taken = any(entity["name"] == name for entity in self.entities.values())
        person = self.entity("Person", name, "-2" * taken, aliases=aliases, description=job)
        office = self.usually(office, list(OFFICES))
        city, opened, _ = OFFICES[office]
        hired = self.day(date(min(opened, hired_by), 1, 1), date(hired_by, 12, 31))
        self.hired[person] = hired
        self.value(person, "job title", job)
        self.value(person, "date hired", hired)
        self.value(person, "date of birth", hired - timedelta(self.random.randint(8200, 15500)))
        raises = 1 + 0.02 * (TODAY.year - hired.year)
        self.value(person, "salary", 500 * round(2 * pay * raises * self.random.uniform(0.9, 1.15)))
        self.link(person, "works at", self.entity("Office", office))
        language, cities = next(place for place in COUNTRIES.values() if city in place[1])
        self.link(person, "lives in", self.entity("City", self.usually(city, cities, 0.7)))
        languages = [language for language, _ in COUNTRIES.values()]
        spoken = self.usually(language, languages), self.usually("English", languages, 0.9)
        for language in dict.fromkeys(spoken):
            self.link(person, "speaks", self.entity("Language", language))
        if self.random.random() < 0.6:
            self.link(
                person, "studied at", self.entity("University", self.random.choice(UNIVERSITIES))
            )
        return person

    def add_staff(self) -> None:
        company = self.entity("Company", "Tessaly", description="A software consultancy")
        chief = self.add_person(
            "Ingrid Valcourt", "Chief Executive", 130, "Harbour House", 2009, []
        )
        self.link(chief, "founded", company, time="2009")
        self.link(chief, "leads", company, start="2009", end="..")
        directors = {}
        for name in dict.fromkeys(department for department, *_ in TEAMS.values()):
            department = self.entity("Department", name)
            director = self.add_person(self.names.pop(), "Director", 92, "Harbour House", 2014, [])
            self.link(department, "part of", company)
            self.link(director, "leads", department, start=str(self.hired[director]), end="..")
            self.link(director, "reports to", chief)
            directors[name] = director
        for name, (department, *_) in TEAMS.items():
            self.add_team(name, directors[department])

    def add_team(self, name: str, director: str) -> None:
        department, office, job, pay, skills = TEAMS[name]
        team = self.entity("Team", name)
        self.link(team, "part of", self.entity("Department", department))
        people = [(person, aliases) for person, where, aliases in NOTABLES if where == name]
        people += [(self.names.pop(), []) for _ in range(self.random.randint(5, 10))]
        if name != "Platform":  # Which José Núñez leads.
            self.random.shuffle(people)
        members = self.members[name] = []
        for place, (person, aliases) in enumerate(people):
            title, level, hired_by = [
                ("Team Lead", 1.15, 2019),
                (f"Senior {job}", 1.12, 2016),
                (job, 1, 2024),
            ][min(place, 2)]
            member = self.add_person(person, title, round(pay * level), office, hired_by, aliases)
            members.append(member)
            self.link(member, "member of", team)
            manager = self.usually(members[0], [director], 0.93) if place else director
            self.link(member, "reports to", manager)
            known = (
                self.usually(skill, self.skills) for skill in self.random.sample(skills.split(), 2)
            )
            for skill in dict.fromkeys(known):
                level_name = self.random.choice(["beginner", "proficient", "proficient", "expert"])
                self.link(member, "has skill", self.entity("Skill", skill), level=level_name)
            if place > 1 and self.hired[member].year > 2021:
                self.link(self.usually(members[1], [director]), "mentors", member)
        lead, former = members[:2]
        handover = self.day(date(2020, 1, 1), date(2023, 12, 31))
        until = str(handover - timedelta(1))
        self.link(former, "leads", team, start=str(self.hired[former].year + 1), end=until)
        self.link(lead, "leads", team, start=str(handover), end="..")

    def add_marriages(self) -> None:
        people = self.random.sample(list(self.hired), 8)
        for one, other in zip(people[::2], people[1::2], strict=True):
            since = str(self.random.randint(2018, 2024))
            self.link(one, "married to", other, start=since, end="..")
            self.link(other, "married to", one, start=since, end="..")

    def add_business(self) -> None:
        for name, (industry, city) in CUSTOMERS.items():
            customer = self.entity("Customer", name)
            self.link(customer, "industry", self.entity("Industry", industry))
            self.link(customer, "headquartered in", self.entity("City", city))
            self.link(customer, "account manager", self.random.choice(self.members["Sales"]))
        for name in PROJECTS.split(","):
            self.add_project(name)
        for one, other in [("Solvento", "Norrsken Kraftnät"), ("Almendra Foods", "Finch & Tallow")]:
            rivals = self.entity("Customer", one), self.entity("Customer", other)
            self.link(rivals[0], "competes with", rivals[1], confidence=0.8, source="sales notes")

    def add_project(self, name: str) -> None:
        project, team = self.entity("Project", name), self.random.choice(list(TEAMS)[:7])
        start = self.day(date(2020, 1, 1), date(2025, 1, 31))
        end = start + timedelta(self.random.randint(250, 1100))
        self.link(project, "run by", self.entity("Team", team))
        self.link(project, "client", self.entity("Customer", self.random.choice(list(CUSTOMERS))))
        self.value(project, "budget", 5000 * self.random.randint(12, 180))
        self.value(project, "start date", start)
        self.value(project, "status", "completed" if end < TODAY else "active")
        if end < TODAY:
            self.value(project, "end date", end)
        for skill in self.random.sample(TEAMS[team][-1].split(), 2):
            self.link(project, "requires skill", self.entity("Skill", skill))
        free = [p for people in self.members.values() for p in people if self.hired[p] < end]
        own = [person for person in self.members[team] if person in free]
        crew = self.random.sample(own, min(len(own), self.random.randint(3, 6)))
        for place, person in enumerate(dict.fromkeys(self.usually(p, free) for p in crew)):
            self.link(
                person,
                "works on",
                project,
                start=str(max(start, self.hired[person])),
                end=str(end) if end < TODAY else "..",
                role="contributor" if place else "coordinator",
                hours=20 * self.random.randint(4, 60),
            )


def company_lines(seed: int = 1) -> str:
    company = Company(seed)
    company.add_places()
    company.add_staff()
    company.add_marriages()
    company.add_business()
    records = [*company.entities.values(), *company.facts]
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


if __name__ == "__main__":
    Path(__file__).with_name("company.jsonl").write_bytes(company_lines().encode())
