"""`weight_learner="shortfall"`."""

import math
from types import SimpleNamespace

import pytest
import torch
from helpers import logged, make_trainer, towns, train

from irltt import IRLConfig, LearnedReward
from irltt.errors import InputError
from irltt.irl.learners.shortfall import ShortfallLearner, against_the_best, shortfall_shares
from irltt.irl.maths.gradient import Means

NAN = math.nan


def test_a_worked_example():
    decoded = torch.tensor([[0.2, 0.9, 1.0], [0.4, 0.7, NAN]])
    others = torch.tensor([[[0.3, 0.5, 0.8], [NAN, 1.0, 0.7]], [[0.5, 0.6, 0.3], [NAN, 1.0, 0.9]]])
    means = against_the_best(decoded, others)
    assert means.expert.tolist() == pytest.approx([0.4, 1, 1])
    assert means.policy.tolist() == pytest.approx([0.3, 0.8, 1])
    roots = torch.tensor([0.25, 0.2, 0]).sqrt()
    assert shortfall_shares(means).tolist() == pytest.approx((roots / roots.sum()).tolist())
    assert shortfall_shares(Means(torch.tensor([1.0, 0, NAN]), torch.tensor([1.0, 0, NAN]))) is None


def test_from_any_start_the_weights_settle_where_the_shortfalls_match_them(tmp_path):
    """A policy that closes a share w of each gap, which is 0.8 and 0.1 wide: (w1 / w2)² = 8 (1 - w1) / (1 - w2)."""
    args = IRLConfig(tmp_path, weight_learner="shortfall", weight_learning_rate=0.3)
    for start in (None, {"a": 1, "b": 0}, {"a": 0.01, "b": 0.99}):
        reward = LearnedReward({"a": "recall", "b": "precision"}, start)
        reward.start_learning(learner := ShortfallLearner(), args)
        for _ in range(30):
            decoded = 1 - torch.tensor([[0.8, 0.1]]) * (1 - reward.values)
            scores = SimpleNamespace(
                texts=torch.ones(1, 1, 2), decoded=decoded, targets=reward.learning.targets, share=1
            )
            scores.is_first, reward.are_placeholders = reward.are_placeholders, False
            reward.values = learner.update(reward.values, scores).weights
        assert reward.weights["a"] == pytest.approx(2 / 3, abs=1e-6)


def test_it_judges_the_decoded_texts_and_takes_no_goal_from_a_text_scored_against_itself(warm_start, tmp_path):
    settings = {"weight_learner": "shortfall", "max_steps": 1, "learning_rate": 0, "weight_updates_per_round": 1}
    trainer = train(warm_start, tmp_path, rewards=["bleu", "recall"], **settings)
    scores = trainer.predict(towns(8)).metrics
    assert logged(trainer, "rewards/bleu/policy") == pytest.approx([scores["test_bleu"] / 100])
    assert scores["test_bleu"] / 100 < logged(trainer, "rewards/bleu/expert")[0] < 0.9
    assert logged(trainer, "rewards/recall/expert") == [1]


def test_other_references_do_set_a_goal(warm_start, tmp_path):
    data = towns(4)
    for example in data:
        example.references *= 2
    trainer = train(warm_start, tmp_path, data=data, rewards=["bleu"], weight_learner="shortfall", max_steps=1)
    assert logged(trainer, "rewards/bleu/expert") == [1, 1]


@pytest.mark.parametrize("setting", [{"bleu_multiplier": True}, {"weight_learning_rate": 2}])
def test_settings_of_the_papers_learner_are_refused(setting, tmp_path):
    with pytest.raises(InputError, match=next(iter(setting))):
        make_trainer("pointer", tmp_path, weight_learner="shortfall", **setting)
