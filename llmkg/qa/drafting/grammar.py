"""The queries that a model may write for a question, a few words at a time.

They look like SQL without joins, which small models write well. Every query that can be finished
is well typed, and uses each name and number of the question.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from llmkg.graph.plan import Start
from llmkg.qa.beam import Option, Words
from llmkg.qa.drafting.catalogue import Catalogue, word
from llmkg.qa.drafting.conditions import Conditions, Use, Worded, denied
from llmkg.qa.drafting.cues import wants_higher
from llmkg.qa.drafting.fields import Spelled, fields, places
from llmkg.qa.drafting.merit import Draft, Merit
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.drafting.profiles import ORDERED, Form
from llmkg.qa.drafting.query import (
    Condition,
    Field,
    Function,
    Measure,
    Query,
    Ranking,
    Subject,
    field_of,
)

END = " ;\n"
_USUAL = {" WHERE", " =", " '", " BY", " per", " LIMIT", " "}
_MOST_COLUMNS, _MOST_CONDITIONS = 5, 6
_ORDINALS = ("second", "third", "fourth", "fifth")
_TAKES: dict[Function, tuple[Form | None, ...]] = {
    "count": (None, "text", *ORDERED),
    "sum": ("number",),
    "avg": ("number", "year"),
    "min": ORDERED,
    "max": ORDERED,
    "gap": ("number", "year"),
    "exists": (None, "text", "boolean", *ORDERED),
    "all": (None,),
    "percent": (None,),
}
_TESTS: tuple[Function, ...] = ("exists", "all")
_PER_THING: tuple[Function, ...] = ("count", "sum", "avg", "min", "max")
Options = Iterator[Option[Draft]]
Then = Callable[[Draft, Subject, bool], Iterable[Option[Draft]]]
"""Lists what may follow a subject, given whether that was spelled as a name."""


class Grammar:
    def __init__(self, catalogue: Catalogue, parts: Parts, merit: Merit) -> None:
        self.catalogue, self.merit, self._parts = catalogue, merit, parts
        self._conditions = Conditions(catalogue, parts)

    def options(self) -> list[Option[Draft]]:
        whether = self._parts.cues & {"whether", "or"} == {"whether"}
        functions = _TESTS if whether else _TAKES
        return [*self._subjects(self.merit.blank(), functions, False, self._column, not whether)]

    def _subjects(
        self, draft: Draft, functions: Iterable[Function], per: bool, then: Then, bare: bool = True
    ) -> Options:
        first, among = not draft.query.kind, self._parts.among
        given = ((Condition(Field(()), among.nodes),),) if among else ()
        for kind in (
            sorted(among.kinds(self.catalogue)) if first and among else self.catalogue.links
        ):
            own = replace(draft, query=Query(kind, clauses=given)) if first else draft
            if not places(self.catalogue, own.query, kind):
                continue
            if bare:
                yield Option((f" {word(kind)}",), 0.0, partial(self._bare, own, kind, then))
            for function in functions:
                merit = self.merit.of_function(function, first)
                measures = partial(self._measures, own, kind, function, per, then)
                yield Option((f" {function}", f"({word(kind)}"), merit, measures)
                if function == "avg" and first:
                    counts = partial(self._measures, own, kind, "count", True, self._mean)
                    words = (" avg", "(count", f"({word(kind)}")
                    yield Option(words, self.merit.unasked("average"), counts)

    def _bare(self, draft: Draft, kind: str, then: Then) -> Options:
        for spelled in fields(self.catalogue, draft.query, kind, self.merit.named):
            own, merit = self._with(draft, kind, spelled)
            for words, more, rest in then(own, spelled.field, spelled.by_name):
                yield Option(_via((*spelled.words, *words), spelled.via), merit + more, rest)

    def _measures(
        self, draft: Draft, kind: str, function: Function, per: bool, then: Then
    ) -> Options:
        for spelled in fields(self.catalogue, draft.query, kind, self.merit.named):
            if spelled.field.form in _TAKES[function]:
                own, merit = self._with(draft, kind, spelled)
                measure = Measure(self._extreme(function, spelled.field), spelled.field)
                per_thing = partial(self._per, own, measure, then)
                rest = per_thing if per else partial(then, own, measure, False)
                yield Option(_via((*spelled.words, ")"), spelled.via), merit, rest)

    def _per(self, draft: Draft, measure: Measure, then: Then) -> Options:
        query = replace(draft.query, columns=(*draft.query.columns, measure))
        counted, known = field_of(measure), query.places
        for kind in self.catalogue.links:
            for spelled in fields(self.catalogue, query, kind, self.merit.named):
                place = spelled.field.route
                fits = not spelled.words or (not spelled.by_name and place in known)
                if fits and not spelled.field.qualifier and Field(place) != counted:
                    own, merit = self._with(draft, kind, spelled)
                    words = _via((" per", f" {word(kind)}", *spelled.words), spelled.via)
                    rest = partial(then, own, replace(measure, per=place), False)
                    yield Option(words, merit, rest)

    def _mean(self, draft: Draft, count: Subject, by_name: bool) -> Options:
        for words, merit, rest in self._column(draft, Measure("avg", count), False):
            yield Option((")", *words), merit, rest)

    def _column(self, draft: Draft, subject: Subject, by_name: bool) -> Options:
        columns = draft.query.columns
        if subject not in (*columns, *(Measure("count", first) for first in columns[:1])):
            query = replace(draft.query, columns=(*columns, subject))
            merit = self.merit.of_column(subject) + (
                0.0 if columns else self.merit.of_answer(query)
            )
            yield Option((), merit, partial(self._after_columns, replace(draft, query=query)))

    def _after_columns(self, draft: Draft) -> Options:
        query, cues = draft.query, self._parts.cues
        if query.function is None and len(query.columns) < _MOST_COLUMNS:
            merit = self.merit.unasked("and") * ("each" not in cues) / (1 if "rank" in cues else 2)
            yield Option(
                (" ,",), merit, partial(self._subjects, draft, _PER_THING, False, self._column)
            )
        debt = self.merit.of_columns(query)
        yield Option((" WHERE",), debt, partial(self._condition, draft, False))
        yield Option((), debt, partial(self._ending, draft))

    def _condition(self, draft: Draft, alternative: bool) -> Options:
        for negated in (False, True):
            then = partial(self._tests, alternative, negated)
            options = partial(self._subjects, draft, _PER_THING, True, then)
            yield Option((" NOT",) * negated, self.merit.unasked("not") * negated, options)

    def _tests(
        self, alternative: bool, negated: bool, draft: Draft, subject: Subject, by_name: bool
    ) -> Options:
        for worded in self._conditions.of(draft.query, subject, by_name):
            ways = [denied(worded) if negated else worded]
            if worded.words[:1] == (" =",) and not negated:
                ways.append(denied(worded)._replace(words=(" !=", *worded.words[1:])))
            for way in ways:
                merit = self.merit.of(way.signals) + self.merit.of_uses(draft, way.uses)
                if way.condition.negated and not negated:
                    merit += self.merit.unasked("not")
                yield Option(way.words, merit, partial(self._tested, draft, way, alternative))

    def _tested(self, draft: Draft, worded: Worded, alternative: bool) -> Options:
        query = draft.query
        if (condition := self._apart(query, worded.condition)) in query.conditions:
            return
        alternative = alternative or self._adds_a_name(query, condition)
        *earlier, last = query.clauses if alternative else (*query.clauses, ())
        query = replace(query, clauses=(*earlier, (*last, condition)))
        draft = replace(draft, query=query, uses=(*draft.uses, *worded.uses))
        if len(query.conditions) < _MOST_CONDITIONS:
            yield Option((" AND",), 0.0, partial(self._condition, draft, False))
            merit = self.merit.unasked("or") / 2
            yield Option((" OR",), merit, partial(self._condition, draft, True))
        yield from self._ending(draft)

    def _adds_a_name(self, query: Query, condition: Condition) -> bool:
        """Tell whether "A and B" means each of them, as it does in "the ages of A and B"."""
        last = query.clauses[-1][0] if query.clauses else None
        if not (last and last.named and condition.named) or last.negated or condition.negated:
            return False
        asked = field_of(query.columns[0])
        same = last.subject == condition.subject == Field(asked.owner)
        return bool(asked.form or query.columns[1:]) and same and not self.merit.affinity.shares

    def _apart(self, query: Query, condition: Condition) -> Condition:
        """Nobody asks for a name that they give, so one at the answers' place is a second thing."""
        subject = condition.subject
        given = isinstance(condition.named, Start) and not condition.negated
        if not (given and isinstance(subject, Field) and subject.route and not subject.form):
            return condition
        if query.columns[0] not in (subject, Measure("count", subject)) or "or" in self._parts.cues:
            return condition
        *before, last = subject.route
        return replace(condition, subject=Field((*before, replace(last, twin=True))))

    def _ending(self, draft: Draft) -> Options:
        if (debt := self.merit.of_conditions(draft)) is None:
            return
        if draft.query.function not in ("all", "percent"):
            keys = partial(self._subjects, draft, _PER_THING, True, self._ranked)
            merit = 0.0 if "or" in self._parts.cues else self.merit.unasked("rank")
            yield Option((" ORDER", " BY"), debt + merit, keys)
        yield Option((), debt, partial(self._end, draft))

    def _ranked(self, draft: Draft, key: Subject, by_name: bool) -> Options:
        wanted = wants_higher(self._parts.wording, key.form)
        for said in (False, True) if key.form in ORDERED or by_name else ():
            for words, limit, skipped, uses in self._limits():
                ranking = Ranking(key, said if wanted is None else wanted, limit, skipped)
                whole = replace(draft, query=replace(draft.query, ranking=ranking))
                end = partial(self._end, replace(whole, uses=(*draft.uses, *uses)))
                way = " DESC" if said else " ASC"
                yield Option((way, *words), self.merit.of_uses(draft, uses), end)

    def _limits(self) -> Iterator[tuple[Words, int | None, int, tuple[Use, ...]]]:
        yield (), None, 0, ()
        yield (" LIMIT", " ", "1"), 1, 0, ()
        for amount in self._parts.amounts:
            if amount.text.isdecimal() and int(amount.text) and not amount.until:
                yield (" LIMIT", " ", amount.text), int(amount.text), 0, (Use(amount.span),)
        for skipped, ordinal in enumerate(_ORDINALS, 1):
            if ordinal in self._parts.wording.lower():
                yield (" LIMIT", " ", "1", " OFFSET", " ", str(skipped)), 1, skipped, ()

    def _end(self, draft: Draft) -> Options:
        if (merit := self.merit.of_whole(draft)) is not None and _asks_something(draft.query):
            yield Option((END,), merit, draft)

    def _extreme(self, function: Function, field: Field) -> Function:
        wanted = (
            wants_higher(self._parts.wording, field.form) if function in ("min", "max") else None
        )
        return function if wanted is None else "max" if wanted else "min"

    def _with(self, draft: Draft, kind: str, spelled: Spelled) -> tuple[Draft, float]:
        (covered, merit), query = self.merit.of_field(draft, kind, spelled), draft.query
        if spelled.role and (clause := (Condition(Field(spelled.role)),)) not in query.clauses:
            query = replace(query, clauses=(clause, *query.clauses))
        return Draft(query, covered, draft.uses), merit


