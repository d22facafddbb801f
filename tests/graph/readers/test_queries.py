import pytest

from llmkg.errors import GraphFileError
from llmkg.graph.readers.queries import read_fields, read_objects


def test_fields_are_plain_text_and_a_bad_line_does_not_stop_the_rest(write):
    path = write("q.tsv.gz", b'\xef\xbb\xbf"Big\tr\t_\r\n\na\tb\n\xe9\tr\tb\nNA\tr\t007')
    lines = dict(read_fields(path, width=3))
    assert list(lines) == [1, 3, 4, 5]
    assert (lines[1], lines[5]) == (['"Big', "r", "_"], ["NA", "r", "007"])
    assert "line 3: expected 3 tab-separated fields, found 2" in str(lines[3])
    assert "line 4: not text in the expected encoding" in str(lines[4])


def test_objects(write):
    lines = dict(read_objects(write("q.jsonl", '{"question"\n[1]\n{"question": "a\u2028b"}\n')))
    assert "line 1: not valid JSON" in str(lines[1])
    assert "line 2: expected a JSON object" in str(lines[2])
    assert lines[3] == {"question": "a\u2028b"}


def test_a_missing_file_stops_everything(tmp_path):
    with pytest.raises(GraphFileError, match="No such file"):
        list(read_objects(tmp_path / "q.jsonl"))
