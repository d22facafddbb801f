"""`ask` on a real Neo4j, which it starts on loopback. See docs/benchmarks.md."""

import argparse
import csv
import gzip
import resource
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from neo4j.exceptions import Neo4jError
from question_sets import HERE, published
from remembering import ChooseOnly
from reporting import show

import llmkg
from llmkg.llm.local import LocalModel
from llmkg.settings import DEFAULT_MODEL

sys.path.append(str(HERE.parent))
from tests.live.neo4j import jars, running

MILLION = """
UNWIND range(0, 49) AS n CREATE (:Country {name: "Land" + n});
MATCH (c:Country) WITH collect(c) AS all UNWIND range(0, 999) AS n WITH n, all[n % 50] AS country
CREATE (:City {name: CASE n WHEN 0 THEN "Megapolis" ELSE "Town" + n END, founded: 1000 + n})
  -[:LOCATED_IN]->(country);
MATCH (c:City) WITH collect(c) AS all UNWIND range(0, 19999) AS n WITH n, all[n % 1000] AS city
CREATE (:Company {name: "Firm" + n, revenue: n * 7})-[:BASED_IN]->(city);
MATCH (c:City) WITH c ORDER BY c.founded WITH collect(c) AS cities
MATCH (f:Company) WITH cities, collect(f) AS firms
UNWIND range(0, 978949) AS n
WITH n, cities[CASE WHEN n % 4 = 0 AND n < 800000 THEN 0 ELSE 1 + n % 999 END] AS city,
  firms[n * 7919 % 20000] AS firm
CALL (n, city, firm) {
  CREATE (firm)<-[:WORKS_AT]-(:Person {name: "Person" + n, born: 1940 + n % 60})-[:LIVES_IN]->(city)
} IN TRANSACTIONS OF 20000 ROWS;
MATCH (c:City {name: "Megapolis"}), (p:Person {name: "Person8"}) CREATE (c)-[:HAS_MAYOR]->(p)
"""
ON_A_MILLION = [
    "Where does Person{n}4 live?",
    "When was Person{n}15 born?",
    "Which company does Person{n}77 work at?",
    "Who works at Firm{n}2?",
    "Who are the colleagues of Person{n}31?",
    "In which country is the city where Person{n}2 lives?",
    "How many people live in Town{n}?",
    "Who is the mayor of Megapolis?",
    "Which country is Megapolis in?",
    "Which companies are based in Megapolis?",
    "How many people live in Megapolis?",
]


