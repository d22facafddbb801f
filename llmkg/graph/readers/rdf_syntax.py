"""Parsing RDF, with errors that name their line and no reading beyond the file."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

import pyoxigraph as ox

from llmkg.graph.readers.json_text import parse_json
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.text import file_error, open_text

LOCAL_BASE = "llmkg://file/"  # Stands in for a missing base, and is then taken off the ids.
MAX_XML_ENTITY = 4096
MAX_CONTEXT_REFERENCES = 500

_XML_ENTITY = re.compile(r"""<!ENTITY\s*(?:%\s*)?(\S+)\s*("[^"]*"|'[^']*')?""")


class _LineByLine(io.BytesIO):
    """Lets the parser read no further than the line at which it fails."""

    def read(self, size: int | None = -1) -> bytes:
        return self.readline(size)

    def line(self) -> int:
        return self.getvalue().count(b"\n", 0, max(self.tell() - 1, 0)) + 1


def parse_quads(path: Path, format_name: str, options: ReadOptions) -> Iterator[ox.Quad]:
    with open_text(path, options.encoding, newline="") as file:
        source: IO[str] | IO[bytes] = file
        if format_name == "rdf":
            source = _LineByLine(_checked_xml(file.read(), path).encode())
        elif format_name == "jsonld":
            source = io.BytesIO((text := _checked_json(file.read(), path)).encode())
        syntax = ox.RdfFormat.from_extension(format_name)
        try:
            quads = ox.parse(source, syntax, base_iri=options.base or LOCAL_BASE)
        except ValueError as error:
            raise file_error(path, None, f"--base is not an absolute IRI: {error}.") from error
        try:
            if first := next(quads, None):
                yield first
                yield from quads
            elif format_name == "jsonld" and text.strip() != "[]":
                raise file_error(path, None, "holds no triples. JSON-LD needs an @context.")
        except MemoryError as error:
            raise file_error(path, None, f"a term is too long: {error}.") from error
        except SyntaxError as error:
            line = source.line() if isinstance(source, _LineByLine) else error.lineno
            cause = f"not valid {syntax}: {error.msg.removeprefix('Parser error ')}"
            if "remote context" in cause.lower():
                cause = "a remote @context is never fetched. Copy it into the file."
            raise file_error(path, line, cause) from error


def _checked_json(text: str, path: Path) -> str:
    """Refuse what would overflow the parser's stack: deep nesting, or a long chain of terms."""

    def check(node: dict[str, Any]) -> dict[str, Any]:
        contexts = node.get("@context")
        for context in contexts if isinstance(contexts, list) else [contexts]:
            if isinstance(context, dict):
                definitions = json.dumps(list(context.values()), ensure_ascii=False)
                used = re.findall(r'"([^":]*)(?=[":])', definitions)
                if len(context.keys() & used) > MAX_CONTEXT_REFERENCES:
                    cause = f"over {MAX_CONTEXT_REFERENCES} terms of a @context define other terms."
                    raise file_error(path, None, f"{cause} Write IRIs in their place.")
        return node

    parse_json(text, path, 1, json.JSONDecoder(object_hook=check))
    return text


def _checked_xml(text: str, path: Path) -> str:
    """Refuse external entities, entities that multiply, and a document that is cut short."""
    sizes: dict[str, int] = {}
    for match in _XML_ENTITY.finditer(text):
        name, value = match.groups("")
        inner = sum(sizes.get(reference, 0) for reference in re.findall("&([^&;]+);", value))
        sizes[name] = max(sizes.get(name, 0), len(value) + inner)
        if not value or sizes[name] > MAX_XML_ENTITY:
            fault = f"is over {MAX_XML_ENTITY:,} characters" if value else "is external"
            cause = f"the XML entity {name!r} {fault}. Write its text in place."
            raise file_error(path, text.count("\n", 0, match.start()) + 1, cause)
    try:
        expat.ParserCreate().Parse(text, True)
    except expat.ExpatError as error:
        cause = f"not well-formed XML: {expat.ErrorString(error.code)}."
        raise file_error(path, error.lineno, cause) from error
    return re.sub(r"\A<\?xml.*?\?>", "", text)  # The encoding that it declares is now past.
