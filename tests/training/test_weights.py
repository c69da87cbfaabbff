"""The paper's reward update inside real runs."""

import json
from collections import Counter
from functools import partial

import helpers
import pytest
from helpers import logged, towns

from irltt import IRLConfig

train, make_trainer = (partial(each, weight_learner="paper") for each in (helpers.train, helpers.make_trainer))
SHORT = {"max_steps": 2, "steps_per_round": 1}


def by_author(expert, policy):
    """A reward with one value for the references and another for samples, even those that equal a reference."""
    return lambda completions, references: [
        expert if text is given[0] else policy for text, given in zip(completions, references, strict=True)
    ]


def test_the_defaults_are_the_papers(tmp_path):
    args = IRLConfig(tmp_path)
    assert (args.stage, args.num_train_epochs / args.epochs_per_round) == ("irl", 20)
    assert (args.weight_updates_per_round, args.num_weight_samples, args.weight_learning_rate) == (2, 500, 0.1)
    args.choose_metric(has_prompts=False, has_validation_texts=True)
    assert (args.pg_coef, args.ce_coef, args.num_beams, args.metric_for_best_model) == (0.9, 0.1, 3, "f1")
    assert IRLConfig(tmp_path, stage="mle").num_train_epochs == 20


@pytest.mark.parametrize("accumulation", [1, 2])
def test_a_round_is_two_weight_updates_and_then_five_epochs(accumulation, tmp_path):
    settings = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": accumulation, "save_strategy": "no"}
    trainer = train(
        "pointer", tmp_path, data=towns(3), num_train_epochs=11, max_completion_length=3, min_rounds=1, **settings
    )
    events = "".join("w" if "irl/round" in entry else "e" for entry in trainer.state.log_history[:-1])
    assert events == "wweeeee" * 2 + "wwe"
    assert set(logged(trainer, "irl/num_samples")) == {3}


def test_the_weights_follow_eq_3_from_zero(warm_start, tmp_path):
    trainer = train(warm_start, tmp_path, rewards={"a": by_author(1, 0.4), "b": by_author(0.5, 0.3)}, max_steps=1)
    assert logged(trainer, "rewards/a/weight") == pytest.approx([0.75, 0.75])
    trainer = train(
        warm_start,
        tmp_path,
        rewards={"a": by_author(1, 0.4), "b": by_author(0.5, 0.7)},
        reward_weights={"a": 0, "b": 1},
        weight_normalization="none",
        max_steps=1,
    )
    assert trainer.reward_weights == pytest.approx({"a": 0.12, "b": 0.96})


def test_a_policy_that_beats_the_experts_on_one_component_is_reported(warm_start, tmp_path, caplog):
    trainer = train(warm_start, tmp_path, rewards={"won": by_author(0, 0.9), "lost": by_author(0.1, 0)}, **SHORT)
    assert trainer.reward_weights == {"won": 0, "lost": 1}
    assert caplog.text.count("the policy beats the experts on 'won'") == 1


def test_a_policy_that_beats_the_experts_on_all_keeps_uniform_weights(warm_start, tmp_path, caplog):
    trainer = train(warm_start, tmp_path, rewards={"a": by_author(0, 0.9), "b": by_author(0, 0.1)}, **SHORT)
    assert trainer.reward_weights == {"a": 0.5, "b": 0.5}
    assert "no reward weight came out positive" in caplog.text


def test_targets_replace_the_experts_and_floors_hold(warm_start, tmp_path):
    rewards = {"a": by_author(0, 0.7), "b": by_author(0.1, 0), "c": by_author(0, 1)}
    settings = {"reward_targets": {"a": 1.0}, "min_reward_weights": {"c": 0.2}, "weight_updates_per_round": 1}
    trainer = train(warm_start, tmp_path, rewards=rewards, max_steps=1, **settings)
    assert trainer.reward_weights == pytest.approx({"a": 0.6, "b": 0.2, "c": 0.2})


