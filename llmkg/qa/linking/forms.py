"""The shorter forms by which people refer to a name."""

import re
from collections.abc import Iterator
from enum import IntEnum

from llmkg.qa.linking.english import ARTICLES, FUNCTION, LEGAL_FORMS, MODIFIERS
from llmkg.qa.linking.text import is_numeral, is_unspaced, words_of

_QUALIFIER = re.compile(r"[\s_]\(.*\)$|,\s.*")
_SUFFIXES = LEGAL_FORMS | {"jr", "sr"}
_LAST_PIECE = re.compile(r"[^\W_]+\W*$")
_NAMESPACE = re.compile(r"^\w+:(?:\S*[/#:])?(?=\S+$)")


class Form(IntEnum):
    WHOLE = 0
    TRIMMED = 1  # Less a qualifier, an article, a suffix, middle initials or a namespace.
    PART = 2  # A first or a last name alone, or the two without a middle name.


def forms_of(name: str, words: list[str], role: str) -> Iterator[tuple[Form, list[str]]]:
    """Give the words of each form of a name, the whole name first."""
    yield Form.WHOLE, words
    if role == "id":
        if namespace := _NAMESPACE.match(name):
            yield Form.TRIMMED, words_of(name[namespace.end() :])
        return
    if qualifier := _QUALIFIER.search(name):
        name = name[: qualifier.start()]
        words = words_of(name)
        yield Form.TRIMMED, words
        yield Form.TRIMMED, [*words, "of", *words_of(qualifier[0])]
    if "of" in words[2:] and FUNCTION.isdisjoint(head := words[: words.index("of", 2)]):
        yield Form.TRIMMED, head
    if len(words) < 2 or is_unspaced(words[0]):
        return
    if words[-1] in _SUFFIXES:
        name, words = _LAST_PIECE.sub("", name), words[:-1]
        yield Form.TRIMMED, words
    if words[0] in ARTICLES:
        yield Form.TRIMMED, words[1:]
        return
    pieces = name.replace("_", " ").split()
    if len(pieces) not in (2, 3) or words[0] in MODIFIERS or is_numeral(words[-1]):
        return
    first, last = words[:1], words[-1:]
    if len(pieces) != len(words):  # As in "Jean-Luc Picard".
        first, last = words_of(pieces[0]), words_of(pieces[-1])
    middle = words[len(first) : len(words) - len(last)]
    if middle and all(len(word) == 1 and word.isalpha() for word in middle):
        yield Form.TRIMMED, first + last
    elif not FUNCTION.isdisjoint(words[1:]):
        return
    elif middle:
        yield Form.PART, first + last
    for part in (first, last):
        if len("".join(part)) > 2:
            yield Form.PART, part
