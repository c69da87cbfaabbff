"""Run a recipe whose `task` is multilabel, tagging or programs, which trains an energy network."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from irltt.errors import InputError, located
from irltt.processes import on_main
from irltt.recipe.data import Data
from irltt.recipe.record import with_starts
from irltt.recipe.schema import RUN_KEYS, Recipe, Stage, add_stages, without_stages
from irltt.recipe.stages import how_it_ended, run_stages
from irltt.runtime.checkpoints import last_whole_checkpoint
from irltt.runtime.fingerprint import of_settings
from irltt.runtime.randomness import stream
from irltt.settings.checking import checked, checked_keys, field_types
from irltt.settings.importing import code_of, import_object
from irltt.storage.files import json_lines, write_text
from irltt.storage.resuming import digest
from irltt.structured.config import OBJECTIVES, SPENConfig
from irltt.structured.predictor import TASKS
from irltt.structured.supervision import check_supervision, with_labels
from irltt.structured.task import Item, Task
from irltt.structured.trainer import SPENTrainer

logger = logging.getLogger(__name__)

NEW_NETWORK = "energy-network"
_OPTIONS: dict[str, dict[str, Any]] = {
    "multilabel": {"labels": list[str] | None},
    "tagging": {"fields": list[str] | None, "rules": str | dict[str, Any] | None},
    "programs": {"language": str},
}
_SETTINGS = field_types(SPENConfig, without=["output_dir"])
_DATA_KEYS = ("train", "validation", "test", "synthetic", "encoding", "max_train", "split_seed")

Splits = dict[str, list[Item]]


@dataclass
class EnergyRecipe:
    """A recipe that trains an energy network: what every recipe has, with the task and its reward."""

    base: Recipe
    task: Task
    reward_func: Any
    unlabelled: str | None  # a further file to train on


def energy_recipe(kind: str, path: Path, document: dict[str, Any]) -> EnergyRecipe:
    """Check the document of a recipe that trains an energy network for the task `kind`."""
    with located(str(path)):
        keys = (*RUN_KEYS, *_OPTIONS[kind], "reward_func", "unlabelled", *_SETTINGS)
        base, rest = without_stages(path, {"model": NEW_NETWORK} | document, keys)
        base.config_class = SPENConfig
        for key, value in vars(base.data).items():
            if key not in _DATA_KEYS and value != getattr(Data, key):
                raise InputError(f"data: {key} is for tables; an energy network takes {', '.join(_DATA_KEYS)}")
        options = {key: checked(key, rest.pop(key, None), types) for key, types in _OPTIONS[kind].items()}
        reward, unlabelled = (checked(key, rest.pop(key, None), str | None) for key in ("reward_func", "unlabelled"))
        add_stages(base, {"stages": {rest.get("objective", OBJECTIVES[0]): {}}} | rest, list(_SETTINGS), _stage)
        with located("reward_func"):
            reward_func = reward and import_object(reward, path.parent)
    return EnergyRecipe(base, TASKS[kind](**_resolved(options, base)), reward_func, unlabelled)


def _resolved(options: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    """Find the files that the task's options name, beside the recipe or else from the working folder."""
    folder = recipe.path.parent
    if isinstance(rules := options.get("rules"), str):
        options["rules"] = folder / rules if (folder / rules).exists() else Path(rules).expanduser()
    if "language" in options:
        with located(f"{recipe.path}: language"):
            options["language"] = import_object(options["language"], folder)
    return options


def _stage(name: str, start: str | None, settings: dict[str, Any], _: object) -> Stage:
    settings = ({"objective": name} if name in OBJECTIVES else {}) | settings
    return Stage(name, start, None, None, checked_keys(settings, _SETTINGS))


