import gzip
from types import SimpleNamespace

import pytest

from llmkg.graph.readers.files import read_files
from llmkg.graph.readers.options import ReadOptions


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def write(name, content):
        data = content.encode() if isinstance(content, str) else content
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return folder / name

    return write


@pytest.fixture(scope="module")
def read():
    """Read files into plain values, leaving out whatever is null or empty."""

    def filled(row):
        return {key: value for key, value in row.items() if value not in (None, [])}

    def read(*paths, entities=None, relations=None, **options):
        batches = list(read_files(paths, ReadOptions(**options), entities, relations))
        rows = {
            part: [filled(row) for batch in batches for row in getattr(batch, part).to_dicts()]
            for part in ("facts", "entities", "relations")
        }
        return SimpleNamespace(
            facts=rows["facts"],
            triples=[(f["head"], f["relation"], f["tail"]) for f in rows["facts"]],
            typed={(f["head"], f["relation"], f["tail"], f.get("datatype")) for f in rows["facts"]},
            entities={row.pop("id"): row for row in rows["entities"]},
            relations={row.pop("id"): row for row in rows["relations"]},
        )

    return read
