"""Put a question to a model through the templates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from llmkg.llm.prompts import Prompts
from llmkg.llm.protocol import ANY_OTHER, Choice, LanguageModel, Prompt


@dataclass(frozen=True, slots=True)
class Asker:
    """A template's `instructions` are the shared part of a prompt, and its `question` the rest."""

    model: LanguageModel
    prompts: Prompts

    def prompt(self, template: str, **values: object) -> Prompt:
        shared = self.prompts.render(template, "instructions")
        return Prompt((shared,), self.prompts.render(template, "question", **values))

    def among(self, template: str, answers: Sequence[str], **values: object) -> list[float]:
        """Give the log-probability of each answer as the rest of the prompt's last line."""
        choice = Choice([f" {answer}\n" for answer in answers])
        return self.model.choose(self.prompt(template, **values), [choice])[0]

    def odds(self, template: str, answer: str, **values: object) -> float:
        """Give the log-odds of one answer against anything else that the model could say."""
        choice = Choice([f" {answer}\n"], rivals=[f" {ANY_OTHER}"])
        [[score]] = self.model.choose(self.prompt(template, **values), [choice])
        # Only a model that cannot grade its opinion is ever certain.
        return score - math.log(-math.expm1(score)) if score < 0 else 0.0

    def lettered(self, template: str, options: Sequence[str], **values: object) -> list[float]:
        """Show the options side by side, where small models tell them apart far better."""
        letters = ascii_lowercase[: len(options)]
        shown = list(zip(letters, options, strict=True))
        return self.among(template, letters, options=shown, **values)
