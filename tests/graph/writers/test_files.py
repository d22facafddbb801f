"""What exported files look like to other tools, and what a failure leaves."""

import csv
import gzip
import json
from xml.etree import ElementTree

import polars as pl
import pyoxigraph as ox
import pytest

from llmkg.errors import GraphFileError, InputError, LlmkgError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import Time, Value
from llmkg.graph.writers.files import write_file
from tests.graph.building import Edge, batch

RDFS = "http://www.w3.org/2000/01/rdf-schema#"
BORN = Edge("p1", "born", Value("1980-03-14", "date"))
LEADS = Edge("p1", "leads", "Orla Ltd", Time("2020", ".."), (("as", Value("CEO")),), 0.5, "wiki")
PEOPLE = batch(
    BORN,
    LEADS,
    entities=[{"id": "p1", "label": "Ana", "aliases": ["A;a"], "types": ["Person"]}],
    relations=[{"id": "leads", "label": "is head of"}],
)


@pytest.fixture
def export(tmp_path):
    def export(name, *batches, **options):
        write_file(lambda: batches, tmp_path / name, **options)
        return tmp_path / name

    return export


def test_mere_triples_are_a_plain_edge_list(export):
    triples = batch(("'Til Dawn", "by", 'Ana "Bo" Lind'), ("007", "minus", "-5"))
    expected = 'head\trelation\ttail\n\'Til Dawn\tby\tAna "Bo" Lind\n007\tminus\t-5\n'
    assert export("g.tsv", triples).read_text() == expected
    assert gzip.decompress(export("g.tsv.gz", triples).read_bytes()).decode() == expected
    assert export("g.out", triples, format="tsv").read_text() == expected


def test_json_lines_have_only_the_fields_in_use(export):
    lines = list(map(json.loads, export("g.jsonl", PEOPLE).read_text().splitlines()))
    assert lines[1]["qualifiers"] == [["as", "CEO", "string"]]
    assert lines[1]["confidence"] == 0.5
    assert lines[3] == {"id": "leads", "label": "is head of", "llmkg_kind": "relation"}


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet", "ttl"])
def test_batches_may_differ_in_their_columns(export, stored, loaded, extension):
    batches = [
        Batch(pl.DataFrame({"head": ["a"], "relation": ["r"], "tail": ["b"], "datatype": [None]})),
        Batch(entities=pl.DataFrame({"id": ["a"], "label": ["Ana"]})),
        batch(BORN),
    ]
    assert loaded(export(f"g.{extension}", *batches)).content == stored(batches).content


@pytest.mark.parametrize(("name", "delimiter"), [("g.csv", ","), ("g.tsv", "\t")])
def test_no_cell_is_a_formula_to_a_spreadsheet(export, name, delimiter):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", '"=1"']
    edges = [Edge(text, text, Value(text), source=text) for text in formulas]
    path = export(name, batch(*edges, entities=[{"id": "=a", "label": "=b"}]))
    with path.open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_a_persons_own_apostrophes_stay(loaded, tmp_path):
    (tmp_path / "g.csv").write_text("head,relation,tail\n'=1,'a\\n,=2\n")
    assert loaded(tmp_path / "g.csv").edges == {Edge("'=1", "'a\\n", "=2")}


@pytest.mark.parametrize("extension", ["tsv", "parquet", "nq"])
def test_descriptions_may_go_in_files_of_their_own(export, stored, loaded, tmp_path, extension):
    graph = Batch(batch(("p1", "leads", "Orla")).facts, PEOPLE.entities, PEOPLE.relations)
    sides = {"entities": tmp_path / "e.csv", "relations": tmp_path / "r.jsonl"}
    path = export(f"g.{extension}", graph, **sides)
    assert loaded(path).content == stored([Batch(graph.facts)]).content
    assert loaded(path, **sides).content == stored([graph]).content


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1980-03-14", "3/14/1980", "line 2: .*declared type, date"),
        ("2020", "soon", "line 3: .*not an ISO date"),
        ("0.5", "50", "line 3: .*from 0 to 1"),
        ("Orla Ltd", "", "line 3: column 'tail' is empty"),
        (',"string"', "", r"line 3: .*\[name, text, datatype\]"),
        ('["A;a"]', "A;a", "line 4: 'A;a' in column 'aliases'"),
        ("Ana", "'A\\q", "line 4: .*escapes of a JSON string"),
        ("\tentity", "\tthing", "line 4: 'thing' in column 'llmkg_kind'"),
        ("\tentity", "\trelation", "line 4: column 'aliases' does not belong"),
        ("source", "notes", "line 3: 'wiki' in column 'notes'"),
    ],
)
def test_a_slip_in_an_edited_export_is_refused(export, loaded, old, new, message):
    path = export("g.tsv", PEOPLE)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(GraphFileError, match=message):
        loaded(path)


