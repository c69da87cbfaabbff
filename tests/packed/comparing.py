"""Tiny models and texts for comparing a fast path with the plain one."""

import torch
import transformers as hf
from helpers import flat, tiny_tokenizer, towns

from irltt.packed.language import WeightedSequence
from irltt.policies.loading import policy_of
from irltt.tables.prepare.synthetic import synthetic_towns

EXAMPLES = [*towns(2), synthetic_towns(1, seed=4)[0]]
TABLES = [EXAMPLES[0].table, EXAMPLES[1].table[:1], EXAMPLES[2].table]
SIZES = {
    **{"vocab_size": 500, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2, "initializer_range": 0.3},
    **{"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "attention_dropout": 0.1},
    **{"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8},
}


def family_policy(model_type, **settings):
    """A policy around a tiny causal model of one of Transformers' families."""
    torch.manual_seed(0)
    model = hf.AutoModelForCausalLM.from_config(hf.AutoConfig.for_model(model_type, **SIZES | settings))
    return policy_of(model, tiny_tokenizer(causal=True))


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


def loss_and_gradient(policy, texts):
    loss = policy.loss(TABLES, texts)
    trained = [parameter for parameter in policy.model.parameters() if parameter.requires_grad]
    return loss.detach(), flat(torch.autograd.grad(3 * loss, trained))
