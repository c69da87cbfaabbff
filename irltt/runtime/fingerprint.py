"""Make the fingerprint of a run's settings and data."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from transformers import TrainingArguments

from irltt.storage.resuming import Fingerprint, digest
from irltt.tables.example import Example

FEEDBACK = "the choices, labels and ratings"  # their key in a fingerprint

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


def data_digest(examples: Sequence[Example]) -> str:
    return digest([digest(dataclasses.replace(example, feedback=[]).to_dict()) for example in examples])


def of_feedback(examples: Sequence[Example]) -> Fingerprint:
    feedback = [example.feedback for example in examples if example.feedback]
    return {FEEDBACK: digest(feedback)} if feedback else {}


def of_settings(settings: Mapping[str, Any]) -> Fingerprint:
    return {name: digest(value) for name, value in settings.items() if not name.startswith(_HARMLESS)}


def _shaping_fields(args: TrainingArguments) -> list[dataclasses.Field[Any]]:
    inherited = {item.name for item in dataclasses.fields(TrainingArguments)}
    return [item for item in dataclasses.fields(args) if item.name not in inherited or item.name in _SHAPING]


def of_arguments(args: TrainingArguments) -> Fingerprint:
    size = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
    values = {item: getattr(args, item.name) for item in _shaping_fields(args)}
    settings = {
        item.name: item.default if value == item.default else value for item, value in values.items()
    }  # 1 is 1.0
    return of_settings(settings) | {"the batch size": digest(size)}


def of_defaults(args: TrainingArguments) -> Fingerprint:
    """A setting that a stored fingerprint lacks was at its default, or was added since."""
    return of_settings({item.name: item.default for item in _shaping_fields(args)})


def of_trainer(
    args: TrainingArguments, rewards: Sequence[str], train: Sequence[Example], held_out: Sequence[Example]
) -> Fingerprint:
    return (
        of_arguments(args)
        | of_feedback(train)
        | {
            "the rewards": digest(list(rewards)),
            "the training data": data_digest(train),
            "the validation data": data_digest(held_out),
        }
    )
