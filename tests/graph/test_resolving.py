import pytest

from llmkg.errors import InputError
from llmkg.graph.facts import Value
from llmkg.graph.resolving import Resolver
from tests.graph.building import batch

FIVES = [Value("5", "integer"), Value("5")]


@pytest.fixture(scope="module")
def resolver(graph_of):
    labels = {"c1": "Iran", "m1": "Mercury", "m2": "Mercury", "x": "c1"}
    entities = [{"id": id, "label": label} for id, label in labels.items()]
    sizes = [("m1", "hasSize", five) for five in FIVES]
    facts = [("c1", "nameIs", Value("Iran")), ("c1", "NAME_IS", "x"), *sizes]
    return Resolver(graph_of(batch(*facts, entities=entities)))


def test_an_id_comes_before_a_label(resolver):
    assert resolver.entity("c1") == resolver.entity("Iran") == "c1"
    assert resolver.relation("hasSize") == resolver.relation("has size") == "hasSize"


def test_a_tail_may_be_a_value(resolver):
    assert resolver.tails("5") == FIVES
    assert resolver.tails("Iran") == ["c1"]
    assert resolver.triples("Iran", "nameIs", "Iran") == [("c1", "nameIs", Value("Iran"))]
    assert resolver.triples("m2", "has size", "Iran") == [("m2", "hasSize", "c1")]


@pytest.mark.parametrize(
    ("part", "text", "message"),
    [
        ("entity", "Ira", r"No entity .* 'Ira'\. Did you mean 'Iran' \(id 'c1'\)\?"),
        ("entity", "iran", "Did you mean 'Iran'"),
        ("entity", "5", r"No entity .* '5'\.$"),
        ("entity", "\udcff", "No entity"),
        ("entity", "Mercury", "2 entities .* Give an id: 'm1', 'm2'"),
        ("tails", "Mercury", "2 entities"),
        ("tails", "6", "No entity or value"),
        ("relation", "hasSise", "Did you mean 'hasSize'"),
        ("relation", "name is", "2 relations"),
    ],
)
def test_anything_else_is_an_error(resolver, part, text, message):
    with pytest.raises(InputError, match=message):
        getattr(resolver, part)(text)
