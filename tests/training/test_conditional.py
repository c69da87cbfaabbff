"""The default learner in the trainer."""

import random
import shutil
from dataclasses import replace

import pytest
import torch
from helpers import flat, logged, make_trainer, towns, train

from irltt import IRLConfig
from irltt.irl.collapse import WINDOW, CollapseWatch
from irltt.pretrained.saved import SavedReward
from irltt.rewards.reward_set import Completion

SETTINGS = {"max_steps": 4, "steps_per_round": 2, "max_completion_length": 40}


def length(completions):
    return [len(text) for text in completions]


def noise(completions):
    return [random.Random(text).random() for text in completions]


@pytest.fixture(scope="module")
def plain(warm_start, tmp_path_factory):
    settings = {"rewards": ["recall", length, noise], "held_out": towns(6, seed=1), "load_best_model_at_end": False}
    return train(warm_start, tmp_path_factory.mktemp("plain"), **SETTINGS, **settings, save_steps=1, save_total_limit=9)


@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (1, 12345.678), (-1, 0), (-0.001, 3)])
def test_scaling_shifting_or_negating_a_reward_trains_the_very_same_model(plain, warm_start, tmp_path, factor, offset):
    changed = {"length": lambda completions: [factor * len(text) + offset for text in completions]}
    other = train(warm_start, tmp_path, rewards=["recall", changed, noise], **SETTINGS)
    assert torch.equal(flat(other.model.parameters()), flat(plain.model.parameters()))
    expected = plain.reward_weights | {"length": plain.reward_weights["length"] / factor}
    assert other.reward_weights == pytest.approx(expected, rel=1e-9)
    assert plain.reward_weights["length"] != 0


@pytest.mark.parametrize("step", [1, 2])
def test_it_resumes_to_the_same_bits(plain, warm_start, tmp_path, step):
    shutil.copytree(f"{plain.args.output_dir}/checkpoint-{step}", tmp_path / f"checkpoint-{step}")
    settings = {"rewards": ["recall", length, noise], "held_out": towns(6, seed=1), "load_best_model_at_end": False}
    resumed = make_trainer(warm_start, tmp_path, **SETTINGS, **settings)
    resumed.train(True)
    assert torch.equal(flat(resumed.model.parameters()), flat(plain.model.parameters()))
    assert (resumed.reward_weights, resumed.evidence) == (plain.reward_weights, plain.evidence)


def test_the_intervals_and_the_held_out_test_are_in_the_log_the_card_and_the_report(plain):
    folder, test = plain.args.output_dir, plain.evidence["held_out"]
    low, high = SavedReward.load(folder).evidence["intervals"]["recall"]
    assert [logged(plain, f"rewards/recall/weight_{end}")[-1] for end in ("low", "high")] == [low, high]
    assert (logged(plain, "irl/expert_first")[-1], test["tables"], test["texts"]) == (test["learned"], 6, 9)
    for name in ("README.md", "report.html"):
        with open(f"{folder}/{name}", encoding="utf-8") as file:
            page = file.read()
        assert f"{low:.3f} to {high:.3f}" in page
        assert f"first in {test['learned']:.0%}, and equal weights do in {test['uniform']:.0%}" in page


def test_odd_rewards_are_handled_and_named(warm_start, tmp_path, caplog):
    odd = {
        "constant": lambda completions: [0.1] * len(completions),
        "copy": lambda completions: [7 - 2 * len(text) for text in completions],
        "some": lambda completions, id: [
            n if i < "town-4" else None for n, i in zip(noise(completions), id, strict=True)
        ],
        "never": lambda completions: [None] * len(completions),
    }
    weights = train(warm_start, tmp_path, rewards=[length, odd, "bleu"], **SETTINGS).reward_weights
    assert (weights["constant"], weights["never"]) == (0, 0)
    assert weights["copy"] == pytest.approx(-weights["length"] / 2)
    assert weights["some"] != 0 < weights["bleu"]
    remarks = [
        "'constant' has been the same",
        "'copy' duplicates 'length'",
        "'some' returned None",
        "'never' has given no",
    ]
    assert [caplog.text.count(remark) for remark in [*remarks, "'bleu' would score a demonstration"]] == [1] * 5


def test_a_target_raises_a_weight_against_the_experts_and_says_if_it_is_missed(warm_start, tmp_path, caplog):
    rewards = ["recall", {"brevity": lambda completions: [-len(text) for text in completions]}]
    settings = SETTINGS | {"steps_per_round": 1, "learning_rate": 0, "reward_targets": {"brevity": 0, "recall": 0.01}}
    trainer = train(warm_start, tmp_path, rewards=rewards, **settings)
    assert trainer.reward_weights["brevity"] > 0
    assert trainer.reward_learning.learner.ascent.multipliers[0] == 0
    assert "the target for 'brevity' was not met" in caplog.text
    assert "'recall' was not met" not in caplog.text
    assert "The target of 0.01 for recall was met" in (tmp_path / "README.md").read_text()


def test_the_papers_learner_names_this_one_when_its_samples_degenerate(warm_start, tmp_path, caplog):
    train(
        warm_start,
        tmp_path,
        data=towns(24),
        rewards=["recall", length],
        reward_weights=[0.5, 0.5],
        max_steps=1,
        weight_learner="paper",
    )
    assert "weight_learner='conditional'" in caplog.text
    assert "beats the experts" not in caplog.text


