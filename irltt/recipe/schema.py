"""A recipe as checked dataclasses."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from transformers import GenerationConfig

from irltt.errors import InputError, located, unknown
from irltt.recipe.document import column_names, find_recipe, override
from irltt.saved import ENERGY_KINDS
from irltt.settings import checked
from irltt.tables.columns import Columns
from irltt.tables.io.roles import read_roles
from irltt.training.config import STAGES, IRLConfig
from irltt.yaml_files import read_document

_RECIPE_KEYS = ("model", "output_dir", "data_dir", "data", "fallback_data")
RUN_KEYS = ("stages", "max_minutes")
_COLUMN_KEYS = ("text_column", "context_columns", "reward_columns", "ignore_columns", "aliases")
_CONFIG_TYPES = {item.name: item.type for item in dataclasses.fields(IRLConfig) if item.name != "output_dir"}
_STAGE_KEYS = ("reward_funcs", "peft_config", *_CONFIG_TYPES)
_LAST_STAGE_ONLY = ("push_to_hub", "resume_from_checkpoint")  # when given for the whole recipe
_NAME = r"\w[\w-]*"
TASKS = ("generator", "extractor", *ENERGY_KINDS)
BASE_MODEL = "model"  # in `from`, the recipe's own model


@dataclass
class Data:
    """A split is a file, or a share of `train` to hold out."""

    train: str | None = None
    validation: str | float | None = None
    test: str | float | None = None
    synthetic: int | None = None  # in place of `train`: this many made-up towns
    text_column: str | None = None
    context_columns: str | list[str] | None = None
    reward_columns: str | list[str] | None = None
    ignore_columns: str | list[str] | None = None
    aliases: str | dict[Any, Any] | None = None
    encoding: str | None = None
    sheet: str | None = None
    group_by: str | None = None
    max_train: int | None = None
    max_validation: int | None = None
    max_test: int | None = None
    split_seed: int = 0
    train_category: str | None = None  # for validation too
    test_category: str | None = None

    def columns(self, data_dir: Path, recipe_dir: Path) -> Columns:
        given: dict[str, Any] = {key: getattr(self, key) for key in _COLUMN_KEYS}
        given |= {key: column_names(names) for key, names in given.items() if key.endswith("_columns")}
        if isinstance(self.aliases, str):
            places = [data_dir / self.aliases, recipe_dir / self.aliases]
            given["aliases"] = next(filter(Path.exists, places), places[0])
        return read_roles(**given)

    @property
    def files(self) -> list[str]:
        return [split for split in (self.train, self.validation, self.test) if isinstance(split, str)]


@dataclass
class Scoring:
    metrics: list[Literal["parent", "perplexity", "omissions"]] = field(default_factory=list)
    decoders: dict[str, dict[str, Any]] = field(default_factory=dict)  # by name, the settings of a `TableToText` call
    compare: dict[str, list[str]] = field(default_factory=dict)  # stages, each with its baselines


@dataclass
class Stage:
    name: str
    start: str | None  # the stage whose model it starts from; `None` for the recipe's model
    reward_funcs: Any
    peft_config: dict[str, Any] | None
    settings: dict[str, Any]  # for `IRLConfig`


@dataclass
class Recipe:
    path: Path
    model: str
    output_dir: Path
    data_dir: Path
    data: Data
    fallback_data: Data | None = None
    max_minutes: float | None = None  # for all stages together
    scoring: Scoring = field(default_factory=Scoring)
    stages: list[Stage] = field(default_factory=list)

    def config(self, stage: Stage, kind: type[Any] = IRLConfig) -> Any:
        with located(f"{self.path}: stage {stage.name!r}"):
            names: dict[str, Any] = {
                "hub_model_id": self.output_dir.resolve().name,
                "run_name": f"{self.path.stem}-{stage.name}",
            }
            return kind(str(self.folder(stage.name)), **names | stage.settings)

    def folder(self, stage: str) -> Path:
        return self.output_dir / "stages" / stage


def load_document(name: str, overrides: Mapping[str, Any] | None = None) -> tuple[str, Path, dict[str, Any]]:
    """A recipe's task, its file, and its other keys."""
    path = find_recipe(name)
    document = read_document(path, "keys such as model, data and stages")
    for key, value in (overrides or {}).items():
        override(document, key, value)
    if (task := document.pop("task", TASKS[0])) not in TASKS:
        with located(str(path)):
            raise unknown("task", task, TASKS)
    return task, path, document


