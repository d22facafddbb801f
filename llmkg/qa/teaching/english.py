"""The little English that recombining wordings needs. A slip only adds noise to a lesson."""

import re
from collections.abc import Iterator, Sequence

from llmkg.qa.linking.english import is_past, plural
from llmkg.qa.method import PLACEHOLDER

ALIKE = [("which", "what"), ("did", "does", "do"), ("is", "are", "was", "were")]
WHICH = re.compile(r"\b(?:which|what) (?=\w{3,}[^s]s\b)")  # Before a plural, so not "what does".
NAMED_OBJECT = re.compile(r"^(?:which|what) \w+(?= (?:did|does|has) X)")
_VERB = r"(\w+(?: (?:in|on|at|for|with|to))?)"
# Questions that show a verb, and whether X is its subject.
_CLAUSES = {
    re.compile(rf"X {_VERB} (?:which|what|whom)\b.*"): True,
    re.compile(rf"who {_VERB} X"): False,
    re.compile(rf"X (?:was|is) {_VERB} by whom?"): False,
}


def forms(noun: str) -> dict[str, str]:
    return {"noun": noun, "nouns": plural(noun)}


def verbs_in(questions: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """List verbs in the past tense, each with whether X is its subject."""
    for question in questions:
        for clause, subject in _CLAUSES.items():
            if (found := clause.fullmatch(question)) and is_past(found[1].split()[0]):
                yield found[1], subject


def swapped(text: str, words: Sequence[str], other: str) -> str:
    return re.sub(rf"\b(?:{'|'.join(map(re.escape, words))})\b", lambda _: other, text)


def is_brief(phrase: str) -> bool:
    """Tell whether it can take a possessive. "The maker of X's parts" can be read two ways."""
    return phrase.startswith(PLACEHOLDER)


def fitting(wordings: Sequence[str], source: str) -> list[str]:
    """Keep the wordings in which a phrase can stand for X."""
    return [each for each in wordings if is_brief(source) or f"{PLACEHOLDER}'s" not in each]
