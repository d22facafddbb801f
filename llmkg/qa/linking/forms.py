"""The shorter forms by which people refer to a name."""

import re
from collections.abc import Iterator
from enum import IntEnum

from llmkg.qa.linking.english import ARTICLES, FUNCTION, LEGAL_FORMS
from llmkg.qa.linking.text import is_unspaced, words_of

_QUALIFIER = re.compile(r"[\s_]\(.*\)$|,\s.*")
_NAMESPACE = re.compile(r"^\w+:(?:\S*[/#:])?(?=\S+$)")


class Form(IntEnum):
    WHOLE = 0
    TRIMMED = 1  # Less a qualifier, an article, a legal form, middle initials or a namespace.
    PART = 2  # A first or a last name alone.


def forms_of(name: str, words: list[str], role: str) -> Iterator[tuple[Form, list[str]]]:
    """Give the words of each form of a name, the whole name first."""
    yield Form.WHOLE, words
    if role == "id":
        if namespace := _NAMESPACE.match(name):
            yield Form.TRIMMED, words_of(name[namespace.end() :])
        return
    if qualifier := _QUALIFIER.search(name):
        yield Form.TRIMMED, (words := words_of(name[: qualifier.start()]))
    if len(words) < 2 or is_unspaced(words[0]):
        return
    if words[-1] in LEGAL_FORMS:
        yield Form.TRIMMED, (words := words[:-1])
    if words[0] in ARTICLES:
        yield Form.TRIMMED, words[1:]
        return
    if len(words) > 2 and all(len(word) == 1 and word.isalpha() for word in words[1:-1]):
        yield Form.TRIMMED, (words := [words[0], words[-1]])
    if 2 <= len(words) <= 3 and FUNCTION.isdisjoint(words[1:]) and "".join(words).isalpha():
        yield from ((Form.PART, [word]) for word in (words[0], words[-1]) if len(word) > 2)
