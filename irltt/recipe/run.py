"""Run a recipe's stages, and gather their results."""

import logging
import shutil
import time
from pathlib import Path
from typing import Any

from irltt.errors import located
from irltt.recipe.schema import Recipe, Stage
from irltt.recipe.splits import Splits
from irltt.rewards.specs import Reward, resolve_rewards
from irltt.storage import json_lines, write_json, write_text
from irltt.training.preflight import check_stage
from irltt.training.trainer import IRLTrainer

logger = logging.getLogger(__name__)

RESULTS_FILE = "results.json"


def run_recipe(recipe: Recipe, splits: Splits) -> dict[str, Any]:
    """Each stage keeps its model and predictions in `stages/<name>`; the last one's model is also put at the root."""
    rewards = {stage.name: _checked_rewards(recipe, stage, splits) for stage in recipe.stages}
    results: dict[str, Any] = {}
    for stage in recipe.stages:
        with located(f"stage {stage.name!r}"):
            results[stage.name] = _run_stage(recipe, stage, rewards.pop(stage.name), splits)
        write_json(recipe.output_dir / RESULTS_FILE, {"stages": results})
    for path in recipe.folder(recipe.stages[-1].name).iterdir():
        if path.is_file() and path.suffix != ".jsonl":
            shutil.copy(path, recipe.output_dir)
    return results


def _checked_rewards(recipe: Recipe, stage: Stage, splits: Splits) -> dict[str, Reward] | None:
    """A mistake in the last stage must show before the first has spent an hour."""
    args = recipe.config(stage)
    with located(f"{recipe.path}: stage {stage.name!r}"):
        rewards = None if stage.reward_funcs is None else resolve_rewards(stage.reward_funcs, recipe.path.parent)
        check_stage(args, rewards, splits.train, splits.validation)
    return rewards


def _run_stage(recipe: Recipe, stage: Stage, rewards: dict[str, Reward] | None, splits: Splits) -> dict[str, Any]:
    logger.info(
        "Stage %s: %d tables to train on, %d to validate", stage.name, len(splits.train), len(splits.validation)
    )
    start = time.monotonic()
    trainer = IRLTrainer(
        recipe.model if stage.start is None else recipe.folder(stage.start),
        recipe.config(stage),
        reward_funcs=rewards,
        train_dataset=splits.train,
        eval_dataset=splits.validation or None,
    )
    trainer.train()
    result: dict[str, Any] = {"stage": trainer.args.stage, "from": stage.start}
    for split, examples in (("validation", splits.validation), ("test", splits.test)):
        if examples:
            output = trainer.predict(examples, metric_key_prefix=split)
            scores = {key.removeprefix(f"{split}_"): value for key, value in output.metrics.items()}
            result[split] = {
                key: value for key, value in scores.items() if key not in ("runtime", "samples_per_second")
            }
            records = [{"id": item.id, "text": text} for item, text in zip(examples, output.predictions, strict=True)]
            write_text(predictions_file(recipe, stage.name, split), json_lines(records))
    return result | {
        "reward_weights": trainer.reward_weights,
        "guided": bool(trainer.args.reward_targets or trainer.args.min_reward_weights) and result["stage"] == "irl",
        "seconds": round(time.monotonic() - start),
    }


def predictions_file(recipe: Recipe, stage: str, split: str) -> Path:
    return recipe.folder(stage) / f"{split}_predictions.jsonl"