def test_an_export_saved_by_a_spreadsheet_reads_with_the_options(export, stored, loaded):
    path = export("g.csv", PEOPLE)
    rows = list(csv.reader(path.read_text().replace("1980-03-14", "14.03.1980").splitlines()))
    rows[0] = [name.upper() for name in rows[0]]
    rows[1][-1] = " Fact"
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows(
            [[c.replace("0.5", "0,5") for c in r] for r in rows]
        )
    assert loaded(path, dates="DD.MM.YYYY").content == stored([PEOPLE]).content


def test_a_fact_may_be_appended_to_an_export(export, loaded):
    path = export("g.jsonl", PEOPLE)
    path.write_text(path.read_text() + '{"head": "Bo", "relation": "knows", "tail": "p1"}\n')
    assert loaded(path).edges == {BORN, LEADS, Edge("Bo", "knows", "p1")}


def test_rdf_that_was_loaded_is_exported_with_nothing_added(loaded, tmp_path):
    source = f"""<e:c> a <e:City> ; <{RDFS}label> "Wien"@de, "Vienna"@en ; <e:p> [ <e:p> 007 ] .
    <e:p> <{RDFS}label> "part" ; <{RDFS}comment> "Has it." ."""
    (tmp_path / "in.ttl").write_text(source)
    graph = loaded(tmp_path / "in.ttl")
    write_file(graph.batches, tmp_path / "out.nt")
    before, after = (ox.Dataset(ox.parse(path=tmp_path / name)) for name in ("in.ttl", "out.nt"))
    for dataset in (before, after):
        dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    assert before == after
    assert loaded(tmp_path / "out.nt").content == graph.content


def test_other_rdf_tools_see_the_usual_properties(export):
    path = export("g.nt", Batch(batch(BORN).facts, PEOPLE.entities))
    assert f'<urn:llmkg:id:p1> <{RDFS}label> "Ana" .' in path.read_text().splitlines()


def test_rdf_xml_is_well_formed_with_any_relation(export):
    relations = ["2015", "東京", "a b", "http://e.org/1", "😀"]
    root = ElementTree.parse(export("g.rdf", batch(*(("a", r, "b") for r in relations)))).getroot()
    assert len(root[0]) == len(relations)


@pytest.mark.parametrize(
    ("name", "edge", "lost", "kept"),
    [
        ("g.ttl", LEADS, ["times", "confidences", "qualifiers", "sources"], Edge(*LEADS[:3])),
        ("g.nq", LEADS, ["times", "confidences", "qualifiers"], Edge(*LEADS[:3], source="wiki")),
        (
            "g.nt",
            ("a", "r", Value("x", language="en-US")),
            ["language tags"],
            Edge("a", "r", Value("x", language="en-us")),
        ),
        (
            "g.nt",
            ("a", "r", Value("7", "integer", "en")),
            ["language tags"],
            Edge("a", "r", Value("7", "integer")),
        ),
        (
            "g.rdf",
            ("a", "r", Value("\x1b")),
            ["texts with control characters"],
            Edge("a", "r", Value("\ufffd")),
        ),
    ],
)
def test_what_rdf_cannot_hold_is_refused_or_counted(loaded, tmp_path, name, edge, lost, kept):
    path = tmp_path / name
    with pytest.raises(InputError, match=".*".join([*lost, ".jsonl", "--lossy"])):
        write_file(lambda: [batch(edge)], path)
    assert not list(tmp_path.iterdir())
    assert write_file(lambda: [batch(edge)], path, lossy=True) == dict.fromkeys(lost, 1)
    assert loaded(path).edges == {kept}


@pytest.mark.parametrize("name", ["g.csv.gz", "g.jsonl", "g.parquet", "g.ttl"])
@pytest.mark.parametrize("failing_pass", [2, 4])
def test_a_failure_leaves_every_file_as_it_was(tmp_path, name, failing_pass):
    passes = iter(range(1, 5))

    def batches():
        yield batch(BORN)
        if next(passes) == failing_pass:
            raise OSError(28, "No space left on device")

    (tmp_path / name).write_text("before")
    with pytest.raises(LlmkgError, match=r"Cannot write .*No space left"):
        write_file(batches, tmp_path / name, entities=tmp_path / "e.csv")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "before"}


def test_a_replaced_file_keeps_its_mode_and_its_links(export, tmp_path):
    (tmp_path / "g.csv").touch(mode=0o600)
    (tmp_path / "link.csv").symlink_to("g.csv")
    assert export("link.csv", PEOPLE).is_symlink()
    assert (tmp_path / "g.csv").stat().st_mode & 0o777 == 0o600
    assert "Ana" in (tmp_path / "g.csv").read_text()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("g.xlsx", {}, "Pass --format"),
        ("g.csv", {"format": "xlsx"}, "--format is one of"),
        (".", {}, "not a regular file"),
        ("g.csv", {"entities": "e.ttl"}, "--entities is a table"),
        ("g.csv", {"relations": "g.csv"}, "different files"),
    ],
)
def test_a_bad_destination_is_refused(export, tmp_path, monkeypatch, name, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        export(name, PEOPLE, **options)
