"""Running a recipe again over damaged stages, or with other test data."""

import json
import shutil

import pytest
import torch
from helpers import tiny_policy, towns

from irltt import TableToText
from irltt.cli import main
from irltt.runtime.trainer import BaseTrainer
from irltt.storage.files import json_lines

RECIPE = {
    "model": "pointer-generator",
    "model_init_kwargs": {"hidden_size": 8},
    "data": {"train": "train.jsonl", "validation": 0.2, "test": "test.jsonl"},
    "output_dir": "run",
    "max_steps": 2,
    "max_completion_length": 8,
    "stages": {"mle": {}, "irl": {"reward_funcs": ["recall"]}},
}
TRAIN = ["train", "recipe.yaml"]


def write_towns(path, size, seed):
    path.write_text(json_lines(example.to_dict() for example in towns(size, seed)))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_towns(folder / "train.jsonl", 10, 0)
    write_towns(folder / "test.jsonl", 2, 1)
    (folder / "recipe.yaml").write_text(json.dumps(RECIPE))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(TRAIN) == 0
    return folder


@pytest.fixture
def run(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))
    return tmp_path / "copy/run"


@pytest.fixture
def trained(monkeypatch):
    """The stages that train, by their folders' names."""
    names, real = [], BaseTrainer.train
    monkeypatch.setattr(
        BaseTrainer, "train", lambda self, *a: names.append(self.args.output_dir.rpartition("/")[2]) or real(self, *a)
    )
    return names


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def drop_checkpoints(stage):
    for checkpoint in stage.glob("checkpoint-*"):
        shutil.rmtree(checkpoint)


@pytest.mark.parametrize("name", ["model.safetensors", "vocab.json", "generation_config.json", "irltt_config.json"])
@pytest.mark.parametrize("is_missing", [True, False])
def test_a_damaged_last_stage_is_restored_from_the_root(name, is_missing, run, cli, trained):
    before, path = weights(run), run / "stages/irl" / name
    content = path.read_bytes()
    drop_checkpoints(run / "stages/irl")
    path.unlink() if is_missing else path.write_bytes(content[:-9])
    assert (cli(*TRAIN)[0], trained, weights(run), path.read_bytes()) == (0, [], before, content)


def test_a_damaged_stage_is_restored_from_its_checkpoint(run, cli, trained):
    before = weights(run), weights(run / "stages/mle")
    for folder in (run, run / "stages/mle", run / "stages/irl"):
        (folder / "model.safetensors").unlink()
    assert (cli(*TRAIN)[0], trained, weights(run), weights(run / "stages/mle")) == (0, [], *before)


def test_without_a_copy_a_needed_stage_is_named_and_overwrite_trains_it_alone(run, cli, trained):
    before = weights(run), weights(run / "stages/mle")
    drop_checkpoints(run / "stages/mle")
    (run / "stages/mle/model.safetensors").unlink()
    assert (cli(*TRAIN)[0], trained) == (0, [])  # nothing needs it
    longer = [*TRAIN, "--stages", "{mle: {}, irl: {reward_funcs: [recall]}, rl: {from: mle}}"]
    status, _, error = cli(*longer)
    assert (status, weights(run)) == (2, before[0])
    assert "stages/mle: model.safetensors is missing, and there is no copy; add --overwrite" in error
    assert (cli(*longer, "--overwrite")[0], trained) == (0, ["mle", "rl"])
    assert (weights(run / "stages/irl"), weights(run / "stages/mle")) == before


@pytest.mark.parametrize("content", [None, "", '{"format_version": 1, "fing', '{"format_version": 1}', "[]"])
def test_a_lost_record_is_named_and_overwrite_clears_it(content, run, cli, trained):
    before, path = weights(run), run / "stages/irl/stage.json"
    path.unlink() if content is None else path.write_text(content)
    status, _, error = cli(*TRAIN)
    assert (status, "missing or damaged stage.json" in error, weights(run / "stages/irl")) == (2, True, before)
    assert (cli(*TRAIN, "--overwrite")[0], trained, weights(run)) == (0, ["irl"], before)


def test_lost_texts_logs_and_results_are_made_again_or_named(run, cli, trained, caplog):
    files = [run / "stages/mle/test_predictions.jsonl", run / "stages/irl/validation_predictions.jsonl"]
    before = [path.read_bytes() for path in files], json.loads((run / "results.json").read_text())
    files[0].unlink()
    for path in (files[1], run / "results.json", run / "stages/mle/trainer_state.json"):
        path.write_bytes(path.read_bytes()[:-9])
    assert (cli(*TRAIN)[0], trained) == (0, [])
    assert ([path.read_bytes() for path in files], json.loads((run / "results.json").read_text())) == before
    assert "trainer_state.json is damaged" in caplog.text


