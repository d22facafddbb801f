"""Plans as Cypher that a person can paste, for the plans that the searches make.

Entities are `(:Entity {id})`, their types are labels, and values are properties of their head.
Each set is one `WITH DISTINCT`, so Cypher's rule that a path uses no edge twice never applies.
"""

import json
from collections.abc import Callable, Sequence

from llmkg.graph.facts import Term, Value
from llmkg.graph.plan import Combine, Count, Follow, Nodes, OfType, Plan, Start, Step

IsAttribute = Callable[[str], bool]
"""Tells whether a relation leads to values."""


def cypher(plan: Plan, is_attribute: IsAttribute) -> str:
    """Give a query with the one column `answer`."""
    writer = _Writer(is_attribute)
    if isinstance(plan, Count):
        return "\n".join([*writer.bind(plan.source), "RETURN count(n) AS answer"])
    if not isinstance(plan, Nodes):
        raise NotImplementedError(f"No Cypher for {type(plan).__name__}.")
    answer = "n" if writer.gives_values(plan) else "n.id"
    return "\n".join([*writer.bind(plan), f"RETURN {answer} AS answer"])


def identifier(name: str) -> str:
    # Cypher decodes \\u escapes even between backticks, so a backslash is escaped as one too.
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"


class _Writer:
    def __init__(self, is_attribute: IsAttribute) -> None:
        self._is_attribute = is_attribute

    def bind(self, plan: Nodes) -> list[str]:
        """Give the clauses that leave one row for each member, as `n`."""
        match plan:
            case Start(terms) if self.gives_values(plan):
                return [f"UNWIND {_texts(terms)} AS n"]
            case Start(terms):
                return [f"MATCH (n:Entity) WHERE n.id IN {_texts(terms)}"]
            case Follow(source, step, None, (), Start() as to):
                return [*self.bind(Follow(source, step)), f"WITH n WHERE {self._among(to)}"]
            case Follow(source, step, None, (), None):
                return [*self.bind(source), self._hop(step), "WITH DISTINCT m AS n"]
            case Combine("except", left, Start() as right):
                return [*self.bind(left), f"WITH n WHERE NOT {self._among(right)}"]
            case Combine("and", left, OfType(type)):
                return [*self.bind(left), f"WITH n WHERE n:{identifier(type)}"]
            case Combine("or", left, right):
                lines = [*self.bind(left), "RETURN n", "UNION", *self.bind(right), "RETURN n"]
                return ["CALL () {", *(f"  {line}" for line in lines), "}"]
        raise NotImplementedError(f"No Cypher for {plan}.")

    def gives_values(self, plan: Nodes) -> bool:
        match plan:
            case Start(terms):
                return isinstance(terms[0], Value)
            case Follow(_, step):
                return self._is_attribute(step.relation) and not step.inverse
            case Combine(_, left, _):
                return self.gives_values(left)
        return False

    def _hop(self, step: Step) -> str:
        name = identifier(step.relation)
        if not self._is_attribute(step.relation):
            return f"MATCH (n)<-[:{name}]-(m)" if step.inverse else f"MATCH (n)-[:{name}]->(m)"
        # A property holds one value or a list of them, and `[] +` makes a list of either.
        if step.inverse:
            return f"MATCH (m:Entity) WHERE toString(n) IN toStringList([] + m.{name})"
        return f"UNWIND [] + n.{name} AS m"

    def _among(self, start: Start) -> str:
        return f"{'toString(n)' if self.gives_values(start) else 'n.id'} IN {_texts(start.terms)}"


def _texts(terms: Sequence[Term]) -> str:
    texts = [term.text if isinstance(term, Value) else term for term in terms]
    # JSON's strings are Cypher's too, but for the early decoding of \\u.
    return json.dumps(texts, ensure_ascii=False).replace("\\\\", "\\u005C\\u005C")
