"""A recipe's `scoring`, its categories, and what its results say of where they came from."""

import json
import subprocess
from statistics import harmonic_mean

import pytest
from helpers import towns

from irltt import TableToText
from irltt.faithfulness.matching import mentions
from irltt.recipe.schema import load_recipe
from irltt.recipe.splits import load_splits
from irltt.sheets.predictions import read_predictions
from irltt.storage.files import json_lines

RECIPE = """
model: {model}
data: {{train: towns.jsonl, validation: 0.2, test: 0.3}}
max_steps: 1
seed: 7
metric_for_best_model: overall
stages: {{mle: {{}}, irl: {{weight_learner: shortfall}}}}
"""
SCORING = "scoring: {metrics: [parent, omissions], decoders: {short: {max_new_tokens: 3}}, compare: {irl: [mle]}}"


@pytest.fixture
def folder(tmp_path, monkeypatch, warm_start):
    monkeypatch.chdir(tmp_path)
    records = [example.to_dict() | {"category": "AB"[number % 2]} for number, example in enumerate(towns(20, 1))]
    (tmp_path / "towns.jsonl").write_text(json_lines(records))
    (tmp_path / "mine.yaml").write_text(RECIPE.format(model=warm_start))
    return tmp_path


def test_scoring_can_be_added_to_a_finished_run_and_agrees_with_the_commands(folder, cli):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "mine.yaml"], ["commit", "-m", "A recipe"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    assert cli("train", "mine.yaml")[0] == 0
    before = (folder / "runs/mine/stages/irl/model.safetensors").stat().st_mtime_ns
    (folder / "mine.yaml").write_text((folder / "mine.yaml").read_text() + SCORING)
    status, out, _ = cli("train", "mine.yaml")
    assert (status, (folder / "runs/mine/stages/irl/model.safetensors").stat().st_mtime_ns) == (0, before)
    assert "irl, short" in out

    results = json.loads((folder / "runs/mine/results.json").read_text())
    irl, test = results["stages"]["irl"], results["stages"]["irl"]["test"]
    assert (results["recipe"], irl["seed"]) == ("mine.yaml", 7)
    assert subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).startswith(irl["commit"])
    parts = [test["parent"] / 100, test["recall"], test["precision"], test["repetition"]]
    assert test["overall"] == pytest.approx(100 * harmonic_mean(parts))
    assert irl["decoders"]["short"]["test"]["omitted"] > test["omitted"]

    (folder / "test.jsonl").write_text(json_lines(e.to_dict() for e in load_splits(load_recipe("mine.yaml")).test))
    texts = {name: f"runs/mine/stages/{name}/test_predictions.jsonl" for name in ("mle", "irl")}
    checks = cli("check", "test.jsonl", "--predictions", texts["irl"])[1].splitlines()
    assert test["omitted"] == sum(len(json.loads(line)["missing"]) for line in checks)
    words = ["--predictions", texts["irl"], "--baseline", texts["mle"], "--metrics", "parent", "--json"]
    assert (
        results["intervals"]["irl"]["mle"] == json.loads(cli("evaluate", "test.jsonl", *words)[1])["against_baseline"]
    )


def test_a_stage_is_decoded_again_only_by_a_decoder_that_is_not_its_own(folder, cli, monkeypatch):
    loaded, load = [], TableToText.from_pretrained
    monkeypatch.setattr(TableToText, "from_pretrained", lambda name, **kw: loaded.append(name.name) or load(name, **kw))
    words = ["--scoring.decoders.plain", "{num_beams: 3, length_penalty: 1.0}", "--stages.irl.num_beams", "2"]
    assert cli("train", "mine.yaml", *words)[0] == 0
    assert set(loaded) == {"irl"}
    stage = folder / "runs/mine/stages/mle"
    kept = [json.loads(line) for line in (stage / "test_plain_predictions.jsonl").read_text().splitlines()]
    assert kept == load(stage)(load_splits(load_recipe("mine.yaml")).test, num_beams=3, length_penalty=1.0)


def test_an_override_of_one_stage_leaves_those_that_share_its_anchor():
    recipe = load_recipe("wikiperson/learner", {"stages.irl.reward_weights.parent": 0.5})
    weights = {stage.name: stage.settings.get("reward_weights") for stage in recipe.stages}
    assert (weights["irl"]["parent"], weights["irl_seed_1"]["parent"]) == (0.5, 0.25)


def test_categories_choose_the_tables_of_each_split(folder):
    splits = load_splits(load_recipe("mine.yaml", {"data.train_category": "A", "data.test_category": "B"}))
    assert [{e.category for e in part} for part in (splits.train, splits.validation, splits.test)] == [
        {"A"},
        {"A"},
        {"B"},
    ]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("scoring.metrics", "[meteor]", "metrics: input should be 'parent'"),
        ("scoring.compare", "{irl: [rl]}", "unknown stage 'rl'"),
        ("scoring.decoders", "{wide: {beams: 5}}", "unknown decoding setting 'beams'"),
        ("scoring.decoders", "{../x: {}}", "a decoder's name"),
        ("data.test_category", "C", "unknown category of the test data 'C'"),
        ("task", "painter", "unknown task 'painter'"),
    ],
)
def test_mistakes_show_before_any_training(folder, cli, key, value, message):
    status, _, err = cli("train", "mine.yaml", f"--{key}", value)
    assert (status, message in err, (folder / "runs").exists()) == (2, True, False), err


def test_with_e2es_aliases_the_template_system_omits_next_to_nothing(data):
    only_the_test = {"data_dir": data / "e2e", "data.train": "testset.csv", "data.validation": None, "data.test": None}
    tables = load_splits(load_recipe("e2e/pointer_best", only_the_test)).train
    texts = read_predictions(data / "e2e/system_outputs/tuda.tsv", len(tables))
    found = [bool(m.spans) for text, example in zip(texts, tables, strict=True) for m in mentions(example.table, text)]
    assert len(found) > 4000
    assert found.count(False) < 0.005 * len(found)
