"""The recipes with `task: extractor` and `task: judge`: what each loads, measures and says."""

from pathlib import Path
from typing import Any

import torch

from irltt.faithfulness.judging.entailment import Entailment
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.recipe.splits import Splits
from irltt.recipe.tuning import TuningTask
from irltt.rewards.reconstruction import Reconstruction
from irltt.training import extractor, judge


def _load_extractor(model: str, options: dict[str, Any], _: Splits, device: torch.device) -> Reconstruction:
    reader = Reconstruction(model, **options)
    reader.to(device)
    return reader


def _load_judge(model: str, _: dict[str, Any], splits: Splits, device: torch.device) -> Judge:
    entailment = Entailment(model)  # not a shared one, since its weights will change
    entailment.to(device)
    return Judge(entailment, HouseStyle.learn(splits.train))


def _moves(results: dict[str, Any], counted: str, names: tuple[str, ...]) -> list[str]:
    """Give a line for each split, with the named figures before and after tuning."""
    return [
        f"{split}, {before[counted]} {counted}: "
        + ", ".join(f"{name} {before[name]:.3f} -> {results['after'][split][name]:.3f}" for name in names)
        for split, before in results["before"].items()
    ]


def _describe_extractor(folder: Path, results: dict[str, Any]) -> str:
    use = f"The model is in {folder}; give that folder as the option model of the reward reconstruction"
    return "\n".join([*_moves(results, "questions", ("accuracy", "overlap")), use])


def _describe_judge(folder: Path, results: dict[str, Any]) -> str:
    kept = f"The tuned judge is better on the validation texts. It is in {folder}; use it with --judge {folder}"
    dropped = "The tuned judge is no better on the validation texts, so it is not kept; go on with the one you have"
    return "\n".join(
        [*_moves(results, "texts", ("caught", "false_alarms", "auc")), kept if results["kept"] else dropped]
    )


_EXTRACTOR_OPTIONS = {"slots": list[str] | None, "questions": dict[str, str] | None}
TUNING_TASKS = {
    "extractor": TuningTask(
        "extractor", _EXTRACTOR_OPTIONS, _load_extractor, extractor.accuracy, extractor.fine_tune, _describe_extractor
    ),
    "judge": TuningTask("judge", {}, _load_judge, judge.measure, judge.fine_tune, _describe_judge, judge.is_better),
}
