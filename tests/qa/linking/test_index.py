from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.writing import add
from llmkg.qa.linking.linker import Linker
from llmkg.qa.linking.mentions import Linking
from llmkg.qa.linking.text import WORD, fold, slips, words_of

quick = settings(derandomize=True, deadline=None, database=None)


def linked(graph, workspace, name="Orla Quennell"):
    return [mention.text for mention in Linker(graph, workspace).link(f"who is {name}?").mentions]


@pytest.fixture(scope="module")
def graph(make_graph):
    return make_graph(["Orla Quennell"])


def test_the_index_is_built_once(graph, tmp_path, monkeypatch):
    linked(graph, tmp_path)
    monkeypatch.delattr(EmbeddedGraph, "names")
    assert linked(graph, tmp_path) == ["Orla Quennell"]


def test_another_graph_replaces_the_index_without_disturbing_its_readers(
    graph, make_graph, tmp_path
):
    earlier = Linker(graph, tmp_path)
    before = earlier.link("who is Orla Quennell?")
    changed = make_graph(["Tilda Vorn"])
    assert linked(changed, tmp_path) == []
    assert linked(changed, tmp_path, "Tilda Vorn") == ["Tilda Vorn"]
    assert earlier.link("who is Orla Quennell?") == before


@pytest.mark.parametrize("size", [0, 10, 1000])
def test_a_cut_file_is_rebuilt(graph, tmp_path, size):
    linked(graph, tmp_path)
    (path,) = (tmp_path / "names").iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:size])
    assert linked(graph, tmp_path) == ["Orla Quennell"]
    assert path.read_bytes() == whole


def test_builders_may_race(graph, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: linked(graph, tmp_path), range(4)))
    assert results == [["Orla Quennell"]] * 4
    assert len(list((tmp_path / "names").iterdir())) == 1


def test_a_workspace_that_cannot_be_written_still_links(graph, tmp_path):
    (tmp_path / "names").write_text("in the way")
    assert linked(graph, tmp_path) == ["Orla Quennell"]


def test_an_empty_graph_knows_no_name(tmp_path):
    add(tmp_path / "store", [])
    linking = Linker(EmbeddedGraph(tmp_path / "store"), tmp_path).link("Capital of France?")
    assert linking == Linking(unknown=("France",))


@quick
@given(st.text("aZ09 "))
def test_plain_names_are_cut_as_questions_are(text):
    assert words_of(text) == [fold(word) for word in WORD.findall(text)]


@quick
@given(st.text("abc", max_size=4), st.text("abc", max_size=4))
def test_slips_are_the_words_at_distance_one(word, other):
    assert (other in slips(word, "abc")) == (OSA.distance(word, other) == 1)
