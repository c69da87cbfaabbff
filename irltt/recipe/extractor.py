"""Run a recipe with `task: extractor`, which fine-tunes the model behind the reward `reconstruction`."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments

from irltt.errors import InputError, located
from irltt.processes import exclusive, on_main
from irltt.recipe.folder import TO_SCORE
from irltt.recipe.record import TEST_DATA, commit_of, model_digest, provenance
from irltt.recipe.schema import Recipe, without_stages
from irltt.recipe.splits import Splits
from irltt.rewards.reconstruction import Reconstruction
from irltt.runtime.checkpoints import checkpoints_in, holds_whole_model, is_whole
from irltt.runtime.fingerprint import changes, data_digest, of_settings
from irltt.saved import ADAPTER, RESULTS_FILE, WHOLE_MODEL, files_of
from irltt.settings import checked_keys, field_types
from irltt.storage import read_json, read_json_if_whole, write_json
from irltt.training.extractor import accuracy, fine_tune

_RECORD_FILE = "extractor.json"
_UNKNOWN = f"it holds another run, or its {_RECORD_FILE} is missing or damaged"
_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONS = {"slots": list[str] | None, "questions": dict[str, str] | None}
_SETTINGS = field_types(TrainingArguments, without=["push_to_hub"])
_DEFAULTS = {"num_train_epochs": 1, "save_total_limit": 1, "logging_strategy": "epoch"}


@dataclass
class ExtractorRecipe:
    """A checked recipe for the extractor, the question-answering model that reads values back out of a text."""

    base: Recipe
    options: dict[str, Any]  # for `Reconstruction`
    settings: dict[str, Any]  # for `TrainingArguments`


def extractor_recipe(path: Path, document: dict[str, Any]) -> ExtractorRecipe:
    """Check the document of a recipe that trains the extractor."""
    with located(str(path)):
        base, rest = without_stages(path, document, [*_OPTIONS, *_SETTINGS])
        settings = checked_keys(rest, _OPTIONS | _SETTINGS)
    options = {key: settings.pop(key) for key in _OPTIONS if key in settings}
    return ExtractorRecipe(base, options, settings)


def run_extractor(recipe: ExtractorRecipe, splits: Splits, overwrite: bool = False) -> dict[str, Any]:
    """Fine-tune the extractor, or resume doing so. Return its accuracy on the held-out texts, before and after."""
    folder, start, commit = recipe.base.output_dir, time.monotonic(), commit_of(recipe.base)
    if Path(recipe.base.model).expanduser().resolve() == folder.resolve():
        raise InputError(f"{folder}: holds the model to start from; choose another --output_dir")
    given = _DEFAULTS | {"use_cpu": not torch.accelerator.is_available()} | recipe.settings
    args = TrainingArguments(str(folder), **given)
    parts = {"validation": splits.validation, "test": splits.test}
    held_out = {name: examples for name, examples in parts.items() if any(each.references for each in examples)}
    with exclusive(folder):
        on_main(_claim, recipe, splits, overwrite)
        earlier = read_json_if_whole(folder / RESULTS_FILE)
        if earlier is None or earlier.pop(TO_SCORE, False):
            reader = _reader(recipe, recipe.base.model, args)
            before = {name: accuracy(reader, examples) for name, examples in held_out.items()}
            if earlier:
                reader = _reader(recipe, str(folder), args)
            else:
                whole = (str(path) for path in checkpoints_in(folder) if is_whole(path, args.world_size))
                fine_tune(reader, splits.train, args, next(whole, None))
            after = {name: accuracy(reader, examples) for name, examples in held_out.items()}
            facts = earlier or {"seconds": round(time.monotonic() - start), "seed": args.seed, **provenance(commit)}
            results = facts | {"recipe": recipe.base.path.name, "before": before, "after": after}
            on_main(write_json, folder / RESULTS_FILE, results)
    return read_json(folder / RESULTS_FILE)


def print_accuracy(recipe: ExtractorRecipe, results: dict[str, Any]) -> None:
    """Print the results of `run_extractor`, and say how to use the model."""
    for split, before in results["before"].items():
        after = results["after"][split]
        moves = (f"{name} {before[name]:.3f} -> {after[name]:.3f}" for name in ("accuracy", "overlap"))
        print(f"{split}, {before['questions']} questions: {', '.join(moves)}")
    folder = recipe.base.output_dir
    print(f"The model is in {folder}; give that folder as the option model of the reward reconstruction")


def _reader(recipe: ExtractorRecipe, model: str, args: TrainingArguments) -> Reconstruction:
    reader = Reconstruction(model, **recipe.options)
    reader.to(args.device)
    return reader


def _claim(recipe: ExtractorRecipe, splits: Splits, overwrite: bool) -> None:
    """Record this run in its folder. If the folder holds a different run, refuse, or with `overwrite` remove it."""
    folder = recipe.base.output_dir
    data = {f"the {name} data": data_digest(getattr(splits, name)) for name in ("train", "validation", "test")}
    now = of_settings({"model": model_digest(recipe.base.model), **recipe.options, **recipe.settings}) | data
    before = read_json_if_whole(folder / _RECORD_FILE)
    files, checkpoints = files_of(folder, (*WHOLE_MODEL, *ADAPTER, RESULTS_FILE)), checkpoints_in(folder)
    changed = [name for name in changes(before or {}, now) if name != TEST_DATA]
    if changed and (files or checkpoints):
        if not overwrite:
            why = f"it ran before a change of {', '.join(changed)}" if before else _UNKNOWN
            raise InputError(f"{folder}: {why}; choose another --output_dir, or add --overwrite")
        for path in files:
            path.unlink()
        for path in checkpoints:
            shutil.rmtree(path)
    results = read_json_if_whole(folder / RESULTS_FILE)
    if not (results and holds_whole_model(folder) and len(files_of(folder, _NEEDED)) == len(_NEEDED)):
        (folder / RESULTS_FILE).unlink(missing_ok=True)  # so the run goes on from its last checkpoint
    elif before != now:
        write_json(folder / RESULTS_FILE, results | {TO_SCORE: True})
    write_json(folder / _RECORD_FILE, now)
