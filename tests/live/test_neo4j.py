"""Databases that llmkg did not load, and what can go wrong with one."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import llmkg
from llmkg.cli import main
from llmkg.doctor import examine
from llmkg.errors import DatabaseError, InputError, QuestionError, SlowQueryError
from llmkg.graph.cypher.syntax import identifier
from llmkg.graph.cypher.values import POINT
from llmkg.graph.facts import Entity, Value
from llmkg.graph.neo4j import survey, walking
from llmkg.graph.neo4j.database import Database
from llmkg.graph.plan import (
    Aggregate,
    Combine,
    Compare,
    Count,
    Filter,
    OfType,
    OnEdges,
    QualifierTest,
    Start,
    Step,
    Top,
)
from llmkg.qa.linking.linker import Linker
from tests.graph.building import all_edges, ids, its, path
from tests.live.neo4j import PASSWORD, free_port
from tests.models import Scripted

pytestmark = pytest.mark.live

FILMS = """
CREATE (ana:Person {name: "Ana Ruiz", born: 1970, aliases: ["Nita"]}),
  (bo:Person:Critic {name: "Bo Lind", born: 1970}),
  (off:Film {title: "Set It Off", released: 1996, genres: ["crime", "drama"]}),
  (up:Film {title: "Harbour Lights", released: 2009, genres: ["drama"]}),
  (ana)-[:ACTED_IN {roles: ["Cleo", "Stony"]}]->(off), (ana)-[:ACTED_IN]->(up),
  (bo)-[:REVIEWED {rating: 4}]->(off)
