"""Two ways to ask a language model about a query's candidates, after some known facts."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from llmkg.completion.calibration import Doubles
from llmkg.completion.demonstrations import about, analogies, by_relevance
from llmkg.completion.presets import Prompting
from llmkg.completion.texts import Texts
from llmkg.graph.facts import Relation
from llmkg.graph.numbered import Numbered
from llmkg.graph.wording import wording_of
from llmkg.llm.asking import Asker
from llmkg.llm.prompts import short
from llmkg.llm.protocol import Choice, Prompt

BLANK = "___"
_UNHEARD = -15.0  # A server lists only its likeliest tokens, so lower scores all mean the same.
_TOLD = 100  # Characters of a description.
_KNOWN = 2  # Of the answers that the graph has.


@dataclass(frozen=True)
class Opinions:
    """Scores candidates in one call. The highest is the model's choice."""

    texts: Texts
    relations: Mapping[str, Relation]
    asker: Asker
    settings: Prompting
    _templates: dict[int, str] = field(default_factory=dict)

    @property
    def graph(self) -> Numbered:
        return self.texts.graph

    def __call__(self, source: int, step: int, nodes: Sequence[int]) -> Doubles:
        names = [short(self.graph.labels[node]) for node in nodes]
        return (self._ordered if self.settings.listwise else self._recalled)(source, step, names)

    def _recalled(self, source: int, step: int, names: Sequence[str]) -> Doubles:
        """The model never reads the candidates, so many cost little more than a few."""
        graph, labels, render = self.graph, self.graph.labels, self.asker.prompts.render
        relation = self._relation(step // 2)

        def asked(node: int) -> str:
            phrase = wording_of(short(relation.label)).phrase(short(labels[node]), bool(step % 2))
            return phrase[0].upper() + phrase[1:]

        facts = (
            f[:: -1 if step % 2 else 1] for f in analogies(graph, step, self.settings.analogies)
        )
        examples = [(asked(one), labels[other]) for one, _, other in facts]
        shared = render(
            "kicgpt", "analogies", description=relation.description[:_TOLD], examples=examples
        )
        others = [
            f"{short(self._relation(own).label)}{' of' * (head != source)}: "
            + short(labels[tail if head == source else head])
            for head, own, tail in about(graph, source)
            if 2 * own + (head != source) != step
        ]
        told = self.texts.each[source].removeprefix(labels[source]).removeprefix(": ")[:_TOLD]
        own = [told] * bool(told) + by_relevance(others, relation.label)[
            : self.settings.supplements
        ]
        known = [labels[node] for node in graph.ends(source, step)[:_KNOWN]]
        values = {"name": labels[source], "about": own, "asked": asked(source), "known": known}
        prompt = self._fitted(
            lambda: Prompt((shared,), render("kicgpt", "question", **values)), 0, own, known
        )
        offered = sorted({*names})
        [scores] = self.asker.model.choose(prompt, [Choice([f" {name}\n" for name in offered])])
        return np.array([scores[offered.index(name)] for name in names]).clip(_UNHEARD)

    def _ordered(self, source: int, step: int, names: Sequence[str]) -> Doubles:
        graph, settings, labels = self.graph, self.settings, self.graph.labels
        head, tail = [labels[source], BLANK][:: -1 if step % 2 else 1]
        asked, longest = self._sentence(head, step // 2, tail), 4 * len(names) + 1
        similar, own = (
            [self._sentence(labels[head], relation, labels[tail]) for head, relation, tail in facts]
            for facts in (analogies(graph, step, settings.analogies), about(graph, source))
        )
        own = by_relevance(own, asked)[: settings.supplements]

        def prompt() -> Prompt:
            values = {"facts": [*similar, *own[::-1]], "asked": asked, "names": names}
            return Prompt((), self.asker.prompts.render("kicgpt", "ordering", **values))

        pattern = rf"( \d{{1,3}},){{1,{len(names)}}}\n"
        said = self.asker.model.generate(
            self._fitted(prompt, longest, similar, own), pattern, longest
        )
        places = (int(number) - 1 for number in re.findall(r"\d+", said))
        order = [*dict.fromkeys([*places, *range(len(names))])]
        return -np.array([order.index(place) for place in range(len(names))], np.float64)

    def _fitted(self, prompt: Callable[[], Prompt], reply: int, *shown: list[str]) -> Prompt:
        """Drop demonstrations from the longest list until the prompt is within its budget."""
        model = self.asker.model
        room = min(self.settings.tokens, model.context - reply)
        while any(shown) and model.count_tokens(str(prompt())) > room:
            max(shown, key=len).pop()
        return prompt()

    def _sentence(self, head: str, relation: int, tail: str) -> str:
        if relation not in self._templates:
            labels, own = self.graph.labels, self._relation(relation)
            pairs = [(labels[h], labels[t]) for h, _, t in analogies(self.graph, 2 * relation, 4)]
            asked = self.asker.prompts.render("kicgpt", "template", relation=own, pairs=pairs)
            said = self.asker.model.generate(Prompt((), asked), r"( [a-z]{1,20}){1,8} B\.", 24)
            self._templates[relation] = said.removesuffix(".").removesuffix("B").strip()
        return f"{short(head)} {self._templates[relation]} {short(tail)}"

    def _relation(self, number: int) -> Relation:
        return self.relations[self.graph.relations[number]]
