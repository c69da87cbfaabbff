"""Every fast path against the model's own forward pass."""

import pytest
import torch
from helpers import KINDS, flat, tiny_policy
from packed.comparing import TABLES, both_ways, family_policy, loss_and_gradient, texts_of
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

from irltt.packed import output
from irltt.packed.language import WeightedSequence
from irltt.packed.layers import attention, dropout
from irltt.packed.packing import Packing
from irltt.policies import sampling
from irltt.policies.adapters import add_adapter
from irltt.policies.loading import load_policy
from irltt.policies.modes import without_dropout
from irltt.policies.search import Search
from irltt.runtime.randomness import uniforms
from irltt.tables.prepare.synthetic import synthetic_towns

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


@pytest.fixture(params=MODELS)
def policy(request):
    """A model whose texts end at different times."""
    kind, settings = MODELS[request.param]
    policy = (tiny_policy if kind in KINDS else family_policy)(kind, **settings)
    with torch.no_grad():
        for name, parameter in policy.model.named_parameters():
            if name.endswith("bias") or "norm" in name:
                parameter += 0.2 * torch.randn_like(parameter)
        head = policy.model.vocabulary if kind == "pointer" else policy.model.lm_head
        head.weight[policy.tokenizer.eos_token_id] *= -2 if request.param == "flan-t5" else 6
    if "LoRA" in request.param:
        add_adapter(policy, {"r": 2, "init_lora_weights": False})
    assert policy.fast_path()
    return policy


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_log_probabilities_and_gradients_are_the_plain_ones(policy, temperature, monkeypatch):
    monkeypatch.setitem(output._LOGITS_AT_ONCE, "cpu", 500 * 16)
    texts = texts_of(policy, temperature)
    with without_dropout(policy.model):
        torch.testing.assert_close(*both_ways(policy, lambda: policy.log_probs(TABLES, texts)), atol=1e-4, rtol=1e-5)
        (loss, gradient), (plain_loss, plain_gradient) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
        scores = policy.score(TABLES, texts)
    parts = [
        t.weight * (t.penalized * p - q) for t, p, q in zip(texts, scores.penalties, scores.log_probs, strict=True)
    ]
    assert loss.item() == pytest.approx(sum(parts).item(), rel=1e-5) == plain_loss.item()
    torch.testing.assert_close(gradient, plain_gradient, atol=1e-5 * plain_gradient.abs().max().item(), rtol=1e-3)


def check_gradient_in_bfloat16(policy):
    """Rounding moves these gradients by 1 to 8%. The plain path's own error tightens the bound for each model."""
    texts = texts_of(policy, 0.7)
    with without_dropout(policy.model):
        _, (_, exact) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
        with torch.autocast("cpu", torch.bfloat16):
            (_, fast), (_, plain) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
    assert (fast - exact).norm() < min(0.12 * exact.norm(), 2.5 * (plain - exact).norm()), "the gradient is off"


def check_samples_in_bfloat16(policy):
    """The log-probabilities at which samples were drawn, against the plain path's in float32."""
    with torch.autocast("cpu", torch.bfloat16):
        samples = policy.sample(TABLES, uniforms(0, "test", 0, range(3), 2, 4))
    texts = [WeightedSequence(sample.owner, sample.ids) for sample in samples]
    with without_dropout(policy.model):
        _, exact = both_ways(policy, lambda: policy.log_probs(TABLES, texts))
    assert [sample.log_prob for sample in samples] == pytest.approx(exact.tolist(), abs=0.15), "the samples are off"


def test_in_bfloat16_the_gradient_and_the_samples_are_within_rounding(policy):
    check_gradient_in_bfloat16(policy)
    check_samples_in_bfloat16(policy)


@pytest.mark.parametrize("policy", ["t5", "gpt2", "llama", "qwen3"], indirect=True)
def test_unmasked_padding_breaks_the_bound_for_samples(policy, monkeypatch):
    monkeypatch.setattr(Packing, "padding_bias", lambda self: torch.zeros(self.mask.shape)[:, None, None])
    with pytest.raises(AssertionError, match="the samples are off"):
        check_samples_in_bfloat16(policy)


@pytest.mark.parametrize("policy", [name for name in MODELS if name != "pointer"], indirect=True)
def test_a_wrong_causal_mask_breaks_the_bound_for_gradients(policy, monkeypatch):
    """The mask is off by one, so that each token also sees the next."""

    def peeking(query, key, value, bias, *settings):
        future = torch.full((query.shape[2],) * 2, -torch.inf).triu(1)
        bias = future if bias is None else bias
        if bias.shape[-2] > 1:
            bias = bias.masked_fill(torch.ones(len(future) - 1).diag(1).bool(), 0)
        return attention(query, key, value, bias, *settings)

    monkeypatch.setattr("irltt.packed.causal.attention", peeking)
    monkeypatch.setattr("irltt.packed.t5.attention", peeking)
    with pytest.raises(AssertionError, match="the gradient is off"):
        check_gradient_in_bfloat16(policy)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("policy", ["gpt2", "gpt2 with LoRA", "gemma3", "t5"], indirect=True)
def test_activation_checkpointing_keeps_the_gradient_with_dropout_on(policy, reentrant):
    def gradient():
        torch.manual_seed(0)
        policy.model.train().zero_grad()
        loss = policy.loss(TABLES, texts_of(policy, 1.0))
        policy.log_probs(TABLES[:1], [WeightedSequence(0, [5, 6])])  # another pass, before the layers run again
        loss.backward()
        return flat(parameter.grad for parameter in policy.model.parameters() if parameter.requires_grad)

    expected = gradient()
    policy.model.activation_checkpointing_enable({"use_reentrant": reentrant})
    assert policy.fast_path()
    torch.testing.assert_close(gradient(), expected, atol=1e-5 * expected.abs().max().item(), rtol=1e-3)


