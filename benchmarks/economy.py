"""What the economy settings cost in quality: python benchmarks/economy.py. See README.md."""

import tempfile
import time
from statistics import fmean

import numpy as np
from speed.workloads import ECONOMY_SHARES, SAMPLES, WARM_START, sampled_texts, splits, train_warm_start

from irltt import IRLConfig, IRLTrainer, TableToText
from irltt.cli.allocator import tune_allocator
from irltt.metrics.protocols import Scoresheet
from irltt.rewards.perplexity import Perplexity
from irltt.rewards.reconstruction import PAPER_QUESTIONS, Reconstruction

RANKED_TABLES, TRAINING_TABLES = 16, 192
SLOTS = list(PAPER_QUESTIONS)
DISTILLED = "distilbert/distilgpt2"
MODEL_FREE = ["recall", "repetition", "bleu"]
RUNS = {  # the rewards, and their shares
    "exact": ([*MODEL_FREE, {"reconstruction": {"slots": SLOTS}}, "perplexity"], None),
    "economy": (
        [*MODEL_FREE, {"reconstruction": {"slots": SLOTS}, "perplexity": {"model": DISTILLED}}],
        ECONOMY_SHARES,
    ),
    "model-free rewards only": (MODEL_FREE, None),
}


def ranks(values: np.ndarray) -> np.ndarray:
    """Along the last axis, centred on 0; ties share a rank."""
    return np.sign(values[..., :, None] - values[..., None, :]).sum(-1)


def print_rank_correlations(fluency: Perplexity, reader: Reconstruction) -> None:
    examples, texts = sampled_texts(splits()["validation"][:RANKED_TABLES])
    given = {"completions": texts, "tables": [example.table for example in examples]}
    exact = {Perplexity: fluency(**given), Reconstruction: reader(**given)}
    cheaper = {
        "perplexity by DistilGPT-2": Perplexity(DISTILLED),
        "perplexity in bfloat16": Perplexity(dtype="bfloat16"),
        "reconstruction in bfloat16": Reconstruction(slots=SLOTS, dtype="bfloat16"),
    }
    print("| setting | Spearman, all texts | within a table |\n|---|---|---|")
    for name, reward in cheaper.items():
        both = np.array([exact[type(reward)], reward(**given)], dtype=float)
        overall, within = (
            np.corrcoef(ranks(part).reshape(2, -1))[0, 1] for part in (both, both.reshape(2, -1, SAMPLES))
        )
        print(f"| {name} | {overall:.3f} | {within:.3f} |", flush=True)


def train(folder: str, rewards: list, shares: dict | None) -> None:
    sizes = {"num_train_epochs": 1, "per_device_train_batch_size": 8, "max_completion_length": 128}
    args = IRLConfig(folder, stage="rl", reward_shares=shares, num_weight_samples=32, temperature=0.7, **sizes)
    args.learning_rate, args.save_strategy, args.overwrite_output_dir = 5e-4, "no", True
    IRLTrainer(WARM_START, args, reward_funcs=rewards, train_dataset=splits()["train"][:TRAINING_TABLES]).train()


def print_short_runs(fluency: Perplexity, reader: Reconstruction) -> None:
    examples, sheets = splits()["validation"], {}

    def report(name: str, model: str, seconds: float) -> None:
        texts = [result["text"] for result in TableToText.from_pretrained(model)(examples, batch_size=64)]
        sheets[name] = Scoresheet(texts, examples, perplexities=[-score for score in fluency(texts)])
        read = fmean(score for score in reader(texts, [example.table for example in examples]) if score is not None)
        print(f"{name}: {seconds:.0f} s, reconstruction {read:.3f}, {sheets[name].figures()}", flush=True)

    report("warm start", str(WARM_START), 0)
    for name, settings in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            start = time.monotonic()
            train(folder, *settings)
            report(name, folder, time.monotonic() - start)
    for name, gap in sheets["economy"].against(sheets["exact"]).items():
        print("economy less exact, {}: {difference:.3f} ({low:.3f} to {high:.3f})".format(name, **gap))


if __name__ == "__main__":
    tune_allocator()
    train_warm_start()
    judges = Perplexity(), Reconstruction(slots=SLOTS)
    print_rank_correlations(*judges)
    print_short_runs(*judges)
