"""Let a language model reorder the leading candidates, after seeing some known facts (KICGPT)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from llmkg.completion.calibration import Doubles
from llmkg.completion.demonstrations import about, analogies, by_relevance
from llmkg.completion.presets import Prompting
from llmkg.completion.ranking import Ranked, Ranking
from llmkg.graph.facts import Relation
from llmkg.graph.numbered import Numbered, both_ways
from llmkg.graph.wording import wording_of
from llmkg.llm.asking import Asker
from llmkg.llm.prompts import short
from llmkg.llm.protocol import Choice, Prompt
from llmkg.progress import Progress

BLANK = "___"
_SIGNIFICANT = 1.35  # The log-likelihood that chance alone gains one time in twenty.
_UNHEARD = -15.0  # A server lists only its likeliest tokens, so lower scores all mean the same.
_TOLD = 100  # Characters of a description.
_TRIED = 6  # For each query that can teach the weight, so many may be looked at.


@dataclass(frozen=True)
class Reranker:
    ranking: Ranking
    relations: Mapping[str, Relation]
    asker: Asker
    settings: Prompting
    weight: float = 1.0
    _templates: dict[int, str] = field(default_factory=dict)

    def __call__(self, ranked: Ranked) -> Ranked:
        """The candidates that are put to the model keep their places as a group."""
        scores, moved = ranked.scores.copy(), np.zeros_like(ranked.scores)
        for row, source in enumerate(ranked.sources.tolist()):
            if (places := ranked.best(row, self.settings.candidates))[1:]:
                own, nodes = scores[row, places], ranked.lists.nodes[row, places].tolist()
                opinions = self.opinions(source, ranked.step, nodes)
                blend = opinions if self.settings.listwise else own + self.weight * opinions
                scores[row, np.array(places)[np.argsort(-blend, kind="stable")]] = own
                moved[row, places] = scores[row, places] - own
        rescored = self.ranking.scored(ranked.step, ranked.sources, ranked.lists, scores)
        return replace(rescored, moved=moved)

    def opinions(self, source: int, step: int, nodes: Sequence[int]) -> Doubles:
        """Score candidates in one call. The highest is the model's choice."""
        names = [short(self.ranking.graph.labels[node]) for node in nodes]
        if self.settings.listwise:
            pattern = rf"( \d{{1,3}},){{1,{len(names)}}}\n"
            prompt = self._prompt("ordering", source, step, names)
            said = re.findall(
                r"\d+", self.asker.model.generate(prompt, pattern, 4 * len(names) + 1)
            )
            order = [*dict.fromkeys([*(int(number) - 1 for number in said), *range(len(names))])]
            return -np.array([order.index(place) for place in range(len(names))], np.float64)
        # In the order of the alphabet, so that the opinion is the model's own.
        offered = sorted({*names})
        choice = Choice([f" {name}\n" for name in offered])
        [scores] = self.asker.model.choose(
            self._prompt("question", source, step, offered), [choice]
        )
        return np.array([scores[offered.index(name)] for name in names]).clip(_UNHEARD)

    def earned(self, held: Numbered, progress: Progress) -> float:
        """Fit the weight on held-out queries. It is 0 unless the model clearly helps."""
        queries = np.random.default_rng(0).permutation(both_ways(held.facts))
        cases, wanted = list[Doubles](), self.settings.queries
        for source, step, end in queries[: _TRIED * wanted].tolist():
            ranked = self.ranking.ranked((step, np.array([source], np.int32)))
            places = ranked.best(0, self.settings.candidates)
            nodes = ranked.lists.nodes[0, places]
            if end in nodes and (rivals := ~np.isin(nodes, held.ends(source, step))).any():
                progress(f"Trying the language model: {len(cases)} of {wanted} queries")
                scores = np.stack(
                    [ranked.scores[0, places], self.opinions(source, step, nodes.tolist())]
                )
                leads = scores[:, rivals] - scores[:, nodes == end]
                cases.append(leads)
            if len(cases) == wanted:
                break

        def loss(weight: float) -> float:
            return float(sum(np.logaddexp(0, logsumexp(own + weight * its)) for own, its in cases))

        best = minimize_scalar(loss, bounds=(0, 3), method="bounded")
        return float(best.x) if loss(0) - best.fun > _SIGNIFICANT else 0.0

    def sentence(self, head: str, relation: int, tail: str) -> str:
        own = self.relations[self.ranking.graph.relations[relation]]
        if not self.settings.templates:
            return wording_of(short(own.label)).sentence(short(head), short(tail))
        if relation not in self._templates:
            graph = self.ranking.graph
            pairs = [
                (graph.labels[h], graph.labels[t]) for h, _, t in analogies(graph, 2 * relation, 4)
            ]
            asked = self.asker.prompts.render("kicgpt", "template", relation=own, pairs=pairs)
            said = self.asker.model.generate(Prompt((), asked), r"( [a-z]{1,20}){1,8} B\.", 24)
            self._templates[relation] = said.removesuffix(".").removesuffix("B").strip()
        return f"{short(head)} {self._templates[relation]} {short(tail)}"

    def _prompt(self, macro: str, source: int, step: int, names: Sequence[str]) -> Prompt:
        graph, settings, model = self.ranking.graph, self.settings, self.asker.model
        labels, ends = graph.labels, [graph.labels[source], BLANK][:: -1 if step % 2 else 1]
        asked = self.sentence(ends[0], step // 2, ends[1])
        similar, own = (
            [self.sentence(labels[head], relation, labels[tail]) for head, relation, tail in facts]
            for facts in (analogies(graph, step, settings.analogies), about(graph, source))
        )
        own = by_relevance(own, asked)[: settings.supplements]
        relation = self.relations[graph.relations[step // 2]]
        told = [f"{short(relation.label)}: {relation.description}"] * bool(relation.description)
        own = [
            text[:_TOLD] for text in (self.ranking.texts.each[source], *told) if ": " in text
        ] + own
        shared = self.asker.prompts.render("kicgpt", "instructions")
        room = min(settings.tokens, model.context - 5 * len(names)) - model.count_tokens(shared)
        while True:
            values = {"facts": [*similar, *own[::-1]], "asked": asked, "names": names}
            text = self.asker.prompts.render("kicgpt", macro, **values)
            if model.count_tokens(text) <= room or not (similar or own):
                return Prompt((shared,), text)
            max(similar, own, key=len).pop()
