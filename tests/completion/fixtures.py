"""A trained store of towns, for the tests of completion and of checking."""

import shutil

import pytest

import llmkg
from tests.completion import towns


@pytest.fixture(scope="session")
def preset(tmp_path_factory):
    path = tmp_path_factory.mktemp("preset") / "small.toml"
    path.write_text(towns.PRESET)
    return str(path)


@pytest.fixture(scope="session")
def trained_store(tmp_path_factory, preset):
    folder = tmp_path_factory.mktemp("towns")
    llmkg.load(towns.write(folder / "towns.tsv", towns.facts()), folder / "store")
    assert llmkg.open(folder / "store", preset=preset).train().held_out
    return folder / "store"


@pytest.fixture
def store(trained_store, tmp_path):
    return shutil.copytree(trained_store, tmp_path / "store")


@pytest.fixture
def graph(store, preset):
    return llmkg.open(store, preset=preset)
