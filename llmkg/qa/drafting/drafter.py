"""Have the model write a question as a query, and say how sure that is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from llmkg.errors import InputError
from llmkg.graph.plan import Exists, Nodes, Plan, Table
from llmkg.llm.asking import Asker
from llmkg.llm.protocol import Prompt
from llmkg.qa.affinity import Affinity
from llmkg.qa.beam import Fork, Said, beam_search, dictated, running_on
from llmkg.qa.drafting.catalogue import Catalogue, Link, word
from llmkg.qa.drafting.cues import Cue, is_cue
from llmkg.qa.drafting.grammar import Draft, Grammar, is_likely
from llmkg.qa.drafting.joining import plan_of
from llmkg.qa.drafting.parts import Parser, Parts
from llmkg.qa.drafting.query import Field, field_of
from llmkg.qa.method import TAUGHT
from llmkg.qa.presets import PlanSettings
from llmkg.qa.schema import Schema
from llmkg.qa.signals import Signals, probability, weighed

RESERVED = 400  # Tokens of the context that are left for the question and its query.
_TRIED = 4  # Drafts that are run, to see whether they find anything.
_THOROUGH = 2
_NAMED = 0.6  # From this similarity, a word names a kind.


@dataclass(frozen=True, slots=True)
class Drafted:
    draft: Draft
    text: str
    catalogue: Catalogue
    score: float
    missed: set[Cue]
    unused: Sequence[str]  # Words that may be names or amounts.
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


@dataclass(frozen=True)
class Drafter:
    parser: Parser
    schema: Schema
    asker: Asker
    settings: PlanSettings
    precedents: Precedents | None = None
    _whole: dict[None, tuple[Catalogue, str]] = field(default_factory=dict)

    @property
    def threshold(self) -> float:
        return self.settings.threshold

    def drafts(self, parts: Parts, thorough: bool = False) -> list[Drafted]:
        """Rank the queries that the beam reached. To be `thorough` takes several times as long."""
        affinity, own = self.parser.lexicon.compare(parts.wording), self._own
        catalogue, tables, whole = self._tables(parts, affinity)
        grammar = Grammar(catalogue, parts, affinity, own["score"])
        examples = self.precedents.examples(parts) if self.precedents else ()
        prompt = self.asker.prompt("query", question=parts.question, examples=examples)
        prompt = (
            Prompt((*prompt.shared, tables), prompt.text)
            if whole
            else Prompt(prompt.shared, tables + prompt.text)
        )
        effort = _THOROUGH if thorough else 1
        bounds = effort * self.settings.width, effort * own["margin"], effort * own["patience"]
        fork: Fork[Draft] = running_on(is_likely)
        reached = beam_search(
            self.asker.model, prompt, grammar.options(), fork, *bounds, own["outlook"]
        )
        by_plan: dict[Plan, Drafted] = {}
        for said in sorted(reached, key=lambda said: -said.rank):
            drafted = _drafted(said, grammar, catalogue, parts, affinity)
            if same := by_plan.get(plan := drafted.plan):
                drafted = replace(same, score=float(np.logaddexp(same.score, drafted.score)))
            by_plan[plan] = drafted
        best = sorted(by_plan.values(), key=lambda each: -each.score)[
            : None if thorough else _TRIED
        ]
        best = sorted(map(self._tried, best), key=lambda each: -each.score)
        total = float(np.logaddexp.reduce([each.score for each in best], initial=-math.inf))
        supports = [each.support | {"share": each.score - total} for each in best]
        return [
            replace(each, support=support, confidence=probability(support, own["confidence"]))
            for each, support in zip(best, supports, strict=True)
        ]

    def recalled(self, parts: Parts) -> Drafted | None:
        """Follow the query of an example with the same wording, if the grammar still allows it."""
        if not (self.precedents and (text := self.precedents.query(parts))):
            return None
        affinity = self.parser.lexicon.compare(parts.wording)
        catalogue, *_ = self._tables(parts, affinity)
        grammar = Grammar(catalogue, parts, affinity, self._own["score"])
        if not (said := dictated(grammar.options(), f" {text}\n")):
            return None
        drafted = _drafted(said, grammar, catalogue, parts, affinity)
        return replace(drafted, missed=set(), confidence=TAUGHT)

    @property
    def _own(self) -> dict[str, Any]:
        return self.settings.query

    def _tried(self, drafted: Drafted) -> Drafted:
        """Most questions have an answer, unless they ask whether there is one."""
        query = drafted.draft.query
        if query.function == "exists":
            return drafted
        things = replace(query, columns=(Field(field_of(query.columns[0]).route),), ranking=None)
        plan = plan_of(things, drafted.catalogue)
        assert isinstance(plan, Nodes | Table)
        source = plan.source if isinstance(plan, Table) else plan
        empty = {"empty": float(not self.parser.graph.run(Exists(source)).value)}
        score = drafted.score + weighed(empty, self._own["score"])
        return replace(drafted, score=score, support=drafted.support | empty)

    def _tables(self, parts: Parts, affinity: Affinity) -> tuple[Catalogue, str, bool]:
        """Give the tables to offer, their text, and whether every question gets the same."""
        if self._whole:
            return *self._whole[None], True
        model, prompts, kinds = self.asker.model, self.asker.prompts, self.parser.kinds
        room = (
            model.context - model.count_tokens(prompts.render("query", "instructions")) - RESERVED
        )
        ids = [*self.schema.relations]
        whole, size = len(ids) <= self.settings.whole_schema, 2 * self.settings.shortlist
        while size:
            ids = ids if whole else _shortlist(parts, affinity, size)
            profiles = [self.parser.profiles[id] for id in ids if id not in kinds.hierarchy]
            profiles = [profile for profile in profiles if not profile.restates]
            senses = self.schema.senses(profile.relation.id for profile in profiles)
            catalogue = Catalogue(profiles, senses, kinds)
            near = affinity.of_kinds([*kinds.types])
            few = whole and len(near) <= self.settings.whole_schema
            for kind in (kind for kind in near if few or near[kind].max() > _NAMED):
                catalogue.add(kind)
            tables = {word(k): [*map(_column, catalogue.columns(k))] for k in catalogue.links}
            if model.count_tokens(text := prompts.render("query", "schema", tables=tables)) <= room:
                if few:
                    self._whole[None] = catalogue, text
                return catalogue, text, few
            whole, size = False, min(size, len(ids)) * 3 // 4
        raise InputError(f"A context of {model.context:,} tokens is too short. Use another model.")


def _drafted(
    said: Said[Draft], grammar: Grammar, catalogue: Catalogue, parts: Parts, affinity: Affinity
) -> Drafted:
    draft = said.meaning
    assert draft
    missed = grammar.missed(draft.query)
    unused = [*map(parts.typed, grammar.unused(draft))]
    used = " ".join(parts.typed(use.span) for use in draft.uses).lower()
    pairs = zip(affinity.texts, draft.covered.tolist(), strict=True)
    left = [near for text, near in pairs if text not in used and not is_cue(text)]
    support = {
        "model": sum(said.scores),
        "worst": min(said.scores, default=0),
        "unused": len(unused),
        "unexplained": 1 - min(left, default=1),
    }
    text = "".join(said.words).strip()
    return Drafted(draft, text, catalogue, said.rank, missed, unused, support)


def _shortlist(parts: Parts, affinity: Affinity, size: int) -> list[str]:
    """Keep the relations nearest to each word, to the whole, and those that the names have."""
    ranked = sorted(affinity.closeness, key=lambda id: -affinity.promise([id]))
    by_word = np.array([affinity.by_word[id] for id in ranked]).argmax(0)
    steps = {step.relation for name in parts.names for each in name.known for step in each.steps}
    own = [id for id in ranked if id in steps][: size // 2]
    return [*dict.fromkeys([*(ranked[place] for place in by_word), *own, *ranked])][:size]


def _column(link: Link) -> str:
    carried = ", ".join(map(word, link.profile.qualifiers))
    leads_to = link.form or f"-> {word(link.target)}"
    return f"{link.name} {leads_to}" + f" ({carried})" * bool(carried)
