"""A causal family that irltt has never seen takes the fast path, and a model that packing would get wrong does not."""

import copy
import gc
import weakref

import pytest
import torch
import transformers as hf
from helpers import tiny_policy, tiny_tokenizer
from packed.comparing import TABLES, both_ways, family_policy, loss_and_gradient, texts_of
from torch import nn
from transformers.masking_utils import create_chunked_causal_mask
from transformers.modeling_outputs import CausalLMOutputWithPast
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from irltt.packed import paths
from irltt.policies.adapters import add_adapter
from irltt.policies.loading import policy_of
from irltt.policies.modes import without_dropout
from irltt.runtime.randomness import uniforms


class NovelConfig(hf.PreTrainedConfig):
    model_type = "novel"
    vocab_size: int = 500
    num_hidden_layers: int = 2
    initializer_range: float = 0.3
    attention_chunk_size: int = 1000


class NovelBlock(nn.Module):
    def __init__(self, config, number):
        super().__init__()
        self.config, self.number = config, number
        self.mix, self.out = nn.Linear(16, 48), nn.Linear(16, 16)

    def forward(self, states, mask, cache):
        query, key, value = self.mix(states).unflatten(2, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        if cache is not None:
            key, value = cache.update(key, value, self.number)
        mixed, _ = ALL_ATTENTION_FUNCTIONS[self.config._attn_implementation](self, query, key, value, mask)
        return states + self.out(mixed.flatten(2)).sin()


class NovelModel(hf.PreTrainedModel, hf.GenerationMixin):
    """It has chunked attention, and its own positions, names and cap on the logits."""

    config_class = NovelConfig
    _supports_sdpa = True

    def __init__(self, config):
        super().__init__(config)
        self.embed_tokens, self.lm_head = nn.Embedding(500, 16), nn.Linear(16, 500, bias=False)
        self.blocks = nn.ModuleList(NovelBlock(config, number) for number in range(2))
        self.post_init()

    def forward(self, input_ids, attention_mask, position_ids=None, cache=None, use_cache=False):
        cache = hf.DynamicCache() if use_cache and cache is None else cache
        positions = attention_mask.cumsum(1) - 1 if position_ids is None else position_ids
        states = self.embed_tokens(input_ids) + (positions[..., None] / torch.arange(1, 17)).cos().to(self.dtype)
        mask = create_chunked_causal_mask(self.config, states, attention_mask, cache)
        for block in self.blocks:
            states = block(states, mask, cache)
        return CausalLMOutputWithPast(logits=self.lm_head(states).clamp(max=3), cache=cache)


def assert_fast_and_exact(policy):
    assert policy.fast_path()
    texts, numbers = texts_of(policy, 0.7) * 3, uniforms(0, "test", 0, range(3), 4, 12)
    with without_dropout(policy.model):
        torch.testing.assert_close(*both_ways(policy, lambda: policy.log_probs(TABLES, texts)), atol=1e-4, rtol=1e-5)
        (_, gradient), (_, expected) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
    assert (gradient - expected).norm() < 1e-4 * expected.norm()
    fast, plain = both_ways(policy, lambda: policy.sample(TABLES, numbers))
    assert [sample.ids for sample in fast] == [sample.ids for sample in plain]


def test_a_family_from_outside_the_package_takes_the_fast_path():
    torch.manual_seed(0)
    assert_fast_and_exact(policy_of(NovelModel(NovelConfig(attention_chunk_size=7)), tiny_tokenizer(causal=True)))


def test_latent_attention_takes_the_fast_path():
    sizes = {"qk_rope_head_dim": 8, "qk_nope_head_dim": 4, "v_head_dim": 6, "kv_lora_rank": 8, "q_lora_rank": 8}
    assert_fast_and_exact(family_policy("deepseek_v3", num_key_value_heads=2, **sizes))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_causal_models_own_block_and_output_adapter_are_honoured():
    class Doubled(hf.models.gpt2.modeling_gpt2.GPT2MLP):
        def forward(self, states):
            return 2 * super().forward(states)

    policy = tiny_policy("gpt2")
    assert policy.fast_path()  # what is found out now must not outlast the changes
    policy.model.transformer.h[1].mlp = Doubled(8, policy.model.config)
    add_adapter(policy, {"target_modules": ["lm_head"], "init_lora_weights": False})
    assert_fast_and_exact(policy)


def hooked(kind):
    policy = tiny_policy(kind)
    policy.model.lm_head.register_forward_hook(lambda *_: None)
    return policy


def t5_with_a_custom_block():
    policy = tiny_policy("t5")
    layers = policy.model.decoder.block[0].layer
    layers[2] = type("Mine", (type(layers[2]),), {"__module__": "mine"})(policy.model.config)
    return policy


def t5_with_an_output_adapter():
    policy = tiny_policy("t5")
    add_adapter(policy, {"target_modules": ["lm_head"]})
    return policy


def with_an_idle_convolution():
    """Its weights are zero, so it has no effect on the logits until it is trained."""
    policy = family_policy("lfm2", layer_types=["conv", "full_attention"])
    nn.init.zeros_(policy.model.model.layers[0].conv.conv.weight)
    return policy


def without_position_ids():
    class Counting(NovelModel):
        def forward(self, input_ids, attention_mask, position_ids=None, **others):
            return super().forward(input_ids, attention_mask, **others)

    return policy_of(Counting(NovelConfig()), tiny_tokenizer(causal=True))


DYNAMIC = {"rope_type": "dynamic", "factor": 2.0}
LONG = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [2.0] * 4}
PLAIN = {
    "bart": (lambda: tiny_policy("bart"), "only T5ForConditionalGeneration has one"),
    "hooked t5": (lambda: hooked("t5"), "`lm_head` is hooked"),
    "hooked gpt2": (lambda: hooked("gpt2"), "`lm_head` is hooked"),
    "t5 with a custom block": (t5_with_a_custom_block, "`decoder.block.0.layer.2` is a custom block"),
    "t5 with an output adapter": (t5_with_an_output_adapter, "its output layer has an adapter"),
    "attention sinks": (lambda: family_policy("gpt_oss", num_local_experts=4), "`s_aux`"),
    "ALiBi": (lambda: family_policy("bloom"), "do not take packed tokens"),
    "dynamic rope": (lambda: family_policy("llama", rope_parameters=dict(DYNAMIC)), "changes with the length"),
    "longrope": (lambda: family_policy("phi3", rope_parameters=dict(LONG)), "changes with the length"),
    "recurrent": (lambda: family_policy("mamba"), "mixes tokens outside"),
    "convolutional": (with_an_idle_convolution, "mixes tokens outside"),
    "bidirectional": (lambda: family_policy("gemma3_text", use_bidirectional_attention=True), "attend to later"),
    "no position ids": (without_position_ids, "does not reproduce its logits"),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", PLAIN)
def test_a_model_without_a_fast_path_says_why_once(name, caplog):
    make, reason = PLAIN[name]
    policy = make()
    paths._warn_once.cache_clear()
    assert policy.fast_path() is None
    assert policy.loss(TABLES, texts_of(policy, 1.0)).isfinite()
    (message,) = [record.getMessage() for record in caplog.records if record.name == paths.__name__]
    assert message.startswith(f"{type(policy.model).__name__} takes its own forward pass")
    assert reason in message


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_rounding_in_half_precision_does_not_decide_the_path(dtype):
    """The first model's rounding errors are large, and the second is wrong only by a little."""
    noisy, wrong = family_policy("llama", num_hidden_layers=12, initializer_range=1.0), without_position_ids()
    with torch.no_grad():
        wrong.model.embed_tokens.weight *= 100  # so that its positions matter little
    assert paths.causal_path(noisy.model.to(dtype))
    assert paths.causal_path(wrong.model.to(dtype)) is None


def test_nothing_is_said_when_fast_paths_are_off(caplog):
    policy = tiny_policy("bart")
    paths._warn_once.cache_clear()
    policy.fast = False
    policy.loss(TABLES, texts_of(policy, 1.0))
    assert "fast path" not in caplog.text


def test_the_model_and_the_random_state_are_left_as_they_were():
    policy = tiny_policy("gpt2")
    model = policy.model.train()

    def state():
        layers = [(each.training, sorted(vars(each)), getattr(each, "sparse", None)) for each in model.modules()]
        return layers, copy.deepcopy(vars(model.config)), [parameter.grad for parameter in model.parameters()]

    before, random_state = state(), torch.get_rng_state()
    assert policy.fast_path()
    assert torch.get_rng_state().equal(random_state)
    policy.loss(TABLES, texts_of(policy, 1.0))
    policy.sample(TABLES, uniforms(0, "test", 0, range(3), 2, 4))
    assert state() == before


def test_a_deep_copy_takes_the_fast_path_with_its_own_weights():
    policy = tiny_policy("gpt2")
    policy.model.eval()
    texts = texts_of(policy, 1.0)
    before, frozen = policy.log_probs(TABLES, texts), policy.frozen_copy()
    nn.init.zeros_(policy.model.lm_head.weight)
    assert frozen.fast_path()
    assert frozen.log_probs(TABLES, texts).equal(before)
    assert not policy.log_probs(TABLES, texts).allclose(before)


def test_a_decoders_cache_is_freed_without_the_garbage_collector():
    decoder = tiny_policy("gpt2").fast_path().decoder([[5, 6]], 4)
    decoder.step(torch.tensor([7]))
    cache = weakref.ref(decoder.cache)
    gc.disable()
    try:
        del decoder
        assert cache() is None
    finally:
        gc.enable()
