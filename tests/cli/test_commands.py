import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from llmkg.cli import main
from tests.models import SMALLEST

FACTS = "Orla\tlocated in\tTartu\nOrla\tfounded by\tAna Holt\nTarn\tlocated in\tLeeds\n"
QUESTION = "Where is Orla located?"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("graph.tsv").write_text(FACTS)

    def run(*arguments, status=0):
        assert main(arguments) == status
        printed = capsys.readouterr()
        if status:
            assert not printed.out
            return printed.err
        lines = printed.out.splitlines()
        return [json.loads(line) for line in lines] if "--json" in arguments else printed.out

    return run


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "llmkg", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "transformers", "numpy", "polars", "rich"}


def test_load_info_and_remove(run):
    load = ("load", "graph.tsv", "--into", "kg", "--json")
    assert run(*load) == [{"added": 3, "entities": 5, "relations": 2, "facts": 3}]
    assert run(*load)[0]["added"] == 0
    assert "Removed 1 fact." in run("remove", "kg", "Tarn", "located in", "Leeds")
    assert run("info", "kg", "--json")[0]["facts"] == 2
    assert "Did you mean 'Orla'" in run("remove", "kg", "Orlaa", "located in", "Tartu", status=2)


def test_a_batch_of_removals_goes_on_past_bad_lines(run):
    run("load", "graph.tsv", "--into", "kg")
    Path("gone.tsv").write_text("Vex\tlocated in\tLeeds\nshort\n" + FACTS)
    results = run("remove", "kg", "--triples", "gone.tsv", "--json")
    assert ["line 1" in results[0]["error"], "line 2" in results[1]["error"]] == [True, True]
    assert results[2:] == [{"removed": 1}] * 3


def test_ask_prints_the_fields_of_the_contract(run):
    [answer] = run("ask", "graph.tsv", "--json", QUESTION, "--model", SMALLEST)
    assert (answer["status"], answer["value"]) == ("answered", None)
    assert answer["answers"] == [{"id": "Tartu", "label": "Tartu"}]
    assert "that Orla is located in" in answer["plan"]
    assert "[:`located in`]" in answer["cypher"]
    assert [fact["relation"] for fact in answer["evidence"]] == ["located in"]
    assert 0.5 <= answer["confidence"] <= 1
    assert min(answer["usage"][name] for name in ("calls", "tokens", "seconds")) > 0


def test_a_batch_gives_one_object_for_each_line_in_order(run):
    lines = [
        json.dumps({"question": QUESTION}),
        "{",
        "{}",
        '{"question": ""}',
        '{"question": "Vex?"}',
    ]
    Path("asked.jsonl").write_text("\n".join(lines))
    results = run("ask", "graph.tsv", "--questions", "asked.jsonl", "--no-llm", "--json")
    statuses = [result.get("status", "error") for result in results]
    assert statuses == ["answered", "error", "error", "error", "not_found"]


def test_a_graphs_text_cannot_restyle_the_terminal(run):
    Path("graph.tsv").write_text("Orla\tlocated in\t[bold]Tartu\x1b[2J :smile:\n")
    printed = run("ask", "graph.tsv", QUESTION, "--no-llm")
    assert "located in → [bold]Tartu\ufffd[2J :smile:" in printed
    assert "\x1b" not in printed


def test_an_edit_is_seen_though_size_and_date_stay(run):
    run("info", "graph.tsv")
    before = Path("graph.tsv").stat()
    Path("graph.tsv").write_text(FACTS.replace("Tartu", "Osaka"))
    os.utime("graph.tsv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run("ask", "graph.tsv", QUESTION, "--no-llm", "--json")[0]["answers"][0]["id"] == "Osaka"
    assert [path.name for path in Path().iterdir()] == ["graph.tsv"]


def test_eval_reports_each_question_file(run):
    Path("graph.tsv").rename("kb.tsv")
    rows = [(QUESTION, ["Tartu"]), ("Where is Tarn located?", ["York"]), ("Where is Vex?", [])]
    lines = [json.dumps({"question": question, "answers": gold}) for question, gold in rows]
    Path("test.jsonl").write_text("\n".join(lines))
    [figures] = run("eval", "qa", ".", "--no-llm", "--json")
    assert (figures["questions"], figures["f1"], figures["rightly_abstained"]) == (3, 0.5, 1)
    assert "0.500" in run("eval", "qa", ".", "--no-llm")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["info", "none.tsv"], "none.tsv does not exist"),
        (["info", "."], "not a store"),
        (["info", "neo4j://user:secret@localhost"], "no credentials"),
        (["ask", "graph.tsv"], "QUESTION"),
        (["ask", "graph.tsv", QUESTION, "--preset", "best"], "default, greedy, ksl, tog"),
        (["ask", "graph.tsv", QUESTION, "--dtype", "int4"], "--dtype is one of"),
        (["ask", "graph.tsv", "--questions", "none.jsonl"], "none.jsonl"),
        (["remove", "graph.tsv", "Tarn", "located in", "Leeds"], "never changes"),
        (["eval", "qa", "."], "kb.tsv"),
    ],
)
def test_bad_usage_exits_with_2_and_its_cause(run, arguments, cause):
    message = run(*arguments, status=2)
    assert cause in message
    assert "secret" not in message


def test_an_export_loads_again_and_never_replaces_its_graph(graph_file, tmp_path, capsys):
    graph, copy = str(graph_file(["Zoe|manages|Abe"])), str(tmp_path / "copy.ttl")
    assert main(["export", graph, copy, "--json"]) == main(["info", copy, "--json"]) == 0
    written, info = map(json.loads, capsys.readouterr().out.splitlines())
    assert (written, info["facts"]) == ({"file": copy, "left_out": {}}, 1)
    assert main(["export", graph, graph]) == 2


def test_a_correction_at_the_prompt_takes_effect_at_once(run, monkeypatch):
    typed = io.StringIO("= Tartu\nWho is behind Orla?\n= Ana Holt\nWho is behind Orla?\n")
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    early, _, corrected, again = run("ask", "graph.tsv", "--no-llm", "--json")
    assert "Ask a question in full first" in early["error"]
    assert corrected["answers"] == again["answers"] == [{"id": "Ana Holt", "label": "Ana Holt"}]
    assert again["confidence"] > 0.95
