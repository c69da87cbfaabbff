"""The house-style experiment with a chat model: python recipes/e2e/house_style_chat.py DATA_DIR

The weights are learned in `IRLTrainer` and inside TRL's `GRPOTrainer`, and compared with fine-tuning and with what TRL
offers by itself. It goes on from the runs that its results file already holds.
"""

import argparse
import json
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import house_rewards
import torch
from datasets import Dataset
from house_styles import figures, held_out_tables, read, result_of, training_tables
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer

from irltt import IRLConfig, IRLTrainer, LearnedReward
from irltt.cli.process import prepare_process
from irltt.recipe.record import commit_of
from irltt.rewards.lexical import Concision, Recall
from irltt.rewards.specs import directions_of
from irltt.tables.example import Example
from irltt.tables.linearize import linearize

MODEL, STYLE = "HuggingFaceTB/SmolLM2-135M-Instruct", "terse"
PROMPTS, SAMPLES, TOKENS = 4, 6, 48  # in a step, for a prompt, and in a sample
ORDINARY, UNDESCRIBED = 640, 192  # tables
STEPS, STEPS_IN_TRL = 32, 22  # TRL's steps take longer
COMMON = {"use_cpu": not torch.accelerator.is_available(), "bf16": False, "activation_checkpointing": False}
COMMON |= {"save_strategy": "no", "logging_steps": 4, "lr_scheduler_type": "linear"}
COMMON |= {"model_init_kwargs": {"dtype": "float32"}}
RL = {"learning_rate": 8e-5, "temperature": 0.9, "num_generations": SAMPLES, "max_completion_length": TOKENS}


