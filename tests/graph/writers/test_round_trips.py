"""Loading an exported file gives the graph again, whatever its names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmkg.graph.facts import OPEN, Time, Value
from llmkg.graph.writers.files import write_file
from tests.graph.building import Edge, batch
from tests.graph.strategies import seeded

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
TABLES = ["tsv", "csv", "jsonl", "parquet"]
SYNTAXES = ["ttl", "nt", "nq", "trig", "rdf", "jsonld"]
NAMES = [
    *("NA", "null", "007", "7", "-5", "1,72", "true", "2024-03-01", "01/02/2024", "Total", "😀"),
    *("=1+1", "+49 30", "-x", "@me", "'=1", "''", "'", "'Til", "'a\\n", "a\\", "\uff1d1", "x^2"),
    *(
        "a\tb",
        "a\nb",
        "a\r\nb",
        '"Big',
        '"a ""b"""',
        "a;b|c",
        " padded ",
        " ",
        "\ufeffa",
        "a\u2028",
    ),
    *("head", "relation", "tail", "id", "llmkg_kind", "sep=;", '["a"]', "<a>&amp;", "50%25", "."),
    *("http://e.org/a", "http://e.org/1", "http://e.org/a/../b", "http://e.org/a b", "Person:1"),
    *("_:b0-0123456789ab", "_:x", "urn:llmkg:id:a", "urn:llmkg:export", "llmkg://file/a", "id:a"),
    *(f"{RDF}type", f"{RDF}li", f"{RDFS}label", f"{RDFS}comment", "urn:llmkg:entities.label"),
]
DATATYPES = ["string", "integer", "date", "gYear", "e:T", "xsd:int", "my type", f"{RDF}langString"]
TIMES = [Time("2015", "2015"), Time("-0044-03-15", OPEN), Time(None, "2024-03-31T09:00+01:00")]


def graphs(extension):
    """Draw graphs with all that a format holds."""
    table, letters = extension in TABLES, "a7é=' ,;\t\n\r\"\\%#" + "\0\x1b" * (extension != "rdf")
    texts = st.sampled_from(NAMES) | st.text(letters, min_size=1, max_size=4)
    ids = texts.filter(lambda text: not text.startswith("\0"))
    typed = st.builds(Value, texts | st.just(""), st.sampled_from(DATATYPES))
    languages = st.sampled_from(["de", "en", "en-gb", *["en-US", "no tag"] * table])
    tails = ids | typed | st.builds(Value, texts, st.just("string"), languages)
    details = {name: st.just(blank) for name, blank in Edge._field_defaults.items()}
    if table:
        qualifiers = st.lists(st.tuples(texts, ids | typed), max_size=3, unique=True)
        details["time"] = st.sampled_from([None, *TIMES])
        details["qualifiers"] = qualifiers.map(lambda pairs: tuple(sorted(pairs, key=_spelling)))
        details["confidence"] = st.none() | st.floats(0, 1)
    if table or extension in ("nq", "trig", "jsonld"):
        details["source"] = st.just("") | texts
    words = {"label": texts, "description": texts}
    lists = dict.fromkeys(("aliases", "types"), st.lists(texts, max_size=3))
    edges = st.lists(st.builds(Edge, ids, ids, tails, **details), max_size=8)
    entities = st.fixed_dictionaries({"id": ids}, optional=words | lists | {"image": texts})

    @st.composite
    def graph(draw):
        drawn = draw(edges)
        relations = [
            draw(st.fixed_dictionaries({"id": st.just(edge.relation)}, optional=words))
            for edge in drawn[:2]
        ]
        return batch(*drawn, entities=draw(st.lists(entities, max_size=4)), relations=relations)

    return graph()


def _spelling(pair):
    name, term = pair
    return (name, term.text, term.datatype) if isinstance(term, Value) else (name, term, "")


@pytest.fixture(scope="module")
def check(stored, loaded, tmp_path_factory):
    def check(content, name):
        graph, path = stored([content]), tmp_path_factory.mktemp("export") / name
        assert write_file(graph.batches, path) == {}
        assert loaded(path).content == graph.content

    return check


@pytest.mark.parametrize("extension", TABLES + SYNTAXES)
@seeded(25)
@given(st.data())
def test_a_random_graph(check, extension, data):
    check(data.draw(graphs(extension)), f"g.{extension}")


@pytest.mark.parametrize("extension", TABLES + SYNTAXES)
def test_every_hostile_name_in_every_place(check, extension):
    edges = [(name, name, tail) for name in NAMES for tail in (name, Value(name))]
    edges += [(name, f"{RDF}type", name) for name in NAMES]
    relations = [{"id": name, "label": name, "description": name} for name in NAMES]
    entities = [
        row | {"aliases": NAMES[place + 1 :][:2], "types": [row["id"]], "image": row["id"]}
        for place, row in enumerate(relations)
    ]
    check(batch(*edges, entities=entities, relations=relations), f"g.{extension}.gz")


@pytest.mark.parametrize("extension", TABLES)
@seeded(15)
@given(st.lists(st.tuples(*[st.sampled_from(NAMES)] * 3), min_size=1, max_size=2))
def test_mere_triples(check, extension, triples):
    check(batch(*triples), f"g.{extension}")


@pytest.mark.parametrize("extension", TABLES + SYNTAXES)
@pytest.mark.parametrize(
    "content",
    [
        batch(),
        batch(("head", "relation", "tail")),
        batch(entities=[{"id": "bare"}]),
        batch(("e:a", f"{RDFS}label", Value("A fact, and not its label"))),
    ],
)
def test_a_graph_that_is_easily_misread(check, extension, content):
    check(content, f"g.{extension}")
