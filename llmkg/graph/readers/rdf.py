"""RDF files. Every triple is a fact, and some also describe their subject."""

import hashlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl
import pyoxigraph as ox

from llmkg.graph.batch import Batch
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.rdf_exported import (
    BLANK,
    EXPORT,
    OWN,
    WRAPPED,
    declared_descriptions,
    unwrapped,
)
from llmkg.graph.readers.rdf_syntax import LOCAL_BASE, parse_quads
from llmkg.graph.readers.text import file_error, read_blocks
from llmkg.graph.readers.values import XSD

_BATCH_ROWS = 100_000
_COLUMNS = dict.fromkeys(("head", "relation", "tail", "datatype", "language", "source"), pl.String)
_PREFIXES = {
    "rdf": ["http://www.w3.org/1999/02/22-rdf-syntax-ns#"],
    "rdfs": ["http://www.w3.org/2000/01/rdf-schema#"],
    "skos": ["http://www.w3.org/2004/02/skos/core#"],
    "foaf": ["http://xmlns.com/foaf/0.1/"],
    "schema": ["http://schema.org/", "https://schema.org/"],
    "dc": ["http://purl.org/dc/terms/", "http://purl.org/dc/elements/1.1/"],
    "dbo": ["http://dbpedia.org/ontology/"],
    "wdt": ["http://www.wikidata.org/prop/direct/"],
}
_PROPERTIES = {  # Best first.
    "label": "skos:prefLabel rdfs:label schema:name foaf:name dc:title dbo:name",
    "alias": "skos:altLabel skos:hiddenLabel schema:alternateName foaf:nick",
    "type": "rdf:type wdt:P31",
    "description": "schema:description dc:description skos:definition rdfs:comment dbo:abstract",
    "image": "schema:image foaf:depiction foaf:img dbo:thumbnail wdt:P18",
}
_ROLES = pl.DataFrame(
    [
        (namespace + name.split(":")[1], role, rank)
        for role, names in _PROPERTIES.items()
        for rank, name in enumerate(names.split())
        for namespace in _PREFIXES[name.split(":")[0]]
    ],
    ["relation", "role", "rank"],
    orient="row",
)
DESCRIBING = pl.col("relation").is_in(_ROLES["relation"].to_list())
_MAY_DESCRIBE = DESCRIBING | pl.col("relation").str.starts_with(OWN) & ~pl.col(
    "relation"
).str.starts_with(WRAPPED)


def read_rdf(formats: dict[Path, str], options: ReadOptions) -> Iterator[Batch]:
    """Yield the facts of some files, then the descriptions, since the best label may come last."""
    describing = []
    relations: set[str] = set()
    for path, name in formats.items():
        rows, held = _rows(path, name, options), []
        while chunk := list(islice(rows, _BATCH_ROWS)):
            triples = pl.DataFrame(chunk, _COLUMNS, orient="row")
            relations.update(
                unwrapped(triples.select(_as_written("relation").unique()).to_series())
            )
            held.append(
                triples.filter(_MAY_DESCRIBE)
            )  # Only the whole file says if they are facts.
            yield Batch(_with_ids(triples.remove(_MAY_DESCRIBE)))
        triples = pl.concat([pl.DataFrame(schema=_COLUMNS), *held])
        declared = triples.filter(head=EXPORT).select(relation="tail", role="relation")
        triples = triples.remove(head=EXPORT)
        facts = _with_ids(triples.join(declared, "relation", "anti", maintain_order="left"))
        yield Batch(facts)
        if declared.is_empty():
            describing.append(facts)
        else:
            descriptions = triples.join(declared, "relation", maintain_order="left")
            yield declared_descriptions(_with_ids(descriptions))
    if describing:
        yield implied_descriptions(pl.concat(describing), relations, options.language)


def implied_descriptions(
    facts: pl.DataFrame, relations: set[str], language: str | None = None
) -> Batch:
    """Describe the entities and relations that are subjects of `DESCRIBING` properties."""
    entities = _describe(facts.join(_ROLES, "relation"), (language or "en").lower())
    labelled = entities.filter(pl.col("id").is_in(relations))
    return Batch(entities=entities, relations=labelled.select("id", "label", "description"))


def _with_ids(triples: pl.DataFrame) -> pl.DataFrame:
    is_entity = pl.col("datatype").is_null()
    ids = triples.select(
        *map(_as_written, ("head", "relation", "source")),
        datatype=_as_written("datatype").str.strip_prefix(XSD),
        entity=pl.when(is_entity).then(_as_written("tail")),
    )
    triples = triples.with_columns(map(unwrapped, ids))
    return triples.with_columns(tail=pl.coalesce("entity", "tail")).drop("entity")


def _as_written(column: str) -> pl.Expr:
    """Make IRIs relative again where there was no base. The document itself, `<>`, is a dot."""
    return pl.col(column).str.strip_prefix(LOCAL_BASE).replace("", ".")


def _rows(path: Path, format_name: str, options: ReadOptions) -> Iterator[tuple[str | None, ...]]:
    if path.exists() and not path.is_file():
        raise file_error(path, None, "RDF is read twice, so it must be in a regular file.")
    # A blank node is named by its file's text and its place in it: local, yet the same each time.
    digest = hashlib.sha256()
    for _, block in read_blocks(path, options.encoding, allow_nul=True):
        digest.update(block.encode().translate(None, b" \t\n"))
    scope = digest.hexdigest()[:12]
    blanks: dict[str, int] = {}

    def key(node: object) -> str:
        if isinstance(node, ox.NamedNode):
            return node.value
        if isinstance(node, ox.BlankNode):
            if BLANK.fullmatch(node.value):
                return f"_:{node.value}"
            return f"_:b{blanks.setdefault(node.value, len(blanks))}-{scope}"
        raise file_error(path, None, f"the triple term <<( {node} )>> needs RDF 1.2. Use RDF 1.1.")

    for subject, predicate, tail, graph in parse_quads(path, format_name, options):
        head, relation = key(subject), key(predicate)
        source = None if isinstance(graph, ox.DefaultGraph) else key(graph)
        if not isinstance(tail, ox.Literal):
            yield head, relation, key(tail), None, None, source
        elif tail.language:
            yield head, relation, tail.value, "string", tail.language, source
        else:
            yield head, relation, tail.value, tail.datatype.value, None, source


def _describe(triples: pl.DataFrame, language: str) -> pl.DataFrame:
    tag, role, tail = pl.col("language"), pl.col("role"), pl.col("tail")
    preferred = [tag == language, tag.str.starts_with(f"{language}-"), tag.is_null(), tag == "en"]
    fit = pl.coalesce(*(pl.when(test).then(rank) for rank, test in enumerate(preferred)), 9)
    is_value = pl.col("datatype").is_not_null()
    usable = (role == "image") | ((role == "type") != is_value)
    return (
        triples.filter(usable, tail.str.strip_chars() != "")
        .sort(fit, "rank", "tail")
        .group_by(id="head", maintain_order=True)
        .agg(
            label=tail.filter(role == "label").first(),
            aliases=tail.filter(role.is_in(["label", "alias"])).unique(maintain_order=True),
            types=tail.filter(role == "type").unique(maintain_order=True),
            description=tail.filter(role == "description").first(),
            image=tail.filter(role == "image").first(),
        )
        .with_columns(pl.col("aliases").list.set_difference(pl.concat_list("label")).list.sort())
    )