def load_examples(recipe: EnergyRecipe) -> Splits:
    """Read and split the recipe's examples. Those that are also held out are dropped from the training split."""
    task, data = recipe.task, recipe.base.data

    def read(name: str) -> list[Item]:
        return task.read(recipe.base.data_dir / name, data.encoding)

    pool = read(data.train) if data.train else task.read(_made_up(task, data))
    order, splits = stream(data.split_seed, "split").permutation(len(pool)).tolist(), {}
    for name in ("test", "validation"):
        if isinstance(source := getattr(data, name), float):
            size = max(1, round(source * len(pool)))
            splits[name], order = [pool[number] for number in sorted(order[:size])], order[size:]
        else:
            splits[name] = read(source) if source else []
    train = [pool[number] for number in sorted(order[: data.max_train])]
    train += [replace(item, gold=None) for item in read(recipe.unlabelled)] if recipe.unlabelled else []
    held_out = {task.identity(item) for part in splits.values() for item in part}
    splits["train"] = [item for item in train if task.identity(item) not in held_out]
    if dropped := len(train) - len(splits["train"]):
        logger.warning("%d training example(s) are also held out, and are not trained on", dropped)
    if not splits["train"]:
        raise InputError(f"{recipe.base.path}: data: no example is left to train on; hold out fewer")
    return splits


def _made_up(task: Task, data: Data) -> Any:
    if not hasattr(language := getattr(task, "language", None), "examples"):
        raise InputError("data: synthetic needs a language with examples(count, seed); name a file in train")
    return language.examples(data.synthetic, data.split_seed)  # type: ignore[union-attr]


def run_energy_recipe(recipe: EnergyRecipe, splits: Splits, overwrite: bool = False) -> dict[str, Any]:
    base, task = recipe.base, recipe.task
    for stage in base.stages:  # a mistake in the last stage must show before the first has run
        args = base.config(stage)
        with located(f"{base.path}: stage {stage.name!r}"):
            train = with_labels(splits["train"], args)
            check_supervision(task, train, splits["validation"], args, bool(recipe.reward_func))
    shared = {f"the {name} data": task.digest(part) for name, part in splits.items()}
    shared |= {"the task": digest(task.options()), "a reward's code": digest(code_of(recipe.reward_func))}
    prints = with_starts(base, {stage.name: of_settings(stage.settings) | shared for stage in base.stages})
    run, score = (partial(work, recipe, splits) for work in (_run_stage, _score_stage))
    return run_stages(base, prints, run, score, overwrite)


def _run_stage(recipe: EnergyRecipe, splits: Splits, stage: Stage, args: SPENConfig) -> dict[str, Any]:
    base = recipe.base
    logger.info(
        "Stage %s: %d examples to train on, %d to validate", stage.name, len(splits["train"]), len(splits["validation"])
    )
    start = base.folder(stage.start) if stage.start else None if base.model == NEW_NETWORK else base.model
    trainer, held_out = _make_trainer(recipe, splits, args, start)
    trainer.train(last_whole_checkpoint(base.folder(stage.name)))
    result = {"stage": args.objective, "from": stage.start, "reward_weights": trainer.reward_weights}
    return result | _written_and_scored(trainer, held_out) | how_it_ended(base, stage, trainer)


def _score_stage(recipe: EnergyRecipe, splits: Splits, stage: Stage) -> dict[str, Any]:
    """Load a finished stage's own network and rule weights, and only score it."""
    args = recipe.base.config(stage)
    args.model_init_kwargs, args.rule_weight_updates, args.push_to_hub, args.report_to = None, 0, False, []
    return _written_and_scored(*_make_trainer(recipe, splits, args, recipe.base.folder(stage.name)))


def _make_trainer(
    recipe: EnergyRecipe, splits: Splits, args: SPENConfig, model: Path | str | None
) -> tuple[SPENTrainer, Any]:
    """Return the trainer, with the held-out examples encoded, so that a fault in them shows before training."""
    data: dict[str, Any] = {"train_dataset": splits["train"], "eval_dataset": splits["validation"] or None}
    trainer = SPENTrainer(recipe.task, args, model=model, reward_func=recipe.reward_func, **data)
    trainer.writes_page = False
    names = [name for name in ("validation", "test") if splits[name]]
    return trainer, {name: recipe.task.encode(splits[name], trainer.model.config) for name in names}


def _written_and_scored(trainer: SPENTrainer, held_out: dict[str, Any]) -> dict[str, Any]:
    scores = {}
    for name, examples in held_out.items():
        outputs, scores[name] = trainer.evaluation_of(examples)
        on_main(write_text, Path(trainer.args.output_dir, f"{name}_outputs.jsonl"), json_lines(outputs))
    return scores