def test_a_stage_that_has_lost_all_but_its_record_is_named_and_overwrite_clears_it(run, cli, trained):
    content = (run / "stages/mle/stage.json").read_bytes()
    shutil.rmtree(run / "stages/mle")
    (run / "stages/mle").mkdir()
    (run / "stages/mle/stage.json").write_bytes(content)
    assert "add --overwrite" in cli(*TRAIN)[2]
    assert (cli(*TRAIN, "--overwrite")[0], trained) == (0, ["mle"])


def test_any_file_that_the_root_has_and_its_stage_lacks_is_restored(run, cli, trained):
    (run / "stages/irl/modeling_pointer.py").unlink()
    assert (cli(*TRAIN)[0], trained) == (0, [])
    assert all((folder / "modeling_pointer.py").is_file() for folder in (run, run / "stages/irl"))


def test_the_base_of_a_later_stages_adapter_is_needed(run, cli, trained):
    policy = tiny_policy("t5")
    policy.model.save_pretrained("t5")
    policy.tokenizer.save_pretrained("t5")
    command = [*TRAIN, "--model", "t5", "--model_init_kwargs", "null", "--output_dir", "lora"]
    command += ["--stages.irl.peft_config", "{r: 2}"]
    assert cli(*command)[0] == 0
    drop_checkpoints(run.parent / "lora/stages/mle")
    (run.parent / "lora/stages/mle/model.safetensors").unlink()
    assert "add --overwrite" in cli(*command)[2]
    assert (cli(*command, "--overwrite")[0], trained) == (0, ["mle", "irl"] * 2)
    assert TableToText.from_pretrained("lora").policy.adapter


def test_overwrite_never_removes_the_model_to_start_from(run, cli):
    command = [*TRAIN, "--model", "run/stages/mle", "--model_init_kwargs", "null", "--stages", "{rl: {}}"]
    assert "holds the model to start from" in cli(*command, "--overwrite")[2]
    assert (run / "stages/mle/model.safetensors").is_file()


def test_a_stray_folder_does_not_make_a_foreign_model_the_recipes_own(run, cli):
    shutil.rmtree(run / "stages")
    (run / "stages/mle").mkdir(parents=True)
    (run / "stages/mle/notes.txt").write_text("Mine.")
    assert "that no recipe wrote" in cli(*TRAIN)[2]
    assert (cli(*TRAIN, "--overwrite")[0], (run / "stages/mle/notes.txt").read_text()) == (0, "Mine.")


def test_other_test_data_is_scored_without_training(run, cli, trained):
    def scores(folder):
        stages = json.loads((folder / "results.json").read_text())["stages"]
        return {name: (result["validation"], result.get("test")) for name, result in stages.items()}

    before = scores(run)
    write_towns(run.parent / "test.jsonl", 3, 2)
    status, out, _ = cli(*TRAIN)
    assert (status, trained, "Scores on 3 test tables" in out) == (0, [], True)
    assert cli(*TRAIN, "--output_dir", "fresh")[0] == 0
    assert scores(run) == scores(run.parent / "fresh") != before
    assert cli(*TRAIN, "--data.test", "null")[0] == 0
    assert (trained, scores(run)["irl"]) == (["mle", "irl"], (before["irl"][0], None))


def test_an_energy_network_is_scored_on_other_test_data_without_training(tmp_path, monkeypatch, cli, trained):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"a": [[1, 0], [0, 1]], "b": [[2, 0]], "c": [[3, 0], [0, 3], [4, 0]]}.items():
        (tmp_path / name).with_suffix(".jsonl").write_text(
            json_lines({"features": row, "labels": ["x"]} for row in rows)
        )
    (tmp_path / "recipe.yaml").write_text("{task: multilabel, data: {train: a.jsonl, test: b.jsonl}, max_steps: 1}")
    assert (cli(*TRAIN)[0], cli(*TRAIN, "--data.test", "c.jsonl")[0], trained) == (0, 0, ["sgspen"])
    assert len((tmp_path / "runs/recipe/stages/sgspen/test_outputs.jsonl").read_text().splitlines()) == 3


def test_further_decoders_run_in_the_stages_precision(run, cli, monkeypatch):
    seen, real = set(), TableToText.__call__

    def spy(*arguments, **keywords):
        seen.add(torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu"))
        return real(*arguments, **keywords)

    monkeypatch.setattr(TableToText, "__call__", spy)
    decoders = ["--scoring", "{decoders: {greedy: {num_beams: 1}}}"]
    assert (cli(*TRAIN, *decoders)[0], seen) == (0, {False})
    assert (cli(*TRAIN, *decoders, "--bf16", "--output_dir", "half")[0], seen) == (0, {False, torch.bfloat16})


def test_the_summary_says_that_a_stage_ended_worse(run, cli):
    worse = ["--stages.irl.learning_rate", "5", "--stages.irl.metric_for_best_model", "loss", "--overwrite"]
    assert "In the stage irl, training made the model worse by its validation loss" in cli(*TRAIN, *worse)[1]
