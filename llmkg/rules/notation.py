"""Rules as a person reads and types them. See docs/rules.md."""

import json
import re
from collections.abc import Callable

from llmkg.errors import InputError
from llmkg.graph.facts import Value
from llmkg.graph.plan import Step
from llmkg.graph.wording import wording_of
from llmkg.rules.atoms import (
    Argument,
    Atom,
    UnsupportedError,
    Variable,
    X,
    Y,
    Z,
    atoms_in_order,
    atoms_of,
    rule_of,
    temporal_rule_of,
    variables_of,
)
from llmkg.rules.naming import Lookup, Names
from llmkg.rules.rule import AnyRule, Constraint, TemporalRule

LONGEST_TEXT = 20_000  # Characters.
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_NAME = rf'(?:{_QUOTED}|[^\s(),"][^(),"]*+)'
_ARGUMENT = rf"({_NAME})(?:\^\^({_QUOTED}|\w+))?(?:@([\w-]+))?\s*+"
_ATOM = re.compile(rf"\s*+({_NAME})\s*+\(\s*+{_ARGUMENT},\s*+{_ARGUMENT}\)\s*+(?:[,&∧]|and\b|\.?$)")
_SIDES = re.compile(rf'((?:{_QUOTED}|[^"])*?)(=>|->|⇒|→|~>|<=|<-|:-)(.*)', re.DOTALL)
_VARIABLE = r"[A-Z]|\?\w+|_"
_EQUAL = re.compile(rf"({_VARIABLE})\s*=\s*({_VARIABLE})")
_TYPED = re.compile(rf"({_VARIABLE})\s+is\s+an?\s+({_NAME})")
_PLAIN = re.compile(r"(?!and\b)[\w/](?:(?!=>|->|<=|<-|:-)[\w /.:#'-])*(?<! )")
_HINT = 'Write it as in: boss(X, A), site(A, Y) => site(X, Y). Put "odd (names)" in quotes.'


def text(rule: AnyRule, names: Names | None = None) -> str:
    """Write a rule by its labels or, with no `names`, exactly and by its ids."""

    def argument(own: Argument) -> str:
        if isinstance(own, Variable):
            return own.name
        if isinstance(own := names.of_term(own) if names else own, str):
            return _quoted(own)
        kind = own.datatype if re.fullmatch(r"\w+", own.datatype) else _quoted(own.datatype)
        return f"{_quoted(own.text)}^^{kind}" + f"@{own.language}" * bool(own.language)

    def atom(own: Atom) -> str:
        name = names.of_relation(own.relation) if names else own.relation
        name = name if _PLAIN.fullmatch(name) else _quoted(name)
        return f"{name}({argument(own.head)}, {argument(own.tail)})"

    body, head = _parts(rule, atom, "{} = {}", argument)
    return f"{', '.join(body)} {'~>' if isinstance(rule, TemporalRule) else '=>'} {head}"


def sentence(rule: AnyRule, names: Names) -> str:
    def argument(own: Argument) -> str:
        if isinstance(own, Variable):
            return own.name
        return own.text if isinstance(own, Value) else str(names.of_term(own))

    def atom(own: Atom) -> str:
        wording = wording_of(names.of_relation(own.relation))
        return wording.sentence(argument(own.head), argument(own.tail))

    body, head = _parts(rule, atom, "{} and {} are the same", argument)
    if isinstance(rule, TemporalRule):
        return f"If {', and then '.join(body)}, then later {head}."
    return f"If {', and '.join(body)}, then {head}."


def parse(written: str, find: Lookup) -> AnyRule:
    """A well-formed rule is unsupported if its shape or one of its names is not known."""
    if len(written) > LONGEST_TEXT:
        raise InputError(f"A rule has at most {LONGEST_TEXT:,} characters.")
    if not (sides := _SIDES.fullmatch(written)):
        raise InputError(f"A rule needs => between its body and its head. {_HINT}")
    left, right = (sides[place].strip() for place in (1, 3))
    before, after = (left, right) if sides[2] in ("=>", "->", "⇒", "→", "~>") else (right, left)
    body = _atoms(before, find)
    is_temporal = sides[2] == "~>"
    if not is_temporal and (found := _EQUAL.fullmatch(after)):
        return Constraint(_star(body, {*map(Variable, found.groups())}))
    if not is_temporal and (found := _TYPED.fullmatch(after)):
        ends = {end for atom in body[:1] for end in atom[1:]} - {Variable(found[1])}
        return Constraint(_star(body, ends, 1), find.type(_plain(found[2])))
    if len(heads := _atoms(after, find)) != 1:
        raise InputError(f"A rule has one atom as its head. {_HINT}")
    return temporal_rule_of(body, heads[0]) if is_temporal else rule_of(body, heads[0])


def _star(body: list[Atom], ends: set[Argument], size: int = 2) -> Step:
    """Give the one step by which a body leads from one variable to each of some others."""
    for centre in set(variables_of(body)) - ends:
        steps, reached = zip(*(atom.leaving(centre) for atom in body), strict=True)
        is_whole = {centre, *reached} == {*variables_of(body)} and all(
            centre in a[1:] for a in body
        )
        if (
            is_whole
            and len({*steps}) == 1
            and {*reached} == ends
            and len(body) == len(ends) == size
        ):
            return Step(steps[0].relation, steps[0].inverse)
    raise UnsupportedError('a constraint is r(X, Y), r(X, Z) => Y = Z, or r(X, Y) => X is a "T"')


def _parts(
    rule: AnyRule, atom: Callable[[Atom], str], equal: str, argument: Callable[[Argument], str]
) -> tuple[list[str], str]:
    if not isinstance(rule, Constraint):
        body, head = atoms_in_order(rule) if isinstance(rule, TemporalRule) else atoms_of(rule)
        return [*map(atom, body)], atom(head)
    if rule.type is None:
        return [atom(Atom.along(rule.step, X, end)) for end in (Y, Z)], equal.format("Y", "Z")
    return [atom(Atom.along(rule.step, X, Y))], f"X is a {argument(rule.type)}"


def _atoms(written: str, find: Lookup) -> list[Atom]:
    matches, place = [], 0
    while place < len(written):
        if not (found := _ATOM.match(written, place)):
            raise InputError(
                f"Expected relation(X, Y) at {written[place:].strip()[:40]!r}. {_HINT}"
            )
        matches.append(found)
        place = found.end()

    def argument(name: str, datatype: str | None, language: str | None, place: int) -> Argument:
        if re.fullmatch(_VARIABLE, name := name.strip()):
            return Variable(f"_{place}" if name == "_" else name)
        if datatype or language:
            return Value(_plain(name), _plain(datatype or "string"), language or "")
        return find.term(_plain(name))

    return [
        Atom(
            find.relation(_plain(m[1])),
            *(argument(m[n], m[n + 1], m[n + 2], m.start(n)) for n in (2, 5)),
        )
        for m in matches
    ]


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _plain(name: str) -> str:
    try:
        return str(json.loads(name, strict=False)) if name.startswith('"') else name.strip()
    except ValueError:
        raise InputError(f"In {name[:40]}, a backslash is written \\\\.") from None
