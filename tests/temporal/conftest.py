import shutil

import pytest

import llmkg
from tests.temporal import visits


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    llmkg.load(visits.write(folder / "visits.tsv", visits.events()), folder / "store")
    assert llmkg.open(folder / "store").train().task == "forecast"
    return folder / "store"


@pytest.fixture
def store(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "store")


@pytest.fixture
def load(tmp_path):
    def load(rows, into, **options):
        return llmkg.load(visits.write(tmp_path / "more.tsv", rows), into, **options)

    return load
