"""Decide which name a path starts from, and which of its namesakes."""

import re
from collections.abc import Callable, Sequence

from llmkg.graph.facts import Entity, Node, Term, term_of
from llmkg.graph.plan import Combine, Count, Exists, Follow, Nodes, Plan, Start, descend
from llmkg.graph.protocol import Graph
from llmkg.qa.drafting.amounts import overlap
from llmkg.qa.drafting.parts import Name
from llmkg.qa.linking.english import FUNCTION, stem
from llmkg.qa.linking.mentions import Match, Mention
from llmkg.qa.method import Found, Topic
from llmkg.qa.proposal import MAX_NAMESAKES, NO_PLAN, Naming, Proposal
from llmkg.qa.schema import type_labels

_QUALIFIES = re.compile(r"\s*(,|\(|,? ?\b(in|from|of|at|on)\b)?\s*(the\s+)?", re.IGNORECASE)
_DESCRIBED_BY = 3  # Facts that tell namesakes apart.
_PLAIN = -1.3  # From this score, a word is plainly the name that it was matched to.


def topics(graph: Graph, question: str, mentions: Sequence[Mention]) -> list[Topic]:
    """List the alternative topics, or none unless the question is about one thing."""
    if not mentions:
        return []
    best = mentions[0]
    apart = [each for each in mentions if not overlap(each.span, best.span)]
    if not apart:
        return [Topic.cut(question, each.span, each.matches, each.nodes) for each in mentions]
    # In "Ana Costa from Finance", the second name only says which of the first is meant.
    first, second, *more = sorted([best, *apart], key=lambda mention: mention.start)
    if more or first.nodes or not _QUALIFIES.fullmatch(question, first.end, second.start):
        return []
    context = Start(tuple(match.term for match in second.matches))
    matches = [match for match in first.matches if _adjacent(graph, Start((match.term,)), context)]
    end = second.end + question.startswith(")", second.end)
    return [Topic.cut(question, range(first.start, end), matches)] if matches else []


def propose(graph: Graph, topic: Topic, found: Found, names: Sequence[Name]) -> Proposal:
    """Start a path from the namesakes that are meant."""

    def fits(term: Term) -> bool:
        return bool(graph.run(Exists(members(found.plan(Start((term,)))))).value)

    if topic.nodes:
        matches, plans = topic.matches[:1], [found.plan(topic.nodes)]
    else:
        matches = meant(graph, topic.before, topic.after, topic.matches, fits)
        plans = [found.plan(Start((match.term,))) for match in matches[:MAX_NAMESAKES]]
    naming = Naming(topic.name, matches, plans[1:])
    if not found.trusted:
        return Proposal(plans[0], found.confidence, [naming], NO_PLAN)
    others = [name for name in names if not overlap(name.span, topic.span)]
    others = [name for name in others if not _stems(name.text) <= _stems(found.said)]
    conditions = [name.span for name in others if _narrows(graph, name, members(plans[0]))]
    return Proposal(plans[0], found.confidence, [naming], conditions=conditions)


def members(plan: Plan) -> Nodes:
    nodes = plan.source if isinstance(plan, Count) else plan
    assert isinstance(nodes, Nodes)
    return nodes


def meant(
    graph: Graph, before: str, after: str, matches: Sequence[Match], fits: Callable[[Term], bool]
) -> Sequence[Match]:
    """Keep the namesakes that the question describes, that fit its plan, and spelled best."""
    # Only the words beside a name describe it: "the planet Mercury", not "which planet is near".
    beside = _stems(" ".join([*before.split()[-2:], *after.split()[:2]]))

    def described(match: Match) -> float:
        [node] = graph.nodes([match.term])
        return len(beside & _stems(_profile(graph, node) if node else ""))

    tests: list[Callable[[Match], float]] = [described, lambda m: fits(m.term), lambda m: m.score]
    for test in tests:
        if len(matches) > 1:
            grades = [test(match) for match in matches]
            best = max(grades)
            matches = [match for match, grade in zip(matches, grades, strict=True) if grade == best]
    return matches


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


def _narrows(graph: Graph, name: Name, answers: Nodes) -> bool:
    """Tell whether a word that may be a name would say something about the things on a path."""
    *earlier, last = (each for each in descend(answers) if isinstance(each, Follow))
    if name.known[0].match.score < _PLAIN:
        return False
    steps = (step for each in name.known for step in each.steps)
    ends_plan = any(step.relation == last.step.relation for step in steps)
    start = Start(tuple(each.match.term for each in name.known))
    passed = (answers, *earlier * name.is_spelled)
    return bool(earlier and ends_plan) or any(_adjacent(graph, start, each) for each in passed)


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
    return {stem(word) for word in re.findall(r"[^\W_]+", text.lower()) if word not in FUNCTION}
