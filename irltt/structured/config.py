"""`SPENConfig`: the settings for training an energy network."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import TrainingArguments

from irltt.errors import InputError, unknown
from irltt.hub.card import check_statements

OBJECTIVES = ("sgspen", "rspen", "dvn")

_POSITIVE = ("inference_steps", "inference_step_size", "search_budget", "search_span", "reward_scale", "max_minutes")
_NOT_NEGATIVE = ("inference_noise", "reward_margin", "num_labelled", "labelled_share", "rule_weight_updates")


def _setting(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass
class SPENConfig(TrainingArguments):
    """`TrainingArguments` with the settings of energy networks; see docs/structured.md."""

    output_dir: str | None = None
    objective: str = _setting("sgspen", "sgspen, rspen or dvn.")
    model_init_kwargs: dict[str, Any] | None = _setting(None, "The sizes of a new network.")
    reward_scale: float = _setting(100.0, "Alpha: the energy that a unit of reward is worth.")
    soft_prediction: bool = _setting(False, "In SG-SPEN's hinge, take the prediction's energy before rounding.")

    inference_steps: int = _setting(10, "Gradient steps on the output; saved with the model.")
    inference_step_size: float = _setting(0.5, "Eta; saved with the model.")
    inference_noise: float | None = _setting(None, "Sigma, in training only. By default, twice the step size.")

    reward_margin: float = _setting(0.01, "Delta: the search stops at a gain above this.")
    search_budget: int = _setting(100, "The most reward calls for an example in a step.")
    search_span: int = _setting(1, "A move gives one value to up to this many neighbouring variables.")
    cross_ties: bool = _setting(False, "Keep a move that leaves the reward as it is.")
    accept_small_gains: bool = _setting(False, "When the budget is spent, learn from a gain under the margin.")

    use_gold: bool = _setting(False, "Where an example has a gold output, take it in place of the search's.")
    num_labelled: int | None = _setting(None, "Keep the gold outputs of only this many training examples.")
    labelled_share: float = _setting(0.0, "Repeat the labelled examples until they are this share of an epoch.")
    rule_weight_updates: int = _setting(0, "First learn the rules' weights from the labelled examples.")

    max_minutes: float | None = _setting(None, "End after about this long, with the best model saved.")
    model_card: dict[str, Any] | None = _setting(None, "The card's license, language, dataset, tags and description.")

    # Other defaults than Transformers'.
    num_train_epochs: float = 30
    learning_rate: float = 1e-3
    per_device_train_batch_size: int = 32
    per_device_eval_batch_size: int = 256
    eval_strategy: str | None = _setting(None, "steps if eval_steps is given, or else epoch; the best is saved then.")
    save_strategy: str | None = _setting(None, "As eval_strategy.")
    save_steps: float | None = None
    logging_strategy: str | None = _setting(None, "steps if logging_steps is given, or else epoch.")
    logging_steps: float | None = None
    save_total_limit: int | None = 2
    load_best_model_at_end: bool = True
    metric_for_best_model: str = _setting("score", "score (the task's own measure) or reward.")
    logging_nan_inf_filter: bool = False
    remove_unused_columns: bool = False
    dataloader_pin_memory: bool = False
    ddp_find_unused_parameters: bool | None = False

    _VALID_DICT_FIELDS = [*TrainingArguments._VALID_DICT_FIELDS, "model_init_kwargs", "model_card"]

    @property
    def noise(self) -> float:
        return 2 * self.inference_step_size if self.inference_noise is None else self.inference_noise

    def __post_init__(self) -> None:
        self._check()
        self.output_dir = self.output_dir and str(self.output_dir)
        self.eval_strategy = self.eval_strategy or ("steps" if self.eval_steps else "epoch")
        self.save_strategy = self.save_strategy or ("steps" if self.eval_strategy == "steps" else "epoch")
        self.logging_strategy = self.logging_strategy or ("steps" if self.logging_steps else "epoch")
        self.save_steps, self.logging_steps = self.save_steps or self.eval_steps or 500, self.logging_steps or 500
        self.load_best_model_at_end &= self.eval_strategy != "no"
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()  # or processes would train alone
        try:
            super().__post_init__()
        except ValueError as error:
            raise InputError(str(error)) from error

    def _check(self) -> None:
        for name, choices in (("objective", OBJECTIVES), ("metric_for_best_model", ("score", "reward"))):
            if getattr(self, name) not in choices:
                raise unknown(name, getattr(self, name), choices)
        for name in _POSITIVE + _NOT_NEGATIVE:
            value, zero_allowed = getattr(self, name), name in _NOT_NEGATIVE
            if value is not None and not (0 < value < math.inf or (value == 0 and zero_allowed)):
                raise InputError(f"{name} must be {'0 or more' if zero_allowed else 'above 0'}, got {value}")
        if self.labelled_share >= 1:
            raise InputError(f"labelled_share must be under 1, got {self.labelled_share}")
        if self.objective == "rspen" and self.inference_steps < 2:
            raise InputError("rspen compares one step of inference with the next, so inference_steps must be 2 or more")
        check_statements(self.model_card or {})
