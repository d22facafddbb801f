from tests.completion.fixtures import graph, preset, store, trained_store  # noqa: F401
