"""Seeded properties of the parsers that irltt has of its own. `test_formats` has that of whole sheets."""

import csv
import datetime
import html
import json
import random
from decimal import ROUND_HALF_UP, Decimal

import openpyxl
import pytest

from irltt.errors import InputError
from irltt.sheets.sheet import Sheet, read_examples
from irltt.tables.io.formats.number_formats import shown
from irltt.tables.io.roles import read_roles
from irltt.tables.markup import plain_texts

WORDS = ["elm", "Zoë", "a < b", "R&D", '9"', "x, y", "(new)", "1,500", "it's", "<3", "a;b"]
seeded = pytest.mark.parametrize("rng", [random.Random(seed) for seed in range(10)])


def phrase(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, 4)))


def cells(example):
    return [(slot["slot"], slot["value"]) for slot in example.table]


@seeded
def test_a_meaning_representation_gives_back_its_slots(rng):
    slots = [(f"slot {index}", phrase(rng)) for index in range(rng.randint(1, 6))]
    mr = rng.choice([",", ", ", " , "]).join(f"{name}[{value}]" for name, value in slots)
    assert cells(read_examples({"mr": mr})[0]) == slots
    assert cells(read_examples({"mr": f"inform({mr})"})[0]) == [("act", "inform"), *slots]


@seeded
def test_html_gives_back_its_words_and_plain_text_stays(rng):
    texts = [phrase(rng) for _ in range(5)]
    frames = ["<p>{}</p>", "<li><b>{}</b></li>", "<div class='a'><span style=\"top: 1px\">{}</span></div>", "{}<br>"]
    page = "".join(rng.choice(frames).format(html.escape(text)) for text in texts)
    assert plain_texts([page])[0].split() == " ".join(texts).split()
    assert plain_texts(texts) == texts


@seeded
def test_a_formatted_number_is_the_value_rounded(rng):
    for _ in range(50):
        value, places, scale = round(rng.uniform(-1e7, 1e7), 3), rng.randint(0, 2), rng.randint(0, 1)
        digits = rng.choice(["0", "#,##0"]) + ("." + "0" * places).rstrip(".") + "," * scale
        pattern = rng.choice(["{}", '{}"%"', '"$"{0};("$"{0})', "{0} [$€-407];[Red]{0}"]).format(digits)
        expected = (Decimal(str(value)) / 1000**scale).quantize(Decimal(10) ** -places, ROUND_HALF_UP)
        assert Decimal("".join(c for c in shown(value, pattern) if c in "-.0123456789")) == expected


@seeded
def test_any_number_format_gives_some_text(rng):
    values = [0, -1.5, 1e300, datetime.datetime(2024, 3, 1, 9), datetime.time(9), datetime.timedelta(hours=30)]
    for _ in range(100):
        assert shown(rng.choice(values), "".join(rng.choices('0#?.,%"\\;[]$eE+/ hmsdy_*@<', k=rng.randint(1, 9))))


@seeded
def test_variant_rows_and_feed_items_give_back_their_products(rng, tmp_path):
    products = {f"p{index}": list(dict.fromkeys(phrase(rng) for _ in range(3))) for index in range(rng.randint(1, 4))}
    rows = [[id, "Color" * (not n), value] for id, values in products.items() for n, value in enumerate(values)]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["Handle", "Option1 Name", "Option1 Value"], *rows])
    colors = {id: "".join(f"<color>{html.escape(value)}</color>" for value in products[id]) for id in products}
    items = "".join(f"<item><guid>{id}</guid>{colors[id]}</item>" for id in products)
    (tmp_path / "a.xml").write_text(f"<rss><channel>{items}</channel></rss>", encoding="utf-8")
    expected = {id: [("color", value) for value in values] for id, values in products.items()}
    for path in tmp_path.iterdir():
        assert {example.id: cells(example) for example in read_examples(path)} == expected


@seeded
def test_merged_groups_and_rows_give_back_their_cells(rng, tmp_path):
    sheet, names, column = (book := openpyxl.Workbook()).active, [], 2
    sheet["A1"], sheet["A3"] = "Maker", "Lo"
    for area in ("A1:A2", "A3:A5"):
        sheet.merge_cells(area)
    for group in "pqr"[: rng.randint(1, 3)]:
        own = "xyz"[: rng.randint(2, 3)]
        sheet.cell(1, column, group)
        sheet.merge_cells(start_row=1, end_row=1, start_column=column, end_column=column + len(own) - 1)
        for name in own:
            for row in range(2, 6):
                sheet.cell(row, column, name if row == 2 else row)
            names.append(f"{group} {name}")
            column += 1
    book.save(tmp_path / "a.xlsx")
    expected = [[("maker", "Lo"), *((name, row) for name in names)] for row in "345"]
    assert list(map(cells, read_examples(tmp_path / "a.xlsx"))) == expected