def for_conversations(name: str, reward: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a reward for tables as one in TRL's convention, which finds the table in the column `facts`."""

    def wrapped(completions: list[Any], facts: list[str], **_: Any) -> Any:
        texts = [completion[0]["content"] for completion in completions]
        return reward(completions=texts, tables=list(map(json.loads, facts)))

    wrapped.__name__, wrapped.direction = name, int(directions_of({name: reward}))
    return wrapped


OWN = ("invention", "variety", "words", "sentences", "name_first", "noise")
REWARDS = {"recall": Recall(), "concision": Concision()} | {name: getattr(house_rewards, name) for name in OWN}
REWARD_FUNCS = [for_conversations(*pair) for pair in REWARDS.items()]
TERSE_SIGNS = [1, 1, -1, 1, -1, -1, 1, 0]  # what someone who knew the style would choose, in the order of `REWARDS`


class Job(NamedTuple):
    start: str
    data: Dataset
    settings: dict[str, Any]  # for any trainer's config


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


def answers(folder: str, data: Dataset, do_sample: bool = False) -> list[str]:
    """Write with Transformers alone, so that every run is treated alike."""
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    model, prompts = AutoModelForCausalLM.from_pretrained(folder), list(data["prompt"])
    inputs = tokenizer.apply_chat_template(prompts, add_generation_prompt=True, padding=True, return_tensors="pt")
    ids = model.generate(**inputs, num_beams=1, do_sample=do_sample, max_new_tokens=TOKENS + 16, use_cache=True)
    return tokenizer.batch_decode(ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


def fine_tune(job: Job, **own: Any) -> None:
    config = IRLConfig(stage="mle", overwrite_output_dir=True, **job.settings | own)
    IRLTrainer(job.start, config, train_dataset=job.data).train()


def irl(job: Job) -> dict[str, Any]:
    # Short rounds let the weights answer before the texts begin to run on.
    rounds = {"steps_per_round": 6, "weight_updates_per_round": 1, "num_weight_samples": 6}
    steps = {"max_steps": STEPS, "per_device_train_batch_size": PROMPTS, "ce_coef": 0.4}
    settings = job.settings | RL | rounds | steps
    config = IRLConfig(overwrite_output_dir=True, **settings)
    trainer = IRLTrainer(job.start, REWARD_FUNCS, config, job.data)
    trainer.train()
    return {"weights": trainer.reward_weights, "evidence": trainer.evidence}


def grpo(job: Job, rewards: Any = REWARD_FUNCS, **own: Any) -> None:
    steps = {"max_steps": STEPS_IN_TRL, "per_device_train_batch_size": PROMPTS * SAMPLES}
    config = GRPOConfig(**job.settings | RL | steps | own)
    trainer = GRPOTrainer(job.start, rewards, config, job.data.rename_column("completion", "ideal"))
    trainer.train()
    trainer.save_model()


def grpo_learned(job: Job) -> dict[str, Any]:
    learned = LearnedReward(REWARD_FUNCS, demonstration_column="ideal")
    grpo(job, learned)
    return {"weights": learned.weights, "evidence": learned.evidence}


def dpo(job: Job, **own: Any) -> None:
    """One round of SPIN (Chen et al. 2024): each demonstration is chosen over a sample of the starting model."""
    set_seed(job.settings["seed"])
    shown = job.data.filter(lambda row: row["completion"])
    pairs = [
        {"prompt": row["prompt"], "chosen": row["completion"], "rejected": [{"role": "assistant", "content": text}]}
        for row, text in zip(shown, answers(job.start, shown, do_sample=True), strict=True)
    ]
    config = DPOConfig(per_device_train_batch_size=PROMPTS, precompute_ref_log_probs=True, **job.settings | own)
    trainer = DPOTrainer(job.start, args=config, train_dataset=Dataset.from_list(pairs))
    trainer.train()
    trainer.save_model()


RUNS: dict[str, Callable[..., dict[str, Any] | None]] = {
    "warm_start": partial(fine_tune, num_train_epochs=2, learning_rate=2e-4),
    "irl": irl,
    "grpo_learned": grpo_learned,
    "fine_tuned": partial(fine_tune, num_train_epochs=4, learning_rate=2e-4),
    "dpo": partial(dpo, num_train_epochs=1, learning_rate=3e-5),
    "gdpo_signed": partial(grpo, multi_objective_aggregation="normalize_then_sum", reward_weights=TERSE_SIGNS),
}


def ordinary_model(args: argparse.Namespace) -> str:
    """Fine-tune on texts of any style, once for all styles and seeds."""
    folder = args.output_dir / "ordinary"
    if not (folder / "model.safetensors").exists():
        data = conversations(random.Random(0).sample(read(args.data_dir / "trainset.csv"), ORDINARY))
        settings = COMMON | {"output_dir": str(folder), "seed": 0}
        fine_tune(Job(MODEL, data, settings), num_train_epochs=1, learning_rate=3e-4)
    return str(folder)


def run(name: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    """Train from the seed's warm start, and measure the texts for its quarter of the held-out tables."""
    folder = args.output_dir / f"{STYLE}_{seed}" / name
    start = ordinary_model(args) if name == "warm_start" else str(folder.with_name("warm_start"))
    if not Path(start, "model.safetensors").exists():
        run("warm_start", seed, args)
    data, began = conversations(training_tables(args.data_dir, STYLE, seed, UNDESCRIBED)), time.perf_counter()
    result = RUNS[name](Job(start, data, COMMON | {"output_dir": str(folder), "seed": seed})) or {}
    result |= {"seconds": round(time.perf_counter() - began), "commit": commit_of(Path(__file__))}
    held_out = held_out_tables(args.data_dir, STYLE)[seed % 4 :: 4]
    texts = answers(str(folder), conversations(held_out))
    return result | figures(STYLE, held_out, texts, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--output_dir", type=Path, default=Path("runs/e2e/house_style_chat"))
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/house_style_chat.json")
    args = parser.parse_args()
    prepare_process()
    for seed in args.seeds:
        for name in args.runs:
            result_of(args.results, STYLE, name, seed, partial(run, name, seed, args))


if __name__ == "__main__":
    main()
