"""Turn a recipe's document into checked dataclasses, so that a mistake shows before anything trains."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt
from transformers import GenerationConfig

from irltt.errors import InputError, check_known, located
from irltt.faithfulness.judging import DEFAULT_JUDGE
from irltt.faithfulness.judging.entailment import JudgeDType
from irltt.policies.decoding import OWN_SETTINGS, checked_for_a_call
from irltt.pretrained.saved import ENERGY_KINDS, SavedWriter
from irltt.recipe.data import READING_KEYS, Data, column_names, parse_data
from irltt.recipe.document import find_recipe, override
from irltt.settings.checking import checked, checked_keys, field_types
from irltt.settings.yaml_files import read_document
from irltt.training.config import STAGES, IRLConfig

_RECIPE_KEYS = ("model", "output_dir", "data_dir", "data", "fallback_data")
RUN_KEYS = ("stages", "max_minutes")
_CONFIG_TYPES = field_types(IRLConfig, without=["output_dir"])
_CONFIG_TYPES["reward_weights"] |= list[float]  # in the config itself, `HfArgumentParser` could not take this type
DERIVING_KEYS = ("swapped_copies", "plain_texts", "filled_tables", "self_training")  # they add to a stage's data
_STAGE_KEYS = ("reward_funcs", "peft_config", *DERIVING_KEYS, *_CONFIG_TYPES)
_LAST_STAGE_ONLY = ("push_to_hub", "resume_from_checkpoint")  # given at the top, these hold for the last stage alone
_NAME = r"\w[\w-]*"
TASKS = ("generator", "extractor", *ENERGY_KINDS)
AUTO, NO_WRITER = "auto", "none"
BASE_MODEL = "model"  # `from: model` starts a stage from the recipe's own model


@dataclass
class Scoring:
    """The keys under `scoring`, which ask for further metrics, other decoders and comparisons between stages."""

    metrics: list[Literal["parent", "perplexity", "omissions", "support", "coverage"]] = field(default_factory=list)
    judge: str = DEFAULT_JUDGE  # the model for support and coverage, and for choosing texts
    judge_dtype: JudgeDType = "float32"  # for choosing texts
    always_true: list[str] = field(default_factory=list)  # sentences that hold for every row
    decoders: dict[str, dict[str, Any]] = field(default_factory=dict)  # by name, the settings of a `TableToText` call
    compare: dict[str, list[str]] = field(default_factory=dict)  # stages, each with its baselines


@dataclass
class Writing:
    """The keys that let a chat model write a recipe's texts."""

    writer: str = AUTO  # or NO_WRITER, or the chat model's name
    base_url: str | None = None
    instruction: str | None = None
    distil_from: PositiveInt = 250  # rows without a description
    writer_rows: PositiveInt = 100  # those of them that the chat model then writes
    student: str | None = None  # the recipe whose model and stages then learn from it, if not this one
    overrides: Mapping[str, Any] = field(default_factory=dict)  # the command line's
    columns: dict[str, Any] | None = None  # the roles of the earlier round that it goes on from

    @property
    def names_model(self) -> bool:
        """Whether the user has named a model to train."""
        return "model" in self.overrides


@dataclass
class Stage:
    """A stage is one training run within a recipe. Its settings include those given at the top of the recipe."""

    name: str
    start: str | None  # the earlier stage whose model it starts from, or `None` for the recipe's model
    reward_funcs: Any
    peft_config: dict[str, Any] | None
    settings: dict[str, Any]  # for `IRLConfig`
    swapped_copies: int = 0  # of the descriptions, with other rows' values
    plain_texts: int = 0  # the most undescribed tables that get a plain sentence for each fact as their reference
    filled_tables: int = 0  # without a text, whose empty columns have other rows' values
    self_training: int = 0  # the most undescribed tables for which the model writes its own references


