"""Recombine a few wordings of each hop into many questions about whole plans."""

import random
import re
from collections import defaultdict
from dataclasses import replace

from llmkg.llm.prompts import Prompts
from llmkg.qa.method import PLACEHOLDER
from llmkg.qa.readings import Hop, Reading
from llmkg.qa.teaching.phrasebook import NAME, Phrasebook, Wordings, entry, names_a_role

_WHICH = re.compile(r"\b(?:which|what) (?=\w{3,}[^s]s\b)")  # Before a plural, so not "what does".
_UNWORDED = Wordings()


class Composer:
    def __init__(self, book: Phrasebook, hops: list[Hop], prompts: Prompts, seed: int) -> None:
        self.draw, self._book, self._prompts = random.Random(seed), book, prompts
        self._synonyms: dict[str, list[str]] = defaultdict(list)
        for hop in hops:
            if not names_a_role(hop):
                self._synonyms[hop.kind] += self._own(Reading((hop,))).nouns[:2]

    def question(self, reading: Reading, kind: str) -> str:
        """Ask for a reading from a kind of thing, in the teacher's words or in free ones."""
        hop = reading.hops[-1]
        asked = self.asked(reading, kind) if self._chance(0.6) else ""
        if reading.count:
            counted, changed = _WHICH.subn("how many ", asked, 1)
            return counted if changed else self.line("count", phrase=self.phrase(reading, kind))
        if asked:
            return asked
        questions = self._own(Reading((hop,))).questions
        who = "who" if any(each.startswith("who") for each in questions) else "what"
        if names_a_role(hop) and not reading.others and self._chance(0.4):
            source = self.phrase(_before(reading), kind)
            return self.line("ask_role", source=source, who=who, **self._role(hop))
        return self.line("ask", phrase=self.phrase(reading, kind), who=who)

    def asked(self, reading: Reading, kind: str) -> str:
        """Put one of the teacher's questions, about the whole plan or its last hop, if any."""
        whole, last = self._own(reading).questions, self._own(Reading(reading.hops[-1:])).questions
        if whole and (not last or self._chance(0.6)):
            return self.filled(self.draw.choice(whole), self.phrase(Reading(()), kind))
        if not last:
            return ""
        question, source = self.draw.choice(last), self.phrase(_before(reading), kind)
        if len(reading.hops) == 2 and reading.others:
            if question.startswith(PLACEHOLDER) or self._chance(0.2):
                source += " also"
            elif self._chance(0.5):
                question = _WHICH.sub(r"\g<0>other ", question, 1)
        return self.filled(question, source)

    def phrase(self, reading: Reading, kind: str) -> str:
        """Describe what a reading leads to."""
        if not reading.hops:
            return self.line("name", noun=self._noun(kind)) if self._chance(0.2) else PLACEHOLDER
        if len(reading.hops) == 2 and reading.others and self._chance(0.55):
            return self._turn(reading, kind)
        hop, source = reading.hops[-1], self.phrase(_before(reading), kind)
        brief = source.startswith(PLACEHOLDER)
        if names_a_role(hop) and self._chance(0.7):
            return self.line("role", source=source, brief=brief, **self._role(hop))
        own = self._own(Reading((hop,))).phrases
        plain = hop.sense.wording.phrase(PLACEHOLDER, hop.inverse, hop.kind)
        # "The maker of X's parts" could be read two ways.
        fitting = [each for each in (*own, plain) if brief or not each.startswith(PLACEHOLDER)]
        return self.filled(self.draw.choice(fitting), source)

    def filled(self, wording: str, source: str) -> str:
        """Put a phrase in the place of X, and other nouns in that of some kinds."""
        for kind in self._synonyms:
            noun = self._noun(kind)
            if kind in wording and self._chance(0.5):
                wording = _swapped(_swapped(wording, kind, noun), plural(kind), plural(noun))
        return NAME.sub(lambda _: source, wording, 1)

    def line(self, macro: str, **values: object) -> str:
        lines = self._prompts.render("phrasing", macro, **values).splitlines()
        return self.draw.choice(lines)

    def _turn(self, reading: Reading, kind: str) -> str:
        out, back = reading.hops
        if (own := self._own(reading).phrases) and self._chance(0.4):
            return self.filled(self.draw.choice(own), PLACEHOLDER)
        macro, role, other = ("fellows", back, out) if out.inverse else ("sharing", out, back)
        source, kinds = self.phrase(Reading(()), kind), plural(self._noun(other.kind))
        return self.line(macro, source=source, kinds=kinds, **self._role(role))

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


def forms(noun: str) -> dict[str, str]:
    return {"noun": noun, "nouns": plural(noun)}


def plural(noun: str) -> str:
    if noun.endswith("s"):
        return noun
    return re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(ch|sh|x)$", r"\1e", noun)) + "s"


def _swapped(text: str, word: str, other: str) -> str:
    return re.sub(rf"\b{re.escape(word)}\b", lambda _: other, text)


def _before(reading: Reading) -> Reading:
    hops = reading.hops[:-1]
    return replace(reading, hops=hops, others=reading.others and len(hops) > 1, count=False)
