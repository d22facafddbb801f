"""Questions about the demo graph, each with its plan and an answer worked out in plain Python."""

import json
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest

from examples.make_company import company_lines
from llmkg.graph.facts import Time, Value
from llmkg.graph.plan import (
    Aggregate,
    Calculate,
    Combine,
    Compare,
    Count,
    Each,
    Exists,
    Filter,
    Having,
    OfType,
    OnEdges,
    QualifierTest,
    Start,
    Step,
    Table,
    Top,
)
from llmkg.graph.readers.files import read_files
from tests.graph.building import its, path

FILE = Path(__file__).parents[2] / "examples" / "company.jsonl"
RECORDS = [json.loads(line) for line in FILE.read_text(encoding="utf-8").splitlines()]
NAME = {record["id"]: record["name"] for record in RECORDS if "id" in record}


@pytest.fixture(scope="module")
def graph(graph_of):
    return graph_of(*read_files([FILE]))


def facts(relation, **fields):
    wanted = {"relation": relation, **fields}.items()
    return [record for record in RECORDS if wanted <= record.items()]


def heads(relation, tail, **fields):
    return {fact["head"] for fact in facts(relation, tail=tail, **fields)}


def tails(head, relation):
    return {fact["tail"] for fact in facts(relation, head=head)}


def column(relation, parse=str):
    return {fact["head"]: parse(fact["tail"]) for fact in facts(relation)}


def best(scores, pick=max):
    return {key for key, score in scores.items() if score == pick(scores.values())}


def holders(records, day):
    return {r["head"] for r in records if r["start"] <= day <= r["end"].replace("..", "9999")}


salary, budget = column("salary", int), column("budget", int)
born, hired, started = column("date of birth"), column("date hired"), column("start date")
team, boss, office = column("member of"), column("reports to"), column("works at")
title, home, city = column("job title"), column("lives in"), column("located in")
staff = {name: heads("member of", name) for name in team.values()}
hours = {p: sum(fact["hours"] for fact in facts("works on", tail=p)) for p in budget}

JOSE, KASIA, ANA = "person/jose-nunez", "person/katarzyna-zielinska", "person/ana-costa"
PLATFORM, WEB, KESTREL = "team/platform", "team/web", "project/kestrel"
PYTHON, SQL, RUST = "skill/python", "skill/sql", "skill/rust"
PEOPLE, TEAMS, PROJECTS = OfType("Person"), OfType("Team"), OfType("Project")
PAY, MEMBERS, LEADERS = its("salary"), its("~member of"), path(PLATFORM, "~leads")
CREW = path(KESTREL, "~works on")


def where(source, key, operator, text):
    return Filter(source, Compare(key, operator, Value(text)))


def total(source, of=PAY):
    return Aggregate("sum", source, of)


