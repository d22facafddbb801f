import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.facts import Entity, Relation, Time, Value
from llmkg.graph.plan import Having, OfType, Start, Step
from llmkg.graph.protocol import Counts
from llmkg.graph.store import writing
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.snapshot import Snapshot
from llmkg.graph.store.writing import add, remove
from tests.graph import strategies
from tests.graph.building import Edge, all_edges, batch, edge_of, ids, path
from tests.graph.reference import Reference

FACT = ("Ana", "leads", "Orla")
CROWD = batch(*((f"p{number}", "knows", f"p{number + 1}") for number in range(2000)))


def test_repeating_a_load_changes_nothing(tmp_path):
    rows = [{"id": "Ana", "label": "Ana B", "types": ["P", "Q"]}, {"id": "Ana", "label": "Annie"}]
    load = [batch(FACT, FACT, entities=rows, relations=[{"id": "leads", "label": "heads"}])]
    assert add(tmp_path, load) == 1
    state = EmbeddedGraph(tmp_path).state
    assert add(tmp_path, load) == 0
    assert EmbeddedGraph(tmp_path).state == state
    assert EmbeddedGraph(tmp_path).nodes(["Ana"]) == [
        Entity("Ana", "Ana B", ("Annie",), ("P", "Q"))
    ]


def test_time_and_qualifiers_tell_facts_apart_but_confidence_and_source_do_not(tmp_path):
    first = Edge(*FACT, confidence=0.5, source="a")
    others = [Edge(*FACT, Time("2015", "2015")), Edge(*FACT, qualifiers=(("as", Value("CEO")),))]
    assert add(tmp_path, [batch(first, Edge(*FACT, confidence=0.7), *others)]) == 3
    assert add(tmp_path, [batch(Edge(*FACT, source="b"), *others)]) == 0
    assert set(all_edges(EmbeddedGraph(tmp_path))) == {first, *others}
    assert remove(tmp_path, [FACT, FACT]) == {FACT: 3}


@pytest.mark.parametrize("ballast", [batch(), CROWD], ids=["merged", "apart"])
def test_a_later_load_adds_to_descriptions(tmp_path, ballast):
    first = {"id": "Ana", "label": "Anna", "aliases": ["Z"], "types": ["P"], "image": "a.png"}
    add(tmp_path, [ballast, batch(FACT, entities=[first])])
    state = EmbeddedGraph(tmp_path).state
    later = {"id": "Ana", "label": "Ana B", "aliases": ["A"], "types": ["Q"]}
    assert add(tmp_path, [batch(entities=[later], relations=[{"id": "leads", "label": "x"}])]) == 0
    graph = EmbeddedGraph(tmp_path)
    assert graph.state != state
    assert graph.nodes(["Ana"]) == [Entity("Ana", "Ana B", ("Z", "A"), ("P", "Q"), "", "a.png")]
    assert ids(graph, OfType("P")) == ids(graph, OfType("Q")) == ["Ana"]
    assert Relation("leads", "x", "", 1) in graph.relations()


def test_a_node_goes_with_its_last_fact_unless_it_is_described(tmp_path):
    add(tmp_path, [batch(FACT, entities=[{"id": "Ana"}])])
    number = Snapshot.open(tmp_path).nodes.find("Orla")
    assert remove(tmp_path, [FACT]) == {FACT: 1}
    graph = EmbeddedGraph(tmp_path)
    assert (graph.counts(), graph.names()["key"].to_list()) == (Counts(1, 0, 0), ["Ana"])
    assert remove(tmp_path, [FACT, ("x", "y", Value("z"))]) == remove(tmp_path, []) == {}
    assert EmbeddedGraph(tmp_path).state == graph.state

    add(tmp_path, [batch(("A", "before", "B"), FACT)])
    assert Snapshot.open(tmp_path).find(["Orla"]).tolist() == [number]


def test_replace_swaps_the_content_and_spares_the_workspace(tmp_path):
    add(tmp_path, [batch(FACT)])
    (tmp_path / "notes.txt").write_text("mine")
    assert add(tmp_path, [batch(("x", "r", "y"))], replace=True) == 1
    assert all_edges(EmbeddedGraph(tmp_path)) == [Edge("x", "r", "y")]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_equal_loads_give_equal_states(tmp_path):
    for name in "ab":
        add(tmp_path / name, [CROWD, batch(FACT, entities=[{"id": "Ana", "types": ["P"]}])])
    assert EmbeddedGraph(tmp_path / "a").state == EmbeddedGraph(tmp_path / "b").state


