"""The review loop: generate a sheet, review it as a person would, read it back, and generate again."""

import html
import json
from pathlib import Path

import openpyxl
import pytest
from helpers import tiny_judge
from spreadsheets import load, save, without

from irltt import TableToText
from irltt.sheets.fingerprints import fingerprint_of
from irltt.sheets.sheet import read_examples

NAMES = ["Alby", "Brigg", "Corby", "Dunby", "Elby", "Filby"]
MINE, EDITED = "Alby is mine.", "Corby, in my words."


def review(rows, column):
    """Approve Brigg, edit Corby, reject Dunby, reject Elby in other words, and pass over Filby."""
    _, brigg, corby, dunby, elby, _ = rows
    brigg["approved"], corby[column], dunby["approved"] = "Yes", EDITED, "no"
    elby["approved"] = "FALSE"
    return dict.fromkeys(NAMES, []) | {"Brigg": [brigg[column]], "Corby": [EDITED]}


def facts(example):
    return [(slot["slot"], slot["value"]) for slot in example.table]


def checked(cli, *words):
    return [json.loads(line)["text"] for line in cli("check", *words)[1].splitlines()]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("source", "column", "first", "later"),
    [
        ("in.csv", "description", ["--only-missing"], ["--only-missing"]),
        ("bare.csv", "text", [], ["--only-missing"]),
        ("in.csv", "generated_text", [], []),
    ],
)
def test_three_rounds(cli, generate, references, caplog, suffix, source, column, first, later):
    rows = generate(source, "1" + suffix, *first)
    own = {"Alby": [MINE]} if source == "in.csv" else {}
    assert references("1" + suffix) == dict.fromkeys(NAMES, []) | own
    assert [bool(row["draft"]) for row in rows] == [column != "description", *[True] * 5]
    expected = review(rows, column) | own
    reviewed = save("reviewed" + suffix, rows[::-1])
    caplog.clear()
    assert references(reviewed) == expected
    [note] = caplog.messages
    assert ("1 unreviewed draft" if column == "description" else "2 unreviewed draft") in note
    assert "2 rejected draft" in note
    texts = [row[column] for row in rows]
    assert checked(cli, reviewed) == texts[::-1]
    assert checked(cli, source, "--predictions", save("ordered" + suffix, rows)) == texts

    second = generate("ordered" + suffix, "2" + suffix, *later, "--max-new-tokens", 3)
    assert second[0].keys() == rows[0].keys()
    for before, after in zip(rows[1:3], second[1:3], strict=True):
        assert [after[key] for key in (column, "approved", "draft")] == [
            before[k] for k in (column, "approved", "draft")
        ]
    assert [(row[column].split()[0], len(row[column].split()), row["approved"]) for row in second[3:]] == [
        (name, 3, "") for name in NAMES[3:]
    ]
    assert references("2" + suffix) == expected
    second[3]["approved"] = "x"
    generate(save("again" + suffix, second), "3" + suffix, *later)
    assert references("3" + suffix) == expected | {"Dunby": [second[3][column]]}


@pytest.mark.parametrize(("first", "later"), [(["--only-missing"], []), ([], ["--only-missing"])])
def test_a_draft_moves_when_the_next_round_writes_to_another_column(cli, generate, references, first, later):
    old, new = ("description", "generated_text") if first else ("generated_text", "description")
    rows = generate("in.csv", "1.csv", *first)
    expected = review(rows, old) | {"Alby": [MINE]}
    second = generate(save("1.csv", rows), "2.csv", *later)
    assert [(bool(row[old]), bool(row[new])) for row in second[1:]] == [(True, False)] * 2 + [(False, True)] * 3
    assert references("2.csv") == expected
    assert checked(cli, "2.csv")[1:] == [row[old] or row[new] for row in second[1:]]


def test_a_persons_text_with_a_no_is_neither_a_reference_nor_replaced(generate, references):
    rows = generate("in.csv", "1.csv", "--only-missing")
    rows[0]["approved"] = "no"
    assert references(save("1.csv", rows))["Alby"] == []
    assert without(generate("1.csv", "2.csv", "--only-missing"), "irltt_row")[0] == without(rows, "irltt_row")[0]


def test_naming_generated_text_takes_all_of_it(generate, references):
    rows = generate("in.csv", "1.csv")
    review(rows, "generated_text")
    found = references(save("1.csv", rows), "--text-column", "generated_text")
    assert found == {row["name"]: [row["generated_text"]] for row in rows}


