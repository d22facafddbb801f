"""Ids and values as RDF terms."""

import re
from contextlib import suppress
from functools import lru_cache

import pyoxigraph as ox

from llmkg.graph.readers.rdf_exported import BLANK, OWN, wrapped
from llmkg.graph.readers.rdf_syntax import LOCAL_BASE
from llmkg.graph.readers.values import XSD

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"

_XML_NAME = re.compile(
    r"[A-Za-z_\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u037d\u037f-\u1fff\u3001-\ud7ff][-.0-9]*\Z"
)
_XML_SYNTAX = (
    "RDF Description ID about aboutEach aboutEachPrefix bagID datatype li nodeID parseType resource"
)


def iri(id: str) -> ox.NamedNode:
    """Keep an IRI as it is, unless reading would take it for something else."""
    if ":" in id and not id.startswith((OWN, LOCAL_BASE)):
        with suppress(ValueError):
            return ox.NamedNode(id)
    return ox.NamedNode(wrapped(id))


@lru_cache(2**16)
def node(id: str) -> ox.NamedNode | ox.BlankNode:
    return ox.BlankNode(id[2:]) if id.startswith("_:") and BLANK.fullmatch(id, 2) else iri(id)


@lru_cache(2**12)
def xml_element(id: str) -> ox.NamedNode:
    """Give an IRI that RDF/XML can spell as an element, as it does a property or a type."""
    term = iri(id)
    reserved = id.startswith(RDF) and id.removeprefix(RDF) in _XML_SYNTAX.split()
    fits = _XML_NAME.search(term.value) and not reserved
    return term if fits else ox.NamedNode(f"{wrapped(id)}#id")


def literal(text: str, datatype: str, language: str | None) -> ox.Literal:
    if language:
        return ox.Literal(text, language=language)
    return ox.Literal(text, datatype=_datatype(datatype))


def language_tag(language: str) -> str | None:
    """Give a tag as RDF has it, which is in lower case, or None for what is not a tag."""
    try:
        return ox.Literal("", language=language).language
    except ValueError:
        return None


@lru_cache(2**12)
def _datatype(name: str) -> ox.NamedNode:
    if name.isascii() and name.isalnum():
        return ox.NamedNode(XSD + name)
    misread = name.startswith(XSD) or name in (f"{RDF}langString", f"{RDF}dirLangString")
    return ox.NamedNode(wrapped(name)) if misread else iri(name)
