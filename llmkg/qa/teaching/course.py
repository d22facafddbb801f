"""From a graph to a student: wordings, lessons, tuning and an exam, within a time limit."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from filelock import FileLock, Timeout

from llmkg.errors import InputError
from llmkg.graph.protocol import Graph
from llmkg.llm.hub import model_folder
from llmkg.llm.indifferent import IndifferentModel
from llmkg.llm.tuning.recipe import Recipe, read_recipe
from llmkg.llm.tuning.trainer import Tuned, interrupted, tune
from llmkg.qa.assembly import Assembly
from llmkg.qa.models import Models
from llmkg.qa.schema import Sense
from llmkg.qa.search import PlanSearch
from llmkg.qa.teaching import phrasebook
from llmkg.qa.teaching.curriculum import Curriculum
from llmkg.qa.teaching.exam import PRIOR, Mark, Question, calibrated, sit
from llmkg.qa.teaching.phrasebook import Phrasebook, entry
from llmkg.qa.teaching.plans import Plans
from llmkg.qa.teaching.student import (
    FOLDER,
    Card,
    discard,
    install,
    language_of,
    led_by,
    short_prompts,
)
from llmkg.qa.teaching.teacher import Teacher, asking

EXAM_SHARE = 0.07  # Of the time, for the rivals' exam. As much is kept for the student's.
LOADING = 10.0  # Seconds that are kept for loading the student.
VALIDATION = 24  # Questions that pick the best checkpoint, and so cannot judge it.
FEWEST = 10  # Held-out questions with an answer, below which nothing wins.


@dataclass(frozen=True, slots=True)
class Teaching:
    """A recipe's table `teaching`, as adapters/README.md describes it."""

    wording_share: float
    plans: int
    questions: int
    held_out: int
    model_weight: float

    def __post_init__(self) -> None:
        if not (0 < self.wording_share <= 0.8 and 0 < self.model_weight < math.inf):
            raise InputError("A recipe's wording_share is up to 0.8, and its model_weight above 0.")


@dataclass(frozen=True, slots=True)
class Taught:
    """The shares are of held-out questions, and None where there are none to count."""

    adapter: Path | None  # None if the student lost, which leaves any earlier one in use.
    relations: int  # Those that the teacher had time to word.
    wordings: int  # Those that survived the round trip.
    trained_on: int
    held_out: int
    right: float | None  # Of those with an answer, the share that the student reads right,
    right_untuned: float | None  # that the same model does without its adapter,
    right_without_model: float | None  # and that the text encoder does alone.
    sure: float | None  # Of those with an answer, the share that the student answers.
    right_when_sure: float | None  # Of all that it answers.
    refused: float | None  # Of those about a relation that the graph lacks.
    seconds: float


def teach(
    graph: Graph,
    workspace: Path,
    models: Models,
    recipe: str | Path | None = None,
    minutes: float = 30,
) -> Taught:
    """Tune a student for a graph, and put it in use if it wins. It resumes if interrupted."""
    began, tables = time.monotonic(), read_recipe("student", recipe)
    lora, teaching = Recipe(**tables["lora"]), Teaching(**tables["teaching"])
    if not 0 < minutes < math.inf:
        raise InputError(f"--minutes is a number above 0, not {minutes}.")
    if models.settings.no_llm:
        raise InputError("Learning with no examples needs a language model. Leave out --no-llm.")
    if not graph.relations():
        raise InputError("The graph has no facts to learn from.")
    model_folder(lora.base, models.progress)  # A wrong name should not wait for the teacher.
    folder = workspace / FOLDER
    try:
        with FileLock(folder / "lock", timeout=0):
            search = Assembly(graph, workspace, models).search
            return _Course(search, folder, models, lora, teaching, began, 60 * minutes).run()
    except Timeout:
        raise InputError(f"Another process is teaching the student in {folder}.") from None