def build(server, data, name):
    """Run a sample graph's own script."""
    folder = data / f"neo4j-{name}"
    for path in folder.glob("*.csv*"):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            header, *rows = csv.reader(file)
        table = path.name.partition(".")[0]
        for row in (row for row in rows if len(row) > len(header)):  # An unquoted comma.
            at = next(at for at, cell in enumerate(row[1:]) if cell.startswith(" "))
            row[at : at + 2] = [",".join(row[at : at + 2])]
        with (server.home / f"import/{table}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows])
    script = (folder / f"{name}.cypher").read_text("utf-8")
    server.wipe()
    server.script(script.replace("https://data.neo4j.com/northwind/", "file:///"))


def parity(server, options):
    """MetaQA, loaded into Neo4j, gives the answers that its file gives."""
    kb = options.data / "metaqa/kb.tsv.gz"
    began = time.perf_counter()
    show(loaded=llmkg.load(kb, server.url, quoting="none"), seconds=time.perf_counter() - began)
    model = ChooseOnly(LocalModel(options.model), options.work / "scores.db")
    stored, served = (llmkg.open(each, language_model=model) for each in (kb, server.url))
    for hops in (1, 2, 3):
        same, pasted, seconds = 0, 0, []
        questions = published(options.data / f"metaqa/{hops}hop-test.jsonl.gz")
        for question in questions[: options.limit]:
            expected, before = stored.ask(question.text), served.graph.database.seconds
            answer = served.ask(question.text)
            seconds.append(served.graph.database.seconds - before)
            same += (answer.status, answer.answers) == (expected.status, expected.answers)
            pasted += is_pastable(server, answer) and is_pastable(server, expected)
            if answer.answers != expected.answers:
                show(question=question.text, plans=[expected.plan, answer.plan])
        show(hops=hops, questions=len(seconds), same=same, pasted=pasted, median=median(seconds))


def samples(server, options):
    """The Movies and Northwind, with llmkg and the peer taking turns on each question."""
    from peer_chain import Generator, chain_for

    model, generator = LocalModel(options.model), Generator(options.model)
    outcomes = {"llmkg": [], "peer": []}
    for name in ("movies", "northwind"):
        build(server, options.data, name)
        graph, chain = (
            llmkg.open(server.url, language_model=model),
            chain_for(server.url, generator),
        )

        def ours(question, graph=graph):
            answer = graph.ask(question)
            assert is_pastable(server, answer), answer.cypher
            return [texts(answer)], answer.plan or answer.reason

        def theirs(question, chain=chain):
            try:
                reply = chain.invoke({"query": question})
            except Neo4jError as error:  # It counts as no answer, which may even be right.
                return [set()], error.message
            columns = defaultdict(set)
            for name, cell in (item for row in reply["result"] for item in row.items()):
                for key, value in cell.items() if isinstance(cell, dict) else [("", cell)]:
                    columns[name, key] |= set() if value is None else {str(value)}
            return [*columns.values()] or [set()], reply["intermediate_steps"][0]["query"]

        lines = (HERE / f"questions/{name}-test.tsv").read_text("utf-8").splitlines()
        for system in (ours, theirs):
            system("What is known about Tom Cruise?" if name == "movies" else "Who sells Chang?")
        for question, query in (line.split("\t") for line in lines[: options.limit]):
            gold = set() if query == "-" else {str(value) for (value,) in server.run(query)}
            assert gold or query == "-", question
            for label, system in (("llmkg", ours), ("peer", theirs)):
                began = time.perf_counter()
                columns, plan = system(question)
                outcomes[label].append((gold in columns, time.perf_counter() - began))
                show(system=label, question=question, right=gold in columns, plan=plan)
    for label, own in outcomes.items():
        right, seconds = zip(*own, strict=True)
        show(system=label, questions=len(own), errors=right.count(False), median=median(seconds))


def large(server, options):
    """A million nodes with no index, one of which has 200,000 neighbours."""
    if server.run("MATCH (n) RETURN count(n)") != [(1_000_000,)]:
        server.script(MILLION)
    model = ChooseOnly(LocalModel(options.model), options.work / "scores.db")
    began = time.perf_counter()
    graph = llmkg.open(server.url, language_model=model)
    show(facts=graph.info().facts, seconds=time.perf_counter() - began)
    graph.ask("Where does Person1 live?")
    show(first_question=time.perf_counter() - began, peak_mib=peak())
    database = graph.graph.database
    rounds = [(question, range(1, 6)) for question in ON_A_MILLION]
    for question, numbers in [*rounds, ("Who lives in Megapolis?", [1])]:
        spent = []
        for number in numbers:
            before = database.seconds, database.queries
            answer = graph.ask(question.format(n=number))
            spent.append(round(1000 * (database.seconds - before[0])))
        show(
            question=question,
            plan=answer.plan,
            answers=answer.value or len(answer.answers),
            milliseconds=spent,
            queries=database.queries - before[1],
            peak_mib=peak(),
        )


def texts(answer):
    return {node.label for node in answer.answers} if answer.value is None else {str(answer.value)}


def is_pastable(server, answer):
    rows = server.run(answer.cypher) if answer.status == "answered" else ()
    return {str(row[0]) for row in rows} == texts(answer)


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["parity", "samples", "large"])
    parser.add_argument("data", type=Path, help="holds metaqa, neo4j-movies and neo4j-northwind")
    parser.add_argument("--limit", type=int, default=100, help="questions of each set")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-benchmark"))
    options = parser.parse_args()
    home = options.work / f"neo4j-{options.measure}"
    settings = ["server.memory.pagecache.size=1g"]
    if options.measure == "samples":  # The peer reads a schema through APOC.
        (home / "plugins").mkdir(parents=True, exist_ok=True)
        own = {jar.name.rpartition("-")[0] for jar in jars().iterdir()}
        for part in ("apoc-core", "apoc-common"):
            for jar in jars("org.neo4j.procedure", part, "5.26.12").iterdir():
                if jar.name.rpartition("-")[0] not in own:
                    shutil.copy(jar, home / "plugins")
        settings += ["dbms.security.procedures.unrestricted=apoc.meta.*"]
    with running(home, settings=settings, heap="2g") as server:
        globals()[options.measure](server, options)


if __name__ == "__main__":
    main()
