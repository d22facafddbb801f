"""People who live where their firm is: but for Ada and Bo, who have no home, and Cy."""

import json

from hypothesis import strategies as st

from llmkg.graph.facts import Value
from llmkg.graph.plan import Step
from llmkg.rules.rule import Constraint, Rule

LIVES = "works for(X, A), based in(A, Y) => lives in(X, Y)"
FACTS = [
    *((f"p{n}", "works for", f"firm{n % 8}") for n in range(32)),
    *((f"firm{n % 8}", "employs", f"p{n}") for n in range(32)),
    *((f"firm{n}", "based in", f"town{n % 4}") for n in range(8)),
    *((f"p{n}", "lives in", f"town{n % 4}") for n in range(32)),
    *((name, "works for", "firm0") for name in ("Ada", "Bo", "Cy")),
    ("Cy", "lives in", "town1"),
]
TRICKY = [
    "Lyon, France",
    "Up (film)",
    "X",
    "=1+1",
    'a "b" \\ c',
    "?a",
    "x => y",
    "é\n",
    "plain",
    "Plain",
    "Up_(film)",
    "b",
]


def write(path, facts):
    def row(head, relation, tail):
        return {"head": head, "relation": relation, "tail": tail}

    path.write_text("".join(json.dumps(row(*fact)) + "\n" for fact in facts))
    return path


def content(graph):
    """All the facts, with all that they carry."""
    rows = (row for batch in graph.graph.batches() for row in batch.facts.to_dicts())
    return sorted(sorted((k, str(v)) for k, v in row.items() if v is not None) for row in rows)


def rules_over(relations, terms):
    steps, terms = (
        st.builds(Step, st.sampled_from(relations), st.booleans()),
        st.sampled_from(terms),
    )
    bodies = st.lists(steps, min_size=1, max_size=3).map(tuple)
    rules = st.builds(Rule.chain, steps, bodies) | st.builds(
        Rule, steps, bodies, terms, terms | st.none()
    )
    telling = rules.filter(lambda rule: rule.body != (rule.head,) or rule.constant != rule.end)
    return telling | st.builds(Constraint, steps)


SEVEN = Value("7", "integer")
