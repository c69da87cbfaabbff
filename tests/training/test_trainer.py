import json
import math

import pytest
import torch
from helpers import KINDS, flat, logged, make_trainer, tiny_policy, towns, train

from irltt import TableToText, load_tables
from irltt.errors import InputError
from irltt.tables.example import Example

BARE = [Example(example.id, example.table) for example in towns(4)]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_trains_saves_and_reloads(kind, tmp_path):
    splits = {"data": load_tables(towns(8)), "held_out": towns(3, seed=1), "max_completion_length": 24}
    train(kind, tmp_path / "mle", stage="mle", num_train_epochs=2, learning_rate=1e-2, **splits)
    trainer = train(tmp_path / "mle", tmp_path / "irl", num_train_epochs=1, **splits)
    generator = TableToText.from_pretrained(tmp_path / "irl")
    assert [result["text"] for result in generator(splits["held_out"])] == trainer.predict(
        splits["held_out"]
    ).predictions
    assert torch.equal(flat(generator.model.parameters()), flat(trainer.model.parameters()))
    assert generator.model.config.use_cache
    assert generator.model.generation_config.num_beams == 3
    assert json.loads((tmp_path / "irl/reward_weights.json").read_text())["weights"] == trainer.reward_weights


@pytest.mark.parametrize("settings", [{}, {"advantage": "greedy_baseline", "num_generations": 2}])
def test_both_advantages_raise_a_reward_without_any_reference(warm_start, tmp_path, settings):
    def longer(completion_ids):
        return [len(ids) / 30 for ids in completion_ids]

    data = [Example(example.id, example.table) for example in towns(48)]
    settings = {"per_device_train_batch_size": 16, "learning_rate": 1e-2, "num_train_epochs": 4, **settings}
    rewards = logged(train(warm_start, tmp_path, stage="rl", data=data, rewards=longer, **settings), "reward")
    assert rewards[-1] > rewards[0] + 0.1


def test_the_best_model_is_kept_with_the_weights_that_trained_it(warm_start, tmp_path):
    snapshots = {}

    def second_is_best(completions, trainer_state):
        snapshots.setdefault(trainer_state.global_step, flat(trainer.model.parameters()))
        return [float(trainer_state.global_step == 2)] * len(completions)

    settings = {"max_steps": 5, "steps_per_round": 1, "eval_steps": 1, "save_steps": 3}
    rewards = ["recall", "bleu", second_is_best]
    trainer = make_trainer(
        warm_start,
        tmp_path,
        held_out=towns(2, seed=1),
        rewards=rewards,
        metric_for_best_model="second_is_best",
        **settings,
    )
    trainer.train()
    weights = logged(trainer, "rewards/recall/weight")
    assert trainer.reward_weights["recall"] == weights[3] != weights[-1]
    assert torch.equal(flat(TableToText.from_pretrained(tmp_path).model.parameters()), snapshots[2])
    assert not torch.equal(snapshots[2], snapshots[5])


def test_without_an_eval_dataset_the_last_model_is_kept_and_that_is_said(tmp_path, caplog):
    trainer = train("pointer", tmp_path, stage="mle", max_steps=3)
    assert "the last model is kept" in caplog.text
    assert torch.equal(flat(TableToText.from_pretrained(tmp_path).model.parameters()), flat(trainer.model.parameters()))


def test_the_logs_hold_numbers_and_the_texts_go_to_a_file(warm_start, tmp_path, capsys):
    def chatty(completions, log_metric, log_extra, worth):
        log_metric("chatty/worth", worth[0])
        log_extra("upper", [text.upper() for text in completions])
        return [0] * len(completions)

    data = load_tables(towns(4)).add_column("worth", [5] * 4)
    trainer = train(warm_start, tmp_path, data=data, rewards=["recall", chatty], num_train_epochs=1)
    logs = {key: value for entry in trainer.state.log_history for key, value in entry.items()}
    assert {f"rewards/recall/{side}" for side in ("mean", "expert", "policy", "weight")} <= logs.keys()
    assert {"irl/repeated_demonstrations", "completions/mean_length", "reward", "loss"} <= logs.keys()
    assert (logs["chatty/worth"], logs["rewards/recall/expert"]) == (5, 1)
    assert all(math.isfinite(value) for value in logs.values())
    samples = list(map(json.loads, (tmp_path / "samples.jsonl").read_text().splitlines()))
    assert [sample["upper"] for sample in samples] == [sample["text"].upper() for sample in samples]
    assert len(samples) == 3
    assert capsys.readouterr().out == ""


