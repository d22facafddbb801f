"""Rules as queries that only read, and that give the facts which a graph lacks."""

from itertools import combinations, count

import pyoxigraph as ox

from llmkg.graph.cypher.layout import Layout
from llmkg.graph.cypher.steps import Rows, Sort, Stepper
from llmkg.graph.cypher.syntax import block, literal
from llmkg.graph.cypher.values import held_as
from llmkg.graph.facts import Term, Value
from llmkg.graph.plan import Step
from llmkg.graph.writers import rdf_terms
from llmkg.rules.atoms import Argument, Atom, UnsupportedError, Variable, atoms_of, variables_of
from llmkg.rules.rule import Constraint, Rule, Statement


def cypher(statement: Statement, layout: Layout) -> str:
    """Give a query whose columns `head` and `tail` hold nodes, or values."""
    rule, numbers = _rule(statement), count(1)
    stepper = Stepper(layout, lambda stem: f"{stem}{next(numbers)}")
    (body, head), clauses = atoms_of(rule), list[str]()
    bound: dict[Argument, Rows] = {}

    def bind(own: Argument, clause: str, sort: Sort) -> None:
        name = own.name if isinstance(own, Variable) else stepper.fresh("c")
        clauses.append(clause.replace("\0", name))
        bound[own] = Rows([], name, sort)

    def pin(term: Term) -> None:
        if isinstance(term, Value):
            bind(term, f"UNWIND [{literal(held_as(term))}] AS \0", Sort.VALUES)
        else:
            bind(term, f"MATCH (\0) WHERE {layout.among(chr(0), [term], literal)}", Sort.NODES)

    def beyond(source: Argument, step: Step) -> Rows:
        """A subquery may not bind again what it imports, so it starts with a copy."""
        own, copy = bound[source], stepper.fresh("n")
        return stepper.follow(
            Rows([f"WITH {own.member} AS {copy}"], copy, own.sort), step, False
        ).ends

    def take(atom: Atom) -> None:
        source = atom.head if atom.head in bound else atom.tail
        (step, end), name = atom.leaving(source), bound[source].member
        if stepper.is_link(step) and bound[source].sort == Sort.NODES:
            [match] = stepper.follow(bound[source], step, False).ends.clauses
            bind(end, f"{match.rpartition('(')[0]}(\0)", Sort.NODES)
        else:
            rows = beyond(source, step)
            bind(
                end,
                block(f"CALL ({name})", [*rows.clauses, f"RETURN DISTINCT {rows.member} AS \0"]),
                rows.sort,
            )

    if rule.end is not None:
        pin(rule.end)
    else:
        heads = stepper.heads(body[0].relation)
        bind(body[0].head, "\n".join([*heads.clauses, f"WITH {heads.member} AS \0"]), Sort.NODES)
    for atom in body if rule.end is None else body[::-1]:
        take(atom)
    if rule.constant is not None and rule.constant not in bound:
        pin(rule.constant)
    tests = [
        f"{bound[one].member} <> {bound[other].member}" for one, other in _distinct(body, head)
    ]
    subject, tail = bound[head.head], bound[head.tail].member
    tests += [f"{subject.member} IS :: NODE"] * (subject.sort != Sort.NODES)
    clauses += [f"WITH * WHERE {' AND '.join(tests)}", f"WITH DISTINCT {subject.member}, {tail}"]
    clauses += [f"WHERE NOT {tail} IN {beyond(head.head, Step(head.relation)).listed}"]
    return "\n".join([*clauses, f"RETURN {subject.member} AS head, {tail} AS tail;"])


def sparql(statement: Statement) -> str:
    """Give a group that binds ?head, ?relation and ?tail."""
    body, head = atoms_of(_rule(statement))

    def term(own: Argument) -> str:
        if isinstance(own, Variable):
            return f"?{own.name}"
        if isinstance(own, Value):
            return str(rdf_terms.literal(own.text, own.datatype, own.language))
        if isinstance(node := rdf_terms.node(own), ox.BlankNode):
            raise UnsupportedError(f"a query cannot name the blank node {own}")
        return str(node)

    def triple(atom: Atom) -> str:
        return f"{term(atom.head)} {rdf_terms.iri(atom.relation)} {term(atom.tail)} ."

    tests = [f"!sameTerm({term(one)}, {term(other)})" for one, other in _distinct(body, head)]
    parts = term(head.head), rdf_terms.iri(head.relation), term(head.tail)
    lines = [
        *map(triple, body),
        f"FILTER ({' && '.join(tests)})",
        f"FILTER NOT EXISTS {{ {triple(head)} }}",
        "BIND ({} AS ?head) BIND ({} AS ?relation) BIND ({} AS ?tail)".format(*parts),
    ]
    return "{\n  " + "\n  ".join(lines) + "\n}"


def _distinct(body: list[Atom], head: Atom) -> list[tuple[Argument, Argument]]:
    """The nodes on the body's path all differ, and so do the head's two."""
    path = [*dict.fromkeys([*variables_of(body), *(end for atom in body for end in atom[1:])])]
    pairs = [*combinations(path, 2)]
    return pairs + [(head.head, head.tail)] * (not {head.head, head.tail} <= {*path})


def _rule(statement: Statement) -> Rule:
    if isinstance(statement, Constraint):
        raise UnsupportedError("a constraint implies no facts")
    return statement
