"""Failures, kills, rival writers and damage."""

import json
import signal
import subprocess
import sys

import pytest

from llmkg.errors import GraphFileError, StoreError
from llmkg.graph.store import files
from llmkg.graph.store.embedded import EmbeddedGraph
from llmkg.graph.store.writing import add, remove
from tests.graph.building import Edge, all_edges, batch, ids, path

FACT = Edge("Ana", "leads", "Orla")
PRELUDE = """
import os, pathlib, signal, sys
import polars as pl
from llmkg.graph.batch import Batch
from llmkg.graph.store.writing import add

def load(tail):
    add(sys.argv[1], [Batch(pl.DataFrame({"head": ["x"], "relation": ["r"], "tail": [tail]}))])
"""
KILLED_AT_A_RENAME = """
rename, left = pathlib.Path.replace, [int(sys.argv[2])]

def replace(*paths):
    left[0] -= 1
    return rename(*paths) if left[0] else os.kill(os.getpid(), signal.SIGKILL)

pathlib.Path.replace = replace
load("y")
"""
RIVAL = """
print(flush=True)
input()
for number in range(8):
    load(f"{sys.argv[2]}{number}")
"""


@pytest.fixture
def store(tmp_path):
    add(tmp_path, [batch(FACT)])
    return tmp_path


def python(script, *arguments):
    return [sys.executable, "-c", script, *map(str, arguments)]


def segment_file(store):
    return store / files.SUBFOLDER / f"{files.read_manifest(store).segments[0]}.arrays"


def test_a_load_that_fails_changes_nothing(store):
    def batches():
        yield batch(("x", "r", "y"))
        raise GraphFileError("line 2")

    for replace in (False, True):
        with pytest.raises(GraphFileError):
            add(store, batches(), replace=replace)
    assert all_edges(EmbeddedGraph(store)) == [FACT]


def test_a_full_disk_changes_nothing(store, monkeypatch):
    def fsync(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(files.os, "fsync", fsync)
    with pytest.raises(StoreError, match="No space left"):
        add(store, [batch(("x", "r", "y"))])
    assert all_edges(EmbeddedGraph(store)) == [FACT]


@pytest.mark.parametrize("rename", [1, 3], ids=["at the segment", "at the manifest"])
def test_a_killed_load_changes_nothing(store, rename):
    state = EmbeddedGraph(store).state
    killed = subprocess.run(python(PRELUDE + KILLED_AT_A_RENAME, store, rename))
    assert killed.returncode == -signal.SIGKILL
    assert (EmbeddedGraph(store).state, all_edges(EmbeddedGraph(store))) == (state, [FACT])
    assert add(store, [batch(("x", "r", "z"))]) == 1
    assert len(list(store.rglob("*.arrays"))) == len(files.read_manifest(store).segments) + 1


def test_a_killed_first_load_can_be_tried_again(tmp_path):
    killed = subprocess.run(python(PRELUDE + KILLED_AT_A_RENAME, tmp_path, 2))
    assert killed.returncode == -signal.SIGKILL
    assert not files.is_store(tmp_path)
    assert add(tmp_path, [batch(FACT)]) == 1


def test_rival_loads_all_land_while_readers_open(tmp_path):
    folder, pipes = tmp_path / "store", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    rivals = [subprocess.Popen(python(PRELUDE + RIVAL, folder, name), **pipes) for name in "ab"]
    for rival in rivals:
        rival.stdout.readline()
    for rival in rivals:
        rival.stdin.write(b"\n")
        rival.stdin.flush()
    seen = []
    while any(rival.poll() is None for rival in rivals):
        if files.is_store(folder):
            seen.append(EmbeddedGraph(folder).counts().facts)
    for rival in rivals:
        rival.communicate()
        assert rival.returncode == 0
    assert seen == sorted(seen)
    assert len(ids(EmbeddedGraph(folder), path("x", "r"))) == 16


def test_an_open_reader_survives_writers(store):
    reader, mapped = EmbeddedGraph(store), segment_file(store)
    remove(store, [FACT[:3]])
    add(store, [batch(("x", "r", "y"))], replace=True)
    assert not mapped.exists()
    assert all_edges(reader) == [FACT]


def test_opening_tries_again_when_a_writer_comes_between(store, monkeypatch):
    manifests = [files.read_manifest(store)]
    add(store, [batch(("x", "r", "y"))], replace=True)
    read = files.read_manifest
    monkeypatch.setattr(files, "read_manifest", lambda f: manifests.pop() if manifests else read(f))
    assert all_edges(EmbeddedGraph(store)) == [Edge("x", "r", "y")]


@pytest.mark.parametrize(
    "spoil",
    [lambda content: b"", lambda content: content[:-8], lambda content: content[::-1], None],
    ids=["emptied", "cut", "scrambled", "missing"],
)
@pytest.mark.parametrize("verified", [0, files.VERIFIED_ON_OPENING], ids=["large", "small"])
def test_damage_is_reported_and_replacing_mends_it(store, monkeypatch, spoil, verified):
    monkeypatch.setattr(files, "VERIFIED_ON_OPENING", verified)
    file = segment_file(store)
    file.write_bytes(spoil(file.read_bytes())) if spoil else file.unlink()
    with pytest.raises(StoreError, match="damaged"):
        EmbeddedGraph(store)
    with pytest.raises(StoreError, match="damaged"):
        add(store, [batch(FACT)])
    add(store, [batch(FACT)], replace=True)
    assert all_edges(EmbeddedGraph(store)) == [FACT]


def test_damage_deep_in_a_large_file_is_reported_when_met(store, monkeypatch):
    monkeypatch.setattr(files, "VERIFIED_ON_OPENING", 0)
    file = segment_file(store)
    file.write_bytes(file.read_bytes().replace(b"Orla", b"\xffrla"))
    with pytest.raises(StoreError, match="damaged"):
        EmbeddedGraph(store).run(path("Ana", "leads"))
    with pytest.raises(StoreError, match="damaged"):
        add(store, [batch(("x", "r", "y"))])


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 2}, "Upgrade"), ({"format": None}, "damaged"), ({"segments": []}, "damaged")],
)
def test_a_later_or_altered_manifest_is_refused(store, change, message):
    manifest = store / files.SUBFOLDER / files.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(StoreError, match=message):
        EmbeddedGraph(store)


def test_reading_does_not_import_polars(store):
    script = """
import sys
from llmkg.graph.plan import Follow, Start, Step
from llmkg.graph.store.embedded import EmbeddedGraph
graph, plan = EmbeddedGraph(sys.argv[1]), Follow(Start(("Ana",)), Step("leads"))
graph.counts(), graph.relations()
graph.next_steps([plan]), graph.run(plan), graph.evidence(plan, 9)
print("polars" in sys.modules)
"""
    assert subprocess.check_output(python(script, store), text=True).strip() == "False"
