"""`IRLConfig`: the settings of one stage of training."""

import os
from dataclasses import dataclass
from typing import Any

from irltt.errors import InputError
from irltt.irl.gradient import IMPORTANCE_WEIGHTS
from irltt.irl.loss import ADVANTAGES
from irltt.irl.weights import WEIGHT_NORMALIZATIONS
from irltt.metrics.names import PROTOCOLS
from irltt.policies.decoding import check_for_saving, checked_types
from irltt.policies.prompts.format import PromptFormat
from irltt.runtime.arguments import BaseConfig, setting
from irltt.settings import checked
from irltt.training.reward_learning.registry import check_learner_name
from irltt.training.trl_settings import taking_trl_settings

STAGES = ("mle", "rl", "irl")

_CHOICES = {
    "stage": STAGES,
    "protocol": PROTOCOLS,
    "advantage": ADVANTAGES,
    "importance_weights": IMPORTANCE_WEIGHTS,
    "weight_normalization": WEIGHT_NORMALIZATIONS,
}
_POSITIVE = (
    "epochs_per_round",
    "steps_per_round",
    "weight_updates_per_round",
    "num_weight_samples",
    "num_generations",
    "max_completion_length",
    "temperature",
    "num_beams",
    "candidates",
)
_NOT_NEGATIVE = (
    "weight_learning_rate",
    "pg_coef",
    "ce_coef",
    "kl_coef",
    "num_logged_samples",
    "num_prompt_examples",
    "facts_per_part",
)
_UNSUPPORTED = ("label_smoothing_factor", "auto_find_batch_size", "use_liger_kernel", "neftune_noise_alpha")
# The conditional learner follows the policy closely, with many small updates.
_CONDITIONAL_DEFAULTS = {"weight_updates_per_round": 1, "num_weight_samples": 64}
_CONDITIONAL_ROUND = 10


class _DefaultNumber(int):
    """A default that can be told from the same value given by the user, even after `HfArgumentParser`."""


class _DefaultName(str):
    """The same for a string."""


