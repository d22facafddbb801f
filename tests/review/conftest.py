import json

import pytest

import llmkg
from llmkg.cli import main
from tests.review.firms import FACTS, write


@pytest.fixture
def store(tmp_path):
    llmkg.load(write(tmp_path / "firms.jsonl", FACTS), tmp_path / "store")
    return tmp_path / "store"


@pytest.fixture
def graph(store):
    return llmkg.open(store)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run
