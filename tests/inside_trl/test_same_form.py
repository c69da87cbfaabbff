"""Inside TRL's trainers, a reward can tell a demonstration from a sample only by what it says."""

import copy
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import transformers as hf
import trl
from chatting import length, say
from datasets import Dataset
from PIL import Image
from trl.chat_template_utils import add_response_schema

from irltt import LearnedReward

SMALL = {"max_steps": 1, "num_generations": 2, "per_device_train_batch_size": 4, "max_completion_length": 12}
SMALL |= {"use_cpu": True, "bf16": False, "disable_tqdm": True, "save_strategy": "no", "beta": 0}
START, END = "<|im_start|>", "<|im_end|>"
TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
PLAIN = TURNS + "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
OPEN_BLOCK = TURNS + "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n{% endif %}"
QWEN3 = (Path(trl.__file__).parent / "chat_templates/qwen3.jinja").read_text(encoding="utf-8")
THOUGHT = "<think>\nAndes.\n</think>\n\nLima."
WITH_A_FIELD = [{"role": "assistant", "content": "Lima.", "reasoning_content": "Andes."}]


def trainer_that_writes(text, folder, reward, ideal, template=PLAIN, kind="GRPO", parses=False, prompt=None, **more):
    """Every sample is `text`: a bias on each of its beginnings makes the next token certain."""
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({letter: n for n, letter in enumerate(letters)}, []))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    tokenizer = hf.TokenizersBackend(tokenizer_object=backend, eos_token="<eos>", pad_token="<pad>")
    tokenizer.add_tokens([START, END, "<answer>", "</answer>"], special_tokens=True)
    tokenizer.add_tokens([*more.pop("tags", ["<think>", "</think>"]), "Andes.", "Lima."])
    tokenizer.chat_template = template
    ids = tokenizer.encode(text)
    bias = [[ids[: n + 1], 100.0 * 2**n] for n in range(len(ids))]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes))
    rows = [{"prompt": prompt or say("user", f"Capital {n}?"), "ideal": ideal, "level": n} for n in range(2)]
    options = {"chat_template_kwargs": more.pop("options", None), "generation_kwargs": {"sequence_bias": bias}}
    args = getattr(trl, f"{kind}Config")(folder, **SMALL, **options)
    tokenizer = add_response_schema(tokenizer) if parses else tokenizer
    return getattr(trl, f"{kind}Trainer")(model, reward, args, Dataset.from_list(rows), None, tokenizer, **more)


@pytest.mark.parametrize(
    ("text", "ideal", "settings"),
    [
        (f"<answer>Lima.</answer>{END}", "<answer>Lima.</answer>", {}),
        (f"<answer>Lima.</answer>{END}", say("assistant", "<answer>Lima.</answer>"), {"kind": "RLOO"}),
        ("<answer>Lima.</answer><eos>", "<answer>Lima.</answer>", {"prompt": "Capital?"}),
        (THOUGHT + END, WITH_A_FIELD, {"template": QWEN3}),
        (THOUGHT + END, WITH_A_FIELD, {"template": QWEN3, "parses": True}),
        (THOUGHT + END, THOUGHT, {"template": QWEN3, "parses": True}),
        (THOUGHT + END, WITH_A_FIELD, {"template": QWEN3, "parses": True, "kind": "RLOO"}),
        (f"Lima.{END}", WITH_A_FIELD, {"template": QWEN3, "parses": True, "options": {"enable_thinking": False}}),
        (THOUGHT + END, WITH_A_FIELD, {}),
        (f"Andes.\n</think>\n\nLima.{END}", THOUGHT, {"template": OPEN_BLOCK}),
        (f"Andes.\n</think>\n\nLima.{END}", WITH_A_FIELD, {"template": OPEN_BLOCK}),
    ],
)
def test_a_demonstration_reaches_a_reward_as_the_same_words_do_in_a_sample(tmp_path, text, ideal, settings):
    calls = []

    def spy(completions, completion_ids):
        calls.append((completions[0], completion_ids[0]))
        return [len(str(each)) + len(ids) for each, ids in zip(completions, completion_ids, strict=True)]

    reward = LearnedReward([spy], demonstration_column="ideal")
    trainer = trainer_that_writes(text, tmp_path, reward, ideal, **settings)
    trainer.train()
    sample, demonstration = calls
    assert trainer.processing_class.decode(sample[1]) == text
    assert demonstration == sample


