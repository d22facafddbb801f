import csv
import io
import json
from datetime import date
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmkg.errors import GraphFileError, InputError
from llmkg.graph.readers import text

CLEAN = [("Ana", "leads", "Orla"), ("José", "knows", "Ana")]
ROWS = "Ana,leads,Orla\nJosé,knows,Ana\n"
HEADED = "head,relation,tail\n" + ROWS
quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


@pytest.mark.parametrize("name", ["g.csv", "g.tsv", "G.CSV.gz"])
@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        HEADED,
        ROWS.strip(),
        ROWS.replace(",", "\t"),
        ROWS.replace(",", "|"),
        HEADED.replace(",", ";"),
        HEADED.replace(",", ", "),
        HEADED.replace("\n", ",,\n"),
        HEADED.replace("\n", "\n\n,,\n \n"),
        "\ufeff" + HEADED.replace("\n", "\r\n"),
        ROWS.replace("\n", "\r"),
        "sep=;\n" + ROWS.replace(",", ";"),
        "Staff, by Ana\n\n" + HEADED,
        "Staff,,\nExported,2024-01-01,\n" + HEADED,
        "Subject,PREDICATE,Object\n" + ROWS,
        "Source,Target,Type\nAna,Orla,leads\nJosé,Ana,knows\n",
        ",head,relation,tail\n0,Ana,leads,Orla\n1,José,knows,Ana\n",
        "head,relation,tail\nAna,leads,Orla\n\ufeffhead,relation,tail\nJosé,knows,Ana\n",
        '"Ana"\t"leads"\t"Orla"\n"José"\t"knows"\t"Ana"\n',
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_graph(read, write, name, content):
    assert read(write(name, content)).triples == CLEAN


@pytest.mark.parametrize("name", ["g.tsv", "g.csv"])
def test_names_are_not_coerced(read, write, name):
    names = ["NA", "null", "nan", "007", "7", " padded "]
    graph = read(write(name, "".join(f"{name}\tis\t{name}\n" for name in names)))
    assert graph.typed == {(name, "is", name, None) for name in names}


def test_quotes_in_tsv_are_text(read, write):
    path = write("g.tsv", '\ufeff"Big\tby\tAna\r\n"Heroes"\tby\tBo"\r\n')
    assert read(path).triples == [('"Big', "by", "Ana"), ('"Heroes"', "by", 'Bo"')]


def test_spreadsheet_quotes_in_tsv_are_not(read, write):
    path = write("g.tsv", 'Bo\twrote\t"The ""Big"" One"\n')
    assert read(path).triples == [("Bo", "wrote", 'The "Big" One')]
    assert read(path, quoting="none").triples == [("Bo", "wrote", '"The ""Big"" One"')]


@pytest.mark.parametrize(
    "rows",
    [
        [("head", "part_of", "body")],
        [("Ana", "name", "Anna")],
        [("Ana", "has", "id")],
        [("Madrid", "label", "city")],
        [("x^2", "is", "square")],
        [("source", "feeds", "target"), ("rain", "feeds", "river")],
        [("user_id", "type", "integer"), ("age", "type", "integer")],
    ],
)
def test_a_first_fact_is_not_a_header(read, write, rows):
    assert read(write("g.tsv", "\n".join(map("\t".join, rows)))).triples == rows


def test_a_first_fact_is_not_a_header_when_columns_are_listed(read, write):
    graph = read(write("g.csv", "Ana,name,Anna,wiki,x\n"), columns="head,relation,tail,source,_")
    assert graph.facts == [{"head": "Ana", "relation": "name", "tail": "Anna", "source": "wiki"}]


