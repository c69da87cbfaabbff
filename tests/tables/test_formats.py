import csv
import datetime
import json
import random

import datasets
import openpyxl
import pytest

from irltt import load_tables
from irltt.errors import InputError
from irltt.sheets.sheet import read_examples
from irltt.tables.io.formats.number_formats import shown


def cells(example):
    return [(slot["slot"], slot["value"]) for slot in example.table]


def write_xlsx(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("seed", range(12))
def test_every_format_and_layout_gives_the_same_tables(seed, tmp_path):
    rng = random.Random(seed)
    values = [
        "007",
        "1.10",
        "NA",
        "12,50",
        "Zoë",
        'say "hi"',
        "a;b",
        "a\tb",
        "a|b",
        "two\nlines",
        "€5",
        "null",
        "-3",
        "",
    ]
    names = ["name", *rng.sample(["size", "unit price", "état", "code"], rng.randint(1, 4)), "text"]
    rows = [[f"N{i}", *rng.choices(values, k=len(names) - 1)] for i in range(rng.randint(1, 6))]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    expected = [([cell for cell in list(r.items())[:-1] if cell[1]], [r["text"]] if r["text"] else []) for r in records]

    title = [["Stock list"], []] * (len(rows) > 2 and rng.random() < 0.5)
    sheet = [*title, [rng.choice([str.upper, str.title, " {} ".format])(name) for name in names], *rows, []]
    long = [["id", "slot", "value"]] + [[i, *cell] for i, record in enumerate(records) for cell in record.items()]
    for name, content in {"wide.csv": sheet, "long.csv": long}.items():
        with (tmp_path / name).open("w", encoding=rng.choice(["utf-8", "utf-8-sig", "utf-16"]), newline="") as file:
            csv.writer(
                file, delimiter=rng.choice(",;\t"), quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
            ).writerows(content)
    write_xlsx(tmp_path / "wide.xlsx", sheet)
    (tmp_path / "list.json").write_text(json.dumps(records, indent=1))
    (tmp_path / "wrapped.json").write_text(json.dumps({"products": records}))
    for name in ("lines.jsonl", "lines.json"):
        (tmp_path / name).write_text("\n".join(map(json.dumps, records)))
    datasets.Dataset.from_list(records).to_parquet(tmp_path / "table.parquet")

    for path in tmp_path.iterdir():
        assert [(cells(example), example.references) for example in read_examples(path)] == expected, path.name


def test_nested_records_are_flattened_and_a_listed_record_shares_a_row():
    record = {
        "name": "Bo",
        "home": {"city": "Oslo"},
        "tags": ["a", "b"],
        "teams": [{"club": "X", "goals": 3}, {"club": "Y"}],
    }
    assert [tuple(slot.values()) for slot in read_examples(record)[0].table] == [
        ("name", "Bo", 1),
        ("home.city", "Oslo", 2),
        ("tags", "a", 3),
        ("tags", "b", 4),
        ("teams.club", "X", 5),
        ("teams.goals", "3", 5),
        ("teams.club", "Y", 6),
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (0.1 + 0.2, "General", "0.3"),
        (1200.0, "General", "1200"),
        (1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "$1,234.50"),
        (-12.5, "#,##0.00\\ [$€-407]", "-12.50 €"),
        (21341234, "00000\\-0000", "02134-1234"),
        (0.125, "0%", "13%"),
        (1500, "0.00E+00", "1500"),
        (datetime.datetime(1932, 3, 15), "d-mmm-yy", "1932-03-15"),
        (True, "General", "true"),
        (12.5, '0.0"%"', "12.5%"),
        (12.5, "0.0\\%", "12.5%"),
        (1500000, '#,##0,"K"', "1,500K"),
        (2500000, '$#,##0.0,,"M"', "$2.5M"),
        (1500, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "1.5K"),
        (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "-$1,234.50"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$0.00"),
        (0, '"Yes";"Yes";"No"', "No"),
        (5, 'General" kg"', "5 kg"),
        (5, ";;;", "5"),
        (0.5, "#.##", "0.5"),
        (1234567.891234, "General", "1234567.891234"),
        (datetime.time(9, 30), "h:mm", "9:30"),
        (datetime.time(21, 30), "h:mm AM/PM", "9:30 PM"),
        (datetime.timedelta(hours=30), "[h]:mm", "30:00"),
        (datetime.datetime(2024, 3, 1), "mmm-yy", "March 2024"),
        (datetime.datetime(2024, 3, 1), "d-mmm", "1 March"),
        (datetime.datetime(2024, 3, 1), "yyyy", "2024"),
        (datetime.datetime(2024, 3, 1, 9, 30, 5), "mm-dd-yy", "2024-03-01"),
        (datetime.datetime(2024, 3, 1, 9, 30, 5), "m/d/yy h:mm", "2024-03-01 09:30"),
        (datetime.datetime(2024, 3, 1, 9, 30, 5), "yyyy-mm-dd h:mm:ss", "2024-03-01 09:30:05"),
        (datetime.datetime(2024, 3, 1, 9, 30, 5), "h:mm", "9:30"),
    ],
)
def test_a_workbooks_value_is_read_as_it_is_shown(value, number_format, text):
    assert shown(value, number_format) == text


def test_an_ambiguous_workbook_names_the_cause(tmp_path):
    book = write_xlsx(path := tmp_path / "a.xlsx", [["name", "sum"], ["Ada", "=1+1"]])
    with pytest.raises(InputError, match="a.xlsx, row 2: the formula in B2 has no saved result"):
        load_tables(path)
    assert len(load_tables(path, ignore_columns="sum")) == 1
    other = book.create_sheet("Other")
    other.append(["name"])
    other.append(["Bo"])
    book.save(path)
    with pytest.raises(InputError, match="has the sheets 'Sheet', 'Other'; name one with --sheet"):
        load_tables(path)
    assert load_tables(path, sheet="Other")[0]["table"][0]["value"] == "Bo"


@pytest.mark.parametrize(
    ("name", "content", "tables"),
    [
        ("a.csv", "id,property,value,city\n1,Elm,5,Oslo\n", [[("property", "Elm"), ("value", "5"), ("city", "Oslo")]]),
        ("a.csv", "id,slot,value,city\n1,a,5,Oslo\n,b,6,Oslo\n", [[("a", "5"), ("b", "6"), ("city", "Oslo")]]),
        ("a.csv", "id,slot,value,text,missing,unsupported,problems,error\n1,a,5,Hi.,5,,,\n", [[("a", "5")]]),
        ("a.csv", 'a,b\n"x, y" ,1\nz,2\n', [[("a", "x, y"), ("b", "1")], [("a", "z"), ("b", "2")]]),
        ("a.tsv", 'a\tb\n"Best" TV\t"1"\n', [[("a", '"Best" TV'), ("b", "1")]]),
        ("a.csv", "Stock,2024\na,b,text\nx,1,Hi.\ny,2,Ho.\n", [[("a", "x"), ("b", "1")], [("a", "y"), ("b", "2")]]),
        ("a.json", '{"items": [{"a": "x"}, {"a": "y"}], "total": 2}', [[("a", "x")], [("a", "y")]]),
        ("a.json", '{"p1": {"a": "x"}, "p2": {"a": "y"}}', [[("a", "x")], [("a", "y")]]),
    ],
)
def test_layouts_that_are_easily_misread(tmp_path, name, content, tables):
    (tmp_path / name).write_text(content)
    assert list(map(cells, read_examples(tmp_path / name))) == tables


def test_a_float32_column_keeps_its_short_spelling(tmp_path):
    features = datasets.Features(price=datasets.Value("float32"), exact=datasets.Value("float64"))
    datasets.Dataset.from_dict({"price": [19.99], "exact": [1 / 3]}, features).to_parquet(tmp_path / "a.parquet")
    assert cells(read_examples(tmp_path / "a.parquet")[0]) == [("price", "19.99"), ("exact", str(1 / 3))]


def test_a_row_of_totals_is_reported(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("name,price\nAda,1\nBo,2\nTotal,3\n")
    read_examples(tmp_path / "a.csv")
    assert "line 4: is read as a table; remove it if it is a total" in caplog.text


@pytest.mark.parametrize(
    ("name", "tables", "texts"),
    [
        ("e2e/trainset.csv", 4862, 42061),
        ("webnlg2017/train", 6940, 18102),
        ("webnlg2017/dev", 872, 2268),
        ("webnlg2017/test/testdata_with_lex.xml", 1862, 4928),
        ("formats/dart_dev_sample.json", 99, None),
        ("formats/totto/dev_sample.jsonl", 5, 15),
        ("formats/wikibio/train.box", 1, 1),
        ("formats/wikibio/valid.box", 100, 100),
    ],
)
def test_the_fields_files_load_with_the_right_counts(data, name, tables, texts):
    examples = read_examples(data / name)
    texts = texts or sum(len(record["annotations"]) for record in json.loads((data / name).read_bytes()))
    assert (len({example.id for example in examples}), sum(len(example.references) for example in examples)) == (
        tables,
        texts,
    )


def test_totto_gives_the_highlighted_cells_under_their_headers(data):
    example = read_examples(data / "formats/totto/dev_sample.jsonl")[0]
    assert [(slot["slot"], slot.get("role")) for slot in example.table] == [
        *((name, "context") for name in ("page title", "section title")),
        *((name, None) for name in ("Year", "Show", "Role", "Notes")),
    ]
    assert cells(example)[2] == ("Year", "2015")


def test_wikibio_joins_words_and_sentences(data):
    (example,) = read_examples(data / "formats/wikibio/train.box")
    assert (example.id, cells(example)[:2]) == ("1560608", [("name", "walter extra"), ("birth_date", "1954")])
    assert "( extra aircraft construction ) , a manufacturer of aerobatic aircraft . extra was" in example.references[0]


def cell(value, header=False, columns=1, rows=1):
    return {"value": value, "is_header": header, "column_span": columns, "row_span": rows}


TRIPLE = [{"slot": "born", "value": "New York", "row": 1, "subject": "Ada L"}]
PLAIN = [{"slot": "born", "value": "New York", "row": 1}]
SPANNED = [[cell("a", True, rows=2), cell("born", True, columns=2)], [cell("x"), cell("New York")]]


@pytest.mark.parametrize(
    ("record", "table"),
    [
        ({"meaning_representation": "born[New York]", "human_reference": "Hi."}, PLAIN),
        ({"gem_id": "e2e-1", "meaning_representation": "born[New York]", "target": "Hi.", "references": []}, PLAIN),
        ({"modified_triple_sets": {"mtriple_set": [['Ada_L | born | "New_York"']]}, "lex": {"text": ["Hi."]}}, TRIPLE),
        ({"gem_id": "web-1", "input": ["Ada_L | born | New_York"], "target": "Ho.", "references": ["Hi."]}, TRIPLE),
        ({"tripleset": [["Ada L", "born", "New York"]], "annotations": {"source": ["x"], "text": ["Hi."]}}, TRIPLE),
        (
            {"table": SPANNED, "highlighted_cells": [[1, 1]], "sentence_annotations": {"final_sentence": ["Hi."]}},
            [PLAIN[0] | {"row": 3}],
        ),
        (
            {"input_text": {"table": {"column_header": ["born"], "content": ["New York"]}}, "target_text": "Hi.\n"},
            PLAIN,
        ),
    ],
)
def test_the_hubs_schemas(record, table):
    (example,) = read_examples(datasets.Dataset.from_list([record]))
    assert (example.table, example.references) == (table, ["Hi."])
