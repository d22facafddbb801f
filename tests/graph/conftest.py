import pytest

from llmkg.graph.neo4j import writing
from llmkg.graph.neo4j.database import Database
from llmkg.graph.neo4j.graph import Neo4jGraph
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.writing import add


class TakingTurns:
    """Neo4j Community has one database, so a graph is loaded again if another came between."""

    def __init__(self, server, database, batches, workspace):
        self._parts = server, database, batches, workspace

    def __getattr__(self, name):
        server, database, batches, workspace = self._parts
        if server.holds is not self:
            server.wipe(schema=server.holds is None)
            server.holds = self
            writing.add(database, batches)
            self._graph = Neo4jGraph(database, workspace)
        return getattr(self._graph, name)


@pytest.fixture(scope="session", params=["embedded", pytest.param("neo4j", marks=pytest.mark.live)])
def graph_of(request, tmp_path_factory):
    """Turn batches into a `Graph`. Each implementation is a parameter, and passes every test."""
    if request.param == "neo4j":
        server = request.getfixturevalue("neo4j_server")
        database = Database(server.url, timeout=120)
        return lambda *batches: TakingTurns(server, database, batches, tmp_path_factory.mktemp("w"))

    def embedded(*batches):
        folder = tmp_path_factory.mktemp("store")
        add(folder, batches)
        return EmbeddedGraph(folder)

    return embedded
