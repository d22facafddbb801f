"""Recombine a few wordings of each hop into many questions about whole plans."""

import random
from collections import Counter, defaultdict
from dataclasses import replace

from llmkg.graph.plan import Step
from llmkg.llm.prompts import Prompts
from llmkg.qa.linking.english import plural
from llmkg.qa.method import PLACEHOLDER
from llmkg.qa.readings import Hop, Reading
from llmkg.qa.teaching.english import (
    ALIKE,
    NAMED_OBJECT,
    WHICH,
    fitting,
    forms,
    is_brief,
    swapped,
    verbs_in,
)
from llmkg.qa.teaching.phrasebook import NAME, Phrasebook, Wordings, entry, names_a_role

_UNWORDED = Wordings()


class Composer:
    """Its chances only mix the styles, so that none is missing and none prevails."""

    def __init__(self, book: Phrasebook, hops: list[Hop], prompts: Prompts, seed: int) -> None:
        self.draw, self._book, self._prompts = random.Random(seed), book, prompts
        self._synonyms: dict[str, list[str]] = defaultdict(list)
        self._verbs: dict[Step, list[str]] = defaultdict(list)  # From the subject to the object.
        for hop in hops:
            for verb, subject in verbs_in(self._own(Reading((hop,))).questions):
                self._verbs[hop.step if subject else hop.step.reversed()].append(verb)
            if not names_a_role(hop):
                self._synonyms[hop.kind] += self._own(Reading((hop,))).nouns[:2]

    def question(self, reading: Reading, kind: str) -> str:
        """Ask for a reading from a kind of thing, in the teacher's words or in free ones."""
        hop = reading.hops[-1]
        asked = self.asked(reading, kind) if self._chance(0.55) else ""
        if reading.count:
            counted, changed = WHICH.subn("how many ", asked, 1)
            return counted if changed else self.line("count", phrase=self.phrase(reading, kind))
        if asked:
            return asked
        questions = self._own(Reading((hop,))).questions
        who = "who" if any(each.startswith("who") for each in questions) else "what"
        source = self.phrase(_before(reading), kind)
        if self._chance(0.3) and (asked := self._with_verb("ask_", hop, source, who=who)):
            return asked
        if names_a_role(hop) and not reading.others and self._chance(0.4):
            owner = self._noun(reading.hops[-2].kind if reading.hops[1:] else kind)
            return self.line("ask_role", source=source, who=who, owner=owner, **self._role(hop))
        return self.line("ask", phrase=self.phrase(reading, kind), who=who)

    def asked(self, reading: Reading, kind: str) -> str:
        """Put one of the teacher's questions, about the whole plan or its last hop, if any."""
        whole, last = self._own(reading).questions, self._own(Reading(reading.hops[-1:])).questions
        if whole and (not last or self._chance(0.6)):
            return self.filled(self.draw.choice(whole), self.phrase(Reading(()), kind))
        source = self.phrase(_before(reading), kind)
        if not (fit := fitting(last, source)):
            return ""
        question = self.draw.choice(fit)
        if self._chance(0.3):
            question = NAMED_OBJECT.sub("what", question)
        if len(reading.hops) == 2 and reading.others:
            if question.startswith(f"{PLACEHOLDER} ") and self._chance(0.7):
                source += " also"
            elif self._chance(0.5):
                question = WHICH.sub(r"\g<0>other ", question, 1)
        return self.filled(question, source)

    def phrase(self, reading: Reading, kind: str) -> str:
        """Describe what a reading leads to."""
        if not reading.hops:
            return self.line("name", noun=self._noun(kind)) if self._chance(0.2) else PLACEHOLDER
        if len(reading.hops) == 2 and reading.others and self._chance(0.55):
            return self._turn(reading, kind)
        hop, source = reading.hops[-1], self.phrase(_before(reading), kind)
        if self._chance(0.2 if names_a_role(hop) else 0.5) and (
            said := self._with_verb("", hop, source)
        ):
            return said
        if names_a_role(hop) and self._chance(0.75):
            return self.line("role", source=source, brief=is_brief(source), **self._role(hop))
        own = self._own(Reading((hop,))).phrases
        plain = hop.sense.wording.phrase(PLACEHOLDER, hop.inverse, hop.kind)
        return self.filled(self.draw.choice(fitting((*own, plain), source) or [plain]), source)

    def filled(self, wording: str, source: str) -> str:
        """Put a phrase in the place of X, and like words in that of some others."""
        for kind, synonyms in self._synonyms.items():
            usual = [noun for noun, _ in Counter([kind, *synonyms]).most_common(2)]
            if self._chance(0.7):
                noun = self.draw.choice([*forms(self._noun(kind)).values()])
                wording = swapped(wording, [*usual, *map(plural, usual)], noun)
        for words in ALIKE:
            if self._chance(0.25):
                wording = swapped(wording, words, self.draw.choice(words))
        return NAME.sub(lambda _: source, wording, 1).replace("the the ", "the ")

    def line(self, macro: str, **values: object) -> str:
        lines = self._prompts.render("phrasing", macro, **values).splitlines()
        return self.draw.choice(lines)

    def _turn(self, reading: Reading, kind: str) -> str:
        out, back = reading.hops
        if (own := self._own(reading).phrases) and self._chance(0.4):
            return self.filled(self.draw.choice(own), PLACEHOLDER)
        macro, role, other = ("fellows", back, out) if out.inverse else ("sharing", out, back)
        source, kinds = self.phrase(Reading(()), kind), plural(self._noun(other.kind))
        verb = self.draw.choice(self._verbs[role.step.reversed()] or [""])
        return self.line(macro, source=source, kinds=kinds, verb=verb, **self._role(role))

    def _with_verb(self, form: str, hop: Hop, source: str, **values: str) -> str:
        """Word a hop with one of its relation's verbs, in either voice, if it has any."""
        verbs = [("object", verb) for verb in self._verbs[hop.step]]
        verbs += [("subject", verb) for verb in self._verbs[hop.step.reversed()]]
        if not verbs:
            return ""
        part, verb = self.draw.choice(verbs)
        nouns = forms(self._noun(hop.kind))
        return self.line(form + part, source=source, verb=verb, **nouns, **values)

    def _role(self, hop: Hop) -> dict[str, str]:
        wording = hop.sense.wording
        label = [wording.label] * (wording.grammar == "noun" and not hop.inverse)
        nouns = [*self._own(Reading((hop,))).nouns, *label] or [f"{hop.sense.label} {hop.kind}"]
        return forms(self.draw.choice([*nouns, nouns[0]]))

    def _noun(self, kind: str) -> str:
        return self.draw.choice([kind, *self._synonyms.get(kind, ())])

    def _own(self, reading: Reading) -> Wordings:
        return self._book.get(entry(reading), _UNWORDED)

    def _chance(self, probability: float) -> bool:
        return self.draw.random() < probability


def _before(reading: Reading) -> Reading:
    hops = reading.hops[:-1]
    return replace(reading, hops=hops, others=reading.others and len(hops) > 1, count=False)