def test_only_a_store_or_an_empty_folder_is_written_to(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    for folder in (tmp_path, notes):
        with pytest.raises(InputError, match="not a store"):
            add(folder, [batch(FACT)])
        with pytest.raises(InputError, match="not a store"):
            remove(folder, [FACT])
        with pytest.raises(InputError, match="not a store"):
            EmbeddedGraph(folder)
    assert list(tmp_path.iterdir()) == [notes]


@pytest.mark.parametrize(
    "bad",
    [
        batch(("\0x", "r", "y")),
        Batch(pl.DataFrame({"head": ["x"], "tail": ["y"]})),
        batch(entities=[{"label": "x"}]),
    ],
)
def test_a_batch_that_cannot_be_stored_is_refused(tmp_path, bad):
    with pytest.raises(InputError):
        add(tmp_path / "store", [bad])
    assert not (tmp_path / "store").exists()


def test_small_changes_leave_the_large_segment_alone_and_few_others(tmp_path):
    add(tmp_path, [CROWD])
    large = Snapshot.open(tmp_path).segments[0].name
    for number in range(40):
        add(tmp_path, [batch(("hub", "has", f"p{number}"))])
    remove(tmp_path, [("p0", "knows", "p1")])
    segments = Snapshot.open(tmp_path).segments
    assert segments[0].name == large
    assert len(segments) <= 4
    assert len(list(tmp_path.rglob("*.arrays"))) == len(segments) + 1
    assert len(ids(EmbeddedGraph(tmp_path), path("hub", "has", "knows"))) == 39


changes = st.tuples(st.booleans(), st.lists(strategies.edges, min_size=1, max_size=8))


@pytest.mark.parametrize("growth", [0, 1, writing.GROWTH], ids="growth {}".format)
@strategies.seeded(12)
@given(st.lists(changes, min_size=3, max_size=6))
def test_any_history_of_changes_gives_the_graph_it_should(
    tmp_path_factory, monkeypatch, growth, history
):
    monkeypatch.setattr(writing, "GROWTH", growth)  # At 0, segments are never merged.
    folder, held = tmp_path_factory.mktemp("store"), {}
    for removing, edges in history:
        before = len(held)
        if removing and held:
            triples = [key[:3] for key in list(held)[:: len(edges)]] + [edges[0][:3]]
            held = {key: edge for key, edge in held.items() if key[:3] not in triples}
            assert remove(folder, triples).total() == before - len(held)
        else:
            held = {edge[:5]: edge for edge in reversed(edges)} | held
            assert add(folder, [batch(*edges)]) == len(held) - before

        graph, reference = EmbeddedGraph(folder), Reference(list(held.values()), {})
        terms = [*strategies.IDS, *strategies.VALUES]
        present = reference.run(Start(tuple(terms)))
        entities = sum(isinstance(term, str) for term in present)
        assert graph.counts() == Counts(entities, len({key[1] for key in held}), len(held))
        assert set(all_edges(graph)) == set(held.values())
        assert [bool(node) for node in graph.nodes(terms)] == [term in present for term in terms]
        starts = list(map(path, terms))
        assert graph.next_steps(starts) == list(map(reference.steps, starts))
        backwards = graph.evidence(path(Having(Step("r", True)), "~r"), 100).facts
        assert set(map(edge_of, backwards)) == {e for e in held.values() if e.relation == "r"}


def test_types_are_counted_once_across_loads(tmp_path):
    add(tmp_path, [batch(entities=[{"id": f"p{n}", "types": ["Person"]} for n in range(500)])])
    add(tmp_path, [batch(entities=[{"id": id, "types": ["Person", "Cook"]} for id in ("p1", "x")])])
    assert EmbeddedGraph(tmp_path).types() == {"Cook": 2, "Person": 501}


def test_a_relation_is_read_once_for_all_its_queries(tmp_path, monkeypatch):
    add(tmp_path, [batch(("Ana", "age", Value("30", "integer")))])
    graph, asked = EmbeddedGraph(tmp_path), []
    sample = graph.sample
    monkeypatch.setattr(graph, "sample", lambda *given: asked.append(given) or sample(*given))
    assert graph.cypher(path("Ana", "age")) == graph.cypher(path("Ana", "age"))
    assert len(asked) == 1
