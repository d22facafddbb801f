"""The queries that a model may write for a question, a few words at a time.

They look like SQL without joins, which small models write well. Every query that can be finished
is well typed, and uses each name and number of the question.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from llmkg.graph.facts import Value
from llmkg.graph.plan import Start
from llmkg.qa.affinity import UNRELATED, Affinity, Vector
from llmkg.qa.beam import Option, Words
from llmkg.qa.drafting.amounts import overlap
from llmkg.qa.drafting.catalogue import Catalogue, Link, word
from llmkg.qa.drafting.conditions import Conditions, Use, Worded, denied
from llmkg.qa.drafting.cues import Cue, asked_for, asks_who, is_backwards
from llmkg.qa.drafting.fields import NAME, Spelled, fields, places
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.drafting.profiles import Form
from llmkg.qa.drafting.query import (
    Condition,
    Field,
    Function,
    Like,
    Measure,
    Query,
    Ranking,
    Subject,
    field_of,
)
from llmkg.qa.signals import Signals, weighed

END = " ;\n"
_USUAL = {" WHERE", " =", " '", " BY", " per", " LIMIT", " "}
_MOST_COLUMNS, _MOST_CONDITIONS = 5, 6
_ORDINALS = ("second", "third", "fourth", "fifth")
_ORDERED: tuple[Form, ...] = ("number", "year", "date")
_FUNCTIONS: dict[Function, tuple[tuple[Form | None, ...], set[Cue]]] = {
    "count": ((None, "text", *_ORDERED), set()),
    "sum": (("number",), set()),
    "avg": (("number", "year"), {"average"}),
    "min": (_ORDERED, {"rank"}),
    "max": (_ORDERED, {"rank"}),
    "gap": (("number", "year"), {"gap"}),
    "exists": ((None, "text", "boolean", *_ORDERED), {"whether"}),
    "all": ((None,), {"whether", "all"}),
    "percent": ((None,), {"share"}),
}
"""What each takes, and the cues without which it is unasked."""
_TESTS: tuple[Function, ...] = ("exists", "all")
_PER_THING: tuple[Function, ...] = ("count", "sum", "avg", "min", "max")


@dataclass(frozen=True, slots=True)
class Draft:
    query: Query
    covered: Vector  # How well it accounts for each word of the question.
    uses: tuple[Use, ...] = ()


Options = Iterator[Option[Draft]]
Then = Callable[[Draft, Subject, bool], Iterable[Option[Draft]]]
"""Lists what may follow a subject, given whether that was spelled as a name."""


class Grammar:
    def __init__(
        self, catalogue: Catalogue, parts: Parts, affinity: Affinity, weights: Signals
    ) -> None:
        self._catalogue, self._parts, self._weights = catalogue, parts, weights
        self._conditions = Conditions(catalogue, parts)
        self._affinity = affinity
        links = [link for own in catalogue.links.values() for link in own]
        qualifiers = {name for link in links for name in link.profile.qualifiers}
        self._nouns = affinity.of_kinds(sorted({*catalogue.links, *qualifiers, "year", "date"}))
        wanted = affinity.lexicon.kinds(asked_for(parts.wording))
        self._wanted = np.array(wanted).reshape(-1, affinity.words.shape[1])
        labels = [link.profile.relation.label for link in links]
        self._most_wanted = self._nearest([*self._nouns, *labels])
        vectors = [*self._nouns.values(), *(affinity.by_word[link.step.relation] for link in links)]
        self._coverable = np.max(vectors, axis=0)

    def options(self) -> list[Option[Draft]]:
        nothing = np.full(len(self._affinity.words), UNRELATED, np.float32)
        whether = self._parts.cues & {"whether", "or"} == {"whether"}
        functions = _TESTS if whether else _FUNCTIONS
        return [
            *self._subjects(Draft(Query(""), nothing), functions, False, self._column, not whether)
        ]

    def missed(self, query: Query) -> set[Cue]:
        """List the cues of the question that a query does not act on."""
        conditions, cues = query.conditions, self._parts.cues
        functions = {each.function for each in query.subjects if isinstance(each, Measure)}
        tests = [test for condition in conditions for test in condition.tests]
        nought = any(op == "=" and other in _NOUGHTS for op, other in tests)
        met: dict[Cue, object] = {
            "not": nought or any(condition.negated for condition in conditions),
            "rank": query.ranking or functions & {"min", "max"},
            "average": "avg" in functions or any(other == Like(None) for _, other in tests),
            "count": query.columns[1:] or query.ranking or functions or query.columns[0].form,
            "or": any(clause[1:] for clause in query.clauses) or "not" in cues,
            "each": query.columns[1:]
            or any(isinstance(s, Measure) and s.per is not None for s in query.subjects)
            or not query.function,
            "compare": query.ranking
            or "gap" in functions
            or tests
            or not self._parts.cues & {"or", "whether"},
            "share": query.function == "percent" or query.columns[0].form == "number",
        }
        return {cue for cue, is_met in met.items() if cue in cues and not is_met}

    def unused(self, draft: Draft) -> list[range]:
        """List the words that spell a name or an amount, and that a query leaves out."""
        spans = {name.span for name in self._parts.names if name.is_spelled}
        spans |= {amount.span for amount in self._parts.amounts if amount.text != "1"}
        return [span for span in spans if not any(overlap(span, use.span) for use in draft.uses)]

    def _subjects(
        self, draft: Draft, functions: Iterable[Function], per: bool, then: Then, bare: bool = True
    ) -> Options:
        for kind in self._catalogue.links:
            own = draft if draft.query.kind else replace(draft, query=Query(kind))
            if not places(self._catalogue, own.query, kind):
                continue
            if bare:
                yield Option((f" {word(kind)}",), 0.0, partial(self._bare, own, kind, then))
            for function in functions:
                prior = self._unasked(*_FUNCTIONS[function][1])
                if function in ("count", "sum") and not (draft.query.kind or self._affinity.counts):
                    prior += self._unasked("sum")
                if (
                    not draft.query.kind and "each" in self._parts.cues
                ):  # Said early, to save steps.
                    prior += self._weights["missed"] / 2
                measures = partial(self._measures, own, kind, function, per, then)
                yield Option((f" {function}", f"({word(kind)}"), prior, measures)
                if function == "avg" and not draft.query.kind:
                    counts = partial(self._measures, own, kind, "count", True, self._mean)
                    yield Option(
                        (" avg", "(count", f"({word(kind)}"), self._unasked("average"), counts
                    )

    def _bare(self, draft: Draft, kind: str, then: Then) -> Options:
        for spelled in fields(self._catalogue, draft.query, kind):
            own, prior = self._after(draft, kind, spelled)
            for words, more, rest in then(own, spelled.field, spelled.words == (NAME,)):
                yield Option(_via((*spelled.words, *words), spelled.via), prior + more, rest)

    def _measures(
        self, draft: Draft, kind: str, function: Function, per: bool, then: Then
    ) -> Options:
        for spelled in fields(self._catalogue, draft.query, kind):
            if spelled.field.form in _FUNCTIONS[function][0]:
                own, prior = self._after(draft, kind, spelled)
                measure = Measure(function, spelled.field)
                rest = (
                    partial(self._per, own, measure, then)
                    if per
                    else partial(then, own, measure, False)
                )
                yield Option(_via((*spelled.words, ")"), spelled.via), prior, rest)

    def _per(self, draft: Draft, measure: Measure, then: Then) -> Options:
        query = replace(draft.query, columns=(*draft.query.columns, measure))
        counted, known = field_of(measure), query.places
        for kind in self._catalogue.links:
            for spelled in fields(self._catalogue, query, kind):
                place = spelled.field.route
                fits = not spelled.words or (spelled.words != (NAME,) and place in known)
                if fits and not spelled.field.qualifier and Field(place) != counted:
                    own, prior = self._after(draft, kind, spelled)
                    words = _via((" per", f" {word(kind)}", *spelled.words), spelled.via)
                    yield Option(
                        words, prior, partial(then, own, replace(measure, per=place), False)
                    )

    def _mean(self, draft: Draft, count: Subject, by_name: bool) -> Options:
        for words, prior, rest in self._column(draft, Measure("avg", count), False):
            yield Option((")", *words), prior, rest)

    def _column(self, draft: Draft, subject: Subject, by_name: bool) -> Options:
        columns = draft.query.columns
        repeats = subject in columns or (columns and subject == Measure("count", columns[0]))
        if not repeats:
            query = replace(draft.query, columns=(*columns, subject))
            signals = {} if columns else {"wanted": self._is_wanted(query, field_of(subject))}
            if not columns and subject.form in _ORDERED and query.function not in _TESTS:
                signals["unasked"] = asks_who(self._parts.wording)
            if isinstance(subject, Measure) and subject.function in ("min", "max"):
                signals["backwards"] = self._backwards(subject, subject.function == "max")
            rest = partial(self._after_columns, replace(draft, query=query))
            yield Option((), weighed(signals, self._weights), rest)

    def _is_wanted(self, query: Query, field: Field) -> float:
        """Compare what a query gives with the words that name what the question asks for."""
        nouns = [field.qualifier or field.form or query.kind_at(field.route)]
        if field.route and not field.qualifier and field.route[-1].names_its_target:
            nouns.append(field.route[-1].profile.relation.label)
        nouns += [link.profile.relation.label for link in roles(query, field)]
        return self._nearest(nouns) - self._most_wanted

    def _nearest(self, nouns: list[str]) -> float:
        vectors = np.array(self._affinity.lexicon.kinds(nouns))
        return float((self._wanted @ vectors.T).max(initial=UNRELATED))

    def _backwards(self, key: Subject, descending: bool) -> bool:
        return is_backwards(self._parts.wording, key.form, descending)

    def _after_columns(self, draft: Draft) -> Options:
        query = draft.query
        if query.function is None and len(query.columns) < _MOST_COLUMNS:
            prior = self._unasked("and") if "each" not in self._parts.cues else 0.0
            yield Option(
                (" ,",), prior / 2, partial(self._subjects, draft, _PER_THING, False, self._column)
            )
        yield Option((" WHERE",), 0.0, partial(self._condition, draft, False))
        yield from self._ending(draft)

    def _condition(self, draft: Draft, alternative: bool) -> Options:
        for negated in (False, True):
            then = partial(self._tests, alternative, negated)
            options = partial(self._subjects, draft, _PER_THING, True, then)
            yield Option((" NOT",) * negated, 0.0 if not negated else self._unasked("not"), options)

    def _tests(
        self, alternative: bool, negated: bool, draft: Draft, subject: Subject, by_name: bool
    ) -> Options:
        for worded in self._conditions.of(draft.query, subject, by_name):
            ways = [denied(worded) if negated else worded]
            if worded.words[0] == " =" and not negated:
                ways.append(denied(worded)._replace(words=(" !=", *worded.words[1:])))
            for way in ways:
                prior = weighed(way.signals, self._weights) + self._used(draft, way.uses)
                prior += self._unasked("not") * (way.condition.negated and not negated)
                yield Option(way.words, prior, partial(self._tested, draft, way, alternative))

    def _tested(self, draft: Draft, worded: Worded, alternative: bool) -> Options:
        query, condition = draft.query, worded.condition
        subject = condition.subject
        if condition.named and isinstance(subject, Field) and not subject.form:
            condition = replace(condition, subject=self._apart(query, subject, worded, alternative))
        if condition in query.conditions:
            return
        *earlier, last = query.clauses if alternative else (*query.clauses, ())
        query = replace(query, clauses=(*earlier, (*last, condition)))
        draft = replace(draft, query=query, uses=(*draft.uses, *worded.uses))
        if len(query.conditions) < _MOST_CONDITIONS:
            yield Option((" AND",), 0.0, partial(self._condition, draft, False))
            yield Option((" OR",), self._unasked("or") / 2, partial(self._condition, draft, True))
        yield from self._ending(draft)

    def _apart(self, query: Query, subject: Field, worded: Worded, alternative: bool) -> Field:
        """Nobody asks for a name that they give, so one at the answers' place is a second thing."""
        plain = query.function in (None, "count") and query.columns[0] in (
            subject,
            Measure("count", subject),
        )
        if not (plain and subject.route) or worded.condition.negated or "or" in self._parts.cues:
            return subject
        return Field((*subject.route[:-1], replace(subject.route[-1], twin=True)))

    def _ending(self, draft: Draft) -> Options:
        if draft.query.function not in ("all", "percent"):
            keys = partial(self._subjects, draft, _PER_THING, True, self._ranked)
            prior = 0.0 if self._parts.cues & {"rank", "or"} else self._unasked("rank")
            yield Option((" ORDER", " BY"), prior, keys)
        yield from self._end(draft)

    def _ranked(self, draft: Draft, key: Subject, by_name: bool) -> Options:
        if not (key.form in _ORDERED or by_name):
            return
        limits: list[tuple[Words, int | None, int, tuple[Use, ...]]] = [((), None, 0, ())]
        limits.append(((" LIMIT", " ", "1"), 1, 0, ()))
        for amount in self._parts.amounts:
            if amount.text.isdecimal() and int(amount.text) and not amount.until:
                limits.append(
                    ((" LIMIT", " ", amount.text), int(amount.text), 0, (Use(amount.span),))
                )
        for skipped, ordinal in enumerate(_ORDINALS, 1):
            if ordinal in self._parts.wording.lower():
                limits.append(((" LIMIT", " ", "1", " OFFSET", " ", str(skipped)), 1, skipped, ()))
        for descending in (False, True):
            for words, limit, skipped, uses in limits:
                ranking = Ranking(key, descending, limit, skipped)
                end = partial(self._end, draft, ranking, uses)
                wrong = self._weights["backwards"] * self._backwards(key, descending)
                way = " DESC" if descending else " ASC"
                yield Option((way, *words), self._used(draft, uses) + wrong, end)

    def _end(
        self, draft: Draft, ranking: Ranking | None = None, uses: tuple[Use, ...] = ()
    ) -> Options:
        draft = Draft(replace(draft.query, ranking=ranking), draft.covered, (*draft.uses, *uses))
        spans = [use.span for use in draft.uses]
        whole = all(any(overlap(own, span) for own in spans) for span in self._parts.required)
        if whole and _asks_something(draft.query):
            signals = {
                "missed": len(self.missed(draft.query)),
                "unused": len(self.unused(draft)),
                "uncovered": float((self._coverable - draft.covered).clip(0).sum()),
            }
            yield Option((END,), weighed(signals, self._weights), draft)

    def _after(self, draft: Draft, kind: str, spelled: Spelled) -> tuple[Draft, float]:
        """Credit a field with the words of the question that it newly accounts for."""
        field = spelled.field
        nouns = [kind, field.qualifier, field.form, *(link.target for link in field.route)]
        links = (*field.route, *spelled.role)
        vectors = [self._affinity.by_word[link.step.relation] for link in links]
        vectors += [self._nouns[noun] for noun in nouns if noun and noun in self._nouns]
        covered = np.maximum.reduce([draft.covered, *vectors])
        signals = {
            "words": float((covered - draft.covered).sum()),
            "unsaid": spelled.unsaid,
            "turns": any(b.undoes(a) for a, b in pairwise(field.route))
            and not self._affinity.shares,
            "links": 1 + sum(piece[0] == "." for piece in spelled.words),
        }
        query = draft.query
        if spelled.role and (clause := (Condition(Field(spelled.role)),)) not in query.clauses:
            query = replace(query, clauses=(clause, *query.clauses))
        return Draft(query, covered, draft.uses), weighed(signals, self._weights)

    def _used(self, draft: Draft, uses: Iterable[Use]) -> float:
        again = [any(overlap(use.span, old.span) for old in draft.uses) for use in uses]
        return sum(self._weights["reused" if each else "used"] for each in again)

    def _unasked(self, *cues: Cue) -> float:
        return self._weights["unasked"] * (not self._parts.cues.issuperset(cues))


