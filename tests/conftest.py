import json
import os
from dataclasses import fields

import pytest

from llmkg.cli import main
from llmkg.llm.local import LocalModel
from llmkg.settings import Settings
from tests.models import SMALLEST

pytest_plugins = ["tests.live.neo4j", "tests.live.vllm"]


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("LLMKG_DATA_DIR", "LLMKG_CACHE_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        for each in fields(Settings):
            patch.delenv(f"LLMKG_{each.name.upper()}", raising=False)
        patch.setenv("LLMKG_CONFIG", os.devnull)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.get_closest_marker("live"):
        report.outcome, report.longrepr = "failed", f"A live test may not skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def smallest(private_folders):
    return LocalModel(SMALLEST)


@pytest.fixture
def graph_file(tmp_path):
    """Write facts given as "head|relation|tail", and entities given as objects."""

    def write(facts, entities=()):
        rows = [
            dict(zip(("head", "relation", "tail"), f.split("|", 2), strict=True)) for f in facts
        ]
        path = tmp_path / "graph.jsonl"
        path.write_text("".join(f"{json.dumps(row)}\n" for row in (*entities, *rows)))
        return path

    return write


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run
