"""The judge in the commands, in training and in recipes, with tiny models."""

import csv
import json

import openpyxl
import pytest
from helpers import logged, python, tiny_judge, towns, train
from spreadsheets import save, without

from irltt import Judge, TableToText
from irltt.faithfulness.judging.style import HouseStyle
from irltt.rewards.specs import resolve_rewards
from irltt.sheets.sheet import read_examples
from irltt.storage.files import json_lines, read_json

SHEET = """name,material,coverage,description
Alva,oak,full,Alva is oak with full coverage.
Brio,pine,half,=Brio is pine pine from Sweden.
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(SHEET)
    (tmp_path / "towns.jsonl").write_text(json_lines(example.to_dict() for example in towns(12)))
    for label in ("entailment", "neutral"):
        tiny_judge(label, label)
    return tmp_path


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_check_writes_the_sheet_back_with_its_findings(cli, folder):
    assert cli("check", "in.csv", "--output", "out.csv")[:2] == (0, "")
    sound, faulty = rows_of("out.csv")
    assert list(sound.values())[:-1] == ["Alva", "oak", "full", "Alva is oak with full coverage.", "", "", "", ""]
    assert faulty["description"].startswith("=Brio")
    found = [faulty[key] for key in ("missing", "unsupported", "problems")]
    assert found == ["coverage: half", '"Sweden"', 'stutter: "pine pine"']


def test_a_judged_sheet_keeps_the_users_column_and_can_be_checked_again(cli, folder, caplog):
    assert cli("check", "in.csv", "--judge", "entailment", "--output", "out.csv", "--fail")[0] == 1
    assert "Of 2 texts, 1 are ready and 1 need review" in caplog.text
    first = rows_of("out.csv")
    assert [(row["coverage"], row["irltt_verdict"]) for row in first] == [("full", "ready"), ("half", "review")]
    assert read_examples("out.csv")[0] == read_examples("in.csv")[0]
    cli("check", "out.csv", "--judge", "neutral", "--output", "again.csv")
    assert rows_of("again.csv")[0].keys() == first[0].keys()
    assert rows_of("again.csv")[0]["irltt_doubtful"] == "Alva is oak with full coverage."
    cli("check", "out.csv", "--output", "plain.csv")
    assert [row["irltt_verdict"] for row in rows_of("plain.csv")] == ["", ""]  # no verdict outlives its check


@pytest.mark.parametrize("deleted", ["doubtful", "problems", "support"])
@pytest.mark.parametrize("stamps", [[], ["irltt_row"]])
def test_a_sheet_is_still_known_after_an_added_column_is_deleted(cli, folder, deleted, stamps):
    (folder / "in.csv").write_text("name,text\nAlva,Alva is here.\n")
    cli("check", "in.csv", "--judge", "entailment", "--output", "out.csv")
    [row] = rows_of("out.csv")
    save("edited.csv", without([row], deleted, *stamps))
    cli("check", "edited.csv", "--judge", "neutral", "--output", "again.csv")
    [again] = rows_of("again.csv")
    assert (again.keys(), again["verdict"], again["missing"]) == (row.keys(), "review", "")


def test_a_text_stays_cut_off_until_the_user_ends_it(cli, folder):
    header = "name,generated_text,missing,unsupported,problems,error"
    (folder / "in.csv").write_text(
        f"{header}\nAlva,Alva is,,,cut_off,\nBrio,Brio is here.,,,cut_off,\nCo,,,,,too long\n"
    )
    cli("check", "in.csv", "--output", "out.csv")
    found = [(row["problems"], row["error"]) for row in rows_of("out.csv")]
    assert found == [("cut_off", ""), ("", ""), ("", "too long")]


def test_a_kept_table_has_the_findings_of_all_its_texts(cli, warm_start, folder):
    (folder / "in.csv").write_text("id,name,text\n1,Alva,Alva is here.\n1,Alva,Alva is from Oslo.\n")
    result = json.loads(cli("generate", warm_start, "in.csv", "--only-missing", "--judge", "entailment")[1])
    assert (result["unsupported"], result["verdict"]) == (["Oslo"], "kept")


def test_scores_are_numbers_in_a_workbook_even_if_they_are_zero(cli, folder):
    (folder / "in.csv").write_text("name,text\nAlva,Alva.\nBrio,\n")
    (folder / "texts.txt").write_text("Alva.\n\n")
    cli("check", "in.csv", "--predictions", "texts.txt", "--judge", "entailment", "--output", "out.xlsx")
    header, _, empty = openpyxl.load_workbook("out.xlsx").active.values
    assert dict(zip(header, empty, strict=True))["support"] == 0


def test_each_of_a_tables_texts_gets_its_own_findings(cli, folder):
    (folder / "in.csv").write_text("id,name,text\n1,Alva,Alva is here.\n1,Alva,It is here.\n")
    cli("check", "in.csv", "--output", "out.csv")
    assert [row["missing"] for row in rows_of("out.csv")] == ["", "name: Alva"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output", "in.csv"], "is the input"),
        (["--judge", "neutral", "--house-style", "out.csv", "--output", "out.csv"], "is the input"),
        (["--house-style", "in.csv"], "add --judge"),
        (["--judge-dtype", "int8"], "--judge-dtype is for the judge; add --judge"),
        (["--judge", "./nowhere"], "./nowhere: no such folder"),
        (["--judge", "neutral", "--house-style", "absent.csv"], "house style: absent.csv"),
    ],
)
def test_mistakes_in_the_flags(cli, folder, flags, message):
    status, _, error = cli("check", "in.csv", *flags)
    assert (status, message in error, (folder / "in.csv").read_text()) == (2, True, SHEET)


@pytest.mark.parametrize("output", ["out.csv", "out.html"])
def test_check_without_a_judge_imports_no_torch(folder, output):
    code = "import sys, irltt.cli; irltt.cli.main(sys.argv[1:]); print('torch' in sys.modules)"
    assert python("-c", code, "check", "in.csv", "--output", output, cwd=folder).stdout == "False\n"


def test_a_model_remembers_its_house_style_through_a_stage_without_descriptions(warm_start, folder):
    bare = [{"table": example.table} for example in towns(4)]
    train(warm_start, folder / "rl", stage="rl", data=bare, max_steps=1, save_strategy="no")
    judge = TableToText.from_pretrained("rl", judge="neutral").judge
    assert judge.house_style.phrases == HouseStyle.learn(towns(96)).phrases
    [new] = towns(1, seed=5)
    assert judge(new.table, new.references[0])["doubtful"] == []
    assert len(Judge.from_pretrained("neutral")(new.table, new.references[0])["doubtful"]) == 3


def test_generate_judges_new_and_kept_texts(cli, warm_start, folder):
    records = [example.to_dict() for example in towns(2, seed=3)]
    (folder / "two.jsonl").write_text(json_lines([records[0], records[1] | {"references": []}]))
    out = cli("generate", warm_start, "two.jsonl", "--only-missing", "--judge", "neutral", "--house-style", "none")[1]
    results = list(map(json.loads, out.splitlines()))
    assert [(each["verdict"], "kept" in each) for each in results] == [("kept", True), ("review", False)]
    assert [" ".join(each["doubtful"]) for each in results] == [each["text"] for each in results]


def test_generate_names_columns_in_a_sheet_if_it_is_asked_to(cli, warm_start, folder):
    for flags, missing in [([], "half"), (["--explain"], "coverage: half")]:
        cli(
            "generate",
            warm_start,
            "in.csv",
            "--only-missing",
            "--output",
            "out.csv",
            "--required-columns",
            "coverage",
            *flags,
        )
        assert rows_of("out.csv")[1]["missing"] == missing


def test_the_rewards_share_a_model_train_and_rerank(warm_start, folder):
    options = {"model": tiny_judge(folder / "tiny")}
    specs = {"support": options, "coverage": options}
    rewards = resolve_rewards(specs)
    assert rewards["support"].judge.entailment is rewards["coverage"].judge.entailment
    trainer = train(warm_start, folder / "irl", rewards=rewards, data=towns(4), max_steps=1, logging_steps=1)
    assert rewards["support"].judge.house_style
    assert 0 < logged(trainer, "rewards/coverage/mean")[0] < 1
    assert read_json(folder / "irl/reward_weights.json", newest=2)["options"] == specs
    assert TableToText.from_pretrained("irl")(towns(1)[0].table, candidates=2)["text"]


def test_evaluate_and_a_recipe_report_the_judges_scores(cli, warm_start, folder):
    recipe = {"model": str(warm_start), "data": {"train": "towns.jsonl", "validation": 0.25}, "output_dir": "run"}
    recipe |= {"max_steps": 1, "stages": {"mle": {}}, "scoring": {"metrics": ["support"], "judge": "neutral"}}
    (folder / "mine.yaml").write_text(json.dumps(recipe))
    assert cli("train", "mine.yaml")[0] == 0
    scores = read_json(folder / "run/results.json")["stages"]["mle"]["validation"]
    saved = list(map(json.loads, (folder / "run/stages/mle/validation_predictions.jsonl").read_text().splitlines()))
    assert scores["coverage"] == pytest.approx(sum(record["coverage"] for record in saved) / 3)
    assert "need review" in (folder / "run/report.html").read_text()
    (folder / "texts.txt").write_text("Alva is oak with full coverage.\nBrio is from Sweden.\n")
    out = cli("evaluate", "in.csv", "--predictions", "texts.txt", "--judge", "entailment", "--json")[1]
    assert json.loads(out)["ready"] == 0.5
