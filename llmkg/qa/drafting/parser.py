"""Take a question apart: find the names, amounts and texts that a query may use, and its cues."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from llmkg.graph.facts import Node, Term, Value, term_of
from llmkg.graph.labels import relation_label
from llmkg.graph.plan import Exists, Follow, Having, QualifierTest, Start, Step
from llmkg.graph.protocol import Graph
from llmkg.qa.affinity import Lexicon, Vector
from llmkg.qa.drafting.amounts import Amount, amounts, overlap, overlaps
from llmkg.qa.drafting.cues import Cue, cues
from llmkg.qa.drafting.kinds import Kinds
from llmkg.qa.drafting.parts import Carrier, Known, Name, Parts, Text, masked
from llmkg.qa.drafting.profiles import Profiles
from llmkg.qa.linking.english import FUNCTION, SYNONYMS, stem
from llmkg.qa.linking.linker import SURE
from llmkg.qa.linking.mentions import Linking, Match, Mention
from llmkg.qa.linking.question import QUOTED
from llmkg.qa.linking.text import WORD

AKIN = 0.62  # From this similarity, a word may stand for a value that is spelled otherwise.
_AS_AKIN = 0.05  # Values this near to the nearest are offered too.
_NAMESAKES = 50


@dataclass(frozen=True)
class Parser:
    graph: Graph
    profiles: Profiles
    kinds: Kinds
    lexicon: Lexicon
    title: str = ""  # What the graph itself is called.

    def parts(self, question: str, linking: Linking) -> Parts:
        found, mentions = amounts(question), [*self._entities(linking.mentions)]
        sure = [each.span for each in mentions if _is_sure(each) and not _inside(each, found)]
        found = [each for each in found if not any(_within(each.span, span) for span in sure)]
        taken = [*sure, *(each.span for each in found)]
        odd = {
            span: question[span.start : span.stop]
            for text in linking.unknown
            for span in _outside(text, question, taken)
        }
        own = [span for span, text in odd.items() if self._is_own(text)]
        unknown = [span for span, text in odd.items() if span not in own and _has_capital(text)]
        quoted = [range(*each.span(each.lastindex or 0)) for each in QUOTED.finditer(question)]
        wording = masked(question, [*sure, *quoted, *unknown, *own])
        asked = cues(wording, self._labels) | self._details(wording)

        asides = (each for each in linking.asides if not overlaps(each.span, unknown))
        meant = [*mentions, *self._entities([*filter(self._may_be_meant, asides)])]
        names, texts = self._values(question, meant, unknown, [*taken, *own])
        asked |= {"detail"} if any(text.is_spelled for text in texts) else set()
        for span in dict.fromkeys([*quoted, *odd, *(each.span for each in meant)]):
            text = question[span.start : span.stop]
            texts.append(Text(span, text, self._carriers(text) if span in unknown else None))
        if "text" in asked:
            texts += _words(question, {text.span for text in texts})

        usable = [name.span for name in names] + [text.span for text in texts if text.carriers]
        lost = [odd[span] for span in unknown if "text" not in asked and not overlaps(span, usable)]
        required = [*sure, *quoted, *unknown, *(each.span for each in found if not each.in_words)]
        digits = (range(*each.span()) for each in re.finditer(r"\d+", question))
        required += [span for span in digits if not overlaps(span, [*required, *own])]
        among = self._name(linking.among) if linking.among else None
        return Parts(question, wording, mentions, names, found, texts, required, asked, lost, among)

    def located(self, parts: Parts) -> Parts:
        """Find where edges carry each text. That reads whole relations, so it waits for a query."""
        texts = [
            replace(each, carriers=self._carriers(each.text)) if each.carriers is None else each
            for each in parts.texts
        ]
        return replace(parts, texts=texts)

    def _values(
        self, question: str, meant: Sequence[Mention], unknown: list[range], taken: list[range]
    ) -> tuple[list[Name], list[Text]]:
        """Give the names, and the values that other words mean: of nodes, and then of edges."""
        spelled = [each.span for each in meant if each.matches[0].how != "partial"]
        akin = [
            *self._akin(question, [*unknown, *_phrases(question, [*taken, *spelled, *unknown])])
        ]
        names = map(self._name, [*meant, *(each for each, carrier in akin if not carrier)])
        texts = [
            Text(each.span, name, frozenset([carrier]), name.lower() == each.text.lower())
            for each, carrier in akin
            if carrier and (name := each.matches[0].name)
        ]
        return [name for name in names if name.known], texts

    def _entities(self, mentions: Sequence[Mention]) -> Iterator[Mention]:
        """Leave out those that name a type, which a query says by its table, or the graph."""
        for mention in mentions:
            if mention.matches[0].term not in self.kinds.ids and not (
                mention.matches[0].how in ("partial", "typo") and self._is_own(mention.text)
            ):
                yield mention

    def _may_be_meant(self, aside: Mention) -> bool:
        """Many common words are also some title, if their case is ignored."""
        best = aside.matches[0]
        return aside.text == best.name or " " in aside.text or best.term in self._shared

    def _name(self, mention: Mention) -> Name:
        matches = mention.matches[:_NAMESAKES]
        terms = [match.term for match in matches]
        steps = self.graph.next_steps([Start((term,)) for term in terms])
        found = zip(matches, self.graph.nodes(terms), steps, strict=True)
        known = [Known(match, node, frozenset(own)) for match, node, own in found if node]
        return Name(mention.span, mention.text, known, mention.nodes)

    def _akin(
        self, question: str, spans: Sequence[range]
    ) -> Iterator[tuple[Mention, Carrier | None]]:
        """Find the values that phrases are nearer to than to any of the graph's wording."""
        if not (spans and self._groups):
            return
        texts = [question[span.start : span.stop] for span in spans]
        vectors = self.lexicon.encoder.encode(texts)
        nearness = vectors @ self._group_vectors.T
        for own, text in zip(nearness, texts, strict=True):
            own[np.isin(self._group_labels, SYNONYMS.get(text.lower(), ()))] = 1
        floors = np.maximum((vectors @ self._wording_vectors.T).max(1), AKIN)
        for span, text, own, floor in zip(spans, texts, nearness, floors, strict=True):
            beside = nearness[[overlap(span, other) for other in spans]]
            near = (own > max(floor, own.max() - _AS_AKIN)) & (own >= beside.max(0))
            for place in np.flatnonzero(near):
                carrier, node = self._groups[place]
                match = Match(term_of(node), node.label, "meaning", 5 * (float(own[place]) - 1))
                yield Mention(span.start, span.stop, text, (match,), 0.0), carrier

    def _details(self, wording: str) -> set[Cue]:
        """Look for a word that names what no path reaches: a qualifier, or a yes-or-no field."""
        words = {stem(word) for word in WORD.findall(wording.lower()) if word not in FUNCTION}
        return {"detail"} if words & self._detail_stems else set()

    def _carriers(self, text: str) -> frozenset[Carrier]:
        def carried(relation: str, qualifier: str) -> bool:
            step, test = Step(relation), QualifierTest(qualifier, "=", Value(text))
            return bool(self.graph.run(Exists(Follow(Having(step), step, where=(test,)))).value)

        return frozenset(
            (profile.relation.id, qualifier)
            for profile in self.profiles.main
            for qualifier, form in profile.qualifiers.items()
            if form == "text" and carried(profile.relation.id, qualifier)
        )

    def _is_own(self, text: str) -> bool:
        """Tell whether a name is the graph's, as in "which Tolkien characters" of tolkien.ttl."""
        return "".join(WORD.findall(text.lower().removesuffix("'s"))) in self._own

    @cached_property
    def _own(self) -> set[str]:
        ids = [self.title, *self.profiles.relations, *self.kinds.ids]
        runs = (
            re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", id).lower()) for id in ids
        )
        return {
            "".join(run[at : at + n]) for run in runs for n in (1, 2, 3) for at in range(len(run))
        }

    @cached_property
    def _detail_stems(self) -> set[str]:
        def stems(labels: Iterable[str]) -> set[str]:
            return {
                stem(word) for label in labels for word in relation_label(label).lower().split()
            }

        main = self.profiles.main
        details = [name for profile in main for name in profile.qualifiers]
        details += [profile.relation.label for profile in main if profile.form == "boolean"]
        plain = [profile.relation.label for profile in main if profile.form != "boolean"]
        return stems(details) - stems([*plain, *self.kinds.types])

    @cached_property
    def _labels(self) -> set[str]:
        return {relation.label.lower() for relation in self.profiles.relations.values()}

    @cached_property
    def _groups(self) -> list[tuple[Carrier | None, Node]]:
        groups = (
            ((profile.relation.id, qualifier) if qualifier else None, node)
            for profile in self.profiles.main
            for qualifier, node in profile.groups
            if term_of(node) not in self.kinds.ids
        )
        return [*dict.fromkeys(groups)]

    @cached_property
    def _shared(self) -> set[Term]:
        return {term_of(node) for _, node in self._groups}

    @cached_property
    def _group_labels(self) -> list[str]:
        return [node.label.lower() for _, node in self._groups]

    @cached_property
    def _group_vectors(self) -> Vector:
        return self.lexicon.kept([node.label for _, node in self._groups])

    @cached_property
    def _wording_vectors(self) -> Vector:
        labels = [profile.relation.label for profile in self.profiles.main]
        return self.lexicon.kept([*labels, *self.kinds.types])


