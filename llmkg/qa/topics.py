"""Decide which name a question is about, and which of its namesakes."""

import re
from collections.abc import Callable, Sequence

from llmkg.graph.facts import Entity, Node, Term, term_of
from llmkg.graph.plan import Combine, Exists, Follow, Nodes, Plan, Start, parts
from llmkg.graph.protocol import Graph
from llmkg.qa.linking.english import FUNCTION, stem
from llmkg.qa.linking.mentions import Match, Mention
from llmkg.qa.method import Topic
from llmkg.qa.schema import type_labels

_QUALIFIES = re.compile(r"\s*(,|\(|,? ?\b(in|from|of|at|on)\b)?\s*(the\s+)?", re.IGNORECASE)
_AMOUNT = re.compile(r"(?<![\w-])\d+(?:[.,-]\d+)*(?![\w-])")
_DESCRIBED_BY = 3  # Facts that tell namesakes apart.


def topics(graph: Graph, question: str, mentions: Sequence[Mention]) -> list[Topic]:
    """List the alternative topics, or none if the question is about several things at once."""
    best = mentions[0]
    apart = [each for each in mentions if each.end <= best.start or best.end <= each.start]
    if not apart:
        return [_topic(question, each.start, each.end, each.matches) for each in mentions]
    # In "Ana Costa from Finance", the second name only says which of the first is meant.
    first, second, *more = sorted([best, *apart], key=lambda mention: mention.start)
    if more or not _QUALIFIES.fullmatch(question, first.end, second.start):
        return []
    context = Start(tuple(match.term for match in second.matches))
    matches = [match for match in first.matches if _adjacent(graph, Start((match.term,)), context)]
    end = second.end + question.startswith(")", second.end)
    return [_topic(question, first.start, end, matches)] if matches else []


def meant(graph: Graph, topic: Topic, fits: Callable[[Term], bool]) -> list[Match]:
    """Keep the namesakes that the question describes, that fit its plan, and spelled best."""
    # Only the words beside a name describe it: "the planet Mercury", not "which planet is near".
    beside = _stems(" ".join([*topic.before.split()[-2:], *topic.after.split()[:2]]))

    def described(match: Match) -> float:
        [node] = graph.nodes([match.term])
        return len(beside & _stems(_profile(graph, node) if node else ""))

    tests: list[Callable[[Match], float]] = [described, lambda m: fits(m.term), lambda m: m.score]
    matches = list(topic.matches)
    for test in tests:
        if len(matches) > 1:
            grades = [test(match) for match in matches]
            best = max(grades)
            matches = [match for match, grade in zip(matches, grades, strict=True) if grade == best]
    return matches


def dropped(graph: Graph, topic: Topic, asides: Sequence[Mention], answers: Nodes) -> list[str]:
    """List the words that look like a condition on the answers, which no plan can yet carry."""
    last, *earlier = _relations(answers)
    conditions = _AMOUNT.findall(f"{topic.before} {topic.after}")
    for aside in asides:
        start = Start(tuple(match.term for match in aside.matches))
        ends_plan = any(step.relation == last for step in graph.next_steps([start])[0])
        if (earlier and ends_plan) or _adjacent(graph, start, answers):
            conditions.append(aside.text)
    return conditions


def distinctions(graph: Graph, nodes: Sequence[Node], labels: dict[str, str]) -> list[str]:
    """Describe each namesake by what it is, and by facts that the others lack."""
    starts = [Start((term_of(node),)) for node in nodes]
    said = [
        [
            f"{labels[fact.relation]} {fact.tail.label}"
            for step in steps
            if not step.inverse
            for fact in graph.evidence(Follow(start, step), 1).facts
            if isinstance(fact.tail, Entity)
        ]
        for start, steps in zip(starts, graph.next_steps(starts), strict=True)
    ]
    shared = set(said[0]).intersection(*said)
    own = [[fact for fact in facts if fact not in shared][:_DESCRIBED_BY] for facts in said]
    return [
        "; ".join(filter(None, [_profile(graph, node), *facts]))
        for node, facts in zip(nodes, own, strict=True)
    ]


def _topic(question: str, start: int, end: int, matches: Sequence[Match]) -> Topic:
    return Topic(question[:start], question[start:end], question[end:], matches)


def _relations(plan: Plan) -> list[str]:
    own = [plan.step.relation] if isinstance(plan, Follow) else []
    return [*own, *(relation for part in parts(plan)[0] for relation in _relations(part))]


def _adjacent(graph: Graph, start: Start, others: Nodes) -> bool:
    return any(
        graph.run(Exists(Combine("and", Follow(start, step), others))).value
        for step in graph.next_steps([start])[0]
    )


def _profile(graph: Graph, node: Node) -> str:
    if not isinstance(node, Entity):
        return ""
    return ", ".join(filter(None, [*type_labels(graph, node).values(), node.description]))


def _stems(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"\w+", text.lower()) if word not in FUNCTION}
