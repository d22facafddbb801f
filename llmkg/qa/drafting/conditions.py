"""The conditions that a subject can have, given what a question holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

from llmkg.graph.facts import Entity, Value
from llmkg.graph.plan import Combine, Nodes, Operator, Start
from llmkg.llm.prompts import short
from llmkg.qa.beam import Words
from llmkg.qa.drafting.amounts import Amount
from llmkg.qa.drafting.catalogue import Catalogue, pieces, word
from llmkg.qa.drafting.cues import asks_if_a, is_included, wants_higher
from llmkg.qa.drafting.parts import Known, Name, Parts
from llmkg.qa.drafting.profiles import Form, form_of
from llmkg.qa.drafting.query import Condition, Field, Like, Measure, Query, Route, Subject
from llmkg.qa.signals import Signals

_ORDERS: tuple[Operator, ...] = ("=", ">", "<", ">=", "<=")
_OPPOSITES = dict(zip(_ORDERS, [_ORDERS[n] for n in (0, 2, 1, 4, 3)], strict=True))
_INCLUDING: dict[Operator, Operator] = {"<": "<=", ">": ">="}
_TEXT_TESTS: dict[Words, Operator] = {
    (" CONTAINS",): "contains",
    (" STARTS", " WITH"): "starts with",
    (" ENDS", " WITH"): "ends with",
}
_TAKES: dict[Form | None, tuple[Form, ...]] = {
    "number": ("number", "year"),
    "year": ("number", "year", "date"),
    "date": ("year", "date"),
}


@dataclass(frozen=True, slots=True)
class Use:
    """A piece of the question that a query uses, and the nodes that it takes it for."""

    span: range
    known: tuple[Known, ...] = ()


class Worded(NamedTuple):
    words: Words  # What follows the subject.
    condition: Condition
    uses: tuple[Use, ...] = ()
    signals: Signals = {}  # noqa: RUF012


@dataclass(frozen=True, slots=True)
class Conditions:
    catalogue: Catalogue
    parts: Parts

    def of(self, query: Query, subject: Subject, by_name: bool) -> Iterator[Worded]:
        """`by_name` says that the subject was spelled as a thing's name."""
        form = subject.form
        on_edge = isinstance(subject, Field) and bool(subject.qualifier)
        if form in _TAKES:
            yield from self._amounts(subject)
        if isinstance(subject, Field):
            if form == "boolean":
                yield from _truths(subject)
            if form == "text" or by_name:
                yield from self._texts(subject)
            if form in (None, "text") and not on_edge:
                yield from self._names(query, subject)
            if not subject.route and query.function == "exists":
                yield from self._memberships(query.kind)
            if subject.route and not (by_name or on_edge):
                yield Worded((" IS", " NULL"), Condition(subject, negated=True))
                yield Worded((" IS", " NOT", " NULL"), Condition(subject), (), {"idle": 1})
        if not (by_name or on_edge):
            yield from self._others(query, subject)

    def _amounts(self, subject: Subject) -> Iterator[Worded]:
        def tested(words: Words, uses: Sequence[Amount], *tests: tuple[Operator, str]) -> Worded:
            values = tuple((op, Value(stored.get(text) or text)) for op, text in tests)
            outside = {"outside": float(any(stored.get(text) == "" for _, text in tests))}
            spans = tuple(Use(amount.span) for amount in uses)
            return Worded(words, Condition(subject, tests=values), spans, outside)

        def between(low: str, high: str, *uses: Amount) -> Worded:
            words = (" BETWEEN", " ", low, " AND", " ", high)
            return tested(words, uses, (">=", low), ("<=", high))

        takes = _TAKES[subject.form]
        fitting = [each for each in self.parts.amounts if form_of([each.text]) in takes]
        stored = {amount.text: _as_stored(subject, amount) for amount in fitting}
        if subject.form == "year":  # An age is no year.
            fitting = [amount for amount in fitting if stored[amount.text]]
        for amount in fitting:
            if amount.until:
                yield between(amount.text, amount.until, amount)
            if not amount.until or "compare" in self.parts.cues:
                for op in _ORDERS[bool(amount.until) :]:
                    bound = amount.until if amount.until and op in (">", "<=") else amount.text
                    meant = (
                        _INCLUDING.get(op, op)
                        if is_included(self.parts.question, amount.span)
                        else op
                    )
                    worded = tested((f" {op}", " ", bound), [amount], (meant, bound))
                    unasked = op != "=" and not self.parts.cues & {"compare", "bound"}
                    yield worded._replace(signals=worded.signals | {"unasked": unasked / 2})
        for low, high in combinations(fitting, 2):
            yield between(low.text, high.until or high.text, low, high)
        if subject.form == "number":
            for op in _ORDERS[:2]:
                yield tested((f" {op}", " ", "0"), [], (op, "0"))._replace(signals={"idle": 1})

    def _texts(self, subject: Field) -> Iterator[Worded]:
        carrier = subject.route and (subject.route[-1].step.relation, subject.qualifier)
        for text in self.parts.texts:
            tests = dict(_TEXT_TESTS)
            if carrier in (text.carriers or ()):
                tests[(" =",)] = "="
            for words, op in tests.items():
                condition = Condition(subject, tests=((op, Value(text.text)),))
                unasked = {"unasked": float(op != "=" and "text" not in self.parts.cues)}
                yield Worded((*words, *_quoted(text.text)), condition, (Use(text.span),), unasked)

    def _names(self, query: Query, subject: Field) -> Iterator[Worded]:
        route = subject.route
        back = route[-1].step.reversed() if route else None
        for name in self.parts.names:
            if subject.form:
                fitting = [each for each in name.known if back in each.steps]
                # A country that only suppliers have can still be asked of customers.
                elsewhere = name.is_spelled and all(isinstance(k.node, Value) for k in name.known)
                known = fitting or [*name.known] * elsewhere
                signals = {"misfit": float(not fitting)}
            else:
                known = self._of_kind(name, query.kind_at(route))
                fitting = [each for each in known if not back or back in each.steps]
                known, signals = fitting or known, {"dead_end": float(not fitting)}
            for words, nodes, use, score in _spellings(name, known):
                condition = Condition(subject, nodes)
                if subject.form and use.known[0].match.how == "partial":  # As in a list of tags.
                    condition = Condition(subject, tests=(("contains", Value(name.text)),))
                yield Worded((" =", *words), condition, (use,), signals | {"name": score})

    def _memberships(self, kind: str) -> Iterator[Worded]:
        for name in self.parts.names if asks_if_a(self.parts.wording, kind) else ():
            entities = [each for each in name.known if isinstance(each.node, Entity)]
            for words, nodes, use, score in _spellings(name, entities):
                among = Combine("and", nodes, self.catalogue.members(kind))
                yield Worded(
                    (" =", *words), Condition(Field(()), among), (use,), {"name": score + 1}
                )

    def _others(self, query: Query, subject: Subject) -> Iterator[Worded]:
        """Compare with another thing's value, with the average, or with another field."""
        ordered = subject.form in _TAKES
        operators = _ORDERS if ordered else _ORDERS[:1]
        home = _home(subject)
        if home is None:
            return
        kind = query.kind_at(home)
        others: list[tuple[Words, Field | Like, tuple[Use, ...], Signals]] = [
            ((" that", " of", *words), Like(nodes), (use,), {"name": score})
            for name in self.parts.names
            for words, nodes, use, score in _spellings(name, self._of_kind(name, kind))
        ]
        if ordered and "average" in self.parts.cues:
            others.append(((" average",), Like(None), (), {}))
        if isinstance(subject, Field):
            own, table = subject.route[-1], f" {word(kind)}"
            links = self.catalogue.columns(kind)
            routes: list[Route] = [(link,) for link in links if link != own]
            routes += [
                (link, same)
                for link in links
                for same in self.catalogue.columns(link.target)
                if same.step == own.step and not same.undoes(link)
            ]
            others += [
                (
                    (table, *pieces(*(link.name for link in route))),
                    Field(home + route),
                    (),
                    {"idle": 1},
                )
                for route in routes
                if (route[-1].form, route[-1].target) == (own.form, own.target)
            ]
            yield from self._shared(subject)
        higher = wants_higher(self.parts.wording, subject.form)
        for words, other, uses, signals in others:
            for said in operators:
                op = said if higher in (None, ">" in said) else _OPPOSITES[said]
                condition = Condition(subject, tests=((op, other),))
                yield Worded((f" {said}", *words), condition, uses, signals)

    def _shared(self, subject: Field) -> Iterator[Worded]:
        """Ask for a value that things of another kind have too."""
        own = subject.route[-1]
        for kind, links in self.catalogue.links.items():
            if own.form and kind != own.source and any(link.step == own.step for link in links):
                values = own.follow(self.catalogue.members(kind))
                words = (" IN", f" {word(kind)}", *pieces(own.name))
                yield Worded(words, Condition(subject, values), (), {"idle": 1})

    def _of_kind(self, name: Name, kind: str) -> list[Known]:
        entities = (each for each in name.known if isinstance(each.node, Entity))
        return [each for each in entities if self.catalogue.holds(kind, each.node, each.steps)]