QUESTIONS = {
    # Filters.
    "Who earns more than 100,000?": (
        where(PEOPLE, PAY, ">", "100000"),
        {p for p in salary if salary[p] > 100_000},
    ),
    "Who in the Web team earns between 60,000 and 75,000?": (
        where(where(path(WEB, "~member of"), PAY, ">=", "60000"), PAY, "<=", "75000"),
        {p for p in staff[WEB] if 60_000 <= salary[p] <= 75_000},
    ),
    "Who was hired in 2022?": (
        where(PEOPLE, its("date hired"), "=", "2022"),
        {p for p in hired if hired[p].startswith("2022")},
    ),
    "Which projects started after March 2023?": (
        where(PROJECTS, its("start date"), ">", "2023-03"),
        {p for p in started if started[p] >= "2023-04"},
    ),
    "Whose job title contains 'engineer'?": (
        where(PEOPLE, its("job title"), "contains", "engineer"),
        {p for p in title if "Engineer" in title[p]},
    ),
    "Whose name starts with Ana?": (
        where(PEOPLE, Each(), "starts with", "Ana"),
        {p for p in salary if NAME[p].startswith("Ana")},
    ),
    "Which teams have more than eight members?": (
        where(TEAMS, Count(MEMBERS), ">", "8"),
        {t for t in staff if len(staff[t]) > 8},
    ),
    "Who has no manager?": (
        Combine("except", PEOPLE, Having(Step("reports to"))),
        salary.keys() - boss.keys(),
    ),
    "Who earns more than their manager?": (
        Filter(PEOPLE, Compare(PAY, ">", its("reports to", "salary"))),
        {p for p in boss if salary[p] > salary[boss[p]]},
    ),
    "Who earns more than their team's average?": (
        Filter(
            PEOPLE, Compare(PAY, ">", Aggregate("average", its("member of", "~member of"), PAY))
        ),
        {p for p in team if salary[p] > mean(salary[q] for q in staff[team[p]])},
    ),
    "Who does not live in the city of their office?": (
        Filter(PEOPLE, Compare(its("lives in"), "!=", its("works at", "located in"))),
        {p for p in home if home[p] != city[office[p]]},
    ),
    "In which teams does everyone speak English?": (
        where(
            TEAMS, Count(Combine("except", MEMBERS, path("language/english", "~speaks"))), "=", "0"
        ),
        {t for t in staff if staff[t] <= heads("speaks", "language/english")},
    ),
    # Order.
    "Who is the youngest?": (Top(PEOPLE, its("date of birth")), best(born)),
    "What are the three largest projects, by budget?": (
        Top(PROJECTS, its("budget"), limit=3),
        sorted(budget, key=budget.get, reverse=True)[:3],
    ),
    "Who has the second highest salary?": (
        Combine("except", Top(PEOPLE, PAY, limit=2), Top(PEOPLE, PAY)),
        {p for p in salary if salary[p] == sorted(salary.values())[-2]},
    ),
    "List the Platform team from first hired to last.": (
        Top(path(PLATFORM, "~member of"), its("date hired"), descending=False, limit=None),
        sorted(staff[PLATFORM], key=hired.get),
    ),
    "Who has the most direct reports?": (
        Top(Having(Step("reports to", inverse=True)), Count(its("~reports to"))),
        best(Counter(boss.values())),
    ),
    "Which team has the lowest average salary?": (
        Top(TEAMS, Aggregate("average", MEMBERS, PAY), descending=False),
        best({t: mean(salary[p] for p in staff[t]) for t in staff}, min),
    ),
    "Who is the client of the oldest project?": (
        path(Top(PROJECTS, its("start date"), descending=False), "client"),
        tails(min(started, key=started.get), "client"),
    ),
    "When was the latest hire?": (Top(path(PEOPLE, "date hired"), Each()), {max(hired.values())}),
    # Two entities.
    "Who knows both Python and SQL?": (
        Combine("and", path(PYTHON, "~has skill"), path(SQL, "~has skill")),
        heads("has skill", PYTHON) & heads("has skill", SQL),
    ),
    "Who knows Python or Rust but is not in the Web team?": (
        Combine("except", path(Start((PYTHON, RUST)), "~has skill"), path(WEB, "~member of")),
        (heads("has skill", PYTHON) | heads("has skill", RUST)) - staff[WEB],
    ),
    "Who works on Kestrel or reports to Pepe?": (
        Combine("or", CREW, path(JOSE, "~reports to")),
        heads("works on", KESTREL) | heads("reports to", JOSE),
    ),
    "Which languages do Pepe and Kasia share?": (
        Combine("and", path(JOSE, "speaks"), path(KASIA, "speaks")),
        tails(JOSE, "speaks") & tails(KASIA, "speaks"),
    ),
    "Who is older, Pepe or Kasia?": (
        Top(Start((JOSE, KASIA)), its("date of birth"), descending=False),
        {min(JOSE, KASIA, key=born.get)},
    ),
    "Who was hired before Pepe?": (
        Filter(PEOPLE, Compare(its("date hired"), "<", path(JOSE, "date hired"))),
        {p for p in hired if hired[p] < hired[JOSE]},
    ),
    "Who are Pepe's teammates?": (
        Combine("except", path(JOSE, "member of", "~member of"), path(JOSE)),
        staff[team[JOSE]] - {JOSE},
    ),
    "How much more does Pepe earn than Ana Costa, the designer?": (
        Calculate(total(path(JOSE)), "-", total(path(ANA))),
        salary[JOSE] - salary[ANA],
    ),
    # Aggregates and grouping.
    "What is the payroll of Engineering?": (
        total(path("department/engineering", "~part of", "~member of")),
        sum(salary[p] for p in team if team[p] in heads("part of", "department/engineering")),
    ),
    "What is the smallest budget of an active project?": (
        Aggregate("minimum", path(Value("active"), "~status"), its("budget")),
        min(budget[p] for p in heads("status", "active")),
    ),
    "How many people does a team have, on average?": (
        Aggregate("average", TEAMS, Count(MEMBERS)),
        mean(map(len, staff.values())),
    ),
    "What percentage of people speak Polish?": (
        Calculate(
            Calculate(Count(path("language/polish", "~speaks")), "/", Count(PEOPLE)),
            "*",
            Value("100"),
        ),
        100 * len(heads("speaks", "language/polish")) / len(salary),
    ),
    "How many people have each job title?": (
        Table(path(PEOPLE, "job title"), (Count(its("~job title")),)),
        {job: (count,) for job, count in Counter(title.values()).items()},
    ),
    "For each team, who earns most, and how much?": (
        Table(TEAMS, (Top(MEMBERS, PAY), Aggregate("maximum", MEMBERS, PAY))),
        {
            t: (best({p: salary[p] for p in staff[t]}), max(map(salary.get, staff[t])))
            for t in staff
        },
    ),
    # Yes or no.
    "Does Pepe report to Kasia?": (
        Exists(path(JOSE, "reports to", to=path(KASIA))),
        boss[JOSE] == KASIA,
    ),
    "Do Pepe and Kasia work at the same office?": (
        Compare(path(JOSE, "works at"), "=", path(KASIA, "works at")),
        office[JOSE] == office[KASIA],
    ),
    "Is the Web team larger than the Platform team?": (
        Compare(Count(path(WEB, "~member of")), ">", Count(path(PLATFORM, "~member of"))),
        len(staff[WEB]) > len(staff[PLATFORM]),
    ),
    # Values on edges.
    "Who is an expert in Python?": (
        path(PYTHON, "~has skill", where=(QualifierTest("level", "=", Value("expert")),)),
        heads("has skill", PYTHON, level="expert"),
    ),
    "What was Pepe's role in Fjord?": (
        OnEdges(path(JOSE, "works on", to=path("project/fjord")), "qualifier", "role"),
        {fact["role"] for fact in facts("works on", head=JOSE, tail="project/fjord")},
    ),
    "How many hours went into all projects?": (
        total(PROJECTS, OnEdges(its("~works on"), "qualifier", "hours")),
        sum(hours.values()),
    ),
    "Who put the most hours into Kestrel?": (
        Top(CREW, OnEdges(its("works on", to=path(KESTREL)), "qualifier", "hours")),
        best({fact["head"]: fact["hours"] for fact in facts("works on", tail=KESTREL)}),
    ),
    "How sure is it that Solvento has a rival?": (
        OnEdges(path("customer/solvento", "competes with"), "confidence"),
        {str(fact["confidence"]) for fact in facts("competes with", head="customer/solvento")},
    ),
    # Time.
    "Who led the Platform team in mid-2019?": (
        path(PLATFORM, "~leads", during=Time("2019-06-30", "2019-06-30")),
        holders(facts("leads", tail=PLATFORM), "2019-06-30"),
    ),
    "Who works on a project as of June 30, 2025?": (
        path(PROJECTS, "~works on", during=Time("2025-06-30", "2025-06-30")),
        holders(facts("works on"), "2025-06-30"),
    ),
    "Since when has Pepe led the Platform team?": (
        OnEdges(path(JOSE, "leads", to=path(PLATFORM)), "start"),
        {fact["start"] for fact in facts("leads", head=JOSE, tail=PLATFORM)},
    ),
    "Who led the Platform team first?": (
        Top(LEADERS, OnEdges(its("leads", to=path(PLATFORM)), "start"), descending=False),
        best({fact["head"]: fact["start"] for fact in facts("leads", tail=PLATFORM)}, min),
    ),
    "Who led the Platform team when Kestrel started?": (
        Combine(
            "except",
            *(
                Filter(
                    LEADERS,
                    Compare(
                        OnEdges(its("leads", to=path(PLATFORM)), bound),
                        operator,
                        path(KESTREL, "start date"),
                    ),
                )
                for bound, operator in (("start", "<="), ("end", "<"))
            ),
        ),
        holders(facts("leads", tail=PLATFORM), started[KESTREL]),
    ),
}


def plain(cell):
    return {node.id for node in cell} if isinstance(cell, tuple) else cell


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_plan_gives_the_answer(graph, question):
    plan, expected = QUESTIONS[question]
    result = graph.run(plan)
    ids = [node.id for node in result.nodes]
    if isinstance(expected, dict):
        rows = (tuple(map(plain, row)) for row in result.rows)
        assert dict(zip(ids, rows, strict=True)) == expected
    elif isinstance(expected, set | list):
        assert ids
        assert type(expected)(ids) == expected
    else:
        assert result.value == pytest.approx(expected)


def test_the_file_is_what_the_generator_writes():
    assert FILE.read_text(encoding="utf-8") == company_lines()


def test_the_file_loads_whole(graph):
    assert graph.counts().facts + graph.counts().entities == len(RECORDS)
    jose, ana, namesake = graph.nodes([JOSE, ANA, f"{ANA}-2"])
    assert (jose.label, jose.aliases, jose.types) == ("José Núñez", ("Pepe",), ("Person",))
    assert ana.label == namesake.label
