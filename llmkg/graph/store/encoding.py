"""How terms, times and qualifiers are spelled as stored text. `staging` spells them in bulk."""

import json

from llmkg.graph.facts import Term, Time, Value

MARK = "\0"  # Starts a value's key, and separates fields.


def key_of(term: Term) -> str:
    if isinstance(term, Value):
        return MARK.join(["", term.datatype, term.language, term.text])
    return MARK if term.startswith(MARK) else term  # Such an id is never stored, nor is MARK.


def parse_value(key: str) -> Value:
    _, datatype, language, text = key.split(MARK, 3)
    return Value(text, datatype, language)


def parse_time(text: str) -> Time | None:
    start, _, end = text.partition(MARK)
    return Time(start or None, end or None) if text else None


def parse_qualifiers(text: str) -> tuple[tuple[str, Term], ...]:
    triples = json.loads(text) if text else []
    return tuple((name, Value(text, type) if type else text) for name, text, type in triples)
