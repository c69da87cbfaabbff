"""Which columns are told: learned from the descriptions, judged by their kind, and remembered by a model."""

import json
import logging
import random
from pathlib import Path

import pytest
from helpers import LUKEWARM, tiny_judge, tiny_policy, train
from spreadsheets import load, save

from irltt import InputError, TableToText, load_tables
from irltt.sheets.plan import UNSTATED
from irltt.sheets.sheet import Sheet, read_examples
from irltt.tables.io.roles import read_roles

WOODS = ["oak", "pine", "ash", "elm"]


def lamps(size=24, text=lambda row: f"{row['name']} is of {row['wood']}.", **columns):
    """Each of `columns` gives a cell from the row's number."""
    rows = [{"name": f"Lamp{n}x", "wood": WOODS[n % 4]} | {k: f(n) for k, f in columns.items()} for n in range(size)]
    return [row | {"description": text(row)} for row in rows]


def plan(source, **roles):
    return Sheet(source, read_roles(**roles), purpose="train").columns.plan


def slots(example):
    return {slot["slot"] for slot in example.table}


def test_roles_are_learned_from_ten_descriptions_and_printed(caplog):
    def text(row):
        return f"{row['name']} is of {row['wood']}." + " It is red." * (row["wood"] == "oak")

    rows = lamps(10, text, colour=lambda n: "red", price=lambda n: f"£{n + 20}")
    first = read_examples(rows)[0]
    assert [(slot["slot"], slot.get("role")) for slot in first.table] == [
        ("name", None),
        ("wood", None),
        ("colour", "context"),
    ]
    assert caplog.messages[0].splitlines()[:4] == [
        "the tables: the columns' roles, learned from 10 descriptions",
        "  A text must state: name (100%), wood (100%)",
        "  A text may state: colour (30%)",
        "  Not told, as no description states it: price",
    ]
    assert set(plan(rows[:9]).values()) == {"required"}
    assert plan(rows, required_columns="price,colour".split(","), context_columns="wood") == {
        "name": "required",
        "wood": "allowed",
        "colour": "required",
        "price": "required",
    }


