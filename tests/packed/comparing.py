"""Tiny models and texts for comparing a fast path with the plain one."""

import torch
import transformers as hf
from helpers import KINDS, flat, tiny_policy, tiny_tokenizer, towns

from irltt.packed.language import WeightedSequence
from irltt.packed.layers import packing_weights
from irltt.policies.adapters import add_adapter
from irltt.policies.loading import policy_of
from irltt.policies.modes import evaluating
from irltt.prepare.synthetic import synthetic_towns
from irltt.runtime.randomness import uniforms

EXAMPLES = [*towns(2), synthetic_towns(1, seed=4)[0]]
TABLES = [EXAMPLES[0].table, EXAMPLES[1].table[:1], EXAMPLES[2].table]
SIZES = {
    **{"vocab_size": 500, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2, "initializer_range": 0.3},
    **{"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "attention_dropout": 0.1},
    **{"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8},
}
WINDOW = {"sliding_window": 5}  # shorter than the prompts and than the texts
GEMMA = {"query_pre_attn_scalar": 8, **WINDOW}
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 8, "shared_expert_intermediate_size": 8}
MODELS = {
    "pointer": ("pointer", {}),
    "t5": ("t5", {}),
    "flan-t5": ("t5", {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "gpt2": ("gpt2", {}),
    "gpt2 scaled by layer": ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "activation_function": "relu"}),
    "llama": ("llama", {"num_attention_heads": 4, "num_key_value_heads": 2, "attention_bias": True}),
    "t5 with LoRA": ("t5", {}),
    "gpt2 with LoRA": ("gpt2", {}),
    "qwen2": ("qwen2", {}),
    "qwen3": ("qwen3", {}),
    "qwen3 with LoRA": ("qwen3", {}),
    "mistral": ("mistral", WINDOW),
    "gemma2": ("gemma2", {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 4.0, **GEMMA}),
    "gemma3": ("gemma3_text", {"layer_types": ["sliding_attention", "full_attention"], **GEMMA}),
    "phi, with an output bias": ("phi", {}),
    "cohere, with scaled logits": ("cohere", {"logit_scale": 0.5}),
    # Its window is in its mask alone, and is not passed to its attention function.
    "qwen2 with experts": ("qwen2_moe", {"use_sliding_window": True, **EXPERTS, **WINDOW}),
}


def family_policy(model_type, **settings):
    """A policy around a tiny causal model of one of Transformers' families."""
    torch.manual_seed(0)
    model = hf.AutoModelForCausalLM.from_config(hf.AutoConfig.for_model(model_type, **SIZES | settings))
    return policy_of(model, tiny_tokenizer(causal=True))


def perturbed_policy(name):
    """One of `MODELS`, with no bias left at 0, whose texts end at different times."""
    kind, settings = MODELS[name]
    policy = (tiny_policy if kind in KINDS else family_policy)(kind, **settings)
    with torch.no_grad():
        for key, parameter in policy.model.named_parameters():
            if key.endswith("bias") or "norm" in key:
                parameter += 0.2 * torch.randn_like(parameter)
        head = policy.model.vocabulary if kind == "pointer" else policy.model.lm_head
        head.weight[policy.tokenizer.eos_token_id] *= -2 if name == "flan-t5" else 6
    if "LoRA" in name:
        add_adapter(policy, {"r": 2, "init_lora_weights": False})
    return policy


def both_ways(policy, work):
    fast, policy.fast = work(), False
    plain, policy.fast = work(), True
    return fast, plain


def texts_of(policy, temperature):
    """Whole references, texts that share a beginning, a repeated one, an empty one, and one without weight."""
    words = [
        EXAMPLES[2].references[0],
        EXAMPLES[0].references[0],
        "It has 5 inhabitants.",
        "It has",
        "It has",
        "",
        "It",
    ]
    owners, weights = [2, 0, 0, 0, 0, 1, 2], [0.3, 0.1, -1.0, 2.0, 0.5, -0.7, 0.0]
    return [
        WeightedSequence(
            owner, policy.target(TABLES[owner], text), temperature if row > 1 else 1.0, weight, penalized=row < 2
        )
        for row, (owner, text, weight) in enumerate(zip(owners, words, weights, strict=True))
    ]


def check_samples(policy):
    """The fast path draws each sample with the probability that the model's own pass gives it."""
    samples = policy.sample(TABLES, uniforms(0, "test", 0, range(3), 4, 20), 1.3)
    with packing_weights():
        samples += policy.sample(TABLES, uniforms(1, "test", 0, range(3), 4, 20), 1.3)
    with evaluating(policy.model):
        plain = policy.score(TABLES, [WeightedSequence(sample.owner, sample.ids, 1.3) for sample in samples])
    drawn = torch.tensor([sample.log_prob for sample in samples])
    torch.testing.assert_close(drawn, plain.log_probs.cpu(), atol=1e-3, rtol=1e-5)


def loss_and_gradient(policy, texts):
    loss = policy.loss(TABLES, texts)
    trained = [parameter for parameter in policy.model.parameters() if parameter.requires_grad]
    return loss.detach(), flat(torch.autograd.grad(3 * loss, trained))
