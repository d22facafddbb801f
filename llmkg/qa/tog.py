"""Think-on-Graph as published: a beam of single entities, and an answer read from their paths."""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from llmkg.graph.facts import Node, term_of
from llmkg.graph.plan import Follow, Nodes, Start, Step, union
from llmkg.graph.protocol import Graph
from llmkg.llm.asking import Asker
from llmkg.llm.prompts import short
from llmkg.qa.method import Found, Topic
from llmkg.qa.presets import EntitySettings

ANSWER_TOKENS = 256


@dataclass(frozen=True, slots=True)
class _Path:
    nodes: tuple[Node, ...]
    steps: tuple[Step, ...] = ()
    score: float = 0.0

    def plan(self, start: Nodes) -> Nodes:
        plan = start
        for step, node in zip(self.steps, self.nodes[1:], strict=True):
            plan = Follow(plan, step, to=Start((term_of(node),)))
        return plan


class EntitySearch:
    def __init__(self, graph: Graph, asker: Asker, settings: EntitySettings) -> None:
        self._graph, self._asker, self._settings = graph, asker, settings
        self._labels = {relation.id: short(relation.label) for relation in graph.relations()}

    def find(self, topic: Topic) -> Found | None:
        question, settings = topic.question, self._settings
        chance = random.Random(question)
        nodes = self._graph.nodes([match.term for match in topic.matches[: settings.width]])
        beam, seen = [_Path((node,)) for node in nodes if node], list[_Path]()
        for depth in range(1, settings.depth + 1):
            longer = [
                path
                for item in beam
                for step, score in self._relations(question, item)
                for path in self._entities(question, item, step, score, chance)
            ]
            beam = sorted(longer, key=lambda path: -path.score)[: settings.width]
            seen += beam
            if not seen:
                return None
            triples = [*dict.fromkeys(map(self._triple, seen))]
            yes, no = self._asker.among(
                "tog_answer", ["yes", "no"], question=question, triples=triples
            )
            if yes > no or depth == settings.depth or not beam:
                return self._answer(question, triples, seen, math.exp(yes))
        return None

    def _relations(self, question: str, path: _Path) -> list[tuple[Step, float]]:
        [steps] = self._graph.next_steps([Start((term_of(path.nodes[-1]),))])
        steps = [step for step in steps if (step.reversed(),) != path.steps[-1:]]
        names = [self._name(step) for step in steps]
        entity = path.nodes[-1].label
        scores = self._shares(
            "tog_relations", names, question=question, entity=entity, relations=names
        )
        ranked = sorted(zip(steps, scores, strict=True), key=lambda pair: -pair[1])
        return ranked[: self._settings.width]

    def _entities(
        self, question: str, path: _Path, step: Step, score: float, chance: random.Random
    ) -> list[_Path]:
        nodes = [*self._graph.run(Follow(Start((term_of(path.nodes[-1]),)), step)).nodes]
        if len(nodes) >= self._settings.crowd:
            nodes = chance.sample(nodes, self._settings.sample)
        if self._settings.score_entities:
            names, relation = [short(node.label) for node in nodes], self._name(step)
            shares = self._shares(
                "tog_entities", names, question=question, relation=relation, entities=names
            )
        else:
            chance.shuffle(nodes)
            shares = [1.0] * len(nodes)
        return [
            _Path((*path.nodes, node), (*path.steps, step), score * share)
            for node, share in zip(nodes, shares, strict=True)
        ]

    def _shares(self, template: str, names: Sequence[str], **values: object) -> list[float]:
        if len(names) < 2:
            return [1.0] * len(names)
        chances = [math.exp(score) for score in self._asker.among(template, names, **values)]
        return [each / sum(chances) for each in chances]

    def _answer(
        self, question: str, triples: object, paths: Sequence[_Path], confidence: float
    ) -> Found:
        by_name = {short(path.nodes[-1].label): path for path in reversed(paths)}
        name = f"(?:{'|'.join(map(re.escape, by_name))})"
        prompt = self._asker.prompt("tog_answer", question=question, triples=triples)
        prompt = replace(prompt, text=f"{prompt.text} yes\nAnswers:")
        pattern = f" {name}(?:; {name}){{0,{len(by_name) - 1}}}\n\n?"
        listed = f";{self._asker.model.generate(prompt, pattern, ANSWER_TOKENS).rstrip()};"
        chosen = [path for each, path in by_name.items() if f"; {each};" in listed] or paths[:1]

        def plan(start: Nodes) -> Nodes:
            return union(path.plan(start) for path in chosen)

        return Found(plan, confidence)

    def _name(self, step: Step) -> str:
        return self._labels[step.relation] + " (incoming)" * step.inverse

    def _triple(self, path: _Path) -> tuple[str, str, str]:
        step = path.steps[-1]
        head, tail = path.nodes[-2:][:: -1 if step.inverse else 1]
        return head.label, self._labels[step.relation], tail.label
