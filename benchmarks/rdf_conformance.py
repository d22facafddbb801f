"""Run the W3C RDF 1.1 tests, and two real graphs, through llmkg's reader.

Usage: python benchmarks/rdf_conformance.py DATA_FOLDER

The folder holds w3c-rdf-tests/w3c-rdf-tests.tar.gz, nobel/nobel.ttl.gz and
starwars/starwars.ttl.gz.
"""

import argparse
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyoxigraph as ox

from llmkg.errors import GraphFileError
from llmkg.graph.readers.files import read_files
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.values import XSD

SUITES = ("rdf-turtle", "rdf-n-triples", "rdf-n-quads")
BASE = "https://w3c.github.io/rdf-tests/rdf/rdf11/"
TRIPLES = {"nobel": 26_552, "starwars": 4_602}
TESTS = """
PREFIX mf: <http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#>
SELECT ?kind ?action ?result
WHERE { ?test a ?kind ; mf:action ?action OPTIONAL { ?test mf:result ?result } }
"""


def node(key: str) -> ox.NamedNode | ox.BlankNode:
    return ox.BlankNode(key[2:]) if key.startswith("_:") else ox.NamedNode(key)


def our_quads(path: Path, base: str) -> Iterator[ox.Quad]:
    """Rebuild RDF from the facts that the reader yields."""
    for batch in read_files([path], ReadOptions(base=base)):
        for fact in batch.facts.iter_rows(named=True):
            text, datatype = fact["tail"], fact["datatype"]
            tail: ox.NamedNode | ox.BlankNode | ox.Literal
            if fact["language"]:
                tail = ox.Literal(text, language=fact["language"])
            elif datatype:
                iri = datatype if ":" in datatype else XSD + datatype
                tail = ox.Literal(text, datatype=ox.NamedNode(iri))
            else:
                tail = node(text)
            yield ox.Quad(node(fact["head"]), ox.NamedNode(fact["relation"]), tail)


def canonical(quads: Iterable[ox.Quad]) -> set[ox.Quad]:
    """Name blank nodes by their place in the graph, so that isomorphic graphs are equal."""
    dataset = ox.Dataset(quads)
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)


def passes(kind: str, action: Path, result: Path | None, base: str) -> bool:
    try:
        quads = list(our_quads(action, base + action.name))
    except GraphFileError:
        return "Negative" in kind
    if result:
        return canonical(quads) == canonical(ox.parse(path=result))
    return "Negative" not in kind


def run_suite(folder: Path) -> bool:
    base = f"{BASE}{folder.name}/"
    manifest = ox.Store()
    manifest.load(path=folder / "manifest.ttl", base_iri=base)
    tests = manifest.query(TESTS)
    assert isinstance(tests, ox.QuerySolutions)
    outcomes: Counter[bool] = Counter()
    for kind, action, result in tests:
        path = folder / action.value.removeprefix(base)
        if not path.is_file():  # A missing file would pass as a negative test.
            raise FileNotFoundError(path)
        expected = folder / result.value.removeprefix(base) if result else None
        outcomes[passed := passes(kind.value, path, expected, base)] += 1
        if not passed:
            print(f"  failed: {path.name}")
    print(f"{folder.name}: {outcomes[True]} of {outcomes.total()} pass")
    return not outcomes[False]


def load_graph(data: Path, name: str) -> bool:
    found = len(set(our_quads(data / name / f"{name}.ttl.gz", "http://example.org/")))
    print(f"{name}: {found:,} distinct triples of {TRIPLES[name]:,}")
    return found == TRIPLES[name]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(data / "w3c-rdf-tests" / "w3c-rdf-tests.tar.gz") as archive:
            archive.extractall(scratch, filter="data")
        outcomes = [run_suite(Path(scratch, "rdf11", suite)) for suite in SUITES]
    outcomes += [load_graph(data, name) for name in TRIPLES]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    raise SystemExit(main())
