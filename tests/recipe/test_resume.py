import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import python, towns

from irltt.storage.files import json_lines

# Three steps an epoch, and a round every two epochs.
RECIPE = """
model: pointer-generator
model_init_kwargs: {hidden_size: 16, min_count: 2}
data: {train: towns.jsonl, validation: 0.25}
per_device_train_batch_size: 2
gradient_accumulation_steps: 2
learning_rate: 1e-2
lr_scheduler_type: linear
metric_for_best_model: loss
max_completion_length: 16
save_steps: 2
stages:
  mle: {num_train_epochs: 3}
  irl:
    reward_funcs: [recall, bleu, "mine.py:noisy"]
    num_train_epochs: 5
    epochs_per_round: 2
    weight_learner: paper
    bleu_multiplier: true
    kl_coef: 0.01
"""
REWARD = """
import random

def noisy(completions):
    return [len(text) + random.random() for text in completions]

noisy.needs_scaling = True
"""
NEVER = ["SIGKILL", "", "on_step_end", 0]
BREAKS = {
    "in_mle": [["SIGKILL", "mle", "on_step_end", 5]],
    "in_a_round": [["SIGKILL", "irl", "on_step_end", 9]],
    "on_a_boundary": [["SIGKILL", "irl", "on_save", 6], ["SIGKILL", "irl", "on_pre_optimizer_step", 12]],
    "at_the_very_end": [["SIGKILL", "irl", "on_save", 15]],
    "by_signals": [["SIGINT", "mle", "on_step_begin", 0], ["SIGTERM", "irl", "on_step_begin", 2]],
}


def write_inputs(folder):
    (folder / "towns.jsonl").write_text(json_lines(example.to_dict() for example in towns(16)))
    (folder / "mine.py").write_text(REWARD)
    (folder / "mine.yaml").write_text(RECIPE)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    write_inputs(folder)
    plan = [
        [["train", "mine.yaml", "--output_dir", name], *place]
        for name, places in BREAKS.items()
        for place in [*places, NEVER]
    ]
    done = python(Path(__file__).with_name("killed_user.py"), json.dumps(plan), cwd=folder)
    assert json.loads(done.stdout) == [0, -9, 0, -9, 0, -9, -9, 0, -9, 0, 130, 143, 0], done.stderr[-3000:]
    (folder / "log").write_text(done.stderr)
    return folder


@pytest.fixture
def finished(runs, tmp_path, monkeypatch):
    write_inputs(tmp_path)
    shutil.copytree(runs / "unbroken", tmp_path / "runs/mine")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "runs/mine"


def outcome(run):
    last = run / "stages/irl/checkpoint-15"
    files = [folder / name for folder in (run, last) for name in ("model.safetensors", "reward_weights.json")]
    state = json.loads((last / "irltt_state.json").read_text()) | {"seconds": None}
    return [state, *(path.read_bytes() for path in files)]


@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_run_resumes_to_the_same_bytes(runs, name):
    assert outcome(runs / name) == outcome(runs / "unbroken")
    assert f"Resuming from {name}/stages/" in (runs / "log").read_text()
    assert len(list((runs / name / "stages/irl").glob("checkpoint-*"))) <= 2


def test_a_signal_saves_the_step_that_it_interrupts(runs):
    log = (runs / "log").read_text()
    assert "Resuming from by_signals/stages/mle/checkpoint-1\n" in log
    assert "Resuming from by_signals/stages/irl/checkpoint-3\n" in log


def test_a_finished_recipe_trains_nothing_and_takes_a_new_stage(finished, cli):
    before = (finished / "stages/irl/model.safetensors").stat().st_mtime_ns
    Path("mine.yaml").write_text(RECIPE + "  rl: {from: mle, max_steps: 1}\n")
    assert cli("train", "mine.yaml", "--logging_steps", 1, "--max_minutes", 99, "--model_card.license", "mit")[0] == 0
    assert (finished / "stages/irl/model.safetensors").stat().st_mtime_ns == before
    assert list(json.loads((finished / "results.json").read_text())["stages"]) == ["mle", "irl", "rl"]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("mine.yaml", "1e-2", "1e-3", "stage 'mle' ran before a change of learning_rate"),
        ("mine.yaml", "recall, bleu", "bleu", "stage 'irl' ran before a change of reward_funcs"),
        ("mine.yaml", "  irl:\n", "  second:\n    stage: irl\n", "holds the stage 'irl', which this recipe lacks"),
        ("mine.py", "len(text)", "-len(text)", "a change of a reward's code"),
        ("towns.jsonl", "Province", "Shire", "a change of the train data"),
    ],
)
def test_a_change_neither_resumes_nor_overwrites_in_silence(runs, finished, cli, file, old, new, message):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    status, _, err = cli("train", "mine.yaml")
    assert status == 2
    assert message in err
    assert outcome(finished) == outcome(runs / "unbroken")


def test_overwrite_redoes_only_what_changed(finished, cli):
    before = (finished / "stages/mle/model.safetensors").stat().st_mtime_ns
    assert cli("train", "mine.yaml", "--stages.irl.max_steps", 1, "--overwrite")[0] == 0
    assert (finished / "stages/mle/model.safetensors").stat().st_mtime_ns == before
    assert [path.name for path in (finished / "stages/irl").glob("checkpoint-*")] == ["checkpoint-1"]


def test_a_model_that_no_recipe_wrote_is_not_overwritten(finished, cli):
    shutil.rmtree(finished / "stages")
    assert "that no recipe wrote" in cli("train", "mine.yaml")[2]


def test_a_local_model_that_was_trained_again_is_a_change(finished, cli):
    words = [
        "train",
        "quickstart",
        "--data.synthetic",
        20,
        "--max_steps",
        1,
        "--model",
        finished,
        "--model_init_kwargs",
        "{}",
    ]
    assert cli(*words)[0] == 0
    shutil.copy(finished / "stages/mle/model.safetensors", finished)
    assert "a change of model" in cli(*words)[2]


def test_two_runs_cannot_share_a_folder(finished, cli):
    with FileLock(finished / ".lock"):
        assert "is in use by another run" in cli("train", "mine.yaml")[2]
