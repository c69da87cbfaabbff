import json
import pickle

import pytest
from datasets import Dataset

from irltt import load_tables
from irltt.errors import InputError
from irltt.prepare.stats import describe
from irltt.sheets.sheet import read_examples

CSV = 'name,city,code,text\nZoë,"Málaga, Spain",007,"Zoë lives in Málaga, Spain."\nBo,NA,1.10,\n'
EXPECTED = [
    {
        "id": "0",
        "table": [
            {"slot": "name", "value": "Zoë", "row": 1},
            {"slot": "city", "value": "Málaga, Spain", "row": 2},
            {"slot": "code", "value": "007", "row": 3},
        ],
        "references": ["Zoë lives in Málaga, Spain."],
        "category": None,
    },
    {
        "id": "1",
        "table": [
            {"slot": "name", "value": "Bo", "row": 1},
            {"slot": "city", "value": "NA", "row": 2},
            {"slot": "code", "value": "1.10", "row": 3},
        ],
        "references": [],
        "category": None,
    },
]


@pytest.fixture
def load(tmp_path):
    def write_and_load(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_tables(tmp_path / name, **options).to_list()

    return write_and_load


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("cp1252"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", ",,\n,,,\n\n"),
        CSV.replace("ë", "e\u0308"),
        CSV.replace("name,city,code,text", " Name , CITY,Code ,Description"),
        "People we know\n\n" + CSV,
        "sep=;\nname;city;code;text\nZoë;Málaga, Spain;007;Zoë lives in Málaga, Spain.\nBo;NA;1.10\n",
        "name\tcity\tcode\ttext\nZoë\tMálaga, Spain\t007\tZoë lives in Málaga, Spain.\nBo\tNA\t1.10\t",
        "," + CSV.replace("\nZ", "\n0,Z").replace("\nB", "\n1,B"),
    ],
)
def test_a_csv_gives_the_same_tables_however_it_was_saved(load, content):
    assert load("people.csv", content) == EXPECTED


def test_json_lines_dicts_and_datasets_give_the_same_tables(load):
    flat = [
        {"name": "Zoë", "city": "Málaga, Spain", "code": "007", "text": "Zoë lives in Málaga, Spain."},
        {"name": "Bo", "city": "NA", "code": "1.10", "text": None},
    ]
    assert load("a.jsonl", "\n".join(map(json.dumps, EXPECTED))) == EXPECTED
    assert load("b.jsonl", "\r\n\r\n".join(map(json.dumps, flat)).replace('"1.10"', "1.10")) == EXPECTED
    for source in (flat, EXPECTED, Dataset.from_list(flat), load_tables(flat), Dataset.from_list(flat).to_pandas()):
        assert load_tables(source).to_list() == EXPECTED


@pytest.mark.parametrize(
    "content", ["name,reference_1,reference_2\nAda,One.,Two.\n", "id,name,text\n0,Ada,One.\n0,Ada,Two.\n"]
)
def test_a_table_can_have_several_references(load, content):
    assert [row["references"] for row in load("a.csv", content)] == [["One.", "Two."]]


def test_subjects_categories_and_extra_columns_are_kept(load):
    slots = [{"slot": "born", "value": "1815", "row": 1, "subject": "Ada"}]
    record = {"id": "x", "table": slots, "references": ["A\u2028B"], "category": "poet", "worth": 0.5}
    assert load("a.jsonl", json.dumps(record, ensure_ascii=False)) == [record]


