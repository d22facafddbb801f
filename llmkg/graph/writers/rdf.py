"""A graph as RDF. Descriptions are held in memory, and facts are streamed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import IO

import polars as pl
import pyoxigraph as ox

from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.readers.rdf import DESCRIBING, implied_descriptions
from llmkg.graph.readers.rdf_exported import EXPORT, ROLES, WRAPPED, role_iri
from llmkg.graph.readers.values import XSD
from llmkg.graph.writers.rdf_fitting import fitted
from llmkg.graph.writers.rdf_terms import RDF, iri, literal, node, xml_element

_Term = ox.NamedNode | ox.BlankNode | ox.Literal
_PREFIXES = {
    "id": WRAPPED,
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": XSD,
}


def write_rdf(
    batches: Callable[[], Iterable[Batch]], file: IO[bytes], format_name: str, lossy: bool
) -> dict[str, int]:
    """Write a graph, and count what was left out of it."""
    syntax = ox.RdfFormat.from_extension(format_name)
    assert syntax
    lost: Counter[str] = Counter()
    described, relations = _survey(fitted(b, syntax, lost) for b in chain([Batch()], batches()))
    if (lost := +lost) and not lossy:
        listed = ", ".join(f"{name} ({count:,})" for name, count in lost.items())
        others = ".trig or .nq" if lost.keys() == {"sources"} else ".jsonl, .parquet, .csv or .tsv"
        raise InputError(
            f"{syntax} cannot hold this graph's {listed}. "
            f"Export to {others}, or pass --lossy to write the rest."
        )
    xml = syntax == ox.RdfFormat.RDF_XML
    facts = (_facts(fitted(batch, syntax, Counter()).facts, xml) for batch in batches())
    quads = chain(_descriptions(described, relations, xml), chain.from_iterable(facts))
    ox.serialize(
        quads, file, syntax, prefixes=_PREFIXES if format_name in ("ttl", "trig") else None
    )
    return dict(lost)


def _survey(batches: Iterable[Batch]) -> tuple[Batch, set[str]]:
    """Gather the descriptions with the facts that may imply them, and the relations in use."""
    parts, relations = [], set[str]()
    for batch in batches:
        parts.append((batch.facts.filter(DESCRIBING), batch.entities, batch.relations))
        relations.update(batch.facts["relation"].unique())
    return Batch(*map(pl.concat, zip(*parts, strict=True))), relations


def _facts(facts: pl.DataFrame, xml: bool) -> Iterator[ox.Quad]:
    predicate = cache(xml_element if xml else iri)
    rows = facts.select("head", "relation", "tail", "datatype", "language", "source")
    for head, relation, tail, datatype, language, source in rows.iter_rows():
        term: _Term
        if datatype is None:
            term = xml_element(tail) if xml and relation == f"{RDF}type" else node(tail)
        else:
            term = literal(tail, datatype, language)
        yield ox.Quad(node(head), predicate(relation), term, node(source) if source else None)


def _descriptions(described: Batch, relations: set[str], xml: bool) -> Iterator[ox.Quad]:
    """Declare and use a property for each role, unless the facts say it all, as RDF's own do."""
    said = _statements(described)
    if said.sort(pl.all()).equals(
        _statements(implied_descriptions(described.facts, relations)).sort(pl.all())
    ):
        return
    terms: dict[str, Callable[[str], _Term]] = {"types": xml_element if xml else node, "image": iri}
    for (part, column), usual in ROLES.items():
        role = role_iri(part, column)
        rows = said.filter(role=role).select("id", "text")
        if rows.is_empty() and (part, column) != ("entities", "label"):
            continue  # One declaration is needed in any case, to stop the facts from describing.
        predicate = ox.NamedNode(role if usual in relations else usual)
        yield ox.Quad(ox.NamedNode(EXPORT), ox.NamedNode(role), predicate)
        term = terms.get(column, ox.Literal)
        yield from (ox.Quad(node(id), predicate, term(text)) for id, text in rows.iter_rows())


def _statements(described: Batch) -> pl.DataFrame:
    """List an `id`, a `role` and a `text` for each thing that a description says."""
    found = []
    for part, column in ROLES:
        if column != "id":
            rows = getattr(described, part).select("id", text=column)
            rows = rows.explode("text") if rows["text"].dtype == pl.List else rows
            found.append(rows.with_columns(role=pl.lit(role_iri(part, column))))
    said = pl.concat(found).filter(pl.col("text") != "")
    told = said.filter(pl.col("role").str.starts_with(role_iri("entities", "")))
    bare = described.entities.select("id").join(told, "id", "anti", maintain_order="left")
    bare = bare.with_columns(text=pl.lit(""), role=pl.lit(role_iri("entities", "id")))
    return pl.concat([said, bare]).unique(maintain_order=True)
