"""A tiny chat model and data in TRL's formats. It ends a turn with a token that is not its `eos_token`."""

import os

import transformers as hf
from datasets import Dataset
from helpers import tiny_model, tiny_tokenizer

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL's trainers would report that they were used

TEMPLATE = (
    "{% for message in messages %}<s>{{ message.role }}\n{{ message.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{{ opening | default('') }}{% endif %}"
)


def chat_model(folder, scores=False):
    """Save the model. One that `scores` is a reward model."""
    tokenizer = tiny_tokenizer(causal=False)
    tokenizer.add_special_tokens({"extra_special_tokens": ["<end>"]})
    tokenizer.chat_template = TEMPLATE
    model = tiny_model("llama", vocab_size=len(tokenizer), attention_dropout=0.0)
    if scores:
        model.config.num_labels = 1
        model = hf.LlamaForSequenceClassification(model.config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def say(role, content):
    return [{"role": role, "content": content}]


def chats(size=8, answers="completion"):
    """Every row but the last has a demonstration, which is far shorter than what the model writes."""
    rows = [
        {
            "prompt": say("user", f"Name town {n}."),
            answers: say("assistant", f"T{n}") if n < size - 1 else None,
            "level": n,
        }
        for n in range(size)
    ]
    return Dataset.from_list(rows)


def length(completions, **kwargs):
    return [len(completion[0]["content"]) for completion in completions]


def spaces(completions, level, **kwargs):
    return [None if n == 2 else 100 * c[0]["content"].count(" ") for c, n in zip(completions, level, strict=True)]
