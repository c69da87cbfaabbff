"""Translation models write the language that their tokenizer's `tgt_lang` names."""

import json
import re
import string

import pytest
import sentencepiece
import torch
import transformers as hf
from helpers import make_trainer, tiny_policy, train
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES

from irltt import TableToText
from irltt.errors import InputError
from irltt.packed.language import WeightedSequence
from irltt.policies.loading import load_policy
from irltt.runtime.randomness import uniforms

DATA = [{"name": name, "text": f"{name} ist da"} for name in ("Ada", "Bo")]
BRIEFLY = {"stage": "mle", "max_steps": 1, "data": DATA, "save_strategy": "no"}
SPECIAL, LETTERS = ["<s>", "<pad>", "</s>", "<unk>"], ["▁", *string.ascii_letters, ":"]
GERMAN = {"mbart": "de_DE", "mbart50": "de_DE", "nllb": "deu_Latn", "m2m100": "de"}


def make_tokenizer(family, folder):
    if family == "nllb":
        vocabulary = {token: number for number, token in enumerate([*SPECIAL, *LETTERS])}
        return hf.NllbTokenizer(vocab=vocabulary, merges=[], extra_special_tokens=["eng_Latn", "deu_Latn"])
    if family == "m2m100":
        sentences = iter([string.ascii_letters + " :"])
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=sentences, model_prefix=folder / "pieces", model_type="char", minloglevel=2
        )
        (folder / "pieces.json").write_text(json.dumps({token: n for n, token in enumerate([*SPECIAL, *LETTERS])}))
        return hf.M2M100Tokenizer(str(folder / "pieces.json"), str(folder / "pieces.model"))
    vocabulary = [(token, 0.0) for token in [*SPECIAL, *LETTERS, *FAIRSEQ_LANGUAGE_CODES, "<mask>"]]
    return (hf.MBartTokenizer if family == "mbart" else hf.MBart50Tokenizer)(vocab=vocabulary)


@pytest.fixture(params=GERMAN)
def family(request):
    return request.param


@pytest.fixture
def base(family, tmp_path):
    """A saved model of the family that names no language."""
    torch.manual_seed(0)
    half = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in half.items()}
    config = (hf.MBartConfig if "mbart" in family else hf.M2M100Config)(vocab_size=200, d_model=16, **sizes)
    hf.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(tmp_path / "base")
    make_tokenizer(family, tmp_path).save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def german_id(family, base):
    tokenizer = hf.AutoTokenizer.from_pretrained(base)
    return tokenizer.convert_tokens_to_ids("__de__" if family == "m2m100" else GERMAN[family])


def first_tokens(folder):
    config = hf.GenerationConfig.from_pretrained(folder)
    return config.decoder_start_token_id, config.forced_bos_token_id


def test_training_sampling_and_decoding_follow_tgt_lang(family, base, tmp_path, capsys):
    german, settings = german_id(family, base), BRIEFLY | {"max_steps": 100, "learning_rate": 1e-2}
    train(base, tmp_path / "mle", model_init_kwargs={"tgt_lang": GERMAN[family]}, **settings)
    trainer = train(tmp_path / "mle", tmp_path / "rl", **BRIEFLY | {"stage": "rl", "kl_coef": 0.1})
    assert first_tokens(tmp_path / "rl") == ((german, None) if family == "mbart" else (2, german))
    assert [result["text"][-6:] for result in TableToText.from_pretrained(tmp_path / "rl")(DATA)] == ["ist da"] * 2

    # The cross-entropy is the model's own, on the labels that its tokenizer makes, up to the end token.
    policy, table, ids = trainer.corpus.policy, trainer.corpus.examples[0].table, trainer.corpus.targets[0][0]
    labels = policy.tokenizer(text_target=DATA[0]["text"], return_tensors="pt")["input_ids"]
    assert labels[0].tolist() == ([*ids, german] if family == "mbart" else [german, *ids[1:]])
    own = policy.model.eval()(**policy.encode([table]), labels=labels).logits[0].log_softmax(-1)[range(len(ids)), ids]
    assert policy.log_probs([table], [WeightedSequence(0, ids)]).item() == pytest.approx(own.sum().item(), abs=1e-4)

    for code in re.findall(r"```python\n(.*?)```", (tmp_path / "rl/README.md").read_text(), re.DOTALL):
        capsys.readouterr()
        exec(code.replace('"Ada Lovelace", "born": "1815"', '"Ada"'), {})
        assert capsys.readouterr().out == TableToText.from_pretrained(tmp_path / "rl")(DATA[0])["text"] + "\n"


def test_every_sample_of_an_untrained_model_is_in_the_language(family, base, tmp_path):
    corpus = make_trainer(base, tmp_path, model_init_kwargs={"tgt_lang": GERMAN[family]}, **BRIEFLY).corpus
    policy, tables = corpus.policy, corpus.tables([0, 1])
    samples = policy.sample(tables, uniforms(0, "test", 0, range(2), 4, 5))
    assert {policy.start_id if family == "mbart" else sample.ids[0] for sample in samples} == {german_id(family, base)}
    policy.model.eval()
    samples = [sample for sample in samples if 1 not in sample.ids]  # M2M100 gives a padding token no position
    scored = policy.log_probs(tables, [WeightedSequence(sample.owner, sample.ids) for sample in samples])
    assert scored.tolist() == pytest.approx([sample.log_prob for sample in samples], abs=1e-4)


@pytest.mark.parametrize("where", ["model", "generation_kwargs"])
def test_a_language_that_is_forced_is_kept_without_tgt_lang(family, base, tmp_path, where):
    german = german_id(family, base)
    forced = {"decoder_start_token_id" if family == "mbart" else "forced_bos_token_id": german}
    if where == "model":
        hf.GenerationConfig.from_pretrained(base, **forced).save_pretrained(base)
    train(base, tmp_path / "mle", generation_kwargs=None if where == "model" else forced, **BRIEFLY)
    assert german in first_tokens(tmp_path / "mle")
    assert hf.AutoTokenizer.from_pretrained(tmp_path / "mle").tgt_lang == GERMAN[family]


@pytest.mark.parametrize("family", ["mbart50"])
def test_a_change_of_language_is_told(family, base, tmp_path, caplog):
    hf.GenerationConfig.from_pretrained(base, forced_bos_token_id=german_id(family, base)).save_pretrained(base)
    make_trainer(base, tmp_path, model_init_kwargs={"tgt_lang": "fr_XX"}, **BRIEFLY)
    assert "was set to write de_DE, and will write fr_XX" in caplog.text


@pytest.mark.parametrize("name", ["src_lang", "tgt_lang"])
def test_an_unknown_language_is_refused(base, name):
    with pytest.raises(InputError, match=f"{name}: this tokenizer has no language 'German'"):
        load_policy(base, **{name: "German"})


def test_plain_bart_forces_no_token(tmp_path):
    policy = tiny_policy("bart")
    policy.model.generation_config.forced_bos_token_id = 2
    train(policy, tmp_path, **BRIEFLY)
    assert first_tokens(tmp_path) == (1, None)


def test_a_saved_model_can_be_loaded_for_another_language(family, base, tmp_path):
    train(base, tmp_path / "mle", **BRIEFLY)
    assert german_id(family, base) not in first_tokens(tmp_path / "mle")
    config = TableToText.from_pretrained(tmp_path / "mle", tgt_lang=GERMAN[family]).model.generation_config
    assert german_id(family, base) in (config.decoder_start_token_id, config.forced_bos_token_id)
