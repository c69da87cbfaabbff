"""Run a recipe's stages, or those that an earlier run left undone, and gather their results."""

import logging
import shutil
from typing import Any

from irltt.errors import InputError, located
from irltt.hub.card import write_card
from irltt.policies.adapters import lora_config
from irltt.processes import exclusive, on_main
from irltt.recipe.record import (
    claim_folder,
    commit_of,
    finished_result,
    provenance,
    record,
    stage_fingerprints,
    time_limits,
)
from irltt.recipe.schema import Recipe, Stage
from irltt.recipe.scoring import Scorer
from irltt.recipe.splits import Splits
from irltt.reports.page import REPORT_FILE, write_report
from irltt.rewards.specs import Reward, resolve_rewards
from irltt.saved import MODEL, RESULTS_FILE, SavedModel, files_of
from irltt.storage import write_json
from irltt.training.checkpoints import last_whole_checkpoint
from irltt.training.config import IRLConfig
from irltt.training.preflight import check_stage
from irltt.training.publishing import open_repository
from irltt.training.trainer import IRLTrainer

logger = logging.getLogger(__name__)


def run_recipe(recipe: Recipe, splits: Splits, overwrite: bool = False) -> dict[str, Any]:
    """Each stage keeps its model and predictions in `stages/<name>`; the last one's model is also put at the root."""
    rewards = {stage.name: checked_rewards(recipe, stage, splits) for stage in recipe.stages}
    prints = stage_fingerprints(recipe, splits, rewards)
    last = recipe.config(recipe.stages[-1])
    results: dict[str, Any] = {}
    scorer, commit = Scorer(recipe, splits), commit_of(recipe)
    with exclusive(recipe.output_dir):
        repository: Any = open_repository(last) if last.push_to_hub else None
        on_main(lambda: claim_folder(recipe, prints, overwrite))
        _check_time_left(recipe)
        for stage in recipe.stages:
            if result := finished_result(recipe, stage):
                logger.info("Stage %s is done already", stage.name)
            else:
                with located(f"stage {stage.name!r}"):
                    result = _run_stage(recipe, stage, rewards.pop(stage.name), splits, _minutes(recipe, results))
                result |= provenance(commit)
                on_main(record, recipe, stage.name, prints[stage.name], result)
            results[stage.name] = scorer.completed(stage, result)
            on_main(record, recipe, stage.name, prints[stage.name], results[stage.name])
        on_main(lambda: _gather_at_root(recipe, results, scorer.intervals(results)))
        if last.push_to_hub:
            on_main(lambda: logger.info("Pushed %s", repository.push(recipe.output_dir, "Add the recipe's results")))
    return results


def checked_rewards(recipe: Recipe, stage: Stage, splits: Splits) -> dict[str, Reward] | None:
    """A mistake in the last stage must show before the first has spent an hour."""
    args = recipe.config(stage)
    with located(f"{recipe.path}: stage {stage.name!r}"):
        rewards = None if stage.reward_funcs is None else resolve_rewards(stage.reward_funcs, recipe.path.parent)
        check_stage(args, rewards, splits.train, splits.validation)
        if stage.peft_config is not None:
            lora_config(stage.peft_config)
    return rewards


def make_trainer(
    recipe: Recipe, stage: Stage, args: IRLConfig, rewards: dict[str, Reward] | None, splits: Splits
) -> IRLTrainer:
    return IRLTrainer(
        recipe.model if stage.start is None else recipe.folder(stage.start),
        args,
        reward_funcs=rewards,
        train_dataset=splits.train,
        eval_dataset=splits.validation or None,
        peft_config=stage.peft_config,
    )


def _check_time_left(recipe: Recipe) -> None:
    """A stage that is added to a run which has had its time would pass for trained after one step."""
    results = [finished_result(recipe, stage) for stage in recipe.stages]
    spent = sum(result["seconds"] for result in results if result) / 60
    if recipe.max_minutes and None in results and spent >= recipe.max_minutes:
        raise InputError(
            f"the finished stages took {spent:.0f} minutes, which leaves none of max_minutes for the others; "
            "raise it, or use another --output_dir"
        )


def _minutes(recipe: Recipe, results: dict[str, Any]) -> float | None:
    """The next stage's equal part of the time that is left, so that the last stage gets to run too."""
    if recipe.max_minutes is None:
        return None
    left = recipe.max_minutes - sum(result["seconds"] for result in results.values()) / 60
    return max(left, 1e-6) / (len(recipe.stages) - len(results))


def _run_stage(
    recipe: Recipe, stage: Stage, rewards: dict[str, Reward] | None, splits: Splits, minutes: float | None
) -> dict[str, Any]:
    logger.info(
        "Stage %s: %d tables to train on, %d to validate", stage.name, len(splits.train), len(splits.validation)
    )
    args = recipe.config(stage)
    args.max_minutes = min(filter(None, [args.max_minutes, minutes]), default=None)
    trainer = make_trainer(recipe, stage, args, rewards, splits)
    tests = trainer._corpus_of(splits.test, "test") if splits.test else None  # a table that is too long shows now
    trainer.train(last_whole_checkpoint(recipe.folder(stage.name)))
    result: dict[str, Any] = {"stage": trainer.args.stage, "from": stage.start, "protocol": trainer.args.protocol}
    if trainer._validation:
        result["validation"] = trainer._validation[1].scores
    if tests:
        test = trainer._evaluation(tests)
        on_main(test.save, recipe.folder(stage.name), "test")
        result["test"] = test.scores
    result |= {"reward_weights": trainer.reward_weights, "guided": trainer.args.guided}
    if updates := [entry for entry in trainer.state.log_history if "irl/round" in entry]:
        result["last_reward_weights"] = {name: updates[-1][f"rewards/{name}/weight"] for name in trainer.reward_weights}
    ended: dict[str, Any] = {
        "steps": trainer.state.global_step,
        "out_of_time": trainer.state.global_step < trainer.state.max_steps,
    }
    if ended["out_of_time"]:
        ended["time_limits"] = time_limits(recipe, stage)
    return result | ended | {"seconds": round(trainer._time.seconds), "seed": args.seed}


def _gather_at_root(recipe: Recipe, results: dict[str, Any], intervals: dict[str, Any]) -> None:
    root, last = recipe.output_dir, recipe.stages[-1]
    for path in files_of(root, MODEL):
        path.unlink()
    for path in files_of(recipe.folder(last.name), MODEL):
        shutil.copy(path, root)
    saved: Any = SavedModel.find(str(root))
    saved.card |= last.settings.get("model_card") or {}  # which may have changed since the stage ran
    saved.save(root)
    write_json(
        root / RESULTS_FILE,
        {"recipe": recipe.path.name, "stages": results} | ({"intervals": intervals} if intervals else {}),
    )
    write_card(root)
    write_report([root], root / REPORT_FILE)
