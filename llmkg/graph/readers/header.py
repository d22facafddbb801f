"""What the names of columns mean, and whether a row is made of such names."""

import re
from collections.abc import Iterable, Sequence

_ENDS = (
    ("head", "tail"),
    ("subject", "object"),
    ("source", "target"),
    ("source", "destination"),
    ("from", "to"),
    ("src", "dst"),
    ("startid", "endid"),
    ("startnode", "endnode"),
    ("node1", "node2"),
    ("entity1", "entity2"),
    ("entity", "value"),
    ("s", "o"),
)
_END_SUFFIXES = ("", "id", "entity", "node", "name")
_EDGE_ROLES = {
    "relation": "relation predicate relationship rel relationid relationtype relationshiptype "
    "reltype edge edgetype property attribute interaction label type p",
    "datatype": "datatype",
    "language": "language lang",
    "time": "time date timestamp",
    "start": "start startdate starttime validfrom from",
    "end": "end enddate endtime validto validuntil to",
    "confidence": "confidence probability",
    "source": "source provenance",
}
_ENTITY_ROLES = {
    "id": "id key iri uri entityid nodeid",
    "label": "label name",
    "aliases": "aliases alias synonyms",
    "type": "type types labels",
    "description": "description",
    "image": "image",
}
ROLES = ("head", "tail", *_EDGE_ROLES, *_ENTITY_ROLES)
KIND = "llmkg_kind"  # The column that marks an exported table, and says what each row is.
NEO4J_KEY = re.compile(r"(.*):(ID|START_ID|END_ID)(?:\((.*)\))?(?:\{.*\})?", re.IGNORECASE)
_NAMED_ID = re.compile(r"(\w.*?)(?:[_ -](?i:id)|(?<=[a-z])I[Dd])")


def plain(name: str) -> str:
    """Drop what does not tell names apart: letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]", "", name).casefold()


def is_exported(names: Iterable[str]) -> bool:
    return plain(KIND) in map(plain, names)


def space_of(name: str) -> str:
    """Give "product" for `productID` or `product_id`, and "" for a name of another shape."""
    match = _NAMED_ID.fullmatch(name)
    return match[1] if match else ""


def is_join(first: str, second: str) -> bool:
    """Tell whether two columns hold ids of named kinds, as `orderID` and `productID` do."""
    return bool(space_of(first) and space_of(second)) and "head" not in find_roles(
        [first, second], {}
    )


def find_roles(names: Sequence[str], given: dict[str, str]) -> dict[str, str]:
    """Complete the roles of an edge list ("head", ...) or of an entity table ("id", ...)."""
    free = {plain(name): name for name in reversed(names) if name not in given.values()}
    ends = next(
        (
            {"head": free[head + suffix], "tail": free[tail + suffix]}
            for head, tail in _ENDS
            for suffix in _END_SUFFIXES
            if head + suffix in free and tail + suffix in free
        ),
        {role: free[role] for role in ("head", "tail") if role in free and given},
    )
    edge = _assign({"head": "", "tail": ""} | _EDGE_ROLES, free, ends | given)
    entity = _assign(_ENTITY_ROLES, free, given)
    described = "id" in given or ("id" in entity and "name" in free)
    if "head" in given or ({"head", "tail"} <= edge.keys() and not described):
        return edge
    if "id" not in entity and names and space_of(names[0]):
        entity["id"] = names[0]
    elif "id" not in entity and "label" in entity:
        entity["id"] = entity["label"]
    return entity if "id" in entity else {}


def is_header(row: Sequence[str], below: Sequence[Sequence[str]], named: bool) -> bool | None:
    """Tell a header from a row of data. None means that it could be either.

    `named` says that the columns have names without it, so that a row of any width may be data.
    """
    names = [cell.strip() for cell in row if cell.strip()]
    roles = find_roles(names, {})
    if is_exported(names) or any(map(NEO4J_KEY.fullmatch, names)):
        return True
    if {"head", "relation"} <= roles.keys():
        return True
    if not roles or any(other[1:2] == row[1:2] and other != row for other in below):
        return False  # A relation recurs in its column, and a name does not.
    dated = any(re.fullmatch(r"[\d.:TZ +-]+", name) for name in names[3:])
    could_be_data = named or dated or (len(names) == 3 and bool(row[0]))
    if not could_be_data:
        return True
    if "head" in roles:
        return roles["tail"] == names[1] or None
    if len({plain(name) for name in names}) < len(names):
        return False
    if roles["id"] != names[0]:  # Most often data, as in "Ana name Anna".
        middles = [other[1] for other in below if other[1:]]
        no_relations = not named and len(set(middles)) == len(middles) >= 10
        return None if no_relations or len(set(roles.values())) > 1 else False
    described = any(plain(name).endswith(("name", "label", "description")) for name in names[1:])
    if roles["id"] == roles.get("label"):
        return len(roles) > 2 or None
    return described or len(roles) > 2 or len(names) != 3 or is_join(*names[:2]) or None


def _assign(
    synonyms: dict[str, str], free: dict[str, str], given: dict[str, str]
) -> dict[str, str]:
    roles = {role: name for role, name in given.items() if role in synonyms}
    for role, words in synonyms.items():
        for word in words.split():
            if word in free and free[word] not in roles.values():
                roles.setdefault(role, free[word])
    return roles
