"""Resuming from Python, precision, trackers and callbacks."""

import pytest
import torch
from helpers import KINDS, flat, logged, make_trainer, tiny_policy, towns, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import EarlyStoppingCallback

from irltt import TableToText
from irltt.errors import InputError

STEPS = {"max_steps": 3, "save_steps": 1, "steps_per_round": 1}


@pytest.mark.parametrize("file", ["model.safetensors", "optimizer.pt", "rng_state.pth", "trainer_state.json"])
def test_a_half_written_checkpoint_is_passed_over(warm_start, tmp_path, caplog, file):
    unbroken = train(warm_start, tmp_path, **STEPS)
    path = tmp_path / "checkpoint-3" / file
    path.write_bytes(path.read_bytes()[:-100])
    resumed = train(warm_start, tmp_path, resume_from_checkpoint=True, **STEPS)
    assert "checkpoint-3 is incomplete" in caplog.text
    assert torch.equal(flat(resumed.model.parameters()), flat(unbroken.model.parameters()))


def test_resuming_from_the_last_step_takes_no_further_one(warm_start, tmp_path):
    train(warm_start, tmp_path, **STEPS)
    assert train(warm_start, tmp_path, resume_from_checkpoint=True, **STEPS).state.global_step == 3


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"rewards": ["recall"]}, "the rewards"),
        ({"data": towns(8, seed=1)}, "the training data"),
        ({"seed": 1}, "seed"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(warm_start, tmp_path, change, name):
    train(warm_start, tmp_path, max_steps=1)
    with pytest.raises(InputError, match=f"ran before a change of {name}"):
        train(warm_start, tmp_path, max_steps=2, resume_from_checkpoint=True, **change)


@pytest.mark.parametrize("stage", ["mle", "rl"])
def test_a_loss_that_is_not_finite_stops_the_run_before_the_step(tmp_path, stage):
    policy = tiny_policy("t5")
    trainer = make_trainer(policy, tmp_path, stage=stage, max_completion_length=6, **STEPS)
    policy.model.lm_head.register_forward_hook(lambda _, __, logits: logits / (trainer.state.global_step < 1))
    with pytest.raises(FloatingPointError, match="not finite at step 2"):
        trainer.train()
    saved = TableToText.from_pretrained(tmp_path / "checkpoint-1").model
    assert torch.equal(flat(trainer.model.parameters()), flat(saved.parameters()))


@pytest.mark.parametrize("kind", KINDS)
def test_bf16_gives_the_loss_of_float32_within_its_precision(kind, tmp_path):
    def run(**precision):
        settings = {"max_steps": 1, "max_completion_length": 6, "pg_coef": 1e-3, "ce_coef": 1, "kl_coef": 1e-3}
        trainer = train(kind, tmp_path, held_out=towns(2), **settings, **precision)
        return logged(trainer, "loss") + logged(trainer, "grad_norm") + logged(trainer, "eval_loss")

    exact, rounded = run(), run(bf16=True)
    assert exact != rounded == pytest.approx(exact, rel=0.03)
    assert TableToText.from_pretrained(tmp_path).model.dtype == torch.float32


def test_a_tracker_gets_the_reward_logs(warm_start, tmp_path):
    trainer = train(warm_start, tmp_path, held_out=towns(2), max_steps=1, report_to="tensorboard")
    events = EventAccumulator(str(next(tmp_path.rglob("events.*")))).Reload()
    assert events.Scalars("train/rewards/bleu/weight")[-1].value == pytest.approx(trainer.reward_weights["bleu"])
    assert {"train/rewards/recall/mean", "train/rewards/recall/expert", "eval/f1"} <= set(events.Tags()["scalars"])


def test_early_stopping_works_also_when_added_on_resuming(warm_start, tmp_path):
    settings = {"held_out": towns(2), "learning_rate": 0, "eval_steps": 1, "save_steps": 1}
    train(warm_start, tmp_path, max_steps=1, **settings)
    stopping = {"callbacks": [EarlyStoppingCallback(2)]}
    trainer = train(warm_start, tmp_path, max_steps=50, resume_from_checkpoint=True, extra=stopping, **settings)
    assert (trainer.state.global_step, trainer.state.best_global_step) == (3, 1)


@pytest.mark.parametrize("first", [{}, {"save_strategy": "no"}])
def test_an_earlier_run_is_not_replaced_unasked(warm_start, tmp_path, first):
    train(warm_start, tmp_path / "other", max_steps=1)
    train(warm_start, folder := tmp_path / "used", max_steps=1, **first)
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    for resumed in (None, tmp_path / "other"):
        with pytest.raises(InputError, match="used: holds an earlier run, .* overwrite_output_dir=True"):
            make_trainer(warm_start, folder, max_steps=2, overwrite_output_dir=False).train(resumed)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_a_run_that_overwrites_leaves_nothing_of_an_earlier_one_to_resume_or_publish(warm_start, tmp_path):
    train(warm_start, tmp_path, **STEPS)
    (tmp_path / "results.json").write_text("{}")
    trainer = train(warm_start, tmp_path, held_out=towns(2), max_steps=1)
    assert [path.name for path in tmp_path.glob("checkpoint-*")] == ["checkpoint-1"]
    card = (tmp_path / "README.md").read_text()
    trainer.evaluate(towns(3, seed=5))
    trainer.save_model()
    assert "| validation, " in card == (tmp_path / "README.md").read_text()
