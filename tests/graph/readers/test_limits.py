"""Reading stays inside the named file, and within bounds."""

import io
import json
import random
import select
import socket
from pathlib import Path

import polars as pl
import pytest

from llmkg.errors import GraphFileError
from llmkg.graph.readers import records, text
from llmkg.graph.readers.parquet_pages import expansion

XML = """<!DOCTYPE r {}>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="e:">
<rdf:Description rdf:about="e:a"><e:p>{}</e:p></rdf:Description></rdf:RDF>"""


@pytest.fixture
def url():
    """The address of a loopback server. The test fails if anything connects to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/x"
        assert not select.select([server], [], [], 0)[0]


def test_a_remote_context_is_not_fetched(read, write, url):
    local = write("context.json", '{"@context": {"@vocab": "e:"}}').as_uri()
    for context in (url, local, {"@import": url}):
        with pytest.raises(GraphFileError, match="never fetched"):
            read(write("g.jsonld", json.dumps({"@context": context, "name": "Ana"})))


def test_external_entities_are_not_read(read, write, url):
    for address in (url, write("other.txt", "private").as_uri()):
        with pytest.raises(GraphFileError, match="line 1: the XML entity 'x' is external"):
            read(write("g.rdf", XML.format(f'[<!ENTITY x SYSTEM "{address}">]', "&x;")))


def test_an_external_dtd_is_not_read(read, write, url):
    path = write("g.rdf", XML.format(f'SYSTEM "{url}"', "b"))
    assert read(path).triples == [("e:a", "e:p", "b")]


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet", "ttl"])
def test_a_path_is_never_an_address_or_a_pattern(read, write, url, extension):
    pattern = write(f"g.{extension}", "").with_name(f"*.{extension}")
    for path in (Path(f"{url}.{extension}"), pattern):
        with pytest.raises(GraphFileError, match="No such file"):
            read(path)


@pytest.mark.parametrize("wrapper", ["[{}]", "[<!-- {} -->]"])
def test_entities_that_multiply_are_refused_even_if_unused(read, write, wrapper):
    entities = '<!ENTITY e0 "ha">' + "".join(
        f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(6)
    )
    with pytest.raises(GraphFileError, match="over 4,096 characters"):
        read(write("g.rdf", XML.format(wrapper.format(entities), "b")))


@pytest.mark.parametrize("name", ["g.jsonl", "g.jsonld"])
def test_deep_nesting_is_refused(read, write, name):
    with pytest.raises(GraphFileError, match="line 1: not usable JSON"):
        read(write(name, "[" * 100_000))


def test_a_chain_of_terms_is_read_up_to_the_limit(read, write):
    def chain(length):
        context = {f"t{n}": f"t{n + 1}:a" for n in range(length)} | {f"t{length}": "e:/"}
        return write("g.jsonld", json.dumps({"@context": context, "@id": "e:a", "e:p": 1}))

    assert read(chain(500)).triples == [("e:a", "e:p", "1")]
    with pytest.raises(GraphFileError, match="over 500 terms"):
        read(chain(501))


@pytest.mark.parametrize("name", ["g.tsv.gz", "g.jsonl.gz", "g.parquet.gz", "g.rdf.gz"])
def test_a_gzip_bomb_is_refused(read, write, monkeypatch, name):
    monkeypatch.setattr(text, "FREE_EXPANSION", 2**10)
    with pytest.raises(GraphFileError, match="expands to over 200 times"):
        read(write(name, b"\n" * 2**21))


def test_a_gzip_file_that_is_cut_short_is_refused(read, write):
    path = write("g.tsv.gz", "a\tr\tb\n" * 100)
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(GraphFileError, match="cannot be read"):
        read(path)


def test_the_line_limit_is_exact(read, write, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE", 20)
    assert len(read(write("g.tsv", "a\tr\tb\n" + "a\tr\t" + "b" * 16 + "\n")).facts) == 2
    with pytest.raises(GraphFileError, match="line 2: longer than the limit of 20"):
        read(write("g.tsv", "a\tr\tb\n" + "a\tr\t" + "b" * 17 + "\n"))


def parquet(**columns):
    data = io.BytesIO()
    pl.DataFrame(columns).with_columns(head=pl.lit("a"), relation=pl.lit("r")).write_parquet(data)
    return data.getvalue()


@pytest.mark.parametrize(
    ("columns", "unit"),
    [
        ({"tail": ["x" * 2**23]}, "bytes"),  # A page that decompresses.
        ({"tail": ["x" * 2**14] * 2**10}, "bytes"),  # A dictionary's entry, used many times.
        ({"tail": ["b"] * 2**17}, "cells"),
        ({"tail": ["b"], "flags": [[True] * 2**18]}, "cells"),
    ],
)
def test_a_parquet_bomb_is_refused(read, write, monkeypatch, columns, unit):
    monkeypatch.setattr(records, "FREE_PARQUET_BYTES", 0)
    monkeypatch.setattr(records, "FREE_EXPANSION", 0)
    assert read(write("g.parquet", parquet(tail=["b"]))).triples == [("a", "r", "b")]
    with pytest.raises(GraphFileError, match=f"expands to [0-9,]+ {unit}"):
        read(write("g.parquet", parquet(**columns)))


def test_a_parquet_file_with_damaged_headers_is_measured_or_refused():
    data, chance, outcomes = parquet(tail=["b", "c"]), random.Random(0), set()
    for place in range(len(data)):
        try:
            expansion(data[:place] + chance.randbytes(1) + data[place + 1 :])
            outcomes.add("measured")
        except ValueError:
            outcomes.add("refused")
    assert outcomes == {"measured", "refused"}
