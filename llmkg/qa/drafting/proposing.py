"""Put a drafted query forward, or say which part of the question it could not express."""

from collections.abc import Sequence
from dataclasses import replace

from llmkg.graph.facts import Entity, Term
from llmkg.graph.labels import relation_label
from llmkg.graph.plan import Plan, Start
from llmkg.graph.protocol import Graph
from llmkg.qa.drafting.conditions import Use
from llmkg.qa.drafting.cues import words_for
from llmkg.qa.drafting.drafter import Drafted
from llmkg.qa.drafting.joining import plan_of, table_of
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.drafting.query import Like, Measure, Query, Subject
from llmkg.qa.linking.mentions import Match
from llmkg.qa.proposal import MAX_NAMESAKES, NO_PLAN, Naming, Proposal
from llmkg.qa.topics import meant


def unexpressed(parts: Parts) -> Proposal:
    needed = " and ".join(dict.fromkeys(repr(parts.typed(span)) for span in parts.required))
    return Proposal(doubt=f"No plan could make use of {needed}." if needed else NO_PLAN)


def propose(graph: Graph, parts: Parts, drafted: Drafted, threshold: float) -> Proposal:
    query, uses = drafted.draft.query, [*dict.fromkeys(u for u in drafted.draft.uses if u.known)]
    chosen = {use: _namesakes(graph, parts, use) for use in uses}

    def plan(changed: Use | None = None, term: Term = "") -> Plan:
        own = query
        for use, (first, *_) in chosen.items():
            if isinstance(use.known[0].node, Entity):
                every = Start(tuple(each.match.term for each in use.known))
                own = _with(own, every, Start((term if use is changed else first.term,)))
        return plan_of(own, drafted.catalogue)

    namings = [
        Naming(parts.typed(use.span), own, [plan(use, m.term) for m in own[1:MAX_NAMESAKES]])
        for use, own in chosen.items()
    ]
    doubt = ""
    if drafted.missed or drafted.confidence < threshold:
        left = [*words_for(drafted.missed, parts.wording), *map(parts.typed, drafted.unused)]
        doubt = f"No plan could express {' and '.join(map(repr, left))}." if left else NO_PLAN
    columns = tuple(_heading(query, column) for column in table_of(query)[1])
    return Proposal(plan(), drafted.confidence, namings, doubt, columns)


def _namesakes(graph: Graph, parts: Parts, use: Use) -> Sequence[Match]:
    matches = [each.match for each in use.known]
    if not isinstance(use.known[0].node, Entity) or matches[0].how == "earlier":
        return matches[:1]
    before, after = parts.question[: use.span.start], parts.question[use.span.stop :]
    return meant(graph, before, after, matches, lambda term: True)


def _with(query: Query, old: Start, new: Start) -> Query:
    clauses = tuple(
        tuple(
            replace(
                each,
                named=new if each.named == old else each.named,
                tests=tuple((op, Like(new) if o == Like(old) else o) for op, o in each.tests),
            )
            for each in clause
        )
        for clause in query.clauses
    )
    return replace(query, clauses=clauses)


def _heading(query: Query, column: Subject) -> str:
    if isinstance(column, Measure):
        function = {"avg": "average", "min": "least", "max": "greatest"}.get(column.function)
        return f"{function or column.function} of {_heading(query, column.of)}"
    if column.qualifier or not column.route:
        return relation_label(column.qualifier) if column.qualifier else query.kind
    link = column.route[-1]
    label = link.profile.relation.label
    return label if link.form else f"{link.target} ({label})"
