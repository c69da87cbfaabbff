"""A weight learner that is written outside the package."""

import json

import pytest
import torch
from helpers import flat, logged, make_trainer, towns, train

from irltt import IRLConfig, WeightLearner, WeightUpdate
from irltt.errors import InputError

SHORT = {"max_steps": 2, "steps_per_round": 1, "weight_updates_per_round": 1, "max_completion_length": 8}


def by_author(expert, policy):
    return lambda completions, references: [
        expert if text is given[0] else policy for text, given in zip(completions, references, strict=True)
    ]


REWARDS = {"a": by_author(0.9, 0.5), "b": by_author(0.2, 0.3)}


class Momentum(WeightLearner):
    samples_per_table = 3

    def __init__(self):
        self.velocity, self.seen = 0.0, []

    def update(self, weights, scores):
        self.seen.append(scores)
        self.velocity = 0.5 * self.velocity + scores.means().gradient
        return WeightUpdate(weights + self.velocity, logs={"irl/speed": self.velocity.abs().sum().item()})

    def state_dict(self):
        return {"rounds_done": [self.velocity]}  # a name that irltt uses too

    def load_state_dict(self, state):
        (self.velocity,) = state["rounds_done"]


def test_its_weights_are_used_logged_and_saved(warm_start, tmp_path):
    learner = Momentum()
    trainer = train(warm_start, tmp_path, rewards=REWARDS, weight_learner=learner, weight_normalization="none", **SHORT)
    assert logged(trainer, "rewards/a/weight") == pytest.approx([0.9, 1.5])
    assert logged(trainer, "rewards/b/policy") == pytest.approx([0.3, 0.3])
    assert logged(trainer, "irl/speed") == pytest.approx([0.5, 0.75])
    assert json.loads((tmp_path / "reward_weights.json").read_text())["weights"] == pytest.approx({"a": 1.5, "b": 0.25})
    first, second = learner.seen
    assert (first.experts.shape, first.samples.shape, first.log_probs.shape) == ((8, 2), (8, 3, 2), (8, 3))
    assert (first.names, first.decoded, first.is_first, second.is_first) == (["a", "b"], None, True, False)


def test_a_sign_that_is_lost_is_reported_once(warm_start, tmp_path, caplog):
    learner = type("Signed", (WeightLearner,), {"update": lambda *_: WeightUpdate([1, -0.5])})
    assert train(warm_start, tmp_path, rewards=REWARDS, weight_learner=learner, **SHORT).reward_weights["b"] == 0
    assert (caplog.text.count("negative reward weights are set to 0"), "beats the experts" in caplog.text) == (1, False)


def test_state_that_cannot_be_saved_is_named_before_the_first_step(warm_start, tmp_path):
    trainer = make_trainer(
        warm_start, tmp_path, weight_learner=type("Odd", (Momentum,), {"state_dict": lambda _: {"a": {1}}})
    )
    with pytest.raises(InputError, match="Odd.state_dict holds {1}"):
        trainer.train()
    assert trainer.state.global_step == 0


def test_floors_and_normalisation_apply_to_it(warm_start, tmp_path):
    settings = {"weight_learner": Momentum, "min_reward_weights": {"b": 0.4}, **SHORT}
    assert train(warm_start, tmp_path, rewards=REWARDS, **settings).reward_weights == pytest.approx(
        {"a": 0.6, "b": 0.4}
    )


def test_it_resumes_with_its_state_and_no_other_learner_does(warm_start, tmp_path):
    settings = {"rewards": ["recall", "bleu"], "save_steps": 1, **SHORT}
    whole = train(warm_start, tmp_path / "whole", weight_learner=Momentum, **settings)
    resumed = make_trainer(warm_start, tmp_path / "resumed", weight_learner=Momentum(), **settings)
    resumed.train(tmp_path / "whole/checkpoint-1")
    assert resumed.reward_weights == whole.reward_weights
    assert flat(resumed.model.parameters()).equal(flat(whole.model.parameters()))
    with pytest.raises(InputError, match="a change of weight_learner"):
        make_trainer(warm_start, tmp_path / "other", **settings).train(tmp_path / "whole/checkpoint-1")


def test_a_recipe_finds_it_beside_itself_and_notices_an_edit(warm_start, tmp_path, cli):
    code = "from irltt import *\nclass Fixed(WeightLearner):\n    def update(self, *_): return WeightUpdate([1, 3])\n"
    (tmp_path / "mine.py").write_text(code)
    stage = {"weight_learner": "mine.py:Fixed", "reward_funcs": ["recall", "bleu"], **SHORT}
    recipe = {"model": str(warm_start), "data": {"synthetic": 4}, "stages": {"irl": stage}}
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    command = ["train", tmp_path / "recipe.yaml", "--output_dir", tmp_path / "run"]
    assert cli(*command)[0] == 0
    assert json.loads((tmp_path / "run/reward_weights.json").read_text())["weights"] == {"recall": 0.25, "bleu": 0.75}
    (tmp_path / "mine.py").write_text(code.replace("[1, 3]", "[10, 3]"))
    status, _, error = cli(*command)
    assert (status, "--overwrite" in error) == (2, True)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (torch.ones(2), "returned Tensor; return WeightUpdate"),
        (WeightUpdate(torch.ones(3)), "a finite weight for each"),
        (WeightUpdate([1.0, float("nan")]), "a finite weight for each"),
    ],
)
def test_a_wrong_answer_is_named(answer, message, warm_start, tmp_path):
    learner = type("Wrong", (WeightLearner,), {"update": lambda *_: answer})
    with pytest.raises(InputError, match=f"weight_learner Wrong: .*{message}"):
        train(warm_start, tmp_path, data=towns(2), rewards=REWARDS, weight_learner=learner, **SHORT)


def test_what_is_no_learner_is_refused(tmp_path):
    with pytest.raises(InputError, match="did you mean 'paper'"):
        IRLConfig(tmp_path, weight_learner="papr")
    for wrong in (WeightLearner, len, "math:sqrt"):
        with pytest.raises(InputError, match="expected a subclass of irltt.WeightLearner"):
            make_trainer("pointer", tmp_path, weight_learner=wrong)
