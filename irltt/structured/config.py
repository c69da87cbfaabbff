"""`SPENConfig` holds the settings for training an energy network."""

from dataclasses import dataclass
from typing import Any

from irltt.errors import InputError
from irltt.runtime.arguments import BaseConfig, setting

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
class SPENConfig(BaseConfig):
    """The settings of `SPENTrainer`. It takes every argument of `TrainingArguments`, and these.

    Args:
        objective: The loss, which is `sgspen`, `rspen` or `dvn`. `irltt.structured.objectives` gives the formulas.
        model_init_kwargs: The sizes and dropout rates of a new network; see its config in `networks.py`.
        reward_scale: α, the difference in energy that one unit of reward calls for.
        soft_prediction: Whether SG-SPEN takes the prediction's energy before the prediction is rounded.
        inference_steps: How many gradient steps inference takes on the output. It is saved with the model.
        inference_step_size: η, the size of those steps. It is saved with the model.
        inference_noise: σ, the noise added to those steps in training. The default is 2η.
        reward_margin: δ. The search stops once it has raised the reward by more than this.
        search_budget: The most reward calls that the search makes for one example in one step.
        search_span: The most neighbouring variables that one move of the search sets to the same value.
        guided_search: Whether a move draws its value from the network's probabilities, rather than uniformly.
        cross_ties: Whether the search keeps a move that leaves the reward unchanged.
        accept_small_gains: Whether to learn from a gain of δ or less when the budget runs out.
        use_gold: Whether a gold output, where there is one, replaces the search's result.
        num_labelled: How many training examples keep their gold outputs. By default all do.
        labelled_share: The labelled examples are repeated until they make up this share of an epoch.
        rule_weight_updates: How many updates learn the rules' weights from the labelled examples before training.
        rule_temperature: The temperature at which those updates sample outputs from the reward.
        max_minutes: A time limit, after which training ends with its best model saved.
        model_card: The card's license, language, dataset, tags and description.

    Example:
        >>> args = SPENConfig("out/fields", objective="rspen", inference_step_size=0.25)
        >>> args.inference_steps, args.noise
        (10, 0.5)
    """

    objective: str = setting("sgspen", "sgspen, rspen or dvn.")
    model_init_kwargs: dict[str, Any] | None = setting(None, "The sizes of a new network.")
    reward_scale: float = setting(100.0, "Alpha: the energy that a unit of reward is worth.")
    soft_prediction: bool = setting(False, "In SG-SPEN's hinge, take the prediction's energy before rounding.")

    inference_steps: int = setting(10, "Gradient steps on the output; saved with the model.")
    inference_step_size: float = setting(0.5, "Eta, the size of those steps; saved with the model.")
    inference_noise: float | None = setting(None, "Sigma, the noise of inference in training. By default, 2 eta.")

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
    rule_temperature: float = setting(0.25, "The temperature at which those updates sample outputs.")

    # These defaults differ from Transformers'.
    num_train_epochs: float = 30
    learning_rate: float = 1e-3
    per_device_train_batch_size: int = 32
    per_device_eval_batch_size: int = 256
    metric_for_best_model: str = setting("score", "score (the task's own measure) or reward.")
    dataloader_pin_memory: bool = False

    _VALID_DICT_FIELDS = [*BaseConfig._VALID_DICT_FIELDS, "model_init_kwargs", "model_card"]

    @property
    def noise(self) -> float:
        """σ, the standard deviation of the noise that training adds to each step of inference."""
        return 2 * self.inference_step_size if self.inference_noise is None else self.inference_noise

    def __post_init__(self) -> None:
        self._check_ranges(_CHOICES, _POSITIVE, _NOT_NEGATIVE)
        if self.labelled_share >= 1:
            raise InputError(f"labelled_share must be under 1, got {self.labelled_share}")
        if self.objective == "rspen" and self.inference_steps < 2:
            raise InputError("rspen compares one step of inference with the next, so inference_steps must be 2 or more")
        super().__post_init__()
