"""What a release offered goes on working, and what it stored goes on loading."""

import dataclasses
import json
import os
import runpy
import shutil
from pathlib import Path

import pytest
import torch
from helpers import ROOT, python
from transformers import TrainingArguments

from irltt import IRLConfig
from irltt.recipe.schema import generator_recipe
from irltt.recipe.structured import energy_recipe
from irltt.recipe.tuning import tuning_recipe
from irltt.recipe.tuning_tasks import TUNING_TASKS
from irltt.structured import SPENConfig

HERE = Path(__file__).parent
RELEASES = sorted(path.stem for path in HERE.glob("*.jsonl"))

COLUMNS = {"text_column": "text", "context_columns": ["a"], "reward_columns": "b", "ignore_columns": ["c"]}
READING = COLUMNS | {"aliases": {"d": {"yes": ["fine"]}}, "encoding": "cp1251", "sheet": "Lamps"}
FILES = {"train": "a.csv", "validation": 0.1, "test": "b.csv", "synthetic": 9, "max_train": 5, "split_seed": 1}
PARTS = {"group_by": "maker", "max_validation": 3, "max_test": 3, "train_category": "x", "test_category": "y"}
PLACES = {"model": "t5", "output_dir": "out", "data_dir": "data"}
# These defaults are `None`, for "as saved with the model". A released model saved neither, and gets the recorded ones.
AS_SAVED = {"irltt.TableToText.__call__": {"candidates": 1, "block_loops": False}}


def released(release):
    return dict(map(json.loads, (HERE / f"{release}.jsonl").read_text().splitlines()))


def settings(release, config, name):
    """Each of that release's own settings, at its default."""
    known = {field.name for field in dataclasses.fields(config)} - {"output_dir"}
    own = {key.rpartition(".")[2]: facts["default"] for key, facts in released(release).items() if f".{name}." in key}
    assert own.keys() - {"output_dir"} <= known
    return {key: default for key, default in own.items() if key in known and default is not None}


@pytest.fixture
def stored(request, tmp_path):
    """A copy of the files that a release stored."""
    folder = Path(os.environ.get("IRLTT_RELEASED", ROOT.parent / "shared" / "released")) / request.param
    if not folder.is_dir():
        pytest.skip(f"what {request.param} stored is not in {folder}; set IRLTT_RELEASED")
    return shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)


@pytest.mark.parametrize("release", RELEASES)
def test_every_name_argument_setting_and_flag_is_still_there(release):
    before, now = released(release), runpy.run_path(str(HERE / "surface.py"))["surface"]()
    assert before.keys() <= now.keys()
    for name, fallbacks in AS_SAVED.items():
        for argument, fallback in fallbacks.items():
            assert now[name][argument][1] is None
            now[name][argument][1] = fallback
    assert {name: {key: now[name].get(key) for key in facts} for name, facts in before.items()} == before
    added = {f"{name}({key})": now[name][key] for name in before for key in now[name].keys() - before[name].keys()}
    assert [name for name, facts in added.items() if isinstance(facts, list) and facts[1] == "required"] == []


@pytest.mark.parametrize("release", RELEASES)
def test_every_key_of_a_generators_recipe_parses(release):
    own = settings(release, IRLConfig, "IRLConfig")
    stage = own | {"from": "model", "reward_funcs": ["recall"], "peft_config": {"r": 2}, "weight_learner": "shortfall"}
    scoring = {"metrics": ["parent", "perplexity", "omissions"], "compare": {"irl": ["mle"]}}
    scoring["decoders"] = {"wide": {"candidates": 2, "block_loops": True, "batch_size": 2, "num_beams": 2}}
    data = {"data": FILES | READING | PARTS, "fallback_data": dict(FILES), "max_minutes": 5}
    document = PLACES | data | READING | {"scoring": scoring, "stages": {"mle": None, "irl": stage}}
    recipe = generator_recipe(Path("recipe.yaml"), document)
    assert [recipe.config(stage).weight_learner for stage in recipe.stages] == ["paper", "shortfall"]
    assert (recipe.data.sheet, recipe.stages[1].start) == ("Lamps", None)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("multilabel", {"labels": ["a"], "reward_func": "math:sqrt"}),
        ("tagging", {"fields": None, "rules": "rules.yaml", "unlabelled": "more.txt"}),
        ("programs", {"language": "shapes.py:language"}),
    ],
)
def test_every_key_of_an_energy_networks_recipe_parses(release, task, options):
    stages = {"stages": {"dvn": {}, "second": settings(release, SPENConfig, "SPENConfig") | {"from": "dvn"}}}
    document = PLACES | options | stages | {"data": FILES | {"encoding": "cp1251"}, "max_minutes": 5}
    recipe = energy_recipe(task, ROOT / "recipes/structured/recipe.yaml", document).base
    assert [recipe.config(stage).objective for stage in recipe.stages] == ["dvn", "sgspen"]


def test_every_key_of_an_extractors_recipe_parses():
    options = {"slots": ["name"], "questions": {"name": "Who?"}}
    document = PLACES | options | {"data": dict(FILES), "learning_rate": 0.1}
    recipe = tuning_recipe(TUNING_TASKS["extractor"], Path("recipe.yaml"), document)
    assert (recipe.options, recipe.settings) == (options, {"learning_rate": 0.1})


@pytest.mark.parametrize("stored", ["bd1a3dc", "9549ec2"], indirect=True)
def test_a_released_program_opens_and_resumes_what_it_stored(stored):
    assert json.loads(python("program.py", cwd=stored).stdout) == json.loads((stored / "expected.json").read_text())


@pytest.mark.parametrize("stored", RELEASES, indirect=True)
def test_a_checkpoints_pickled_settings_load(stored):
    args = torch.load(stored / "irl/checkpoint-2/training_args.bin", weights_only=False)
    assert isinstance(args, IRLConfig)
    assert isinstance(args, TrainingArguments)
    assert args.to_dict()["min_reward_weights"] == {"recall": 0.2}