def test_descriptions_at_the_end_of_a_long_sheet_count():
    rows = lamps(1500, price=lambda n: f"£{n}.50")
    save("long.csv", [row | {"description": ""} for row in rows[:-10]] + rows[-10:])
    assert plan("long.csv")["price"] == UNSTATED


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["yes", "no"], ["It keeps the rain out.", "Bring an umbrella."]),
        (["under £20", "over £30"], ["A bargain.", "A luxury."]),
        (["riverside", "wool"], ["It is by the river.", "So many wools."]),
    ],
)
def test_a_value_that_is_said_in_other_words_is_stated(values, words):
    rows = lamps(24, lambda row: f"{row['name']}. {words[values.index(row['trait'])]}", trait=lambda n: values[n // 12])
    assert (plan(rows)["trait"], plan(rows)["wood"]) == ("required", UNSTATED)


def test_a_private_column_is_not_taken_for_stated_by_accident():
    def text(row):
        sturdy = ", so sturdy" * (row["wood"] == "oak")
        return f"{row['name']} is of {row['wood']}{sturdy}, with two arms. The price is {row['price']}."

    columns = {"price": lambda n: f"{n + 50}", "b2b price": lambda n: f"{n + 100}", "bay": lambda n: f"{n % 5}"}
    columns |= {"depot": lambda n: ["North", "South"][n % 4 > 0], "cost": columns["price"], "copy": lambda n: ""}
    rows = [row | {"copy": row["description"]} for row in lamps(40, text, **columns)]
    assert [name for name, role in plan(rows).items() if role in ("required", "allowed")] == ["name", "wood", "price"]


@pytest.mark.parametrize(
    ("name", "value", "is_told"),
    [
        *((name, "31.20", False) for name in ("Cost", "unit_cost", "Wholesale Price", "purchasePrice", "Margin %")),
        *(("x", value, False) for value in ("https://a.example/b", "img/a.JPG", "C:\\a\\b", "bo@a.example")),
        *(("x", value, False) for value in ("2024-03-01T09:12:33Z", "123e4567-e89b-12d3-a456-426614174000")),
        *((name, "17", False) for name in ("SKU", "product_id", "EAN13", "Stock", "qty", "Item number")),
        *((name, "Le bol.", False) for name in ("description_fr", "Beschreibung", "Meta description", "notes")),
        *((name, "9", False) for name in ("B2B price", "ReservePrice", "Profit", "GP %", "costprice", "price paid")),
        *((name, "4711", False) for name in ("password", "SSN", "Lockbox code", "Art. No.", "UID", "instock")),
        *((name, "Ask Bo.", False) for name in ("Agent remarks", "Notes 2", "checked by", "export date")),
        *((name, "9", True) for name in ("BuyItNowPrice", "cost per serving", "Paper stock")),
        *[("Tasting notes", "plum", True), ("Face ID", "yes", True), ("Pictures", "32 colour plates", True)],
        *[("phone", "+44 20 7946 0000", False), ("edited by", "Bo Lind", True)],
        ("updated_at", "1 May", False),
        ("verdict", "ready", False),
        *[("verdict", "guilty", True), ("stock", "walnut", True), ("quantity", "500 g", True), ("handle", "oak", True)],
        *[
            ("created", "1889", True),
            ("starts", "2024-03-01 19:30", True),
            ("size", "S/M/L", True),
            ("price", "9", True),
        ],
    ],
)
def test_bookkeeping_is_not_told_without_descriptions(name, value, is_told):
    assert (name in slots(read_examples({"name": "Alva", name: value})[0])) == is_told
    assert name in slots(read_examples({"name": "Alva", name: value}, read_roles(context_columns=[name]))[0])


def test_bookkeeping_is_told_if_the_descriptions_tell_it():
    assert (
        plan(lamps(3, lambda row: f"{row['name']} costs {row['cost']}.", cost=lambda n: f"{n}.50"))["cost"]
        == "required"
    )


@pytest.mark.parametrize(
    ("name", "cells", "items"),
    [
        ("colors", ["Black, Gray, Orange"], ["Black", "Gray", "Orange"]),
        ("x", ["brass,enamel"], ["brass", "enamel"]),
        ("x", ["Wool|Fleece"], ["Wool", "Fleece"]),
        ("climate", ["Cool, Windy", "Windy, Wet"], ["Cool", "Windy"]),
        ("x", ["Málaga, Spain", "Vigo, Spain", "Spain"], ["Málaga, Spain"]),
        ("x", ["March 3, 1960"], ["March 3, 1960"]),
        ("sizes", ["1,500 ml"], ["1,500 ml"]),
    ],
)
def test_a_list_is_read_item_by_item(name, cells, items):
    assert [slot["value"] for slot in read_examples([{name: cell} for cell in cells])[0].table] == items


def test_check_names_the_missing_item_and_does_not_count_blank_rows(cli, caplog):
    caplog.set_level(logging.INFO)
    save("a.csv", [{"colors": "red, green, blue", "text": "In blue or red."}, {"colors": "red", "text": ""}])
    first, blank = map(json.loads, cli("check", "a.csv")[1].splitlines())
    assert (first["missing"], blank["missing"], blank["problems"], blank["blank"]) == (["green"], [], [], True)
    assert "Of 1 texts, 1 leave a value out" in caplog.text
    assert cli("check", save("a.csv", [{"colors": "red", "text": "Red."}, {"colors": "blue"}]), "--fail")[0] == 0


def test_the_users_own_texts_are_not_counted_as_drafts(generate, caplog):
    rows = generate("in.csv", "1.csv", "--only-missing", "--judge", tiny_judge("judge", "neutral"), "--budget", 0)
    assert [row["verdict"] for row in rows[:2]] == ["kept", "review"]
    assert "Of 5 texts, 0 are ready and 5 need review" in caplog.text


@pytest.mark.parametrize("name", ["heightCm", "priceGBP"])
def test_a_name_in_camel_case_means_the_same_in_csv_and_in_json(name):
    rows = [{"name": "Alva", name: "27"}]
    assert read_examples(save("a.csv", rows)) == read_examples(save("a.jsonl", rows))


def test_lumas_price_is_not_told_and_its_colours_are_found(cli, data):
    figures = json.loads(cli("data", "stats", data / "catalogues/luma.csv", "--json")[1])
    assert [figures["roles"][name] for name in ("name", "material", "colors", "price")] == [
        "required",
        "allowed",
        "allowed",
        UNSTATED,
    ]
    assert figures["recall_per_column"]["colors"] == pytest.approx(0.2, abs=0.02)
    assert set(plan(data / "shop/products.csv").values()) == {"required"}


def test_e2es_paraphrased_columns_are_told_and_its_own_format_gets_no_plan(data):
    venues = read_examples(data / "e2e/devset.csv")
    rows = [
        {s["slot"]: s["value"] for s in e.table} | {"text": e.references[0]}
        for e in random.Random(1).sample(venues, 25)
    ]
    assert (set(plan(rows).values()) <= {"required", "allowed"}, len(plan(rows)), venues.columns.plan) == (True, 8, {})


def shown_to(generator):
    """Collect the names of the columns that the model reads."""
    shown, length = set(), generator.policy.input_length
    generator.policy.input_length = lambda table: shown.update(slot["slot"] for slot in table) or length(table)
    return shown


@pytest.mark.parametrize("converts", [False, True])
def test_a_model_tells_only_the_columns_that_it_was_trained_on_and_names_the_others_once(cli, caplog, converts):
    rows = lamps(4, lambda row: f"{row['name']}.", secret=lambda n: "7776.31")
    cli("data", "convert", save("a.csv", rows), "--ignore-columns", "secret", "--output", "a.jsonl")
    data = "a.jsonl" if converts else load_tables("a.csv", ignore_columns=["secret"])
    train("t5", "model", stage="mle", data=data, max_steps=1, max_completion_length=4)
    generator = TableToText.from_pretrained("model")
    shown, more = shown_to(generator), [row | {"rank": "low"} for row in rows]
    caplog.clear()
    for tables in (more[0], more[1]):
        generator(tables)
    [message] = caplog.messages
    assert "Not told, as the model was not trained on it: " in message
    assert message.splitlines()[2].endswith("rank")
    generator(load_tables(more))
    generator(load_tables(more).to_list())
    assert shown == {"name", "wood"}
    generator(load_tables(more, context_columns=["rank"]))
    assert shown == {"name", "wood", "rank"}
    with pytest.raises(InputError, match="no column that may be told: 'rank' is not, as the model was not trained"):
        generator({"rank": "low"})


def test_a_model_of_triples_takes_a_relation_that_it_has_not_seen():
    def triples(*names):
        return {"table": [{"subject": "Oslo", "slot": name, "value": "Lo"} for name in names], "references": ["Hi."]}

    train("t5", "model", stage="mle", data=[triples("river")] * 4, max_steps=1, max_completion_length=4)
    shown = shown_to(generator := TableToText.from_pretrained("model"))
    generator(triples("river", "mayor"))
    assert shown == {"river", "mayor"}


@pytest.mark.parametrize("start", ["first", "t5"])
def test_a_second_round_keeps_the_roles_and_tells_no_new_column(cli, monkeypatch, start):
    for name in ("_SURE_SUPPORT", "_SURE_COVERAGE"):
        monkeypatch.setattr(f"irltt.generation.contest.{name}", 0)
    policy = tiny_policy("t5")
    policy.model.save_pretrained("t5")
    policy.tokenizer.save_pretrained("t5")
    rows = lamps(6, outlay=lambda n: "7776.31")
    save("in.csv", rows[:4] + [row | {"description": ""} for row in rows[4:]])
    words = ["train", "few_descriptions", "--scoring.judge", tiny_judge("judge", "entailment", logit=LUKEWARM)]
    words += ["--max_steps", 1, "--stages.mle.swapped_copies", 0, "--max_completion_length", 8]
    assert (
        cli(*words, "--data.train", "in.csv", "--model", "t5", "--output_dir", "first", "--ignore-columns", "outlay")[0]
        == 0
    )
    save("reviewed.csv", [row | {"my view": "dull"} for row in load("first/described.csv")])
    assert cli(*words, "--data.train", "reviewed.csv", "--model", start, "--output_dir", "second")[0] == 0
    assert [row["description"] for row in load("second/described.csv")[4:]] == [
        f"The wood of Lamp{n}x is {WOODS[n % 4]}." for n in (4, 5)
    ]
    holders = [path.name for path in Path("second").rglob("*.*") if path.is_file() and b"7776.31" in path.read_bytes()]
    assert holders == ["described.csv"]
