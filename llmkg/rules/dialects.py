"""The lines in which AMIE and AnyBURL write rules."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from llmkg.errors import InputError
from llmkg.rules.atoms import Argument, Atom, UnsupportedError, Variable, X, Y, atoms_of, rule_of
from llmkg.rules.naming import Lookup
from llmkg.rules.rule import Constraint, Measures, Rule, Statement

AMIE_HEADER = (
    "Rule\tHead Coverage\tStandard Confidence\tPca Confidence\tSupport\tBody Size\tPca Body Size"
    "\tFunctional Variable"
)
_AMIE_VARIABLES = {"X": "?a", "Y": "?b", "A": "?f", "B": "?g", "C": "?h"}
_ANYBURL_ATOM = re.compile(r"([^(]+)\((?:([A-Z]),(.+)|(.+),([A-Z])|([^,]+),([^,]+))\)")
T = TypeVar("T")


def read_amie(line: str, find: Lookup) -> Rule | None:
    """Give None for the header, and for the log that AMIE prints around its rules."""
    if not re.search(r"=>|(^|\s)\?\w", line):
        return None
    before, arrow, after = line.partition("=>")
    # Two spaces part the terms, so a name may hold one.
    body, head = (
        next(
            (own for gap in (r"\s\s+", r"\s+") if len(own := re.split(gap, side.strip())) % 3 == 0),
            None,
        )
        for side in (before, after.partition("\t")[0])
    )
    if not (arrow and body and head) or head[3:]:
        raise InputError("Expected AMIE's form, as in: ?b  child  ?a   => ?a  parent  ?b")

    def named(look_up: Callable[[str], T], name: str) -> T:
        with suppress(UnsupportedError):
            return look_up(name)
        return look_up(name.removeprefix("<").removesuffix(">"))

    def argument(name: str) -> Argument:
        return Variable(name) if name.startswith("?") else named(find.term, name)

    terms = body + head
    each = zip(terms[::3], terms[1::3], terms[2::3], strict=True)
    *atoms, last = (Atom(named(find.relation, r), argument(h), argument(t)) for h, r, t in each)
    return rule_of(atoms, last)


def write_amie(rule: Statement, measures: Measures, by_tail: bool) -> str:
    """`by_tail` says from which end the PCA confidence was counted."""
    body, head = _atoms(rule)

    def atom(own: Atom) -> str:
        ends = [
            _AMIE_VARIABLES[e.name] if isinstance(e, Variable) else _name(e, r"^\?|=>")
            for e in own[1:]
        ]
        return f"{ends[0]}  {_name(own.relation, r'^[?]|=>')}  {ends[1]}"

    shares = measures.head_coverage, measures.confidence, measures.pca_confidence
    counts = measures.support, measures.body_size, measures.pca_body_size, "?b" if by_tail else "?a"
    figures = "\t".join([*(f"{share:.6f}" for share in shares), *map(str, counts)])
    return f"{'  '.join(map(atom, body))}   => {atom(head)}\t{figures}"


def read_anyburl(line: str, find: Lookup) -> Rule:
    head, arrow, body = line.rpartition("\t")[2].partition(" <=")
    texts = [head, *re.split(r"(?<=\)), ", body.strip())] if body.strip() else [head]
    found = [own for text in texts if (own := _ANYBURL_ATOM.fullmatch(text))]
    if not arrow or len(found) < len(texts):
        raise InputError("Expected AnyBURL's form: three numbers, and then as in h(X,Y) <= b(Y,X)")

    def argument(name: str) -> Argument:
        return Variable(name) if re.fullmatch("[A-Z]", name) else find.term(name)

    first, *atoms = (
        Atom(find.relation(m[1]), *map(argument, filter(None, m.groups()[1:]))) for m in found
    )
    return rule_of(atoms, first)


def write_anyburl(rule: Statement, measures: Measures) -> str:
    body, head = _atoms(rule, by_place=True)

    def atom(own: Atom) -> str:
        ends = (e.name if isinstance(e, Variable) else _name(e, r"[(),]|^.$") for e in own[1:])
        return f"{_name(own.relation, '[(),]')}({','.join(ends)})"

    figures = f"{measures.body_size}\t{measures.support}\t{measures.confidence:.6f}"
    return f"{figures}\t{atom(head)} <= {', '.join(map(atom, body))}"


def _atoms(rule: Statement, by_place: bool = False) -> tuple[list[Atom], Atom]:
    if isinstance(rule, Constraint):
        raise UnsupportedError("this format has no constraints")
    return atoms_of(rule, Y if by_place and rule.head.inverse else X)


def _name(term: Argument, unfit: str) -> str:
    name = str(getattr(term, "text", term))
    if re.search(rf"\s|^$|{unfit}", name):
        raise UnsupportedError(f"this format cannot express the name {name!r}")
    return name