@seeded
def test_wikibio_gives_back_its_boxes(rng, tmp_path):
    box = [(f"field{letter}", phrase(rng)) for letter in "abc"[: rng.randint(1, 3)]]
    tokens = [f"{name}_{n}:{word}" for name, value in box for n, word in enumerate(value.split(), 1)]
    (tmp_path / "a.box").write_text("\t".join([*tokens, "image:<none>\n\n"]), encoding="utf-8")
    assert cells(read_examples(tmp_path / "a.box")[0]) == box


@seeded
def test_webnlg_gives_back_its_triples_and_the_texts_of_one_language(rng, tmp_path):
    triples = [(f"The {phrase(rng)} hall", f"slot {n}", f"a {phrase(rng)} | z") for n in range(rng.randint(1, 5))]
    texts = [(rng.choice(["", "en", "ru"]), phrase(rng)) for _ in range(5)] + [("en", "Last.")]
    written = [" | ".join(part.replace(" ", "_") for part in triple) for triple in triples]
    entry = "".join(f"<mtriple>{html.escape(triple)}</mtriple>" for triple in written)
    entry += "".join(f'<lex lang="{language}">{html.escape(text)}</lex>' for language, text in texts)
    (tmp_path / "a.xml").write_text(f'<entries><entry eid="1">{entry}</entry></entries>', encoding="utf-8")
    (example,) = read_examples(tmp_path / "a.xml")
    assert [(slot["subject"], slot["slot"], slot["value"]) for slot in example.table] == triples
    assert example.references == [text for language, text in texts if language != "ru"]


@seeded
def test_totto_names_a_cell_by_the_headers_that_span_it(rng):
    def cell(value, is_header=True, columns=1, rows=1):
        return {"value": value, "is_header": is_header, "column_span": columns, "row_span": rows}

    widths = {f"g{index}": rng.randint(0, 3) for index in range(4)}  # a group of width 0 reaches down instead
    upper = [cell(group, columns=width or 1, rows=1 if width else 2) for group, width in widths.items()]
    lower = [cell(f"h{n}") for width in widths.values() for n in range(width)]
    names = [f"{group} h{n}" if width else group for group, width in widths.items() for n in range(width or 1)]
    values = [phrase(rng) for _ in names]
    chosen = rng.sample(range(len(names)), 3)
    grid = [upper, lower, [cell(value, False) for value in values]]
    (example,) = read_examples({"table": grid, "highlighted_cells": [[2, column] for column in chosen]})
    assert cells(example) == [(names[column], values[column]) for column in chosen]


@seeded
def test_json_gives_back_its_records_however_they_are_wrapped(rng, tmp_path):
    records = {f"p{index}": {"name": phrase(rng), "text": phrase(rng)} for index in range(rng.randint(2, 4))}
    listed = [{"id": id, **record} for id, record in records.items()]
    expected = [(id, [("name", record["name"])], [record["text"]]) for id, record in records.items()]
    for content in (listed, records, {"goods": listed}, {"page": 1, "description": phrase(rng), "goods": listed}):
        (tmp_path / "a.json").write_text(json.dumps(content, indent=rng.choice([None, 0, 2])))
        assert [(one.id, cells(one), one.references) for one in read_examples(tmp_path / "a.json")] == expected


SAMPLES = {
    "a.csv": 'Stock\nName,Size,,text\n,w,d,\nPeg,1,2,"<p>A ""peg"",\nelm.</p>"\nCup,3,4,\n',
    "shop.csv": "Handle,Title,Body (HTML),Option1 Name,Option1 Value\np,Peg,<p>Hi</p>,Size,S\np,,,,L\n",
    "long.tsv": "id\tslot\tvalue\n1\tname\tPeg\n\ttext\tA peg.\n",
    "e2e.csv": 'mr,ref\n"inform(name[Go], year[])",Hi.\n',
    "a.json": '{"text": "Ours", "goods": [{"id": 1, "name": {"a": [1.0]}, "text": "A &amp; b."}]}',
    "dart.jsonl": '{"tripleset": [["a", "b", "c"]], "annotations": [{"text": "Hi."}]}\n' * 2,
    "a.xml": '<entries><entry eid="1"><mtriple>a | b | c</mtriple><lex lang="en">Hi.</lex></entry></entries>',
    "feed.xml": "<rss><item><id>1</id><a><b>x</b></a><description><p>Hi.</p></description></item></rss>",
    "a.box": "name_1:ada\tname_2:-lrb-\n",
    "a.yaml": "wood:\n  elm: [elmen]\nwood: {elm: wych}\n",
}


def damaged(text, rng):
    data = bytearray(text.encode())
    for _ in range(rng.randint(1, 4)):
        at, source = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        data[at : at + rng.randint(0, 4)] = rng.choice([data[source : source + 12], rng.randbytes(1), b'"', b"\n", b""])
    return bytes(data)


def read_to_the_end(path):
    """Return the entries, or the message that refuses the whole file."""
    try:
        return [read_roles(aliases=path)] if path.suffix == ".yaml" else list(Sheet(path))
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused_by_name(name, tmp_path):
    rng, path = random.Random(name), tmp_path / name
    for _ in range(100):
        path.write_bytes(damaged(SAMPLES[name], rng))
        result = read_to_the_end(path)
        assert name in result if isinstance(result, str) else result
