"""The work that both sides of a case do: tables, models and sizes."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers as hf

from irltt import IRLConfig, IRLTrainer
from irltt.faithfulness.matching import recall
from irltt.policies.base import Policy
from irltt.policies.loading import load_policy, policy_of
from irltt.policies.prompts.examples import PromptExamples
from irltt.prepare.split import split
from irltt.runtime.randomness import uniforms
from irltt.sheets.sheet import read_examples
from irltt.tables.example import Example
from irltt.tables.linearize import linearize

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("IRLTT_DATA", ROOT.parent / "shared" / "data"))
WARM_START = ROOT / "runs" / "benchmarks" / "warm_start"
T5_WARM_START = WARM_START.with_name("t5_warm_start")
CHAT_MODEL, RANDOM_QWEN = "HuggingFaceTB/SmolLM2-135M-Instruct", "a Qwen3 with random weights"
INSTRUCTION = "Describe the facts in one or two plain sentences. State every fact, and add nothing."
SAMPLES = 4
LEARNING_RATE = 1e-6  # the optimiser does its work, and the model stays as it is from one round to the next

EXACT = ["recall", "reconstruction", "repetition", "perplexity", "bleu"]
ECONOMY = ["recall", "reconstruction", "repetition", {"perplexity": {"model": "distilbert/distilgpt2"}}, "bleu"]
ECONOMY_SHARES = {"reconstruction": 1 / 16, "perplexity": 1 / 16}


@dataclass
class Workload:
    model: str
    tables: int
    batch_size: int
    max_length: int
    prompt_examples: int = 0  # with these comes an instruction, in the model's chat template

    def policy(self, device: str | None = None) -> Policy:
        """Load the model to be trained or, given a `device`, to write there: on a GPU, in bf16."""
        policy = _random_qwen() if self.model == RANDOM_QWEN else load_policy(self.model)
        if self.prompt_examples:
            policy.instruct(INSTRUCTION, self.prompt_examples, is_new=True)
            policy.examples = PromptExamples.of(webnlg(self.prompt_examples, "train"))
        if device:
            policy.model.eval().to(device, torch.float32 if device == "cpu" else torch.bfloat16)
        return policy

    @property
    def examples(self) -> list[Example]:
        """Evenly spaced from the shortest to the longest, so that a few stand for all."""
        is_webnlg = self.prompt_examples or self.model == str(T5_WARM_START)
        return webnlg(self.tables, "dev") if is_webnlg else _evenly_spaced(splits()["train"], self.tables)


WORKLOADS = {
    "causal_rl_step": Workload("distilbert/distilgpt2", 4, 4, 64),
    "seq2seq_rl_step": Workload("google-t5/t5-small", 4, 4, 128),
    "seq2seq_mle": Workload("google-t5/t5-small", 16, 8, 256),
    "pointer_mle": Workload(str(WARM_START), 320, 64, 128),
    "rewards": Workload(str(WARM_START), 4, 4, 128),
    "chat_rl_step": Workload(CHAT_MODEL, 4, 4, 48, prompt_examples=3),
    "few_shot": Workload(CHAT_MODEL, 64, 32, 48, prompt_examples=5),
    "qwen_rl_step": Workload(RANDOM_QWEN, 4, 4, 64),
    "economy": Workload(str(WARM_START), 16, 16, 128),
    "t5_generate": Workload("google/flan-t5-small", 48, 16, 128),
    "judge": Workload("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", 64, 16, 512),
    "judged_rl_step": Workload(str(T5_WARM_START), 4, 4, 128),
    "writer": Workload(CHAT_MODEL, 32, 32, 96),
    "writer_llama_cpp": Workload(CHAT_MODEL, 32, 32, 96),
}


def _evenly_spaced(examples: list[Example], count: int) -> list[Example]:
    ranked = sorted(examples, key=lambda example: len(linearize(example.table) + example.references[0]))
    return [ranked[(2 * number + 1) * len(ranked) // (2 * count)] for number in range(count)]


@functools.cache
def webnlg(count: int, split: str) -> list[Example]:
    return _evenly_spaced(read_examples(DATA / "webnlg2017" / split), count)


def _random_qwen() -> Policy:
    """It has 135 million weights, and the chat model's tokenizer. It all but never draws its end token."""
    tokenizer = hf.AutoTokenizer.from_pretrained(CHAT_MODEL)
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 28, "vocab_size": len(tokenizer)}
    heads = {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 64}
    torch.manual_seed(0)
    config = hf.Qwen3Config(**sizes, **heads, tie_word_embeddings=True, eos_token_id=tokenizer.eos_token_id)
    return policy_of(hf.Qwen3ForCausalLM(config), tokenizer)


@functools.cache
def splits() -> dict[str, list[Example]]:
    return split(read_examples(DATA / "wikiperson" / "valid_P.pkl"), {"validation": 0.3}, 0, None)


def train_warm_start() -> None:
    """A pointer-generator of the paper's size, whose texts are like those that rewards meet in training."""
    if not (WARM_START / "model.safetensors").exists():
        settings = {"per_device_train_batch_size": 16, "num_train_epochs": 30, "save_strategy": "no"}
        args = IRLConfig(str(WARM_START), stage="mle", max_completion_length=128, max_grad_norm=10, **settings)
        IRLTrainer("pointer-generator", args, train_dataset=splits()["train"]).train()


def train_t5_warm_start() -> None:
    """A t5-small that writes sentences about WebNLG's tables, so that the judge has its usual work."""
    if not (T5_WARM_START / "model.safetensors").exists():
        settings = {"per_device_train_batch_size": 8, "max_steps": 60, "learning_rate": 1e-3, "save_strategy": "no"}
        args = IRLConfig(str(T5_WARM_START), stage="mle", max_completion_length=128, **settings)
        IRLTrainer("google-t5/t5-small", args, train_dataset=webnlg(256, "train")).train()


def sampled_texts(examples: list[Example]) -> tuple[list[Example], list[str]]:
    """The warm start's samples, each beside its example."""
    policy, tables = load_policy(WARM_START), [example.table for example in examples]
    samples = policy.sample(tables, uniforms(0, "benchmark", 0, range(len(tables)), SAMPLES, 128))
    return [examples[s.owner] for s in samples], [policy.decode(tables[s.owner], s.ids) for s in samples]


def step_reward(tables: list, completions: list[str]) -> list[float]:
    """Recall, with ties broken: irltt would skip a table whose samples tie, and the baselines would not."""
    return [
        recall(table, text) + sum(text.encode()) % 997 / 1e4 for table, text in zip(tables, completions, strict=True)
    ]


def training_settings(device: str, rounds: int, folder: str) -> dict:
    return {
        "output_dir": folder,
        "num_train_epochs": rounds,
        "learning_rate": LEARNING_RATE,
        "use_cpu": device == "cpu",
        "bf16": device != "cpu",
        **{"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True},
    }


def autocast(device: str) -> torch.autocast:
    return torch.autocast(device, torch.bfloat16, enabled=device != "cpu")
