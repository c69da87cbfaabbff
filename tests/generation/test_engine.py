"""CTranslate2 against Transformers' own `generate`."""

import functools
import shutil
import sys
from collections import Counter

import pytest
import torch
import transformers as hf
from helpers import tiny_policy, tiny_tokenizer, towns
from huggingface_hub import cached_assets_path

from irltt import TableToText
from irltt.errors import InputError
from irltt.generation import bulk, engine
from irltt.policies.adapters import add_adapter
from irltt.policies.loading import policy_of
from irltt.storage.files import json_lines

ctranslate2 = pytest.importorskip("ctranslate2")

TABLES = [example.table[: 1 + number % 4] for number, example in enumerate(towns(12))]
BEAMS = {"num_beams": 3, "early_stopping": True}
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "head_dim": 8}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "cached_assets_path", functools.partial(cached_assets_path, assets_dir=tmp_path))
    return tmp_path / "irltt" / "ctranslate2" / ctranslate2.__version__


def ready(policy):
    """Random weights never write the end token, so one that they often write takes its place."""
    policy.fast = False
    policy.set_decoding(max_new_tokens=10)
    [(end, _)] = Counter(token for ids in policy.generate(TABLES) for token in set(ids[1:])).most_common(1)
    policy.tokenizer.eos_token = policy.tokenizer.convert_ids_to_tokens(end)
    policy.end_id = policy.model.generation_config.eos_token_id = end
    return policy


def causal(kind, **settings):
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(
        kind, vocab_size=500, num_key_value_heads=1, initializer_range=0.3, **SIZES, **settings
    )
    return policy_of(hf.AutoModelForCausalLM.from_config(config), tiny_tokenizer(causal=True))


def said(caplog):
    return [record.getMessage() for record in caplog.records if "not CTranslate2" in record.getMessage()]


def converted(cache):
    return [path for path in cache.iterdir() if path.is_dir()]