@dataclass
class Recipe:
    """A recipe says which model to train on which data, and lists the stages of training in order."""

    path: Path
    model: str
    output_dir: Path
    data_dir: Path
    data: Data
    fallback_data: Data | None = None
    max_minutes: float | None = None  # for all stages together
    scoring: Scoring = field(default_factory=Scoring)
    stages: list[Stage] = field(default_factory=list)
    config_class: type[Any] = IRLConfig
    describe: bool = False  # whether the finished model fills in the training rows that lack a description
    writing: Writing | None = None

    def config(self, stage: Stage) -> Any:
        """Return a stage's training arguments, as an instance of `config_class`."""
        defaults: dict[str, Any] = {
            "hub_model_id": self.output_dir.resolve().name,
            "run_name": f"{self.path.stem}-{stage.name}",
        }
        defaults["overwrite_output_dir"] = True  # `claim_folder` has seen to it that no work is at stake
        with located(f"{self.path}: stage {stage.name!r}"):
            return self.config_class(str(self.folder(stage.name)), **defaults | stage.settings)

    def folder(self, stage: str) -> Path:
        """Return the folder in which the named stage saves its model and checkpoints."""
        return self.output_dir / "stages" / stage


def load_document(name: str, overrides: Mapping[str, Any] | None = None) -> tuple[str, Path, dict[str, Any]]:
    """Read a recipe and apply the overrides. Return its task, its path and all its other keys."""
    path = find_recipe(name)
    document = read_document(path, "keys such as model, data and stages")
    for key, value in (overrides or {}).items():
        override(document, key, value)
    task = document.pop("task", TASKS[0])
    with located(str(path)):
        check_known("task", [task], TASKS)
    return task, path, document


