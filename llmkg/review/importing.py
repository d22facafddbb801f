"""Read a file of rules into the queue: all of it or, if a line is malformed, nothing."""

import getpass
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from llmkg.errors import GraphFileError, InputError
from llmkg.graph.readers.delimited import read_delimited
from llmkg.graph.readers.json_text import parse_json
from llmkg.graph.readers.options import ReadOptions
from llmkg.graph.readers.text import file_error, read_blocks
from llmkg.review.curator import Curator
from llmkg.review.exchange import Exchanged, format_of
from llmkg.review.items import ORIGINS, Record
from llmkg.review.queue import STATUSES, Decision, Item, Status, now
from llmkg.rules import dialects, notation
from llmkg.rules.atoms import UnsupportedError
from llmkg.rules.rule import AnyRule, from_json

MAX_RULES = 1_000_000
_LOOKS = {
    "jsonl": r"\s*\{",
    "anyburl": r"[\d.]+\t[\d.]+\t\S+\t",
    "amie": r"(?!.*[(,]\s*\?\w+\s*[,)])(.*\s)?\?\w+\s",
}
_WORDS: dict[str, Status] = {status: status for status in STATUSES}
_WORDS |= {"accept": "accepted", "reject": "rejected", "": "pending"}


class ConflictError(InputError):
    """A row would overrule a decision that its editor has not seen."""


# A name that a person mistyped is a slip. A miner's file just holds more than we can.
_LENIENT = {"amie": (UnsupportedError,), "anyburl": (UnsupportedError,), "csv": (ConflictError,)}
Read = Callable[[], tuple[AnyRule, Record] | None]


def import_rules(
    curator: Curator, path: Path, given: str | None, encoding: str | None, who: str
) -> Exchanged:
    format = format_of(path, given)
    if format in ("cypher", "sparql"):
        raise InputError(f"Rules are exported as {format}, but not imported from it.")
    if not given and format in (None, "text"):
        format = _by_look(path, encoding)
    assert format
    done, records = Exchanged(format), dict[AnyRule, Record]()
    lines = (
        _rows(curator, path, encoding, who)
        if format == "csv"
        else _lines(curator, path, format, encoding)
    )
    for number, read in lines:
        if number > MAX_RULES:
            raise file_error(path, None, f"has over {MAX_RULES:,} lines, which is the limit.")
        with (
            _named(path, number),
            done.trying(f"line {number}", _LENIENT.get(format, ())),
        ):
            if found := read():
                records[found[0]] = records.get(found[0], Record()) | found[1]
    if not records:
        causes = "".join(f" Left out: {cause}." for cause in [*done.left_out][:1])
        raise file_error(path, None, f"has no rule that can be imported.{causes}")
    before = {item.id: item.status for item in curator.queue.named(rule.id for rule in records)}
    items = curator.add(records)
    done.rules, done.decided = (
        len(items),
        sum(i.status != before.get(i.id, "pending") for i in items),
    )
    return done


@contextmanager
def _named(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except GraphFileError:
        raise
    except InputError as error:
        raise file_error(path, line, f"{str(error).rstrip('.')}. Nothing was imported.") from None


def _numbered(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    for first, block in read_blocks(path, encoding):
        lines = enumerate((line.strip().lstrip("\ufeff") for line in block.split("\n")), first)
        yield from ((number, line) for number, line in lines if line and not line.startswith("#"))


def _by_look(path: Path, encoding: str | None) -> str:
    """AMIE and AnyBURL give their files no suffix of their own, but each has its own syntax."""
    first = next(
        (text for _, text in _numbered(path, encoding) if re.search(r"=>|<=|^\{", text)), ""
    )
    return next((name for name, look in _LOOKS.items() if re.match(look, first)), "text")


def _lines(
    curator: Curator, path: Path, format: str, encoding: str | None
) -> Iterator[tuple[int, Read]]:
    readers = {"text": notation.parse, "amie": dialects.read_amie, "anyburl": dialects.read_anyburl}

    def read(number: int, line: str) -> tuple[AnyRule, Record] | None:
        if format == "jsonl":
            return _stored(parse_json(line, path, number))
        rule = readers[format](line, curator.lookup)
        return (rule, Record()) if rule else None

    return ((number, partial(read, number, line)) for number, line in _numbered(path, encoding))


def _stored(fields: Any) -> tuple[AnyRule, Record]:
    try:
        rule, record = from_json(fields), Record.of({"origin": ["user"]} | fields)
        decisions = [Decision(**each) for each in fields.get("decisions", ())]
        texts = [
            text
            for d in decisions
            for text in (d.comment, d.who, d.time, d.undone_by or "", d.undone_at or "")
        ]
        texts += [record.opinion.get(name, "") for name in ("worded", "judged_by")]
        if not (
            all(isinstance(text, str) for text in texts)
            and {each.status for each in decisions} <= {None, *STATUSES}
            and record.origin <= {*ORIGINS}
            and 0 <= record.opinion.get("plausibility", 0) <= 1
        ):
            raise ValueError("its origin, its plausibility or a decision is not well formed")
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"not a rule as `rules export` writes one: {cause}") from None
    return rule, Record(record.origin, record.opinion, decisions)


def _rows(
    curator: Curator, path: Path, encoding: str | None, who: str
) -> Iterator[tuple[int, Read]]:
    known = {item.id: item for item in curator.queue.items("rule")}

    def read(rule: str, status: str, exported_as: str, comment: str) -> tuple[AnyRule, Record]:
        if (wanted := _WORDS.get(status.strip().lower())) is None:
            raise InputError(f"a status is one of {', '.join(STATUSES)}, not {status!r}")
        item = known.get((own := notation.parse(rule, curator.lookup)).id)
        decided = _change(item, wanted, exported_as.strip()) if status.strip() else None
        is_said = not comment.strip() or any(
            d.comment == comment for d in (item.decisions if item else ())
        )
        new = [Decision(decided, comment, who or getpass.getuser(), now())] * bool(
            decided or not is_said
        )
        return own, Record(decisions=new)

    for table in read_delimited(
        path, ReadOptions(header="yes", encoding=encoding), False, ["rule"]
    ):
        columns = {
            name.strip().lower(): table.single(name)["text"].fill_null("") for name in table.columns
        }
        if "rule" not in columns:
            raise table.error("needs a header with the column rule.")
        names, blank = ("rule", "status", "exported_as", "comment"), [""] * len(table.lines)
        cells = [columns.get(name, blank) for name in names]
        for number, *row in zip(table.lines, *cells, strict=True):
            if any(cell.strip() for cell in row):
                yield number, partial(read, *row)


def _change(item: Item | None, wanted: Status, exported_as: str) -> Status | None:
    """A cell that nobody has edited does not overrule what was decided since the export."""
    status = item.status if item else "pending"
    if wanted == status or (item and item.decisions and wanted == (exported_as or "pending")):
        return None
    if status not in ("pending", exported_as):
        raise ConflictError("someone has decided otherwise since the export")
    return wanted
