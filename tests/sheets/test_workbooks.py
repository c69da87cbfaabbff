"""irltt writes into a copy of the user's workbook."""

import datetime
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.worksheet.table import Table
from spreadsheets import load, save

from irltt.sheets.sheet import read_examples

SHEET = "xl/worksheets/sheet1.xml"


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit(path, **cells):
    book = openpyxl.load_workbook(path)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)


@pytest.fixture
def workbook():
    """A title, a hidden column, a link, a comment, a formula with its result, and a second sheet."""
    sheet = (book := openpyxl.Workbook()).active
    for row in (
        ["Our towns"],
        [],
        ["name", "outlay", "population", "description"],
        ["Alby", 31, "=B4*2"],
        ["Bo", 3, 7],
    ):
        sheet.append(row)
    sheet["A4"].hyperlink, sheet["A5"].comment = "https://shop.example/alby", Comment("Ask Cy.", "Me")
    sheet.column_dimensions["B"].hidden = True
    book.create_sheet("Other").append(["kept"])
    book.save("plain.xlsx")
    with zipfile.ZipFile("a.xlsx", "w") as archive:
        for name, content in parts("plain.xlsx").items():
            archive.writestr(
                name,
                content.replace(b"<f>B4*2</f><v></v>", b"<f>B4*2</f><v>62</v>").replace(
                    b"<f>B4*2</f><v/>", b"<f>B4*2</f><v>62</v>"
                ),
            )
    return "a.xlsx"


def test_everything_else_in_a_workbook_survives_two_rounds_and_the_export(cli, warm_start, workbook):
    assert cli("generate", warm_start, workbook, "--sheet", "Sheet", "--only-missing", "--output", "1.xlsx")[0] == 0
    assert cli("generate", warm_start, "1.xlsx", "--only-missing", "--output", "2.xlsx")[0] == 0
    assert cli("export", "2.xlsx", "--output", "3.xlsx")[0] == 0
    for name in ("2.xlsx", "3.xlsx"):
        assert parts(name) | {SHEET: b""} == parts(workbook) | {SHEET: b""}
        sheet = openpyxl.load_workbook(name).active
        assert (sheet["A1"].value, sheet["C4"].value, sheet.column_dimensions["B"].hidden) == (
            "Our towns",
            "=B4*2",
            True,
        )
        assert (sheet["A4"].hyperlink.target, sheet["A5"].comment.text) == ("https://shop.example/alby", "Ask Cy.")
    before, drafts, after = (
        list(openpyxl.load_workbook(name, data_only=True).active.values) for name in (workbook, "2.xlsx", "3.xlsx")
    )
    assert (after, after[3][2], drafts[3][3][:4]) == (before, 62, "Alby")
    assert not openpyxl.load_workbook("3.xlsx").active.data_validations.dataValidation


def test_a_hidden_column_is_not_told_even_once_the_sheet_is_a_csv_file(cli, drafted, workbook):
    Path("texts.txt").write_text("One.\nTwo.\n")
    cli("check", workbook, "--sheet", "Sheet", "--predictions", "texts.txt", "--output", "1.csv")
    for examples in (read_examples(workbook, sheet="Sheet"), read_examples("1.csv", purpose="train")):
        assert [slot["value"] for slot in examples[0].table] == ["Alby", "62"]


def test_a_table_grows_over_the_new_columns_and_shrinks_again(cli, generate):
    book = openpyxl.load_workbook(save("a.xlsx", load("in.csv")))
    book.active.add_table(Table(displayName="Towns", ref="A1:C7"))
    book.save("a.xlsx")
    names = list(generate("a.xlsx", "1.xlsx", "--only-missing")[0])
    cli("export", "1.xlsx", "--output", "2.xlsx")
    for path, area, columns in (("1.xlsx", "A1:J7", names), ("2.xlsx", "A1:C7", names[:3])):
        table = openpyxl.load_workbook(path).active.tables["Towns"]
        assert (table.ref, table.autoFilter.ref, table.column_names) == (area, area, columns)


