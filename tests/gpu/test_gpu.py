"""What only a GPU can show. `make gpu-check` runs these, and elsewhere they are skipped."""

import warnings

import pytest
import torch
from helpers import flat, logged, make_trainer, tiny_judge, towns, train
from packed.comparing import MODELS, TABLES, both_ways, check_samples, loss_and_gradient, perturbed_policy, texts_of

from irltt import Judge, TableToText
from irltt.packed.language import WeightedSequence
from irltt.policies.modes import evaluating, without_dropout
from irltt.runtime.randomness import uniforms

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

DEVICE = "cuda"
PACKED = [name for name in MODELS if name != "pointer"]
HALF = [torch.bfloat16, torch.float16]


@pytest.fixture(autouse=True)
def forget_the_precision():
    """Accelerate remembers one device and one precision for the whole process."""
    from accelerate.state import AcceleratorState

    yield
    AcceleratorState._reset_state(reset_partial_state=True)


def on_gpu(name):
    policy = perturbed_policy(name)
    policy.model.to(DEVICE)
    return policy


@pytest.mark.parametrize("name", PACKED)
def test_the_packed_paths_give_the_plain_log_probabilities_gradients_and_texts(name):
    policy = on_gpu(name)
    texts = texts_of(policy, 0.7)
    with without_dropout(policy.model):
        torch.testing.assert_close(*both_ways(policy, lambda: policy.log_probs(TABLES, texts)), atol=1e-3, rtol=1e-5)
        (_, gradient), (_, expected) = both_ways(policy, lambda: loss_and_gradient(policy, texts))
    assert (gradient - expected).norm() < 1e-3 * expected.norm()
    check_samples(policy)
    policy.set_decoding(max_new_tokens=12)
    for beams in (1, 3):
        fast, plain = both_ways(policy, lambda: policy.generate(TABLES, num_beams=beams))  # noqa: B023
        assert fast == plain


@pytest.mark.parametrize("dtype", HALF)
@pytest.mark.parametrize("name", ["t5", "gpt2", "gpt2 with LoRA", "llama", "qwen2", "qwen3", "gemma3"])
def test_in_half_precision_they_are_within_rounding(name, dtype):
    policy = on_gpu(name)
    texts = texts_of(policy, 0.7)
    with without_dropout(policy.model):
        _, exact = loss_and_gradient(policy, texts)
        with torch.autocast(DEVICE, dtype):
            _, rounded = loss_and_gradient(policy, texts)
            samples = policy.sample(TABLES, uniforms(0, "test", 0, range(3), 2, 4))
        expected = policy.log_probs(TABLES, [WeightedSequence(sample.owner, sample.ids) for sample in samples])
    assert (rounded - exact).norm() < 0.12 * exact.norm()
    assert [sample.log_prob for sample in samples] == pytest.approx(expected.tolist(), abs=0.15)


@pytest.mark.parametrize("name", ["t5", "gpt2 with LoRA", "llama", "qwen3", "gemma3"])
def test_a_step_of_decoding_never_makes_the_host_wait(name):
    policy, tokens = on_gpu(name), torch.tensor([7, 8], device=DEVICE)
    with evaluating(policy.model), torch.autocast(DEVICE, torch.bfloat16):
        decoder = policy.fast_path().decoder([[5, 6, 7], [5, 9]], 8)
        decoder.step(None)
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.set_sync_debug_mode("error")
        try:
            assert decoder.step(tokens).shape == (2, 500)
        finally:
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(
    ("kind", "precision"),
    [(kind, precision) for kind in ("pointer", "t5", "bart", "llama") for precision in ("fp32", "bf16", "fp16")
     if (kind, precision) != ("t5", "fp16")],
)  # fmt: skip
def test_each_kind_of_model_trains_by_both_stages_and_then_writes(kind, precision, tmp_path):
    shared = {"use_cpu": False, "logging_steps": 1, **({} if precision == "fp32" else {precision: True})}
    warm = train(kind, tmp_path / "mle", stage="mle", max_steps=40, learning_rate=1e-2, save_strategy="no", **shared)
    losses = logged(warm, "loss")
    assert warm.model.device.type == DEVICE
    assert sum(losses[-4:]) < 0.8 * sum(losses[:4])

    settings = {"max_steps": 12, "weight_learner": "conditional", "kl_coef": 0.1, "max_completion_length": 24}
    trainer = train(tmp_path / "mle", tmp_path / "irl", held_out=towns(4, 1), eval_steps=12, **settings, **shared)
    assert not flat(trainer.model.parameters()).equal(flat(warm.model.parameters()))
    generator = TableToText.from_pretrained(tmp_path / "irl")
    assert generator.model.device.type == DEVICE
    assert generator(towns(2), candidates=2)[0]["text"]


@pytest.mark.parametrize(("kind", "precision"), [("t5", "bf16"), ("llama", "bf16"), ("llama", "fp16")])
def test_a_resumed_run_ends_with_the_same_bits_under_full_determinism(kind, precision, tmp_path):
    settings = {"use_cpu": False, precision: True, "full_determinism": True, "max_steps": 8, "save_steps": 4}
    settings |= {"weight_learner": "conditional", "steps_per_round": 3, "max_completion_length": 16}
    try:
        whole = train(kind, tmp_path / "whole", learning_rate=1e-3, **settings)
        resumed = make_trainer(kind, tmp_path / "resumed", learning_rate=1e-3, **settings)
        resumed.train(str(tmp_path / "whole/checkpoint-4"))
    finally:
        torch.use_deterministic_algorithms(False)
    assert flat(resumed.model.parameters()).equal(flat(whole.model.parameters()))
    assert resumed.reward_weights == whole.reward_weights


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-3), ("bfloat16", 0.05)])
def test_the_judge_gives_the_cpus_scores(dtype, tolerance, tmp_path):
    folder, examples = tiny_judge(tmp_path), towns(6)
    texts = [example.references[0] for example in examples[1:] + examples[:1]]
    expected = Judge.from_pretrained(folder, device="cpu")(examples, texts)
    judge = Judge.from_pretrained(folder, dtype=dtype)
    results = judge(examples, texts)
    assert judge.entailment.model.device.type == DEVICE
    for key in ("support", "coverage"):
        assert [each[key] for each in results] == pytest.approx([each[key] for each in expected], abs=tolerance)
