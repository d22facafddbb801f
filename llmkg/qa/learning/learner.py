"""Learn from questions whose answers are known."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from llmkg.errors import InputError, QuestionError, SlowQueryError
from llmkg.progress import Progress
from llmkg.qa.assembly import Assembly
from llmkg.qa.learning.finding import Finder
from llmkg.qa.learning.fitting import fit
from llmkg.qa.learning.lessons import Lesson


@dataclass(frozen=True, slots=True)
class Outcome:
    question: str
    plan: str | None = None  # That gives its answers.
    error: str | None = None  # Why it was left out.


@dataclass(frozen=True, slots=True)
class Learned:
    outcomes: Sequence[Outcome]  # One for each example that was given.
    examples: int  # That the workspace now has.
    held_out: float | None  # The share of new wordings that they alone get right.


def learn(
    assembly: Assembly,
    examples: Iterable[Mapping[str, object]],
    forget: Sequence[str],
    progress: Progress,
) -> Learned:
    finder = Finder(assembly.answerer, assembly.schema, assembly.search.settings.whole_schema)
    outcomes, new = [], list[Lesson]()
    known = {lesson.question for lesson in assembly.lessons.read()[0]} if forget else set()
    for unknown in (question for question in forget if question not in known):
        near = "".join(f" Did you mean {each!r}?" for each in get_close_matches(unknown, known, 1))
        raise InputError(f"No example has the question {unknown!r}.{near}")
    for number, example in enumerate(examples):
        if number % 50 == 0:
            progress(f"Finding plans: {number:,} examples so far")
        question = example.get("question") if isinstance(example, Mapping) else None
        try:
            if not isinstance(question, str) or "answers" not in example:
                raise QuestionError('An example has a "question" text and an "answers" list.')
            lesson, plan = finder.lesson(question, _texts(example.get("answers")))
        except (QuestionError, SlowQueryError) as error:
            outcomes.append(Outcome(str(question or ""), error=str(error)))
        else:
            new.append(lesson)
            outcomes.append(Outcome(question, assembly.english.say(plan)))
    with assembly.lessons.changing(new, forget, assembly.graph.state) as (lessons, weights):
        fitted = fit(lessons)
        weights += [fitted.scorer.dump()] if fitted.scorer else []
    return Learned(outcomes, len(lessons), fitted.held_out)


def _texts(answers: object) -> list[str]:
    """Take ids, labels, numbers and truths, or the objects that `ask` prints."""
    each = answers if isinstance(answers, list | tuple | set | frozenset) else [answers]
    each = [answer.get("id") if isinstance(answer, Mapping) else answer for answer in each]
    if not all(isinstance(answer, str | int | float) for answer in each):
        raise QuestionError('"answers" is a list of ids, labels or numbers.')
    return [*dict.fromkeys(map(str, each))]
