"""`SPENConfig`: the settings for training an energy network."""

from dataclasses import dataclass
from typing import Any

from irltt.errors import InputError
from irltt.runtime.arguments import Arguments, setting

OBJECTIVES = ("sgspen", "rspen", "dvn")

_CHOICES = {"objective": OBJECTIVES, "metric_for_best_model": ("score", "reward")}
_POSITIVE = (
    "inference_steps",
    "inference_step_size",
    "search_budget",
    "search_span",
    "reward_scale",
    "rule_temperature",
)
_NOT_NEGATIVE = ("inference_noise", "reward_margin", "num_labelled", "labelled_share", "rule_weight_updates")


@dataclass
class SPENConfig(Arguments):
    """`TrainingArguments` with the settings of energy networks; see docs/structured.md."""

    objective: str = setting("sgspen", "sgspen, rspen or dvn.")
    model_init_kwargs: dict[str, Any] | None = setting(None, "The sizes of a new network.")
    reward_scale: float = setting(100.0, "Alpha: the energy that a unit of reward is worth.")
    soft_prediction: bool = setting(False, "In SG-SPEN's hinge, take the prediction's energy before rounding.")

    inference_steps: int = setting(10, "Gradient steps on the output; saved with the model.")
    inference_step_size: float = setting(0.5, "Eta; saved with the model.")
    inference_noise: float | None = setting(None, "Sigma, in training only. By default, twice the step size.")

    reward_margin: float = setting(0.01, "Delta: the search stops at a gain above this.")
    search_budget: int = setting(100, "The most reward calls for an example in a step.")
    search_span: int = setting(1, "A move gives one value to up to this many neighbouring variables.")
    guided_search: bool = setting(False, "Draw a move's value by the network's own odds, and not uniformly.")
    cross_ties: bool = setting(False, "Keep a move that leaves the reward as it is.")
    accept_small_gains: bool = setting(False, "When the budget is spent, learn from a gain under the margin.")

    use_gold: bool = setting(False, "Where an example has a gold output, take it in place of the search's.")
    num_labelled: int | None = setting(None, "Keep the gold outputs of only this many training examples.")
    labelled_share: float = setting(0.0, "Repeat the labelled examples until they are this share of an epoch.")
    rule_weight_updates: int = setting(0, "First learn the rules' weights from the labelled examples.")
    rule_temperature: float = setting(0.25, "Of the samples in those updates; at 1 the weights are log odds.")

    # Other defaults than Transformers'.
    num_train_epochs: float = 30
    learning_rate: float = 1e-3
    per_device_train_batch_size: int = 32
    per_device_eval_batch_size: int = 256
    metric_for_best_model: str = setting("score", "score (the task's own measure) or reward.")
    dataloader_pin_memory: bool = False

    _VALID_DICT_FIELDS = [*Arguments._VALID_DICT_FIELDS, "model_init_kwargs", "model_card"]

    @property
    def noise(self) -> float:
        return 2 * self.inference_step_size if self.inference_noise is None else self.inference_noise

    def __post_init__(self) -> None:
        self._check_ranges(_CHOICES, _POSITIVE, _NOT_NEGATIVE)
        if self.labelled_share >= 1:
            raise InputError(f"labelled_share must be under 1, got {self.labelled_share}")
        if self.objective == "rspen" and self.inference_steps < 2:
            raise InputError("rspen compares one step of inference with the next, so inference_steps must be 2 or more")
        super().__post_init__()
