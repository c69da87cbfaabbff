"""Run a recipe that fine-tunes a model which scores texts: the extractor or the judge."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments

from irltt.errors import InputError, located
from irltt.faithfulness.judging.entailment import Entailment
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.pretrained.saved import ADAPTER, RESULTS_FILE, TOKENIZER, WHOLE_MODEL, files_of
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
from irltt.tables.example import Example
from irltt.training import extractor, judge

Figures = dict[str, float]

_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_SETTINGS = field_types(TrainingArguments, without=["push_to_hub"])
_DEFAULTS = {"num_train_epochs": 1, "save_total_limit": 1, "logging_strategy": "epoch"}


@dataclass
class TuningTask:
    """Says how one kind of scoring model is loaded, measured and fine-tuned."""

    name: str
    options: dict[str, Any]  # the types of the recipe's keys that are not `TrainingArguments`
    load: Callable[[str, dict[str, Any], Splits, torch.device], Any]  # from a model's name and those options
    measure: Callable[[Any, Sequence[Example]], Figures]
    fine_tune: Callable[[Any, Sequence[Example], TrainingArguments, str | None], None]
    describe: Callable[[Path, dict[str, Any]], str]  # the results, in words
    is_better: Callable[[Figures, Figures], bool] | None = None  # if given, only a better model is kept


@dataclass
class TuningRecipe:
    """A checked recipe for a `TuningTask`."""

    task: TuningTask
    base: Recipe
    options: dict[str, Any]
    settings: dict[str, Any]  # for `TrainingArguments`


def tuning_recipe(task: TuningTask, path: Path, document: dict[str, Any]) -> TuningRecipe:
    """Check the document of a recipe for `task`."""
    with located(str(path)):
        base, rest = without_stages(path, document, [*task.options, *_SETTINGS])
        settings = checked_keys(rest, task.options | _SETTINGS)
    options = {key: settings.pop(key) for key in task.options if key in settings}
    return TuningRecipe(task, base, options, settings)


def run_tuning(recipe: TuningRecipe, splits: Splits, overwrite: bool = False) -> dict[str, Any]:
    """Fine-tune the model, or resume doing so. Return its figures on the held-out texts, before and after."""
    folder = recipe.base.output_dir
    if Path(recipe.base.model).expanduser().resolve() == folder.resolve():
        raise InputError(f"{folder}: holds the model to start from; choose another --output_dir")
    if recipe.task.is_better and not any(example.references for example in splits.validation):
        raise InputError(f"{recipe.base.path}: needs validation tables with descriptions, to tell if tuning helps")
    given = _DEFAULTS | {"use_cpu": not torch.accelerator.is_available()} | recipe.settings
    args = TrainingArguments(str(folder), **given)
    with exclusive(folder):
        on_main(_claim, recipe, splits, overwrite)
        earlier = read_json_if_whole(folder / RESULTS_FILE)
        if earlier is None or earlier.pop(TO_SCORE, False):
            results = _tune_and_measure(recipe, splits, args, earlier)
            on_main(_finish, recipe, results)
    return read_json(folder / RESULTS_FILE)


def _tune_and_measure(
    recipe: TuningRecipe, splits: Splits, args: Any, earlier: dict[str, Any] | None
) -> dict[str, Any]:
    """`earlier` holds the results of a model that is tuned already, and only has other test data to be measured on."""
    task, folder, start, commit = recipe.task, recipe.base.output_dir, time.monotonic(), commit_of(recipe.base)
    parts = {"validation": splits.validation, "test": splits.test}
    held_out = {name: examples for name, examples in parts.items() if any(each.references for each in examples)}
    model = task.load(recipe.base.model, recipe.options, splits, args.device)
    before = {name: task.measure(model, examples) for name, examples in held_out.items()}
    if earlier:
        model = task.load(str(folder), recipe.options, splits, args.device)
    else:
        whole = (str(path) for path in checkpoints_in(folder) if is_whole(path, args.world_size))
        task.fine_tune(model, splits.train, args, next(whole, None))
    after = {name: task.measure(model, examples) for name, examples in held_out.items()}
    facts = earlier or {"seconds": round(time.monotonic() - start), "seed": args.seed, **provenance(commit)}
    return facts | {"recipe": recipe.base.path.name, "before": before, "after": after}


def _finish(recipe: TuningRecipe, results: dict[str, Any]) -> None:
    """Write the results, and remove a model that had to be better on the validation data and is not."""
    folder = recipe.base.output_dir
    if is_better := recipe.task.is_better:
        results["kept"] = is_better(results["after"]["validation"], results["before"]["validation"])
        if not results["kept"]:
            _remove(files_of(folder, (*WHOLE_MODEL, *TOKENIZER)), checkpoints_in(folder))
    write_json(folder / RESULTS_FILE, results)


def _remove(files: Sequence[Path], checkpoints: Sequence[Path]) -> None:
    for path in files:
        path.unlink()
    for path in checkpoints:
        shutil.rmtree(path)


def _claim(recipe: TuningRecipe, splits: Splits, overwrite: bool) -> None:
    """Record this run in its folder. If the folder holds a different run, refuse, or with `overwrite` remove it."""
    folder, record_file = recipe.base.output_dir, f"{recipe.task.name}.json"
    data = {f"the {name} data": data_digest(getattr(splits, name)) for name in ("train", "validation", "test")}
    now = of_settings({"model": model_digest(recipe.base.model), **recipe.options, **recipe.settings}) | data
    before = read_fingerprint(folder / record_file)
    files, checkpoints = files_of(folder, (*WHOLE_MODEL, *ADAPTER, RESULTS_FILE)), checkpoints_in(folder)
    if (files or checkpoints) and (why := obstacle(before, now, record_file, harmless=[TEST_DATA])):
        if not overwrite:
            raise refusal(folder, f"its run {why}")
        _remove(files, checkpoints)
    results = read_json_if_whole(folder / RESULTS_FILE)
    if results and results.get("kept") is False and before == now:
        return
    if not (results and holds_whole_model(folder) and len(files_of(folder, _NEEDED)) == len(_NEEDED)):
        (folder / RESULTS_FILE).unlink(missing_ok=True)  # so the run goes on from its last checkpoint
    elif before != now:
        write_json(folder / RESULTS_FILE, results | {TO_SCORE: True})
    save_fingerprint(folder / record_file, now)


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