def test_an_mle_epoch_reads_every_reference_and_another_every_table(tmp_path):
    data = towns(3)
    data[0].references, data[2].references = ["One.", "Two."], []

    def items(stage, epoch):
        batches = make_trainer("pointer", tmp_path, stage=stage, data=data).get_train_dataloader()
        batches.set_epoch(epoch)
        return {item for batch in batches for item in batch["batch"].items}

    assert items("mle", 0) == {(0, 0), (0, 1), (1, 0)}
    assert items("rl", 0) == {(0, 0), (1, 0), (2, None)}
    assert items("rl", 1) == {(0, 1), (1, 0), (2, None)}


def test_empty_generations_are_scored(tmp_path):
    policy = tiny_policy("t5")
    policy.model.lm_head.register_forward_hook(lambda _, __, logits: logits + 100 * (torch.arange(500) == 1))
    trainer = train(policy, tmp_path, held_out=towns(2), max_steps=1)
    assert trainer.predict(towns(2)).predictions == ["", ""]
    assert logged(trainer, "eval_f1") == logged(trainer, "reward") == [0]


def test_a_pretrained_models_decoding_settings_are_dropped(tmp_path):
    policy = tiny_policy("bart")
    policy.model.generation_config.update(no_repeat_ngram_size=3, forced_bos_token_id=2, num_beams=4)
    config = make_trainer(policy, tmp_path, generation_kwargs={"length_penalty": 2.0}).model.generation_config
    assert (config.no_repeat_ngram_size, config.forced_bos_token_id, config.forced_eos_token_id) == (None, None, None)
    assert (config.num_beams, config.length_penalty) == (3, 2.0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": []}, "train_dataset: has no tables"),
        ({"data": [{"text": "Hi."}]}, "train_dataset: example 0: the table is empty"),
        ({"data": BARE, "stage": "mle"}, "the training tables have none"),
        ({"data": BARE, "stage": "rl", "rewards": ["bleu"]}, "'bleu' needs references"),
        ({"held_out": BARE}, "metric_for_best_model='f1' needs references"),
        ({"held_out": BARE, "metric_for_best_model": "recal"}, "did you mean 'recall'"),
        ({"rewards": ["eloquence"]}, "unknown reward 'eloquence'"),
        ({"rewards": []}, "at least one reward"),
        ({"rewards": {"mine": lambda completions: [math.nan] * len(completions)}}, "'mine': returned NaN"),
        ({"rewards": {"mine": lambda: [0]}, "stage": "rl"}, "'mine': returned the wrong length"),
        ({"rewards": ["recall", "bleu"], "reward_weights": {"recall": 1}}, "no weight for bleu"),
        ({"reward_weights": {"os:system": 1}}, "not built in; pass it in reward_funcs"),
        ({"reward_targets": {"blue": 1}}, "reward_targets: unknown reward 'blue'"),
        ({"min_reward_weights": {"bleu": 0.6, "recall": 0.6}, "weight_learner": "paper"}, "sum to more than 1"),
        ({"bleu_multiplier": True}, "belongs to weight_learner='paper'"),
        ({"reward_directions": {"recall": 2}}, "give 1 if more is better"),
        ({"rewards": ["recall"], "bleu_multiplier": True, "weight_learner": "paper"}, "needs the reward 'bleu'"),
        ({"stage": "ppo"}, "unknown stage 'ppo'"),
        ({"temperature": 0}, "temperature must be above 0"),
        ({"num_generations": 1}, "num_generations of 2 or more"),
        ({"generation_kwargs": {"beams": 2}}, "unknown generation_kwargs key 'beams'"),
    ],
)
def test_bad_input_stops_by_the_first_step(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train("pointer", tmp_path, max_steps=1, **settings)
    assert not list(tmp_path.glob("*.safetensors"))
