"""Small real models and data for the tests."""

import functools
import gc
import os
import subprocess
import sys
from pathlib import Path

import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer, processors

from irltt import IRLConfig, IRLTrainer
from irltt.faithfulness.checks import FINDINGS, check_text
from irltt.faithfulness.judging.quality import Quality
from irltt.policies.loading import policy_of
from irltt.policies.pointer import PointerPolicy
from irltt.prepare.synthetic import synthetic_towns
from irltt.tables.linearize import linearize
from irltt.tables.records import to_example

# Each training starts with a full collection of garbage, which need not go through all the libraries.
gc.freeze()

ROOT = Path(__file__).parent.parent
KINDS = ["pointer", "t5", "bart", "gpt2", "llama"]


def table(**cells):
    return to_example(cells, "0").table


def findings(slots, text, cut_off=False):
    """The matcher's three lists for a text."""
    check = check_text(slots, text, cut_off)
    return {key: getattr(check, key) for key in FINDINGS}


def towns(size, seed=0):
    """Synthetic towns cut to three sentences, which keeps the tests quick."""
    examples = synthetic_towns(size, seed)
    for example in examples:
        text = ". ".join(example.references[0].split(". ")[:3]) + "."
        example.table = [slot for slot in example.table if slot["value"] in text]
        example.references = [text]
    return examples


@functools.cache
def _backend():
    backend = ByteLevelBPETokenizer()
    texts = [text for example in towns(50) for text in (linearize(example.table), *example.references)]
    backend.train_from_iterator(texts, vocab_size=500, special_tokens=["<pad>", "</s>", "<s>"], show_progress=False)
    return backend


def tiny_tokenizer(causal):
    """For causal models it has no padding token, like GPT-2's."""
    special = {"eos_token": "</s>", "bos_token": "<s>"} | ({} if causal else {"pad_token": "<pad>"})
    tokenizer = hf.TokenizersBackend(tokenizer_object=_backend()._tokenizer, **special)
    if not causal:
        tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    return tokenizer


def tiny_model(kind, vocab_size=500, **settings):
    """The real architecture with random weights, with dropout, and with predictions that depend on the input."""
    torch.manual_seed(0)
    ids = {"vocab_size": vocab_size, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2, **settings}
    if kind == "t5":
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
        return hf.T5ForConditionalGeneration(hf.T5Config(decoder_start_token_id=0, **sizes, **ids))
    if kind == "bart":
        half = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in half.items()}
        config = hf.BartConfig(d_model=16, init_std=0.3, decoder_start_token_id=1, **sizes, **ids)
        return hf.BartForConditionalGeneration(config)
    if kind == "gpt2":
        return hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=16, n_layer=2, n_head=2, initializer_range=0.3, **ids))
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    return hf.LlamaForCausalLM(hf.LlamaConfig(**{"initializer_range": 0.3, "attention_dropout": 0.1, **sizes, **ids}))


def tiny_policy(kind, **settings):
    if kind == "pointer":
        torch.manual_seed(0)
        return PointerPolicy.untrained(towns(50), hidden_size=16)
    return policy_of(tiny_model(kind, **settings), tiny_tokenizer(causal=kind in ("gpt2", "llama")))


def make_trainer(model, folder, *, data=None, held_out=None, rewards=None, extra=None, **settings):
    """`model` is a folder, a name, a policy or one of `KINDS`; `extra` holds further arguments of the trainer."""
    extra = dict(extra or {})
    if model in KINDS:
        model = tiny_policy(model)
    if hasattr(model, "tokenizer"):
        model, extra["processing_class"] = model.model, model.tokenizer
    usual = {"per_device_train_batch_size": 4, "disable_tqdm": True, "use_cpu": True, "overwrite_output_dir": True}
    args = IRLConfig(folder, **usual | settings)
    data = towns(8) if data is None else data
    return IRLTrainer(model, args, reward_funcs=rewards, train_dataset=data, eval_dataset=held_out, **extra)


def train(model, folder, **settings):
    trainer = make_trainer(model, folder, **settings)
    trainer.train()
    return trainer


def logged(trainer, key):
    return [entry[key] for entry in trainer.state.log_history if key in entry]


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def python(*words, cwd=None, env=None, check=True):
    """Run Python in a new process."""
    variables = (
        os.environ
        | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "tests"]))}
        | (env or {})
    )
    command = [sys.executable, *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=300, input="")
    assert done.returncode == 0 or not check, done.stderr[-4000:]
    return done


# With this logit for entailment, a judge neither doubts a sentence nor takes a missing value for stated.
LUKEWARM = 2.0
NLI_LABELS = ("entailment", "neutral", "contradiction")


def tiny_judge(folder, says=None, labels=NLI_LABELS, window=512, logit=6.0):
    """Save a tiny DeBERTa for NLI. If it `says` a label, it gives that one this `logit` and the others 0, always."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    as_in_v3 = {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["p2c", "c2p"]}
    as_in_v3 |= {"position_buckets": 16, "share_att_key": True, "norm_rel_ebd": "layer_norm", "type_vocab_size": 0}
    names = {"id2label": dict(enumerate(labels)), "max_position_embeddings": window, "pooler_hidden_size": 16}
    config = hf.DebertaV2Config(vocab_size=500, initializer_range=0.3, **sizes, **as_in_v3, **names)
    model = hf.DebertaV2ForSequenceClassification(config)
    if says:
        model.classifier.weight.data.zero_()
        model.classifier.bias.data = torch.tensor([logit * (label == says) for label in labels])
    model.save_pretrained(folder)
    tokenizer = tiny_tokenizer(causal=False)
    marks = [("</s>", 1), ("<s>", 2)]
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B </s>", marks
    )
    tokenizer.save_pretrained(folder)
    shipped = Quality.load()
    weights = dict.fromkeys(shipped.weights, 0.0) | {"entailment": 0.2, "coverage": 1.0}
    Quality(weights, 0.0, 0.5, shipped.usual, fluency_model=tiny_reader(Path(folder, "reader"))).save(Path(folder))
    return str(folder)


def tiny_reader(folder):
    """Save a language model that finds all words equally likely, and always expects a stop."""
    policy = tiny_policy("gpt2")
    for parameter in policy.model.parameters():
        parameter.data.zero_()
    policy.model.transformer.ln_f.bias.data[0] = 5
    policy.model.get_output_embeddings().weight.data[policy.tokenizer.convert_tokens_to_ids("."), 0] = 1
    policy.model.save_pretrained(folder)
    policy.tokenizer.save_pretrained(folder)
    return str(folder.resolve())
