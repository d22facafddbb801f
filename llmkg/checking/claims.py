"""Read a claim in plain words as one fact. Whether it is true has no say in how it is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from llmkg.checking.naming import Naming
from llmkg.completion.counts import TypeSignal
from llmkg.completion.demonstrations import about
from llmkg.errors import InputError
from llmkg.graph.facts import Relation, Term, Triple, Value
from llmkg.graph.wording import wording_of
from llmkg.llm.asking import Asker
from llmkg.llm.prompts import short
from llmkg.qa.affinity import UNRELATED, Affinity, Lexicon
from llmkg.qa.drafting.amounts import amounts, overlap, overlaps
from llmkg.qa.linking.english import FUNCTION, stem
from llmkg.qa.linking.linker import Linker
from llmkg.qa.linking.text import words_of
from llmkg.review.items import said

LONGEST = 1000  # Characters.
_HOW = "Say one thing about two, or give HEAD RELATION TAIL."
_NOT = re.compile(
    r"\b(not|never|no longer|cannot|false|untrue|(is|was|are|were|does|do|did|has|have)nt)\b"
    r"|n['\u2019]t\b",
    re.IGNORECASE,
)
# With one of these, a claim does not state a fact itself. The last group qualifies a value.
_HEDGES = re.compile(
    r"\b(than|only|no|neither|nor|if|unless|might|outside|near|without|almost|nearly)\b"
    r"|\b(before|after|since|until|between|over|under|above|below|least|most|twice|double|half"
    r"|times|about|around|roughly)\b",
    re.IGNORECASE,
)
_DOUBT = 1.0  # A name's matches that score so close to its best one are all possible.
_OFFERED = 4  # Relations, each of which the model is shown in both directions.
_FIT, _ORDER = 0.06, 0.03  # What roles that fit and the words' order add to a similarity.
_PRIOR, _RELUCTANCE = 2.0, -1.0  # Added to the model's scores: for that, and for "none".
_CLOSE, _MISFIT = 1.5, -3.5  # Of `Reading.fit`.
_NONE = "none of these"
_RELATED = 0.45  # The least similarity that will do with no model.


class End(NamedTuple):
    span: range
    text: str
    terms: tuple[Term, ...]


class Reading(NamedTuple):
    score: float
    triple: Triple
    sentence: str
    fit: float  # How usual it is for such nodes to have the relation, as a logarithm.
    namesakes: list[str]  # That suit it about as well as each other.


class Claim(NamedTuple):
    triple: Triple
    negated: bool


@dataclass(frozen=True)
class Claims:
    naming: Naming
    relations: dict[str, Relation]
    linker: Linker
    lexicon: Lexicon
    asker: Asker | None

    def read(self, claim: str) -> Claim:
        if not claim.strip() or len(claim) > LONGEST:
            raise InputError(f"A claim has from 1 to {LONGEST:,} characters. {_HOW}")
        first, second = ends = self._ends(claim)
        bounds = 0, first.span.start, first.span.stop, second.span.start, second.span.stop, None
        before, _, between, _, after = (claim[start:stop] for start, stop in pairwise(bounds))
        around = [_NOT.sub("", own) for own in (before, between, after)]
        affirmed = f"{around[0]}{first.text}{around[1]}{second.text}{around[2]}"
        reading = self._chosen(affirmed, self.lexicon.compare(rest := " X ".join(around)), ends)
        self._refuse_doubtful(reading, rest, ends)
        label = self.relations[reading.triple[1]].label
        denials = len(_NOT.findall(f"{before} {between} {after}")) - len(_NOT.findall(label))
        return Claim(reading.triple, denials % 2 == 1)

    def _refuse_doubtful(self, reading: Reading, rest: str, ends: list[End]) -> None:
        """A verdict on a fact that the claim did not state is worse than none."""
        graph, (head, relation, tail) = self.naming.graph, reading.triple
        label = self.relations[relation].label
        own, has_value = {*words_of(label)}, any(isinstance(end.terms[0], Value) for end in ends)
        for found in _HEDGES.finditer(rest):
            if found[0].lower() not in own and (found[1] or has_value):
                raise InputError(f"With {found[0]!r}, that is not one plain fact. Try `llmkg ask`.")
        if {word for word in words_of(rest) if word[0].isdigit()} - own:
            raise InputError("Write a number as 1234.5, and a date as 2012-04-17 or 17 April 2012.")
        if reading.namesakes:
            ids = ", ".join(map(repr, reading.namesakes[:5]))
            raise InputError(
                f"That may be about any of {ids}. Give HEAD RELATION TAIL, with an id."
            )
        if reading.fit < _MISFIT:
            one, other = graph.numbers([head, tail]).tolist()
            links = (
                f
                for f in about(graph, one)
                if other in f[::2] and graph.relations[f[1]] != relation
            )
            known = [
                said(graph.fact(*f), self.relations[graph.relations[f[1]]].label) for f in links
            ]
            if known or not {*map(stem, own - FUNCTION)} & {*map(stem, words_of(rest))}:
                instead = f" The graph has {known[0]}." if known else ""
                raise InputError(
                    f"The nearest relation, {label!r}, is not said of such things.{instead}"
                )

    def _ends(self, claim: str) -> list[End]:
        linking, found = self.linker.link(claim), list[End]()
        for own in amounts(claim):
            is_name = any(
                overlap(own.span, m.span) and len(m.span) > len(own.span) for m in linking.mentions
            )
            if own.until and not is_name:
                raise InputError("A period is not one plain fact. Try `llmkg ask`.")
            if not (is_name or own.in_words):
                same = [
                    m for each in linking.mentions if each.span == own.span for m in each.matches
                ]
                entities = (match.term for match in same if isinstance(match.term, str))
                found.append(
                    End(
                        own.span,
                        claim[own.span.start : own.span.stop],
                        (Value(own.text), *entities),
                    )
                )
        for mention in (*linking.mentions, *linking.asides):
            is_wanted = mention in linking.mentions or (len(found) < 2 and not linking.unknown)
            if is_wanted and not overlaps(mention.span, (end.span for end in found)):
                best = mention.matches[0].score
                terms = tuple(m.term for m in mention.matches if m.score > best - _DOUBT)
                found.append(End(mention.span, mention.text, terms))
        for name in linking.unknown:  # Beside a likelier name, the linker may doubt a plain one.
            if (terms := tuple(self.linker.named(name))) and name in claim:
                span = range(start := claim.index(name), start + len(name))
                found += [End(span, name, terms)] * (
                    not overlaps(span, (end.span for end in found))
                )
        unknown = [
            name
            for name in linking.unknown
            if not any(name in end.text or end.text in name for end in found)
        ]
        if len(found) != 2 or unknown:
            near = f" Did you mean {' or '.join(map(repr, linking.suggestions[:3]))}?" * bool(
                linking.suggestions
            )
            named = ", ".join(repr(end.text) for end in found) or "nothing that the graph has"
            cause = (
                f"The graph has no {unknown[0]!r}.{near}"
                if unknown
                else f"The claim names {named}. {_HOW}"
            )
            raise InputError(cause)
        return sorted(found, key=lambda end: end.span.start)

    def _chosen(self, claim: str, affinity: Affinity, ends: list[End]) -> Reading:
        readings = sorted(self._readings(affinity, ends), key=lambda reading: -reading.score)
        for reading in readings:
            if words_of(reading.sentence) == words_of(claim):
                return reading
        leading = [*dict.fromkeys(reading.triple[1] for reading in readings)][:_OFFERED]
        offered = [reading for reading in readings if reading.triple[1] in leading]
        if offered and self.asker:
            options = [*(reading.sentence for reading in offered), _NONE]
            scores = self.asker.lettered("claim", options, claim=claim)
            priors = [_PRIOR * (reading.score - offered[0].score) for reading in offered]
            if (best := int(np.argmax(np.add(scores, [*priors, _RELUCTANCE])))) < len(offered):
                return offered[best]
        elif (
            offered
            and (words := affinity.by_word[leading[0]]).max() >= _RELATED
            and words.min() >= UNRELATED
        ):
            return offered[0]
        near = ", ".join(repr(self.relations[id].label) for id in leading)
        raise InputError(
            f"No relation of the graph clearly says that of {ends[0].text} and {ends[1].text}."
            + f" The nearest are {near}." * bool(near)
        )

    def _readings(self, affinity: Affinity, ends: list[End]) -> Iterator[Reading]:
        """Of the namesakes that a text may mean, each relation takes those that suit it best."""
        relations = enumerate(self.naming.graph.relations)
        for (number, id), (one, other) in product(relations, (ends, ends[::-1])):
            fits = [
                (self._fit(2 * number, head) + self._fit(2 * number + 1, tail), head, tail)
                for head, term in product(one.terms, other.terms)
                if isinstance(head, str)
                if (
                    tail := term
                    if isinstance(term, str)
                    else self.naming.value(head, id, term.text)
                )
            ]
            if fits:
                fit, head, tail = max(fits, key=lambda own: own[0])
                wording = wording_of(short(self.relations[id].label))
                # "A is the budget of B" has the tail first, and "B's budget is A" the head.
                in_order = wording.grammar != "noun" and one is ends[0]
                score = affinity.promise([id]) + _FIT * fit + _ORDER * in_order
                close = [own[1:] for own in fits if own[0] > fit - _CLOSE]
                ids = (
                    {end for end in side if isinstance(end, str)}
                    for side in zip(*close, strict=True)
                )
                namesakes = [id for side in ids if len(side) > 1 for id in sorted(side)]
                sentence = wording.sentence(one.text, other.text)
                yield Reading(score, (head, id, tail), sentence, fit, namesakes)

    def _fit(self, step: int, term: Term) -> float:
        graph = self.naming.graph
        [node] = nodes = graph.numbers([term])
        if node < 0 or graph.amounts[node]:
            return 0.0
        return float(np.log(self._types.fit(step, nodes)[0, 0] + 0.01))

    @cached_property
    def _types(self) -> TypeSignal:
        return TypeSignal(self.naming.graph)
