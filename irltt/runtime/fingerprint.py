"""Tell whether a run is the same as the one that a folder holds."""

import dataclasses
import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from irltt.errors import InputError
from irltt.saved import RUN_STATE_FILE
from irltt.storage import read_json
from irltt.tables.example import Example

logger = logging.getLogger(__name__)

Fingerprint = dict[str, str]  # a digest of each part, so that it can be shared without giving the data away

# Settings that leave the trained model as it is, by the start of their names.
_HARMLESS = (
    *(
        "output_dir",
        "overwrite_output_dir",
        "resume_from_checkpoint",
        "save_",
        "log",
        "num_logged_samples",
        "disable_tqdm",
    ),
    *("report_to", "run_name", "project", "trackio_", "push_to_hub", "hub_", "model_card"),
    *("per_device_eval_batch_size", "use_cpu", "ddp_", "dataloader_pin_memory", "activation_checkpointing"),
    *("fast_paths", "quick_eval"),
    "max_minutes",  # like the length, it may grow; a recipe minds it only where it has ended a stage
)
# Of `TrainingArguments`' many settings, those that shape a run from Python. The length is not among them.
_SHAPING = ("seed", "data_seed", "learning_rate", "metric_for_best_model", "dataloader_drop_last")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def data_digest(examples: Sequence[Example]) -> str:
    return digest([digest(example.to_dict()) for example in examples])


def of_settings(settings: Mapping[str, Any]) -> Fingerprint:
    return {name: digest(value) for name, value in settings.items() if not name.startswith(_HARMLESS)}


def of_arguments(args: TrainingArguments) -> Fingerprint:
    inherited = {item.name for item in dataclasses.fields(TrainingArguments)}
    own = [item for item in dataclasses.fields(args) if item.name not in inherited or item.name in _SHAPING]
    size = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
    # Defaults are left out, so that a setting which a later version adds does not count as a change.
    changed = {item.name: value for item in own if (value := getattr(args, item.name)) != item.default}
    return of_settings(changed) | {"the batch size": digest(size)}


def of_trainer(
    args: TrainingArguments, rewards: Sequence[str], train: Sequence[Example], held_out: Sequence[Example]
) -> Fingerprint:
    return of_arguments(args) | {
        "the rewards": digest(list(rewards)),
        "the training data": data_digest(train),
        "the validation data": data_digest(held_out),
    }


def resumed_state(checkpoint: Path, now: Fingerprint) -> dict[str, Any]:
    """irltt's own part of a checkpoint, if it is that of this run."""
    state = read_json(checkpoint / RUN_STATE_FILE, newest=2)
    if changed := changes(state["fingerprint"], now):
        raise InputError(
            f"{checkpoint}: cannot be resumed after a change of {', '.join(changed)}; undo the change, or "
            "start a new run with this folder as its model"
        )
    logger.info("Resuming from %s", checkpoint)
    return state


def changes(before: Fingerprint, now: Fingerprint) -> list[str]:
    return [name for name in {**before, **now} if before.get(name) != now.get(name)]
