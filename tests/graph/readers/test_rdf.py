import pyoxigraph as ox
import pytest

from llmkg.errors import GraphFileError

PREFIXES = """@prefix : <e:> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . @prefix schema: <https://schema.org/> .
"""
CITY = (
    PREFIXES
    + """:c a :City ; rdfs:label "Wien"@de, "Vienna"@en ; schema:name "City of Vienna"@en ;
    rdfs:comment "A city" ; schema:image <e:c.png> ; <http://e.org/p> "007"^^xsd:integer, "x"^^:T .
<http://e.org/p> rdfs:label "code" .
"""
)
XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="e:">\n{}</rdf:RDF>'


@pytest.mark.parametrize("extension", ["ttl", "nt", "nq", "trig", "rdf", "jsonld"])
def test_every_triple_is_a_fact_and_some_describe(read, write, extension):
    quads = list(ox.parse(CITY, ox.RdfFormat.TURTLE))
    data = ox.serialize(quads, format=ox.RdfFormat.from_extension(extension))
    graph = read(write(f"g.{extension}.gz", b"\xef\xbb\xbf" + data))
    assert len(graph.facts) == len(quads)
    assert graph.entities["e:c"] == {
        "label": "Vienna",
        "aliases": ["City of Vienna", "Wien"],
        "types": ["e:City"],
        "description": "A city",
        "image": "e:c.png",
    }
    assert graph.relations == {"http://e.org/p": {"label": "code"}}
    assert {fact[2:] for fact in graph.typed} >= {("007", "integer"), ("x", "e:T")}
    assert {fact["tail"] for fact in graph.facts if fact.get("language") == "de"} == {"Wien"}


def test_the_preferred_language(read, write):
    assert read(write("g.ttl", CITY), language="de").entities["e:c"]["label"] == "Wien"


def test_a_relation_may_be_labelled_in_another_file(read, write):
    labels = write("labels.ttl", PREFIXES + ':p rdfs:label "knows" .')
    graph = read(labels, write("g.nt", "<e:a> <e:p> <e:b> ."))
    assert graph.relations == {"e:p": {"label": "knows"}}


def test_a_named_graph_is_the_source(read, write):
    assert read(write("g.nq", "<e:a> <e:p> <e:b> <e:g> .")).facts[0]["source"] == "e:g"


@pytest.mark.parametrize(
    ("extension", "template"),
    [
        ("ttl", "_:x <e:p> [ <e:p> ? ] ."),
        ("jsonld", '{"@id": "_:x", "e:p": {"e:p": ?}, "e:q": [{"e:r": 1}, {"e:r": 2}]}'),
        ("rdf", XML.format('<e:A rdf:nodeID="x"><e:p><e:A e:p="?"/></e:p></e:A>')),
    ],
)
def test_blank_nodes_are_stable_and_local(read, write, extension, template):
    def triples(name, number):
        return read(write(f"{name}.{extension}", template.replace("?", number))).triples

    first = triples("a", "1")
    assert first == triples("copy", "1")
    assert {head for head, _, _ in first}.isdisjoint(head for head, _, _ in triples("b", "2"))


def test_relative_iris(read, write):
    path = write("g.ttl", "<Ana> <#wrote> <> .")
    assert read(path).triples == [("Ana", "#wrote", ".")]
    assert read(path, base="e://x/y").triples == [("e://x/Ana", "e://x/y#wrote", "e://x/y")]


def test_xml_in_another_encoding_with_internal_entities(read, write):
    prolog = '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE r [<!ENTITY e "e:">]>'
    body = XML.format('<rdf:Description rdf:about="&e;a" e:name="José"/>')
    path = write("g.rdf", (prolog + body).encode("latin-1"))
    assert read(path, encoding="latin-1").triples == [("e:a", "e:name", "José")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.ttl", "<e:a> <e:p> 1 .\n<e:a> oops", "line 2: not valid Turtle"),
        ("g.nt", b'<e:a> <e:p> "a" .\n<e:a> <e:p> "\xe9" .', "line 2: .*--encoding"),
        ("g.ttl", "<e:a> <e:p> <<( <e:a> <e:p> 1 )>> .", "RDF 1.2"),
        ("g.rdf", XML.format("<e:A/>\n")[:-10], "line 3: not well-formed"),
        ("g.rdf", XML.format('<e:A rdf:about="a b"/>\n'), "line 2: not valid RDF/XML"),
        ("g.jsonld", '{"name": "Ana"}', "@context"),
        ("g.jsonld", '{\n"name": }', "line 2: not valid JSON"),
    ],
)
def test_errors(read, write, name, content, message):
    with pytest.raises(GraphFileError, match=f"{name}.*{message}"):
        read(write(name, content))
