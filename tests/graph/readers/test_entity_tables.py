import json

import pytest

from llmkg.errors import GraphFileError, InputError

PRODUCTS = "productID,productName,supplierID,unitPrice\n1,Tea,2,18.00\n2,Jam,1,NULL\n"
SUPPLIERS = "supplierID,companyName\n1,Orla\n2,Vex\n"


def test_columns_describe_the_entity_or_become_values(read, write):
    content = (
        "ID,Name,Aliases,Type,Description,Image,born,code,height,active\n"
        "p1,José,Pepe|Jo,Person; Cook,A cook,j.png,1980-03-14,007,1.72,true\n"
    )
    graph = read(write("people.csv", content))
    assert graph.entities["p1"] == {
        "label": "José",
        "aliases": ["Pepe", "Jo"],
        "types": ["Person", "Cook"],
        "description": "A cook",
        "image": "j.png",
    }
    assert graph.typed == {
        ("p1", "born", "1980-03-14", "date"),
        ("p1", "code", "007", "string"),
        ("p1", "height", "1.72", "decimal"),
        ("p1", "active", "true", "boolean"),
    }


def test_json_lists_and_objects(read, write):
    record = {"id": 1, "aliases": ["a;b"], "tags": ["x", 2], "home": {"zip": "7"}, "gone": None}
    graph = read(write("people.jsonl", json.dumps(record)))
    assert graph.entities == {"1": {"aliases": ["a;b"]}}
    assert graph.typed == {
        ("1", "tags", "x", "string"),
        ("1", "tags", "2", "integer"),
        ("1", "home.zip", "7", "string"),
    }


def test_a_database_table_alone_keeps_its_ids(read, write):
    graph = read(write("products.csv", PRODUCTS), null="NULL")
    assert graph.entities["1"] == {"label": "Tea", "types": ["product"]}
    assert {fact for fact in graph.typed if fact[1] == "unitPrice"} == {
        ("1", "unitPrice", "18.00", "decimal")
    }


def test_tables_that_share_ids_stay_apart_and_are_linked(read, write):
    lines = write("lines.csv", "orderID,productID,quantity\n90,1,3\n90,2,4\n")
    graph = read(lines, write("products.csv", PRODUCTS), write("suppliers.csv", SUPPLIERS))
    assert graph.entities["supplier:2"]["label"] == "Vex"
    assert ("product:1", "supplierID", "supplier:2", None) in graph.typed
    assert graph.facts[-1] == {
        "head": "90",
        "relation": "productID",
        "tail": "product:2",
        "qualifiers": '[["quantity","4","integer"]]',
    }


def test_an_id_of_several_tables_needs_an_option(read, write):
    edges = write("g.tsv", "Ana\tlikes\t1\n")
    paths = write("products.csv", PRODUCTS), write("suppliers.csv", SUPPLIERS), edges
    with pytest.raises(GraphFileError, match=r"g.tsv, line 1: .*--links"):
        read(*paths)
    assert ("Ana", "likes", "product:1") in read(*paths, links="tail=productID").triples


def test_words_that_are_all_ids_are_links_and_numbers_need_an_option(read, write):
    words = write("a.csv", "id,name,boss\np1,Ana,p2\np2,Bo,\n")
    numbers = write("b.csv", "id,name,boss\n1,Ana,2\n2,Bo,\n")
    assert read(words).typed == {("p1", "boss", "p2", None)}
    assert read(numbers).typed == {("1", "boss", "2", "integer")}
    assert read(numbers, links="boss").typed == {("1", "boss", "2", None)}
    with pytest.raises(InputError, match="--links names 'bos'"):
        read(numbers, links="bos")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,name\n1,Ana\n1,Bo\n", "line 3: .*another label"),
        ("id,name\n,Ana\n", "line 2: column 'id' is empty"),
        ("name,type\nMercury,planet\nMercury,element\n", "line 3: .*--columns id="),
        ("id,name,pay\n1,Ana,7\nTotal,,7\n", "line 3: .*row of totals"),
        ("id;name;height\n1;Ana;1,72\n", "line 2: .*--decimal"),
        ("id,name,born\n1,Ana,14 Mar 1980\n", "line 2: .*--dates"),
        (":ID,born:int\n1,soon\n", "line 2: .*declared type"),
        (":START_ID(Person),:END_ID,:TYPE\n1,2,R\n", "Load their table"),
    ],
)
def test_what_would_be_misread_is_refused(read, write, content, message):
    with pytest.raises(GraphFileError, match=message):
        read(write("t.csv", content))


def test_a_short_year_is_not_in_antiquity(read, write):
    path = write("t.csv", "id,name,born\n1,Ana,3/4/80\n")
    assert read(path, dates="MM/DD/YY").triples == [("1", "born", "1980-03-04")]
    with pytest.raises(GraphFileError, match="--dates"):
        read(path, dates="MM/DD/YYYY")


def test_a_column_can_be_kept_as_text(read, write):
    graph = read(write("t.csv", 'id,name,rooms\n1,Ana,"1,2"\n'), columns="rooms:string=rooms")
    assert graph.typed == {("1", "rooms", "1,2", "string")}


def test_label_files(read, write):
    graph = read(
        write("g.csv", "Q1,name,Q2\n"),
        entities=write("entities.tsv.gz", "Q1\tname\t\nQ2\tBo\tA cook\nQ3\tKim\n"),
        relations=write("relations.tsv", "name\tname\n"),
        columns="head,relation,tail",
    )
    assert graph.entities == {
        "Q1": {"label": "name"},
        "Q2": {"label": "Bo", "description": "A cook"},
        "Q3": {"label": "Kim"},
    }
    assert graph.relations == {"name": {"label": "name"}}


def test_a_label_file_with_a_header_is_an_entity_table(read, write):
    graph = read(entities=write("entities.csv", "id,label,age\nQ1,Ana,41\n"))
    assert graph.typed == {("Q1", "age", "41", "integer")}


def test_neo4j_import_files(read, write):
    graph = read(
        write("r.csv", ":START_ID(Person),roles:string[],:END_ID(Film),:TYPE\n1,Al;Di,1,IN\n"),
        write("p.csv", "id:ID(Person),name,born:int,x:IGNORE,:LABEL\n1,Ana,1980,x,Person;Actor\n"),
        write("f.csv", ":ID(Film){id-type:long},title,code:string,:LABEL\n1,Up,7,Film\n"),
    )
    assert graph.entities == {
        "Person:1": {"label": "Ana", "types": ["Person", "Actor"]},
        "Film:1": {"label": "Up", "types": ["Film"]},
    }
    assert graph.typed == {
        ("Person:1", "born", "1980", "integer"),
        ("Film:1", "title", "Up", "string"),
        ("Film:1", "code", "7", "string"),
        ("Person:1", "IN", "Film:1", None),
    }
    assert graph.facts[-1]["qualifiers"] == '[["roles","Al","string"],["roles","Di","string"]]'


def test_neo4j_headers_in_files_of_their_own(read, write):
    graph = read(
        write("nodes-header.csv", ":ID(Person),name,born:int\n"),
        write("nodes.csv", "1,Ana,1980\n"),
        write("edges-header.csv", ":START_ID(Person),:END_ID(Person),:TYPE\n"),
        write("edges-1.csv", "1,1,KNOWS\n"),
        write("edges-2.csv", "1,1,LIKES\n"),
    )
    assert graph.triples == [("1", "born", "1980"), ("1", "KNOWS", "1"), ("1", "LIKES", "1")]
