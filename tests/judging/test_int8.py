"""The judge in 8-bit integers. Where a CPU lacks the instructions, torch's plain loop serves the tiny model."""

import pytest
import torch
from helpers import tiny_judge
from torch import nn

from irltt import Judge
from irltt.faithfulness.judging import int8
from irltt.faithfulness.judging.entailment import Entailment
from irltt.packed.int8 import Int8Product
from irltt.rewards.specs import resolve_rewards

PAIRS = [(f"Alby is {kind}. " * size, "Alby is a town.") for size in (1, 9, 3) for kind in ("a town", "a river", "old")]


@pytest.fixture
def with_kernels(monkeypatch):
    monkeypatch.setattr(int8, "has_int8_kernels", lambda: True)


def logits(folder, dtype, pairs=PAIRS):
    return torch.stack(Entailment(folder, dtype=dtype).logits(pairs))


@torch.no_grad()
def test_the_product_is_exact_where_only_the_outliers_need_more_than_8_bits():
    torch.manual_seed(0)
    layers, inputs = [nn.Linear(16, 3), nn.Linear(16, 5)], torch.randint(-127, 128, (7, 16)).float()
    inputs[:, 0], inputs[:, 3] = 127, 1000.5 + torch.arange(7)
    inputs *= 2.0 ** torch.arange(7)[:, None]  # a scale for each token
    for layer in layers:
        layer.weight.copy_(torch.randint(-127, 128, layer.weight.shape))
        layer.weight[:, 0], layer.weight[:, 9] = 127, 2000.5
        layer.weight /= 2.0 ** torch.arange(layer.out_features)[:, None]  # and one for each output
    expected = [layer(inputs) for layer in layers]
    torch.testing.assert_close(list(Int8Product(layers, inputs)(inputs)), expected, atol=0.1, rtol=1e-5)


@torch.no_grad()
def test_rounding_the_weights_does_not_shift_a_typical_input():
    torch.manual_seed(0)
    layer, typical = nn.Linear(64, 8), torch.full((1, 64), 3.0)
    torch.testing.assert_close(Int8Product([layer], typical)(typical)[0], layer(typical))


def test_int8_is_close_to_float32_and_not_the_same(tmp_path, with_kernels):
    error = (logits(name := tiny_judge(tmp_path), "int8") - logits(name, "float32")).abs().max()
    assert 1e-4 < error < 0.1


def test_an_answer_does_not_depend_on_the_batch(tmp_path, with_kernels):
    alone = torch.cat([logits(tiny_judge(tmp_path), "int8", [pair]) for pair in PAIRS[::4]])
    torch.testing.assert_close(logits(str(tmp_path), "int8")[::4], alone, atol=1e-5, rtol=0)


def test_without_fast_kernels_it_says_so_and_runs_in_float32(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: False)
    assert torch.equal(logits(name := tiny_judge(tmp_path), "int8"), logits(name, "float32"))
    assert caplog.messages == ["the judge runs in float32, because int8 needs a CPU with AVX-512 VNNI"]


def test_a_model_without_the_fast_path_runs_in_float32(tmp_path, caplog, with_kernels):
    entailment = Entailment(name := tiny_judge(tmp_path), dtype="int8")
    entailment.model.classifier.register_forward_hook(lambda *_: None)
    torch.testing.assert_close(torch.stack(entailment.logits(PAIRS)), logits(name, "float32"), atol=1e-4, rtol=0)
    assert "int8 needs a DeBERTa-v3 model" in caplog.text


def test_the_rewards_and_the_judge_share_an_int8_model(tmp_path):
    options = {"model": tiny_judge(tmp_path), "dtype": "int8"}
    rewards = resolve_rewards([{"support": options}, {"coverage": options}])
    judge = Judge.from_pretrained(tmp_path, dtype="int8", device="cpu")
    assert all(reward.judge.entailment is judge.entailment for reward in rewards.values())


def test_the_flag_chooses_int8(cli, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(int8, "has_int8_kernels", lambda: False)
    (sheet := tmp_path / "in.csv").write_text("name,material,description\nAlva,oak,Alva is oak.\n")
    assert cli("check", str(sheet), "--judge", tiny_judge(tmp_path / "judge"), "--judge-dtype", "int8")[0] == 0
    assert "because int8 needs" in caplog.text


@pytest.mark.skipif(not int8.has_int8_kernels(), reason="needs a CPU with AVX-512 VNNI")
def test_the_default_model_keeps_its_answers_in_any_batch():
    """Its outliers ruin a plain quantization, and its depth would blow up one integer that was rounded otherwise."""
    entailment = Judge.from_pretrained(dtype="int8", device="cpu").entailment
    pairs = [("This is about Vela. Its colour is red.", f"Vela is {word}.") for word in ("red", "blue", "a big jug")]
    together = torch.stack(entailment.logits(pairs))
    torch.testing.assert_close(
        torch.stack([entailment.logits([pair])[0] for pair in pairs]), together, atol=1e-4, rtol=0
    )
    with torch.no_grad():
        exact = [entailment.model(**entailment.tokenizer(*pair, return_tensors="pt")).logits[0] for pair in pairs]
    torch.testing.assert_close(together, torch.stack(exact), atol=0.15, rtol=0)
