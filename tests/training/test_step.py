"""The trainer's loss, on real models."""

import itertools

import pytest
import torch
from helpers import KINDS, flat, make_trainer, tiny_policy, towns

from irltt.packed.language import WeightedSequence
from irltt.policies.pointer import PointerPolicy
from irltt.tables.records import to_example


def gradient(trainer):
    """That of the first optimiser step, through `Trainer`'s own accumulation."""
    seen = []
    trainer.create_optimizer().register_step_pre_hook(lambda *_: seen.append(flat(p.grad for p in parameters)))
    parameters = [parameter for parameter in trainer.model.parameters() if parameter.requires_grad]
    trainer.train()
    return seen[0]


ONE_STEP = {"max_steps": 1, "max_grad_norm": 0, "save_strategy": "no"}


def variety(completion_ids):
    return [sum(ids) % 7 / 7 for ids in completion_ids]


def test_the_trainers_policy_gradient_matches_the_true_one(tmp_path):
    """A pointer-generator that can write three tokens and stop, cut at three tokens: 40 texts."""
    example = to_example({"name": "Ada", "text": "Ada is here"}, "0")
    torch.manual_seed(0)
    policy = PointerPolicy.untrained([example], hidden_size=4, min_count=1)
    end, words = policy.tokenizer.eos_token_id, [4, 5, 6]
    texts = [[*ids, end][:3] for n in range(4) for ids in itertools.product(words, repeat=n)]
    policy.model.eval()
    probabilities = policy.score([example.table], [WeightedSequence(0, ids, 0.8) for ids in texts]).log_probs.exp()
    assert probabilities.sum().item() == pytest.approx(1)
    expected_reward = probabilities @ torch.tensor(variety(texts))
    truth = flat(torch.autograd.grad(-expected_reward, policy.model.parameters()))

    policy.rows_per_pass = 10**6
    settings = {"num_generations": 20_000, "max_completion_length": 3, "temperature": 0.8, "pg_coef": 1, "ce_coef": 0}
    trainer = make_trainer(policy, tmp_path, stage="rl", data=[example], rewards=variety, **settings, **ONE_STEP)
    assert (gradient(trainer) - truth).norm() < 0.08 * truth.norm()


@pytest.mark.parametrize("kind", KINDS)
def test_accumulating_four_times_one_gives_the_gradient_of_one_times_four(kind, tmp_path):
    data = towns(4)
    data[1].references = []

    def run(size, **more):
        sizes = {"per_device_train_batch_size": size, "gradient_accumulation_steps": 4 // size}
        settings = {"stage": "rl", "data": data, "rewards": variety, "max_completion_length": 12}
        return gradient(make_trainer(kind, tmp_path, **settings, **sizes, **ONE_STEP, **more))

    whole = run(4)
    assert whole.norm() > 0.01
    torch.testing.assert_close(run(1), whole, atol=1e-4, rtol=1e-3)
    if kind != "pointer":
        torch.testing.assert_close(run(2, activation_checkpointing=True), whole, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("size", [1, 4])
def test_the_mle_loss_is_the_mean_over_all_tokens_of_the_step(size, tmp_path):
    """Three examples in a step of four parts, so one part is empty."""
    data, plain = towns(3), tiny_policy("t5", dropout_rate=0.0)
    labels = plain.tokenizer([example.references[0] for example in data], padding=True, return_tensors="pt").input_ids
    inputs = plain.encode([example.table for example in data])
    loss = plain.model(**inputs, labels=labels.masked_fill(labels == 0, -100)).loss
    sizes = {"per_device_train_batch_size": size, "gradient_accumulation_steps": 4 // size}
    trainer = make_trainer(tiny_policy("t5", dropout_rate=0.0), tmp_path, stage="mle", data=data, **sizes, **ONE_STEP)
    expected = flat(torch.autograd.grad(loss, plain.model.parameters()))
    torch.testing.assert_close(gradient(trainer), expected, atol=1e-5, rtol=1e-3)
    assert trainer.state.log_history[0]["loss"] == pytest.approx(loss.item(), rel=1e-5)


def test_the_loss_mixes_its_two_terms_nine_to_one(tmp_path):
    def run(**coefficients):
        settings = {"stage": "rl", "rewards": variety, "max_completion_length": 12}
        return gradient(make_trainer("pointer", tmp_path, **settings, **ONE_STEP, **coefficients))

    torch.testing.assert_close(run(), 0.9 * run(pg_coef=1, ce_coef=0) + 0.1 * run(pg_coef=0, ce_coef=1))


def test_best_sample_is_fine_tuning_on_each_tables_best_text(tmp_path):
    drawn = []

    def kept(completion_ids):
        drawn.extend(completion_ids)
        return variety(completion_ids)

    data, plain = towns(1), tiny_policy("t5", dropout_rate=0.0)
    settings = {"stage": "rl", "advantage": "best_sample", "pg_coef": 1, "ce_coef": 0, "max_completion_length": 12}
    trainer = make_trainer(tiny_policy("t5"), tmp_path, data=data, rewards=kept, **settings, **ONE_STEP)
    found = gradient(trainer)
    scores = variety(drawn)
    inputs = plain.encode([data[0].table])
    best = [ids for ids, score in zip(drawn, scores, strict=True) if score == max(scores)]
    loss = min(plain.model(**inputs, labels=torch.tensor([ids])).loss * len(ids) for ids in best)
    assert len(best) < len(drawn) == 4
    expected = flat(torch.autograd.grad(loss / 12, plain.model.parameters()))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)
