import csv
import json

import openpyxl
import pytest
from helpers import towns, train

from irltt import TableToText
from irltt.generation import bulk
from irltt.storage import json_lines
from irltt.tables.io.readers import read_examples

CSV = (
    "Name;Region;Cost;Description\n"
    "Alby;North Province;007;Alby is mine.\n"
    "=1+1;East Province;-5;\n"
    "Corby;West Province;1;;stray\n"
    "Dunby;South Province;1,10;\n"
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bulk, "WINDOW", 2)
    (tmp_path / "in.csv").write_text(CSV, encoding="utf-8-sig")
    (tmp_path / "in.jsonl").write_text(json_lines(example.to_dict() for example in towns(5, seed=2)))
    return tmp_path


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=";"))


def test_only_missing_fills_the_users_csv_and_goes_past_a_bad_row(cli, warm_start, folder):
    assert (
        cli("generate", warm_start, "in.csv", "--ignore-columns", "cost", "--only-missing", "--output", "out.csv")[0]
        == 0
    )
    header, kept, formula, bad, filled = read_csv("out.csv")
    assert header == ["Name", "Region", "Cost", "Description", "missing", "unsupported", "problems", "error"]
    assert kept == ["Alby", "North Province", "007", "Alby is mine.", "North Province", "", "", ""]
    assert formula[:3] == ["'=1+1", "East Province", "-5"]
    assert not [cell for cell in formula if cell.startswith("=")]
    assert (bad[:4], bad[8:]) == (["Corby", "West Province", "1", ""], ["stray"])
    assert "has no name" in bad[7]
    assert filled[3] == TableToText.from_pretrained(warm_start)({"name": "Dunby", "region": "South Province"})["text"]
    assert sorted(path.name for path in folder.iterdir()) == ["in.csv", "in.jsonl", "out.csv"]


def test_a_workbook_keeps_its_values_and_holds_no_formula(cli, warm_start, folder):
    book = openpyxl.Workbook()
    book.active.append(["name", "region", "code", "text"])
    book.active.append(["=1+1", "East Province", 7, "Mine."])
    book.active["A2"].data_type, book.active["C2"].number_format = "s", "000"
    book.save("in.xlsx")
    assert cli("generate", warm_start, "in.xlsx", "--output", "out.xlsx")[0] == 0
    header, row = openpyxl.load_workbook("out.xlsx").active.rows
    assert [cell.value for cell in header[3:6]] == ["text", "generated_text", "missing"]
    assert [cell.value for cell in row[:4]] == ["=1+1", "East Province", 7, "Mine."]
    assert "=1+1" in row[4].value
    assert "f" not in {cell.data_type for cell in row}
    # The output reads back as the input did, and a second run adds no further columns.
    assert json.loads(cli("check", "out.xlsx")[1])["text"] == row[4].value
    assert read_examples("out.xlsx") == read_examples("in.xlsx")
    assert cli("generate", warm_start, "out.xlsx", "--output", "again.xlsx")[0] == 0
    assert openpyxl.load_workbook("again.xlsx").active.max_column == len(header)
    assert (
        cli("evaluate", "in.xlsx", "--predictions", "out.xlsx")[1]
        == cli("evaluate", "in.xlsx", "--model", warm_start)[1]
    )


def test_bad_lines_and_tables_that_are_too_long_get_an_error_in_their_place(cli, folder):
    train("gpt2", folder / "model", stage="mle", max_steps=1, max_completion_length=4)
    (folder / "bad.jsonl").write_text('{"a": "b"}\n{"a":\n{}\n' + json.dumps({"a": "x y " * 600}) + '\n{"a": "b"}\n')
    results = list(map(json.loads, cli("generate", "model", "bad.jsonl")[1].splitlines()))
    assert [result["id"] for result in results] == ["0", "1", "2", "3", "4"]
    for result, error in zip(results, ["", "not valid JSON", "is empty", "too long", ""], strict=True):
        assert error in result.get("error", "")
        assert bool(error) == ("error" in result)


@pytest.fixture
def interrupted(cli, warm_start, folder, monkeypatch):
    """A job that stopped in its second window. Gives the ids that are described from then on."""
    described, describe = [], bulk.Job._describe

    def spy(self, window):
        if window[0].id == "town-2" and not described.count("stopped"):
            described[:] = ["stopped"]
            raise KeyboardInterrupt
        described.extend(entry.id for entry in window)
        return describe(self, window)

    monkeypatch.setattr(bulk.Job, "_describe", spy)
    (folder / "out.jsonl").write_text("earlier")
    assert cli("generate", warm_start, "in.jsonl", "--output", "out.jsonl")[0] == 130
    assert (folder / "out.jsonl").read_text() == "earlier"
    return described


def test_a_job_resumes_where_it_stopped(cli, warm_start, folder, interrupted):
    assert cli("generate", warm_start, "in.jsonl", "--output", "out.jsonl")[0] == 0
    assert interrupted == ["stopped", "town-2", "town-3", "town-4"]
    assert (folder / "out.jsonl").read_text() == cli("generate", warm_start, "in.jsonl")[1]


def test_a_job_does_not_resume_on_other_input_or_options(cli, warm_start, folder, interrupted):
    words = ["generate", warm_start, "in.jsonl", "--output", "out.jsonl"]
    assert "a change of the options" in cli(*words, "--num-beams", 1)[2]
    (folder / "in.jsonl").write_text((folder / "in.jsonl").read_text().replace("Province", "Shire"))
    assert "a change of the input" in cli(*words)[2]
    assert cli(*words, "--overwrite")[0] == 0
    assert "Province" not in (folder / "out.jsonl").read_text()
