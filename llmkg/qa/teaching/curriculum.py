"""The questions that a student trains on, and those that it is examined on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase

from llmkg.llm.asking import Asker
from llmkg.llm.indifferent import IndifferentModel
from llmkg.llm.prompts import Prompts
from llmkg.llm.tuning.pairs import Pair
from llmkg.qa.method import PLACEHOLDER
from llmkg.qa.readings import UNSUPPORTED, Reading
from llmkg.qa.teaching.composer import Composer
from llmkg.qa.teaching.english import forms, is_brief
from llmkg.qa.teaching.exam import Question
from llmkg.qa.teaching.phrasebook import Phrasebook, Wordings, entry
from llmkg.qa.teaching.plans import Plans, Sample

# Shares of the questions.
LACKING, BEYOND, COUNTING = 0.1, 0.05, 0.07
NAMESAKES = 0.15  # Those whose X may also be of another kind.
UNANSWERABLE = 0.25  # Of the held-out ones.
TRIES = 20  # For each question wanted, since a small graph has few.


@dataclass(frozen=True, slots=True)
class Curriculum:
    plans: Plans
    book: Phrasebook
    composer: Composer
    asker: Asker  # For its prompts alone.

    @classmethod
    def of(cls, plans: Plans, book: Phrasebook, prompts: Prompts, seed: int) -> "Curriculum":
        hops = [each.reading.hops[0] for each in plans.singles]
        return cls(
            plans, book, Composer(book, hops, prompts, seed), Asker(IndifferentModel(), prompts)
        )

    def lessons(self, count: int) -> list[Pair]:
        """Give questions in the student's prompts, each with what it should say."""
        return [pair for _ in range(count) for pair in self._lesson()]

    def pair(self, question: Question) -> Pair:
        words = question.sample.reading.words if question.answerable else [UNSUPPORTED]
        return self._pair(question.text, [question.sample.kind], words)

    def exam(self, count: int) -> list[Question]:
        """Give distinct questions, each built on a wording that the teacher gave."""
        draw, questions = self.composer.draw, dict[str, Question]()
        worded = [each for each in self.plans.all if self._own(each).questions]
        for _ in range(TRIES * count):
            if draw.random() < UNANSWERABLE:
                text, sample = self._lacking()
                question = Question(text, sample, answerable=False)
            else:
                sample = draw.choice(worded) if worded and draw.random() < 0.4 else self._any()
                question = Question(self.composer.asked(sample.reading, sample.kind), sample)
            if question.text and len(questions) < count:
                questions.setdefault(question.text, question)
        return [*questions.values()]

    def _lesson(self) -> Iterator[Pair]:
        composer, draw, sample = self.composer, self.composer.draw, self._any()
        reading, sort = sample.reading, draw.random()
        words: Sequence[str] = [UNSUPPORTED]
        if sort < LACKING / 3:  # A real relation, of something that the graph cannot reach.
            hop, unknown = reading.hops[-1], self._unknown(PLACEHOLDER, self._lacked(sample.kind))
            text = composer.filled(composer.question(Reading((hop,)), sample.kind), unknown)
            words = (*hop.words, *words)
        elif sort < LACKING:
            text, sample = self._lacking()
        elif sort < LACKING + BEYOND:
            phrase, noun = composer.phrase(reading, sample.kind), self._any().reached
            text = composer.line("beyond", phrase=phrase, noun=noun, number=draw.randrange(2030))
        else:
            last = reading.hops[-1]
            countable = last.inverse or not last.sense.numeric
            reading = replace(reading, count=countable and sort > 1 - COUNTING)
            text, words = composer.question(reading, sample.kind), reading.words
            yield from _direction_pairs(self.asker, text, reading)
        kinds = [*dict.fromkeys([sample.kind, *[self._any().kind] * (draw.random() < NAMESAKES)])]
        yield self._pair(text, draw.sample(kinds, len(kinds)), words)

    def _pair(self, question: str, kinds: Sequence[str], words: Sequence[str]) -> Pair:
        return Pair(self.asker.prompt("path", question=question, kinds=kinds), "".join(words))

    def _lacking(self) -> tuple[str, Sample]:
        """Ask for a relation that the graph lacks, of X or of what a hop leads to."""
        composer, draw = self.composer, self.composer.draw
        sample = draw.choice(self.plans.singles)
        if draw.random() < 0.6:
            sample = replace(sample, reading=Reading(()))
        source, own = composer.phrase(sample.reading, sample.kind), self._lacked(sample.reached)
        if own.questions and draw.random() < 0.5:
            return composer.filled(draw.choice(own.questions), source), sample
        who = draw.choice(["what", "what", "who"])
        if draw.random() < 0.3:
            values = {"source": source, "who": who, "owner": sample.reached}
            return composer.line("ask_role", **values, **self._stranger(own)), sample
        return composer.line("ask", phrase=self._unknown(source, own), who=who), sample

    def _unknown(self, source: str, own: Wordings) -> str:
        return self.composer.line(
            "role", source=source, brief=is_brief(source), **self._stranger(own)
        )

    def _stranger(self, own: Wordings) -> dict[str, str]:
        draw, lists = self.composer.draw, [*filter(None, (own.nouns, self._lacked("").nouns))]
        return forms(draw.choice(draw.choice(lists)) if lists else "unknown")

    def _lacked(self, kind: str) -> Wordings:
        return self.book.get(entry(Reading(()), kind), Wordings())

    def _own(self, sample: Sample) -> Wordings:
        return self.book.get(entry(sample.reading), Wordings())

    def _any(self) -> Sample:
        return self.plans.draw(self.composer.draw)


def _direction_pairs(asker: Asker, question: str, reading: Reading) -> Iterator[Pair]:
    """Teach what `Judge.directed` asks."""
    for place in reading.open_places:
        shown = [*zip(ascii_lowercase, reading.directions(place), strict=False)]
        prompt = asker.prompt("direction", question=question, options=shown)
        yield Pair(prompt, f" {ascii_lowercase[reading.hops[place].inverse]}\n")
