import polars as pl
import pytest

from llmkg.graph.batch import Batch
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.writing import add

RELATIONS = ["directed_by", "written_by", "has_tag", "in_language", "works_for", "climate"]


@pytest.fixture(scope="session")
def make_graph(tmp_path_factory):
    """Store a graph of names. A name is a label, or an (id, label, *aliases) tuple."""

    def make(names, values=()):
        rows = [(name, name) if isinstance(name, str) else name for name in names]
        entities = [
            {"id": id, "label": label, "aliases": aliases, "types": ["Project"]}
            for id, label, *aliases in rows
        ]
        hub = rows[0][0]
        facts = [(hub, relation, hub, None) for relation in RELATIONS]
        facts += [(id, "has_tag", hub, None) for id, *_ in rows]
        facts += [(hub, "has_tag", value.text, value.datatype) for value in values]
        columns = dict.fromkeys(["head", "relation", "tail", "datatype"], pl.String)
        batch = Batch(
            pl.DataFrame(facts, columns, orient="row"),
            pl.DataFrame(entities, schema_overrides={"aliases": pl.List(pl.String)}),
        )
        folder = tmp_path_factory.mktemp("graph") / "store"
        add(folder, [batch])
        return EmbeddedGraph(folder)

    return make
