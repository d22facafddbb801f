import pytest

from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.writing import add


@pytest.fixture(scope="session", params=["embedded"])
def graph_of(request, tmp_path_factory):
    """Turn batches into a `Graph`. Each implementation is a parameter, and passes every test."""

    def embedded(*batches):
        folder = tmp_path_factory.mktemp("store")
        add(folder, batches)
        return EmbeddedGraph(folder)

    return {"embedded": embedded}[request.param]
