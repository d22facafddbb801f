import json

from llmkg.cli import main
from tests.live.neo4j import free_port


def findings(capsys):
    report = json.loads(capsys.readouterr().out)
    return report["ok"], {each["topic"]: each for each in report["findings"]}


def test_a_sound_setup_passes(graph_file, capsys, monkeypatch):
    monkeypatch.setenv("LLMKG_NO_LLM", "yes")
    assert main(["doctor", str(graph_file(["a|knows|b"])), "--json"]) == 0
    ok, found = findings(capsys)
    assert ok
    assert found["settings"]["found"] == "no_llm is True, by LLMKG_NO_LLM"
    assert found["graph"]["found"] == "1 facts, 2 entities, 1 relations"


def test_each_fault_is_reported(capsys):
    url = f"http://ana:hunter2@127.0.0.1:{free_port()}"
    assert main(["doctor", "missing.tsv", "--base-url", url, "--timeout", "1", "--json"]) == 1
    ok, found = findings(capsys)
    assert (ok, found["graph"]["status"], found["model"]["status"]) == (False, "failed", "failed")
    assert "hunter2" not in json.dumps(found)
