import itertools

import pytest
import torch
from helpers import flat, logged, make_trainer, tiny_policy, towns, train
from peft import AdaLoraConfig, LoraConfig, PeftModel, PolyConfig, PromptTuningConfig, get_peft_model
from transformers import BitsAndBytesConfig, LlamaConfig, LlamaForCausalLM

from irltt import TableToText
from irltt.errors import InputError
from irltt.packed.language import WeightedSequence
from irltt.policies.loading import load_policy
from irltt.policies.modes import without_dropout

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
        ("llama", {"alora_invocation_tokens": [5]}, "aLoRA .* leave out alora_invocation_tokens"),
        ("t5", PolyConfig(), "Poly needs a task id"),
    ],
)
def test_an_adapter_that_cannot_work_is_refused(kind, config, message, tmp_path):
    with pytest.raises(InputError, match=message):
        make_trainer(kind, tmp_path, extra={"peft_config": config})


@pytest.fixture(params=["load_in_4bit", "load_in_8bit"])
def quantised(request, tmp_path):
    """Loads a quantised base. Its layers are wide enough for bitsandbytes' own kernels."""
    policy = tiny_policy("llama")
    config = policy.model.config.to_dict() | {"hidden_size": 64, "intermediate_size": 64, "head_dim": 32}
    LlamaForCausalLM(LlamaConfig(**config | {"attention_dropout": 0.0})).save_pretrained(tmp_path / "base")
    policy.tokenizer.save_pretrained(tmp_path / "base")
    return lambda: load_policy(tmp_path / "base", quantization_config=BitsAndBytesConfig(**{request.param: True}))


@pytest.mark.parametrize("used_before", [False, True])
def test_rl_on_a_quantised_base_learns_with_the_gradient_of_training_mode(quantised, used_before, tmp_path):
    start, lora = quantised(), {"r": 2, "target_modules": ["q_proj", "v_proj", "down_proj"]}
    if used_before:
        log_probs(start)
    rewards = {"larger": lambda completion_ids: [sum(ids) / 1000 for ids in completion_ids]}
    settings = {"stage": "rl", "ce_coef": 0, "kl_coef": 0.1, "rewards": rewards, "extra": {"peft_config": lora}}
    trainer = train(start, tmp_path / "rl", held_out=towns(2), **settings, **SHORT)
    assert all(weight.any() for name, weight in trainer.model.named_parameters() if "lora_B" in name)

    def gradient(policy):
        example, weights = towns(1)[0], [weight for weight in policy.model.parameters() if weight.requires_grad]
        text = WeightedSequence(0, policy.target(example.table, example.references[0]))
        return flat(torch.autograd.grad(policy.loss([example.table], [text]), weights))

    with without_dropout(trainer.model):
        in_rl = gradient(trainer.corpus.policy)
    fresh = quantised()
    PeftModel.from_pretrained(fresh.model, tmp_path / "rl", is_trainable=True).train()
    fresh.fast = False
    expected = gradient(fresh)
    assert (in_rl - expected).norm() < (0.05 if used_before else 1e-3) * expected.norm()  # unpacking rounds the scales


@pytest.mark.parametrize("base", ["llama"], indirect=True)
def test_a_saved_alora_is_refused_too(base, tmp_path):
    config = LoraConfig(r=2, alora_invocation_tokens=[5], task_type="CAUSAL_LM")
    get_peft_model(load_policy(base).model, config).save_pretrained(tmp_path / "alora")
    with pytest.raises(InputError, match="aLoRA"):
        TableToText.from_pretrained(tmp_path / "alora")


def test_an_adapter_that_trains_without_a_part_of_its_method_says_so(tmp_path, caplog):
    make_trainer("llama", tmp_path, extra={"peft_config": AdaLoraConfig(total_step=9)})
    assert "without its orthogonality penalty" in caplog.text
