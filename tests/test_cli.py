import json

import pytest
from helpers import ROOT, python, towns

from irltt import TableToText
from irltt.reports.terminal import print_grid
from irltt.storage.files import json_lines


@pytest.fixture
def tables(tmp_path):
    path = tmp_path / "towns.jsonl"
    path.write_text(json_lines(example.to_dict() for example in towns(5, seed=3)))
    return path


def test_evaluate_gives_the_oracles_means(cli, data):
    oracle = data / "oracles/wikiperson_test_half.jsonl"
    scores = json.loads(cli("evaluate", data / "wikiperson/test_half_P.pkl", "--predictions", oracle, "--json")[1])
    assert [scores[name] for name in ("bleu", "rouge_l", "f1")] == pytest.approx([19.98, 41.74, 27.02], abs=0.01)


def test_the_experts_recall_is_1(cli, data):
    assert json.loads(cli("data", "stats", data / "wikiperson/test_half_P.pkl", "--json")[1])["recall"] == 1


def test_an_empty_line_is_an_empty_text(cli, tables, tmp_path):
    texts = [example.references[0] for example in towns(5, seed=3)]
    (tmp_path / "texts.txt").write_text("\r\n".join(["", *texts[1:], "", ""]))
    scores = json.loads(cli("evaluate", tables, "--predictions", tmp_path / "texts.txt", "--json")[1])
    assert scores == pytest.approx(
        {"bleu": 80, "rouge_l": 80, "f1": 80, "recall": 0.8, "precision": 0.8, "repetition": 0.8}
    )


def test_generate_keeps_the_order_and_agrees_with_evaluate_and_python(cli, warm_start, tables, tmp_path):
    assert cli("generate", warm_start, tables, "--output", tmp_path / "out.jsonl", "--batch-size", 2)[:2] == (0, "")
    generator = TableToText.from_pretrained(warm_start)
    expected = [{"id": example.id, **generator(example.table)} for example in towns(5, seed=3)]
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == expected
    assert (
        cli("evaluate", tables, "--model", warm_start)[1]
        == cli("evaluate", tables, "--predictions", tmp_path / "out.jsonl")[1]
    )


def test_table_to_text_copies_a_new_name_and_reports_what_it_left_out(warm_start):
    generator = TableToText.from_pretrained(warm_start)
    result = generator(
        {"name": "Ørjanby", "region": "Far Province", "founded": 1815}, max_new_tokens=1, min_new_tokens=1
    )
    assert {"Far Province", "1815"} <= set(result["missing"])
    assert "Ørjanby" in generator([{"Name": "Ørjanby", "region": "Far Province"}])[0]["text"]
    assert generator([]) == []


def test_convert_is_its_own_fixed_point(cli, tables):
    assert cli("data", "convert", tables)[1] == tables.read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data", "stats", "nowhere.csv"], "nowhere.csv: No such file"),
        (["data", "convert", "towns.jsonl", "--output", "towns.jsonl"], "is the input"),
        (["data", "convert", "towns.jsonl", "--output", "."], "is a folder"),
        (["evaluate", "towns.jsonl", "--predictions", "short.txt"], "short.txt: holds 1 texts for 5 tables"),
        (
            ["evaluate", "towns.jsonl", "--predictions", "towns.jsonl"],
            'line 1: expected a record with the string "text"',
        ),
        (["generate", "./nowhere", "towns.jsonl"], "./nowhere: no such folder"),
        (["generate", ".", "towns.jsonl"], "cannot be loaded"),
        (
            ["train", "slowstart"],
            "slowstart: no such recipe; give a YAML file, or one of compare, e2e/house_style, e2e/pointer_best",
        ),
    ],
)
def test_a_mistake_is_one_line_and_status_2(cli, tables, monkeypatch, words, message):
    monkeypatch.chdir(tables.parent)
    (tables.parent / "short.txt").write_text("One.\n")
    status, out, err = cli(*words)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_help_and_data_commands_do_not_import_torch(tables):
    for words in (
        ["--help"],
        ["train", "--help"],
        ["data", "prepare", tables, "--no-filter", "--output", tables.parent],
        ["data", "stats", tables],
        ["check", tables],
    ):
        imports = python("-X", "importtime", "-m", "irltt", *words).stderr
        assert "irltt.cli" in imports
        assert "torch" not in imports


def test_the_script_is_the_train_command():
    assert "irltt train RECIPE" in python(ROOT / "recipes/train.py", "--help").stdout


def test_check_lists_findings_and_can_fail(cli, tmp_path):
    (tmp_path / "a.csv").write_text("name,born,text\nAda,1815-12-10,Ada was born on 10 December 1815.\n")
    assert cli("check", tmp_path / "a.csv", "--fail")[0] == 0
    (tmp_path / "a.txt").write_text("Ada was born in London in 1816.\n")
    status, out, _ = cli("check", tmp_path / "a.csv", "--predictions", tmp_path / "a.txt")
    assert (status, json.loads(out)["missing"], json.loads(out)["unsupported"]) == (
        0,
        ["1815-12-10"],
        ["London", "1816"],
    )
    assert cli("check", tmp_path / "a.csv", "--predictions", tmp_path / "a.txt", "--fail")[0] == 1


def test_a_grid_aligns_its_figures_and_keeps_names_as_text(capsys):
    print_grid("category", {"007": {"bleu": 5.0, "recall": 1.0}, "[b]1.10": {"bleu": 41.257, "recall": 0.5}})
    assert capsys.readouterr().out == "\ncategory   bleu  recall\n007        5.00   1.000\n[b]1.10   41.26   0.500\n"