@pytest.mark.parametrize("kind", ["t5", "bart", "gpt2", "llama", "qwen2", "qwen3"])
def test_it_writes_the_tokens_that_transformers_does(kind, caplog):
    policy = ready(causal(kind) if "qwen" in kind else tiny_policy(kind))
    loaded, texts = engine.load_engine(policy, "ctranslate2"), policy.generate(TABLES)
    assert len(set(map(len, texts))) > 1
    cases = [{}, {"max_new_tokens": 1}, {"eos_token_id": [ids[len(ids) // 2] for ids in texts[:4]]}]
    if policy.kind == "seq2seq":
        policy.loop_length = 2
        cases += [{"block_loops": True}, BEAMS, BEAMS | {"num_return_sequences": 3}]
        cases += [BEAMS | {"length_penalty": penalty} for penalty in (2.0, -1.0)]
    for settings in cases:
        assert loaded.generate(policy, 2, TABLES, **settings) == policy.generate(TABLES, **settings), settings
    assert said(caplog) == []


def test_the_fast_path_stops_early_as_transformers_does():
    policy = ready(tiny_policy("gpt2"))
    expected = policy.generate(TABLES, **BEAMS, num_return_sequences=3)
    policy.fast = True
    assert policy.generate(TABLES, **BEAMS, num_return_sequences=3) == expected
    assert policy.generate(TABLES, num_beams=3, num_return_sequences=3) != expected


@pytest.mark.parametrize(
    ("kind", "settings", "reason"),
    [
        ("bart", {"num_beams": 3}, "--early-stopping"),
        ("bart", BEAMS | {"block_loops": True}, "block_loops"),
        ("bart", BEAMS | {"eos_token_id": 7}, "several end tokens"),
        ("bart", BEAMS | {"length_penalty": 0.0}, "length_penalty"),
        ("bart", {"no_repeat_ngram_size": 1}, "start token"),
        ("bart", {"repetition_penalty": 2.0}, "only plain"),
        ("bart", {"decoder_start_token_id": 7}, "only plain"),
        ("gpt2", {"block_loops": True}, "part of the prompt"),
        ("gpt2", BEAMS, "causal model"),
    ],
)
def test_a_search_that_would_differ_is_left_to_torch_with_one_warning(kind, settings, reason, caplog):
    policy = ready(tiny_policy(kind))
    loaded, expected = engine.load_engine(policy, "ctranslate2"), policy.generate(TABLES[:5], **settings)
    assert [loaded.generate(policy, 2, TABLES[:5], **settings) for _ in range(2)] == [expected] * 2
    assert [reason in message for message in said(caplog)] == [True]


def test_int8_rounds_the_same_conversion_and_takes_any_plain_search(cache, caplog):
    policy = ready(tiny_policy("bart"))
    engine.load_engine(policy, "ctranslate2")
    loaded = engine.load_engine(policy, "ctranslate2-int8")
    texts = loaded.generate(policy, 4, TABLES, num_beams=3, no_repeat_ngram_size=1)
    assert [len(set(ids)) for ids in texts] == list(map(len, texts))
    assert sum(map(list.__eq__, loaded.generate(policy, 4, TABLES), policy.generate(TABLES))) > len(TABLES) / 2
    assert (loaded.model.compute_type, len(converted(cache)), said(caplog)) == ("int8_float32", 1, [])


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: tiny_policy("pointer"), "pointer-generator"),
        (lambda: tiny_policy("gpt2", scale_attn_by_inverse_layer_idx=True), "log-probabilities are off"),
        (lambda: causal("mistral", sliding_window=64), "sliding window"),
        (lambda: causal("olmo"), "cannot convert OlmoForCausalLM"),
        (lambda: policy_of(tiny_policy("t5").model.bfloat16(), tiny_tokenizer(causal=False)), "float32"),
    ],
)
def test_a_model_that_would_differ_stays_in_torch(make, reason, tmp_path, caplog):
    assert engine.load_engine(make(), "ctranslate2") is None
    assert [reason in message for message in said(caplog)] == [True]
    assert list(tmp_path.rglob("model.bin")) == []


def test_a_model_is_converted_once_and_again_when_a_weight_changes(cache, monkeypatch):
    engine.load_engine(policy := tiny_policy("t5"), "ctranslate2")
    with monkeypatch.context() as patch:
        patch.delattr(engine, "_convert")
        assert engine.load_engine(tiny_policy("t5"), "ctranslate2")
    policy.model.decoder.final_layer_norm.weight.data[-1] += 1e-6
    engine.load_engine(policy, "ctranslate2")
    assert len(converted(cache)) == 2


def test_an_adapter_is_merged_into_a_copy():
    policy = ready(tiny_policy("llama"))
    without = engine.load_engine(policy, "ctranslate2").generate(policy, 4, TABLES)
    add_adapter(policy, {"r": 2, "init_lora_weights": False})
    assert engine.load_engine(policy, "ctranslate2").generate(policy, 4, TABLES) == policy.generate(TABLES) != without


def test_a_damaged_or_unwritable_cache_is_named_with_its_cure(cache):
    engine.load_engine(policy := tiny_policy("t5"), "ctranslate2")
    weights = converted(cache)[0] / "model.bin"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(InputError, match=f"{weights.parent}: .* delete it"):
        engine.load_engine(policy, "ctranslate2")
    shutil.rmtree(cache)
    cache.touch()
    with pytest.raises(InputError, match="set HF_ASSETS_CACHE"):
        engine.load_engine(policy, "ctranslate2")


def test_batches_hold_every_table_and_share_the_tokens_among_the_workers():
    assert engine._even_batches([10, 40, 10, 10, 10], 32, workers=2) == [[1], [0, 2, 3, 4]]
    assert engine._even_batches([5] * 6, 2, workers=1) == [[0, 1], [2, 3], [4, 5]]
    assert engine._even_batches([5], 32, workers=4) == [[0]]


@pytest.fixture
def words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policy = ready(tiny_policy("bart"))
    policy.model.save_pretrained("model")
    policy.tokenizer.save_pretrained("model")
    (tmp_path / "in.jsonl").write_text(json_lines(example.to_dict() for example in towns(5)))
    return ["model", "in.jsonl", "--early-stopping", "--max-new-tokens", 8]


def test_the_commands_give_the_same_with_either_back_end(cli, words, monkeypatch):
    commands = [["generate", *words, "--candidates", 2], ["evaluate", "--json", "--model", *words]]
    expected = [cli(*command)[:2] for command in commands]
    monkeypatch.delattr("irltt.policies.base.Policy.generate")  # torch can no longer decode
    assert [cli(*command, "--backend", "ctranslate2")[:2] for command in commands] == expected
    assert [status for status, _ in expected] == [0, 0]


def test_a_job_does_not_resume_with_another_back_end(cli, words, monkeypatch):
    monkeypatch.setattr(bulk.shutil, "rmtree", lambda *_, **__: None)  # as if it had stopped just before its end
    command = ["generate", *words, "--output", "out.jsonl", "--backend"]
    assert [cli(*command, "ctranslate2")[0] for _ in range(2)] == [0, 0]
    for other in ("torch", "ctranslate2-int8"):
        assert "before a change of the back end;" in cli(*command, other)[2]


def test_a_wrong_name_or_a_missing_package_is_refused_before_loading(monkeypatch):
    with pytest.raises(InputError, match="did you mean 'ctranslate2'"):
        TableToText.from_pretrained("nowhere", backend="ctranslate")
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(InputError, match="pip install ctranslate2$"):
        TableToText.from_pretrained("nowhere", backend="ctranslate2-int8")