def test_a_doubtful_first_row_needs_an_option(read, write):
    path = write("g.tsv", "head\topposite_of\ttail\n")
    with pytest.raises(GraphFileError, match=r"line 1: .*--header no"):
        read(path)
    assert read(path, header="no").triples == [("head", "opposite_of", "tail")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.tsv", "a\tr\tb\n\nc\tr\td\tx\n", "line 3: expected 3 tab-separated fields, found 4"),
        ("g.csv", 'a,r,"b\nb"\nc,r\n', "line 3: expected 3 comma-separated fields, found 2"),
        ("g.csv", 'a,r,b\n"Big,r,d\n', "line 2: .*--quoting none"),
        ("g.csv", '"Big,r,d\n', "line 1: .*--quoting none"),
        ("g.csv", HEADED + "Bo,knows,\n", "line 4: column 'tail' is empty"),
        ("g.tsv", "a\tr\tb\t0.5\n", "line 1: .*--columns"),
        ("g.tsv", "a\tr\tb\t2024-01-01\nc\tr\td\t\n", "line 2: .*--columns"),
        ("g.tsv", "a\tr\tb\t2010\t2015\n", "line 1: .*--columns"),
        ("g.tsv", "a\tr\tb\t2023-02-29\n", "line 1: '2023-02-29' .* not an ISO date"),
        ("g.csv", "head,relation,tail,time\na,r,b,01/02/2024\n", "line 2: .*--dates"),
        ("g.csv", "head,relation,tail,confidence\na,r,b,nan\n", "line 2: .*from 0 to 1"),
        ("g.csv", "head,relation,tail,datatype\na,r,b,integer\n", "line 2: .*declared type"),
        ("g.csv", "source,target\na,b\n", "line 2: .*--relation"),
        ("g.csv", "head,relation,tail,x,x\na,r,b,1,2\n", "two columns are named 'x'"),
        ("g.csv", ROWS.encode("cp1252"), "line 2: .*--encoding"),
        ("g.csv", ROWS.encode("utf-16-le"), "line 2: .*--encoding"),
        ("g.jsonl", '["a","r","b"]\n{"head": \n', "line 2: not valid JSON"),
        ("g.jsonl", '["a","r","b"]\n7\n', "line 2: expected a JSON object"),
        ("g.jsonl", '["a","r","\\ud800"]\n', "line 1: not usable JSON"),
        ("g.jsonl", '{"head":"a","relation":"r","tail":["b","c"]}', "line 1: .*list of several"),
        ("g.jsonl", '{"who":"a"}', "line 1: .*--columns"),
        ("g.parquet", "a,r,b\n", "cannot be read as Parquet"),
        ("g.xlsx", "", "--format"),
    ],
)
def test_an_error_names_file_line_and_cause(read, write, name, content, message):
    with pytest.raises(GraphFileError, match=rf"{name}.*{message}"):
        read(write(name, content))


@pytest.mark.parametrize("option", [{"format": "xls"}, {"dates": "%d"}, {"header": "maybe"}])
def test_a_bad_option_is_refused(read, option):
    with pytest.raises(InputError, match=f"--{next(iter(option))} is"):
        read(**option)


def test_an_empty_file_is_an_empty_graph(read, write):
    assert read(write("a.tsv", ""), write("b.csv", "head,relation,tail\n")).facts == []


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding(read, write, encoding):
    assert read(write("g.csv", HEADED.encode(encoding)), encoding=encoding).triples == CLEAN


def test_a_fourth_column_of_dates_is_the_time(read, write):
    (fact,) = read(write("g.tsv", "a\tr\tb\t2024-03-01\n")).facts
    assert fact["start"] == fact["end"] == "2024-03-01"


def test_the_whole_fact_model(read, write):
    content = (
        "head,relation,tail,datatype,Start Date,end,confidence,source,role,boss,pay\n"
        'Ana,age,41,xsd:integer,14/03/2010,..,0.5,wiki,"a ""b""",Bo,"1.200,5"\n'
        "Ana,knows,41,,2010,,,,,,\n"
    )
    graph = read(write("g.csv", content), links="boss", dates="DD/MM/YYYY", decimal="comma")
    assert graph.facts == [
        {
            "head": "Ana",
            "relation": "age",
            "tail": "41",
            "datatype": "integer",
            "start": "2010-03-14",
            "end": "..",
            "confidence": 0.5,
            "qualifiers": '[["boss","Bo",null],["pay","1200.5","decimal"],'
            '["role","a \\"b\\"","string"]]',
            "source": "wiki",
        },
        {"head": "Ana", "relation": "knows", "tail": "41", "start": "2010"},
    ]


def test_columns_by_their_names_in_the_header(read, write):
    path = write("g.csv", "Firm,Person,Notes\nOrla,Ana,x\n")
    graph = read(path, columns="head=person,tail=firm,_=notes", relation="leads")
    assert graph.facts == [{"head": "Ana", "relation": "leads", "tail": "Orla"}]


