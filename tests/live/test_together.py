"""The command line on Neo4j and vLLM, against a file and transformers."""

import json
from pathlib import Path

import pytest

from llmkg.cli import main
from tests.models import ONE_SEARCH, SMALLEST

pytestmark = pytest.mark.live

COMPANY = str(Path(__file__).parents[2] / "examples/company.jsonl")
QUESTIONS = [
    "What is the salary of Pepe?",
    "Who is the client of Glasswing?",
    "How many people speak Polish?",
    "Which projects have a budget over 800,000?",
    "Who is the client of Zanzibar Nine?",
]


def test_the_servers_give_what_one_process_gives(database, vllm_url, tmp_path, capsys, monkeypatch):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    questions, preset = tmp_path / "questions.jsonl", tmp_path / "always.toml"
    questions.write_text("".join(json.dumps({"question": each}) + "\n" for each in QUESTIONS))
    preset.write_text(ONE_SEARCH)
    asking = ["--questions", questions, "--preset", preset, "--timeout", 300]
    monkeypatch.setenv("LLMKG_API_KEY", "a-key-for-tests")

    [loaded] = run("load", COMPANY, "--into", database.url)
    assert loaded["added"] == loaded["facts"] == run("info", COMPANY)[0]["facts"]
    served = run("ask", database.url, "--base-url", vllm_url, *asking)
    local = run("ask", COMPANY, "--model", SMALLEST, "--dtype", "float32", *asking)
    assert [each["status"] for each in served] == [*["answered"] * 4, "not_found"]
    for one, other in zip(served, local, strict=True):
        for field in ("plan", "answers", "value", "evidence"):
            assert one.get(field) == other.get(field), field

    [report] = run("doctor", database.url, "--base-url", vllm_url)
    found = {each["topic"]: each["found"] for each in report["findings"]}
    assert (found["server"], found["scoring"]) == ("vLLM", "exact")
    kept = (path for path in Path(found["workspace"]).rglob("*") if path.is_file())
    assert not any(b"a-key-for-tests" in path.read_bytes() for path in kept)