@pytest.mark.parametrize(("note", "place"), [("ask Bo", "D2"), ("=A2", "K2")])
def test_a_column_behind_irltts_moves_up_unless_a_formula_would_break(cli, generate, note, place):
    generate("in.csv", "1.xlsx", "--only-missing")
    edit("1.xlsx", K1="notes", K2=note)
    assert cli("export", "1.xlsx", "--ignore-columns", "notes", "--output", "2.xlsx")[0] == 0
    assert openpyxl.load_workbook("2.xlsx").active[place].value == note


def test_a_csv_file_gets_a_workbooks_values_in_full(drafted, references):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["name", "price", "exact", "share", "code", "since", "sign", "sum"])
    sheet.append(["Alby", 89.5, 89.5, 0.125, 7, datetime.datetime(2024, 3, 9), "-10°C", "=1+1"])
    sheet["H2"].data_type = "s"
    for column, number_format in zip("BCDEF", ['"£"0', '"£"0.00', "0%", "000", "mmm-yy"], strict=True):
        sheet[f"{column}2"].number_format = number_format
    book.save("a.xlsx")
    [row] = drafted("a.xlsx", ["Alby costs £90."])
    assert list(row.values())[:8] == ["Alby", "89.5", "£89.50", "0.125", "007", "2024-03-09", "-10°C", "'=1+1"]
    assert references(save("1.csv", [row | {"approved": "yes"}])) == {"Alby": ["Alby costs £90."]}


def test_a_cell_that_a_workbook_cannot_hold_is_refused_and_a_control_character_is_kept(cli, drafted):
    save("a.csv", [{"name": "Al\x0bby", "text": "a" * 32_768}])
    status, _, error = cli("check", "a.csv", "--output", "1.xlsx")
    assert (status, "a.csv, line 2: the cell 'aaa" in error, Path("1.xlsx").exists()) == (2, True, False)
    drafted(save("a.csv", [{"name": "Al\x0bby", "text": "a" * 32_767}]), ["Hi."], "1.xlsx")
    cli("export", "1.xlsx", "--output", "2.csv")
    assert load("2.csv") == load("a.csv")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_header_of_two_rows_and_one_that_is_repeated_stay_as_they_are(cli, name):
    for rows in ([["Name", "Size", "", "Text"], ["", "Width", "Depth", ""]], [["Name", "Width", "Depth", "Text"]]):
        rows += [["Bowl", "4", "6", "A bowl."], *rows * (len(rows) == 1), ["Peg", "1", "2", "A peg."]]
        sheet = (book := openpyxl.Workbook()).active
        for row in rows:
            sheet.append(row)
        book.save("a.xlsx")
        Path("a.csv").write_text("\n".join(map(",".join, rows)))
        assert cli("check", name, "--output", f"out{name}")[0] == 0
        assert read_examples(f"out{name}") == read_examples(name)


def test_a_draft_is_not_written_into_cells_that_rows_share(cli, warm_start):
    book = openpyxl.load_workbook(save("a.xlsx", [{"name": name, "description": ""} for name in ("Alby", "Bo")]))
    book.active.merge_cells("B2:B3")
    book.save("a.xlsx")
    status, _, error = cli("generate", warm_start, "a.xlsx", "--only-missing", "--output", "b.xlsx")
    assert (status, "merged cells B2:B3" in error, Path("b.xlsx").exists()) == (2, True, False)


def test_the_new_columns_show_and_a_filter_keeps_its_column(generate):
    book = openpyxl.load_workbook(save("a.xlsx", load("in.csv")))
    book.active.column_dimensions.group("D", "XFD", hidden=True)
    book.active.auto_filter.ref = "B1:C7"
    book.active.auto_filter.add_filter_column(0, ["East Province"])
    book.save("a.xlsx")
    width = len(generate("a.xlsx", "b.xlsx")[0])
    sheet = openpyxl.load_workbook("b.xlsx").active
    assert [each.min for each in sheet.column_dimensions.values() if each.hidden] == [width + 1]
    assert (sheet.auto_filter.ref[0], sheet.auto_filter.filterColumn[0].colId) == ("A", 1)


def test_a_csv_file_that_was_reviewed_as_a_workbook_is_exported_as_it_came(cli, generate):
    Path("a.csv").write_bytes(own := "name;region;description\r\nÅby;East Province;\r\n".encode())
    generate("a.csv", "b.xlsx", "--only-missing")
    assert cli("export", "b.xlsx", "--output", "c.csv")[0] == 0
    assert Path("c.csv").read_bytes() == own
