"""From a graph to a student: wordings, lessons, tuning and an exam, within a time limit."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from llmkg.errors import InputError
from llmkg.graph.protocol import Graph
from llmkg.llm.hub import model_folder
from llmkg.llm.indifferent import IndifferentModel
from llmkg.llm.models import Models
from llmkg.llm.tuning.checkpoint import CHECKPOINT
from llmkg.llm.tuning.pairs import Pair
from llmkg.llm.tuning.recipe import Recipe, read_recipe
from llmkg.llm.tuning.trainer import Tuned, tune
from llmkg.qa.assembly import Assembly
from llmkg.qa.schema import Sense
from llmkg.qa.search import PlanSearch
from llmkg.qa.teaching import phrasebook
from llmkg.qa.teaching.curriculum import Curriculum
from llmkg.qa.teaching.exam import PRIOR, Mark, Question, Results, calibrated, enough, sit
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
        search, state, senses = self.search, self.search.graph.state, self._senses()
        plans = Plans(search.graph, senses, search.settings.depth, self.lora.seed)
        book = self._wordings(plans)
        lessons, validation, questions = self._material(plans, book)

        exam_began = time.monotonic()
        rivals = self._rivals(questions)
        tuned = self._tuned(lessons, validation, time.monotonic() - exam_began + LOADING)
        results = self._examined(tuned, rivals)
        if results.wins:
            relations = [sense.id for sense in senses]
            weights = self.teaching.model_weight, results.student.settings.confidence
            language = language_of(search, relations)
            card = Card(tuned.base, tuned.adapter.name, state, relations, language, *weights)
            install(card, self.folder)
        else:
            discard(tuned.adapter)

        worded = [each.reading for each in plans.singles if entry(each.reading) in book]
        right, right_untuned, right_without_model = results.right
        return Taught(
            adapter=tuned.adapter if results.wins else None,
            relations=len({reading.hops[0].sense for reading in worded}),
            wordings=sum(len(own) for name, own in book.items() if name != phrasebook.STRANGERS),
            trained_on=tuned.pairs,
            held_out=len(results.marks),
            right=right,
            right_untuned=right_untuned,
            right_without_model=right_without_model,
            sure=results.sure,
            right_when_sure=results.right_when_sure,
            refused=results.refused,
            seconds=time.monotonic() - self.began,
        )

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
        checkpoint = self.folder / CHECKPOINT
        wanted = [] if book and checkpoint.exists() else syllabus
        wanted = [each for each in wanted if entry(each.reading, each.kind) not in book]
        self.models.progress(f"Wording {len(wanted)} plans")
        for sample, wordings in teacher.word(wanted, self._at(self.teaching.wording_share)):
            book[entry(sample.reading, sample.kind)] = wordings
            checkpoint.unlink(missing_ok=True)
            phrasebook.write(book, path)
            self.models.progress(f"Worded {len(book)} of {len(syllabus)} plans")
        return teacher.with_strangers(book)

    def _material(
        self, plans: Plans, book: Phrasebook
    ) -> tuple[list[Pair], list[Pair], list[Question]]:
        """Give the lessons, the pairs that validate the tuning, and the exam."""
        taught, held = (
            Curriculum.of(plans, half, short_prompts(self.search), self.lora.seed)
            for half in phrasebook.split(book)
        )
        lessons = taught.lessons(self.teaching.questions)
        seen, drawn = (
            {pair.prompt for pair in lessons},
            held.exam(self.teaching.held_out + VALIDATION),
        )
        questions = [each for each in drawn if held.pair(each).prompt not in seen]
        cut = min(VALIDATION, len(questions) // 4)
        if not enough(questions[cut:]):
            raise InputError(
                "Too few of the model's wordings survived to test a student on. Run it again "
                "with more --minutes, or with a better --model."
            )
        return lessons, [*map(held.pair, questions[:cut])], questions[cut:]

    def _rivals(self, questions: Sequence[Question]) -> list[list[Mark]]:
        models = self.models.local(self.lora.base), IndifferentModel()
        self.models.progress("Testing the small model before tuning")
        until = time.monotonic() + EXAM_SHARE * self.seconds
        return sit([asking(model, self.search) for model in models], questions, until)

    def _tuned(self, lessons: list[Pair], validation: list[Pair], reserved: float) -> Tuned:
        return tune(
            self.lora,
            lessons,
            validation,
            self.folder,
            seconds=self._at(1) - time.monotonic() - reserved,
            dtype=self.models.settings.dtype,
            device=self.models.settings.device,
            progress=self.models.progress,
        )

    def _examined(self, tuned: Tuned, rivals: list[list[Mark]]) -> Results:
        model = self.models.local(tuned.base, str(tuned.adapter))
        self.models.progress("Testing the student")
        student = led_by(model, self.search, self.teaching.model_weight, PRIOR)
        [marks] = sit([student], [mark.question for mark in rivals[0]], self._at(1) - LOADING / 5)
        return Results(calibrated(student, marks), marks, rivals)
