import csv
import json

import openpyxl
import pytest
import torch
from helpers import tiny_judge, towns, train

from irltt import TableToText
from irltt.generation import bulk
from irltt.pretrained.model_files import weight_sums
from irltt.sheets.sheet import Sheet, read_examples
from irltt.storage.files import json_lines
from irltt.tables.io.roles import read_roles

ADDED = ["missing", "unsupported", "problems", "error", "approved", "draft", "irltt_row"]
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
    assert header == ["Name", "Region", "Cost", "Description", *ADDED]
    assert kept[:-1] == ["Alby", "North Province", "007", "Alby is mine.", "North Province", *[""] * 5]
    assert formula[:3] == ["=1+1", "East Province", "-5"]
    assert not [cell for cell in formula[3:] if cell.startswith("=")]
    assert (bad[:4], bad[11:]) == (["Corby", "West Province", "1", ""], ["stray"])
    assert "has no name" in bad[7]
    assert filled[3] == TableToText.from_pretrained(warm_start)({"name": "Dunby", "region": "South Province"})["text"]
    assert sorted(path.name for path in folder.iterdir()) == ["in.csv", "in.jsonl", "out.csv"]


def test_a_workbook_keeps_its_values_and_holds_no_formula(cli, warm_start, folder):
    book = openpyxl.Workbook()
    book.active.append(["name", "region", "code", "text"])
    book.active.append(["=1+1", "East Province", 7, "Mine."])
    book.active["A2"].data_type, book.active["C2"].number_format = "s", "000"
    book.save("in.xlsx")
    assert (
        cli("generate", warm_start, "in.xlsx", "--output", "out.xlsx", *(told := ["--required-columns", "code"]))[0]
        == 0
    )
    header, row = openpyxl.load_workbook("out.xlsx").active.rows
    assert [cell.value for cell in header[3:6]] == ["text", "generated_text", "missing"]
    assert [cell.value for cell in row[:4]] == ["=1+1", "East Province", 7, "Mine."]
    assert "=1+1" in row[4].value
    assert "f" not in {cell.data_type for cell in row}
    # The output reads back as the input did, and a second run adds no further columns.
    assert json.loads(cli("check", "out.xlsx")[1])["text"] == row[4].value
    assert read_examples("out.xlsx") == read_examples("in.xlsx", read_roles(required_columns="code"))
    assert cli("generate", warm_start, "out.xlsx", "--output", "again.xlsx")[0] == 0
    assert openpyxl.load_workbook("again.xlsx").active.max_column == len(header)
    assert (
        cli("evaluate", "in.xlsx", "--predictions", "out.xlsx", *told)[1]
        == cli("evaluate", "in.xlsx", "--model", warm_start, *told)[1]
    )


def test_bad_lines_and_tables_that_are_too_long_get_an_error_in_their_place(cli, folder):
    train("gpt2", folder / "model", stage="mle", max_steps=1, max_completion_length=4)
    (folder / "bad.jsonl").write_text(
        '{"name": "b"}\n{"a":\n{}\n' + json.dumps({"name": "x y " * 600}) + '\n{"name": "b"}\n'
    )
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


@pytest.mark.parametrize("damage", [b"", b'{"id": "town-0", "te', b"\0" * 9, b"[]\n[]\n", b'{"id": 1}\n{"id": 2}\n'])
def test_a_damaged_window_is_described_again(cli, warm_start, folder, interrupted, damage):
    (folder / ".out.jsonl.work/0.jsonl").write_bytes(damage)
    assert cli("generate", warm_start, "in.jsonl", "--output", "out.jsonl")[0] == 0
    assert interrupted == ["stopped", *(f"town-{number}" for number in range(5))]
    assert (folder / "out.jsonl").read_text() == cli("generate", warm_start, "in.jsonl")[1]


@pytest.mark.parametrize("damage", [None, "", "[]", '{"format_version": 1, "other": 1}'])
def test_a_damaged_record_of_a_job_is_named_and_overwrite_clears_it(cli, warm_start, folder, interrupted, damage):
    (record := folder / ".out.jsonl.work/job.json").unlink()
    if damage is not None:
        record.write_text(damage)
    words = ["generate", warm_start, "in.jsonl", "--output", "out.jsonl"]
    status, _, message = cli(*words)
    assert (status, ".out.jsonl.work" in message, "add --overwrite" in message) == (2, True, True)
    assert cli(*words, "--overwrite")[0] == 0
    assert (folder / "out.jsonl").read_text() == cli(*words[:3])[1]