def denied(worded: Worded) -> Worded:
    condition = replace(worded.condition, negated=not worded.condition.negated)
    return worded._replace(condition=condition)


def _as_stored(subject: Subject, amount: Amount) -> str:
    """Give an amount in the unit that a field's values suit, or nothing if they suit none."""
    if isinstance(subject, Measure) or form_of([amount.text]) == "date":
        return amount.text
    profile, texts = subject.route[-1].profile, (amount.text, *amount.converted)
    return next((text for text in texts if profile.spans(subject.qualifier, float(text))), "")


def _home(subject: Subject) -> Route | None:
    if isinstance(subject, Measure):
        return subject.per
    return subject.route[:-1] if subject.route else None


def _truths(subject: Field) -> Iterator[Worded]:
    facts = subject.route[-1].profile.facts
    in_words = not subject.qualifier and facts[0].tail.label.lower() in ("yes", "no")
    for truth, said in (("true", "yes"), ("false", "no")):
        value = Value(said if in_words else truth)
        for words in [(" =", f" {truth}"), *[()] * (truth == "true")]:
            yield Worded(words, Condition(subject, tests=(("=", value),)))


def _spellings(name: Name, known: Sequence[Known]) -> Iterator[tuple[Words, Nodes, Use, float]]:
    """Give the best of some matches, as typed and as stored."""
    if known:
        # Values that differ only in case or datatype are one to whoever asks.
        slack = 0.5 * isinstance(known[0].node, Value)
        best = tuple(each for each in known if each.match.score >= known[0].match.score - slack)
        nodes = name.nodes or Start(tuple(each.match.term for each in best))
        match = best[0].match
        # Peru is as near to Chile as Chilean is, so only the model can tell which is meant.
        same = match.how != "meaning" or name.is_spelled
        stored = match.how == "meaning" or name.text.lower() == match.name.lower()
        for text in dict.fromkeys([*[name.text] * same, *[match.name] * stored]):
            yield _quoted(text), nodes, Use(name.span, best), match.score


def _quoted(text: str) -> Words:
    return " '", f"{short(text)}'"
