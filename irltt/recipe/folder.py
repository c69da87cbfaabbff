"""Take over an output folder: refuse or remove the work of another recipe, and mend what is damaged."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.pretrained.model_files import base_folder, copy_model, describe_damage
from irltt.pretrained.saved import ADAPTER, MODEL, RESULTS_FILE, STAGE_FILE, WHOLE_MODEL, files_of
from irltt.recipe.record import TEST_DATA, finished_result, record, time_limits
from irltt.recipe.schema import Recipe, Stage
from irltt.runtime.checkpoints import checkpoints_in
from irltt.runtime.fingerprint import FEEDBACK
from irltt.storage.files import read_json_if_whole
from irltt.storage.resuming import Fingerprint, digest, obstacle, refusal

logger = logging.getLogger(__name__)

TO_SCORE = "to_score"  # marks the result of a stage that is trained, but whose texts and scores must be made again
Prints = Mapping[str, Fingerprint]


def claim_folder(recipe: Recipe, prints: Prints, overwrite: bool, has_lost_texts: Callable[[Stage], Any]) -> None:
    """Give every stage a record that fits this recipe. Without `overwrite`, no work is removed to that end."""
    folders = [path for path in sorted(recipe.output_dir.glob("stages/*")) if path.is_dir()]
    records = {path.name: _read_record(path) for path in folders if path.name in prints or (path / STAGE_FILE).exists()}
    records = {name: old for name, old in records.items() if old or _holds_work(recipe.folder(name), old)}
    outdated = _outdated(recipe, prints, records)
    at_stake = [why for name, why in outdated.items() if _holds_work(recipe.folder(name), records[name])]
    if not any(recipe.output_dir.glob(f"stages/*/{STAGE_FILE}")) and files_of(
        recipe.output_dir, (*WHOLE_MODEL, *ADAPTER, RESULTS_FILE)
    ):
        at_stake.append("it holds a model or results that no recipe wrote")
    if any(
        Path(recipe.model).expanduser().resolve().is_relative_to(recipe.folder(name).resolve()) for name in outdated
    ):
        raise InputError(f"{recipe.output_dir}: holds the model to start from; choose another --output_dir")
    if at_stake and not overwrite:
        raise refusal(recipe.output_dir, at_stake[0])
    for name in outdated:
        shutil.rmtree(recipe.folder(name))
    for stage in recipe.stages:
        old = {} if stage.name in outdated else records.get(stage.name, {})
        # Another fingerprint is now that of a new stage, or of one whose test data alone has changed.
        if old.get("fingerprint") != prints[stage.name] or has_lost_texts(stage):
            record(recipe, stage.name, prints[stage.name], old.get("result") and old["result"] | {TO_SCORE: True})
    for stage in reversed(recipe.stages):  # whether a stage's model is needed depends on the later stages
        _mend(recipe, stage, prints, overwrite)


def _read_record(folder: Path) -> dict[str, Any]:
    """A stage's record, or an empty dict if it is missing or damaged."""
    content = read_json_if_whole(folder / STAGE_FILE) or {}
    return content if isinstance(content.get("fingerprint"), dict) and "result" in content else {}


def _holds_work(folder: Path, old: dict[str, Any]) -> bool:
    return bool(old.get("result") or checkpoints_in(folder) or (not old and files_of(folder, (*WHOLE_MODEL, *ADAPTER))))


def _outdated(recipe: Recipe, prints: Prints, records: Mapping[str, dict[str, Any]]) -> dict[str, str]:
    """The stages in the folder that this recipe cannot go on from, each with the reason."""
    outdated: dict[str, str] = {}
    for stage in (stage for stage in recipe.stages if stage.name in records):
        old, result = records[stage.name].get("fingerprint"), records[stage.name].get("result") or {}
        now = _with_test_data(recipe, prints, stage.name, (old or {}).get(TEST_DATA))
        why = obstacle(old, now, STAGE_FILE, {FEEDBACK} - set(old or ()))  # older records leave it out
        if not why and result.get("out_of_time") and result["time_limits"] != time_limits(recipe, stage):
            why = "was ended by another time limit"
        if not why and stage.start in outdated:
            why = f"starts from {stage.start!r}, which must be trained again"
        outdated |= {stage.name: f"its stage {stage.name!r} {why}"} if why else {}
    return outdated | {
        name: f"it holds the stage {name!r}, which this recipe lacks" for name in records.keys() - prints
    }


