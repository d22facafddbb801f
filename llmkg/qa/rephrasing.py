"""Have the model put a question otherwise: in other words, or as several smaller ones."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from llmkg.llm.asking import Asker
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.method import PLACEHOLDER, Found, Topic
from llmkg.qa.readings import Reading
from llmkg.qa.search import PlanSearch

_TOKENS = 40  # For each line.
_STEPS = 3


@dataclass(frozen=True, slots=True)
class Voting:
    """The question and its paraphrases each spread one vote over their readings."""

    search: PlanSearch
    asker: Asker

    def find(self, topic: Topic) -> Found | None:
        count = self.search.settings.paraphrases
        line = rf" [^\n]{{0,120}}\b{PLACEHOLDER}\b[^\n]{{0,120}}\n"
        prompt = self.asker.prompt("paraphrase", question=topic.masked)
        text = self.asker.model.generate(
            prompt, f"{line}(?:-{line}){{{count - 1}}}", _TOKENS * count
        )
        others = re.findall(r"^-? (.+)\n", text, re.MULTILINE)
        ballots = [self.search.finalists(each, topic.matches) for each in (topic.masked, *others)]
        finalists = [finalist for ballot in ballots for finalist in ballot]
        if not finalists:
            return None
        votes: dict[Reading, float] = defaultdict(float)
        for finalist in finalists:
            votes[finalist.reading] += math.exp(finalist.support["share"]) / len(ballots)
        winner = max(finalists, key=lambda finalist: votes[finalist.reading])
        support = winner.support | {"share": math.log(votes[winner.reading])}
        return self.search.decided(topic, [replace(winner, support=support)])


@dataclass(frozen=True, slots=True)
class Splitter:
    asker: Asker

    def __call__(self, parts: Parts) -> Sequence[str]:
        """List questions of which each asks about the answers of the last, or none."""
        prompt = self.asker.prompt("split", question=parts.question)
        pattern = (
            rf" [^\n]{{3,200}}\n(?:- [^\n]{{0,120}}\bthose\b[^\n]{{0,120}}\n){{0,{_STEPS - 1}}}\n"
        )
        text = self.asker.model.generate(prompt, pattern, _TOKENS * _STEPS)
        steps = re.findall(r"^-? (.+)\n", text, re.MULTILINE)
        whole = all(parts.typed(span).casefold() in text.casefold() for span in parts.required)
        return steps if whole and steps[1:] else []
