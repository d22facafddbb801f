"""Fit the worked examples and a graph's tables into a model's context."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmkg.errors import InputError
from llmkg.llm.asking import Asker
from llmkg.llm.protocol import Prompt
from llmkg.qa.affinity import Affinity
from llmkg.qa.drafting.catalogue import Catalogue, Link, usual_namings, word
from llmkg.qa.drafting.parser import Parser
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.presets import PlanSettings
from llmkg.qa.schema import Schema

_RESERVED = 400  # Tokens of the context that are left for the question and its query.
_FOR_TABLES = 700  # And those that the worked examples leave for the tables, at the least.
_NAMED = 0.6  # From this similarity, a word names a kind.


@dataclass(frozen=True, slots=True)
class Tables:
    catalogue: Catalogue
    instructions: str
    text: str
    whole: bool  # Every question gets the same, so a model can keep them computed.

    def prompt(self, question: str) -> Prompt:
        if self.whole:
            return Prompt((self.instructions, self.text), question)
        return Prompt((self.instructions,), self.text + question)


class Tabulator:
    def __init__(self, parser: Parser, schema: Schema, asker: Asker, settings: PlanSettings):
        self._parser, self._schema, self._asker, self._settings = parser, schema, asker, settings
        self._whole: Tables | None = None

    def tables(self, parts: Parts, affinity: Affinity) -> Tables:
        if self._whole:
            return self._whole
        model, limit = self._asker.model, self._settings.whole_schema
        room = model.context - model.count_tokens(self._instructions) - _RESERVED
        size = 2 * self._settings.shortlist
        ids = [*self._schema.relations]
        whole = len(ids) <= limit and len(self._parser.kinds.types) <= limit
        while size:
            ids = ids if whole else _shortlist(parts, affinity, size)
            catalogue = self._catalogue(ids, None if whole else affinity)
            columns = {word(kind): _columns(catalogue, kind) for kind in catalogue.links}
            text = self._asker.prompts.render("query", "schema", tables=columns)
            if model.count_tokens(text) <= room:
                tables = Tables(catalogue, self._instructions, text, whole)
                self._whole = tables if whole else None
                return tables
            whole, size = False, min(size, len(ids)) * 3 // 4
        raise InputError(f"A context of {model.context:,} tokens is too short. Use another model.")

    def _catalogue(self, ids: list[str], affinity: Affinity | None) -> Catalogue:
        """With an affinity, a kind that has none of the relations is there only if it is named."""
        kinds = self._parser.kinds
        every = [self._parser.profiles[id] for id in ids if id not in kinds.hierarchy]
        profiles = [profile for profile in every if not profile.restates]
        senses = self._schema.senses(profile.relation.id for profile in profiles)
        catalogue = Catalogue(profiles, senses, kinds)
        for profile in (profile for profile in every if profile.restates):
            catalogue.add_naming(profile)
        near = affinity.of_kinds([*kinds.types]) if affinity else {}
        for kind in (kind for kind in kinds.types if not near or near[kind].max() > _NAMED):
            catalogue.add(kind)
        return catalogue

    @cached_property
    def _instructions(self) -> str:
        """A short context gets only the first examples."""
        model, text = self._asker.model, self._asker.prompts.render("query", "instructions")
        while (
            model.count_tokens(text) > model.context - _RESERVED - _FOR_TABLES and "\nQ: " in text
        ):
            text = text.rpartition("\nQ: ")[0] + "\n\n"
        return text


def _shortlist(parts: Parts, affinity: Affinity, size: int) -> list[str]:
    """Keep the relations nearest to each word, to the whole, and those that the names have."""
    ranked = sorted(affinity.closeness, key=lambda id: -affinity.promise([id]))
    by_word = np.array([affinity.by_word[id] for id in ranked]).argmax(0)
    steps = {step.relation for name in parts.names for each in name.known for step in each.steps}
    own = [id for id in ranked if id in steps][: size // 2]
    return [*dict.fromkeys([*(ranked[place] for place in by_word), *own, *ranked])][:size]


def _columns(catalogue: Catalogue, kind: str) -> list[str]:
    """A name's own column is shown only if a model would not guess it."""
    odd = [
        name
        for name in catalogue.namings.get(kind, ())
        if name not in (*usual_namings(kind), "label")
    ]
    return [*(f"{name} text" for name in odd), *map(_column, catalogue.columns(kind))]


def _column(link: Link) -> str:
    carried = ", ".join(map(word, link.profile.qualifiers))
    leads_to = link.form or f"-> {word(link.target)}"
    return f"{link.name} {leads_to}" + f" ({carried})" * bool(carried)
