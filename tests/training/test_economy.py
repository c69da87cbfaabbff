"""`reward_shares`, and the work that a step leaves out."""

import pytest
import torch
from helpers import flat, logged, make_trainer, towns, train

from irltt.errors import InputError
from irltt.packed.pointer.path import PointerPath
from irltt.training.batches import TableBatch

SHORT = {"max_completion_length": 8, "save_strategy": "no"}


def variety(completion_ids):
    return [sum(ids) % 7 / 7 for ids in completion_ids]


def other(completion_ids):
    return [sum(ids) % 5 / 5 for ids in completion_ids]


def test_over_many_epochs_the_gradient_is_the_exact_one(tmp_path):
    def mean_gradient(epochs, shares):
        settings = {"stage": "rl", "data": towns(4), "rewards": [variety, other], "ce_coef": 0, **SHORT}
        trainer = make_trainer("pointer", tmp_path, reward_shares=shares, **settings)
        trainer.model.eval()
        batches = [TableBatch([(index, 0) for index in range(4)], epoch, 1, 1) for epoch in epochs]
        losses = [trainer.objective.loss(batch, 0, trainer.model) for batch in batches]  # one step, so the same samples
        return flat(torch.autograd.grad(sum(losses) / len(losses), trainer.model.parameters()))

    exact = mean_gradient([0], None)
    assert (mean_gradient([0], {"other": 0.5}) - exact).norm() > 0.3 * exact.norm()
    assert (mean_gradient(range(150), {"other": 0.5}) - exact).norm() < 0.12 * exact.norm()


def test_each_epoch_scores_its_share_of_whole_groups(tmp_path):
    seen = []

    def costly(id, trainer_state):
        seen.extend((trainer_state.global_step // 2, table) for table in id)
        return [0.5] * len(id)

    settings = {"stage": "rl", "num_train_epochs": 3, "rewards": [variety, costly], **SHORT}
    trainer = train("pointer", tmp_path, reward_shares={"costly": 0.25}, **settings)
    assert [epoch for epoch, _ in sorted(set(seen))] == [0, 0, 1, 1, 2, 2]
    assert len(seen) == 6 * 4
    assert len({table for _, table in seen}) > 2
    assert logged(trainer, "rewards/costly/mean") == [0.5] * 3


@pytest.mark.parametrize(
    ("best_by", "left_out"),
    [("f1", {"loss", "variety", "other"}), ("loss", {"variety", "other"}), ("eval_other", {"loss", "variety"})],
)
def test_a_quick_evaluation_scores_only_the_texts_and_what_chooses_the_best_model(tmp_path, best_by, left_out):
    def scores(quick):
        settings = {"held_out": towns(3, 1), "rewards": [variety, other], "metric_for_best_model": best_by, **SHORT}
        trainer = make_trainer("pointer", tmp_path, quick_eval=quick, **settings)
        return trainer.evaluation_of(trainer.held_out).scores

    whole = scores(False)
    assert left_out < whole.keys()
    assert scores(True) == {name: score for name, score in whole.items() if name not in left_out}


def test_weight_updates_compare_experts_and_samples_on_the_same_few_tables(tmp_path):
    def size(tables):
        return [len(table[0]["value"]) / 10 for table in tables]  # alike for a table's expert and its sample

    trainer = train("pointer", tmp_path, rewards=["bleu", size], reward_shares={"size": 0.25}, max_steps=1, **SHORT)
    panel = [towns(8)[index].table for index in trainer.reward_learning.subsampler.order[:2]]
    assert logged(trainer, "rewards/size/expert") == pytest.approx([sum(size(panel)) / 2] * 2)
    assert logged(trainer, "rewards/size/policy")[0] == pytest.approx(sum(size(panel)) / 2)


def test_even_a_small_update_scores_every_reward(tmp_path):
    settings = {"num_weight_samples": 1, "weight_updates_per_round": 6, "max_steps": 1, **SHORT}
    trainer = train("pointer", tmp_path, rewards=["bleu", "recall"], reward_shares={"recall": 0.01}, **settings)
    assert len(logged(trainer, "rewards/recall/policy")) == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward_shares": {"recall": 0}}, "above 0 and at most 1"),
        ({"reward_shares": {"recall": 25}}, "above 0 and at most 1"),
        ({"reward_shares": {"recal": 0.5}}, "reward_shares.*recall"),
        ({"reward_shares": {"recall": 0.5}, "advantage": "greedy_baseline"}, "would bias greedy_baseline"),
    ],
)
def test_wrong_shares_are_refused(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        make_trainer("pointer", tmp_path, **settings)


def test_a_table_whose_samples_tie_is_not_computed(tmp_path, monkeypatch):
    def tied_but_for_one(id, completion_ids):
        return [row / 7 if table == "town-2" else 0.1 for row, table in enumerate(id)]

    computed, real = [], PointerPath.loss
    monkeypatch.setattr(PointerPath, "loss", lambda *given: computed.append(given[1:]) or real(*given))
    train("pointer", tmp_path, stage="rl", data=towns(4), rewards=tied_but_for_one, ce_coef=0, max_steps=1, **SHORT)
    assert [(len(inputs["input_ids"]), len(texts)) for inputs, texts in computed] == [(1, 4)]


def test_fast_paths_can_be_switched_off(tmp_path, monkeypatch):
    monkeypatch.delattr(PointerPath, "__init__")
    trainer = train("pointer", tmp_path, held_out=towns(2), max_steps=1, kl_coef=0.1, fast_paths=False, **SHORT)
    assert trainer.state.global_step == 1
