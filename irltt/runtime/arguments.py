"""`BaseConfig`: the settings that every irltt trainer has."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from accelerate import PartialState
from transformers import TrainingArguments
from transformers.trainer_utils import IntervalStrategy

from irltt.errors import InputError, check_known
from irltt.hub.card import check_statements

_POSITIVE = (
    "per_device_train_batch_size",
    "per_device_eval_batch_size",
    "gradient_accumulation_steps",
    "num_train_epochs",
    "max_minutes",
)


def setting(default: Any, meaning: str) -> Any:
    """A config's field, with the text that `HfArgumentParser` shows as its help."""
    return field(default=default, metadata={"help": meaning})


@dataclass(kw_only=True)
class BaseConfig(TrainingArguments):
    """`TrainingArguments` with irltt's defaults, a time limit and the facts for a model card.

    Logs, evaluations and checkpoints come after every epoch, unless their `*_steps` is given. Two checkpoints are kept,
    and the best model is loaded at the end.

    Args:
        max_minutes: End training after about this long, with the best model saved.
        overwrite_output_dir: Replace the checkpoints and the model of an earlier run in `output_dir`.
        model_card: The card's `license`, `language`, `dataset`, `tags` and `description`.

    Example:
        >>> BaseConfig("out", eval_steps=50, max_minutes=30).eval_strategy.value
        'steps'
    """

    output_dir: str | None = field(default=None, kw_only=False)
    max_minutes: float | None = setting(None, "End the stage after about this long, with its best model saved.")
    model_card: dict[str, Any] | None = setting(None, "The card's license, language, dataset, tags and description.")
    overwrite_output_dir: bool = setting(False, "Replace the checkpoints and the model of an earlier run.")

    # `None` is filled in from a related setting.
    eval_strategy: str | None = setting(None, "steps if eval_steps is given, or else epoch.")
    save_strategy: str | None = setting(None, "steps if save_steps is given, or else epoch.")
    save_steps: float | None = None
    logging_strategy: str | None = setting(None, "steps if logging_steps is given, or else epoch.")
    logging_steps: float | None = None
    save_total_limit: int | None = 2
    load_best_model_at_end: bool = True
    metric_for_best_model: str | None = "loss"
    restore_callback_states_from_checkpoint: bool = True
    logging_nan_inf_filter: bool = False
    remove_unused_columns: bool = False
    # A step calls the model several times, which DDP allows only with these two off.
    ddp_find_unused_parameters: bool | None = False
    ddp_broadcast_buffers: bool | None = False

    def __post_init__(self) -> None:
        if self.output_dir is not None:
            self.output_dir = str(self.output_dir)
        for event in ("eval", "save", "logging"):
            if getattr(self, f"{event}_strategy") is None:
                setattr(self, f"{event}_strategy", "steps" if getattr(self, f"{event}_steps") else "epoch")
        # Without this, processes on a CPU would each train alone.
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        if self.use_cpu and int(os.environ.get("WORLD_SIZE", 1)) > 1:  # Transformers would drop `ddp_timeout` here
            PartialState(cpu=True, backend=self.ddp_backend, timeout=self.ddp_timeout_delta)
        self.save_steps = self.save_steps or 500
        self.logging_steps = self.logging_steps or 500
        check_statements(self.model_card or {})
        # Transformers wants saves to line up with evaluations. irltt saves each new best, so they need not.
        load_best, self.load_best_model_at_end = self.load_best_model_at_end, False
        try:
            super().__post_init__()
        except ValueError as error:
            raise InputError(str(error)) from error
        self.load_best_model_at_end = load_best

    @property
    def best_by(self) -> str:
        """The name of the validation score that chooses the best model, without its prefix. It may be empty."""
        return (self.metric_for_best_model or "").removeprefix("eval_")

    def keep_the_last_model(self) -> None:
        """Switch evaluation off, for a run that has no validation data."""
        self.eval_strategy, self.load_best_model_at_end = IntervalStrategy.NO, False

    def _check_ranges(
        self, choices: Mapping[str, Sequence[str]], positive: Sequence[str], not_negative: Sequence[str]
    ) -> None:
        for name, known in choices.items():
            check_known(name, [getattr(self, name)], known)
        for name in (*_POSITIVE, *positive, "learning_rate", *not_negative):
            value, zero_allowed = getattr(self, name), name in ("learning_rate", *not_negative)
            if value is not None and not (0 < value < math.inf or (value == 0 and zero_allowed)):
                raise InputError(f"{name} must be {'0 or more' if zero_allowed else 'above 0'}, got {value}")
        if self.max_steps == 0:
            raise InputError("max_steps must be above 0; leave it out to train for num_train_epochs")
