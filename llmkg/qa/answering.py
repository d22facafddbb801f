"""From a question to its answer: link its names, search for a plan, run it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from llmkg.errors import InputError, QuestionError
from llmkg.graph.english import English
from llmkg.graph.plan import Count, Plan, Table
from llmkg.graph.protocol import Graph, Result
from llmkg.llm.protocol import Usage
from llmkg.qa.answer import Answer, Link
from llmkg.qa.conversation import in_context
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.linking.linker import Linker
from llmkg.qa.linking.mentions import Linking, Match
from llmkg.qa.planner import Planner
from llmkg.qa.proposal import MAX_NAMESAKES, Proposal
from llmkg.qa.topics import distinctions

MAX_QUESTION = 2_000  # Characters.
MAX_COUNTED = 10_000  # Listed beside their count.


@dataclass(frozen=True)
class Answerer:
    graph: Graph
    linker: Linker
    planner: Callable[[], Planner]  # Made after the names' index, which may find rare relations.
    english: English
    usage: Callable[[], Usage]
    split: Callable[[Parts], Sequence[str]] | None = None  # Into questions that follow each other.

    def ask(self, question: str, evidence: int, after: Answer | None = None) -> Answer:
        check(question)
        if evidence < 0:
            raise InputError(f"The number of facts to show as evidence cannot be {evidence}.")
        began, before = time.perf_counter(), self.usage()
        answer = self._answer(question, evidence, after, self.split)
        now, seconds = self.usage(), time.perf_counter() - began
        return replace(
            answer, usage=Usage(now.calls - before.calls, now.tokens - before.tokens, seconds)
        )

    def parts(self, question: str) -> Parts:
        linking = self.linker.link(question)
        return self.planner().parser.parts(question, linking)

    def _answer(
        self,
        question: str,
        evidence: int,
        after: Answer | None,
        split: Callable[[Parts], Sequence[str]] | None = None,
    ) -> Answer:
        tried = []
        for meant, linking, before in in_context(question, after, self.linker):
            own = question if linking.among else meant
            nothing = Answer(question, "not_found", meant=own, before=before)
            if not self._labels:
                return replace(nothing, reason="The graph has no facts.")
            parts = self.planner().parser.parts(meant, linking)
            if parts.strangers:
                return _unknown(nothing, parts.strangers, linking)
            if split and (chained := self._in_steps(split(parts), evidence)):
                return replace(chained, question=question)
            proposal = self.planner().propose(parts)
            amounts = [parts.typed(each.span) for each in parts.amounts if proposal.plan]
            found = [*(name.text for name in parts.names), *amounts]
            unknown = [text for text in linking.unknown if text not in found]
            misspelt = unknown and (linking.suggestions or proposal.plan is None)
            if proposal.doubt and misspelt and not parts.mentions:
                answer = _unknown(nothing, unknown, linking, proposal.doubt)
            else:
                answer = self._run(nothing, proposal, evidence)
            if answer.status != "not_found":
                return answer
            tried.append(answer)
        return tried[0]

    def _in_steps(self, questions: Sequence[str], evidence: int) -> Answer | None:
        """Each step builds on the plan of the last, so the evidence runs through them all."""
        answer, confidence = None, 1.0
        for question in questions:
            answer = self._answer(question, evidence, answer)
            if answer.status != "answered":
                return None
            confidence *= answer.confidence
        return answer and replace(answer, confidence=confidence)

    def _run(self, nothing: Answer, proposal: Proposal, evidence: int) -> Answer:
        plan, namings = proposal.plan, proposal.namings
        linked = (link for each in namings for link in self._links(each.text, each.matches[:1]))
        nothing = replace(nothing, confidence=proposal.confidence, linked=tuple(linked))
        if plan is None:
            return replace(nothing, reason=proposal.doubt)
        said = self.english.say(plan)
        if proposal.doubt:
            return replace(nothing, reason=f"{proposal.doubt} The nearest reading was: {said}.")

        result = self._result(plan)
        for each in namings:
            if each.matches[MAX_NAMESAKES:] or any(self._result(p) != result for p in each.plans):
                reason = (
                    f"{len(each.matches)} things match {each.text!r}. Say which, or give its id."
                )
                links = self._links(each.text, each.matches[:MAX_NAMESAKES])
                return replace(nothing, status="ambiguous", reason=reason, linked=links)
        nothing = replace(nothing, plan=said, cypher=self.graph.cypher(plan), program=plan)
        if not result.nodes and result.value is None:
            return replace(nothing, reason="The graph has no facts that fit the plan.")
        behind = self.graph.evidence(plan, evidence)
        return replace(
            nothing,
            status="answered",
            answers=result.nodes,
            value=result.value,
            columns=proposal.columns if isinstance(plan, Table) else (),
            rows=result.rows,
            evidence=behind.facts,
            evidence_truncated=behind.truncated,
        )

    def _result(self, plan: Plan) -> Result:
        """A count comes with the things counted, unless they are too many to be wanted."""
        result = self.graph.run(plan)
        if isinstance(plan, Count) and (result.value or 0) <= MAX_COUNTED:
            return replace(result, nodes=self.graph.run(plan.source).nodes)
        return result

    def _links(self, text: str, matches: Sequence[Match]) -> tuple[Link, ...]:
        found = zip(self.graph.nodes([match.term for match in matches]), matches, strict=True)
        pairs = [(node, match) for node, match in found if node and match.how != "earlier"]
        nodes = [node for node, _ in pairs]
        about = distinctions(self.graph, nodes, self._labels) if nodes[1:] else [""]
        return tuple(Link(text, n, m.how, said) for (n, m), said in zip(pairs, about, strict=False))

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {relation.id: relation.label for relation in self.graph.relations()}


def check(question: str) -> None:
    if not isinstance(question, str):
        raise QuestionError(f"A question is a text, not {type(question).__name__}.")
    if not question.strip():
        raise QuestionError("The question is empty.")
    if len(question) > MAX_QUESTION:
        raise QuestionError(
            f"The question has {len(question):,} characters, and the limit is {MAX_QUESTION:,}."
        )
    if any("\ud800" <= character <= "\udfff" for character in question):
        raise QuestionError("The question is not valid UTF-8 text.")


def _unknown(nothing: Answer, names: Sequence[str], linking: Linking, more: str = "") -> Answer:
    reason = f"Nothing in the graph is called {' or '.join(map(repr, names))}. {more}".strip()
    return replace(nothing, reason=reason, suggestions=linking.suggestions)
