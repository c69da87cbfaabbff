"""Saved files that are missing or cut short are rebuilt or named, and a whole model is never lost."""

import json
import shutil

import pytest
from helpers import flat, logged, make_trainer, python, tiny_policy, towns, train

from irltt import TableToText
from irltt.errors import InputError
from irltt.models import PointerGeneratorConfig
from irltt.pretrained.model_files import damaged_files, replacing_model

RUN = {"max_steps": 4, "save_steps": 2, "logging_steps": 1, "max_completion_length": 8, "steps_per_round": 2}


def remove(path):
    path.unlink()
    return "is missing"


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-9])
    return "is damaged"


def empty(path):
    path.write_bytes(b"")
    return "is damaged"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind in ("pointer", "t5"):
        train(kind, folder / kind, stage="rl", max_steps=1, max_completion_length=4, save_strategy="no")
    return folder


@pytest.mark.parametrize("damage", [remove, cut_short, empty])
@pytest.mark.parametrize(
    "file",
    [
        *(f"pointer/{name}.json" for name in ("vocab", "config", "generation_config", "irltt_config")),
        *(f"t5/{name}" for name in ("tokenizer.json", "tokenizer_config.json", "model.safetensors")),
        "t5/generation_config.json",
    ],
)
def test_a_damaged_model_is_refused_with_the_files_name(file, damage, models, tmp_path):
    kind, name = file.split("/")
    folder = shutil.copytree(models / kind, tmp_path / kind)
    assert damaged_files(folder) == {}
    fault = damage(folder / name)
    with pytest.raises(InputError, match=f"{name} {fault}; run its recipe again"):
        TableToText.from_pretrained(folder)


def test_lost_reward_weights_are_reported_and_training_needs_no_decoding_settings(models, tmp_path, caplog):
    folder = shutil.copytree(models / "t5", tmp_path / "t5")
    remove(folder / "reward_weights.json")
    assert TableToText.from_pretrained(folder).reward_weights == {}
    assert "reward_weights.json is missing" in caplog.text
    remove(folder / "generation_config.json")
    assert train(folder, tmp_path / "next", stage="mle", max_steps=1).state.global_step == 1


def test_a_model_is_replaced_only_by_a_whole_one(models, tmp_path):
    folder = shutil.copytree(models / "pointer", tmp_path / "model")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}

    def replace(damage):
        with replacing_model(folder) as staging:
            shutil.copytree(models / "t5", staging, dirs_exist_ok=True)
            damage(staging / "model.safetensors")

    with pytest.raises(InputError, match="its model is kept, because in the new one model.safetensors is damaged"):
        replace(cut_short)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    replace(lambda _: None)
    assert TableToText.from_pretrained(folder).model.config.model_type == "t5"


def test_a_save_that_fails_leaves_the_earlier_model(models, tmp_path):
    folder = shutil.copytree(models / "pointer", tmp_path / "model")
    trainer = make_trainer("t5", folder, stage="mle")
    trainer.processing_class.save_pretrained = lambda *_: open("/nowhere/file")  # noqa: SIM115
    with pytest.raises(FileNotFoundError):
        trainer.save_model()
    assert TableToText.from_pretrained(folder).model.config.model_type == PointerGeneratorConfig.model_type


