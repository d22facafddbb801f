"""`Graph.batches` gives back all that went in."""

from hypothesis import given

from llmkg.graph.facts import OPEN, Time, Value
from llmkg.graph.store import batches
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.writing import add, remove
from tests.graph import strategies
from tests.graph.building import Edge, all_edges, batch

EDGES = [
    Edge("007", "r", "NA"),
    Edge("007", "r", "NA", Time("2014", OPEN), (("by", "Bo"), ("n", Value("3", "integer")))),
    Edge("007", "r", Value("NA"), Time(None, "2015-03"), (), 0.25, "wiki"),
    Edge("é\t😀", "s", Value("Wien", language="de")),
    Edge("é\t😀", "s", Value("")),
]
ENTITIES = [
    {"id": "007", "label": "Bond", "aliases": ["James", "J"], "types": ["spy"], "image": "j.png"},
    {"id": "alone", "description": "Has no facts."},
    {"id": "bare"},
]


def content(graph, ids):
    return set(all_edges(graph)), graph.nodes(ids), graph.relations(), graph.counts()


def test_a_copy_has_every_part_of_the_model(graph_of):
    relations = [{"id": "r", "label": "knows", "description": "Has met."}]
    graph = graph_of(batch(*EDGES, entities=ENTITIES, relations=relations))
    ids = [row["id"] for row in ENTITIES]
    expected, streamed = content(graph, ids), list(graph.batches())
    assert expected[0] == set(EDGES)
    assert content(graph_of(*streamed), ids) == expected


@strategies.seeded(15)
@given(strategies.graphs, strategies.entities)
def test_a_copy_of_a_random_graph_is_the_same(graph_of, edges, entities):
    graph, ids = graph_of(batch(*edges, entities=entities)), [*strategies.IDS, "alone"]
    expected, streamed = content(graph, ids), list(graph.batches())
    assert content(graph_of(*streamed), ids) == expected


def test_an_empty_graph_streams_nothing(graph_of):
    assert not any(len(b.facts) or len(b.entities) for b in graph_of(batch()).batches())


def test_a_changed_store_streams_its_present_content_in_bounded_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 70)
    filler = [(f"n{number}", "r", "hub") for number in range(2000)]
    add(tmp_path / "kg", [batch(*filler, entities=[{"id": "007", "label": "Old"}])])
    add(tmp_path / "kg", [batch(*EDGES, entities=ENTITIES)])
    remove(tmp_path / "kg", [*filler[:150], ("007", "r", Value("NA"))])
    graph = EmbeddedGraph(tmp_path / "kg")
    streamed = list(graph.batches())
    assert max(len(part.facts) for part in streamed) == 70
    assert sum(len(part.facts) for part in streamed) == graph.counts().facts == 1854
    add(tmp_path / "copy", streamed)
    ids = ["007", "n0", "n150", "bare"]
    assert content(EmbeddedGraph(tmp_path / "copy"), ids) == content(graph, ids)