def test_a_column_whose_role_does_not_apply_is_a_qualifier(read, write):
    path = write("g.csv", "a:string,b,c\nAna,Bo,x\n")
    (fact,) = read(path, columns="head=a:string,tail=b,image=c", relation="r").facts
    assert (fact["head"], fact["qualifiers"]) == ("Ana", '[["c","x","string"]]')


def test_json_types_make_values(read, write):
    tails = ["1.50", "true", '"7"', "7", "1e3"]
    lines = [f'{{"head":"a","relation":"r","tail":{tail}}}' for tail in tails]
    graph = read(write("g.jsonl", "\n".join([*lines, '[1,"r",2]'])))
    assert [(fact["tail"], fact.get("datatype")) for fact in graph.facts] == [
        ("1.50", "decimal"),
        ("true", "boolean"),
        ("7", None),
        ("7", "integer"),
        ("1e3", "double"),
        ("2", None),
    ]


@pytest.mark.parametrize("name", ["g.parquet", "g.parquet.gz", "g[1]*.parquet"])
def test_parquet(read, write, name):
    data = io.BytesIO()
    columns = {"head": ["a"], "relation": ["age"], "tail": [41], "time": [date(2024, 3, 1)]}
    pl.DataFrame(columns | {"qualifiers": [{"by": ["x", "7"]}]}).write_parquet(data)
    (fact,) = read(write(name, data.getvalue())).facts
    assert (fact["tail"], fact["datatype"], fact["end"]) == ("41", "integer", "2024-03-01")
    assert json.loads(fact["qualifiers"]) == [["by", "7", "string"], ["by", "x", "string"]]


def test_parquet_with_a_map_a_blank_row_and_a_data_frames_index(read, write):
    data = io.BytesIO()
    properties = pl.Series([{"by": "x"}, None], dtype=pl.Map(pl.String, pl.String))
    columns = {name: [name[0], None] for name in ("head", "relation", "tail")}
    pl.DataFrame(columns | {"properties": properties, "__index_level_1__": [0, 1]}).write_parquet(
        data
    )
    (fact,) = read(write("g.parquet", data.getvalue())).facts
    assert fact["qualifiers"] == '[["by","x","string"]]'


def cells(alphabet):
    return st.text(alphabet, max_size=4).map(lambda middle: middle + "x")


def triples(alphabet):
    return st.lists(st.tuples(*[cells(alphabet)] * 3), min_size=1, max_size=8)


@quick
@given(
    triples("a7é,;\t\n\"'\\ \u2028😀"),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([48, 4096]),
)
def test_what_a_csv_writer_writes_is_read_back(read, write, rows, delimiter, quoting, block):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, quoting=quoting)
    writer.writerows([("head", "relation", "tail"), *rows])
    with patch.object(text, "MAX_LINE", block):
        assert read(write("g.csv", out.getvalue())).triples == rows


@quick
@given(triples("a7é,;\"'\\#\u2028\x0c"), st.integers(0, 8))
def test_tsv_is_read_back_and_a_bad_line_is_found_in_any_block(read, write, rows, position):
    lines = ["a\tr\tb", *map("\t".join, rows)]
    position = min(position + 1, len(lines))
    with patch.object(text, "MAX_LINE", 24):
        assert read(write("g.tsv", "\n".join(lines))).triples[1:] == rows
        lines.insert(position, "a\tr\tb\textra")
        with pytest.raises(GraphFileError, match=f"line {position + 1}: expected 3"):
            read(write("g.tsv", "\n".join(lines)))


@settings(quick, max_examples=150)
@given(
    st.lists(
        st.sampled_from(
            [*',,,;\t\n\n" ', "id", "name", "head,tail", "aID", "bID", ":ID", "x:int[]", "7", "_"]
        ),
        max_size=14,
    )
)
def test_any_text_gives_whole_facts_or_a_message(read, write, pieces):
    path = write("g.csv", "".join(pieces))
    try:
        outcome = all(all(triple) for triple in read(path).triples)
    except GraphFileError as error:
        outcome = str(error).startswith(str(path))
    assert outcome
