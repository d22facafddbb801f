"""Readable labels for the things whose source gives only an id."""

import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote

from llmkg.graph.facts import Relation

_IRI = re.compile(r"(?:[a-z][a-z0-9+.-]*://|urn:)\S+", re.IGNORECASE)
_PREFIX = re.compile(r"^[a-z][a-z0-9]*:(?=[^\W\d])")
_FREEBASE_PATH = re.compile(r"(?:/\w+){2,}(?:\.(?:/\w+){2,})*|[a-z_]+(?:\.[a-z0-9_]+){2,}")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def entity_label(id: str) -> str:
    """Keep a name as it is spelled, but for an IRI's namespace and for underscores."""
    name = _local_name(id) if ":" in id else id
    return " ".join(name.replace("_", " ").split()) or id if "_" in name else name


def relation_label(id: str) -> str:
    """Turn `directedBy`, `DIRECTED_BY` or `/film/film/directed_by` into "directed by"."""
    name = _PREFIX.sub("", _local_name(id))
    if _FREEBASE_PATH.fullmatch(name):
        # A path is domain, type and property. Two joined by a dot pass through a mediator.
        paths = name.split(".") if "/" in name else [name.replace(".", "/")]
        name = " ".join(dict.fromkeys(path.rpartition("/")[2] for path in paths))
    words = _HUMP.sub(" ", name).replace("_", " ").split()
    has_acronyms = not name.isupper()
    kept = (word if has_acronyms and word[1:].isupper() else word.lower() for word in words)
    return " ".join(kept) or id


def distinct_labels(relations: Sequence[Relation]) -> dict[str, str]:
    """Give each relation its label or, where that could mean another too, its id."""
    uses = Counter(name for each in relations for name in {each.id, each.label})
    return {each.id: each.label if uses[each.label] == 1 else each.id for each in relations}


def _local_name(id: str) -> str:
    if not _IRI.fullmatch(id):
        return id
    separators = "[/#]" if "://" in id else ":"
    return unquote(re.split(separators, id.rstrip("/#"))[-1]) or id