@pytest.mark.parametrize("parses", [True, False])
def test_reasoning_that_the_template_drops_is_where_a_samples_is_or_is_remarked_on(tmp_path, caplog, parses):
    calls = []
    reward = LearnedReward(
        lambda completions: calls.append(completions[0]) or length(completions), demonstration_column="ideal"
    )
    trainer = trainer_that_writes(f"[Andes.]Lima.{END}", tmp_path, reward, WITH_A_FIELD, tags=[])
    fields = {"thinking": {"open": "[", "close": "]", "content": "text"}, "content": {"close": END, "content": "text"}}
    template = {"defaults": {"role": "assistant"}, "start_anchor": f"{START}assistant\n", "fields": fields}
    trainer.processing_class.response_template = template if parses else None
    trainer.train()
    assert (calls[0] == calls[1]) == parses != ("drops a demonstration's reasoning" in caplog.text)


def test_without_a_trainer_a_demonstration_keeps_its_fields():
    def reasons(completions):
        return [float("reasoning_content" in each[0]) for each in completions]

    reward, logs = LearnedReward([reasons], demonstration_column="ideal"), {}
    batch = {"prompts": [say("user", "Capital?")] * 2, "completions": [WITH_A_FIELD, say("assistant", "Lima.")]}
    reward(**batch, ideal=[[say("assistant", " "), WITH_A_FIELD]] * 2, log_metric=logs.__setitem__)
    assert logs["rewards/reasons/expert"] == 1


class Counter:
    def reset(self, **_):
        self.count = 1

    def add(self, step: int) -> int:
        """Add to the count.

        Args:
            step: How much.
        """
        return self.count + step


def by_name(environments):
    return [each.count for each in environments]


def forgiving(completions, **kwargs):
    try:
        return [each.count for each in kwargs.get("environments") or []]
    except Exception:
        return [0] * len(completions)


async def patient(completions, **kwargs):
    return by_name(kwargs["environments"])


def scored(trainer, side):
    trainer.train()
    logs = trainer.state.log_history[0]
    return {name for name in trainer.reward_funcs[0].names if f"rewards/{name}/{side}" in logs}


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_a_demonstration_is_not_scored_with_a_samples_environment(tmp_path, caplog):
    reward = LearnedReward([by_name, forgiving, patient, length], demonstration_column="ideal")
    settings = {"template": QWEN3, "environment_factory": Counter}
    trainer = trainer_that_writes(THOUGHT + END, tmp_path, reward, "Cusco.", **settings)
    assert scored(trainer, "expert") == {"length"}
    assert trainer.state.log_history[0]["rewards/by_name/mean"] == 1
    assert "only samples have 'environments'" in caplog.text


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_nor_with_the_further_outputs_of_a_rollout(tmp_path):
    def rollout(prompts, trainer):
        ids = [[5, 6]] * len(prompts)
        return {"prompt_ids": ids, "completion_ids": ids, "logprobs": None, "passed": [1.0] * len(prompts)}

    rewards = {"passed": lambda passed, **_: passed, "level": lambda level, **_: level}
    rewards |= {"array": lambda passed: 2 * np.array(passed), "tensor": lambda passed: torch.tensor(passed)}
    reward = LearnedReward(rewards, demonstration_column="ideal")
    assert scored(trainer_that_writes(END, tmp_path, reward, "Cusco.", rollout_func=rollout), "expert") == {"level"}


def with_one_pixel(shade):
    pixels = np.zeros((64, 64, 3), dtype=np.uint8)
    pixels[32, 32] = shade
    return pixels


@pytest.mark.parametrize("kind", [Image.fromarray, np.array, torch.tensor])
@pytest.mark.parametrize("is_in_the_prompt", [True, False])
def test_samples_are_grouped_by_what_their_images_show(kind, is_in_the_prompt):
    def some(completions):
        return [length([each])[0] or None for each in completions]

    images = [kind(with_one_pixel(shade)) for shade in (1, 1, 2, 2)]
    prompts = [say("user", [{"type": "image", "image": image}] if is_in_the_prompt else "What?") for image in images]
    batch = {"prompts": prompts, "completions": [say("assistant", text) for text in ("a", "", "abc", "")]}
    reward = LearnedReward([some, {"zero": lambda completions: [0] * 4}], [1, 1])
    # A missing score is the mean for its prompt, which shows the groups.
    assert reward(**copy.deepcopy(batch), **{} if is_in_the_prompt else {"image": images}) == [1, 1, 3, 3]
