"""What a trainer notices by itself: a worse model, a missing gradient, an overflow and an unusual optimiser."""

import json
import sys
from types import SimpleNamespace

import pytest
import schedulefree
import torch
from helpers import flat, make_trainer, tiny_policy, towns, train

from irltt import TableToText
from irltt.errors import InputError
from irltt.training.dry_run import peak_bytes

SHORT = {"max_steps": 2, "max_completion_length": 8}


@pytest.mark.parametrize("keeps_best", [True, False])
def test_a_stage_that_ends_worse_than_it_began_says_so_also_after_a_resume(keeps_best, warm_start, tmp_path, caplog):
    settings = {"stage": "mle", "held_out": towns(2), "metric_for_best_model": "loss", "learning_rate": 1.0}
    settings |= {"load_best_model_at_end": keeps_best, "max_completion_length": 30}
    start = make_trainer(warm_start, tmp_path, **settings).evaluate()["eval_loss"]
    train(warm_start, tmp_path, max_steps=1, **settings)
    caplog.clear()
    trainer = make_trainer(warm_start, tmp_path, max_steps=2, **settings)
    trainer.train(resume_from_checkpoint=True)
    assert f"training made the model worse by its validation loss, which was {start:.4g} at the start" in caplog.text
    stage = json.loads((tmp_path / "irltt_config.json").read_text())["stages"][-1]
    assert stage["worse_than_start"] == {"metric": "loss", "start": start, "end": trainer.evaluate()["eval_loss"]}
    assert "made the model worse" in (tmp_path / "README.md").read_text()


def test_a_stage_that_improves_says_nothing_and_scoring_its_start_changes_no_weight(tmp_path, caplog):
    def run(**settings):
        settings |= {"generation_kwargs": {"do_sample": True}, "metric_for_best_model": "loss", "stage": "mle"}
        return flat(train("t5", tmp_path, **settings, **SHORT).model.parameters())

    assert run(held_out=towns(2)).equal(run())
    assert "worse" not in caplog.text


@pytest.mark.parametrize("unused_weight", [True, False])
def test_a_model_that_gives_no_gradient_is_stopped_before_its_first_step(unused_weight, tmp_path):
    policy = tiny_policy("bart")
    policy.model.requires_grad_(False)
    policy.model.spare = torch.nn.Parameter(torch.ones(1), requires_grad=unused_weight)
    trainer = make_trainer(policy, tmp_path, stage="mle", **SHORT)
    with pytest.raises(InputError, match="has no gradient" if unused_weight else "every weight of the model is frozen"):
        trainer.train()
    assert trainer.state.global_step == 0


def test_a_gradient_of_zero_is_no_gradient(tmp_path):
    trainer = make_trainer("bart", tmp_path, stage="mle", **SHORT)
    for parameter in trainer.model.parameters():
        parameter.register_hook(torch.zeros_like)
    with pytest.raises(InputError, match="has no gradient"):
        trainer.train()


def test_samples_that_always_tie_are_reported_at_the_end(tmp_path, caplog):
    def constant(completions):
        return [1] * len(completions)

    assert train("pointer", tmp_path, stage="rl", rewards=constant, ce_coef=0, **SHORT).state.global_step == 2
    assert "the model has learned nothing" in caplog.text


def test_an_overflow_that_the_scaler_handles_does_not_stop_the_run(tmp_path):
    """`accelerate launch --mixed_precision fp16` gives the accelerator a scaler, and leaves `args.fp16` false."""
    trainer = make_trainer("gpt2", tmp_path, stage="mle", max_steps=3)
    trainer.accelerator.scaler = scaler = torch.amp.GradScaler("cpu", init_scale=2.0**10)
    trainer.accelerator.native_amp = True
    factors = iter([torch.inf, 1, 1])
    trainer.model.transformer.ln_f.weight.register_hook(lambda gradient: gradient * next(factors))
    trainer.train()
    assert (trainer.args.fp16, scaler.get_scale()) == (False, 2.0**9)
    assert flat(trainer.model.parameters()).isfinite().all()


def test_save_only_model_warns_that_the_run_cannot_resume(tmp_path, caplog):
    make_trainer("pointer", tmp_path, save_only_model=True)
    assert "this run cannot be resumed" in caplog.text


def test_a_schedule_free_optimiser_is_in_eval_mode_for_sampling_scoring_and_saving(warm_start, tmp_path):
    settings = {"optim": "schedule_free_adamw", "lr_scheduler_type": "constant", "learning_rate": 1e-2}
    settings |= {"max_steps": 4, "steps_per_round": 2, "save_steps": 2, "max_completion_length": 8}
    trainer = make_trainer(warm_start, tmp_path, held_out=towns(2), load_best_model_at_end=False, **settings)
    optimizer, policy, modes = trainer.create_optimizer(), trainer.corpus.policy, {}
    assert isinstance(optimizer, schedulefree.AdamWScheduleFree)

    def watch(name):
        real = getattr(policy, name)

        def watched(*arguments, **keywords):
            modes.setdefault(name, set()).add(optimizer.param_groups[0]["train_mode"])
            return real(*arguments, **keywords)

        setattr(policy, name, watched)

    for name in ("sample", "generate", "log_probs", "loss"):
        watch(name)
    trainer.train()
    assert modes == {"sample": {False}, "generate": {False}, "log_probs": {False}, "loss": {True}}
    optimizer.eval()
    for folder in (tmp_path, tmp_path / "checkpoint-4"):
        assert flat(TableToText.from_pretrained(folder).model.parameters()).equal(flat(trainer.model.parameters()))

    resumed = make_trainer(warm_start, tmp_path / "b", held_out=towns(2), load_best_model_at_end=False, **settings)
    resumed.train(tmp_path / "checkpoint-2")
    assert flat(resumed.model.parameters()).equal(flat(trainer.model.parameters()))


def test_peak_memory_is_read_without_the_module_that_windows_lacks(monkeypatch):
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.setattr("irltt.training.dry_run.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: SimpleNamespace(peak_wset=123))
    assert peak_bytes(torch.device("cpu")) == 123