def _with_test_data(recipe: Recipe, prints: Prints, name: str, test: Any) -> Fingerprint:
    """The fingerprint that a stage would have with other test data, which takes no part in training."""
    start = next(stage.start for stage in recipe.stages if stage.name == name)
    before = {} if start is None else {"the stage before": digest(_with_test_data(recipe, prints, start, test))}
    return prints[name] | {TEST_DATA: test} | before


def _mend(recipe: Recipe, stage: Stage, prints: Prints, overwrite: bool) -> None:
    """Restore a finished stage's damaged model from a whole copy. Failing that, it may have to be trained again."""
    folder, result = recipe.folder(stage.name), finished_result(recipe, stage)
    if not result or not (damage := describe_damage(folder) or _lost_files(recipe, stage, result)):
        return
    if copy := next((path for path in _copies(recipe, stage, result) if not describe_damage(path)), None):
        logger.warning("%s: %s, so its model is restored from %s", folder, damage, copy)
        copy_model(copy, folder)
    elif not _is_needed(recipe, stage, result):
        logger.warning("%s: %s; this run does not need that model", folder, damage)
    elif overwrite:
        record(recipe, stage.name, prints[stage.name], None)
        for later in _adapters_on(recipe, stage):  # they fit only the very weights that are lost
            shutil.rmtree(recipe.folder(later))
            record(recipe, later, prints[later], None)
    else:
        raise InputError(f"{folder}: {damage}, and there is no copy; add --overwrite to train this stage again")


def _is_at_root(recipe: Recipe, stage: Stage, result: dict[str, Any]) -> bool:
    """Whether the root of the output folder was given the very model that this stage ended with."""
    at_root = list((read_json_if_whole(recipe.output_dir / RESULTS_FILE) or {}).get("stages", {}).items())[-1:]
    return [(name, own.get("finished")) for name, own in at_root] == [(stage.name, result.get("finished"))]


def _lost_files(recipe: Recipe, stage: Stage, result: dict[str, Any]) -> str:
    """Which files a tokenizer needs cannot be told from its folder, but the copy at the root shows what it had."""
    at_root = files_of(recipe.output_dir, MODEL) if _is_at_root(recipe, stage, result) else []
    return " and ".join(
        f"{path.name} is missing" for path in at_root if not (recipe.folder(stage.name) / path.name).exists()
    )


def _adapters_on(recipe: Recipe, stage: Stage) -> list[str]:
    """The stages that hold an adapter whose base is this stage's model."""
    folder = recipe.folder(stage.name).resolve()
    return [later.name for later in recipe.stages if base_folder(recipe.folder(later.name)) == folder]


def _copies(recipe: Recipe, stage: Stage, result: dict[str, Any]) -> Iterator[Path]:
    """The folders that should hold the very model that this stage ended with."""
    if _is_at_root(recipe, stage, result):
        yield recipe.output_dir
    folder, args = recipe.folder(stage.name), recipe.config(stage)
    if not getattr(args, "merge_adapter", False):  # a checkpoint holds the adapter by itself
        with suppress(OSError, ValueError, KeyError):
            state = json.loads((folder / "trainer_state.json").read_bytes())
            is_best = args.load_best_model_at_end and state["best_model_checkpoint"]
            yield folder / f"checkpoint-{state['best_global_step' if is_best else 'global_step']}"


def _is_needed(recipe: Recipe, stage: Stage, result: dict[str, Any]) -> bool:
    """People delete the models of earlier stages to save room, and that must not cost them the training."""
    is_a_start = any(later.start == stage.name and not finished_result(recipe, later) for later in recipe.stages)
    return (
        is_a_start
        or bool(_adapters_on(recipe, stage))
        or stage is recipe.stages[-1]
        or TO_SCORE in result
        or bool(recipe.scoring.decoders)
    )