@dataclass(frozen=True, slots=True)
class _Course:
    search: PlanSearch
    folder: Path
    models: Models
    lora: Recipe
    teaching: Teaching
    began: float
    seconds: float

    def run(self) -> Taught:
        search, models, state = self.search, self.models, self.search.graph.state
        senses = self._senses()
        plans = Plans(search.graph, senses, search.settings.depth, self.lora.seed)
        book, relations = self._wordings(plans), [sense.id for sense in senses]
        taught, held = (
            Curriculum.of(plans, half, short_prompts(search), self.lora.seed)
            for half in phrasebook.split(book)
        )
        lessons, questions = taught.lessons(self.teaching.questions), held.exam(self._questions)
        seen = {pair.prompt for pair in lessons}
        questions = [each for each in questions if held.pair(each).prompt not in seen]
        cut = min(VALIDATION, len(questions) // 4)
        if sum(each.answerable for each in questions[cut:]) < FEWEST:
            raise InputError(
                "Too few of the model's wordings survived to test a student on. Run it again "
                "with more --minutes, or with a better --model."
            )

        exam_began = time.monotonic()
        untuned, encoder = self._rivals(questions[cut:])
        exam_seconds = time.monotonic() - exam_began
        tuned = tune(
            self.lora,
            lessons,
            [*map(held.pair, questions[:cut])],
            self.folder,
            seconds=self._at(1) - time.monotonic() - exam_seconds - LOADING,
            dtype=models.settings.dtype,
            device=models.settings.device,
            progress=models.progress,
        )
        student, marks = self._examined(tuned, [mark.question for mark in untuned])
        right, *rivals = (_accuracy(own[: len(marks)]) for own in (marks, untuned, encoder))
        answerable = [mark for mark in marks if mark.question.answerable]
        wins = len(answerable) >= FEWEST and all((right or 0) > (each or 0) for each in rivals)
        if wins:
            weights = self.teaching.model_weight, student.settings.confidence
            language = language_of(search, relations)
            card = Card(tuned.base, tuned.adapter.name, state, relations, language, *weights)
            install(card, self.folder)
        else:
            discard(tuned.adapter)
        worded = {
            each.reading.hops[0].sense for each in plans.singles if entry(each.reading) in book
        }
        return Taught(
            adapter=tuned.adapter if wins else None,
            relations=len(worded),
            wordings=sum(len(own) for name, own in book.items() if name != phrasebook.STRANGERS),
            trained_on=tuned.pairs,
            held_out=len(marks),
            right=right,
            right_untuned=rivals[0],
            right_without_model=rivals[1],
            sure=_share(mark.sure(student) for mark in answerable),
            right_when_sure=_share(mark.right for mark in marks if mark.sure(student)),
            refused=_share(
                not each.sure(student) for each in marks if not each.question.answerable
            ),
            seconds=time.monotonic() - self.began,
        )

    @property
    def _questions(self) -> int:
        return self.teaching.held_out + VALIDATION

    def _at(self, share: float) -> float:
        return self.began + share * self.seconds

    def _senses(self) -> list[Sense]:
        """Study the largest relations, and as many more as leave time to word some."""
        schema, senses = self.search.schema, list[Sense]()
        for relation in sorted(schema.relations.values(), key=lambda relation: -relation.facts):
            if senses and time.monotonic() > self._at(self.teaching.wording_share / 2):
                break
            senses += schema.senses([relation.id]).values()
        return senses

    def _wordings(self, plans: Plans) -> Phrasebook:
        """Give what the teacher has said before, and what it adds in its share of the time."""
        teacher = Teacher(self.search)
        path = self.folder / f"wordings-{teacher.identity}.json"
        book = phrasebook.read(path)
        syllabus = plans.syllabus(self.teaching.plans, self.lora.seed)
        # New wordings would make other lessons, which no checkpoint was trained on.
        wanted = [] if interrupted(self.folder) else syllabus
        wanted = [each for each in wanted if entry(each.reading, each.kind) not in book]
        self.models.progress(f"Wording {len(wanted)} plans")
        for sample, wordings in teacher.word(wanted, self._at(self.teaching.wording_share)):
            book[entry(sample.reading, sample.kind)] = wordings
            phrasebook.write(book, path)
            self.models.progress(f"Worded {len(book)} of {len(syllabus)} plans")
        return teacher.with_strangers(book)

    def _rivals(self, questions: Sequence[Question]) -> list[list[Mark]]:
        models = self.models.local(self.lora.base), IndifferentModel()
        self.models.progress("Testing the small model before tuning")
        until = time.monotonic() + EXAM_SHARE * self.seconds
        return sit([asking(model, self.search) for model in models], questions, until)

    def _examined(
        self, tuned: Tuned, questions: Sequence[Question]
    ) -> tuple[PlanSearch, list[Mark]]:
        model = self.models.local(tuned.base, str(tuned.adapter))
        self.models.progress("Testing the student")
        student = led_by(model, self.search, self.teaching.model_weight, PRIOR)
        [marks] = sit([student], questions, self._at(1) - LOADING / 5)
        return calibrated(student, marks), marks


def _accuracy(marks: Sequence[Mark]) -> float | None:
    return _share(mark.right for mark in marks if mark.question.answerable)


def _share(truths: Iterable[bool]) -> float | None:
    listed = [*truths]
    return fmean(listed) if listed else None
