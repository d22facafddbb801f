from types import SimpleNamespace

import pytest

from llmkg.graph.readers.files import read_files
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.writing import add
from tests.graph.building import all_edges


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Make a store from batches, and give its `batches` and all of its `content`."""

    def stored(batches):
        folder = tmp_path_factory.mktemp("store")
        add(folder, batches)
        graph = EmbeddedGraph(folder)
        ids = graph.names().filter(role="label")["key"].sort().to_list()
        edges = set(all_edges(graph))
        content = edges, graph.nodes(ids), graph.relations(), graph.counts()
        return SimpleNamespace(batches=graph.batches, edges=edges, content=content)

    return stored


@pytest.fixture(scope="module")
def loaded(stored):
    def loaded(path, entities=None, relations=None, **options):
        return stored(read_files([path], ReadOptions(**options), entities, relations))

    return loaded
