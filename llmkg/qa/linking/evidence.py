"""Weighs whether a span is a whole name, a piece of a longer one, or the question's own wording."""

import math
from collections.abc import Iterator, Set

from llmkg.qa.linking.english import (
    ARTICLES,
    BINDERS,
    DETERMINERS,
    FUNCTION,
    LEGAL_FORMS,
    MINOR,
)
from llmkg.qa.linking.matching import Candidate
from llmkg.qa.linking.question import RARE, Question, Word
from llmkg.qa.linking.text import is_numeral, is_unspaced

_PRIOR = -3.0
_ORDINARY = 3.3  # The rarity up to which a word beside a name is taken for wording.


def name_evidence(question: Question, span: range) -> float:
    """Weigh the words of a span and their place in the sentence, whatever the graph holds."""
    words = question.words[span.start : span.stop]
    evidence = _PRIOR + sum(word.weight for word in words)
    if span in question.quoted:
        return evidence + 8.0
    if any(word.capital for word in words):
        return evidence
    before, after = question.folded(span.start - 1), question.folded(span.stop)
    content = [word for word in words if word.folded not in FUNCTION]
    if len(content) > 1:
        evidence += 1.0
    if after in ("", "s"):
        evidence += 2.0
    if all(word.rarity < RARE for word in content) and not words[0].folded.isdigit():
        # "Which company", "the founder of" and "X's wife" speak of kinds and relations.
        if before in DETERMINERS:
            evidence -= 3.0 if before in ARTICLES else 4.5
        elif words[0].folded in DETERMINERS and after:
            evidence -= 1.5
        evidence -= 3.0 * (after == "of") + 2.0 * question.has_capitals
    return evidence


def mention_evidence(question: Question, candidate: Candidate, taken: Set[int]) -> float:
    """Weigh a candidate, given the words that other names account for."""
    span, best = candidate.span, candidate.matches[0]
    if any(set(span) < set(quote) for quote in question.quoted):
        return -math.inf
    evidence = name_evidence(question, span) + best.score
    words = question.words[span.start : span.stop]
    if question.has_capitals and not any(word.capital for word in words) and span.start:
        evidence -= 3.0 * (best.name != best.name.lower())
    if span in question.quoted:
        return evidence
    return evidence - sum(_overhang(question, span, step, taken) for step in (-1, 1))


def unknown_spans(question: Question, taken: Set[int]) -> Iterator[range]:
    """Give the runs of words that look like a name and that no mention accounts for."""
    quoted = [span for span in question.quoted if taken.isdisjoint(span)]
    yield from quoted
    taken = {*taken, *(place for span in quoted for place in span)}
    place = 0
    while place < len(question.words):
        last = place
        if place not in taken and _looks_named(question, question.words[place]):
            while (following := _neighbour(question, last, 1)) and following not in taken:
                if not _looks_named(question, question.words[following]):
                    break
                last = following
            span = range(place, last + 1)
            if not all(question.words[inside].generic for inside in span):
                yield span
        place = last + 1


def _looks_named(question: Question, word: Word) -> bool:
    if question.has_capitals:
        return word.capital or (word.rarity == RARE and not word.gap) or word.folded[0].isdigit()
    return not word.generic and word.rarity > _ORDINARY


def _neighbour(question: Question, place: int, step: int) -> int | None:
    """Find the nearest word on one side that could be of the same name, past any minor words."""
    while 0 <= (other := place + step) < len(question.words):
        if any(mark in question.words[max(place, other)].gap for mark in ',;?!"“”'):
            break
        word = question.words[other]
        if word.capital or word.folded not in MINOR:
            return other
        place = other
    return None


def _overhang(question: Question, span: range, step: int, taken: Set[int]) -> float:
    """Weigh the evidence that the name in the question runs on past one end of a span."""
    edge = span[-1] if step > 0 else span[0]
    if not 0 <= edge + step < len(question.words):
        return 0.0
    gap = question.words[max(edge, edge + step)].gap
    if gap == "_":
        return math.inf
    place = _neighbour(question, edge, step)
    if place is None or is_unspaced(question.folded(place)):
        return 0.0
    word = question.words[place]
    between = {question.folded(other) for other in range(edge + step, place, step)}
    if word.folded in LEGAL_FORMS or (place in taken and (len(span) > 1 or between - BINDERS)):
        return 0.0
    if step > 0 and not between and is_numeral(word.folded) and word.folded != "i":
        return 3.0 if len(word.folded) == 4 and word.folded.isdigit() else math.inf
    capital = any(question.words[inside].capital for inside in span)
    if capital and word.capital:
        acronym = question.text[word.start : word.end].isupper() and len(word.folded) > 1
        if (word.generic and word.folded not in FUNCTION) or (acronym and word.rarity < RARE):
            return 0.0
        if not between:
            return math.inf
        return word.weight * (2.0 if between <= BINDERS else 1.2)
    if word.generic or (capital and place > 0) or word.capital:
        return 0.0
    closeness = 4.0 if not between else 1.5 if between <= BINDERS - {"s"} and step > 0 else 0.5
    return closeness * max(word.rarity - _ORDINARY, 0.0)
