"""Every fast path against the model's own forward pass."""

import pytest
import torch
import transformers as hf
from helpers import flat, tiny_policy, towns
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

from irltt.packed import output
from irltt.packed.language import WeightedSequence
from irltt.packed.layers import dropout
from irltt.packed.packing import Packing
from irltt.policies import sampling
from irltt.policies.adapters import add_adapter
from irltt.policies.loading import load_policy
from irltt.policies.modes import without_dropout
from irltt.policies.search import Search
from irltt.runtime.randomness import uniforms
from irltt.tables.prepare.synthetic import synthetic_towns

EXAMPLES = [*towns(2), synthetic_towns(1, seed=4)[0]]
TABLES = [EXAMPLES[0].table, EXAMPLES[1].table[:1], EXAMPLES[2].table]
MODELS = {
    "pointer": ("pointer", {}),
    "t5": ("t5", {}),
    "flan-t5": ("t5", {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "gpt2": ("gpt2", {}),
    "gpt2 scaled by layer": ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "activation_function": "relu"}),
    "llama": ("llama", {"num_attention_heads": 4, "num_key_value_heads": 2, "attention_bias": True}),
    "t5 with LoRA": ("t5", {}),
    "gpt2 with LoRA": ("gpt2", {}),
}


@pytest.fixture(params=MODELS)
def policy(request):
    """A model whose texts end at different times."""
    kind, settings = MODELS[request.param]
    policy = tiny_policy(kind, **settings)
    with torch.no_grad():
        for name, parameter in policy.model.named_parameters():
            if name.endswith("bias") or "norm" in name:
                parameter += 0.2 * torch.randn_like(parameter)
        head = policy.model.vocabulary if kind == "pointer" else policy.model.lm_head
        head.weight[policy.tokenizer.eos_token_id] *= -2 if request.param == "flan-t5" else 6
    if "LoRA" in request.param:
        add_adapter(policy, {"r": 2, "init_lora_weights": False})
    assert policy._fast_path()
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


def loss_and_gradient(policy, texts):
    loss = policy.loss(TABLES, texts)
    trained = [parameter for parameter in policy.model.parameters() if parameter.requires_grad]
    return loss.detach(), flat(torch.autograd.grad(3 * loss, trained))


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_log_probabilities_and_gradients_are_the_plain_ones(policy, temperature, monkeypatch):
    monkeypatch.setitem(output._LOGITS_AT_ONCE, "cpu", 500 * 16)
    texts = texts_of(policy, temperature)
    with without_dropout(policy.model):
        torch.testing.assert_close(*both_ways(policy, lambda: policy.log_probs(TABLES, texts)), atol=1e-4, rtol=1e-5)
        (loss, gradient), (plain_loss, plain_gradient) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
        scores = policy.score(TABLES, *zip(*[(text.owner, text.ids, text.temperature) for text in texts], strict=True))
    parts = [
        t.weight * (t.penalized * p - q) for t, p, q in zip(texts, scores.penalties, scores.log_probs, strict=True)
    ]
    assert loss.item() == pytest.approx(sum(parts).item(), rel=1e-5) == plain_loss.item()
    torch.testing.assert_close(gradient, plain_gradient, atol=1e-5 * plain_gradient.abs().max().item(), rtol=1e-3)


def test_in_bfloat16_the_gradient_is_as_near_as_the_plain_paths(policy):
    texts = texts_of(policy, 0.7)
    with without_dropout(policy.model):
        _, exact = loss_and_gradient(policy, texts)
        with torch.autocast("cpu", torch.bfloat16):
            (_, fast), (_, plain) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
            samples = policy.sample(TABLES, uniforms(0, "test", 0, range(3), 2, 4))
    assert (fast - exact).norm() < 2.5 * (plain - exact).norm()
    assert all(-100 < sample.log_prob <= 0 for sample in samples)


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
    """With every dropout replaced by a scaling, the two paths agree only if each has them all."""

    def shrink(inputs, p, training=True, inplace=False):
        return inputs * (1 - p) if training else inputs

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


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_unknown_or_altered_model_takes_the_plain_path():
    class Mine(hf.GPT2LMHeadModel):
        pass

    hooked, adapted, subclassed = tiny_policy("t5"), tiny_policy("gpt2"), tiny_policy("gpt2")
    hooked.model.decoder.block[0].register_forward_hook(lambda *_: None)
    add_adapter(adapted, {"target_modules": ["lm_head"]})
    subclassed.model = Mine(subclassed.model.config)
    replaced = tiny_policy("gpt2")
    block = replaced.model.transformer.h[1]
    block.mlp = type("MyMlp", (type(block.mlp),), {"__module__": "mine"})(8, replaced.model.config)
    assert [each._fast_path() for each in (tiny_policy("bart"), hooked, adapted, subclassed, replaced)] == [None] * 5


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
    "setting", [{"do_sample": True}, {"min_new_tokens": 2}, {"eos_token_id": [1, 2]}, {"num_return_sequences": 2}]
)
def test_other_decoding_settings_are_left_to_generate(setting):
    usual = {"max_new_tokens": 5, "eos_token_id": 1, "pad_token_id": 0, "do_sample": False}
    assert Search.of(usual) == Search(5, 1)
    assert Search.of(usual | setting) is None
