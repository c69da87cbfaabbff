"""Recurrent models decode as their own forward pass says, and a mixture of experts trains with its balancing loss."""

import pytest
import torch
import transformers as hf
from helpers import flat, make_trainer, tiny_tokenizer, towns, train

from irltt import InputError
from irltt.packed.language import WeightedSequence
from irltt.policies.loading import policy_of
from irltt.runtime.randomness import uniforms

TABLES = [towns(1)[0].table[:2], towns(2)[1].table[:1]]  # the second is padded
SIZES = {"vocab_size": 500, "hidden_size": 16, "num_hidden_layers": 2, "intermediate_size": 32}
SIZES |= {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8}
FAMILIES = {
    "mamba": {"state_size": 4},
    "falcon_mamba": {"state_size": 4},
    "mamba2": {"state_size": 4, "num_heads": 4, "head_dim": 8, "n_groups": 1, "chunk_size": 8},
    "lfm2": {"layer_types": ["conv", "full_attention"], **HEADS},
    "rwkv": {"attention_hidden_size": 16, "rescale_every": 1},
    "recurrent_gemma": {"lru_width": 16, "block_types": ["recurrent", "attention"], **HEADS},
    "mixtral": {"num_local_experts": 4, "router_aux_loss_coef": 0.5, **HEADS},
    "jetmoe": {"num_local_experts": 4, "aux_loss_coef": 0.5, "kv_channels": 4, "num_key_value_heads": 2},
}
RECURRENT = list(FAMILIES)[:6]


def family(name, **settings):
    torch.manual_seed(0)
    model = hf.AutoModelForCausalLM.from_config(hf.AutoConfig.for_model(name, **SIZES | FAMILIES[name] | settings))
    with torch.no_grad():
        for weight in model.parameters():  # so that earlier tokens matter
            weight += 0.3 * torch.randn_like(weight) * (weight.dim() > 1)
    return policy_of(model, tiny_tokenizer(causal=True))


@pytest.mark.parametrize("name", RECURRENT)
def test_a_sample_has_the_probability_that_scoring_gives_it(name):
    policy = family(name).also_stopping_at(list(range(100)))  # so that rows are dropped
    samples = policy.sample(TABLES, uniforms(0, "test", 0, range(2), 3, 6))
    scored = policy.log_probs(TABLES, [WeightedSequence(each.owner, each.ids) for each in samples])
    assert len({len(each.ids) for each in samples}) > 1
    assert [each.log_prob for each in samples] == pytest.approx(scored.tolist(), abs=1e-3)


@pytest.mark.parametrize("settings", [{}, {"repetition_penalty": 1.5, "block_loops": True}], ids=["plain", "penalised"])
@pytest.mark.parametrize("name", ["mamba", "rwkv", "recurrent_gemma"])
def test_a_batch_of_beams_gives_each_tables_own_text(name, settings):
    policy = family(name)
    policy.set_decoding(num_beams=3, max_new_tokens=5)
    own = {"use_cache": False, "repetition_penalty": settings.get("repetition_penalty")}
    alone = [policy.model.eval().generate(**policy.encode([each]), **own)[0, -5:].tolist() for each in TABLES]
    assert policy.generate(TABLES, **settings) == alone


def test_rwkv_is_saved_without_the_scaling_that_it_has_for_inference(tmp_path):
    policy = family("rwkv")
    before = flat(policy.model.parameters()).clone()
    train(policy, tmp_path, stage="rl", data=towns(2), max_steps=1, max_completion_length=3, learning_rate=1e-6)
    torch.testing.assert_close(
        flat(hf.RwkvForCausalLM.from_pretrained(tmp_path).parameters()), before, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("name", ["mixtral", "jetmoe"])
def test_the_loss_and_its_gradient_are_those_of_transformers(name, tmp_path):
    trainer = make_trainer(family(name), tmp_path, stage="mle", data=towns(3))
    corpus, model = trainer.corpus, trainer.model.eval()
    prompts = [corpus.policy.encode([each.table])["input_ids"][0].tolist() for each in corpus.examples]
    rows = [(own + ids, [-100] * len(own) + ids) for own, [ids] in zip(prompts, corpus.targets, strict=True)]
    ids, labels = (
        torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, part)), True, -100) for part in zip(*rows, strict=True)
    )
    theirs = model(ids.clamp(min=0), attention_mask=(ids >= 0).long(), labels=labels, output_router_logits=True).loss
    ours = trainer.compute_loss(model, next(iter(trainer.get_train_dataloader())))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(flat(torch.autograd.grad(each, list(model.parameters()))) for each in (ours, theirs)))
    filler = corpus.policy.loss(TABLES, [WeightedSequence(0, [5, 1], weight=0.0)])
    assert filler == 0


@pytest.mark.parametrize("fast_paths", [True, False])
def test_policy_gradient_balances_the_experts_unless_the_coefficient_is_zero(fast_paths, tmp_path):
    def routers(coefficient):
        policy = family("mixtral", router_aux_loss_coef=coefficient, output_router_logits=True)
        settings = {"stage": "rl", "max_steps": 1, "max_completion_length": 3, "fast_paths": fast_paths}
        model = train(policy, tmp_path, data=towns(2), held_out=towns(2, 1), **settings).model
        return flat(weight for name, weight in model.named_parameters() if "gate.weight" in name)

    assert not torch.allclose(routers(0.0), routers(5.0))


def test_an_encoder_decoders_balancing_loss_is_refused_or_said_to_be_left_out(tmp_path, caplog):
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_decoder_layers": 2, "num_heads": 2}
    config = hf.SwitchTransformersConfig(vocab_size=500, num_experts=2, decoder_start_token_id=0, **sizes)
    policy = policy_of(hf.SwitchTransformersForConditionalGeneration(config), tiny_tokenizer(causal=False))
    make_trainer(policy, tmp_path, stage="mle")
    assert "router_aux_loss_coef=0.001 has no effect" in caplog.text
    policy.model.config.output_router_logits = True
    with pytest.raises(InputError, match="set router_aux_loss_coef=0"):
        make_trainer(policy, tmp_path, stage="mle")
