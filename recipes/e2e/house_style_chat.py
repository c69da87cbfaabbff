"""The house-style experiment with a chat model: python recipes/e2e/house_style_chat.py DATA_DIR

The weights are learned in `IRLTrainer` and inside TRL's `GRPOTrainer`, and each is compared with equal weights. It goes
on from the runs that its results file already holds.
"""

import argparse
import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import house_rewards
import torch
from datasets import Dataset
from house_styles import STYLES, figures, held_out_tables, read, training_tables
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from irltt import IRLConfig, IRLTrainer, LearnedReward
from irltt.cli.process import prepare_process
from irltt.rewards.lexical import Concision, Recall
from irltt.storage.files import json_lines, read_json, write_json, write_text
from irltt.tables.example import Example
from irltt.tables.linearize import linearize

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS, SAMPLES, TOKENS = 4, 4, 48  # in a step, for a prompt, and in a sample
COMMON = {"bf16": True, "use_cpu": not torch.accelerator.is_available(), "save_strategy": "no", "logging_steps": 5}
COMMON |= {"lr_scheduler_type": "linear"}
RL = {"max_steps": 32, "learning_rate": 4e-5, "temperature": 0.7, "num_generations": SAMPLES}
RL |= {"max_completion_length": TOKENS, **COMMON}


def for_conversations(name: str, reward: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a reward for tables as one in TRL's convention, which finds the table in the column `facts`."""

    def wrapped(completions: list[Any], facts: list[str], **_: Any) -> Any:
        texts = [completion[0]["content"] for completion in completions]
        return reward(completions=texts, tables=list(map(json.loads, facts)))

    wrapped.__name__ = name
    return wrapped


OWN = ("invention", "variety", "words", "sentences", "name_first", "noise")
REWARDS = {"recall": Recall(), "concision": Concision()} | {name: getattr(house_rewards, name) for name in OWN}
REWARD_FUNCS = [for_conversations(*pair) for pair in REWARDS.items()]


def conversations(examples: list[Example]) -> Dataset:
    system = {"role": "system", "content": "Describe the venue."}
    rows = [
        {
            "prompt": [system, {"role": "user", "content": linearize(example.table)}],
            "completion": [{"role": "assistant", "content": example.references[0]}] if example.references else None,
            "facts": json.dumps(example.table),
        }
        for example in examples
    ]
    return Dataset.from_list(rows)


def train(name: str, args: argparse.Namespace) -> dict[str, Any]:
    """Train the run called `name`, save its model in its own folder, and return its reward weights if it has any."""
    folder, start = str(args.output_dir / name), str(args.output_dir / "warm_start")
    data = conversations(training_tables(args.data_dir, args.style, args.seed, undescribed=0))
    if name == "warm_start" and Path(start, "model.safetensors").exists():  # it is the same for every style
        return {}
    if name == "warm_start":
        data, start = conversations(random.Random(0).sample(read(args.data_dir / "trainset.csv"), 640)), MODEL
    if name in ("warm_start", "fine_tuned"):
        epochs = 1 if name == "warm_start" else 4
        config = IRLConfig(
            folder,
            overwrite_output_dir=True,
            stage="mle",
            num_train_epochs=epochs,
            learning_rate=2e-4,
            seed=args.seed,
            **COMMON,
        )
        IRLTrainer(start, config, train_dataset=data).train()
        return {}
    if name.startswith("irltt"):
        learning = {"steps_per_round": 4, "num_weight_samples": 12}
        own = learning if name == "irltt_learned" else {"stage": "rl"}
        config = IRLConfig(
            folder, overwrite_output_dir=True, per_device_train_batch_size=PROMPTS, seed=args.seed, **own, **RL
        )
        trainer = IRLTrainer(start, REWARD_FUNCS, config, data)
        trainer.train()
        return {"weights": trainer.reward_weights, "evidence": trainer.evidence}
    learned = LearnedReward(REWARD_FUNCS, demonstration_column="ideal", num_weight_samples=32)
    config = GRPOConfig(folder, per_device_train_batch_size=PROMPTS * SAMPLES, seed=args.seed, **RL)
    config.activation_checkpointing = False
    rewards = learned if name == "grpo_learned" else REWARD_FUNCS
    grpo = GRPOTrainer(start, rewards, config, data.rename_column("completion", "ideal"))
    grpo.train()
    grpo.save_model()
    return {"weights": learned.weights, "evidence": learned.evidence} if name == "grpo_learned" else {}


def answers(folder: Path, examples: list[Example]) -> list[str]:
    """Decode greedily, and with Transformers alone, so that every run is treated alike."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(folder, padding_side="left"),
        AutoModelForCausalLM.from_pretrained(folder),
    )
    prompts = list(conversations(examples)["prompt"])
    inputs = tokenizer.apply_chat_template(prompts, add_generation_prompt=True, padding=True, return_tensors="pt")
    ids = model.generate(**inputs, num_beams=1, do_sample=False, max_new_tokens=TOKENS + 16, use_cache=True)
    return tokenizer.batch_decode(ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


def main() -> None:
    names = ["warm_start", "irltt_learned", "grpo_learned", "irltt_equal", "grpo_equal", "fine_tuned"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--style", choices=STYLES, default="terse")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", nargs="+", choices=names, default=names)
    parser.add_argument("--output_dir", type=Path, default=Path("runs/e2e/house_style_chat"))
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/house_style_chat.json")
    args = parser.parse_args()
    prepare_process()
    results, held_out = (
        read_json(args.results) if args.results.exists() else {},
        held_out_tables(args.data_dir, args.style)[::4],
    )
    for name in args.runs:
        if name not in results.setdefault(args.style, {}):
            began = time.perf_counter()
            result = train(name, args) | {"seconds": round(time.perf_counter() - began), "seed": args.seed}
            texts = answers(args.output_dir / name, held_out)
            write_text(args.output_dir / name / "texts.jsonl", json_lines({"text": text} for text in texts))
            results[args.style][name] = result | figures(args.style, held_out, texts)
            write_json(args.results, results)
        print(f"{name}: {results[args.style][name]['share']:.2f} of the texts are in the style", flush=True)


if __name__ == "__main__":
    main()
