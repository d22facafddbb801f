"""What a user can say about the files to read."""

import re
from dataclasses import dataclass, field

from llmkg.errors import InputError

FORMATS = ("tsv", "csv", "jsonl", "parquet", "ttl", "nt", "nq", "trig", "rdf", "jsonld")
_CHOICES = {
    "format": FORMATS,
    "header": ("yes", "no"),
    "quoting": ("csv", "none"),
    "decimal": ("point", "comma"),
}
_DATE_FORMAT = re.compile(r"(?i)(?=.*D)(?=.*M)(?=.*Y)((DD|M{2,4}|YYYY|YY)[ ,./-]*){3}")


def _option(description: str) -> str | None:
    return field(default=None, metadata={"help": description})


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """One field per command-line option. None leaves the choice to the reader."""

    format: str | None = _option(f"one of {', '.join(FORMATS)} (default: from the file's name)")
    columns: str | None = _option(
        "what the columns are, in order (head,relation,tail,time; _ skips one) "
        "or by their names in the header (head=person,tail=employer)"
    )
    header: str | None = _option("whether a table has a header, yes or no (default: recognised)")
    relation: str | None = _option("the relation of an edge list that has no column for it")
    links: str | None = _option(
        "columns that hold ids of entities, not values (manager, or reportsTo=employeeID)"
    )
    delimiter: str | None = _option("the character between cells, or 'tab' (default: recognised)")
    quoting: str | None = _option("csv if quotes enclose cells, none if they are plain text")
    encoding: str | None = _option("the text encoding, such as cp1252 or utf-16 (default: utf-8)")
    null: str | None = _option("a text that stands for an empty cell, such as NULL")
    decimal: str | None = _option("the decimal mark of numbers, point or comma")
    dates: str | None = _option("the format of dates that are not ISO 8601, such as DD/MM/YYYY")
    base: str | None = _option("the IRI against which RDF's relative IRIs are resolved")
    language: str | None = _option("the preferred language of RDF labels (default: en)")

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (choice := getattr(self, name)) not in (None, *choices):
                raise InputError(f"--{name} is one of {', '.join(choices)}, not {choice!r}.")
        if self.dates and not _DATE_FORMAT.fullmatch(self.dates):
            raise InputError(f"--dates is a format such as DD/MM/YYYY, not {self.dates!r}.")


def pairs(option: str | None) -> list[tuple[str, str]]:
    """Split "a=b,c" into [("a", "b"), ("c", "")]."""
    items = (item.partition("=") for item in option.split(",")) if option else ()
    return [(left.strip(), right.strip()) for left, _, right in items]
