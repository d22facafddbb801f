"""Have the user's model word plans, and keep the wordings that are read back as the same plan."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from llmkg.folders import digest
from llmkg.graph.protocol import EXAMPLES
from llmkg.llm.asking import Asker
from llmkg.llm.indifferent import IndifferentModel
from llmkg.llm.protocol import LanguageModel, Prompt, generate_each
from llmkg.qa.method import PLACEHOLDER
from llmkg.qa.schema import SHOWN
from llmkg.qa.search import PlanSearch
from llmkg.qa.teaching.exam import best_reading, is_sure
from llmkg.qa.teaching.phrasebook import (
    FORMAT,
    NAME,
    STRANGERS,
    Phrasebook,
    Wordings,
    is_lacking,
    names_a_role,
)
from llmkg.qa.teaching.plans import Sample, meaning

FORMS = {"Nouns": 32, "Phrases": 56, "Questions": 96}  # The most tokens of each line.
TOGETHER = 9  # Plans that are worded in one pass, once it is known how long one takes.
VARIETY = 1.5  # Left alone, a model fills a list with one wording.
# A word this similar to a relation's label may name that relation, and one this similar does.
NEAR, SAME = 0.5, 0.7
_ASKS = re.compile(r"(who|what|which|when|where|how) ")


@dataclass(frozen=True, slots=True)
class Teacher:
    search: PlanSearch

    @property
    def identity(self) -> str:
        """What its wordings are filed under."""
        asker = self.search.asker
        return digest(FORMAT, asker.model.name, asker.prompts.source("word"))

    def word(self, samples: Sequence[Sample], until: float) -> Iterator[tuple[Sample, Wordings]]:
        """Give the wordings that survive, for as many of the samples as there is time for."""
        began, done = time.monotonic(), 0
        for forms, alike in groupby(samples, _forms):
            waiting = [*alike]
            while waiting and (now := time.monotonic()) < until:
                fit = (until - now) * done / (now - began) if done else 2
                if not (batch := waiting[: int(min(fit, TOGETHER))]):
                    return
                for sample, drafted in zip(batch, self._drafts(batch, forms), strict=True):
                    kept = self._survivors(sample, drafted, until)
                    if time.monotonic() >= until:
                        return
                    yield sample, kept
                waiting, done = waiting[len(batch) :], done + len(batch)

    def with_strangers(self, book: Phrasebook) -> Phrasebook:
        """Add common nouns for relations that the graph lacks, and take out those that it has."""
        labels = [relation.label for relation in self.search.schema.relations.values()]
        own = [noun for name in book if not is_lacking(name) for noun in book[name].nouns]
        encode = self.search.lexicon.encoder.encode
        known = encode([*labels, *own])

        def foreign(nouns: Sequence[str], limit: float) -> tuple[str, ...]:
            return tuple(noun for noun in nouns if (known @ encode([noun])[0]).max() < limit)

        strangers = self.search.asker.prompts.render("phrasing", "strangers").split()
        return {
            name: replace(own, nouns=foreign(own.nouns, SAME)) if is_lacking(name) else own
            for name, own in book.items()
        } | {STRANGERS: Wordings(foreign(strangers, NEAR))}

    def _drafts(self, samples: Sequence[Sample], forms: Sequence[str]) -> list[Wordings]:
        asker, opening = self.search.asker, f"{forms[0]}:"
        shared = (asker.prompts.render("word", "instructions"),)
        prompts = [Prompt(shared, self._request(asker, each) + opening) for each in samples]
        pattern = "".join(rf"[^\n]+\n{form}:" for form in forms[1:]) + r"[^\n]+\n+"
        limit = sum(FORMS[form] for form in forms)
        texts = generate_each(asker.model, prompts, pattern, limit, VARIETY)
        return [parsed(opening + text) for text in texts]

    def _request(self, asker: Asker, sample: Sample) -> str:
        hops, kind = sample.reading.hops, sample.kind
        if not hops:
            return asker.prompts.render("word", "lacking", kind=kind)
        sense = hops[0].sense
        facts = [] if hops[1:] else self.search.graph.sample(sense.id, EXAMPLES)
        values = [*dict.fromkeys(fact.tail.label for fact in facts)][:SHOWN]
        return asker.prompts.render(
            "word", "plan", kind=kind, phrase=sample.reading.said, label=sense.label, values=values
        )

    def _survivors(self, sample: Sample, drafted: Wordings, until: float) -> Wordings:
        hops = sample.reading.hops
        survives = self._reads_back if hops else self._is_lacking

        def kept(texts: Sequence[str], frame: str) -> tuple[str, ...]:
            return tuple(
                text
                for text in texts
                if time.monotonic() < until and survives(sample, frame.replace("_", text, 1))
            )

        role = not hops or names_a_role(hops[0])
        return Wordings(
            kept(drafted.nouns, "what is the _ of X") if role else drafted.nouns,
            kept(drafted.phrases, "name _"),
            kept(drafted.questions, "_"),
        )

    def _reads_back(self, sample: Sample, question: str) -> bool:
        """Ask the encoder first, which is quick, unless the plan has a direction to tell."""
        hops = sample.reading.hops
        search = self._within(len(hops))
        directed = any(hop.sense.two_way for hop in hops)
        return any(
            meaning(found.reading) == meaning(sample.reading)
            for reader in (asking(IndifferentModel(), search), search)[directed:]
            if (found := best_reading(reader, question, sample))
        )

    def _within(self, depth: int) -> PlanSearch:
        """Give a search without the longer readings, which would cost most of the time.

        The wording has to tell its plan by itself, so what the node happens to lack is no help.
        """
        settings = self.search.settings
        blind = settings.score | {"empty": 0.0, "bypassed": 0.0}
        return replace(self.search, settings=replace(settings, depth=depth, score=blind))

    def _is_lacking(self, sample: Sample, question: str) -> bool:
        words = self.search.lexicon.compare(question).by_word.values()
        if max(similarities.max() for similarities in words) >= SAME:
            return False
        return not is_sure(self.search, best_reading(self._within(1), question, sample))


def asking(model: LanguageModel, search: PlanSearch) -> PlanSearch:
    return replace(search, asker=replace(search.asker, model=model))


def parsed(text: str) -> Wordings:
    """Read the lines of a reply. An item that the token limit cut short has no end, and is left."""
    lists = {
        form.lower(): [*dict.fromkeys(each.strip(" ?.") for each in re.split(r"[|\n]", rest)[:-1])]
        for form, rest in re.findall(rf"^({'|'.join(FORMS)}):(.*\n?)", text, re.MULTILINE)
    }
    nouns = [
        each for each in lists.pop("nouns", ()) if re.fullmatch(r"[^\WX]+([ -][^\WX]+)?", each)
    ]
    lists["phrases"] = [each for each in lists.get("phrases", ()) if not _ASKS.match(each)]
    named = {
        form: tuple(each for each in texts if len(NAME.findall(each)) == 1 and each != PLACEHOLDER)
        for form, texts in lists.items()
    }
    return replace(Wordings(**named), nouns=tuple(nouns))


def _forms(sample: Sample) -> tuple[str, ...]:
    match len(sample.reading.hops):
        case 0:
            return "Nouns", "Questions"
        case 1:
            return tuple(FORMS)
        case 2 if sample.is_turn:
            return "Phrases", "Questions"
        case _:
            return ("Questions",)