_NOUGHTS = (Value("0"), Value("false"), Value("no"))


def is_likely(words: Words) -> bool:
    """Guess the next word: a usual keyword, or the table that the query started with."""
    opens_a_clause = words[-2:-1] in ((" WHERE",), (" BY",))
    first_table = (word.lstrip(" (") for word in words[:2])
    return words[-1] in _USUAL or (opens_a_clause and words[-1].strip() in first_table)


def roles(query: Query, field: Field) -> list[Link]:
    """List the links that a field's things merely have to have."""
    bare = (each for each in query.conditions if not (each.named or each.tests or each.negated))
    routes = (field_of(each.subject).route for each in bare)
    return [route[-1] for route in routes if route[:-1] == field.route]


def _via(words: Words, via: str) -> Words:
    """The model cannot know where a join is in doubt, so the word "via" is not put to it."""
    if not via:
        return words
    return (*words[:-1], f"{words[-1]} via", f" {via}") if words else (" via", f" {via}")


def _asks_something(query: Query) -> bool:
    first = query.columns[0]
    if query.function in ("all", "percent"):
        return bool(query.clauses)
    about_focus = [c for c in query.clauses if c[0].named and c[0].subject == Field(query.focus)]
    given = [clause for clause in about_focus if not clause[0].negated]
    if len(given) > 1:
        return False
    if not given or query.columns[1:] or field_of(first).qualifier:
        return True
    # A name alone is no question. Several can be chosen among, and one can be checked.
    checked = query.ranking or query.clauses[1:]
    several = given[0][1:] or not isinstance(given[0][0].named, Start)
    return bool((checked or query.function) and not isinstance(given[0][0].named, Start)) or bool(
        checked and (several or query.function == "exists" or query.focus)
    )
