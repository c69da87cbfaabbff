"""Run a recipe's stages, or those that an earlier run left undone, and gather their results."""

import gc
import logging
from collections.abc import Callable, Mapping
from typing import Any

from irltt.errors import InputError, located
from irltt.hub.card import write_card
from irltt.pretrained.model_files import copy_model
from irltt.pretrained.saved import RESULTS_FILE, SavedModel
from irltt.processes import exclusive, on_main
from irltt.recipe.comparing import Scorer
from irltt.recipe.folder import TO_SCORE, claim_folder
from irltt.recipe.record import commit_of, finished_result, provenance, record, time_limits
from irltt.recipe.schema import Recipe, Stage
from irltt.reports.page import write_report
from irltt.runtime.publishing import open_repository
from irltt.storage.files import write_json
from irltt.storage.resuming import Fingerprint

logger = logging.getLogger(__name__)

_SCORES = (TO_SCORE, "validation", "test", "scoring", "decoders")  # what scoring a stage again replaces

RunStage = Callable[[Stage, Any], dict[str, Any]]  # takes a stage and its training arguments; returns its result
ScoreStage = Callable[[Stage], dict[str, Any]]  # has a trained stage write its outputs; returns their scores by split


def run_stages(
    recipe: Recipe,
    prints: Mapping[str, Fingerprint],
    run: RunStage,
    score: ScoreStage,
    overwrite: bool,
    scorer: Scorer | None = None,
    finish: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Call `run` for each unfinished stage, and return the results of all. `prints` are the stages' fingerprints.

    A finished stage is passed to `score` if its test data has changed, or if its texts are lost.

    Each stage keeps its model and predictions in `stages/<name>`. The last one's model is also put at the root.
    `finish` is called after that, while the folder is still held.
    """
    last, commit = recipe.config(recipe.stages[-1]), commit_of(recipe.path)
    results: dict[str, Any] = {}
    with exclusive(recipe.output_dir):
        repository: Any = open_repository(last, card_folder=recipe.output_dir) if last.push_to_hub else None
        on_main(claim_folder, recipe, prints, overwrite, lambda stage: scorer and scorer.has_lost_texts(stage))
        _check_time_left(recipe)
        for stage in recipe.stages:
            if result := finished_result(recipe, stage):
                logger.info("Stage %s is done already", stage.name)
                if TO_SCORE in result:
                    logger.info("Scoring stage %s again", stage.name)
                    kept = {key: value for key, value in result.items() if key not in _SCORES}
                    with located(f"stage {stage.name!r}"):
                        result = kept | score(stage)
                    on_main(record, recipe, stage.name, prints[stage.name], result)
            else:
                args = recipe.config(stage)
                args.max_minutes = min(filter(None, [args.max_minutes, _next_share(recipe)]), default=None)
                with located(f"stage {stage.name!r}"):
                    result = run(stage, args) | provenance(commit)
                on_main(record, recipe, stage.name, prints[stage.name], result)
            gc.collect()  # a trainer is in a cycle, so its model and optimiser would outlive its stage
            results[stage.name] = scorer.completed(stage, result) if scorer else result
            if results[stage.name] is not result:
                on_main(record, recipe, stage.name, prints[stage.name], results[stage.name])
        on_main(lambda: _gather_at_root(recipe, results, scorer.intervals(results) if scorer else {}))
        if last.push_to_hub:
            on_main(lambda: logger.info("Pushed %s", repository.push(recipe.output_dir, "Add the recipe's results")))
        finish()
        on_main(write_report, recipe.output_dir)
    return results


def how_it_ended(recipe: Recipe, stage: Stage, trainer: Any) -> dict[str, Any]:
    """Return the part of a stage's result that says how long it ran, and if time ran out or it got worse."""
    state = trainer.state
    ended = {"steps": state.global_step, "out_of_time": state.global_step < state.max_steps}
    if ended["out_of_time"]:
        ended["time_limits"] = time_limits(recipe, stage)
    return ended | {"seconds": round(trainer.time_limit.seconds), "seed": trainer.args.seed} | trainer.setback


def _progress(recipe: Recipe) -> tuple[float, int]:
    """Return the minutes that the finished stages took, and how many stages are left."""
    results = [finished_result(recipe, stage) for stage in recipe.stages]
    return sum(result["seconds"] for result in results if result) / 60, results.count(None)


def _check_time_left(recipe: Recipe) -> None:
    """Refuse to go on if no time is left, since a further stage would stop after one step and count as trained."""
    spent, left = _progress(recipe)
    if recipe.max_minutes and left and spent >= recipe.max_minutes:
        raise InputError(
            f"the finished stages took {spent:.0f} minutes, which leaves none of max_minutes for the others; "
            "raise it, or use another --output_dir"
        )


def _next_share(recipe: Recipe) -> float | None:
    """Return the next stage's minutes. The time that is left is shared equally, so that every stage gets to run."""
    spent, left = _progress(recipe)
    return recipe.max_minutes and max(recipe.max_minutes - spent, 1e-6) / left


def _gather_at_root(recipe: Recipe, results: dict[str, Any], intervals: dict[str, Any]) -> None:
    """Copy the last stage's model to the output folder, and write the results and the card there."""
    root, last = recipe.output_dir, recipe.stages[-1]
    copy_model(recipe.folder(last.name), root)
    saved: Any = SavedModel.find(str(root))
    saved.card |= last.settings.get("model_card") or {}  # which may have changed since the stage ran
    saved.save(root)
    summary = {"recipe": recipe.path.name, "stages": results}
    write_json(root / RESULTS_FILE, summary | {"intervals": intervals} if intervals else summary)
    write_card(root)
