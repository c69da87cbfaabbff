"""Keep a record of each stage in the output folder, so that a recipe resumes only the work that it began."""

import hashlib
import shutil
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.importing import source_of
from irltt.recipe.schema import Recipe, Stage
from irltt.recipe.splits import Splits
from irltt.rewards.specs import BUILT_IN, Reward
from irltt.runtime.checkpoints import checkpoints_in
from irltt.runtime.fingerprint import Fingerprint, changes, data_digest, digest, of_settings
from irltt.saved import ADAPTER, RESULTS_FILE, WHOLE_MODEL, SavedReward, files_of
from irltt.storage import read_json, write_json
from irltt.training.reward_learning.registry import resolve_learner

_RECORD_FILE = "stage.json"


def stage_fingerprints(
    recipe: Recipe, splits: Splits, rewards: Mapping[str, Mapping[str, Reward] | None]
) -> dict[str, Fingerprint]:
    data = {f"the {name} data": data_digest(getattr(splits, name)) for name in ("train", "validation", "test")}
    prints = {}
    for stage in recipe.stages:
        own = {"reward_funcs": stage.reward_funcs, "peft_config": stage.peft_config, **stage.settings}
        code = [_source(reward) for reward in (rewards[stage.name] or {}).values()]
        if ":" in (learner := own.get("weight_learner", "")):
            code.append(source_of(resolve_learner(learner, recipe.path.parent)))
        if isinstance(run := own.get("reward_weights"), str):
            own["reward_weights"] = vars(SavedReward.load(run))
        prints[stage.name] = of_settings(own) | data | {"a reward's code": digest([*filter(None, code)])}
    return with_starts(recipe, prints)


def with_starts(recipe: Recipe, own: Mapping[str, Fingerprint]) -> dict[str, Fingerprint]:
    """Add to each stage's fingerprint a digest of the model or the earlier stage that it starts from."""
    prints: dict[str, Fingerprint] = {}
    for stage in recipe.stages:
        if stage.start is None:
            prints[stage.name] = own[stage.name] | {"model": model_digest(recipe.model)}
        else:
            prints[stage.name] = own[stage.name] | {"the stage before": digest(prints[stage.start])}
    return prints


def model_digest(model: str) -> str:
    """Identify a folder by its weights, which may have been trained again, and a model on the Hub by its name."""
    hashes = []
    for path in files_of(Path(model).expanduser(), ("*.safetensors", "*.bin")):
        if path.name != "training_args.bin":
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes or model)


def _source(reward: Reward) -> str:
    """Return the source of a user's reward. Built-in rewards are left out, so a run resumes after an upgrade."""
    return "" if type(reward) in BUILT_IN.values() else source_of(reward)


def time_limits(recipe: Recipe, stage: Stage) -> list[float | None]:
    return [recipe.max_minutes, stage.settings.get("max_minutes")]


def commit_of(recipe: Recipe) -> str | None:
    """Return the git commit of the recipe's repository, if it has one. It ends in `-dirty` if code has changed."""

    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=recipe.path.parent, capture_output=True, text=True).stdout.strip()

    if not shutil.which("git") or not git("ls-files", "--", recipe.path.name):
        return None
    changed = git("diff", "--name-only", "HEAD", "--", ":/*.py", ":/*.yaml")
    return git("rev-parse", "--short", "HEAD") + "-dirty" * bool(changed)


def provenance(commit: str | None) -> dict[str, str | None]:
    """Return a result's commit and finishing time. Pass the commit from the run's start, since that code ran."""
    return {"commit": commit, "finished": datetime.now(UTC).isoformat(timespec="seconds")}


def finished_result(recipe: Recipe, stage: Stage) -> dict[str, Any] | None:
    return read_json(recipe.folder(stage.name) / _RECORD_FILE)["result"]


def record(recipe: Recipe, stage: str, fingerprint: Fingerprint, result: dict[str, Any] | None) -> None:
    write_json(recipe.folder(stage) / _RECORD_FILE, {"fingerprint": fingerprint, "result": result})


def claim_folder(recipe: Recipe, prints: Mapping[str, Fingerprint], overwrite: bool) -> None:
    """Refuse a folder that holds work of another recipe or other data; with `overwrite`, remove that work."""
    records = {path.parent.name: read_json(path) for path in recipe.output_dir.glob(f"stages/*/{_RECORD_FILE}")}
    outdated = {
        name: f"its stage {name!r} ran before a change of {', '.join(changes(old['fingerprint'], prints[name]))}"
        if name in prints
        else f"it holds the stage {name!r}, which this recipe lacks"
        for name, old in sorted(records.items(), key=lambda item: "the stage before" in item[1]["fingerprint"])
        if old["fingerprint"] != prints.get(name)
    }
    for stage in recipe.stages:
        result = records.get(stage.name, {}).get("result") or {}
        if result.get("out_of_time") and result["time_limits"] != time_limits(recipe, stage):
            outdated.setdefault(stage.name, f"its stage {stage.name!r} was ended by another time limit")
        elif stage.start in outdated and stage.name in records:
            outdated.setdefault(stage.name, outdated[stage.start])
    at_stake = [why for name, why in outdated.items() if records[name]["result"] or checkpoints_in(recipe.folder(name))]
    if not records and files_of(recipe.output_dir, (*WHOLE_MODEL, *ADAPTER, RESULTS_FILE)):
        at_stake.append("it holds a model or results that no recipe wrote")
    if at_stake and not overwrite:
        raise InputError(f"{recipe.output_dir}: {at_stake[0]}; choose another --output_dir, or add --overwrite")
    for name in outdated:
        shutil.rmtree(recipe.folder(name))
    for name in prints.keys() - (records.keys() - outdated.keys()):
        record(recipe, name, prints[name], None)
