"""Finds the stored names that each span of a question could be."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from string import digits

from rapidfuzz import fuzz

from llmkg.graph.facts import Term
from llmkg.qa.linking.english import FUNCTION, MINOR, WORDING
from llmkg.qa.linking.forms import Form, forms_of
from llmkg.qa.linking.index import MAX_WORDS, Name, NameIndex
from llmkg.qa.linking.mentions import How, Match
from llmkg.qa.linking.question import Question
from llmkg.qa.linking.text import WORD, is_numeral, key_of, slips, words_of

_FORM_COST = {Form.WHOLE: 0.0, Form.TRIMMED: 1.5, Form.PART: 3.0}
_TYPO_COST = 2.5
_RESPACING_COST = 1.5
_MAX_MISTYPED = 12  # Only so many of a question's words, the rarest, are tried as typos.
_MAX_TYPO_REACH = 8  # In words, on either side of a typo.


@dataclass(frozen=True, slots=True)
class Candidate:
    """A range of a question's words, its offsets with any punctuation of the name, its matches."""

    span: range
    start: int
    end: int
    matches: tuple[Match, ...]


@dataclass(frozen=True, slots=True)
class _Spelling:
    span: range
    words: list[str]
    typos: int = 0


def find_candidates(question: Question, index: NameIndex) -> list[Candidate]:
    spellings = [*_as_typed(question), *_corrected(question, index)]
    keys = [key_of(spelling.words) for spelling in spellings]
    found = index.find(keys)
    by_span: dict[range, list[tuple[Match, bool]]] = defaultdict(list)
    for spelling, key in zip(spellings, keys, strict=True):
        for form, name in found.get(key, ()):
            if match := _match(question, spelling, form, name, index):
                by_span[spelling.span].append((match, form is Form.PART or spelling.typos > 0))
    return [_candidate(question, span, matches) for span, matches in by_span.items()]


def suggest(text: str, index: NameIndex, limit: int = 3) -> list[str]:
    """List the stored names that are nearest to one that the graph lacks."""
    words = words_of(text)[:MAX_WORDS]
    key = key_of(words)
    pieces = [*words, *slips(key[:40], index.letters + digits)]
    names = index.around(key, 20) + [name for hit in index.find(pieces).values() for _, name in hit]
    nearness = {name: fuzz.ratio(key, key_of(words_of(name.text))) for name in names}
    best: dict[Term, str] = {}  # A node is suggested once, and by its id only if that is nearest.
    for name in sorted(nearness, key=lambda name: (-nearness[name], name.role == "id", name.text)):
        if nearness[name] >= 65:
            best.setdefault(name.term, name.text)
    return [*dict.fromkeys(best.values())][:limit]


def _as_typed(question: Question) -> Iterator[_Spelling]:
    words = [word.folded for word in question.words]
    for start in range(len(words)):
        for stop in range(start + 1, min(start + MAX_WORDS, len(words)) + 1):
            yield _Spelling(range(start, stop), words[start:stop])


def _corrected(question: Question, index: NameIndex) -> Iterator[_Spelling]:
    """Spell spans with one word corrected, or with two where neither is a known word."""
    words = [word.folded for word in question.words]
    used = set(index.used(words))
    suspects = [
        place
        for place, word in enumerate(words)
        if len(word) < 30 and word not in WORDING and not is_numeral(word)
    ]
    suspects.sort(key=lambda place: -question.words[place].weight)
    fixes = [
        (place, fix)
        for place in sorted(suspects[:_MAX_MISTYPED])
        for fix in sorted(index.used(slips(words[place], index.letters)))
        if len(fix) > 1 and not is_numeral(fix)
    ]
    sure = [
        (place, fix)
        for place, fix in fixes
        if len(fix) > 3 and words[place] not in used and not index.rank(words[place])
    ]
    pairs = [pair for pair in combinations(sure[:20], 2) if 0 < pair[1][0] - pair[0][0] < 4]
    for changes in [*([fix] for fix in fixes), *pairs]:
        spelt = words.copy()
        for place, fix in changes:
            spelt[place] = fix
        places = [place for place, _ in changes]
        least = _letters_needed(words[places[0]], changes[0][1], used, index)
        for start in _reach(words, used, places[0], -1):
            for last in _reach(words, used, places[-1], 1):
                if sum(map(len, spelt[start : last + 1])) >= least:
                    yield _Spelling(range(start, last + 1), spelt[start : last + 1], len(changes))


