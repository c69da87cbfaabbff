"""Read from a run's folder what the report shows of each stage."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irltt.errors import InputError, reading
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.variety import Sameness
from irltt.pretrained.saved import MODEL_FILE, RESULTS_FILE, SavedModel, SavedReward, SavedWriter, predictions_file
from irltt.storage.files import read_json

logger = logging.getLogger(__name__)


@dataclass
class StageRun:
    """The scores, reward weights, logs and generated texts that one stage of training left behind."""

    name: str
    scores: dict[str, dict[str, float]]  # by split
    weights: dict[str, float]
    logs: list[dict[str, float]]
    split: str  # the split that `predictions` describe
    predictions: list[dict[str, Any]]
    evidence: dict[str, Any]  # for the weights, as `SavedReward` holds it
    sameness: Sameness | None  # of the descriptions that it was trained on


def read_run(folder: Path, prefix: str = "") -> list[StageRun]:
    """Read the `output_dir` of a recipe or of one `IRLTrainer`. Each stage's name gets `prefix` in front."""
    if (folder / RESULTS_FILE).is_file():
        if (stages := read_json(folder / RESULTS_FILE).get("stages")) is None:
            raise InputError(
                f"{folder}: holds an extractor or a judge, and reports are on generators; see its {RESULTS_FILE}"
            )
        return [_stage(folder / "stages" / name, prefix + name, result) for name, result in stages.items()]
    if SavedWriter.is_all_of(folder):
        return []
    if not (folder / MODEL_FILE).is_file():
        raise InputError(f"{folder}: is not the output_dir of a finished run")
    saved: Any = SavedModel.find(str(folder))
    reward = SavedReward.find(str(folder))
    result = saved.stages[-1] | {"reward_weights": reward.weights, "evidence": reward.evidence}
    return [_stage(folder, prefix + result["stage"], result)]


def read_texts(path: Path) -> list[dict[str, Any]]:
    with reading(path, "a run's texts"):
        return list(map(json.loads, path.read_bytes().splitlines())) if path.is_file() else []


def _logs(state: Path) -> list[dict[str, float]]:
    try:
        return json.loads(state.read_bytes())["log_history"] if state.is_file() else []
    except (ValueError, KeyError):
        logger.warning("%s is damaged, so the report lacks that stage's curves", state)
        return []


def _stage(folder: Path, name: str, result: dict[str, Any]) -> StageRun:
    split = "test" if "test" in result else "validation"
    state, texts = folder / "trainer_state.json", predictions_file(folder, split)
    with reading(folder, "a run"):
        return StageRun(
            name=name,
            scores={key: result[key] for key in ("test", "validation") if key in result},
            weights=result["reward_weights"],
            logs=_logs(state),
            split=split,
            predictions=read_texts(texts),
            evidence=result.get("evidence", {}),
            sameness=HouseStyle.from_pretrained(folder).sameness if folder.is_dir() else None,
        )