def test_the_text_column_and_the_encoding_can_be_named(load):
    (row,) = load(
        "a.csv", "name,text,blurb\nЖанна,x,Она здесь.\n".encode("cp1251"), text_column="Blurb", encoding="cp1251"
    )
    assert [slot["value"] for slot in row["table"]] == ["Жанна", "x"]
    assert row["references"] == ["Она здесь."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv: the file is empty"),
        ("a.csv", "name,text\n", "a.csv: holds no tables"),
        ("a.csv", "name,text\nAda,Hi.\n,Nobody.\n", "a.csv, line 3: the table is empty"),
        ("a.csv", "name,text\nAda,Hi.\nBo,Hi, there.\nCy,Hi.\n", "line 3: 'there.' is in column 3, which has no name"),
        ("a.csv", 'name,text\nAda,"Hi.\nBo,Hi.\n', "line 2: .* quotation marks"),
        ("a.csv", "name,text,description\nAda,a,b\n", "'text' and 'description' .* --text-column"),
        ("a.csv", "mr,ref\nname[Ada] born 1815,Hi.\n", r"line 2: expected 'slot\[value\]"),
        ("a.jsonl", '{"name": "Ada"}\n{"name": \n', "a.jsonl, line 2: not valid JSON"),
        ("a.jsonl", '{"table": [], "references": []}', "line 1: the table is empty"),
        ("a.jsonl", '{"table": [{"slot": "name"}]}', 'a slot needs "slot" and "value"'),
        ("a.jsonl", '{"table": [{"slot": "a", "value": "b", "row": "x"}]}', '"row" must be a whole number'),
        ("a.jsonl", '{"id": "1", "references": ["Hi."]}', "the table is empty"),
        ("a.jsonl", '"Ada"', "line 1: expected a table"),
        ("a.json", "[" * 100_000, "nested deeper than the limit of 20"),
        ("a.json", '{"a": ' * 22 + "1" + "}" * 22, "nested deeper than the limit of 20"),
        ("a.json", json.dumps({"tag": list(range(2001))}), "more slots than the limit of 2,000"),
        ("a.json", '[\n{"name": }]', "a.json: not valid JSON .* line 2"),
        ("a.xlsx", "name\nAda", "cannot be read as an xlsx workbook"),
        ("a.parquet", "name\nAda", "cannot be read as a Parquet file"),
        ("a.xml", "<benchmark>", "cannot be read as XML"),
        ("a.jsonl", '{"tripleset": [["a"]]}', "looks like a record of DART"),
        ("a.csv", bytes(range(256)), "name its encoding with --encoding"),
        ("a.docx", "x", "unknown kind of file"),
        ("a.pkl", b"not a pickle", "cannot be read as a pickle"),
        ("a.pkl", pickle.dumps({"source": []}), "'source' and 'target'"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(name, content)


def test_a_missing_or_huge_file_and_a_missing_column_are_named(load, tmp_path):
    with pytest.raises(InputError, match="nowhere.csv: No such file"):
        load_tables(tmp_path / "nowhere.csv")
    with (tmp_path / "huge.csv").open("w") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="the limit is 1,073,741,824"):
        load_tables(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="unknown text column 'blurb'; choose from name, city, code, text"):
        load("a.csv", CSV, text_column="blurb")


def test_a_pickle_cannot_run_code(load, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with pytest.raises(InputError, match="refers to .*open"):
        load("a_P.pkl", pickle.dumps({"source": [Trap()], "target": [[]]}))
    assert not (tmp_path / "sprung").exists()


def test_wikiperson_matches_the_papers_statistics(data):
    examples = read_examples(data / "wikiperson/valid_P.pkl")
    stats = describe(examples)
    assert (stats["tables"], round(stats["slots_per_table"], 2), stats["recall"]) == (461, 8.70, 1.0)
    paper = {"precision": 0.82, "words_per_reference": 70.54}
    assert {name: round(stats[name], 2) for name in paper} == paper
    assert examples[0].table[8] == {"slot": "number of points/goals/set scored", "value": "0", "row": 8}


@pytest.mark.parametrize(
    ("name", "tables", "texts"), [("devset", 547, 4672), ("testset_w_refs", 630, 4693), ("testset", 630, 0)]
)
def test_e2e_is_grouped_by_table(data, name, tables, texts):
    examples = read_examples(data / f"e2e/{name}.csv")
    assert (len(examples), sum(len(example.references) for example in examples)) == (tables, texts)
    assert examples[0].table[0]["slot"] == "name"
