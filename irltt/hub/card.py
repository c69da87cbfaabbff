"""Write the model card from the files of a saved model. The card quotes no table and no text."""

import json
import logging
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from huggingface_hub import EvalResult, ModelCardData
from more_itertools import always_iterable

from irltt.errors import InputError, check_known
from irltt.metrics.names import REFERENCE_SCORES, SCORES, format_score, format_weight, weight_rows
from irltt.pretrained.saved import (
    ADAPTER,
    CARD_FILE,
    CARD_MARK,
    ENERGY_KINDS,
    MODEL_FILE,
    RESULTS_FILE,
    SavedModel,
    SavedReward,
    describe_evidence,
    describe_setback,
    files_of,
    has_irltts_card,
)
from irltt.settings.checking import checked
from irltt.storage.files import read_json, write_text
from irltt.tables.columns import Columns
from irltt.tables.kinds import is_subjects_name

logger = logging.getLogger(__name__)

_ENERGY_TASKS = {
    "multilabel": ("multi-label-classification", ("f1",)),
    "tagging": ("token-classification", ("accuracy",)),
    "programs": ("image-to-program", ("iou",)),
}
STATEMENTS = {"license": str, "language": str | list[str], "dataset": str, "tags": str | list[str], "description": str}


def check_statements(stated: Mapping[str, Any]) -> None:
    """Raise an `InputError` if the user's `model_card` has an unknown key, or a value of the wrong type."""
    check_known("model_card key", stated, STATEMENTS)
    for key, value in stated.items():
        checked(f"model_card.{key}", value, STATEMENTS[key])


def is_users_own(folder: Path) -> bool:
    return (folder / CARD_FILE).is_file() and not has_irltts_card(folder)


def write_card(folder: Path) -> None:
    if is_users_own(folder):
        logger.warning("%s is your own, so it is kept and no model card is written", folder / CARD_FILE)
    else:
        write_text(folder / CARD_FILE, render_card(folder, str(folder)))


def render_card(folder: Path, name: str) -> str:
    """Return the card's text. `name` is what the card's code loads: the folder, or the model's name on the Hub."""
    if (saved := SavedModel.find(str(folder))) is None:
        raise InputError(
            f"{folder}: has no {MODEL_FILE}; name the output_dir of a finished run of a generator or an energy network"
        )
    stages, title, is_adapter = _stages(folder, saved), Path(name).resolve().name, bool(files_of(folder, ADAPTER))
    kind = "energy_card" if saved.kind in ENERGY_KINDS else "prompt_card" if saved.columns.get("prompts") else "card"
    return template(kind).render(
        metadata=_metadata(saved, title, stages, is_adapter).to_yaml(),
        mark=CARD_MARK,
        title=title,
        name=name,
        saved=saved,
        example=_example_table(saved),
        is_adapter=is_adapter,
        decoding=json.loads(path.read_bytes()) if (path := folder / "generation_config.json").is_file() else {},
        stages=stages,
        setback=(setback := saved.stages[-1].get("worse_than_start")) and describe_setback(setback),
        score_names=_task_and_scores(saved)[1],
        reward=SavedReward.find(str(folder)),
    )


def _example_table(saved: SavedModel) -> str:
    """Write a table of two columns as Python. They must be the model's own, or irltt would drop them."""
    told = sorted(Columns.from_dict(saved.columns).told, key=lambda name: not is_subjects_name(name))
    cells = zip(told or ["name", "born"], ["Alva", "12"], strict=False)
    return "{" + ", ".join(f"{_as_literal(name)}: {_as_literal(value)}" for name, value in cells) + "}"


@cache
def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("irltt.hub", ".")
    environment = jinja2.Environment(loader=loader, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"text": _as_text, "literal": _as_literal, "score": lambda v, name: format_score(name, v)}
    environment.filters["weight"] = format_weight
    environment.globals |= {"weight_rows": weight_rows, "describe_evidence": describe_evidence}
    return environment.get_template(f"{name}.md.jinja")


def _stages(folder: Path, saved: SavedModel) -> dict[str, dict[str, Any]]:
    """Return the recipe's stages or, without a recipe, the model's stages that were validated on the same tables."""
    if (folder / RESULTS_FILE).is_file():
        return read_json(folder / RESULTS_FILE)["stages"]
    comparable = [stage for stage in saved.stages if stage["validation_id"] == saved.stages[-1]["validation_id"]]
    names = [stage["stage"] for stage in comparable]
    return {
        name if names.count(name) == 1 else f"{number}. {name}": stage
        for number, (name, stage) in enumerate(zip(names, comparable, strict=True), 1)
    }


def _task_and_scores(saved: SavedModel) -> tuple[str, tuple[str, ...]]:
    if saved.columns.get("prompts"):
        return "text-generation", REFERENCE_SCORES
    return _ENERGY_TASKS.get(saved.kind, ("table-to-text", SCORES))


def _metadata(saved: SavedModel, title: str, stages: dict[str, dict[str, Any]], is_adapter: bool) -> ModelCardData:
    dataset, last = saved.card.get("dataset"), [*stages.values()][-1]
    task, metrics = _task_and_scores(saved)
    results = [
        EvalResult(
            task_type=task,
            # The Hub's schema wants a data set for every result.
            dataset_type=dataset or "unspecified",
            dataset_name=dataset or "unspecified",
            dataset_split=split,
            metric_type=metric,
            metric_value=round(last[split][metric], 4),
        )
        for split in ("validation", "test")
        for metric in metrics
        if metric in last.get(split, {})
    ]
    return stated_metadata(
        saved.card,
        "irltt",
        task,
        base_model=saved.base_model,
        eval_results=results or None,
        library_name="peft" if is_adapter else "transformers",
        model_name=title if results else None,
    )


def stated_metadata(stated: Mapping[str, Any], *own_tags: str, **others: Any) -> ModelCardData:
    """A card's metadata from what the user has stated, with irltt's own tags and fields."""
    return ModelCardData(
        datasets=list(always_iterable(stated.get("dataset"))) or None,
        language=stated.get("language"),
        license=stated.get("license"),
        tags=[*own_tags, *always_iterable(stated.get("tags"))],
        **others,
    )


def _as_literal(text: str) -> str:
    """Quote a user's words as a Python string, without a backtick that could end the block of code."""
    return json.dumps(text, ensure_ascii=False).replace("`", r"\x60")


def _as_text(value: object) -> str:
    """Escape a user's words, so that Markdown and HTML show them as plain text."""
    return re.sub(r"[\\`*_\[\]<>|#&~!$]", r"\\\g<0>", " ".join(str(value).split()))
