"""Random plans on random graphs give what the naive reference gives."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmkg.graph.facts import term_of
from llmkg.graph.plan import Follow, Nodes, Table, Top
from tests.graph import strategies
from tests.graph.building import batch, edge_of
from tests.graph.reference import Reference
from tests.graph.strategies import seeded


def on_random_graphs(examples, *drawn):
    """Give a test a graph, its reference and more. Neo4j takes a second to plan each query."""

    def decorate(check):
        def test(graph_of, request):
            @seeded(examples // 8 if request.node.get_closest_marker("live") else examples)
            @given(strategies.graphs, strategies.entities, st.tuples(*drawn))
            def run(edges, entities, more):
                reference = Reference(edges, {row["id"]: row for row in entities})
                check(graph_of(batch(*edges, entities=entities)), reference, *more)

            run()

        return test

    return decorate


def same(cell, expected):
    if isinstance(expected, set):
        return len(cell) == len(expected) and set(map(term_of, cell)) == expected
    return cell == pytest.approx(expected)


@on_random_graphs(60, st.lists(strategies.plans, min_size=8, max_size=8))
def test_results(graph, reference, plans):
    for plan in plans:
        result = graph.run(plan)
        terms = list(map(term_of, result.nodes))
        if isinstance(plan, Table):
            assert same(result.nodes, reference.run(plan.source))
            for term, row in zip(terms, result.rows, strict=True):
                for cell, column in zip(row, plan.columns, strict=True):
                    assert same(cell, reference.run(column, term))
        elif isinstance(plan, Nodes):
            assert same(result.nodes, reference.run(plan))
            assert graph.next_steps([plan]) == [reference.steps(plan)]
        else:
            assert same(result.value, reference.run(plan))
        if isinstance(plan, Top):
            assert terms == sorted(terms, key=reference.ahead(plan).get)


@on_random_graphs(25, st.lists(strategies.plans, min_size=6, max_size=6))
def test_evidence_is_real_and_admits_a_cut(graph, reference, plans):
    for plan in plans:
        whole, cut = graph.evidence(plan, 1000), graph.evidence(plan, 3)
        assert not whole.truncated
        assert len(set(whole.facts)) == len(whole.facts)
        assert set(map(edge_of, whole.facts)) <= set(reference.edges)
        assert set(cut.facts) <= set(whole.facts)
        assert len(cut.facts) <= 3
        assert cut.truncated == (len(whole.facts) > 3)


@on_random_graphs(80, strategies.starts, st.lists(strategies.steps, min_size=1, max_size=3))
def test_evidence_of_a_path_is_the_facts_on_whole_paths(graph, reference, start, steps):
    hops = [start]
    for step in steps:
        hops.append(Follow(hops[-1], step))
    needed, expected = reference.run(hops[-1]), set()
    for hop in reversed(hops[1:]):
        useful = [(near, edge) for near, edge, far in reference.followed(hop) if far in needed]
        needed = {near for near, _ in useful}
        expected |= {edge for _, edge in useful}
    assert set(map(edge_of, graph.evidence(hops[-1], 1000).facts)) == expected

    few = Reference(list(map(edge_of, graph.evidence(hops[-1], len(steps)).facts)), {})
    assert set(map(term_of, graph.run(hops[-1]).nodes[:1])) <= few.run(hops[-1])