"""
ANA, OFF = "Person:Ana Ruiz", "Film:Set It Off"
ACTED = 'the film ("acted in") of X.'


@pytest.fixture
def opened(database, tmp_path):
    def opened(script="", **options):
        database.script(script)
        return llmkg.open(database.url, workspace=tmp_path / "workspace", **options)

    return opened


def content(server):
    nodes = server.run("MATCH (n) RETURN elementId(n), labels(n), properties(n) ORDER BY n")
    edges = server.run("MATCH ()-[r]->() RETURN elementId(r), properties(r) ORDER BY r")
    return nodes, edges, server.run("SHOW INDEXES YIELD name")


def linked(graph, question):
    linking = Linker(graph.graph, graph.workspace).link(question)
    return [match.term for mention in linking.mentions[:1] for match in mention.matches]


def test_labels_are_types_and_properties_are_facts(opened):
    graph = opened(FILMS).graph
    assert [(each.id, each.facts) for each in graph.relations()] == [
        ("ACTED_IN", 2),
        ("REVIEWED", 1),
        ("born", 2),
        ("genres", 3),
        ("released", 2),
    ]
    assert graph.nodes([ANA, "Critic:Bo Lind", "Ana Ruiz", Value("drama"), Value("1996")]) == [
        Entity(ANA, "Ana Ruiz", ("Nita",), ("Person",)),
        Entity("Critic:Bo Lind", "Bo Lind", (), ("Critic", "Person")),
        None,
        Value("drama"),
        None,
    ]
    assert graph.types() == {"Critic": 1, "Film": 2, "Person": 2}
    assert ids(graph, path(ANA, "ACTED_IN", "genres")) == ["drama", "crime"]
    assert ids(graph, path(Value("crime"), "~genres", "~REVIEWED")) == ["Critic:Bo Lind"]
    assert ids(graph, OnEdges(path(ANA, "ACTED_IN"), "qualifier", "roles")) == ["Cleo", "Stony"]
    assert graph.next_steps([path(ANA, "born"), path(ANA, "born", "~born")]) == [
        [Step("born", True)],
        [Step("ACTED_IN"), Step("REVIEWED"), Step("born")],
    ]
    [fact] = graph.evidence(path(OFF, "~REVIEWED"), 5).facts
    assert fact.qualifiers == (("rating", Value("4", "integer")),)


def test_reading_changes_nothing(opened, database, tmp_path, capsys):
    database.script(FILMS)
    before = content(database), database.run("SHOW CONSTRAINTS")
    graph = opened(language_model=Scripted(ACTED))
    attack = 'Which films did Ana Ruiz act in?"}) MATCH (n) REMOVE n.born // LOAD CSV'
    graph.ask(attack)
    assert len(graph.ask("Which films did Ana Ruiz act in?").answers) == 2
    graph.export(tmp_path / "films.jsonl")
    llmkg.load(database.url, tmp_path / "copy")
    assert main(["doctor", database.url, "--no-llm"]) == main(["info", database.url]) == 0
    assert "named by title" in capsys.readouterr().out
    assert (content(database), database.run("SHOW CONSTRAINTS")) == before


def test_a_snapshot_has_the_same_facts_and_ids(opened, database, tmp_path):
    graph = opened(FILMS).graph
    assert llmkg.load(database.url, tmp_path / "copy") == 10
    copy = llmkg.open(tmp_path / "copy").graph
    assert set(all_edges(copy)) == set(all_edges(graph))
    assert copy.nodes([ANA, OFF]) == graph.nodes([ANA, OFF])


@pytest.mark.parametrize(
    "plan",
    [
        path(ANA, "ACTED_IN", "~ACTED_IN"),
        path(ANA, "ACTED_IN", "genres"),
        Combine("except", path(OFF, "genres", "~genres"), Start((OFF,))),
        Combine("or", path(ANA, "ACTED_IN"), path(ANA, "born")),
        Combine("and", path(Value("1970", "integer"), "~born"), OfType("Critic")),
        Top(OfType("Film"), its("released")),
        Count(path(ANA, "ACTED_IN")),
    ],
)
def test_a_pasted_query_gives_the_answer(opened, database, tmp_path, plan):
    def agrees(graph):
        result = graph.run(plan)
        expected = [node.label for node in result.nodes] or [str(result.value)]
        return sorted(str(row[0]) for row in database.run(graph.cypher(plan))) == sorted(expected)

    assert agrees(opened(FILMS).graph)
    llmkg.load(database.url, tmp_path / "copy")
    database.wipe()
    llmkg.load(tmp_path / "copy", database.url)
    assert agrees(opened().graph)
    assert agrees(llmkg.open(tmp_path / "copy").graph)


@pytest.mark.parametrize("full_text", [False, True])
def test_names_are_found_literally(opened, database, full_text):
    names = ["AC/DC", "C++", "x-", "OR", "José Núñez", 'Say "Hi" \\ (now)']
    database.run("UNWIND $names AS name CREATE (:Band {name: name, formed: 1973})", names=names)
    index = "CREATE FULLTEXT INDEX bands FOR (n:Band) ON EACH [n.name];\nCALL db.awaitIndexes()"
    graph = opened(index * full_text)
    assert graph.graph.names_to_index()["name"].is_in(names).any() is not full_text
    for name in names:
        assert linked(graph, f"When was {name} formed?") == [f"Band:{name}"]
    assert linked(graph, "When was Jose Nunes formed?") == ["Band:José Núñez"]


def test_a_hop_is_one_query_however_wide(opened, database):
    database.run("UNWIND range(1, 500) AS n CREATE (:Town {name: 't' + n})-[:IN]->(:Area {id: n})")
    graph = opened().graph
    towns = Start(tuple(f"Town:t{number}" for number in range(1, 501)))
    graph.nodes(towns.terms)
    before = graph.database.queries
    assert graph.next_steps([towns, path("Town:t1", "IN")]) == [[Step("IN")], [Step("IN", True)]]
    assert len(ids(graph, path(towns, "IN"))) == 500
    assert graph.database.queries - before == 2


def test_a_large_set_keeps_the_steps_that_few_of_it_have(opened, database):
    database.run(
        "CREATE (c:City {name: 'Oslo'}) WITH c UNWIND range(1, $n) AS n "
        "CREATE (:Person {name: 'p' + n, medal: CASE n WHEN 700 THEN 'gold' END})-[:LIVES_IN]->(c)",
        n=10 * walking.CAP,
    )
    steps = opened().graph.next_steps([path("City:Oslo", "~LIVES_IN")])
    assert steps == [[Step("LIVES_IN"), Step("medal")]]


def test_the_schema_is_sampled_on_demand_and_remembered(opened, database, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE", 50)
    database.run("UNWIND range(1, 400) AS n CREATE (:Item {name: 'i' + n, weight: n})")
    database.run("MATCH (n:Item) WITH n SKIP 399 SET n.colour = 'teal'")
    graph = opened()
    assert graph.graph.database.queries == 1
    assert ([each.id for each in graph.info().schema], graph.info().estimated) == (["weight"], True)
    assert linked(graph, "Which item is teal?") == [Value("teal")]
    again = opened()
    assert [each.id for each in again.graph.relations()] == ["colour", "weight"]
    assert again.graph.database.queries == 1


@pytest.mark.parametrize("large", [False, True])
def test_a_change_counts_at_once(opened, database, monkeypatch, large):
    monkeypatch.setattr(survey, "SAMPLE", 3 if large else 1000)
    monkeypatch.setattr(survey, "_GROWTH", 1000)
    graph = opened(FILMS, language_model=Scripted(ACTED))
    assert graph.ask("Which films did Ana Ruiz act in?").status == "answered"
    edition = graph.graph.edition
    database.script(
        "MATCH (f:Film {released: 1996}) CREATE (:Person {name: 'Anna Ruiz'})-[:ACTED_IN]->(f);\n"
        "MATCH (p {name: 'Bo Lind'}) SET p.name = 'Bo Berg'"
    )
    assert [n.id for n in graph.ask("Which films did Anna Ruiz act in?").answers] == [OFF]
    assert "Nothing in the graph is called" in graph.ask("Which films did Bo Lind act in?").reason
    assert (graph.graph.edition == edition) is large


@pytest.mark.parametrize(
    "name", ["Care Home", "a`b", "x\\u0060y", "null", "a\nb", "a:b", "{{ x }}"]
)
def test_odd_names_stay_names(opened, database, tmp_path, name):
    odd = identifier(name)
    graph = opened(f"CREATE (:{odd} {{name: 'A'}})-[:{odd}]->(:B {{name: 'C', {odd}: 7}})").graph
    assert database.run("MATCH (n)-[r]->() RETURN labels(n), type(r)") == [([name], name)]
    plan = path(f"{name}:A", name, name)
    assert ids(graph, plan) == ["7"]
    assert database.run(graph.cypher(plan)) == [(7,)]
    assert graph.next_steps([path("B:C")]) == [[Step(name), Step(name, True)]]


def test_typed_values_are_standard_text(opened, database):
    values = {
        "date('2024-03-01')": Value("2024-03-01", "date"),
        "datetime('2024-03-01T10:00:00.25+02:00')": Value(
            "2024-03-01T10:00:00.250+02:00", "dateTime"
        ),
        "localdatetime('2024-03-01T10:00')": Value("2024-03-01T10:00:00", "dateTime"),
        "localtime('10:30')": Value("10:30:00", "time"),
        "duration('P1Y2M3DT4H')": Value("P1Y2M3DT4H", "duration"),
        "point({longitude: 10.75, latitude: 59.9})": Value("SRID=4326;POINT(10.75 59.9)", POINT),
        "1.5": Value("1.5", "decimal"),
        "true": Value("true", "boolean"),
    }
    graph = opened(
        f"CREATE (:T {{name: 'A'{''.join(f', p{n}: {v}' for n, v in enumerate(values))}}})"
    )
    for number, value in enumerate(values.values()):
        assert graph.graph.run(path("T:A", f"p{number}")).nodes == (value,)
        assert ids(graph.graph, back := path(value, f"~p{number}")) == ["T:A"]
        assert database.run(graph.graph.cypher(back)) == [("A",)]


def test_embeddings_stay_behind_and_long_lists_do_not(opened):
    graph = opened(
        "WITH [n IN range(1, 1536) | 0.125] AS vector "
        "CREATE (:Choir {name: 'Vox', embedding: vector, members: [n IN range(1, 200) | 'm' + n]})"
        "-[:SINGS {embedding: vector, key: 'A'}]->(:Song {title: 'Ave'})"
    ).graph
    rows, stream = [], graph.database.stream

    def watched(*arguments):
        for some in stream(*arguments):
            rows.extend(some)
            yield some

    graph.database.stream = watched
    assert [each.id for each in graph.relations()] == ["SINGS", "members"]
    assert len(ids(graph, path("Choir:Vox", "members"))) == 200
    assert graph.sample("SINGS", 1)[0].qualifiers == (("key", Value("A")),)
    assert sum(batch.facts.height for batch in graph.batches()) == 201
    assert graph.names().height == 204
    assert "m200" in str(rows)
    assert "0.125" not in str(rows)


def test_ids_outlast_a_reload(opened, database):
    before = opened(FILMS).graph.evidence(path(ANA, "ACTED_IN"), 5)
    database.wipe()
    database.run("UNWIND range(1, 9) AS n CREATE (:Film {title: 'Another ' + n})")
    assert opened(FILMS).graph.evidence(path(ANA, "ACTED_IN"), 5) == before


def test_namesakes_are_never_merged(opened, database, tmp_path):
    twins = "UNWIND [1970, 1980] AS born CREATE (:Person {name: 'Ana', born: born})"
    first, second = linked(graph := opened(twins), "When was Ana born?")
    assert first == 'Person:["Ana", "1970"]'
    assert ids(graph.graph, path(second, "born")) == ["1980"]
    with pytest.raises(QuestionError, match="2 nodes have the key 'Person:Ana'"):
        opened(key_properties="name").graph.nodes(["Person:Ana"])
    llmkg.load(database.url, tmp_path / "copy", key_properties="name")
    assert llmkg.open(tmp_path / "copy").info().entities == 2


def test_a_node_with_no_properties_can_be_passed_but_not_named(opened):
    graph = opened(
        "UNWIND ['Ana', 'Bo'] AS name "
        "CREATE (:Person {name: name})-[:HAS]->(:Booking)-[:AT]->({name: name + ' Inn'})"
    )
    assert ids(graph.graph, path("Person:Bo", "HAS", "AT")) == [":Bo Inn"]
    assert linked(graph, "Who has a Booking at Ana Inn?") == [":Ana Inn"]
    assert "Booking:[]" not in graph.graph.names()["key"]


def test_a_key_names_its_node_too(opened, database):
    graph = opened(
        "CREATE (:Trial {code: 'NCT01', name: 'Osprey'})-[:AFTER]->(:Trial {code: 'NCT02'})"
    )
    assert "Trial:NCT01" in linked(graph, "What came before NCT01?")
    plan = path("Trial:NCT01", "AFTER")
    assert [node.label for node in graph.graph.run(plan).nodes] == ["NCT02"]
    assert database.run(graph.graph.cypher(plan)) == [("NCT02",)]


def test_names_and_keys_can_be_set(opened):
    script = "CREATE (:Staff {firstName: 'Ana', lastName: 'Ruiz', title: 'CEO', mail: 'a@x'})"
    assert opened(script).graph.nodes(["Staff:a@x", 'Staff:["Ana", "Ruiz"]'])[1].label == "Ana Ruiz"
    graph = opened(name_properties="Staff=title", key_properties="mail").graph
    assert graph.nodes(["Staff:a@x"])[0].label == "CEO"
    with pytest.raises(InputError, match="'Stuff' is not among the database's labels: Staff"):
        opened(name_properties="Stuff=title").info()
    with pytest.raises(InputError, match="'titel' is not among the properties of Staff: title, "):
        opened(name_properties="Staff=titel").info()


def test_the_doctor_tells_of_further_labels_and_missing_names(database):
    database.run(
        "UNWIND range(1, 9) AS n "
        "CREATE (:Bill:Paid {billId: n, payer: 'Ana', due: '2024-05-01', total: n + '.50'})"
    )
    found = {each.topic: each for each in examine(database.url, no_llm=True)}
    assert found[":Paid"].found == "a further label on 9 of the nodes, which another one names"
    assert found[":Bill"].status == "note"
    assert found[":Bill"].remedy.endswith("--name-properties Bill=PROPERTY, with one of: payer.")


@pytest.mark.parametrize("odd", ["0.0 / 0.0", "'n/a'", "[1, 2]"])
def test_one_odd_value_keeps_the_general_rules(opened, odd):
    graph = opened(
        f"CREATE (:T {{name: 'A', v: 5}}), (:T {{name: 'B', v: {odd}}}), (:T {{name: 'C', v: 9.5}})"
    ).graph
    assert ids(graph, Top(OfType("T"), its("v"))) == ["T:C"]
    assert ids(graph, Filter(OfType("T"), Compare(its("v"), ">", Value("6")))) == ["T:C"]


def test_a_regular_qualifier_is_compared_as_it_is(opened, database):
    graph = opened(FILMS).graph
    liked = path(OFF, "~REVIEWED", where=(QualifierTest("rating", ">", Value("3")),))
    assert "WHERE r1.rating > 3" in graph.cypher(liked).splitlines()
    assert (ids(graph, liked), database.run(graph.cypher(liked))) == (
        ["Critic:Bo Lind"],
        [("Bo Lind",)],
    )
    ratings = OnEdges(its("~REVIEWED"), "qualifier", "rating")
    assert graph.run(Aggregate("sum", OfType("Film"), ratings)).value == 4
    assert ids(graph, Top(OfType("Film"), ratings)) == [OFF]


def test_a_label_shortens_the_name_only_if_it_names_all_its_nodes(opened, database):
    graph = opened(
        "CREATE (:Band:Firm {bandName: 'Vox'}), (:Firm {firmName: 'Orla'}), (:Film {title: 'Up'})"
    ).graph
    assert graph.cypher(OfType("Film")) == "MATCH (n1:Film)\nRETURN n1.title AS answer"
    assert sorted(database.run(graph.cypher(OfType("Firm")))) == [("Orla",), ("Vox",)]


def test_a_large_database_does_not_rely_on_the_shape_of_its_text(opened, database, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE", 3)
    monkeypatch.setattr(survey, "_GROWTH", 1000)
    graph = opened(
        "UNWIND range(1, 5) AS n CREATE (:T {name: 't' + n, v: n, due: '2024-05-0' + n})"
    ).graph
    graph.names_to_index()
    database.run("MATCH (n:T {v: 5}) SET n.due = 'never'")
    graph.refresh()
    assert "ORDER BY key2 DESC LIMIT 1" in graph.cypher(Top(OfType("T"), its("v")))
    assert ids(graph, Top(OfType("T"), its("due"))) == ["T:t4"]


def test_single_hops_are_planned_with_a_large_name_index(opened, monkeypatch, caplog):
    monkeypatch.setattr(survey, "SAMPLE", 3)
    graph = opened(FILMS).graph
    caplog.set_level("DEBUG", "llmkg.neo4j")
    graph.names_to_index()
    graph.evidence(path(OFF, "~REVIEWED"), 5)
    planned = set(caplog.messages)
    for plan in (path(ANA, "ACTED_IN"), Count(path(OFF, "~ACTED_IN")), path(ANA, "born")):
        graph.run(plan)
        assert graph.evidence(plan, 5).facts
    assert set(caplog.messages) == planned


def test_evidence_leaves_out_what_is_deleted_while_it_is_read(opened, database, monkeypatch):
    graph = opened(FILMS).graph
    placed = graph.reader.placed

    def late(*places):
        database.run("MATCH (n:Film {released: 2009}) DETACH DELETE n")
        return placed(*places)

    monkeypatch.setattr(graph.reader, "placed", late)
    assert [fact.tail.id for fact in graph.evidence(path(ANA, "ACTED_IN"), 5).facts] == [OFF]


def test_an_empty_database_has_no_answers(opened):
    answer = opened(no_llm=True).ask("What is the capital of France?")
    assert (answer.status, answer.reason) == ("not_found", "The graph has no facts.")


def test_loads_repeat_and_overlap_safely(database, graph_file, tmp_path):
    file = graph_file([f"p{n}|knows|p{n // 2}" for n in range(300)])
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(lambda _: llmkg.load(file, database.url), range(3))) == 300
    before = content(database)
    assert llmkg.load(file, database.url) == 0
    (bad := tmp_path / "bad.tsv").write_text("x\tknows\ty\nx\tknows\n")
    with pytest.raises(InputError, match="line 2"):
        llmkg.load(bad, database.url)
    assert content(database) == before


def test_a_load_never_doubles_a_node_of_the_database(database, graph_file):
    database.script(FILMS)
    before = content(database)
    with pytest.raises(InputError, match="did not load"):
        llmkg.load(graph_file([f"{ANA}|likes|tea"]), database.url)
    assert content(database) == before
    assert llmkg.load(graph_file(["Person:Cy|likes|tea"]), database.url) == 1


def test_values_become_properties_where_nothing_is_lost(opened, database, tmp_path):
    def load(text):
        (file := tmp_path / "people.csv").write_text(text)
        return llmkg.load(file, database.url)

    assert load("id,name,age,fee\np1,Ana,30,12.50\n") == 2
    assert load("id,name,age,fee\np1,Ana,31,12.50\np2,Bo,old,3\n") == 3
    assert load("id,name,age,fee\np1,Ana,thirty,12.50\np2,Bo,old,3\n") == 1
    assert database.run("MATCH (n {id: 'p1'}) RETURN n.name, n.age") == [("Ana", [30, 31])]
    graph = opened()
    assert ids(graph.graph, path("p1", "age")) == ["30", "31", "thirty"]
    removed = graph.remove_each(
        [("Ana", "age", "30"), ("Ana", "fee", "12.50"), ("p1", "age", "old")]
    )
    assert (removed, graph.info().facts) == ([1, 1, 0], 4)


def test_a_wrong_password_is_named_and_never_shown(database, monkeypatch, capsys):
    monkeypatch.setenv("NEO4J_PASSWORD", "not-the-password")
    assert main(["ask", database.url, "Who is Ana?"]) == 1
    assert main(["doctor", database.url, "--no-llm"]) == 1
    monkeypatch.setenv("NEO4J_PASSWORD", PASSWORD)
    monkeypatch.setenv("NEO4J_DATABASE", "elsewhere")
    assert main(["info", database.url]) == 1
    said = "".join(capsys.readouterr())
    assert "Check NEO4J_USERNAME and NEO4J_PASSWORD" in said
    assert "has no database 'elsewhere'" in said
    assert "not-the-password" not in said


def test_no_secret_reaches_the_workspace(opened):
    graph = opened(FILMS, language_model=Scripted(ACTED))
    graph.ask("Which films did Ana Ruiz act in?")
    files = [path for path in graph.workspace.rglob("*") if path.is_file()]
    assert files
    assert not any(PASSWORD.encode() in path.read_bytes() for path in files)


def test_a_stopped_database_is_an_error():
    with pytest.raises(DatabaseError, match="cannot be reached"):
        llmkg.open(f"neo4j://127.0.0.1:{free_port()}", timeout=2)


def test_a_slow_query_ends_at_its_limit(database):
    endless = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b MATCH (n) RETURN count(n)"
    database.script(FILMS)
    with pytest.raises(SlowQueryError, match=r"within 0\.5 s"):
        Database(database.url, 0.5).read(endless)


def test_a_batch_keeps_what_it_finished_when_the_database_freezes(
    database, tmp_path, capsys, monkeypatch
):
    database.script(FILMS)
    question = json.dumps({"question": "When was Ana Ruiz born?"})
    (questions := tmp_path / "questions.jsonl").write_text(f"{question}\n" * 3)
    ask = llmkg.KnowledgeGraph.ask

    def ask_then_freeze(*arguments, **options):
        answer = ask(*arguments, **options)
        database.process.send_signal(signal.SIGSTOP)
        return answer

    monkeypatch.setattr(llmkg.KnowledgeGraph, "ask", ask_then_freeze)
    options = ["--questions", str(questions), "--json", "--no-llm", "--timeout", "8"]
    try:
        assert main(["ask", database.url, *options]) == 1
    finally:
        database.process.send_signal(signal.SIGCONT)
    output, errors = capsys.readouterr()
    assert [json.loads(line)["answers"][0]["label"] for line in output.splitlines()] == ["1970"]
    assert "gave no result within 8 s" in errors
