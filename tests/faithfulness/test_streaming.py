"""`irltt check` without a judge on files that it does not hold whole, in one process and in several."""

import json
import multiprocessing
from itertools import count

import pytest
from helpers import table

from irltt.cli import main
from irltt.faithfulness import streaming
from irltt.faithfulness.checks import Case
from irltt.tables.io import files

ROWS = 60


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    monkeypatch.setattr(streaming, "IN_ONE_PROCESS", 8)
    monkeypatch.setattr(streaming, "BATCH_SIZE", 4)
    monkeypatch.chdir(tmp_path)


def write_sheet(path, last_row=""):
    """Every third text has a wrong weight, and every fifth table has a second text."""
    lines = ["id,name,weight,text"]
    for row in range(ROWS):
        lines.append(f"{row},Åsa,{row + 100} g,Åsa weighs {row + 100 + (row % 3 == 0)} g.")
        lines += [f"{row},Åsa,{row + 100} g,It is from Oslo."] * (row % 5 == 0)
    path.write_text("\n".join([*lines, last_row]), encoding="utf-8")


@pytest.mark.parametrize("suffix", [None, ".jsonl", ".csv", ".html"])
def test_several_processes_write_the_same_bytes_as_one(cli, tmp_path, suffix):
    write_sheet(tmp_path / "in.csv")

    def written(processes):
        output = ["--output", f"out{suffix}"] if suffix else []
        status, out, _ = cli("check", "in.csv", "--fail", "--processes", processes, *output)
        return status, (tmp_path / output[1]).read_bytes() if suffix else out.encode()

    status, content = written(1)
    assert (status, b"Oslo" in content) == (1, True)
    assert written(3) == (status, content)
    assert multiprocessing.active_children() == []


def test_each_table_gets_the_findings_of_its_own_prediction(cli, tmp_path):
    write_sheet(tmp_path / "in.csv")
    (tmp_path / "texts.txt").write_text("".join(f"It is {row + 500}.\n" for row in range(ROWS)) + "\n\n")
    lines = cli("check", "in.csv", "--predictions", "texts.txt", "--processes", 2, "--required-columns", "weight")[
        1
    ].splitlines()
    found = [(each["id"], each["missing"], each["unsupported"]) for each in map(json.loads, lines)]
    assert found == [(str(row), ["Åsa", f"{row + 100} g"], [str(row + 500)]) for row in range(ROWS)]


def test_a_worker_of_a_pool_checks_a_long_file_by_itself(tmp_path):
    write_sheet(tmp_path / "in.csv")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(main, [["check", "in.csv", "--output", "out.jsonl"]]) == 0


@pytest.mark.parametrize(("size", "processes"), [(8, 0), (9, 2)])
def test_only_a_long_input_starts_processes(size, processes):
    results = streaming.check_stream([Case(table(name="Ada"), "Ada.")] * size, processes=2)
    assert max(len(multiprocessing.active_children()) for _ in results) in range(bool(processes), processes + 1)


@pytest.mark.parametrize("processes", [1, 2])
def test_an_endless_input_is_read_only_a_few_batches_ahead(processes):
    numbers = count()
    results = streaming.check_stream((Case(table(size=str(number)), "No.") for number in numbers), processes)
    assert [next(results).missing for _ in range(100)] == [[str(number)] for number in range(100)]
    assert next(numbers) <= 100 + 4 * 2 * processes
    results.close()
    assert multiprocessing.active_children() == []


@pytest.mark.parametrize("output", [[], ["--output", "out.jsonl"], ["--output", "out.csv"], ["--output", "out.xlsx"]])
@pytest.mark.parametrize(
    ("last_row", "flags", "message"),
    [
        ("99,,,No table.", [], "in.csv, line 74: the table is empty"),
        ("99,,,No table.", ["--predictions", "absent.txt"], "in.csv, line 74: the table is empty"),
        ("", ["--ignore-columns", "wieght"], "unknown column 'wieght'"),
        ("", ["--ignore-columns", "text"], "in.csv: has no texts to check"),
        ("", ["--predictions", "50.txt"], "50.txt: holds 50 texts for 60 tables"),
        ("", ["--predictions", "70.txt"], "70.txt: holds 70 texts for 60 tables"),
    ],
)
def test_a_late_mistake_is_one_line_and_leaves_nothing_behind(cli, tmp_path, output, last_row, flags, message):
    write_sheet(tmp_path / "in.csv", last_row)
    for size in (50, 70):
        (tmp_path / f"{size}.txt").write_text("A text.\n" * size)
    before = set(tmp_path.iterdir())
    status, out, error = cli("check", "in.csv", "--processes", 2, *flags, *output)
    assert (status, out, len(error.splitlines())) == (2, "", 1)
    assert message in error
    assert (set(tmp_path.iterdir()), multiprocessing.active_children()) == (before, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_a_file_becomes_text_once_and_in_the_encoding_that_its_last_lines_show(cli, tmp_path, monkeypatch, encoding):
    text = "name,text\n" + "Ada,Ada.\n" * 200 + "Лампа,Эта лампа сделана из дуба и стоит совсем недорого.\n" * 100
    (tmp_path / "a.csv").write_text(text, encoding=encoding)
    calls, detect = [], files.detect_encoding
    monkeypatch.setattr(files, "detect_encoding", lambda data: calls.append(len(data)) or detect(data))
    assert cli("check", "a.csv", "--predictions", "a.csv", "--processes", 1, "--output", "b.csv")[0] == 0
    assert calls == [(tmp_path / "a.csv").stat().st_size]
    assert "Эта лампа" in (tmp_path / "b.csv").read_text(encoding="utf-8")
