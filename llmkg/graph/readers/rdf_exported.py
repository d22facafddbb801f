"""What `export` adds to RDF, so that its file reads as the graph that it was."""

import re
from urllib.parse import quote, unquote

import polars as pl

from llmkg.graph.batch import Batch

OWN = "urn:llmkg:"
WRAPPED = f"{OWN}id:"
BLANK = re.compile("b[0-9]+-[0-9a-f]{12}")  # The name that reading gives a blank node.
# `<EXPORT> <role> <property>` says that the property's triples are descriptions, not facts.
EXPORT = f"{OWN}export"
ROLES = {
    ("entities", "id"): f"{OWN}entity",  # For one of which there is nothing else to say.
    ("entities", "label"): "http://www.w3.org/2000/01/rdf-schema#label",
    ("entities", "aliases"): "http://www.w3.org/2004/02/skos/core#altLabel",
    ("entities", "types"): "http://www.w3.org/1999/02/22-rdf-syntax-ns#type",
    ("entities", "description"): "http://www.w3.org/2000/01/rdf-schema#comment",
    ("entities", "image"): "http://schema.org/image",
    ("relations", "label"): "http://www.w3.org/2004/02/skos/core#prefLabel",
    ("relations", "description"): "http://www.w3.org/2004/02/skos/core#definition",
}


def role_iri(part: str, column: str) -> str:
    return f"{OWN}{part}.{column}"


def wrapped(id: str) -> str:
    """Make an IRI of any id."""
    return WRAPPED + re.sub(r"\W+", lambda match: quote(match[0], safe=""), id)


def unwrapped(iris: pl.Series) -> pl.Series:
    own = iris.filter(iris.str.starts_with(WRAPPED)).unique()
    ids = [unquote(iri.removeprefix(WRAPPED).partition("#")[0]) for iri in own]
    return iris.replace(own, ids) if ids else iris


def declared_descriptions(triples: pl.DataFrame) -> Batch:
    """Gather descriptions from triples, each of which has the `role` that its file declares."""

    def all_of(part: str, column: str) -> pl.Expr:
        return pl.col("tail").filter(pl.col("role") == role_iri(part, column)).alias(column)

    def gathered(part: str, *columns: pl.Expr) -> pl.DataFrame:
        rows = triples.filter(pl.col("role").str.starts_with(role_iri(part, "")))
        singles = (all_of(part, column).first() for column in ("label", "description"))
        return rows.group_by(id="head", maintain_order=True).agg(*singles, *columns)

    aliases = all_of("entities", "aliases").append(all_of("entities", "label").slice(1))
    others = aliases, all_of("entities", "types"), all_of("entities", "image").first()
    return Batch(entities=gathered("entities", *others), relations=gathered("relations"))
