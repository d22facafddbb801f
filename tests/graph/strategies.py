"""Random graphs and plans, over so few names that they often meet."""

from functools import cache
from typing import get_args

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from llmkg.graph.facts import OPEN, Time, Value
from llmkg.graph.plan import (
    Aggregate,
    Calculate,
    Combine,
    Compare,
    Count,
    Each,
    Exists,
    Filter,
    Follow,
    Having,
    OfType,
    OnEdges,
    Operator,
    QualifierTest,
    Start,
    Step,
    Table,
    Top,
)
from tests.graph.building import Edge

IDS = ["a", "b", "c", "é", "2015"]
VALUES = [
    Value("9", "integer"),
    Value("10"),
    Value("-2.5", "decimal"),
    Value("007"),
    Value("2015", "gYear"),
    Value("2015-03-01", "date"),
    Value("2016-02"),
    Value("A"),
    Value("ab", language="en"),
]
TIMES = [
    Time("2015", "2015"),
    Time("2014", "2015-02"),
    Time("2015-03-01", OPEN),
    Time("2016", None),
    Time(None, "2014-06"),
]


def seeded(examples):
    checks = list(HealthCheck)
    return settings(
        max_examples=examples, derandomize=True, deadline=None, suppress_health_check=checks
    )


ids, values = st.sampled_from(IDS), st.sampled_from(VALUES)
relations, types = st.sampled_from("rs"), st.sampled_from("TU")
operators = st.sampled_from(get_args(Operator))
times = st.none() | st.sampled_from(TIMES)
qualifiers = st.sampled_from(
    [(), (("q", VALUES[0]),), (("q", "a"), ("z", VALUES[1])), (("q", Value("4")), ("q", VALUES[0]))]
)
confidences = st.sampled_from([None, 0.5, 0.25])
edges = st.builds(Edge, ids, relations, ids | values, times, qualifiers, confidences, st.just(""))
graphs = st.lists(edges, min_size=12, max_size=30, unique_by=lambda edge: edge[:5])
entities = st.lists(
    st.fixed_dictionaries(
        {
            "id": ids | st.just("alone"),
            "label": st.sampled_from([None, "Ab", "9"]),
            "types": st.lists(types, min_size=1, unique=True),
        }
    ),
    min_size=2,
    unique_by=lambda row: row["id"],
)
starts = st.lists(ids | values | st.just("absent"), min_size=1, max_size=4).map(tuple).map(Start)
steps = st.builds(Step, relations, st.booleans())


@cache
def follows(depth, inside):
    source = nodes(depth - 1, inside)
    where = st.lists(st.builds(QualifierTest, st.just("q"), operators, values), max_size=2)
    plain = st.builds(Follow, source, steps)
    return plain | st.builds(Follow, source, steps, times, where.map(tuple), st.none() | source)


@cache
def nodes(depth, inside=False):
    """Plans for sets. `inside` allows `Each`."""
    if depth <= 0:
        leaves = (
            st.just(Start(tuple(IDS)))
            | starts
            | st.builds(OfType, types)
            | st.builds(Having, steps)
        )
        return st.booleans().flatmap(lambda fixed: leaves if fixed or not inside else EACH)
    source = nodes(depth - 1, inside)
    fields = st.sampled_from(["qualifier", "start", "end", "confidence"])
    return st.one_of(
        follows(depth, inside),
        nodes(0, inside),
        st.builds(OnEdges, follows(depth, inside), fields, st.just("q")),
        st.builds(Combine, st.sampled_from(["and", "or", "except"]), source, source),
        st.builds(Filter, source, conditions(depth - 1, True)),
        st.builds(Top, source, keys(depth - 1), st.booleans(), st.sampled_from([1, 2, None])),
    )


EACH = st.just(Each())


def keys(depth, inside=True):
    return nodes(depth, inside) | numbers(depth, inside)


@cache
def numbers(depth, inside=False):
    functions = st.sampled_from(["sum", "average", "minimum", "maximum"])
    of = nodes(depth, True) | st.builds(Count, nodes(depth, True))
    source = nodes(depth, inside)
    simple = st.builds(Count, source) | st.builds(Aggregate, functions, source, of)
    return simple | st.builds(Calculate, simple, st.sampled_from("+-*/"), simple | values)


@cache
def conditions(depth, inside=False):
    side = keys(depth, inside)
    return st.builds(Compare, side, operators, values | side) | st.builds(
        Exists, nodes(depth, inside)
    )


columns = st.lists(keys(2) | conditions(1, True), min_size=1, max_size=3).map(tuple)
plans = nodes(3) | numbers(2) | conditions(2) | st.builds(Table, nodes(1), columns)
