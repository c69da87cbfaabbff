import gc
import json
import runpy
import weakref

import pytest
import torch
from helpers import ROOT, flat, towns

from irltt import TableToText
from irltt.errors import InputError
from irltt.policies.base import Policy
from irltt.prepare.filling import filled_tables
from irltt.recipe.deriving import training_data
from irltt.recipe.document import parse_overrides
from irltt.recipe.dry_run import project
from irltt.recipe.run import make_trainer, run_recipe
from irltt.recipe.schema import generator_recipe, load_document, load_recipe
from irltt.recipe.splits import load_splits
from irltt.recipe.structured import energy_recipe
from irltt.recipe.tuning import tuning_recipe
from irltt.storage.files import json_lines
from irltt.structured.config import OBJECTIVES
from irltt.tables.example import Example

SHIPPED = [
    path
    for path in sorted((ROOT / "recipes").rglob("*.yaml"))
    if path.parent.name != "accelerate" and path.stem not in ("aliases", "rules")
]
RECIPE = """
model: pointer-generator
model_init_kwargs: {hidden_size: 16}
data: {train: towns.jsonl, validation: 0.2, test: 0.2}
reward_funcs: [recall, "mine.py:brevity"]
max_steps: 2
max_completion_length: 12
stages:
  mle:
  fixed: {stage: rl, learning_rate: 1e-2}
  irl: {from: mle, learning_rate: 0, eval_strategy: no}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "towns.jsonl").write_text(json_lines(example.to_dict() for example in towns(20)))
    (tmp_path / "mine.py").write_text("def brevity(completions):\n    return [-len(t) / 99 for t in completions]\n")
    (tmp_path / "mine.yaml").write_text(RECIPE)
    return tmp_path


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_shipped_recipe_parses(path):
    takes_any_data = path.stem.endswith(("your_data", "compare", "house_style", "_descriptions"))
    task, _, document = load_document(str(path), {"data.train": "mine.csv"} if takes_any_data else {})
    if task == "extractor":
        assert tuning_recipe(path, document).settings["num_train_epochs"] == 1
    elif task != "generator":
        recipe = energy_recipe(task, path, document).base
        assert all(recipe.config(stage).objective in OBJECTIVES for stage in recipe.stages)
    else:
        recipe = generator_recipe(path, document)
        assert [recipe.config(stage).stage for stage in recipe.stages][0] == (
            "irl" if path.stem == "house_style" else "mle"
        )


def test_a_dry_run_projects_every_stage_and_writes_nothing(folder, cli, monkeypatch):
    lengths, real = [], Policy.loss
    monkeypatch.setattr(Policy, "loss", lambda *given: lengths.append([len(t.ids) for t in given[2]]) or real(*given))
    words = ["train", "mine.yaml", "--output_dir", "run", "--max_completion_length", 99, "--stages.irl.max_steps", 700]
    status, out, _ = cli(*words, "--dry-run", "--push_to_hub")
    assert status == 0
    assert [line.split()[:2] for line in out.splitlines()[1:4]] == [["mle", "2"], ["fixed", "2"], ["irl", "700"]]
    assert [line.split(":")[0] for line in out.splitlines()[5:]] == ["Time", "Memory", "Disk"]
    assert sum(own[:32] == [99] * 32 for own in lengths) == 2  # a whole batch of samples at the limit, in two stages
    assert not (folder / "run").exists()


def test_a_dry_run_foresees_the_size_of_what_is_saved(folder, cli):
    settings = {"model_init_kwargs.hidden_size": 64, "save_steps": 1, "save_total_limit": 5}
    recipe = load_recipe("mine.yaml", settings)
    splits = load_splits(recipe)
    projected = project(recipe, splits)["mle"]
    run_recipe(recipe, splits)
    files = [path for path in recipe.folder("mle").rglob("*") if path.name in ("model.safetensors", "optimizer.pt")]
    total = sum(path.stat().st_size for path in files)
    assert projected.model_bytes + projected.checkpoint_bytes == pytest.approx(total, rel=0.05)


def test_a_time_limit_still_takes_every_stage_to_a_saved_model(folder, cli):
    status, out, _ = cli("train", "mine.yaml", "--max_steps", 10**6, "--max_minutes", 1e-6)
    assert status == 0
    stages = json.loads((folder / "runs/mine/results.json").read_text())["stages"]
    assert [(stage["steps"], stage["out_of_time"]) for stage in stages.values()] == [(1, True)] * 3
    assert "The time limit ended irl after 1 step(s)." in out
    assert TableToText.from_pretrained("runs/mine").reward_weights == stages["irl"]["reward_weights"]
    assert "'mle' was ended by another time limit" in cli("train", "mine.yaml", "--max_steps", 10**6)[2]
    assert "max_minutes must be above 0" in cli("train", "mine.yaml", "--max_minutes", 0)[2]


def test_stages_branch_and_keep_their_models_and_predictions(folder, cli):
    status, out, _ = cli("train", "mine.yaml", "--output_dir", "run")
    assert status == 0
    results = json.loads((folder / "run/results.json").read_text())
    assert (results["format_version"], list(results["stages"])) == (1, ["mle", "fixed", "irl"])
    assert results["stages"]["fixed"]["reward_weights"] == {"recall": 0.5, "brevity": 0.5}
    assert f"{results['stages']['irl']['test']['recall']:.3f}" in out
    root, mle, fixed = (
        flat(TableToText.from_pretrained(folder / "run" / name).model.parameters())
        for name in (".", "stages/mle", "stages/fixed")
    )
    assert torch.equal(root, mle)
    assert not torch.equal(fixed, mle)
    assert len((folder / "run/stages/fixed/test_predictions.jsonl").read_text().splitlines()) == 4
    assert json.loads((folder / "run/reward_weights.json").read_text())["weights"].keys() == {"recall", "brevity"}


def test_overrides_reach_every_stage_or_one(folder):
    words = ["--learning-rate", "3e-4", "--stages.irl.seed=7", "--bleu_multiplier", "--model_init_kwargs.dropout", "0"]
    stages = load_recipe("mine.yaml", parse_overrides(words)).stages
    assert [stage.settings["learning_rate"] for stage in stages] == [3e-4] * 3
    assert [stage.settings.get("seed") for stage in stages] == [None, None, 7]
    assert stages[0].settings["model_init_kwargs"] == {"hidden_size": 16, "dropout": 0}
    assert stages[2].settings["bleu_multiplier"] is True


def test_the_wikiperson_recipe_takes_the_papers_three_files_where_they_are(data, tmp_path):
    def sizes(data_dir):
        splits = load_splits(load_recipe("wikiperson/pointer_irl", {"data_dir": data_dir}))
        return len(splits.train), len(splits.validation), len(splits.test)

    assert sizes(data / "wikiperson") == (415, 46, 231)
    for name, source in {"train": "valid", "valid": "test_half", "test": "test_half"}.items():
        (tmp_path / f"{name}_P.pkl").symlink_to((data / f"wikiperson/{source}_P.pkl").resolve())
    assert sizes(tmp_path) == (461, 231, 231)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--lerning_rate", "1"], "unknown recipe key 'lerning_rate'; did you mean 'learning_rate'"),
        (["--stages.irl.epochs", "1"], "stage 'irl': unknown recipe key 'epochs'"),
        (["--stages.ppo.seed", "1"], "there is no stage 'ppo'"),
        (["--stages.irl.from", "later"], "unknown earlier stage 'later'"),
        (["--stages.irl.reward_funcs", "[recal]"], "stage 'irl': unknown reward 'recal'"),
        (["--stages.irl.reward_weights", "{recall: 1}"], "no weight for brevity"),
        (["--stages.irl.num_generations", "many"], "num_generations: input should be a valid integer"),
        (["--data.trian", "x"], "data: unknown recipe key 'trian'"),
        (["--data.text_column", "blurb"], "unknown text column 'blurb'"),
        (["--data.validation", "1.5"], "a share between 0 and 1"),
        (["--data.max_train", "0"], "data: max_train: input should be greater than 0, got 0"),
        (["--data_dir", "nowhere"], "nowhere/towns.jsonl: no such file; set --data_dir"),
        (["--model", "./nowhere"], "./nowhere: no such folder"),
        (["--seed", "[1"], "--seed, line 1: not valid YAML"),
        (["--seed", "1", "2"], "unexpected '2'"),
    ],
)
def test_a_mistake_is_one_line_before_any_training(folder, cli, words, message):
    status, out, err = cli("train", "mine.yaml", *words)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert not list(folder.rglob("*.safetensors"))


def test_a_key_given_twice_is_refused(folder, cli):
    (folder / "mine.yaml").write_text(RECIPE + "  mle: {}\n")
    assert cli("train", "mine.yaml")[2].startswith(
        'irltt: mine.yaml, line 12: not valid YAML: found duplicate key "mle"'
    )


@pytest.mark.parametrize("key", ["prompt_format", "prompt-format.template", "stages.mle.prompt_format.end_token"])
@pytest.mark.parametrize("text", ["{{ table }} In short:", "[END]", "#", "0"])
def test_a_prompt_format_on_the_command_line_stays_text(key, text):
    assert parse_overrides([f"--{key}", text]) == {key: text}


def test_a_dry_run_takes_undescribed_tables_and_plain_texts(folder, cli):
    words = ["--data.max_described", 2, "--data.test", "null", "--data.validation", 0.1, "--stages.mle.plain_texts", 4]
    status, out, _ = cli("train", "mine.yaml", *words, "--dry-run")
    assert (status, out.splitlines()[3].split()[:2]) == (0, ["irl", "2"])


def test_the_seed_draws_the_few_descriptions_and_one_reference_of_each(folder):
    rows = [{"name": f"Lamp {n}", "references": [f"Lamp {n} is {word}." for word in "abc"]} for n in range(20)]
    (folder / "lamps.jsonl").write_text(json_lines(rows))
    data = {"train": "lamps.jsonl", "max_described": 6, "max_references": 1, "split_seed": "seed"}

    def drawn(seed, **changes):
        splits = load_splits(load_recipe("mine.yaml", {"data": data | changes, "seed": seed}))
        assert sorted(len(each.references) for each in splits.train) == [0] * 14 + [1] * 6
        return [text for each in splits.train for text in each.references]

    assert drawn(1) == drawn(7, split_seed=1) != drawn(2)
    assert len({text[-2] for text in drawn(1)}) > 1


def test_plain_texts_state_the_facts_of_undescribed_tables_only(folder):
    rows = [{"name": "Alva", "wood": "oak", "text": "Alva is oak."}, {"name": "Brio", "wood": "pine"}]
    (folder / "lamps.jsonl").write_text(json_lines(rows))
    recipe = load_recipe("mine.yaml", {"data": {"train": "lamps.jsonl"}, "stages.mle.plain_texts": 5})
    examples = training_data(recipe, recipe.stages[0], recipe.config(recipe.stages[0]), load_splits(recipe))
    assert [each.references for each in examples] == [["Alva is oak."], [], ["The wood of Brio is pine."]]


def test_filled_tables_keep_their_own_values_and_the_order_of_the_columns(folder):
    rows = [{"name": "Brio", "size": "S", "text": "Brio is small."}, {"name": "Cato", "colour": "red"}]
    rows.append({"name": "Alva", "wood": "oak", "colour": "blue", "size": "L"})
    (folder / "lamps.jsonl").write_text(json_lines(rows))
    recipe = load_recipe("mine.yaml", {"data": {"train": "lamps.jsonl"}, "stages.irl.filled_tables": 200})
    filled = training_data(recipe, recipe.stages[-1], recipe.config(recipe.stages[-1]), load_splits(recipe))[3:]
    assert len(filled) == 200
    assert not any(each.references for each in filled)
    assert all([slot["row"] for slot in each.table] == list(range(1, len(each.table) + 1)) for each in filled)
    found = {" ".join(slot["value"] for slot in each.table) for each in filled}
    of_brio = {"Brio oak S", "Brio red S", "Brio blue S", "Brio oak red S", "Brio oak blue S"}
    of_cato = {"Cato oak red", "Cato red S", "Cato red L", "Cato oak red S", "Cato oak red L"}
    assert found == {"Alva oak blue L"} | of_brio | of_cato


def test_a_stages_model_is_freed_before_the_next_is_loaded(folder, monkeypatch):
    models, alive = weakref.WeakSet(), []

    def noting(*arguments, **options):
        alive.append(len(models))
        models.add((trainer := make_trainer(*arguments, **options)).model)
        return trainer

    monkeypatch.setattr("irltt.recipe.run.make_trainer", noting)
    recipe = load_recipe("mine.yaml")
    gc.disable()
    try:
        run_recipe(recipe, load_splits(recipe))
    finally:
        gc.enable()
    assert alive == [0, 0, 0]


def test_triples_are_not_filled():
    triple = {"slot": "capital", "value": "Madrid", "row": 1, "subject": "Spain"}
    with pytest.raises(InputError, match="filled_tables needs rows with columns"):
        filled_tables([Example("1", [triple])], 1)


def test_the_few_shot_rivals_share_the_warm_start_and_are_compared_with_irl():
    script = runpy.run_path(str(ROOT / "recipes/few_shot.py"))
    _, path, document = load_document("webnlg/few_shot")
    recipe = generator_recipe(path, script["with_rivals"](document, list(script["RIVALS"])))
    starts = {stage.name: stage.start for stage in recipe.stages[2:]}
    assert starts == {"irl": "mle", "fine_tuned": None, "equal": "mle", "self_trained": "mle"}
    assert recipe.scoring.compare == {"irl": ["mle", "fine_tuned", "equal", "self_trained"]}
    assert not any(recipe.config(stage).guided for stage in recipe.stages)
