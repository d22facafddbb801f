"""The command line on Neo4j and vLLM, against a file and transformers."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.completion import towns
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


def test_the_servers_give_what_one_process_gives(database, vllm_url, tmp_path, run, monkeypatch):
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


def test_every_task_runs_on_the_servers_and_kopa_scores_as_on_transformers(
    database, vllm_url, tmp_path, run
):
    files = {
        "small.toml": f"{towns.PRESET}[chatrule]\ncalls = 1\nrules = 2\njudged = 2\nworded = 1",
        "kicgpt.toml": "[kicgpt]\nlistwise = true\ncandidates = 5",
        "asking.toml": ONE_SEARCH,
        "kopa.toml": f"{towns.KOPA}tokens = ['head', 'relation', 'tail', 'fact']",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    small, kicgpt, asking, recipe = (tmp_path / name for name in files)
    graph, server = (
        [database.url, "--workspace", tmp_path / "workspace"],
        ["--base-url", vllm_url, "--timeout", 300],
    )
    run("load", towns.write(tmp_path / "towns.tsv", towns.facts()), "--into", database.url)
    [trained] = run("train", *graph, "--preset", small, "--adapter", recipe)

    claims = [(f"person{n}", "lives in", f"land{n % 6}") for n in range(20)]
    claims += [("Ada", "speaks", f"tongue{n}") for n in range(6)]
    checking = "check", *graph, "--triples", towns.write(tmp_path / "claims.tsv", claims)
    served = run(*checking, "--adapter", trained["adapter"], *server)
    local = run(*checking, "--adapter", "kopa", "--dtype", "float32")
    gaps = []
    for field in ("kopa", "probability"):
        ours, theirs = ([each[field] for each in own] for own in (served, local))
        gaps.append(np.abs(np.subtract(ours, theirs)).max())
    assert max(gaps) < 1e-3
    assert max(each["kopa"] for each in served) - min(each["kopa"] for each in served) > 0.01
    assert [each["verdict"] for each in served] == [claim[2] == "tongue3" for claim in claims]

    [answer] = run(
        "ask", *graph, "Which town is it that Ada lives in?", *server, "--preset", asking
    )
    assert answer["answers"]
    assert answer["usage"]["calls"]
    [completed] = run("complete", *graph, "Ada", "speaks", "_", *server, "--preset", kicgpt)
    assert "tongue3" in [each["id"] for each in completed["candidates"][:5]]
    assert completed["usage"]["calls"]
    rules = run("rules", "mine", *graph, *server, "--preset", small)
    assert any("model" in rule["origin"] for rule in rules)
    print(f"largest difference {max(gaps):.1e}")
