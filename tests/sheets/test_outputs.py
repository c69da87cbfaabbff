"""No command replaces a person's work unasked."""

from pathlib import Path

import openpyxl
import pytest
from helpers import python
from spreadsheets import load, save

from irltt.generation import bulk


@pytest.fixture(params=["generate", "check"])
def command(request, cli, warm_start):
    words = ["generate", warm_start, "--only-missing"] if request.param == "generate" else ["check"]
    return lambda source, output, *flags: cli(*words, source, "--output", output, *flags)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(
    "change", [{"approved": "yes"}, {"description": "Mine."}, {"notes": "ask Bo"}, {"region": "X"}]
)
def test_a_sheet_that_someone_worked_in_is_refused_or_backed_up(command, name, change):
    command("in.csv", name)
    rows = load(name)
    rows[0] |= change
    worked = Path(save(name, rows)).read_bytes()
    status, _, error = command("in.csv", name)
    assert (status, f"{name}: is there already" in error, Path(name).read_bytes()) == (2, True, worked)
    assert command("in.csv", name, "--overwrite")[0] == 0
    assert Path(name.replace(".", ".backup.")).read_bytes() == worked != Path(name).read_bytes()


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_an_untouched_sheet_is_replaced_when_the_input_has_grown(command, folder, name):
    command("in.csv", name)
    save("in.csv", [*load("in.csv"), {"name": "Gilby", "region": "West Province"}])
    assert command("in.csv", name)[0] == 0
    assert (load(name)[-1]["name"], list(folder.glob("*backup*"))) == ("Gilby", [])


def test_a_review_that_irltt_carried_over_is_replaced_only_from_the_same_input(command, generate):
    rows = generate("in.csv", "1.csv", "--only-missing")
    rows[1]["approved"] = "yes"
    assert [command(save("1.csv", rows), "2.csv")[0] for _ in range(2)] == [0, 0]
    assert (command("in.csv", "2.csv")[0], load("2.csv")[1]["approved"]) == (2, "yes")


def test_a_comment_in_a_workbook_is_work_too(command):
    command("in.csv", "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.active["A2"].comment = openpyxl.comments.Comment("Ask Bo.", "Me")
    book.save("out.xlsx")
    assert command("in.csv", "out.xlsx")[0] == 2


def test_a_review_that_begins_while_the_job_runs_is_kept(generate, monkeypatch):
    rows, describe = generate("in.csv", "out.csv"), bulk.Job._describe
    rows[1]["approved"] = "yes"
    monkeypatch.setattr(bulk.Job, "_describe", lambda *job: save("out.csv", rows) and describe(*job))
    generate("in.csv", "out.csv")
    assert load("out.backup.csv") == rows


def test_other_commands_spare_a_sheet_and_keep_any_other_file_that_differs(cli, folder):
    before = Path("bare.csv").read_bytes()
    assert cli("data", "convert", "in.csv", "--output", "bare.csv")[0] == 2
    assert Path("bare.csv").read_bytes() == before
    Path("out.jsonl").write_text("edited")
    for _ in range(2):
        assert cli("data", "convert", "in.csv", "--output", "out.jsonl")[0] == 0
    cli("data", "convert", "bare.csv", "--output", "out.jsonl", "--overwrite")
    assert {path.name: path.read_text() for path in folder.glob("*backup*")} == {"out.backup.jsonl": "edited"}


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_write_that_fails_is_one_line_and_leaves_nothing(folder, name):
    save("in.csv", [{"name": f"N{number}", "text": f"N{number}."} for number in range(2000)])
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))"
    code = f"{limit}; import sys, irltt.cli; sys.exit(irltt.cli.main(sys.argv[1:]))"
    done = python("-B", "-c", code, "check", "in.csv", "--output", name, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert done.stderr.splitlines()[-1].startswith("irltt: there is no room")
    assert sorted(path.name for path in folder.iterdir()) == ["bare.csv", "in.csv"]


def test_an_output_that_another_program_holds_is_one_line(cli, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")  # as on Windows, while Excel has the file open

    monkeypatch.setattr(Path, "replace", refuse)
    status, _, error = cli("check", "in.csv", "--output", "out.xlsx")
    assert (status, "out.xlsx: cannot be written (Permission denied); close" in error) == (2, True)
