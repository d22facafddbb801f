import pytest

import llmkg
from tests.review.firms import FACTS, write


@pytest.fixture
def store(tmp_path):
    llmkg.load(write(tmp_path / "firms.jsonl", FACTS), tmp_path / "store")
    return tmp_path / "store"


@pytest.fixture
def graph(store):
    return llmkg.open(store)
