"""The pieces of a question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from llmkg.graph.facts import Node
from llmkg.graph.plan import Nodes, Step
from llmkg.llm.prompts import short
from llmkg.qa.drafting.amounts import Amount
from llmkg.qa.drafting.catalogue import Catalogue
from llmkg.qa.drafting.cues import Cue
from llmkg.qa.linking.english import SYNONYMS, stem
from llmkg.qa.linking.linker import AS_NAMED
from llmkg.qa.linking.mentions import Match, Mention

Carrier = tuple[str, str]
"""A relation, and a qualifier of its edges."""


@dataclass(frozen=True, slots=True)
class Known:
    match: Match
    node: Node
    steps: frozenset[Step]


@dataclass(frozen=True, slots=True, eq=False)
class Name:
    span: range
    text: str
    known: Sequence[Known]  # Best first.
    nodes: Nodes | None = None  # All that it stands for, where `known` are only examples.

    def kinds(self, catalogue: Catalogue) -> set[str]:
        return {
            k
            for k in catalogue.links
            if any(catalogue.holds(k, e.node, e.steps) for e in self.known)
        }

    @property
    def is_spelled(self) -> bool:
        """Whether the question has the name itself, its singular or plural, or a sure synonym."""
        match, said = self.known[0].match, self.text.lower()
        same = map(stem, [said, *SYNONYMS.get(said, ())])
        return match.how in AS_NAMED or stem(match.name.lower()) in same


@dataclass(frozen=True, slots=True, eq=False)
class Text:
    span: range
    text: str
    carriers: frozenset[Carrier] | None = frozenset()  # Where edges carry it, once that is known.
    is_spelled: bool = False  # They do, and the question has it letter for letter.


@dataclass(frozen=True, slots=True)
class Parts:
    question: str
    wording: str  # The question with "X" for each name.
    mentions: Sequence[Mention]  # The names that it is likeliest to be about, best first.
    names: Sequence[Name]
    amounts: Sequence[Amount]
    texts: Sequence[Text]
    required: Sequence[range]  # What no query may leave out.
    cues: set[Cue]
    strangers: Sequence[str]  # Names that nothing in the graph could stand for.
    among: Name | None = None  # An earlier answer, which the question only narrows.

    def typed(self, span: range) -> str:
        return self.question[span.start : span.stop]

    @property
    def template(self) -> str:
        """The question with "X" for each name and amount."""
        return masked(self.question, self.required)

    @property
    def slots(self) -> list[str]:
        """What the template hides, as a query spells it."""
        spelled = {name.span: f" '{short(name.text)}'" for name in self.names}
        spelled |= {text.span: f" '{short(text.text)}'" for text in self.texts if not text.carriers}
        spelled |= {a.span: f" {a.text}" + f" AND {a.until}" * bool(a.until) for a in self.amounts}
        spans = sorted({*self.required}, key=lambda span: (span.start, -span.stop))
        return [spelled.get(span, f" '{short(self.typed(span))}'") for span in spans]

    def refilled(self, query: str, slots: Sequence[str]) -> str:
        """Put this question's slots in the place of those of another with the same template."""
        if len(slots) != len(self.slots):
            return ""
        new = dict(zip(slots, self.slots, strict=True))
        # A number may have been read as a name, and a name spelled as it is stored.
        new |= {f" '{old.strip()}'": f" '{new[old].strip()}'" for old in slots if "'" not in old}
        new = {old.casefold(): text for old, text in new.items()}
        olds = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
        return (
            re.sub(f"(?i)({olds})(?= )", lambda old: new[old[0].casefold()], query)
            if new
            else query
        )


def masked(question: str, spans: Sequence[range]) -> str:
    hidden = {place for span in spans for place in span}
    shown = (
        c if at not in hidden else "X" * (at - 1 not in hidden) for at, c in enumerate(question)
    )
    return "".join(shown)
