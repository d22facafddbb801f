"""What speaks for a draft, besides the language model. All is in the model's log-probability."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from llmkg.graph.facts import Value
from llmkg.qa.affinity import UNRELATED, Affinity, Vector
from llmkg.qa.drafting.amounts import overlaps
from llmkg.qa.drafting.catalogue import Catalogue, Link
from llmkg.qa.drafting.conditions import Use
from llmkg.qa.drafting.cues import Cue, asked_for, asks_which_of, asks_who, is_cue
from llmkg.qa.drafting.fields import Spelled
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.drafting.profiles import ORDERED
from llmkg.qa.drafting.query import Function, Like, Measure, Query, Subject, field_of
from llmkg.qa.linking.english import LIGHT, stem
from llmkg.qa.signals import Signals, weighed

_NAMED = 0.45  # A link that no word is this near to is likelier if it is common.
_SAID = 0.65  # One that a word is this near to may be joined by, though a shorter way is there.
_NOUGHTS = (Value("0"), Value("false"), Value("no"))
_OF_CONDITIONS: set[Cue] = {"not", "or"}
_ASKED_BY: dict[Function, tuple[Cue, ...]] = {
    "avg": ("average",),
    "min": ("rank",),
    "max": ("rank",),
    "gap": ("gap",),
    "exists": ("whether",),
    "all": ("whether", "all"),
    "percent": ("share",),
}


@dataclass(frozen=True, slots=True)
class Draft:
    query: Query
    covered: Vector  # How well it accounts for each word of the question.
    uses: tuple[Use, ...] = ()


class Merit:
    def __init__(
        self,
        catalogue: Catalogue,
        parts: Parts,
        affinity: Affinity,
        weights: Signals,
        unfit: Set[str],
    ):
        """`unfit` are the kinds of thing that the question cannot be asking for."""
        self._catalogue, self._parts, self._weights = catalogue, parts, weights
        self.affinity = affinity
        links = [link for own in catalogue.links.values() for link in own]
        qualifiers = {name for link in links for name in link.profile.qualifiers}
        self._nouns = affinity.of_kinds(sorted({*catalogue.links, *qualifiers, "year", "date"}))
        vectors = [*self._nouns.values(), *(affinity.by_word[link.step.relation] for link in links)]
        self._coverable = np.max(vectors, axis=0)
        asked = asked_for(parts.wording, "each" in parts.cues)
        wanted = affinity.lexicon.kinds(asked)
        self._wanted = np.array(wanted).reshape(-1, affinity.words.shape[1])
        labels = [link.profile.relation.label for link in links]
        self._most_wanted = self._nearest([*self._nouns, *labels])
        self._wants_things = (
            asks_who(parts.wording)
            or bool(parts.among and "count" not in parts.cues)
            or (asks_which_of(parts.wording) and not parts.cues & {"count", "sum", "gap"})
            or (
                not parts.cues & {"count", "each", "sum", "average"}
                and self._names_things(asked[-1:])
            )
        )
        self._unfit = {*unfit, *self._wider(asked)}
        self.named = {link.step.relation for link in links if self._nearness(link) > _SAID}
        self._amounts = [amount.span for amount in parts.amounts]

    def blank(self) -> Draft:
        return Draft(Query(""), np.full(len(self.affinity.words), UNRELATED, np.float32))

    def of(self, signals: Signals) -> float:
        return weighed(signals, self._weights)

    def unasked(self, *cues: Cue) -> float:
        return self.of({"unasked": not self._parts.cues.issuperset(cues)})

    def of_function(self, function: Function, first: bool) -> float:
        merit = self.unasked(*_ASKED_BY.get(function, ()))
        if first and function in ("count", "sum") and not self.affinity.counts:
            merit += self.unasked("sum")
        # Groups start with a plain column. To say so now spares steps.
        return merit + self.of({"missed": (first and "each" in self._parts.cues) / 2})

    def of_field(self, draft: Draft, kind: str, spelled: Spelled) -> tuple[Vector, float]:
        """Credit a field with the words that it newly accounts for, and give all that now are."""
        field, by_word = spelled.field, self.affinity.by_word
        nouns = [kind, field.qualifier, field.form, *(link.target for link in field.route)]
        vectors = [by_word[link.step.relation] for link in (*field.route, *spelled.role)]
        vectors += [self._nouns[noun] for noun in nouns if noun and noun in self._nouns]
        covered = np.maximum.reduce([draft.covered, *vectors])
        unnamed = (link for link in field.route if self._nearness(link) < _NAMED)
        turns = any(later.undoes(link) for link, later in pairwise(field.route))
        signals = {
            "words": float((covered - draft.covered).sum()),
            "unsaid": spelled.unsaid,
            "rare": sum(min(self._catalogue.rarity(link), 2) for link in unnamed),
            "turns": turns and not self.affinity.shares,
            "links": 1 + sum(piece[0] == "." for piece in spelled.words),
        }
        return covered, self.of(signals)

    def of_answer(self, query: Query) -> float:
        """Compare a query's first column with the words that name what is asked for."""
        first = query.columns[0]
        field = field_of(first)
        nouns = [field.qualifier or field.form or query.kind_at(field.route)]
        named = [*field.route[-1:]] if not field.qualifier else []
        roles = [field_of(each.subject).route for each in query.conditions if each.is_bare]
        links = [link for link in named if link.names_its_target]
        links += [route[-1] for route in roles if route[:-1] == field.route]
        nouns += [link.profile.relation.label for link in links]
        amount = first.form in ORDERED and query.function not in ("exists", "all")
        wanted = self._nearest(nouns) - self._most_wanted
        unfit = not field.qualifier and query.kind_at(field.route) in self._unfit
        return self.of({"wanted": wanted, "no_thing": (amount and self._wants_things) or unfit})

    def of_column(self, subject: Subject) -> float:
        """A model may reach for any text by which to tell things apart."""
        field = field_of(subject)
        is_text = field.form == "text" and not field.qualifier
        return self.of({"idle": is_text and self._nearness(field.route[-1]) < UNRELATED})

    def of_columns(self, query: Query) -> float:
        """Charge for a missing column at once. After the conditions it is too late to mend."""
        asked = "columns" in self._parts.cues and not self._parts.cues & {"compare", "bound"}
        return self.of({"missed": asked and not query.columns[1:]})

    def of_uses(self, draft: Draft, uses: Iterable[Use]) -> float:
        again = [overlaps(use.span, (old.span for old in draft.uses)) for use in uses]
        return self.of({"reused": sum(again), "used": again.count(False)})

    def of_conditions(self, draft: Draft) -> float | None:
        """Charge what no ranking could still mend. None means that a query cannot end so."""
        if self._lacks(draft, self._amounts):
            return None
        query = draft.query
        valued = [each for each in query.conditions if not each.is_bare]
        joined = query.columns[1:] or valued[1:] or (query.conditions[1:] and not valued)
        signals: Signals = {
            "unused": sum(span not in self._amounts for span in self.unused(draft)),
            "missed": len(self.missed(query) & _OF_CONDITIONS),
            "unjoined": "and" in self._parts.cues and not joined,
        }
        return self.of(signals)

    def of_whole(self, draft: Draft) -> float | None:
        """Charge the rest."""
        signals = {
            "missed": len(self.missed(draft.query) - _OF_CONDITIONS),
            "unused": sum(span in self._amounts for span in self.unused(draft)),
            "uncovered": float((self._coverable - draft.covered).clip(0).sum()),
        }
        return None if self._lacks(draft) else self.of(signals)

    def missed(self, query: Query) -> set[Cue]:
        """List the cues of the question that a query does not act on."""
        conditions, cues, first = query.conditions, self._parts.cues, query.columns[0]
        measures = [each for each in query.subjects if isinstance(each, Measure)]
        functions = {each.function for each in measures}
        tests = [test for condition in conditions for test in condition.tests]
        nought = any(op == "=" and other in _NOUGHTS for op, other in tests)
        met: dict[Cue, object] = {
            "not": nought or any(condition.negated for condition in conditions),
            "or": any(clause[1:] for clause in query.clauses) or "not" in cues,
            "rank": query.ranking or functions & {"min", "max"},
            "compare": query.ranking or tests or "gap" in functions or not cues & {"or", "whether"},
            "average": "avg" in functions or any(other == Like(None) for _, other in tests),
            "count": query.columns[1:] or query.ranking or functions or first.form,
            "each": query.columns[1:] or not query.function or any(m.is_per for m in measures),
            "share": query.function == "percent" or first.form == "number",
        }
        return {cue for cue, is_met in met.items() if cue in cues and not is_met}

    def unused(self, draft: Draft) -> list[range]:
        """List the words that spell a name or an amount, and that a query leaves out."""
        parts = self._parts
        spans = {name.span for name in parts.names if name.is_spelled}
        spans |= {text.span for text in parts.texts if text.is_spelled}
        spans |= {amount.span for amount in parts.amounts if amount.text != "1"}
        return [span for span in spans if not overlaps(span, (use.span for use in draft.uses))]

    def unexplained(self, draft: Draft) -> float:
        """Say how far from all of a query the farthest word of the question is."""
        used = " ".join(self._parts.typed(use.span) for use in draft.uses).lower()
        pairs = zip(self.affinity.texts, draft.covered.tolist(), strict=True)
        left = [near for text, near in pairs if not (text in used or text in LIGHT or is_cue(text))]
        return 1 - float(min(left, default=1))

    def _lacks(self, draft: Draft, excused: Sequence[range] = ()) -> bool:
        spans = [*excused, *(use.span for use in draft.uses)]
        return not all(overlaps(span, spans) for span in self._parts.required)

    def _nearness(self, link: Link) -> float:
        return float(self.affinity.by_word[link.step.relation].max())

    def _wider(self, nouns: Sequence[str]) -> set[str]:
        """List the kinds that hold one which is asked for by name, and more."""
        kinds, stems = self._catalogue.links, {*map(stem, nouns)}
        named = {kind for kind in kinds if stem(kind.lower()) in stems}
        return {
            kind for kind in kinds for own in named if self._catalogue.includes(kind, own)
        } - named

    def _names_things(self, nouns: list[str]) -> bool:
        """Tell whether a noun is a name, or nearer to a kind of thing than to any amount."""
        if not nouns or any(name.text.lower() in nouns for name in self._parts.names):
            return bool(nouns)
        links = (link for own in self._catalogue.links.values() for link in own)
        amounts = [link.profile.relation.label for link in links if link.form in ORDERED]
        vectors = self.affinity.lexicon.kinds([*self._catalogue.links, *amounts, "year", "date"])
        nearness = np.array(vectors) @ self._wanted[-1]
        return bool(nearness.argmax() < len(self._catalogue.links) and nearness.max() > _NAMED)

    def _nearest(self, nouns: list[str]) -> float:
        vectors = np.array(self.affinity.lexicon.kinds(nouns))
        return float((self._wanted @ vectors.T).max(initial=UNRELATED))