def _letters_needed(word: str, fix: str, used: set[str], index: NameIndex) -> int:
    """Say how long a name must be to survive a fix: a real word is more likely meant."""
    if fix in MINOR and len(word) <= len(fix):
        return 7
    return 12 if index.rank(word) else 10 if word in used else 5


def _reach(words: list[str], used: set[str], place: int, step: int) -> Iterator[int]:
    """Walk away from a word for as long as the words occur in names."""
    yield place
    for other in range(place + step, place + step * _MAX_TYPO_REACH, step):
        if not 0 <= other < len(words) or words[other] not in used:
            return
        yield other


def _match(
    question: Question, spelling: _Spelling, form: Form, name: Name, index: NameIndex
) -> Match | None:
    words = words_of(name.text)
    respaced = (form, spelling.words) not in forms_of(name.text, words, name.role)
    if spelling.typos and (respaced or not _may_be_mistyped(form, name, spelling)):
        return None
    if form is Form.PART and (respaced or not _may_stand_alone(question, spelling, words, index)):
        return None
    if respaced and _joins_by_accident(question, spelling.span):
        return None
    cost = _FORM_COST[form] + _TYPO_COST * spelling.typos + _RESPACING_COST * respaced
    how: How = "typo" if spelling.typos else "partial" if form else "exact"
    if how == "exact":
        start, end = _with_punctuation(question, spelling.span, name.text)
        typed, stored = (
            unicodedata.normalize("NFC", text) for text in (question.text[start:end], name.text)
        )
        if typed != stored:
            how, cost = "normalised", cost + (0.25 if typed.lower() == stored.lower() else 0.5)
        if name.role == "alias":
            how, cost = "alias", cost + 0.25
    if name.role == "id":
        how, cost = "id", cost + 0.5
    return Match(name.term, name.text, how, 0.0 - cost)


def _may_stand_alone(
    question: Question, part: _Spelling, whole: list[str], index: NameIndex
) -> bool:
    """A part stands for a name made of proper nouns, and not as the question's own wording."""
    word = question.words[part.span.start]
    is_wording = not word.capital and (word.generic or word.inflects)
    return index.nouns.isdisjoint(whole) and not is_wording


def _may_be_mistyped(form: Form, name: Name, spelling: _Spelling) -> bool:
    """Ids are exact, and a typo in a small part of a name leaves too little to go on."""
    if name.role == "id":
        return False
    return form is Form.WHOLE or (form is Form.TRIMMED and len(spelling.words) > 1)


def _joins_by_accident(question: Question, span: range) -> bool:
    """Whether only grammar brought the words together: "John's" is not "Johns"."""
    words = question.words[span.start : span.stop]
    if len(words) == 1 or words[-1].gap == ".":  # Initials, as in "U.S.A.", are meant as one.
        return False
    folded = [word.folded for word in words]
    return FUNCTION.issuperset(folded) or not MINOR.isdisjoint((folded[0], folded[-1]))


def _with_punctuation(question: Question, span: range, name: str) -> tuple[int, int]:
    """Widen a span over the punctuation that it shares with the ends of a name."""
    start, end = question.bounds(span)
    words = list(WORD.finditer(name))
    before, after = name[: words[0].start()], name[words[-1].end() :]
    return (
        start - len(before) * question.text.endswith(before, 0, start),
        end + len(after) * question.text.startswith(after, end),
    )


def _candidate(question: Question, span: range, found: list[tuple[Match, bool]]) -> Candidate:
    """Keep each node's best match, and guesses only where there is nothing better."""
    matches = [match for match, guess in found if not guess] or [match for match, _ in found]
    best: dict[Term, Match] = {}
    for match in sorted(matches, key=lambda match: -match.score):
        best.setdefault(match.term, match)
    ranked = tuple(best.values())
    return Candidate(span, *_with_punctuation(question, span, ranked[0].name), ranked)
