"""From a question to its answer: link a name, search for a plan, run it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from llmkg.errors import InputError, QuestionError
from llmkg.graph.english import English
from llmkg.graph.facts import Term
from llmkg.graph.plan import Count, Exists, Nodes, Plan, Start
from llmkg.graph.protocol import Graph, Result
from llmkg.llm.protocol import Usage
from llmkg.qa.answer import Answer, Link
from llmkg.qa.linking.linker import Linker
from llmkg.qa.linking.mentions import Match, Mention
from llmkg.qa.method import Found, Method, Topic
from llmkg.qa.topics import distinctions, dropped, meant, topics

MAX_QUESTION = 2_000  # Characters.
MAX_TOPICS = 2  # Each alternative costs a search.
MAX_NAMESAKES = 20  # Listed when a name is ambiguous.
MAX_COUNTED = 10_000  # Listed beside their count.
NO_PLAN = "No chain of the graph's relations clearly matches the question."


@dataclass(frozen=True, slots=True)
class Reasoner:
    """All that needs a model, which is loaded only once a question has a name to start from."""

    method: Method
    english: English
    usage: Callable[[], Usage]


@dataclass(frozen=True)
class Answerer:
    graph: Graph
    linker: Linker
    reasoner: Callable[[], Reasoner]

    def ask(self, question: str, evidence: int) -> Answer:
        _check(question, evidence)
        began = time.perf_counter()
        answer = self._answer(question, evidence)
        return replace(answer, usage=replace(answer.usage, seconds=time.perf_counter() - began))

    def _answer(self, question: str, evidence: int) -> Answer:
        nothing = Answer(question, "not_found")
        linking = self.linker.link(question)  # First, since indexing may find rare relations.
        if not self._labels:
            return replace(nothing, reason="The graph has no facts.")
        # Beside a known name, an unknown word without a name's capital is more likely a typo.
        strangers = any(word.istitle() for text in linking.unknown for word in text.split())
        if strangers or not linking.mentions:
            unknown = f"Nothing in the graph is called {_listed(linking.unknown, 'or')}."
            reason = unknown if linking.unknown else "The question names nothing in the graph."
            return replace(nothing, reason=reason, suggestions=linking.suggestions)
        alternatives = topics(self.graph, question, linking.mentions)[:MAX_TOPICS]
        if not alternatives:
            names = _listed([mention.text for mention in linking.mentions], "and")
            return replace(nothing, reason=f"It names {names}, and a plan starts from one name.")

        reasoner = self.reasoner()
        before = reasoner.usage()
        searched = [(found, each) for each in alternatives if (found := reasoner.method.find(each))]
        after = reasoner.usage()
        nothing = replace(
            nothing, usage=Usage(after.calls - before.calls, after.tokens - before.tokens)
        )
        if not searched:
            topic = alternatives[0]
            return replace(nothing, reason=NO_PLAN, linked=self._links(topic, topic.matches[:1]))
        found, topic = max(searched, key=lambda pair: pair[0].confidence)
        nothing = replace(nothing, confidence=found.confidence)
        return self._run(nothing, topic, linking.asides, found, reasoner.english, evidence)

    def _run(
        self,
        nothing: Answer,
        topic: Topic,
        asides: Sequence[Mention],
        found: Found,
        english: English,
        evidence: int,
    ) -> Answer:
        run = self.graph.run

        def members(term: Term) -> Nodes:
            plan = found.plan(Start((term,)))
            nodes = plan.source if isinstance(plan, Count) else plan
            assert isinstance(nodes, Nodes)
            return nodes

        matches = meant(self.graph, topic, lambda term: bool(run(Exists(members(term))).value))
        plan = found.plan(Start((matches[0].term,)))
        said = english.say(plan)
        nothing = replace(nothing, linked=self._links(topic, matches[:1]))
        if not found.trusted:
            return replace(nothing, reason=f"{NO_PLAN} The nearest reading was: {said}.")
        # A word that the plan itself uses, such as the name of a kind, is accounted for.
        conditions = dropped(self.graph, topic, asides, members(matches[0].term))
        if conditions := [word for word in conditions if word not in said]:
            listed = _listed(conditions, "and")
            return replace(nothing, reason=f"{listed} looks like a filter, which is unsupported.")

        results = {self._result(found.plan(Start((m.term,)))) for m in matches[:MAX_NAMESAKES]}
        if len(results) > 1 or len(matches) > MAX_NAMESAKES:
            reason = f"{len(matches)} things match {topic.name!r}. Say which, or give its id."
            links = self._links(topic, matches[:MAX_NAMESAKES])
            return replace(nothing, status="ambiguous", reason=reason, linked=links)
        nothing = replace(nothing, plan=said, cypher=self.graph.cypher(plan))
        result = results.pop()
        if not result.nodes and result.value is None:
            return replace(nothing, reason="The graph has no facts that fit the plan.")
        behind = self.graph.evidence(plan, evidence)
        return replace(
            nothing,
            status="answered",
            answers=result.nodes,
            value=result.value,
            evidence=behind.facts,
            evidence_truncated=behind.truncated,
        )

    def _result(self, plan: Plan) -> Result:
        """A count comes with the things counted, unless they are too many to be wanted."""
        result = self.graph.run(plan)
        if isinstance(plan, Count) and (result.value or 0) <= MAX_COUNTED:
            return replace(result, nodes=self.graph.run(plan.source).nodes)
        return result

    def _links(self, topic: Topic, matches: Sequence[Match]) -> tuple[Link, ...]:
        nodes = [node for node in self.graph.nodes([match.term for match in matches]) if node]
        about = distinctions(self.graph, nodes, self._labels) if nodes[1:] else [""]
        return tuple(
            Link(topic.name, node, match.how, said)
            for node, match, said in zip(nodes, matches, about, strict=True)
        )

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {relation.id: relation.label for relation in self.graph.relations()}


def _check(question: str, evidence: int) -> None:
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
    if evidence < 0:
        raise InputError(f"The number of facts to show as evidence cannot be {evidence}.")


def _listed(names: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(map(repr, names))
