"""The fixed queries, which are macros in the retrieval folder."""

from importlib.resources import files
from typing import Any

import jinja2

from llmkg.graph.cypher.syntax import identifier, literal

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(str(files("llmkg.assets.retrieval"))),
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {"id": identifier, "literal": literal}


def _macros(name: str) -> Any:
    return _ENVIRONMENT.get_template(f"neo4j-{name}.cypher").module


SCHEMA, WALK, READ, WRITE = map(_macros, ("schema", "walk", "read", "write"))