def _is_sure(mention: Mention) -> bool:
    spelled = mention.matches[0].how == "exact" and mention.text.isupper() and mention.text[1:]
    return mention.score >= SURE or bool(spelled)


def _has_capital(text: str) -> bool:
    return any(word[0].isupper() for word in text.split())


def _phrases(question: str, taken: Sequence[range]) -> list[range]:
    """List the words that say something, alone and in pairs."""
    found = (word for word in WORD.finditer(question) if word[0].lower() not in FUNCTION)
    words = [range(*word.span()) for word in found if word[0][1:]]
    words = [word for word in words if not overlaps(word, taken)]
    return [*words, *(range(a.start, b.stop) for a, b in pairwise(words) if b.start - a.stop == 1)]


def _words(question: str, known: set[range]) -> Iterator[Text]:
    """List the words that another text may be asked to contain."""
    for word in WORD.finditer(question):
        if (span := range(*word.span())) not in known and word[0] not in FUNCTION - {"a"}:
            yield Text(span, word[0])
            if re.fullmatch(r"[a-z]{3,}[^s]s", word[0]):
                yield Text(span, word[0][:-1])


def _outside(text: str, question: str, taken: Sequence[range]) -> Iterator[range]:
    """Find the stretches of an unknown name that are no amounts, as in "100 and Danish"."""
    start = question.find(text)
    words = WORD.finditer(question, start, start + len(text))
    for is_taken, run in groupby(words, lambda word: overlaps(range(*word.span()), taken)):
        if (named := [word for word in run if word[0] not in FUNCTION]) and not is_taken:
            yield range(named[0].start(), named[-1].end())


def _within(span: range, other: range) -> bool:
    return span != other and other.start <= span.start and span.stop <= other.stop


def _inside(mention: Mention, found: Sequence[Amount]) -> bool:
    return any(each.span == mention.span or _within(mention.span, each.span) for each in found)