def test_a_shop_export_keeps_its_pictures_and_may_be_sorted(generate, references, warm_start):
    header = ["Handle", "Title", "Body (HTML)", "Option1 Value"]
    told = ["--required-columns", "Title"]
    cells = [
        row
        for name in ("B&Q", "Corby", "Dunby")
        for row in ([name, name, "<p>&nbsp;</p><img src=a.jpg>", "red"], [name, "", "", "blue"])
    ]
    rows = generate(
        save("shop.csv", [dict(zip(header, row, strict=True)) for row in cells]), "1.csv", "--only-missing", *told
    )
    rows[3]["approved"] = "✓"  # in the variant's row
    rows[4]["approved"] = "0"
    approved = {"B&Q": [], "Corby": [rows[2]["Body (HTML)"].rpartition(">")[2]], "Dunby": []}
    assert references(save("1.csv", rows[::-1])) == approved
    second = generate("1.csv", "2.csv", "--only-missing", "--max-new-tokens", 1, *told)
    tables = read_examples("1.csv")
    new = [each["text"] for each in TableToText.from_pretrained(warm_start)(tables, num_beams=1, max_new_tokens=1)]
    assert [(row["Title"], row["Body (HTML)"], row["approved"]) for row in second] == [
        ("", "", ""),
        ("Dunby", "<p>&nbsp;</p><img src=a.jpg>" + new[0], ""),
        ("", "", "✓"),
        ("Corby", rows[2]["Body (HTML)"], ""),
        ("", "", ""),
        ("B&Q", "<p>&nbsp;</p><img src=a.jpg>" + html.escape(new[2]), ""),
    ]
    assert references("2.csv") == approved


def test_one_row_speaks_for_a_table_of_several(generate, references):
    slots = [(name, *slot) for name in NAMES[:3] for slot in (("name", name), ("region", "East Province"))]
    rows = generate(save("long.csv", [dict(zip(("id", "slot", "value"), s, strict=True)) for s in slots]), "1.csv")
    rows[1]["approved"], rows[4]["text"] = "ok", EDITED
    expected = {"Alby": [rows[0]["text"]], "Brigg": [], "Corby": [EDITED]}
    assert references(save("1.csv", rows)) == expected
    generate("1.csv", "2.csv", "--only-missing")
    assert references("2.csv") == expected


@pytest.mark.parametrize("flags", [[], ["--only-missing"]])
@pytest.mark.parametrize("empty", ["", None, float("nan"), "left out"])
def test_a_sheet_turned_into_records(generate, flags, empty):
    rows = generate("in.csv", "1.csv", *flags)
    review(rows, "description" if flags else "generated_text")
    rows[0]["approved"] = "yes"
    expected = read_examples(save("1.csv", rows))
    rows[1]["approved"] = True
    records = [{key: cell or empty for key, cell in row.items() if cell or empty != "left out"} for row in rows]
    assert read_examples(records) == expected
    assert sum(bool(example.references) for example in expected) == 3


@pytest.mark.parametrize("own", [{"approved": "yes", "draft": "no"}, {"approved": "", "draft": ""}, {"repairs": "2"}])
def test_the_users_own_columns_stay_slots(cli, generate, references, own):
    save("own.csv", [row | own for row in load("in.csv")[:2]])
    tables = [facts(example) for example in read_examples("own.csv")]
    cli("check", "own.csv", "--output", "checked.csv")
    rows = generate("checked.csv", "1.csv", "--only-missing", "--context-columns", ",".join(own))
    assert list(rows[1])[-2:] == ["irltt_approved", "irltt_draft"]
    assert {key: rows[1][key] for key in own} == own
    for source in ("checked.csv", "1.csv", rows):
        assert [facts(example) for example in read_examples(source)] == tables
    assert references("1.csv") == {"Alby": [MINE], "Brigg": []}


def test_the_columns_are_known_when_moved_or_empty_or_far_from_a_draft(generate):
    kept, draft = generate("in.csv", "1.csv", "--only-missing")[:2]
    kept["approved"] = "yes"
    moved = [{key: row[key] for key in ("approved", "draft", "name", "description")} for row in [kept] * 120 + [draft]]
    for source in (save("moved.csv", moved), save("moved.jsonl", moved)):
        assert [(len(each.table), each.references) for each in read_examples(source)[-2:]] == [(1, [MINE]), (1, [])]
    assert read_examples(save("kept.csv", [kept])) == read_examples("in.csv")[:1]


def test_repairs_come_with_a_judge_and_check_leaves_the_review_alone(cli, generate, monkeypatch):
    call, judge = TableToText.results, ["--judge", tiny_judge("judge", "entailment")]

    def with_repairs(*arguments, **settings):
        for number, result in call(*arguments, **settings):
            yield number, result | ({} if number else {"repairs": ["dropped a sentence", "added region"]})

    monkeypatch.setattr(TableToText, "results", with_repairs)
    rows = generate("in.csv", "1.csv", "--only-missing", *judge)
    assert [row["repairs"] for row in rows[:2]] == ["", "dropped a sentence; added region"]
    assert [each.table for each in read_examples("1.csv")] == [each.table for each in read_examples("in.csv")]
    review(rows, "description")
    assert cli("check", save("1.csv", rows), "--output", "checked.xlsx", *judge)[0] == 0
    keys = ("description", "repairs", "approved", "draft")
    assert [[row[key] for key in keys] for row in load("checked.xlsx")] == [[row[key] for key in keys] for row in rows]
    assert generate("1.csv", "2.csv", "--only-missing")[1]["repairs"] == rows[1]["repairs"]
    cli("check", "in.csv", "--output", "plain.csv", *judge)
    assert load("plain.csv")[0].keys().isdisjoint(keys[1:])


