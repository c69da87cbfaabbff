"""Run a recipe that fine-tunes the extractor, which is the model of the reward `reconstruction`."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments

from irltt.errors import InputError, located
from irltt.pretrained.saved import ADAPTER, RESULTS_FILE, WHOLE_MODEL, files_of
from irltt.processes import exclusive, on_main
from irltt.recipe.folder import TO_SCORE
from irltt.recipe.record import TEST_DATA, commit_of, model_digest, provenance
from irltt.recipe.schema import Recipe, without_stages
from irltt.recipe.splits import Splits
from irltt.rewards.reconstruction import Reconstruction
from irltt.runtime.checkpoints import checkpoints_in, holds_whole_model, is_whole
from irltt.runtime.fingerprint import data_digest, of_settings
from irltt.settings.checking import checked_keys, field_types
from irltt.storage.files import read_json, read_json_if_whole, write_json
from irltt.storage.resuming import obstacle, read_fingerprint, refusal, save_fingerprint
from irltt.training import extractor

_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONS = {"slots": list[str] | None, "questions": dict[str, str] | None}
_SETTINGS = field_types(TrainingArguments, without=["push_to_hub"])
_DEFAULTS = {"num_train_epochs": 1, "save_total_limit": 1, "logging_strategy": "epoch"}


@dataclass
class TuningRecipe:
    """A checked recipe for the extractor."""

    base: Recipe
    options: dict[str, Any]
    settings: dict[str, Any]  # for `TrainingArguments`


def tuning_recipe(path: Path, document: dict[str, Any]) -> TuningRecipe:
    with located(str(path)):
        base, rest = without_stages(path, document, [*_OPTIONS, *_SETTINGS])
        settings = checked_keys(rest, _OPTIONS | _SETTINGS)
    options = {key: settings.pop(key) for key in _OPTIONS if key in settings}
    return TuningRecipe(base, options, settings)


def run_tuning(recipe: TuningRecipe, splits: Splits, overwrite: bool = False) -> dict[str, Any]:
    """Fine-tune the model, or resume doing so. Return its figures on the held-out texts, before and after."""
    folder = recipe.base.output_dir
    if Path(recipe.base.model).expanduser().resolve() == folder.resolve():
        raise InputError(f"{folder}: holds the model to start from; choose another --output_dir")
    given = _DEFAULTS | {"use_cpu": not torch.accelerator.is_available()} | recipe.settings
    args = TrainingArguments(str(folder), **given)
    with exclusive(folder):
        on_main(_claim, recipe, splits, overwrite)
        earlier = read_json_if_whole(folder / RESULTS_FILE)
        if earlier is None or earlier.pop(TO_SCORE, False):
            results = _tune_and_measure(recipe, splits, args, earlier)
            on_main(write_json, folder / RESULTS_FILE, results)
    return read_json(folder / RESULTS_FILE)


def _tune_and_measure(
    recipe: TuningRecipe, splits: Splits, args: Any, earlier: dict[str, Any] | None
) -> dict[str, Any]:
    """`earlier` holds the results of a model that is tuned already, and only has other test data to be measured on."""
    folder, start, commit = recipe.base.output_dir, time.monotonic(), commit_of(recipe.base.path)
    parts = {"validation": splits.validation, "test": splits.test}
    held_out = {name: examples for name, examples in parts.items() if any(each.references for each in examples)}
    model = _loaded(recipe.base.model, recipe, args.device)
    before = {name: extractor.accuracy(model, examples) for name, examples in held_out.items()}
    if earlier:
        model = _loaded(str(folder), recipe, args.device)
    else:
        whole = (str(path) for path in checkpoints_in(folder) if is_whole(path, args.world_size))
        extractor.fine_tune(model, splits.train, args, next(whole, None))
    after = {name: extractor.accuracy(model, examples) for name, examples in held_out.items()}
    facts = earlier or {"seconds": round(time.monotonic() - start), "seed": args.seed, **provenance(commit)}
    return facts | {"recipe": recipe.base.path.name, "before": before, "after": after}


def _claim(recipe: TuningRecipe, splits: Splits, overwrite: bool) -> None:
    """Record this run in its folder. If the folder holds a different run, refuse, or with `overwrite` remove it."""
    folder, record_file = recipe.base.output_dir, "extractor.json"
    data = {f"the {name} data": data_digest(getattr(splits, name)) for name in ("train", "validation", "test")}
    now = of_settings({"model": model_digest(recipe.base.model), **recipe.options, **recipe.settings}) | data
    before = read_fingerprint(folder / record_file)
    files, checkpoints = files_of(folder, (*WHOLE_MODEL, *ADAPTER, RESULTS_FILE)), checkpoints_in(folder)
    if (files or checkpoints) and (why := obstacle(before, now, record_file, harmless=[TEST_DATA])):
        if not overwrite:
            raise refusal(folder, f"its run {why}")
        for path in files:
            path.unlink()
        for path in checkpoints:
            shutil.rmtree(path)
    results = read_json_if_whole(folder / RESULTS_FILE)
    if not (results and holds_whole_model(folder) and len(files_of(folder, _NEEDED)) == len(_NEEDED)):
        (folder / RESULTS_FILE).unlink(missing_ok=True)  # so the run goes on from its last checkpoint
    elif before != now:
        write_json(folder / RESULTS_FILE, results | {TO_SCORE: True})
    save_fingerprint(folder / record_file, now)


def _loaded(model: str, recipe: TuningRecipe, device: torch.device) -> Reconstruction:
    reader = Reconstruction(model, **recipe.options)
    reader.to(device)
    return reader


def describe_tuning(folder: Path, results: dict[str, Any]) -> str:
    """Give a line for each split, with its figures before and after tuning."""
    moves = [
        f"{split}, {before['questions']} questions: "
        + ", ".join(
            f"{name} {before[name]:.3f} -> {results['after'][split][name]:.3f}" for name in ("accuracy", "overlap")
        )
        for split, before in results["before"].items()
    ]
    use = f"The model is in {folder}; give that folder as the option model of the reward reconstruction"
    return "\n".join([*moves, use])
