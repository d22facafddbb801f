"""Have the model write a question as a query, and say how sure that is."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from llmkg.graph.plan import Exists, Nodes, Plan
from llmkg.llm.asking import Asker
from llmkg.qa.beam import Bounds, Fork, Said, beam_search, dictated, running_on
from llmkg.qa.drafting.catalogue import Catalogue
from llmkg.qa.drafting.cues import Cue, asks_who, namings
from llmkg.qa.drafting.grammar import Grammar, is_likely
from llmkg.qa.drafting.joining import plan_of
from llmkg.qa.drafting.merit import Draft, Merit
from llmkg.qa.drafting.parser import Parser
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.drafting.query import Field, field_of
from llmkg.qa.drafting.tables import Tables, Tabulator
from llmkg.qa.method import TAUGHT
from llmkg.qa.presets import PlanSettings
from llmkg.qa.schema import Schema
from llmkg.qa.signals import Signals, probability, weighed

_TRIED = 4  # Drafts that are run, to see whether they find anything.
_THOROUGH = 2
_EXPLAINED = 0.35  # A word within this distance of a query needs no second look.
_LIFELESS = 1.0  # The log-odds from which "who" does not ask for a kind of thing.
_COVERED = 1.5  # Log-odds. A query that covers every word can still be wrong.


@dataclass(frozen=True, slots=True)
class Drafted:
    draft: Draft
    text: str
    catalogue: Catalogue
    score: float
    missed: set[Cue]
    unused: Sequence[range]  # Words that may be names or amounts.
    support: Signals
    confidence: float = 0.0

    @property
    def plan(self) -> Plan:
        return plan_of(self.draft.query, self.catalogue)


class Precedents(Protocol):
    """Queries that are known to be right."""

    def query(self, parts: Parts) -> str:
        """Give this question's, if its wording is known."""

    def examples(self, parts: Parts) -> Sequence[tuple[str, str]]:
        """List some questions like it, with theirs."""


class Drafter:
    def __init__(
        self,
        parser: Parser,
        schema: Schema,
        asker: Asker,
        settings: PlanSettings,
        precedents: Precedents,
    ) -> None:
        self._width, self._own = settings.width, settings.query
        self.threshold: float = settings.threshold * self._own["leniency"]
        self.sure_path: float = self._own["sure_path"]
        self.retries: bool = self._own["retry"]
        self._parser, self._asker, self._precedents = parser, asker, precedents
        self._tabulator = Tabulator(parser, schema, asker, settings)
        self._lifeless: dict[str, bool] = {}

    def drafts(self, parts: Parts, thorough: bool = False) -> list[Drafted]:
        """Rank the queries that the beam reached. To be `thorough` takes several times as long."""
        (grammar, tables), own = self.grammar(parts), self._own
        examples = self._precedents.examples(parts)
        asked = self._asker.prompts.render(
            "query", "question", question=parts.question, examples=examples
        )
        effort = _THOROUGH if thorough else 1
        reach = (effort * each for each in (self._width, own["margin"], own["patience"]))
        bounds = replace(Bounds(*reach), outlook=own["outlook"], floor=effort * own["floor"])
        fork: Fork[Draft] = running_on(is_likely)
        model, prompt = self._asker.model, tables.prompt(asked)
        reached = beam_search(model, prompt, grammar.options(), fork, bounds)

        by_plan: dict[Plan, Drafted] = {}
        for said in sorted(reached, key=lambda said: -said.rank):
            drafted = _drafted(said, grammar)
            if same := by_plan.get(plan := drafted.plan):
                drafted = replace(same, score=float(np.logaddexp(same.score, drafted.score)))
            by_plan[plan] = drafted
        best = _ranked([*by_plan.values()])
        best = _ranked([*map(self._tried, best if thorough else best[:_TRIED])])
        total = float(np.logaddexp.reduce([each.score for each in best], initial=-math.inf))
        supports = [each.support | {"share": each.score - total} for each in best]
        return [
            replace(each, support=support, confidence=probability(support, own["confidence"]))
            for each, support in zip(best, supports, strict=True)
        ]

    def checked(self, parts: Parts, drafted: Drafted) -> Drafted:
        """Where a word is far from all of a query, ask the model whether that one is covered."""
        if drafted.missed or drafted.support["unexplained"] < _EXPLAINED:
            return drafted
        query = re.sub(r" via \S+| ;$", "", drafted.text)
        odds = self._asker.odds("query_cover", "none", question=parts.question, phrase=query)
        support = drafted.support | {"covered": min(odds, _COVERED)}
        confidence = probability(support, self._own["confidence"])
        return replace(drafted, support=support, confidence=confidence)

    def recalled(self, parts: Parts) -> Drafted | None:
        """Follow the query of an example with the same wording, if the grammar still allows it."""
        if text := self._precedents.query(parts):
            grammar, _ = self.grammar(parts)
            if said := dictated(grammar.options(), f" {text}\n"):
                return replace(_drafted(said, grammar), missed=set(), confidence=TAUGHT)
        return None

    def grammar(self, parts: Parts) -> tuple[Grammar, Tables]:
        parts, affinity = self._parser.located(parts), self._parser.lexicon.compare(parts.wording)
        tables = self._tabulator.tables(parts, affinity)
        unfit = self._unfit(parts, tables.catalogue)
        merit = Merit(tables.catalogue, parts, affinity, self._own["score"], unfit)
        return Grammar(tables.catalogue.also_named(namings(parts.wording)), parts, merit), tables

    def _unfit(self, parts: Parts, catalogue: Catalogue) -> set[str]:
        """List the kinds of thing that a question cannot be asking for."""
        if parts.among:
            return catalogue.links.keys() - parts.among.kinds(catalogue)
        return {*filter(self._is_lifeless, catalogue.links if asks_who(parts.wording) else ())}

    def _is_lifeless(self, kind: str) -> bool:
        if kind not in self._lifeless:
            who, what = self._asker.among("who", ["who", "what"], kind=kind)
            self._lifeless[kind] = what - who > _LIFELESS
        return self._lifeless[kind]

    def _tried(self, drafted: Drafted) -> Drafted:
        """Most questions have an answer, unless they ask whether there is one."""
        query = drafted.draft.query
        if query.function == "exists":
            return drafted
        things = replace(query, columns=(Field(field_of(query.columns[0]).route),), ranking=None)
        plan = plan_of(things, drafted.catalogue)
        assert isinstance(plan, Nodes)
        empty = {"empty": float(not self._parser.graph.run(Exists(plan)).value)}
        score = drafted.score + weighed(empty, self._own["score"])
        return replace(drafted, score=score, support=drafted.support | empty)


def _drafted(said: Said[Draft], grammar: Grammar) -> Drafted:
    draft, merit = said.meaning, grammar.merit
    assert draft
    missed, unused = merit.missed(draft.query), merit.unused(draft)
    support = {
        "model": sum(said.scores),
        "prior": said.prior,
        "unused": len(unused),
        "unexplained": merit.unexplained(draft),
    }
    text = "".join(said.words).strip()
    return Drafted(draft, text, grammar.catalogue, said.rank, missed, unused, support)


def _ranked(drafts: list[Drafted]) -> list[Drafted]:
    return sorted(drafts, key=lambda each: -each.score)
