"""A kind of trainer that is written outside the package."""

from pathlib import Path

import pytest
import torch
from helpers import logged, python
from safetensors.torch import load_file
from stand_in_hub import StandInHub

from irltt import BaseConfig, BaseTrainer
from irltt.errors import InputError


class LineFitter(BaseTrainer):
    """Fits y = 2x with one weight, and counts its batches."""

    batches = 0

    def compute_loss(self, model, inputs, **_):
        self.batches += 1
        self.metrics_buffer.add("weight", [model.weight.item()])
        return (model(inputs["x"]) - 2 * inputs["x"]).square().mean()

    def score(self, dataset, name):
        outputs = [self.model.weight.item() * row["x"][0] for row in dataset or self.eval_dataset]
        return outputs, {"loss": abs(self.model.weight.item() - 1)}

    def save_for_resume(self, folder):
        return super().save_for_resume(folder) | {"batches": self.batches}

    def before_training(self, checkpoint, state):
        self.batches = state.get("batches", 0)


def line_fitter(folder, x=1.0, **settings):
    """With this optimiser the weight goes 0, 0.5, 0.875, 1.15625, 1.3671875."""
    model, data = torch.nn.Linear(1, 1, bias=False), [{"x": [x]}]
    torch.nn.init.zeros_(model.weight)
    descent = {"optim": "sgd", "learning_rate": 0.125, "lr_scheduler_type": "constant", "max_grad_norm": 0}
    args = BaseConfig(folder, **{"max_steps": 4, "disable_tqdm": True, **descent, **settings})
    return LineFitter(model, args, train_dataset=data, eval_dataset=data)


def test_it_logs_evaluates_and_keeps_its_best_model(tmp_path):
    trainer = line_fitter(tmp_path)
    trainer.train()
    assert logged(trainer, "weight") == [0, 0.5, 0.875, 1.15625]
    assert logged(trainer, "eval_loss") == [0.5, 0.125, 0.15625, 0.3671875]
    assert load_file(tmp_path / "model.safetensors")["weight"].item() == 0.875
    assert trainer.predict([{"x": [2.0]}]).predictions == [1.75]


def test_it_resumes_with_its_own_state_and_refuses_other_settings(tmp_path):
    line_fitter(tmp_path, max_steps=2).train()
    trainer = line_fitter(tmp_path)
    trainer.train(resume_from_checkpoint=True)
    assert (trainer.batches, logged(trainer, "weight")) == (4, [0, 0.5, 0.875, 1.15625])
    with pytest.raises(InputError, match="a change of learning_rate"):
        line_fitter(tmp_path, learning_rate=0.5).train(resume_from_checkpoint=True)


def test_it_stops_before_a_step_that_is_not_finite(tmp_path):
    with pytest.raises(FloatingPointError, match="step 1"):
        line_fitter(tmp_path, x=float("inf")).train()


def test_every_kind_of_trainer_pushes_privately_with_the_token_that_it_is_given(tmp_path):
    hub = StandInHub()
    python(Path(__file__).with_name("pushing_trainers.py"), cwd=tmp_path, env=hub.environment(tmp_path / "home"))
    hub.shutdown()
    assert hub.private == {"me/generator": True, "me/energy": True, "me/own": True}
    assert hub.writers == {"Bearer hf_given"}
    assert list(hub.files["me/own"]) == ["model.safetensors"]
    assert all(b"license: cc0-1.0" in hub.files[name]["README.md"] for name in ("me/generator", "me/energy"))