@pytest.mark.parametrize(
    ("settings", "steps_and_tables"),
    [
        ({}, (35, 500, 500)),
        ({"num_train_epochs": 20}, (7, 63, 16)),
        ({"num_train_epochs": 3}, (4, 63, 16)),
        ({"max_steps": 2}, (1, 63, 16)),
        ({"max_steps": 160, "per_device_train_batch_size": 24}, (8, 63, 48)),
        ({"max_steps": 160, "num_weight_samples": 24}, (8, 24, 24)),
        ({"max_steps": 160, "epochs_per_round": 5}, (35, 500, 500)),
        ({"max_steps": 160, "steps_per_round": 50}, (50, 500, 500)),
    ],
)
def test_a_short_run_gets_short_rounds_unless_their_length_is_given(tmp_path, settings, steps_and_tables):
    assert IRLConfig(tmp_path, **settings).schedule(steps_per_epoch=7, samples_per_table=8) == steps_and_tables


def test_a_short_run_updates_its_weights_after_step_0(warm_start, tmp_path):
    trainer = train(warm_start, tmp_path, rewards=["recall", length], max_steps=2, max_completion_length=20)
    assert [entry["step"] for entry in trainer.state.log_history if "irl/round" in entry] == [0, 0, 1, 1]


def test_it_says_when_the_samples_merely_repeat_the_demonstrations(warm_start, tmp_path, caplog):
    settings = {"max_steps": 1, "temperature": 1e-3, "num_beams": 1, "max_completion_length": 60}
    trainer = train(warm_start, tmp_path / "new", data=(data := towns(4)), **settings)
    assert "merely repeat" not in caplog.text
    for example, text in zip(
        data, make_trainer(warm_start, tmp_path, **settings).predict(data).predictions, strict=True
    ):
        example.references = [text]
    trainer = train(warm_start, tmp_path / "known", data=data, **settings)
    assert logged(trainer, "irl/repeated_demonstrations")[0] == 1
    assert caplog.text.count("100% of the samples merely repeat their demonstration") == 1


@pytest.mark.parametrize(
    ("later", "sign"),
    [
        ("Town {n} is old and old and old and old and old.", "100% of them loop"),
        ("It is a town that lies on the river Aa.", "100% of them are also written for other inputs"),
        ("Town {n}.", "they have 8 characters"),
        ("Town {n} is a port on the coast of Dal.", None),
    ],
)
@pytest.mark.parametrize("gain", [1, -1])
def test_a_collapse_is_reported_once_and_only_while_the_reward_rises(later, sign, gain, caplog):
    watch, [example] = CollapseWatch(), towns(1)
    for text, score in [("Town {n} lies on the river Aa, in Dal.", 0), (later, gain), (later, gain)]:
        texts = [Completion(example, text.format(n=n), [], str(n), []) for n in range(WINDOW)]
        watch.add(texts, torch.full((WINDOW, 1), float(score)), torch.ones(1))
    assert [sign in message for message in caplog.messages] == [True] * bool(sign and gain > 0)


@pytest.mark.parametrize(("answers", "warnings"), [(["Yes.", "No."], 0), (["Yes."], 1)])
def test_short_answers_may_recur_until_one_drives_out_the_others(answers, warnings, caplog):
    watch, [example] = CollapseWatch(), towns(1)
    for score, pool in enumerate([[f"No {n}." for n in range(WINDOW)], answers]):
        texts = [Completion(example, pool[n % len(pool)], [], str(n), []) for n in range(WINDOW)]
        watch.add(texts, torch.full((WINDOW, 1), float(score)), torch.ones(1))
    assert len(caplog.messages) == warnings


def mostly_undescribed():
    return [replace(each, references=each.references * (number < 4)) for number, each in enumerate(towns(24))]


def test_a_fault_that_shows_only_on_undescribed_tables_raises_its_reward(warm_start, tmp_path):
    def run(name, penalty):
        def checked(completions, references):
            return [n - penalty * (not own) for n, own in zip(noise(completions), references, strict=True)]

        rewards = {"rewards": [{"checked": checked}, "recall"], "reward_directions": {"checked": 1}}
        return train(warm_start, tmp_path / name, data=mostly_undescribed(), **rewards, max_steps=1).reward_weights

    behind, ahead = run("behind", 9), run("ahead", -9)
    assert behind["checked"] / behind["recall"] > 2 * ahead["checked"] / ahead["recall"] > 0


def test_a_run_with_undescribed_tables_resumes_to_the_same_bits(warm_start, tmp_path):
    settings = {"data": mostly_undescribed(), "rewards": ["recall", "concision"], "save_steps": 1, **SETTINGS}
    whole = train(warm_start, tmp_path / "whole", **settings, save_total_limit=9)
    shutil.copytree(tmp_path / "whole/checkpoint-1", tmp_path / "rest/checkpoint-1")
    resumed = make_trainer(warm_start, tmp_path / "rest", **settings)
    resumed.train(True)
    assert whole.reward_learning.learner.ascent.behind.any()
    assert resumed.reward_weights == whole.reward_weights
    assert torch.equal(flat(resumed.model.parameters()), flat(whole.model.parameters()))


def test_at_a_rate_of_zero_the_standardised_rewards_count_equally(warm_start, tmp_path):
    settings = {"rewards": ["recall", length, noise], "reward_directions": {"length": -1}, "weight_learning_rate": 0}
    trainer = train(warm_start, tmp_path, data=mostly_undescribed(), **settings, **SETTINGS)
    influences = [weight * trainer.evidence["spreads"][name] for name, weight in trainer.reward_weights.items()]
    assert influences == pytest.approx([influences[0], -influences[0], 0])
    assert influences[0] > 0
    assert r"weight\_learning\_rate=0," in (tmp_path / "README.md").read_text()