@pytest.mark.parametrize("others", [[], ["recall"]])
def test_a_constant_and_an_absent_component_get_no_weight(warm_start, tmp_path, caplog, others):
    idle = {"constant": by_author(0.3, 0.3), "absent": by_author(None, None)}
    trainer = train(warm_start, tmp_path, rewards=[idle, *others], **SHORT)
    expected = {"constant": 0, "absent": 0, "recall": 1} if others else {"constant": 0.5, "absent": 0.5}
    assert trainer.reward_weights == pytest.approx(expected)
    assert "'absent' applied to no table" in caplog.text
    assert all(parameter.isfinite().all() for parameter in trainer.model.parameters())


def test_the_multiplier_scales_the_experts_bleu_and_moves_once_a_round(warm_start, tmp_path):
    rewards = {"bleu": by_author(1, 0.2)}
    trainer = train(warm_start, tmp_path, rewards=rewards, bleu_multiplier=True, weight_normalization="none", **SHORT)
    assert logged(trainer, "irl/bleu_multiplier") == pytest.approx([1, 1, 0.6, 0.6])
    assert logged(trainer, "rewards/bleu/weight") == pytest.approx([0.08, 0.16, 0.2, 0.24])


def test_experts_are_scored_once_and_against_their_other_references(warm_start, tmp_path):
    data, seen = towns(4), Counter()
    data[0].references = ["One.", "Two."]

    def spy(completions, references):
        pairs = zip(completions, references, strict=True)  # by identity, since a sample may equal a reference
        seen.update((text, *given) for text, given in pairs if any(text is own for own in experts))
        return [0] * len(completions)

    trainer = make_trainer(warm_start, tmp_path, data=data, rewards=spy, max_steps=4, steps_per_round=1)
    experts = [text for example in trainer.train_dataset for text in example.references]
    trainer.train()
    assert seen["One.", "Two."] == seen["Two.", "One."] == 1
    assert [seen[example.references[0], example.references[0]] for example in data[1:]] == [1, 1, 1]


def test_tables_without_references_train_but_stay_out_of_the_comparison(warm_start, tmp_path):
    data, seen = towns(4), set()
    for example in data[1:]:
        example.references = []

    def has_reference(references, id):
        seen.update(id)
        return [len(given) for given in references]

    settings = {"per_device_train_batch_size": 1, "num_train_epochs": 1, "logging_steps": 1, "min_rounds": 1}
    trainer = train(warm_start, tmp_path, data=data, rewards=["recall", "bleu", has_reference], **settings)
    assert len(seen) == 4
    assert logged(trainer, "rewards/has_reference/policy") == logged(trainer, "rewards/has_reference/expert") == [1, 1]
    assert (len(logged(trainer, "rewards/recall/mean")), len(logged(trainer, "rewards/bleu/mean"))) == (4, 1)


def test_each_kind_of_importance_weight_has_its_own_sample_size(warm_start, tmp_path):
    def size(kind):
        trainer = train(
            warm_start, tmp_path, data=towns(40), importance_weights=kind, num_weight_samples=30, max_steps=1
        )
        return logged(trainer, "irl/effective_sample_size")[0]

    assert size("sequence") < 3 < size("per_token") < size("policy") == pytest.approx(30)


def test_rl_keeps_the_weights_and_the_scale_of_a_saved_run(warm_start, tmp_path):
    def size(completions):
        return [len(text) for text in completions]

    size.needs_scaling = True
    learned = train(warm_start, tmp_path / "irl", rewards=["recall", size], **SHORT)
    fixed = train(
        warm_start,
        tmp_path / "rl",
        stage="rl",
        data=towns(4, seed=9),
        rewards=[size, "recall"],
        reward_weights=tmp_path / "irl",
        **SHORT,
    )
    assert fixed.reward_weights == learned.reward_weights
    files = [json.loads((tmp_path / name / "reward_weights.json").read_text()) for name in ("irl", "rl")]
    low, high = files[0]["scaling"]["size"]
    assert files[1]["scaling"] == files[0]["scaling"]
    assert low <= min(len(example.references[0]) for example in towns(8)) < high
    assert make_trainer(warm_start, tmp_path, stage="rl", rewards=["recall", "bleu"]).reward_weights == {
        "recall": 0.5,
        "bleu": 0.5,
    }