def load_recipe(name: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    return generator_recipe(*load_document(name, overrides)[1:])


def without_stages(path: Path, document: dict[str, Any], others: Sequence[str]) -> tuple[Recipe, dict[str, Any]]:
    """What every task's recipe has, and the rest of its keys, which must be among `others`."""
    # So that the other commands' flags, such as --ignore-columns, work for `train` too.
    reading = {key: document.pop(key) for key in (*_COLUMN_KEYS, "encoding", "sheet") if key in document}
    for data in [given for key, given in document.items() if str(key).endswith("data") and isinstance(given, dict)]:
        for key, value in reading.items():
            data[key] = column_names(data.get(key)) + column_names(value) if key.endswith("_columns") else value
    for key in document:
        if key not in (*_RECIPE_KEYS, *others):
            raise unknown("recipe key", key, (*_RECIPE_KEYS, *others))
    for key in ("model", "data"):
        if not document.get(key):
            raise InputError(f"the key {key!r} is missing")
    recipe = Recipe(
        path=path,
        model=checked("model", document["model"], str),
        output_dir=checked("output_dir", document.get("output_dir", f"runs/{path.stem}"), Path).expanduser(),
        data_dir=checked("data_dir", document.get("data_dir", "."), Path).expanduser(),
        data=_data("data", document["data"]),
        fallback_data=_data("fallback_data", document["fallback_data"]) if "fallback_data" in document else None,
    )
    return recipe, {key: value for key, value in document.items() if key not in _RECIPE_KEYS}


def generator_recipe(path: Path, document: dict[str, Any]) -> Recipe:
    with located(str(path)):
        recipe, rest = without_stages(path, document, (*RUN_KEYS, "scoring", *_STAGE_KEYS))
        scoring = rest.pop("scoring", None)
        add_stages(recipe, rest, _STAGE_KEYS, _generator_stage)
        with located("scoring"):
            recipe.scoring = _scoring(scoring or {}, [stage.name for stage in recipe.stages])
    return recipe


def add_stages(recipe: Recipe, document: dict[str, Any], keys: Sequence[str], make: Callable[..., Stage]) -> None:
    """`make(name, start, settings, own)` gets all of a stage's settings, and those that the stage itself gives."""
    recipe.max_minutes = checked("max_minutes", document.get("max_minutes"), float | None)
    if recipe.max_minutes is not None and not recipe.max_minutes > 0:
        raise InputError(f"max_minutes must be above 0, got {recipe.max_minutes}")
    shared = {key: value for key, value in document.items() if key not in RUN_KEYS}
    if not document.get("stages"):
        raise InputError("the key 'stages' is missing")
    if not isinstance(document["stages"], dict):
        raise InputError("stages must map each stage's name to its settings, as in {mle: {}, irl: {}}")
    for number, (name, own) in enumerate(document["stages"].items(), 1):
        is_last = number == len(document["stages"])
        given = {key: value for key, value in shared.items() if is_last or key not in _LAST_STAGE_ONLY}
        with located(f"stage {name!r}"):
            own = dict(checked("its settings", own or {}, dict))
            start = _start(str(name), own, keys, recipe.stages)
            if start is not None:
                given.pop("model_init_kwargs", None)  # they describe the recipe's model
            recipe.stages.append(make(str(name), start, given | own, own))


def _start(name: str, own: dict[str, Any], keys: Sequence[str], earlier: list[Stage]) -> str | None:
    """Check a stage's name and keys, and take `from` out of them."""
    if not re.fullmatch(_NAME, name) or name == BASE_MODEL:
        raise InputError(f"a stage's name is its folder's; use letters, digits, _ and -, and not {BASE_MODEL!r}")
    for key in own:
        if key not in ("from", *keys):
            raise unknown("recipe key", key, ("from", *keys))
    names = [BASE_MODEL, *(stage.name for stage in earlier)]
    if (start := own.pop("from", names[-1])) not in names:
        raise unknown("earlier stage", start, names)
    return None if start == BASE_MODEL else start


def _fields(kind: Any, given: Any) -> Any:
    types = {item.name: item.type for item in dataclasses.fields(kind)}
    for key in checked("its keys", given, dict):
        if key not in types:
            raise unknown("recipe key", key, types)
    return kind(**{key: checked(key, value, types[key]) for key, value in given.items()})


def _scoring(given: Any, stages: list[str]) -> Scoring:
    scoring = _fields(Scoring, given)
    for name in (name for stage, others in scoring.compare.items() for name in (stage, *others)):
        if name not in stages:
            raise unknown("stage", name, stages)
    known = [*GenerationConfig().to_dict(), "candidates", "block_loops", "batch_size"]
    for name, settings in scoring.decoders.items():
        if not re.fullmatch(_NAME, name):
            raise InputError(f"a decoder's name is part of a file's; use letters, digits, _ and -, and not {name!r}")
        for key in settings.keys() - known:
            raise unknown("decoding setting", key, known)
    return scoring


def _data(place: str, given: Any) -> Data:
    with located(place):
        data = _fields(Data, given)
        if data.train is None and not data.synthetic:
            raise InputError("the key 'train' is missing; name the file with --data.train")
        for key, value in vars(data).items():
            if isinstance(value, float) and not 0 < value < 1:
                raise InputError(f"{key} must be a file, or a share between 0 and 1, got {value}")
            if key.startswith("max_") and value is not None and value < 1:
                raise InputError(f"{key} must be at least 1, got {value}")
    return data


def _generator_stage(name: str, start: str | None, settings: dict[str, Any], own: dict[str, Any]) -> Stage:
    settings = {"stage": name if name in STAGES else None, **settings}
    if settings["stage"] is None:
        raise InputError(f"say what it does with the key 'stage': one of {', '.join(STAGES)}")
    rewards = settings.pop("reward_funcs", None)
    if settings["stage"] == "mle" and settings.get("metric_for_best_model") is None:
        rewards = own.get("reward_funcs")  # the shared ones would only slow its validation
    peft_config = checked("peft_config", settings.pop("peft_config", None), dict[str, Any] | None)
    settings = {key: checked(key, value, _CONFIG_TYPES[key]) for key, value in settings.items()}
    return Stage(name, start, rewards, peft_config, settings)