def load_recipe(name: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Read and check a recipe that trains a generator."""
    return generator_recipe(*load_document(name, overrides)[1:], overrides)


def without_stages(path: Path, document: dict[str, Any], others: Sequence[str]) -> tuple[Recipe, dict[str, Any]]:
    """Parse the keys that the recipes of every task share. Also return the rest, which must be among `others`."""
    # Reading options at the top move into `data`, so that flags such as --ignore-columns work for `train` too.
    reading = {key: document.pop(key) for key in READING_KEYS if key in document and key not in others}
    for data in [given for key, given in document.items() if str(key).endswith("data") and isinstance(given, dict)]:
        for key, value in reading.items():
            data[key] = column_names(data.get(key)) + column_names(value) if key.endswith("_columns") else value
        if data.get("split_seed") == "seed":
            data["split_seed"] = document.get("seed", Data.split_seed)
    check_known("recipe key", document, (*_RECIPE_KEYS, *others))
    for key in ("model", "data"):
        if not document.get(key):
            raise InputError(f"the key {key!r} is missing")
    recipe = Recipe(
        path=path,
        model=checked("model", document["model"], str),
        output_dir=checked("output_dir", document.get("output_dir", f"runs/{path.stem}"), Path).expanduser(),
        data_dir=checked("data_dir", document.get("data_dir", "."), Path).expanduser(),
        data=parse_data("data", document["data"]),
        fallback_data=parse_data("fallback_data", document["fallback_data"]) if "fallback_data" in document else None,
    )
    return recipe, {key: value for key, value in document.items() if key not in _RECIPE_KEYS}


def generator_recipe(path: Path, document: dict[str, Any], overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Check the document of a recipe that trains a generator, and return the recipe with its stages."""
    with located(str(path)):
        writing = _writing(path, document, dict(overrides or {}))
        recipe, rest = without_stages(path, document, (*RUN_KEYS, "scoring", "describe", *_STAGE_KEYS))
        recipe.writing = writing
        scoring, recipe.describe = rest.pop("scoring", None), checked("describe", rest.pop("describe", False), bool)
        if recipe.describe and not recipe.data.train:
            raise InputError("describe fills in the file data.train; name one, or leave describe out")
        if writing and writing.writer != NO_WRITER and not recipe.describe:
            if writing.writer != AUTO:
                raise InputError("a writer fills in the file data.train; add describe: true, or leave writer out")
            recipe.writing = None
        add_stages(recipe, rest, _STAGE_KEYS, _generator_stage)
        with located("scoring"):
            recipe.scoring = _scoring(scoring or {}, [stage.name for stage in recipe.stages])
    return recipe


def _writing(path: Path, document: dict[str, Any], overrides: dict[str, Any]) -> Writing | None:
    """Take the writer's keys out of the document. `instruction` stays, for a recipe that ends up without a writer."""
    types = field_types(Writing, without=["overrides", "columns", "instruction"])
    if not (given := {key: document.pop(key) for key in types if key in document}):
        return None
    writing = Writing(**checked_keys(given, types), overrides=overrides)
    writing.instruction = checked("instruction", document.get("instruction"), str | None)
    earlier = SavedWriter.load(folder) if (folder := SavedWriter.folder_in(str(document.get("model")))) else None
    if earlier:  # a further round has the same writer
        writing.columns = earlier.columns
        writing.instruction = earlier.instruction if writing.instruction is None else writing.instruction
        writing.writer = earlier.model if writing.writer == AUTO else writing.writer
        if earlier.is_served and writing.writer == earlier.model and not writing.base_url:
            raise InputError(f"the writer {earlier.model} is on a server; name that with --base-url")
    elif writing.base_url and writing.writer == AUTO and writing.names_model:
        writing.writer = document["model"]
    if writing.names_model and (writing.writer == document["model"] or SavedWriter.is_all_of(document["model"])):
        del overrides["model"]  # it has named the writer, and no model to train
        document["model"] = read_document(path, "a recipe").get("model")
    if writing.base_url and writing.writer in (AUTO, NO_WRITER):
        raise InputError("base_url needs the name of a model on that server; give it with --writer")
    return writing


def student_of(recipe: Recipe) -> Recipe:
    """Return the recipe as it trains a small model on a writer's texts. The user's instruction was for the writer."""
    assert recipe.writing is not None
    source = recipe
    if recipe.writing.student:
        given = {key: value for key, value in recipe.writing.overrides.items() if not key.startswith("stages.")}
        without_a_writer = {"writer": NO_WRITER, "base_url": None}
        source = load_recipe(recipe.writing.student, given | {"data.train": recipe.data.train} | without_a_writer)
    stages = [
        replace(stage, settings={key: value for key, value in stage.settings.items() if key != "instruction"})
        for stage in source.stages
    ]
    return replace(recipe, model=source.model, stages=stages)


def add_stages(recipe: Recipe, document: dict[str, Any], keys: Sequence[str], make: Callable[..., Stage]) -> None:
    """Parse the document's `stages` and `max_minutes` into `recipe`. A stage may have the given `keys`.

    `make(name, start, settings, own)` builds each `Stage`. `settings` are the recipe's shared settings merged with the
    stage's own, and `own` are the stage's own alone.
    """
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
                given.pop("model_init_kwargs", None)  # these describe a new model, and this stage loads a trained one
            recipe.stages.append(make(str(name), start, given | own, own))


def _start(name: str, own: dict[str, Any], keys: Sequence[str], earlier: list[Stage]) -> str | None:
    """Check a stage's name and keys. Remove `from` from them, and return the stage that it names, if any."""
    if not re.fullmatch(_NAME, name) or name == BASE_MODEL:
        raise InputError(f"a stage's name is its folder's; use letters, digits, _ and -, and not {BASE_MODEL!r}")
    check_known("recipe key", own, ("from", *keys))
    names = [BASE_MODEL, *(stage.name for stage in earlier)]
    start = own.pop("from", names[-1])
    check_known("earlier stage", [start], names)
    return None if start == BASE_MODEL else start


def _scoring(given: Any, stages: list[str]) -> Scoring:
    scoring = Scoring(**checked_keys(checked("its keys", given, dict), field_types(Scoring)))
    for stage, baselines in scoring.compare.items():
        check_known("stage", [stage, *baselines], stages)
    known = [*GenerationConfig().to_dict(), *OWN_SETTINGS, "batch_size"]
    for name, settings in scoring.decoders.items():
        if not re.fullmatch(_NAME, name):
            raise InputError(f"a decoder's name is part of a file's; use letters, digits, _ and -, and not {name!r}")
        check_known("decoding setting", settings, known)
        checked_for_a_call(settings)
    return scoring


def _generator_stage(name: str, start: str | None, settings: dict[str, Any], own: dict[str, Any]) -> Stage:
    settings = {"stage": name if name in STAGES else None, **settings}
    if settings["stage"] is None:
        raise InputError(f"say what it does with the key 'stage': one of {', '.join(STAGES)}")
    rewards = settings.pop("reward_funcs", None)
    if settings["stage"] == "mle" and settings.get("metric_for_best_model") is None:
        rewards = own.get("reward_funcs")  # the recipe's shared rewards would only slow its validation
    peft_config = checked("peft_config", settings.pop("peft_config", None), dict[str, Any] | None)
    derived = {key: checked(key, settings.pop(key, 0), NonNegativeInt) for key in DERIVING_KEYS}
    return Stage(name, start, rewards, peft_config, checked_keys(settings, _CONFIG_TYPES), **derived)