def is_likely(words: Words) -> bool:
    """Guess the next word: a usual keyword, or the table that the query started with."""
    opens_a_clause = words[-2:-1] in ((" WHERE",), (" BY",))
    first_table = (word.lstrip(" (") for word in words[:2])
    return words[-1] in _USUAL or (opens_a_clause and words[-1].strip() in first_table)


def _via(words: Words, via: str) -> Words:
    """The model cannot know where a join is in doubt, so the word "via" is not put to it."""
    if not via:
        return words
    return (*words[:-1], f"{words[-1]} via", f" {via}") if words else (" via", f" {via}")


def _asks_something(query: Query) -> bool:
    """A name alone is no question. Several can be chosen among, and one can be checked."""
    if query.function in ("all", "percent"):
        return bool(query.clauses)
    about = (clause for clause in query.clauses if clause[0].subject == Field(query.focus))
    given = [clause for clause in about if clause[0].named and not clause[0].negated]
    if len(given) != 1 or query.columns[1:] or field_of(query.columns[0]).qualifier:
        return len(given) < 2
    checked = bool(query.ranking or query.clauses[1:])
    if not isinstance(given[0][0].named, Start):  # An earlier answer.
        return checked or bool(query.function)
    return checked and bool(given[0][1:] or query.function == "exists" or query.focus)
