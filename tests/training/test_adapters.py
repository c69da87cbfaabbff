import itertools

import pytest
import torch
from helpers import flat, logged, make_trainer, tiny_policy, towns, train
from peft import LoraConfig, PromptTuningConfig

from irltt import TableToText
from irltt.errors import InputError
from irltt.packed.language import WeightedSequence
from irltt.policies.loading import load_policy

SHORT = {"max_steps": 2, "learning_rate": 1e-2, "max_completion_length": 8}


def log_probs(policy):
    policy.model.eval()
    example = towns(1)[0]
    text = WeightedSequence(0, policy.target(example.table, example.references[0]))
    return policy.score([example.table], [text]).log_probs.item()


@pytest.fixture(params=["t5", "bart", "gpt2", "llama"])
def base(request, tmp_path):
    policy = tiny_policy(request.param)
    policy.model.save_pretrained(tmp_path / "base")
    policy.tokenizer.save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def test_an_adapter_goes_through_all_stages_and_is_saved_apart_or_merged(base, tmp_path):
    lora = {"extra": {"peft_config": LoraConfig(r=2, lora_dropout=0.1)}, "held_out": towns(2), **SHORT}
    train(base, tmp_path / "mle", stage="mle", **lora)
    train(tmp_path / "mle", tmp_path / "rl", stage="rl", activation_checkpointing=True, **lora)
    trainer = train(tmp_path / "rl", tmp_path / "irl", kl_coef=0.1, **lora)
    trainer.args.merge_adapter = True
    trainer.save_model(tmp_path / "merged")

    scores = [log_probs(load_policy(tmp_path / name)) for name in ("base", "mle", "rl", "irl", "merged")]
    assert all(abs(before - after) > 1e-3 for before, after in itertools.pairwise(scores[:4]))
    assert scores[4] == pytest.approx(scores[3], abs=1e-3)
    assert [path.name for path in (tmp_path / "irl").glob("*.safetensors")] == ["adapter_model.safetensors"]
    assert [path.name for path in (tmp_path / "merged").glob("*.safetensors")] == ["model.safetensors"]
    for name in ("irl", "merged"):
        generator = TableToText.from_pretrained(tmp_path / name)
        assert [result["text"] for result in generator(towns(2))] == trainer.predict(towns(2)).predictions
        assert generator.reward_weights == trainer.reward_weights


@pytest.mark.parametrize("base", ["gpt2"], indirect=True)
def test_the_frozen_copy_of_a_new_adapter_is_the_base_and_shares_its_weights(base, tmp_path):
    trainer = train(base, tmp_path / "rl", stage="rl", kl_coef=0.1, extra={"peft_config": {"r": 2}}, **SHORT)
    start = trainer.objective.warm_start
    assert log_probs(start) == pytest.approx(log_probs(load_policy(base))) != log_probs(load_policy(tmp_path / "rl"))
    assert start.model.get_input_embeddings().weight is trainer.model.get_input_embeddings().weight


@pytest.mark.parametrize("base", ["t5"], indirect=True)
def test_an_adapter_resumes_exactly(base, tmp_path):
    def run(folder, steps, resume=None):
        settings = SHORT | {"max_steps": steps, "kl_coef": 0.1, "extra": {"peft_config": {"r": 2}}}
        trainer = make_trainer(base, tmp_path / folder, **settings)
        trainer.train(resume)
        return flat(trainer.model.parameters())

    run("broken", 1)
    assert torch.equal(run("broken", 3, resume=True), run("unbroken", 3))


def test_the_kl_penalty_holds_the_policy_near_its_start(warm_start, tmp_path):
    def divergence(kl_coef):
        settings = {"stage": "rl", "ce_coef": 0, "learning_rate": 1e-2, "max_steps": 8, "logging_steps": 1}
        rewards = {"longer": lambda completion_ids: [len(ids) for ids in completion_ids]}
        return logged(train(warm_start, tmp_path, rewards=rewards, kl_coef=kl_coef, **settings), "kl")

    loose, tight = divergence(1e-6), divergence(30)
    assert loose[0] == pytest.approx(0, abs=1e-4)
    assert sum(loose[-3:]) > 2 * sum(tight[-3:]) > 0


@pytest.mark.parametrize(
    ("kind", "config", "message"),
    [
        ("pointer", {"r": 2}, "trains whole"),
        ("t5", {"rank": 2}, "peft_config: .*'rank'"),
        ("t5", {"target_modules": ["nothing"]}, "peft_config: .*not found"),
        ("gpt2", PromptTuningConfig(num_virtual_tokens=2), "prompt-learning"),
    ],
)
def test_an_adapter_that_cannot_work_is_refused(kind, config, message, tmp_path):
    with pytest.raises(InputError, match=message):
        make_trainer(kind, tmp_path, extra={"peft_config": config})
