import shutil

import pytest

import llmkg
from tests.checking import staff
from tests.completion.fixtures import graph, preset, store, trained_store  # noqa: F401


@pytest.fixture(scope="session")
def counting(tmp_path_factory):
    (path := tmp_path_factory.mktemp("preset") / "counting.toml").write_text(staff.PRESET)
    return str(path)


@pytest.fixture(scope="session")
def checked_store(tmp_path_factory, counting):
    folder = tmp_path_factory.mktemp("staff")
    llmkg.load(staff.write(folder / "staff.jsonl"), folder / "store")
    llmkg.open(folder / "store", preset=counting).check("Ana Abbot", "lives in", "Lyon")
    return folder / "store"


@pytest.fixture
def untrained(checked_store, counting, tmp_path):
    return llmkg.open(
        shutil.copytree(checked_store, tmp_path / "staff"), preset=counting, no_llm=True
    )


@pytest.fixture(scope="session")
def audited_store(tmp_path_factory, counting):
    folder = tmp_path_factory.mktemp("errors")
    llmkg.load(staff.write(folder / "staff.jsonl", errors=True), folder / "store")
    llmkg.open(folder / "store", preset=counting).audit()
    return folder / "store"


@pytest.fixture
def audited(audited_store, counting, tmp_path):
    return llmkg.open(shutil.copytree(audited_store, tmp_path / "errors"), preset=counting)