def test_other_predictions_written_into_the_sheet_are_drafts_too(cli, generate, references):
    rows = generate("in.csv", "1.csv")
    Path("other.txt").write_text("Some other text.\n" * 6)
    assert cli("check", "1.csv", "--predictions", "other.txt", "--output", "2.csv")[0] == 0
    assert references("2.csv") == dict.fromkeys(NAMES, []) | {"Alby": [MINE]}
    review(rows, "generated_text")
    status, _, error = cli("check", save("1.csv", rows), "--predictions", "other.txt", "--output", "3.csv")
    assert (status, "line 3: has a text that a person reviewed" in error) == (2, True)


def test_a_workbook_filters_and_offers_yes_and_no(generate):
    generate("in.csv", "1.xlsx", "--only-missing")
    sheet = openpyxl.load_workbook("1.xlsx").active
    [choice] = sheet.data_validations.dataValidation
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["H1"].value) == ("A2", "A1:J7", "approved")
    assert (choice.type, choice.formula1, str(choice.sqref)) == ("list", '"yes,no"', "H2:H7")


def one_draft(written, now=None, mark=""):
    return [{"name": "Alva", "text": now or written, "approved": mark, "draft": fingerprint_of(written, False)}]


@pytest.mark.parametrize("mark", ["yes", " Y", "X", "TRUE", "1", "Ok", "APPROVED", "✓", "✔️", "✅", True, 1])
def test_the_words_that_approve(references, mark):
    assert references(save("1.xlsx", one_draft("Alva is oak.", mark=mark))) == {"Alva": ["Alva is oak."]}


def test_a_text_that_no_record_vouches_for_is_neither_a_reference_nor_replaced(generate, references):
    old = {"name": "Alby", "generated_text": "Whose?", "missing": "Alby", "unsupported": "", "problems": ""}
    assert generate(save("old.csv", [old]), "2.csv")[0]["generated_text"] == "Whose?"
    assert references("old.csv") == references("2.csv") == {"Alby": []}


def test_drafts_are_found_in_their_column_wherever_another_column_of_texts_stands(cli, generate, references):
    rows = generate("in.csv", "a.csv", "--only-missing")
    moved = save("moved.csv", [{"description 2": ""} | row for row in rows])
    assert [name for name, texts in references(moved).items() if texts] == ["Alby"]
    assert cli("export", moved, "--output", "out.csv")[0] == 0
    assert [row["description"] for row in load("out.csv")] == ["Alby is mine.", *[""] * 5]
    other = [row | {"text": "Old words."} for row in without(rows, "description")]
    assert "description that held it is gone" in cli("data", "convert", save("gone.csv", other))[2]
    two = save("two.csv", [row | {"german": "Ein Ort."} for row in rows])
    assert "has drafts in the column description" in cli("data", "convert", two, "--text-column", "german")[2]


def test_a_users_own_description_gives_way_only_to_a_text_that_they_accepted(cli, generate, tmp_path):
    judge = tiny_judge(tmp_path / "judge", "entailment")
    rows = generate("in.csv", "a.csv", "--judge", judge, "--budget", 0)
    rows = [row | {"verdict": "ready"} for row in rows]
    rows[1] |= {"description": "Brigg is mine too.", "approved": "yes"}
    assert cli("export", save("b.csv", rows), "--ready", "--output", "out.csv")[0] == 0
    expected = ["Alby is mine.", "Brigg is mine too.", rows[2]["generated_text"]]
    assert [row["description"] for row in load("out.csv")[:3]] == expected


def test_a_sort_without_irltts_columns_is_seen_when_only_the_names_differ(cli, drafted):
    own = [{"name": name, "region": "East", "size": "big"} for name in ("Alby", "Brigg")]
    rows = drafted(save("few.csv", own), ["Alby is big.", "Brigg is big."])
    mixed = [row | {key: other[key] for key in ("name", "text")} for row, other in zip(rows, rows[::-1], strict=True)]
    assert "another row's draft" in cli("data", "convert", save("mixed.csv", mixed))[2]


def test_a_draft_that_is_the_rows_own_description_is_exported(cli, drafted):
    [row] = drafted(save("a.csv", [{"name": "Alby", "text": "Alby is mine."}]), ["Alby is mine."])
    assert cli("export", save("b.csv", [row | {"approved": "yes"}]), "--output", "c.csv")[0] == 0
    assert load("c.csv") == [{"name": "Alby", "text": "Alby is mine."}]
