"""`max_minutes`, by a clock on which a step takes a minute."""

import pytest
from helpers import flat, logged, make_trainer, towns

from irltt import TableToText


def run(folder, minutes, resume=False, **settings):
    """The learning rate is so high that later models are worse."""
    sizes = {"num_train_epochs": 50, "max_completion_length": 8, "learning_rate": 0.5, "metric_for_best_model": "loss"}
    trainer = make_trainer("pointer", folder, stage="mle", held_out=towns(2), max_minutes=minutes, **sizes, **settings)
    steps = []
    trainer.create_optimizer().register_step_post_hook(lambda *_: steps.append(1))
    trainer.time_limit.clock = lambda: 60.0 * len(steps)
    trainer.train(resume)
    return trainer


@pytest.mark.parametrize(("settings", "evaluations"), [({}, 3), ({"eval_steps": 3}, 2), ({"eval_steps": 50}, 1)])
def test_the_limit_ends_a_stage_with_an_evaluation_and_the_best_model_saved(settings, evaluations, tmp_path):
    trainer = run(tmp_path, 4.5, **settings)
    losses = logged(trainer, "eval_loss")
    assert (trainer.state.global_step, len(losses)) == (5, evaluations)
    assert trainer.evaluate()["eval_loss"] == min(losses)
    assert flat(TableToText.from_pretrained(tmp_path).model.parameters()).equal(flat(trainer.model.parameters()))


def test_time_before_a_resume_counts(tmp_path):
    run(tmp_path, 3)
    assert run(tmp_path, 5, resume=True).state.global_step == 5
