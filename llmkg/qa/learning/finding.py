"""Find the plans that give an example's answers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from llmkg.errors import QuestionError
from llmkg.graph.plan import Count, Nodes, Plan, Start, Step
from llmkg.graph.protocol import Graph, Result
from llmkg.qa.answering import Answerer, check
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.drafting.proposing import propose
from llmkg.qa.learning.lessons import Chain, Lesson, wording_of
from llmkg.qa.method import Topic
from llmkg.qa.readings import Reading, hops_of, readings
from llmkg.qa.retrieval import explore
from llmkg.qa.schema import Schema

_DEPTH, _EXPLORED = 3, 200
_NAMESAKES = 5
_CHAINS = 12  # That are kept for one example.
_LOOKED_UP = 3  # Answers, whose steps rule most paths out.


@dataclass(frozen=True, slots=True)
class Finder:
    answerer: Answerer
    schema: Schema
    whole: int  # Up to this many relations are studied together, as a search would.

    def lesson(self, question: str, answers: Sequence[str]) -> tuple[Lesson, Plan]:
        """Raise `QuestionError`, with the cause, if no plan gives exactly these answers."""
        check(question)
        if not answers:
            raise QuestionError("It has no answers to learn from.")
        parts, planner = self.answerer.parts(question), self.answerer.planner()
        if parts.strangers:
            raise QuestionError(f"Nothing in the graph is called {parts.strangers[0]!r}.")
        topics, bounded = planner.topics(parts), parts.amounts and "bound" in parts.cues
        # A path that gives a ranking's answer by chance must not teach that rankings mean nothing.
        for topic in topics if not (parts.cues & {"not", "rank", "compare"} or bounded) else ():
            if plans := self._chains(topic, answers):
                chains = [*plans][:_CHAINS]
                return Lesson(question, answers, wording_of(topic.masked), chains), plans[chains[0]]
        for query, plan in self._queries(parts, answers):
            wording = wording_of(parts.template)
            return Lesson(question, answers, wording, (), query, parts.slots), plan
        raise QuestionError("No plan gives exactly these answers.")

    def _chains(self, topic: Topic, answers: Sequence[str]) -> dict[Chain, Plan]:
        graph, linker = self.answerer.graph, self.answerer.linker
        affinity = self.answerer.planner().parser.lexicon.compare(topic.masked)
        arrivals = [
            {step.reversed() for step in graph.next_steps([Start(tuple(terms))])[0]}
            for answer in answers[:_LOOKED_UP]
            if (terms := linker.named(answer))
        ]
        counted = len(answers) == 1 and answers[0].isdecimal() and affinity.counts

        def may_fit(reading: Reading) -> bool:
            last = reading.hops[-1]
            steps: set[Step] = {last.step, *[last.step.reversed()] * last.sense.mutual}
            ends_right = all(steps & own for own in arrivals)
            return not (reading.empty or reading.shortcut) and (
                counted if reading.count else ends_right
            )

        @cache
        def gives(plan: Plan) -> bool:
            return _gives(graph, plan, answers)

        found: dict[Reading, Plan] = {}
        for match in topic.matches[:_NAMESAKES]:
            paths = explore(graph, [match.term], affinity, _DEPTH, _EXPLORED)
            ids = sorted({step.relation for steps in paths.values() for step in steps})
            ids = [*self.schema.relations] if len(self.schema.relations) <= self.whole else ids
            hops = [hop for sense in self.schema.senses(ids).values() for hop in hops_of(sense, {})]
            start = Start((match.term,))
            plans = {r: r.plan(start) for r in readings(paths, hops, ()) if may_fit(r)}
            found = {reading: plan for reading, plan in plans.items() if gives(plan)} | found

        def merit(reading: Reading) -> float:
            promise = affinity.promise(hop.sense.id for hop in reading.hops)
            return promise - 0.1 * len(reading.hops) + 0.05 * reading.usual

        return {Chain.of(each): found[each] for each in sorted(found, key=merit, reverse=True)}

    def _queries(self, parts: Parts, answers: Sequence[str]) -> Iterator[tuple[str, Plan]]:
        planner, graph = self.answerer.planner(), self.answerer.graph
        topics = planner.topics(parts)
        if not planner.drafter or (
            planner.is_plain(parts, topics) and not planner.may_need_more(parts)
        ):
            return
        for thorough in (False, True):
            for drafted in planner.drafter.drafts(parts, thorough):
                proposal = propose(graph, parts, replace(drafted, missed=set()), 0)
                if proposal.plan and _gives(graph, proposal.plan, answers):
                    yield drafted.text, proposal.plan


def _gives(graph: Graph, plan: Plan, answers: Sequence[str]) -> bool:
    wanted = {answer.casefold() for answer in answers}
    if isinstance(plan, Nodes) and graph.run(Count(plan)).value not in range(
        1, 2 * len(wanted) + 1
    ):
        return False
    return _is_result(graph.run(plan), wanted)


def _is_result(result: Result, wanted: set[str]) -> bool:
    """Answers may be ids or labels, and a number may be rounded."""
    if result.value is None:
        names = [{node.id.casefold(), node.label.casefold()} for node in result.nodes]
        return all(own & wanted for own in names) and wanted <= set().union(*names)
    [text, *more] = wanted
    if isinstance(result.value, bool):
        return not more and text in (("true", "yes") if result.value else ("false", "no"))
    try:
        half = 0.5 * 10 ** -len(text.partition(".")[2]) if "." in text else 0.0
        return not more and math.isclose(result.value, float(text), abs_tol=half)
    except ValueError:
        return False
