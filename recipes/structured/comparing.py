"""The parts that all baselines share: a recipe's data, a plain training loop, and the results file."""

import argparse
import copy
from collections.abc import Callable
from pathlib import Path
from time import monotonic as clock
from typing import Any

import numpy as np
import torch

from irltt.recipe.record import commit_of, provenance
from irltt.recipe.schema import load_document
from irltt.recipe.structured import energy_recipe, load_examples
from irltt.storage.files import read_json, write_json
from irltt.structured.task import Batch

HERE = Path(__file__).parent
Predict = Callable[[Batch], np.ndarray]


class Bench:
    """Trains and scores baselines on the task and the data of one energy network's recipe."""

    def __init__(self, recipe: str, data_dir: str) -> None:
        self.recipe = energy_recipe(*load_document(str(HERE / recipe), {"data_dir": data_dir}))
        self.task, items = self.recipe.task, load_examples(self.recipe)
        self.config = self.task.new_network(items["train"], {}).config
        self.splits = {name: self.task.encode(part, self.config) for name, part in items.items()}

    def scores(self, predict: Predict, split: str) -> dict[str, float]:
        batch = Batch(self.splits[split])
        with torch.no_grad():
            outputs = predict(batch)
        reward = self.task.reward(batch, self.config)(np.arange(len(outputs)), outputs).mean()
        named = self.task.decode_all(batch, outputs, self.config)
        return {self.task.metric: self.task.score(batch.items, named), "reward": float(reward)}

    def fit(self, model: Any, seconds: float, rate: float, batch_size: int = 32, checks: int = 6) -> Predict:
        """Lower `model.loss(batch, reward)` for this long, and keep the best of `checks` models by validation."""
        optimizer, train = torch.optim.Adam(model.parameters(), rate), self.splits["train"]
        start, kept = clock(), []
        for check in range(1, checks + 1):
            model.train()
            while clock() - start < seconds * check / checks:
                batch = Batch([train[number] for number in torch.randperm(len(train))[:batch_size]])
                optimizer.zero_grad()
                model.loss(batch, self.task.reward(batch, self.config)).backward()
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
            kept.append((self.scores(model.eval().predict, "validation")[self.task.metric], copy.deepcopy(model)))
        return max(kept, key=lambda pair: pair[0])[1].predict


def main(recipe: str, name: str, methods: dict[str, Callable[[Bench, argparse.Namespace], Predict]]) -> None:
    parser = argparse.ArgumentParser(description=f"Run baselines on the data of {recipe}, and record their results.")
    parser.add_argument("methods", nargs="+", choices=list(methods))
    parser.add_argument("--data_dir", default=".")
    parser.add_argument("--seconds", type=float, required=True, help="of training, for each method")
    parser.add_argument("--learning_rate", type=float, default=1e-2)
    parser.add_argument("--entropy", type=float, default=0.05, help="the weight of a policy's entropy")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trial", action="store_true", help="score the validation examples only, and record nothing")
    parser.add_argument("--output", type=Path, default=HERE / "results" / f"{name}.json")
    args = parser.parse_args()
    bench = Bench(recipe, args.data_dir)
    commit, stages = commit_of(bench.recipe.base.path), read_json(args.output)["stages"] if args.output.exists() else {}
    for method in args.methods:
        torch.manual_seed(args.seed)
        start, predict = clock(), methods[method](bench, args)
        result = {split: bench.scores(predict, split) for split in ["validation", "test"][: 1 if args.trial else 2]}
        print(method, result)
        settings = {key: getattr(args, key) for key in ("learning_rate", "entropy", "seed")}
        stages[method] = result | settings | {"seconds": round(clock() - start)} | provenance(commit)
        if not args.trial:
            write_json(args.output, {"recipe": recipe, "stages": stages})
