"""The recipes for a sheet with few descriptions or none, with tiny models."""

import csv
import json
import shutil

import pytest
from helpers import LUKEWARM, tiny_judge, tiny_policy, towns, train

from irltt import InputError
from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.bulk import Job
from irltt.prepare.swapping import swapped_copies
from irltt.prepare.synthetic import is_wholly_right, synthetic_towns
from irltt.processes import exclusive
from irltt.sheets.sheet import read_examples
from irltt.storage.files import json_lines, read_json, write_json

WOODS = ["oak", "pine", "ash", "elm", "teak", "yew", "fir", "larch"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("_SURE_SUPPORT", "_SURE_COVERAGE"):
        monkeypatch.setattr(f"irltt.generation.contest.{name}", 0)
    tiny_judge("judge", "entailment", logit=LUKEWARM)
    return tmp_path


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_few_descriptions_fills_the_sheet_and_a_second_round_learns_only_from_what_was_approved(cli, folder):
    policy = tiny_policy("t5")
    policy.model.save_pretrained("t5")
    policy.tokenizer.save_pretrained("t5")
    lines = [f"L{n},{wood}," + f"Meet L{n} in {wood}." * (n < 6) for n, wood in enumerate(WOODS)]
    (folder / "in.csv").write_text("\n".join(["name,wood,description", *lines]))
    words = [
        "train",
        "few_descriptions",
        "--scoring.judge",
        "judge",
        "--max_steps",
        1,
        "--stages.mle.swapped_copies",
        8,
    ]
    first = [*words, "--data.train", "in.csv", "--model", "t5", "--output_dir", "first"]
    assert "first/described.csv" in cli(*first)[1]
    rows = rows_of("first/described.csv")
    assert [row["description"] for row in rows[5:7]] == ["Meet L5 in yew.", "The wood of L6 is fir."]
    assert (rows[6]["verdict"], "added a plain sentence for wood" in rows[6]["repairs"]) == ("review", True)
    assert "The wood of " in (folder / "first/report.html").read_text()

    rows[6]["approved"] = "yes"
    with open("first/described.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writerows([dict(zip(rows[0], rows[0], strict=True)), *rows])
    assert "first/described.csv" in cli(*first)[1]
    assert "first/described-2.csv" in cli(*first, "--stages.irl.seed", 1, "--overwrite")[1]
    assert cli(*words, "--data.train", "first/described.csv", "--model", "first", "--output_dir", "second")[0] == 0
    again = rows_of("second/described.csv")
    assert [(row["approved"], row["description"]) for row in again[:7]] == [
        (r["approved"], r["description"]) for r in rows[:7]
    ]
    assert [json.loads(line)["id"] for line in (folder / "second/described_texts.jsonl").open()] == ["7"]
    assert len(json.loads((folder / "second/irltt_config.json").read_text())["stages"]) == 4


def test_a_column_in_camel_case_is_two_words_in_the_recipe_and_for_its_saved_model(cli, folder):
    policy = tiny_policy("t5")
    policy.model.save_pretrained("t5")
    policy.tokenizer.save_pretrained("t5")
    (folder / "in.csv").write_text("Name,woodType,description\nAlva,oak,Alva is oak.\nBo,fir,\n")
    small = ["--scoring.judge", "judge", "--max_steps", 1, "--stages.mle.swapped_copies", 0]
    assert cli("train", "few_descriptions", "--data.train", "in.csv", "--model", "t5", *small)[0] == 0
    assert cli("generate", "runs/few_descriptions", "in.csv", "--judge", "judge", "--output", "out.csv")[0] == 0
    assert rows_of("runs/few_descriptions/described.csv")[1]["description"] == "The wood type of Bo is fir."
    assert rows_of("out.csv")[1]["generated_text"] == "The wood type of Bo is fir."
    assert [slot["slot"] for slot in read_examples("in.csv")[0].table] == ["name", "woodType"]


def test_no_descriptions_trains_on_what_passed_and_takes_no_house_style_from_it(cli, folder):
    data = [{"name": "Alva", "wood": "oak", "text": "Alva is oak."}]
    train("t5", "t5", stage="mle", data=data, max_steps=60, learning_rate=0.03, save_strategy="no")
    for name in ("irltt_config.json", "README.md"):
        (folder / "t5" / name).unlink()
    (folder / "in.jsonl").write_text(json_lines([{"name": "Alva", "wood": "oak"}] * 5 + [{"name": "Bo", "size": "Q"}]))
    words = ["train", "no_descriptions", "--data.train", "in.jsonl", "--model", "t5", "--scoring.judge", "judge"]
    words += ["--prompt_format", "{{ table }}", "--max_completion_length", 12, "--max_steps", 1]
    assert cli(*words, "--dry-run")[0] == 0
    assert cli(*words)[0] == 0
    run = folder / "runs/no_descriptions"
    passed = json.loads((run / "stages/mle/self_written/0.jsonl").read_text())["passed"]
    assert [text for _, text in passed] == ["Alva is oak."] * 5
    assert not HouseStyle.from_pretrained(run)
    texts = [json.loads(line)["text"] for line in (run / "described.jsonl").open()]
    assert texts == ["Alva is oak."] * 5 + ["The size of Bo is Q."]

    # An earlier release kept the texts in one file. They are read, and not written again.
    stage = run / "stages/mle"
    shutil.rmtree(stage / "self_written")
    write_json(stage / "self_written.json", {"tables": 6, "passed": passed})
    write_json(stage / "stage.json", read_json(stage / "stage.json") | {"result": None})
    status, _, error = cli(*words)
    assert (status, (stage / "self_written").exists()) == (0, False), error

    tiny_judge("strict", "neutral")
    status, _, error = cli(*words, "--scoring.judge", "strict", "--output_dir", "none")
    assert (status, "the judge passed none" in error) == (2, True)


def test_swapped_copies_are_true_of_their_tables():
    examples = towns(12)
    copies = swapped_copies(examples, 200, HouseStyle.learn(examples))
    assert len({copy.references[0] for copy in copies}) > 190
    assert [c for c in copies if not is_wholly_right(c.table, c.references[0])] == []
    assert min(len(copy.table) for copy in copies) < min(len(example.table) for example in examples)
    assert HouseStyle.learn([*examples, *copies]).phrases == HouseStyle.learn(examples).phrases


def test_a_copy_keeps_what_is_not_spelt_as_in_the_table_and_drops_what_is_said_of_one_row():
    rows = [{"name": "Alva", "weight": "1070 g", "shelf": "B4", "text": "Alva weighs 1.07 kg. It won a prize."}]
    for copy in swapped_copies(read_examples([*rows, {"name": "Bo", "weight": "5 g", "shelf": "C1"}]), 8, HouseStyle()):
        assert copy.references == [f"{copy.table[0]['value']} weighs 1.07 kg."]
        assert [slot["value"] for slot in copy.table[1:]] == ["1070 g", "B4"]


def test_a_copy_keeps_a_fact_that_is_put_in_other_words_and_swaps_a_number_only_for_a_number():
    text = "Alva is cheap and has 3 stars."
    rows = [{"name": "Alva", "price": "under 20", "stars": "3", "text": text}, {"stars": "many"}, {"stars": "5"}]
    copies = swapped_copies(examples := read_examples(rows), 20, HouseStyle.learn(examples))
    assert {copy.references[0] for copy in copies} == {text, text.replace("3", "5")}
    assert {copy.table[1]["value"] for copy in copies} == {"under 20"}


def test_a_town_is_wholly_right_only_with_each_fact_once_in_its_role():
    [town] = synthetic_towns(1)
    text = town.references[0]
    assert is_wholly_right(town.table, text)
    sentences = text.split(". ")
    for wrong in (
        sentences[:-1],
        [*sentences[:2], *sentences[1:]],
        [sentences[0], "The climate is brewing", *sentences[2:]],
    ):
        assert not is_wholly_right(town.table, ". ".join(wrong).rstrip(".") + ".")


def test_the_folder_is_held_while_the_rows_are_described(cli, folder, monkeypatch):
    held, describe = [], Job._describe

    def spy(job, window):
        with pytest.raises(InputError, match="in use by another run") as refusal, exclusive(folder / "run"):
            pass
        held.append(refusal)
        return describe(job, window)

    monkeypatch.setattr(Job, "_describe", spy)
    (folder / "in.csv").write_text("name,description\nAlva,Alva.\nBo,\n")
    recipe = {"model": "pointer-generator", "data": {"train": "in.csv"}, "describe": True, "stages": {"mle": {}}}
    (folder / "mine.yaml").write_text(json.dumps(recipe | {"max_steps": 1, "scoring": {"judge": "judge"}}))
    assert (cli("train", "mine.yaml", "--output_dir", "run")[0], len(held)) == (0, 1)
