"""Every fast path against the model's own forward pass."""

import pytest
import torch
from helpers import flat, tiny_policy
from packed.comparing import MODELS, TABLES, both_ways, check_samples, loss_and_gradient, perturbed_policy, texts_of
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from transformers.pytorch_utils import Conv1D

from irltt.packed import output, trees
from irltt.packed.causal import CachedAttention
from irltt.packed.language import WeightedSequence
from irltt.packed.layers import SmallBatchLinear, attention, dropout
from irltt.packed.packing import Packing
from irltt.policies import sampling
from irltt.policies.loading import load_policy
from irltt.policies.modes import without_dropout
from irltt.policies.search import BeamSearch
from irltt.prepare.synthetic import synthetic_towns
from irltt.runtime.randomness import uniforms


@pytest.fixture(params=MODELS)
def policy(request):
    policy = perturbed_policy(request.param)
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
    def unmasked(self):
        positions = next_positions(self)
        self.key_positions[:, : len(self.places)] = self.places.minimum(positions[:, None])
        return positions

    next_positions = CachedAttention.next_positions
    monkeypatch.setattr(CachedAttention, "next_positions", unmasked)
    monkeypatch.setattr(Packing, "padding_bias", lambda self: torch.zeros(self.mask.shape)[:, None, None])
    with pytest.raises(AssertionError, match="the samples are off"):
        check_samples_in_bfloat16(policy)


@pytest.mark.parametrize("policy", [name for name in MODELS if name != "pointer"], indirect=True)
def test_a_wrong_causal_mask_breaks_the_bound_for_gradients(policy, monkeypatch):
    """The mask is off by one, so that each token also sees the next."""

    def peeking(query, key, value, bias, *settings):
        if bias.shape[-2] > 1:
            queries, keys = bias.shape[-2:]
            bias = bias.masked_fill(torch.arange(keys) == torch.arange(keys - queries, keys)[:, None] + 1, 0)
        return attention(query, key, value, bias, *settings)

    monkeypatch.setattr("irltt.packed.trees.attention", peeking)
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


@pytest.mark.parametrize("policy", ["gpt2", "llama", "qwen2", "qwen3", "gemma2", "gemma3", "t5"], indirect=True)
@pytest.mark.parametrize("block_size", [1, 30, 1000])
def test_a_long_shared_prefix_changes_no_result(policy, block_size, monkeypatch):
    monkeypatch.setitem(trees._TOKENS_IN_A_BLOCK, "cpu", block_size)
    policy.set_input_format(2, "Describe the town in a few plain sentences, and leave nothing out.\n{{ table }}\n")
    texts = texts_of(policy, 0.7)
    with without_dropout(policy.model):
        torch.testing.assert_close(*both_ways(policy, lambda: policy.log_probs(TABLES, texts)), atol=1e-4, rtol=1e-5)
        (_, gradient), (_, expected) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
    assert (gradient - expected).norm() < 1e-4 * expected.norm()
    check_samples(policy)


def test_a_shared_prefix_attends_and_is_cached_once():
    prefix = list(range(3, 103))
    prompts = [[*prefix, 200 + number, 7] for number in range(8)]
    blocks = trees.TreeAttention(Packing(prompts, torch.device("cpu"), [0] * 8), block_size=16).blocks
    assert [tuple(block.is_in_row.shape) for block in blocks] == [(102, 102), (14, 114)]
    shared, own, _ = perturbed_policy("llama").fast_path().decoder(prompts, 4).cache.layers[0]
    assert (shared.values.shape, own.values.shape) == ((2, 100, 4), (2, 8, 2, 4))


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
        # A real all-reduce calls back from gloo's thread, which can deadlock with the end of the group.
        wrapper.register_comm_hook(None, lambda state, bucket: shared.append(1) or noop_hook(state, bucket))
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
    assert BeamSearch.of(usual) == BeamSearch(5, 1)
    assert BeamSearch.of(usual | setting) is None


@pytest.mark.skipif(not hasattr(torch.ops.mkl, "_mkl_linear"), reason="needs MKL")
@pytest.mark.parametrize("make", [lambda: torch.nn.Linear(24, 40), lambda: Conv1D(40, 24)])
@torch.no_grad()
def test_packed_weights_give_the_layers_outputs_for_any_number_of_rows(make):
    torch.manual_seed(0)
    torch.nn.init.normal_((layer := make()).bias)
    fast = SmallBatchLinear(layer, packs=True)
    for count in (300, 5, 64, 64, 63, 16, 15, 1, 65):
        inputs = torch.randn(1, 24, count).mT
        torch.testing.assert_close(fast(inputs), layer(inputs.contiguous()))
    assert fast.packed_rows == 64