def test_the_input_is_read_once(cli, warm_start, folder, monkeypatch):
    survey = bulk.Job._survey
    monkeypatch.setattr(bulk.Job, "_survey", lambda job: (folder / "in.csv").unlink() or survey(job))
    assert cli("generate", warm_start, "in.csv", "--output", "out.csv")[0] == 0
    assert [row[0] for row in read_csv("out.csv")] == ["Name", "Alby", "=1+1", "Corby", "Dunby"]


def test_a_model_is_identified_without_float64_on_its_own_device(warm_start):
    class OnApplesGpu(torch.Tensor):
        def double(self):
            raise TypeError("MPS has no float64")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    model = TableToText.from_pretrained(warm_start).model
    expected, weights = weight_sums(model), list(model.parameters())
    model.parameters = lambda: [weight.detach().as_subclass(OnApplesGpu) for weight in weights]
    assert weight_sums(model) == expected


@pytest.mark.parametrize("own", ["missing;unsupported;problems", "error;text", "generated_text;description"])
def test_the_users_own_columns_are_kept_and_none_is_doubled(cli, warm_start, folder, own):
    header, row = ["name", *own.split(";")], ["Alby", *["mine"] * len(own.split(";"))]
    (folder / "texts.txt").write_text("A draft.\n")
    (folder / "own.csv").write_text(f"{';'.join(header)}\n{';'.join(row)}\n")
    assert cli("check", "own.csv", "--predictions", "texts.txt", "--output", "out.csv")[0] == 0
    names, cells = read_csv("out.csv")
    text = "text" if "missing" in own else "irltt_generated_text"
    assert names == [*header, text, "irltt_missing", "irltt_unsupported", "irltt_problems", "irltt_error", *ADDED[4:]]
    assert cells[: len(row)] == row
    assert read_examples("out.csv")[0].table == read_examples("own.csv")[0].table
    assert json.loads(cli("check", "out.csv")[1])["text"] == cells[len(row)]
    assert cli("generate", warm_start, "out.csv", "--only-missing", "--output", "again.csv")[0] == 0
    assert read_csv("again.csv")[0] == names


def test_a_shop_export_is_filled_in_each_products_first_row(cli, warm_start, folder):
    rows = [
        ["Handle", "Title", "Body (HTML)", "Option1 Name", "Option1 Value"],
        ["a", "Alby", "<p>Alby is <b>red</b>.</p>", "Colour", "red"],
        ["b", "B&Q", "<img src=b.jpg>", "Colour", "red"],
        ["b", "", "", "", "blue"],
    ]
    (folder / "shop.csv").write_text("\n".join(map(";".join, rows)))
    assert (
        cli("generate", warm_start, "shop.csv", "--only-missing", "--required-columns", "Title", "--output", "out.csv")[
            0
        ]
        == 0
    )
    _, kept, first, variant = read_csv("out.csv")
    text = TableToText.from_pretrained(warm_start)(read_examples("out.csv"))[1]["text"]
    assert "B&Q" in text
    assert (kept[:-1], variant) == (rows[1] + [""] * 6, rows[3] + [""] * 7)
    assert first[2] == "<img src=b.jpg>" + text.replace("&", "&amp;")
    assert list(Sheet("out.csv"))[1].texts == [text]


def test_skipped_rows_are_written_back(cli, warm_start, folder):
    assert cli("generate", warm_start, "in.csv", "--skip-rows", 1, "--output", "out.csv")[0] == 0
    assert read_csv("out.csv")[1] == ["Alby", "North Province", "007", "Alby is mine.", *[""] * 8]


def test_a_judged_job_saves_each_row_as_it_is_done(cli, warm_start, folder, monkeypatch):
    written, results = [], TableToText.results

    def spy(self, examples, **settings):
        for number, result in results(self, examples, **settings):
            written.append(examples[number].id)
            yield number, result
            if len(written) == 1:
                raise KeyboardInterrupt

    monkeypatch.setattr(TableToText, "results", spy)
    words = ["generate", warm_start, "in.jsonl", "--output", "out.jsonl", "--judge", tiny_judge("judge"), "--budget", 0]
    assert [cli(*words)[0], cli(*words)[0]] == [130, 0]
    assert sorted(written) == [f"town-{number}" for number in range(5)]
