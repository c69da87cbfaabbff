"""Keep a record of each stage in the output folder, so that a recipe resumes only the work that it began."""

import hashlib
import shutil
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from irltt.irl.learners import resolve_learner
from irltt.pretrained.saved import STAGE_FILE, SavedReward, files_of
from irltt.recipe.schema import DERIVING_KEYS, Recipe, Stage
from irltt.recipe.splits import Splits
from irltt.rewards.specs import Reward, is_built_in
from irltt.runtime.fingerprint import data_digest, of_feedback, of_settings
from irltt.settings.importing import source_of
from irltt.storage.files import read_json
from irltt.storage.resuming import Fingerprint, digest, save_fingerprint

TEST_DATA = "the test data"  # its key in a fingerprint


def stage_fingerprints(
    recipe: Recipe, splits: Splits, rewards: Mapping[str, Mapping[str, Reward] | None]
) -> dict[str, Fingerprint]:
    data = {f"the {name} data": data_digest(getattr(splits, name)) for name in ("train", "validation", "test")}
    prints = {}
    for stage in recipe.stages:
        own = {"reward_funcs": stage.reward_funcs, "peft_config": stage.peft_config, **stage.settings}
        own |= {key: count for key in DERIVING_KEYS if (count := getattr(stage, key))}
        own |= {"judge": [recipe.scoring.judge, recipe.scoring.judge_dtype]} if stage.self_training else {}
        code = [_source(reward) for reward in (rewards[stage.name] or {}).values()]
        if ":" in (learner := own.get("weight_learner", "")):
            code.append(source_of(resolve_learner(learner, recipe.path.parent)))
        if isinstance(run := own.get("reward_weights"), str):
            own["reward_weights"] = SavedReward.load(run).to_dict()
        prints[stage.name] = of_settings(own) | data | {"a reward's code": digest([*filter(None, code)])}
        prints[stage.name] |= of_feedback(splits.train) if recipe.config(stage).stage == "irl" else {}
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
    return "" if is_built_in(reward) else source_of(reward)


def time_limits(recipe: Recipe, stage: Stage) -> list[float | None]:
    return [recipe.max_minutes, stage.settings.get("max_minutes")]


def commit_of(file: Path) -> str | None:
    """Return the git commit of the file's repository, if it has one. It ends in `-dirty` if code has changed."""

    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=file.parent, capture_output=True, text=True).stdout.strip()

    if not shutil.which("git") or not git("ls-files", "--", file.name):
        return None
    changed = git("diff", "--name-only", "HEAD", "--", ":/*.py", ":/*.yaml")
    return git("rev-parse", "--short", "HEAD") + "-dirty" * bool(changed)


def provenance(commit: str | None) -> dict[str, str | None]:
    """Return a result's commit and finishing time. Pass the commit from the run's start, since that code ran."""
    return {"commit": commit, "finished": datetime.now(UTC).isoformat(timespec="seconds")}


def finished_result(recipe: Recipe, stage: Stage) -> dict[str, Any] | None:
    return read_json(recipe.folder(stage.name) / STAGE_FILE)["result"]


def record(recipe: Recipe, stage: str, fingerprint: Fingerprint, result: dict[str, Any] | None) -> None:
    save_fingerprint(recipe.folder(stage) / STAGE_FILE, fingerprint, result=result)