@pytest.mark.parametrize("name", ["irltt_config.json", "reward_weights.json", "irltt_state.json", "vocab.json"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(name, warm_start, tmp_path):
    whole = train(warm_start, tmp_path, **RUN)
    lines = (tmp_path / "samples.jsonl").read_bytes()
    assert [json.loads(line)["step"] for line in lines.splitlines()] == [1] * 3 + [2] * 3 + [3] * 3 + [4] * 3
    (tmp_path / "checkpoint-4" / name).write_text("{}" if name == "irltt_state.json" else "{")
    (tmp_path / "samples.jsonl").write_bytes(lines[:-9])
    resumed = make_trainer(warm_start, tmp_path, **RUN)
    resumed.train(resume_from_checkpoint=True)
    assert flat(resumed.model.parameters()).equal(flat(whole.model.parameters()))
    assert (tmp_path / "samples.jsonl").read_bytes() == lines


def test_a_run_that_starts_again_writes_no_sample_twice(warm_start, tmp_path):
    train(warm_start, tmp_path, **RUN)
    lines = (tmp_path / "samples.jsonl").read_bytes()
    train(warm_start, tmp_path, **RUN)
    assert (tmp_path / "samples.jsonl").read_bytes() == lines


@pytest.mark.parametrize("damage", [shutil.rmtree, lambda folder: cut_short(folder / "model.safetensors")])
def test_a_lost_best_checkpoint_is_named_and_the_best_of_the_rest_is_kept(damage, warm_start, tmp_path, caplog):
    def by_step(completions, trainer_state):
        return [{1: 0.9, 3: 0.5}.get(trainer_state.global_step, 0.1)] * len(completions)

    settings = RUN | {"rewards": [by_step], "metric_for_best_model": "by_step", "held_out": towns(2), "eval_steps": 1}
    train(warm_start, tmp_path, **settings | {"max_steps": 2})
    (tmp_path / "model.safetensors").unlink()  # as if the run had not finished
    damage(tmp_path / "checkpoint-1")
    resumed = make_trainer(warm_start, tmp_path, **settings)
    resumed.train(resume_from_checkpoint=True)
    assert "checkpoint-1, the best so far, is missing or damaged" in caplog.text
    assert (resumed.state.best_global_step, logged(resumed, "eval_by_step")) == (3, [0.9, 0.1, 0.5, 0.1])


def test_a_finished_runs_best_checkpoint_is_restored_from_its_model(warm_start, tmp_path):
    def first_is_best(completions, trainer_state):
        return [float(trainer_state.global_step == 1)] * len(completions)

    settings = RUN | {"rewards": [first_is_best], "metric_for_best_model": "first_is_best", "eval_steps": 1}
    train(warm_start, tmp_path, held_out=towns(2), **settings)
    best = (tmp_path / "model.safetensors").read_bytes()
    cut_short(tmp_path / "checkpoint-1/model.safetensors")
    make_trainer(warm_start, tmp_path, held_out=towns(2), **settings).train(resume_from_checkpoint=True)
    assert (tmp_path / "model.safetensors").read_bytes() == best


def test_a_users_own_files_in_the_output_folder_stay(tmp_path):
    own = {"samples.jsonl": '{"name": "Alva", "text": "Alva."}\n{"name": "Brio", "text": "Brio."}', "vocab.json": "{}"}
    for name, content in own.items():
        (tmp_path / name).write_text(content)
    train("t5", tmp_path, stage="mle", max_steps=1, data=str(tmp_path / "samples.jsonl"))
    assert {name: (tmp_path / name).read_text() for name in own} == own


def test_an_adapter_never_replaces_its_own_base(models, tmp_path):
    folder = shutil.copytree(models / "t5", tmp_path / "t5")
    with pytest.raises(InputError, match="would replace its own base"):
        make_trainer(folder, folder, stage="mle", extra={"peft_config": {"r": 2}})
    with pytest.raises(InputError, match="would replace its own base"):
        make_trainer(folder, tmp_path / "out", stage="mle", extra={"peft_config": {"r": 2}}).save_model(folder)
    assert (damaged_files(folder), (folder / "model.safetensors").is_file()) == ({}, True)


def test_shards_are_needed_unless_their_index_is_left_over(models, tmp_path):
    folder = shutil.copytree(models / "t5", tmp_path / "t5")
    model = TableToText.from_pretrained(folder).model
    (folder / "model.safetensors").unlink()
    model.save_pretrained(folder, max_shard_size="40KB")
    assert damaged_files(folder) == {}
    shard = min(folder.glob("model-*"))
    assert {shard.name: remove(shard)} == damaged_files(folder)
    model.save_pretrained(folder)
    assert damaged_files(folder) == {}


def test_running_out_of_room_is_one_line(tmp_path):
    """A limit on the size of files fails each library's writing as a full disk does: JSON, weights, the optimiser."""
    pytest.importorskip("resource")
    policy = tiny_policy("gpt2")
    policy.model.save_pretrained(tmp_path / "model")
    policy.tokenizer.save_pretrained(tmp_path / "model")
    (tmp_path / "a.yaml").write_text("{model: model, data: {synthetic: 2}, max_steps: 1, stages: {mle: {}}}")
    program = """
import resource, sys
from irltt.cli import main
for limit in (200_000, 20_000, 500):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    print(f"status {main(['train', 'a.yaml', '--output_dir', f'run{limit}'])}", file=sys.stderr)
"""
    *runs, _ = python("-B", "-c", program, cwd=tmp_path).stderr.split("\nstatus 2\n")
    assert [("Traceback" in run, "no room to write" in run.splitlines()[-1]) for run in runs] == [(False, True)] * 3