@taking_trl_settings
@dataclass
class IRLConfig(BaseConfig):
    """The settings of one stage of `IRLTrainer`: those of `TrainingArguments`, and irltt's own.

    The defaults are the paper's schedule: 20 rounds, each of two weight updates and then five epochs of
    `0.9 · policy gradient + 0.1 · cross-entropy`. Every field below has a help text, and docs/training.md explains
    them all. These are the ones most often set.

    Args:
        stage: "mle" for maximum likelihood, "rl" for fixed reward weights, or "irl" for learned ones.
        num_generations: How many texts are sampled for each table in a step.
        reward_weights: The weights by reward, a list in the rewards' order, or a saved run to take them from. They are
            fixed for "rl", and the starting point for "irl".
        weight_learner: "paper", "conditional", "shortfall", your own `WeightLearner` (the class or an instance), or
            "file.py:Class". With "conditional", a round is by default 10 steps and one update on 64 tables.
        prompt_format: A `PromptFormat`, a dict of its arguments, or its template alone. It is saved with the model.
        instruction: What the model is asked to do. With this or with examples, a chat model gets its chat template.
        num_prompt_examples: How many described training rows each prompt shows. A row is never its own example.
        metric_for_best_model: The validation score that chooses which model is kept.

    Example:
        >>> args = IRLConfig("out", stage="rl", reward_weights={"recall": 0.7, "bleu": 0.3}, num_train_epochs=3)
        >>> args.pg_coef, args.ce_coef
        (0.9, 0.1)
    """

    stage: str = setting("irl", "mle (maximum likelihood), rl (fixed reward weights) or irl (learned weights).")
    model_init_kwargs: dict[str, Any] | None = setting(None, "For `from_pretrained`, or a new pointer-generator.")

    # The policy gradient
    pg_coef: float = setting(0.9, "The weight of the policy-gradient loss.")
    ce_coef: float = setting(0.1, "The weight of the cross-entropy on the references.")
    kl_coef: float = setting(0.0, "The weight of a KL penalty towards the model from which the stage starts.")
    num_generations: int = setting(4, "Samples for each table in a step.")
    max_completion_length: int | None = setting(None, "In tokens. By default, the longest reference and a quarter.")
    temperature: float = setting(1.0, "Samples are drawn and scored at this temperature.")
    advantage: str = setting("leave_one_out", "leave_one_out, or the authors' greedy_baseline.")
    length_normalization: bool | None = setting(None, "Average log-probabilities over tokens; on for the authors'.")

    # The reward weights
    reward_weights: dict[str, float] | str | None = setting(
        None, "A dict, a list or a saved run: fixed, or irl's start."
    )
    epochs_per_round: int = setting(_DefaultNumber(5), "Policy-gradient epochs between weight updates.")
    steps_per_round: int | None = setting(None, "The same in optimiser steps; replaces epochs_per_round.")
    weight_updates_per_round: int = setting(_DefaultNumber(2), "Weight updates at the start of each round.")
    num_weight_samples: int = setting(_DefaultNumber(500), "Tables in a weight update, each with an expert text.")
    weight_learning_rate: float = setting(0.1, "The step size of a weight update.")
    importance_weights: str = setting("policy", "sequence (eq. 7), per_token or policy.")
    weight_normalization: str = setting("simplex", "simplex (not negative, summing to 1) or none.")
    bleu_multiplier: bool = setting(False, "Scale the experts' BLEU by the adaptive multiplier of appendix A.4.")
    reward_targets: dict[str, float] | None = setting(None, "Goals for the means of some rewards.")
    min_reward_weights: dict[str, float] | None = setting(None, "Floors under the learned weights.")
    weight_learner: str = setting("paper", "paper (eq. 3), conditional, shortfall, or your own as file.py:Class.")

    # Time
    reward_shares: dict[str, float] | None = setting(None, "Score these rewards for only this share of the tables.")
    fast_paths: bool = setting(True, "Take irltt's own forward pass for the models that it knows.")

    # Decoding and logs
    num_beams: int = setting(3, "Beams for validation, saved with the model.")
    generation_kwargs: dict[str, Any] | None = setting(None, "Further decoding settings, saved with the model.")
    protocol: str = setting("paper", "How validation and test texts are scored: paper, e2e or webnlg.")
    num_logged_samples: int = setting(3, "Texts added to samples.jsonl with each log.")

    # What is saved
    merge_adapter: bool = setting(False, "Save a PEFT adapter merged into its base model, and not by itself.")

    # Evaluation
    quick_eval: bool = setting(False, "Evaluate without the loss and the rewards, unless one chooses the best model.")

    # Other defaults than Transformers'. `None` is filled in from the stage, the model or a related setting.
    num_train_epochs: float | None = setting(None, "20 for mle; 100 for rl and irl, which is 20 rounds.")
    learning_rate: float | None = setting(None, "By default, one that suits the stage and the kind of model.")
    lr_scheduler_type: str = "constant_with_warmup"
    metric_for_best_model: str = setting(
        _DefaultName("f1"),
        "f1, bleu, rouge_l, recall, precision, repetition, parent, overall, loss, or a reward's name.",
    )
    use_cache: bool = True  # Trainer writes this into the model's config

    # New settings go last, since the fields above can be given by position.
    prompt_format: dict[str, Any] | str | None = setting(None, "A template for the prompt, saved with the model.")
    candidates: int = setting(1, "Saved with the model: when it is used, keep the best of this many texts.")
    block_loops: bool = setting(False, "Forbid a decoded text to repeat a run of its words; saved with the model.")
    chat_template_kwargs: dict[str, Any] | None = setting(None, "For the chat template; saved with the model.")
    instruction: str | None = setting(None, "What the model is asked to do, before each table; saved with the model.")
    num_prompt_examples: int | None = setting(None, "Described training rows that each prompt shows.")
    hub_push_examples: bool = setting(False, "Push those rows with the model. They are your data.")
    facts_per_part: int = setting(0, "Saved with the model: when it is used, tell a table in parts of this size.")

    _VALID_DICT_FIELDS = [
        *BaseConfig._VALID_DICT_FIELDS,
        *("model_init_kwargs", "reward_weights", "reward_targets", "min_reward_weights", "generation_kwargs"),
        *("model_card", "reward_shares", "chat_template_kwargs"),
    ]

    @property
    def guided(self) -> bool:
        """Whether the weights are learned from more than the experts, so that the run is not pure IRL."""
        return self.stage == "irl" and bool(self.reward_targets or self.min_reward_weights)

    @property
    def decoding(self) -> dict[str, Any]:
        """The decoding settings that are saved with the model, apart from the length limit."""
        settings: dict[str, Any] = {"num_beams": self.num_beams}
        if self.candidates > 1:
            settings["candidates"] = self.candidates
        if self.facts_per_part:
            settings["facts_per_part"] = self.facts_per_part
        if self.block_loops:
            settings["block_loops"] = True
        return checked_types(settings | (self.generation_kwargs or {}))

    def round_length(self, steps_per_epoch: int) -> int:
        """The optimiser steps from one round's weight updates to the next's."""
        return self.steps_per_round or self.epochs_per_round * steps_per_epoch

    def __post_init__(self) -> None:
        self._fill_defaults()
        self._check_ranges(_CHOICES, _POSITIVE, _NOT_NEGATIVE)
        check_learner_name(self.weight_learner)
        self._check_combinations()
        super().__post_init__()
        self._check_decoding()

    def _fill_defaults(self) -> None:
        defaults = {name: value for name, value in vars(self).items() if type(value) in (_DefaultNumber, _DefaultName)}
        self.left_at_default = set(defaults)
        own = _CONDITIONAL_DEFAULTS if self.weight_learner == "conditional" else {}
        for name, value in defaults.items():
            setattr(self, name, own.get(name, int(value) if isinstance(value, int) else str(value)))
        if own and "epochs_per_round" in defaults and self.steps_per_round is None:
            self.steps_per_round = _CONDITIONAL_ROUND
        if not isinstance(self.reward_weights, dict | list | tuple | None):
            self.reward_weights = str(self.reward_weights)
        if self.prompt_format is not None:
            self.prompt_format = PromptFormat.of(self.prompt_format).to_dict()
        if self.num_train_epochs is None:
            self.num_train_epochs = 20 if self.stage == "mle" else 100
        if self.length_normalization is None:
            self.length_normalization = self.advantage == "greedy_baseline"

    def _check_combinations(self) -> None:
        if self.stage != "mle" and self.advantage == "leave_one_out" and self.num_generations < 2:
            raise InputError("leave_one_out needs num_generations of 2 or more; for 1, set advantage='greedy_baseline'")
        if self.stage != "mle" and self.reward_shares and self.advantage == "greedy_baseline":
            raise InputError("reward_shares would bias greedy_baseline, which drops losses; use leave_one_out")
        for key, name in (("fsdp", "FSDP"), ("deepspeed", "DeepSpeed")):
            if getattr(self, key) or os.environ.get(f"ACCELERATE_USE_{name.upper()}", "").lower() in ("true", "1"):
                raise InputError(
                    f"{name} is not supported: rollouts need the whole model in each process. Use DDP, or give "
                    "irltt.LearnedReward to one of TRL's trainers, where it learns the weights (see docs/trl.md)"
                )
        for name in _UNSUPPORTED:
            if getattr(self, name):
                raise InputError(f"{name} does not work with IRLTrainer; leave it out")

    def _check_decoding(self) -> None:
        if self.generation_kwargs:
            check_for_saving({"num_beams": self.num_beams} | checked("generation_kwargs", self.generation_kwargs, dict))
