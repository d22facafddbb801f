import csv
import gzip

import pyoxigraph as ox
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import llmkg
from llmkg.review.items import BY_A_USER
from llmkg.rules.rule import from_json
from tests.review.firms import LIVES, SEVEN, TRICKY, rules_over, write
from tests.rules.graphs import FACTS

quickly = settings(
    max_examples=25, deadline=None, derandomize=True, suppress_health_check=[*HealthCheck]
)


def rules_in(graph):
    return {from_json(item.details) for item in graph.review.items("rule")}


@pytest.fixture(scope="module")
def tricky(tmp_path_factory):
    facts = [(name, relation, tail) for name in TRICKY for relation in TRICKY for tail in (name, 7)]
    return write(tmp_path_factory.mktemp("tricky") / "graph.jsonl", facts)


@pytest.mark.parametrize("format", ["jsonl", "csv", "text", "amie", "anyburl"])
@quickly
@given(
    rules=st.sets(
        rules_over(TRICKY, [*TRICKY, SEVEN]) | rules_over(["plain", "b"], ["plain", SEVEN]),
        min_size=1,
        max_size=6,
    )
)
def test_export_then_import_gives_equal_rules(tricky, tmp_path_factory, format, rules):
    folder = tmp_path_factory.mktemp("exchange")
    one, other = (llmkg.open(tricky, workspace=folder / name) for name in ("one", "other"))
    one.curator().add(dict.fromkeys(rules, BY_A_USER))
    for item in one.review.items():
        assert one.show_rule(item.text).id == item.id
    done = one.export_rules(folder / "rules", format=format)
    assert done.rules + done.left_out.total() == len(rules)
    assert format in ("amie", "anyburl") or not done.left_out
    if done.rules:
        assert (
            other.import_rules(folder / "rules", format="csv" if format == "csv" else None).format
            == format
        )
    assert rules_in(other) <= rules
    assert len(rules_in(other)) == done.rules
    if format == "csv":
        cells = csv.reader((folder / "rules").open(encoding="utf-8-sig", newline=""))
        assert not any(cell.startswith(tuple("=+-@\t\r")) for row in cells for cell in row)


def test_an_export_says_which_name_it_cannot_express(tricky, tmp_path):
    graph = llmkg.open(tricky, workspace=tmp_path)
    graph.add_rule('plain(X, "Lyon, France") => plain(X, "plain")')
    [cause] = graph.export_rules(tmp_path / "rules.anyburl").left_out
    assert "'Lyon, France'" in cause


def test_our_own_format_carries_decisions_and_importing_twice_changes_nothing(
    store, graph, tmp_path
):
    first, second, *_ = (item.id for item in graph.mine_rules().items)
    graph.review.accept(first, second, comment="=seen", who="ann")
    graph.review.undo(second)
    graph.export_rules(path := tmp_path / "rules.jsonl.gz")
    other = llmkg.open(store, workspace=tmp_path / "other")
    for _ in range(2):
        other.import_rules(path)
        assert other.review.items() == graph.review.items()
    graph.review.undo(first)
    graph.export_rules(later := tmp_path / "later.jsonl")
    assert [other.import_rules(each).decided for each in (later, path)] == [1, 0]
    other.review.reject(first)
    other.import_rules(path)
    assert other.review.named([first])[0].status == "rejected"
    assert gzip.decompress(path.read_bytes()).startswith(b'{"id"')


def test_a_spreadsheet_brings_back_only_what_was_edited(graph, tmp_path):
    edited, untouched, disputed = (item.id for item in graph.mine_rules().items[:3])
    graph.export_rules(path := tmp_path / "rules.csv")
    graph.review.accept(untouched, disputed)
    rows = [*csv.reader(path.open(encoding="utf-8-sig"))]
    rows[1][1:3] = "Reject", "by chance; really"
    rows[3][1] = "rejected"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    for _ in range(2):
        assert "line 4" in next(iter(graph.import_rules(path, who="ann").left_out))
    assert graph.review.named([disputed])[0].status == "accepted"
    one, other = graph.review.named([edited, untouched])
    assert [(d.status, d.comment, d.who) for d in one.decisions] == [
        ("rejected", "by chance; really", "ann")
    ]
    assert (other.status, other.details["origin"]) == ("accepted", ["mined"])


@pytest.mark.parametrize(
    "text",
    [
        "Loaded\nRule\n?a  <q>  ?b   => ?a  <p>  ?b\t1\n?a p ?b ?a q ?b => ?a p ?b\nDone",
        "5\t3\t0.6\tp(X,Y) <= q(X,Y)\r\n5\t3\t0.6\tp(X,Up_(film)) <= \r\n",
    ],
)
def test_a_miners_own_output_is_read_and_other_shapes_are_counted(graph_file, tmp_path, text):
    graph = llmkg.open(graph_file(["a|p|Up_(film)", "a|q|Up_(film)"]))
    (path := tmp_path / "rules-100").write_text(text)
    done = graph.import_rules(path)
    assert (done.rules, done.left_out.total()) == (1, 1)
    assert [item.text for item in graph.review.items()] == ["q(X, Y) => p(X, Y)"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rules.txt", f"{LIVES}\nworks for(X => lives in(X, Y)"),
        ("rules.txt", f"{LIVES}\nwork(X, Y) => lives in(X, Y)"),
        (
            "rules.amie",
            "?b  employs  ?a   => ?a  works for  ?b\n?b  employs   => ?a  works for  ?b",
        ),
        (
            "rules.anyburl",
            "1\t1\t1\temploys(X,Y) <= works for(Y,X)\n1\t1\t1\temploys(X,Y) <= works",
        ),
        (
            "rules.jsonl",
            '\n{"head": "a", "body": []}',
        ),
        (
            "rules.jsonl",
            '\n{"head": "a", "body": [{"relation": "b", "inverse": true}], "decisions": [1]}',
        ),
        ("rules.jsonl", "\n[]"),
        ("rules.csv", f'rule,status\n"{LIVES}",maybe'),
    ],
)
def test_a_malformed_file_names_the_line_and_imports_nothing(graph, tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(llmkg.InputError, match="line 2"):
        graph.import_rules(path)
    assert not graph.review.items()


@quickly
@given(FACTS, st.data())
def test_sparql_gives_the_facts_that_apply_would_add(tmp_path_factory, facts, data):
    folder = tmp_path_factory.mktemp("sparql")
    facts = [[f"http://x/{name}" for name in fact] for fact in facts]
    graph = llmkg.open(write(folder / "graph.jsonl", facts))
    own = rules_over(sorted({r for _, r, _ in facts}), sorted({t for _, _, t in facts}))
    rules = data.draw(
        st.sets(own.filter(lambda rule: hasattr(rule, "body")), min_size=1, max_size=3)
    )
    graph.review.accept(*(i.id for i in graph.curator().add(dict.fromkeys(rules, BY_A_USER))))
    graph.export_rules(folder / "rules.rq")
    (store := ox.Store()).extend(ox.Quad(*map(ox.NamedNode, fact)) for fact in facts)
    found = {
        tuple(term.value for term in t) for t in store.query((folder / "rules.rq").read_text())
    }
    assert found == {(f.head.id, f.relation, f.tail.id) for f, _ in graph.apply_rules()}