@pytest.mark.parametrize("policy", ["t5", "llama"], indirect=True)
def test_a_parametrized_layer_keeps_the_fast_path(policy):
    layer = next(module for module in policy.model.modules() if type(module) is torch.nn.Linear)
    torch.nn.utils.parametrizations.weight_norm(layer)
    policy.model.eval()
    texts = texts_of(policy, 1.0)
    assert policy.fast_path()
    torch.testing.assert_close(*both_ways(policy, lambda: policy.log_probs(TABLES, texts)), atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("between_checks", [1, 8])
def test_samples_are_the_plain_ones(policy, between_checks, monkeypatch):
    numbers = uniforms(0, "test", 0, range(3), 8, 20)
    policy.fast = False
    plain, policy.fast = policy.sample(TABLES, numbers, 1.3), True
    monkeypatch.setitem(sampling._TOKENS_BETWEEN_CHECKS, "cpu", between_checks)
    fast = policy.sample(TABLES, numbers, 1.3)
    assert len({len(sample.ids) for sample in plain}) > 1
    assert [sample.ids for sample in fast] == [sample.ids for sample in plain]
    assert [sample.log_prob for sample in fast] == pytest.approx([sample.log_prob for sample in plain], abs=1e-3)


def test_dropout_acts_in_the_same_places(policy, monkeypatch):
    """With every dropout replaced by a fixed function, the two paths agree only if each has them all."""

    def shrink(inputs, rate=None, training=True, inplace=False, p=None):
        return inputs * (1 - (rate or p or 0) * inputs.cos()) if training else inputs

    monkeypatch.setattr(torch.nn.functional, "dropout", shrink)
    monkeypatch.setattr("irltt.packed.layers.dropout", shrink)
    if policy.kind != "pointer":
        policy.model.set_attn_implementation("eager")
        for module in policy.model.modules():  # T5's two stacks have configs of their own
            getattr(module, "config", policy.model.config)._attn_implementation = "eager"
    texts = texts_of(policy, 1.0)
    without = policy.model.eval() and policy.loss(TABLES, texts).item()
    policy.model.train()
    (fast, gradient), (plain, plain_gradient) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
    assert fast.item() == pytest.approx(plain.item(), rel=1e-5) != without
    assert (gradient - plain_gradient).norm() < 1e-4 * plain_gradient.norm()


def test_dropout_keeps_its_rate_its_mean_and_torchs_seed():
    torch.manual_seed(0)
    first, second = dropout(torch.ones(401, 501), 0.1), dropout(torch.ones(401, 501), 0.1)
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert (first * second == 0).float().mean().item() == pytest.approx(0.19, abs=0.003)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.9], rel=1e-4)
    torch.manual_seed(0)
    assert dropout(torch.ones(401, 501), 0.1).equal(first)


def test_sequences_share_a_beginning_only_under_one_root():
    packing = Packing([[7, 8, 9], [7, 8, 5, 9], [7, 8]], torch.device("cpu"), roots=[0, 0, 1])
    assert packing.places == [[0, 1, 2], [0, 1, 3, 4], [5, 6]]
    assert packing.tokens.tolist() == [7, 8, 9, 5, 9, 7, 8]
    assert packing.positions.tolist() == [0, 1, 2, 2, 3, 0, 1]


@pytest.mark.parametrize("compiled", [False, True])
def test_ddp_shares_a_fast_paths_gradients(compiled, tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        policy, shared = tiny_policy("gpt2"), []
        wrapper = torch.nn.parallel.DistributedDataParallel(policy.model)
        wrapper.device_ids = [0]  # as on a GPU
        wrapper.register_comm_hook(None, lambda state, bucket: shared.append(1) or allreduce_hook(state, bucket))
        policy.loss(TABLES, texts_of(policy, 1.0), torch.compile(wrapper) if compiled else wrapper).backward()
    finally:
        torch.distributed.destroy_process_group()
    assert shared
    assert "forward" not in vars(policy.model)


@pytest.mark.parametrize(
    "settings",
    [
        {"num_beams": 1},
        {"num_beams": 3},
        {"num_beams": 3, "num_return_sequences": 3, "length_penalty": 0.0},
        {"num_beams": 2, "length_penalty": 2, "no_repeat_ngram_size": 2},
        {"num_beams": 2, "block_loops": True},
    ],
    ids=str,
)
def test_search_writes_what_generate_writes(policy, settings, monkeypatch):
    policy.set_decoding(max_new_tokens=12)
    policy.loop_length, policy.fast = 2, False
    expected = policy.generate(TABLES, **settings)
    policy.fast = True
    monkeypatch.setattr(policy.model, "generate", None)
    assert policy.generate(TABLES, **settings) == expected


def test_search_writes_what_generate_writes_with_a_trained_model(warm_start):
    policy, tables = load_policy(str(warm_start)), [example.table for example in synthetic_towns(24, seed=9)]
    fast, plain = both_ways(policy, lambda: policy.generate(tables, num_beams=4, num_return_sequences=4))
    assert fast == plain
    assert len(set(map(len, fast))) > 3


@pytest.mark.parametrize(
    "setting", [{"do_sample": True}, {"min_new_tokens": 2}, {"eos_token_id": [1, "2"]}, {"num_return_sequences": 2}]
)
def test_other_decoding_settings_are_left_to_generate(setting):
    usual = {"max_new_tokens": 5, "eos_token_id": 1, "pad_token_id": 0, "do_sample": False}
    assert Search.of(usual) == Search(5, 1)
    assert Search.of(usual | setting) is None
