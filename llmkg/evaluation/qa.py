"""Score answers against gold ones. Ids must be equal, and every question counts."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, stdev

from llmkg.errors import GraphFileError, InputError, QuestionError
from llmkg.graph.readers.queries import read_objects
from llmkg.graph.readers.text import file_error
from llmkg.qa.answer import Answer


@dataclass(frozen=True, slots=True)
class Example:
    question: str
    answers: frozenset[str]  # Empty where the graph has none, so that abstaining is right.


@dataclass(frozen=True, slots=True)
class Outcome:
    example: Example
    answer: Answer

    @property
    def given(self) -> list[str]:
        value = self.answer.value
        return [node.id for node in self.answer.answers] if value is None else [str(value)]

    @property
    def hit(self) -> bool:
        """Whether the first answer is right."""
        return bool(self.given) and self.given[0] in self.example.answers

    @property
    def f1(self) -> float:
        given, gold = set(self.given), self.example.answers
        return 2 * len(given & gold) / (len(given) + len(gold)) if gold else 0.0


@dataclass(frozen=True, slots=True)
class Report:
    """A figure is None where no question bears on it."""

    questions: int
    hits_at_1: float | None  # This and the next three are over the questions that have answers.
    f1: float | None
    f1_margin: float | None  # Half the width of its 95% interval.
    abstained: float | None
    unanswerable: int
    rightly_abstained: float | None
    calls: float | None  # Means, for each question.
    tokens: float | None
    median_seconds: float | None


def report(outcomes: Sequence[Outcome]) -> Report:
    answerable = [each for each in outcomes if each.example.answers]
    unanswerable = [each for each in outcomes if not each.example.answers]
    scores, usages = [each.f1 for each in answerable], [each.answer.usage for each in outcomes]
    return Report(
        questions=len(outcomes),
        hits_at_1=_mean(each.hit for each in answerable),
        f1=_mean(scores),
        f1_margin=1.96 * stdev(scores) / len(scores) ** 0.5 if scores[1:] else None,
        abstained=_mean(each.answer.status != "answered" for each in answerable),
        unanswerable=len(unanswerable),
        rightly_abstained=_mean(each.answer.status != "answered" for each in unanswerable),
        calls=_mean(usage.calls for usage in usages),
        tokens=_mean(usage.tokens for usage in usages),
        median_seconds=median(usage.seconds for usage in usages) if usages else None,
    )


def attempt(ask: Callable[[str], Answer], example: Example) -> Outcome:
    """Ask, counting a question that is refused as one that went unanswered."""
    try:
        return Outcome(example, ask(example.question))
    except QuestionError as error:
        return Outcome(example, Answer(example.question, "not_found", reason=str(error)))


def read_examples(path: Path, limit: int | None = None, seed: int = 0) -> list[Example]:
    """Read a question file, or a seeded sample of it. A smaller sample is part of a larger."""
    examples = []
    for line, record in read_objects(path):
        if isinstance(record, GraphFileError):
            raise record
        question, answers = record.get("question"), record.get("answers")
        if not isinstance(question, str) or not isinstance(answers, list):
            raise file_error(path, line, 'expected a "question" text and an "answers" list.')
        examples.append(Example(question, frozenset(map(str, answers))))
    random.Random(seed).shuffle(examples)
    return examples[:limit]


def dataset_files(folder: Path, split: str) -> tuple[Path, list[Path]]:
    """Find a data set's graph, and the question files of one split."""
    graphs, questions = sorted(folder.glob("kb.*")), sorted(folder.glob(f"*{split}.jsonl*"))
    if len(graphs) != 1 or not questions:
        raise InputError(
            f"{folder} needs one graph file named kb (such as kb.tsv) and questions in "
            f"*{split}.jsonl. Either may be gzipped."
        )
    return graphs[0], questions


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None
