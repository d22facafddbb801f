"""Weighs whether a span is a whole name, a piece of a longer one, or the question's own wording."""

import math
from collections.abc import Iterator, Sequence, Set

from llmkg.qa.linking.english import (
    ARTICLES,
    AUXILIARIES,
    BEING,
    BINDERS,
    DETERMINERS,
    FUNCTION,
    LEGAL_FORMS,
    MINOR,
    is_past,
)
from llmkg.qa.linking.matching import Candidate
from llmkg.qa.linking.question import RARE, Question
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
    if after in ("", "s"):
        evidence += 2.0
    if len(content) > 1:
        return evidence + 1.0
    if any(word.rarity == RARE or word.folded.isdigit() for word in content):
        return evidence
    # "Which company", "the founder of" and "X's wife" speak of kinds and relations,
    # but in "an arid climate" the word after the article is a value.
    qualifies = after and after not in FUNCTION and question.words[span.stop].generic
    if before in ARTICLES:
        evidence -= 1.0 if qualifies or not after else 3.0
    elif before in DETERMINERS:
        evidence -= 4.5
    elif words[0].folded in DETERMINERS and after and not qualifies:
        evidence -= 1.5
    return evidence - 3.0 * (after == "of") - 2.0 * question.has_capitals


def mention_evidence(question: Question, candidate: Candidate, others: Sequence[range]) -> float:
    """Weigh a candidate, given the other names that the question may hold."""
    span, best = candidate.span, candidate.matches[0]
    if any(set(span) < set(quote) for quote in question.quoted):
        return -math.inf
    # The more words agree with a stored name, the less likely it is that they do so by chance.
    evidence = name_evidence(question, span) + best.score + 1.0 * (len(span) - 1)
    words = question.words[span.start : span.stop]
    if question.has_capitals and not any(word.capital for word in words) and span.start:
        evidence -= 3.0 * (best.name != best.name.lower())
    if question.text[candidate.start : candidate.end].rstrip(".?!") != question.typed(span):
        evidence += 3.0  # Even the name's outer punctuation was typed.
    if span in question.quoted:
        return evidence
    return evidence - sum(_overhang(question, span, step, others) for step in (-1, 1))


def unknown_spans(question: Question, taken: Set[int]) -> Iterator[range]:
    """Give the runs of words that look like a name and that no mention accounts for."""
    quoted = [span for span in question.quoted if taken.isdisjoint(span)]
    yield from quoted
    taken = {*taken, *(place for span in quoted for place in span)}
    place = 0
    while place < len(question.words):
        last = place
        if place not in taken and _looks_named(question, place):
            while (following := _neighbour(question, last, 1)) and following not in taken:
                if not _looks_named(question, following):
                    break
                if following > last + 1 and not question.has_capitals:
                    break
                last = following
            span = range(place, last + 1)
            if not all(question.words[inside].generic for inside in span):
                yield span
        place = last + 1


def _looks_named(question: Question, place: int) -> bool:
    word = question.words[place]
    if "_" in [other.gap for other in question.words[place : place + 2]]:
        return True
    if question.has_capitals:
        return (
            word.capital
            or (place == 0 and not (word.generic or word.inflects))
            or word.folded.isdigit()
        )
    return not word.generic and word.rarity > _ORDINARY


def _neighbour(question: Question, place: int, step: int) -> int | None:
    """Find the nearest word on one side that could be of the same name, past any minor words."""
    while 0 <= (other := place + step) < len(question.words):
        gap, word = question.words[max(place, other)].gap, question.words[other]
        if any(mark in gap for mark in ',;?!"“”'):
            break
        if word.capital or word.folded not in MINOR or gap == "_":
            return other
        place = other
    return None


def _overhang(question: Question, span: range, step: int, others: Sequence[range]) -> float:
    """Weigh the evidence that the name in the question runs on past one end of a span."""
    edge = span[-1] if step > 0 else span[0]
    place = _neighbour(question, edge, step)
    if place is None or is_unspaced(question.folded(place)):
        return 0.0
    word = question.words[place]
    between = {question.folded(other) for other in range(edge + step, place, step)}
    if not between and _is_one_token(question, min(edge, place)):
        return math.inf
    # Two names may stand side by side, but two single words that do are one name.
    if word.folded in LEGAL_FORMS or any(
        place in other
        and (between - BINDERS or min(_size(question, span), _size(question, other)) > 1)
        for other in others
    ):
        return 0.0
    if not between and is_numeral(word.folded) and word.folded != "i":
        is_year = len(word.folded) == 4 and word.folded.isdigit()
        return math.inf if step > 0 and not is_year else 2.5
    if not any(question.words[inside].capital for inside in span):
        is_verb = step > 0 and word.inflects and question.folded(span.start - 1) in AUXILIARIES
        return 0.0 if word.capital or is_verb else _by_wording(question, place, step, between)
    if not word.capital and place == 0:  # Its capital may or may not be the sentence's.
        return _by_wording(question, place, step, between)
    is_acronym = question.typed(range(place, place + 1)).isupper() and len(word.folded) > 1
    is_role = (word.generic and word.folded not in FUNCTION) or (is_acronym and word.rarity < RARE)
    if is_role and not (step > 0 and "of" in between):
        return 0.0
    is_listed = between in ({"and"}, {"or"}) and _size(question, span) > 1
    return math.inf if word.capital and not is_listed else 0.0


def _is_one_token(question: Question, place: int) -> bool:
    """Whether a word and the next are pieces of one key or code, as in "a_b" and "P-1007"."""
    first, second = question.words[place : place + 2]
    has_digit = any(map(str.isdigit, second.folded + first.folded))
    return second.gap == "_" or (second.gap in ("-", ".", "/", ":") and has_digit)


def _by_wording(question: Question, place: int, step: int, between: Set[str]) -> float:
    """With no capitals to go by, weigh a neighbour by its rarity and its part of speech."""
    word = question.words[place]
    if word.generic or is_past(word.folded):
        return 0.0
    before = question.folded(place - 1)
    joins = before in BEING or (
        place and question.words[place - 1].generic and before not in FUNCTION
    )
    if step < 0 and word.folded.endswith("ing") and joins:  # As in "trials studying X".
        return 0.0
    excess = max(word.rarity - _ORDINARY, 0.0)
    names_a_kind = question.folded(place - 1) in DETERMINERS or place == 0
    if not between <= BINDERS - {"s"}:
        return 0.3 * excess
    if between:  # "The founder of X" is wording; "X of Savoy" is a name.
        return (
            1.5 * excess + 1.5
            if step > 0
            else 0.3 * excess + 2.0 * ("of" in between and not names_a_kind)
        )
    if word.inflects:
        return 0.0 if names_a_kind else excess + (1.5 if step > 0 else 3.0)
    return 4.0 * excess + (1.5 if step > 0 else 3.0)


def _size(question: Question, span: range) -> int:
    return sum(question.folded(place) not in FUNCTION for place in span)
