"""`IRLConfig`: the settings of one stage of training."""

import math
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from irltt.errors import InputError
from irltt.irl.learners import check_learner_name
from irltt.irl.maths.gradient import IMPORTANCE_WEIGHTS, WEIGHT_NORMALIZATIONS
from irltt.irl.maths.loss import ADVANTAGES
from irltt.metrics.names import PROTOCOLS
from irltt.policies.decoding import check_for_saving, checked_types
from irltt.policies.prompts.format import PromptFormat
from irltt.runtime.arguments import BaseConfig, setting
from irltt.settings.checking import checked
from irltt.training.trl_settings import taking_trl_settings

STAGES = ("mle", "rl", "irl")
_EPOCHS_PER_ROUND, _ROUNDS, _WEIGHT_SAMPLES = 5, 20, 500  # the paper's
_SHORTEST_ROUND = 4  # steps
_FEWEST_TABLES = 16  # in a weight update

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
    "min_rounds",
    "reward_scale",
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


class Schedule(NamedTuple):
    """The optimiser steps in a round, and the tables in a weight update of the first round and of a later one."""

    steps_per_round: int
    first_tables: int
    later_tables: int


@taking_trl_settings
@dataclass(kw_only=True)
class IRLConfig(BaseConfig):
    """The settings of one stage of `IRLTrainer`: those of `TrainingArguments`, and irltt's own.

    The defaults are the paper's schedule: 20 rounds, each of two weight updates and then five epochs of
    `0.9 · policy gradient + 0.1 · cross-entropy`. A shorter run gets shorter rounds. Every field below has a help text,
    and docs/training.md explains them all. These are the ones most often set.

    Args:
        stage: "mle" for maximum likelihood, "rl" for fixed reward weights, or "irl" for learned ones.
        num_generations: How many texts are sampled for each table in a step.
        reward_weights: The weights by reward, a list in the rewards' order, or a saved run to take them from. They are
            fixed for "rl", and the starting point for "irl".
        reward_directions: By reward, 1 if more is better or -1 if less is. Its weight never takes the other sign.
        weight_learner: "conditional", "paper", "shortfall", your own `WeightLearner` (the class or an instance), or
            "file.py:Class".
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

    # The prompt
    prompt_format: dict[str, Any] | str | None = setting(None, "A template for the prompt, saved with the model.")
    instruction: str | None = setting(None, "What the model is asked to do, before each table; saved with the model.")
    num_prompt_examples: int | None = setting(None, "Described training rows that each prompt shows.")
    chat_template_kwargs: dict[str, Any] | None = setting(None, "For the chat template; saved with the model.")

    # The policy gradient
    pg_coef: float = setting(0.9, "The weight of the policy-gradient loss.")
    ce_coef: float = setting(0.1, "The weight of the cross-entropy on the references.")
    reward_scale: float | None = setting(None, "A factor on the advantages. By default it suits the reward.")
    kl_coef: float = setting(0.0, "The weight of a KL penalty towards the model from which the stage starts.")
    num_generations: int = setting(4, "Samples for each table in a step.")
    max_completion_length: int | None = setting(None, "In tokens. By default, the longest reference and a quarter.")
    temperature: float = setting(1.0, "Samples are drawn and scored at this temperature.")
    advantage: str = setting("leave_one_out", "leave_one_out, best_sample, or the authors' greedy_baseline.")
    length_normalization: bool | None = setting(None, "Average log-probabilities over tokens; on for the authors'.")

    # The reward weights
    reward_weights: dict[str, float] | str | None = setting(
        None, "A dict, a list or a saved run: fixed, or irl's start."
    )
    epochs_per_round: int | None = setting(None, "Policy-gradient epochs between weight updates; by default 5.")
    steps_per_round: int | None = setting(None, "The same in optimiser steps; replaces epochs_per_round.")
    min_rounds: int = setting(None, "A shorter run gets shorter rounds; by default 20, unless their length is given.")
    weight_updates_per_round: int = setting(2, "Weight updates at the start of each round.")
    num_weight_samples: int = setting(_WEIGHT_SAMPLES, "Tables in a weight update, each with an expert text.")
    weight_learning_rate: float = setting(0.1, "The step size of a weight update.")
    importance_weights: str = setting("policy", "sequence (eq. 7), per_token or policy.")
    weight_normalization: str = setting("simplex", "simplex (not negative, summing to 1) or none.")
    bleu_multiplier: bool = setting(False, "Scale the experts' BLEU by the adaptive multiplier of appendix A.4.")
    reward_directions: dict[str, int] | None = setting(
        None, "By reward: 1 if more is better, -1 if less, 0 if unknown."
    )
    reward_targets: dict[str, float] | None = setting(None, "Goals for the means of some rewards.")
    min_reward_weights: dict[str, float] | None = setting(None, "The least weight that each reward may get.")
    weight_learner: str = setting("conditional", "conditional, paper, shortfall, or your own as file.py:Class.")

    # Time
    reward_shares: dict[str, float] | None = setting(None, "Score these rewards for only this share of the tables.")
    fast_paths: bool = setting(True, "Take irltt's own forward pass for the models that it knows.")

    # Decoding and logs
    num_beams: int = setting(3, "Beams for validation, saved with the model.")
    candidates: int = setting(1, "Saved with the model: when it is used, keep the best of this many texts.")
    block_loops: bool = setting(False, "Forbid a decoded text to repeat a run of its words; saved with the model.")
    facts_per_part: int = setting(0, "Saved with the model: when it is used, tell a table in parts of this size.")
    generation_kwargs: dict[str, Any] | None = setting(None, "Further decoding settings, saved with the model.")
    protocol: str = setting("paper", "How validation and test texts are scored: paper, e2e or webnlg.")
    num_logged_samples: int = setting(3, "Texts added to samples.jsonl with each log.")

    # What is saved
    hub_push_examples: bool = setting(False, "Push the prompt's example rows with the model. They are your data.")
    merge_adapter: bool = setting(False, "Save a PEFT adapter merged into its base model, and not by itself.")

    # Evaluation
    quick_eval: bool = setting(False, "Evaluate without the loss and the rewards, unless one chooses the best model.")

    # Other defaults than Transformers'. `None` is filled in from the stage, the model or a related setting.
    num_train_epochs: float | None = setting(None, "20 for mle; 100 for rl and irl, which is 20 rounds.")
    learning_rate: float | None = setting(None, "By default, one that suits the stage and the kind of model.")
    lr_scheduler_type: str = "constant_with_warmup"
    metric_for_best_model: str | None = setting(
        None,
        "f1 (the tables' default), bleu, rouge_l, recall, precision, repetition, parent, overall, loss, or a reward.",
    )
    use_cache: bool = True  # Trainer writes this into the model's config

    _VALID_DICT_FIELDS = [
        *BaseConfig._VALID_DICT_FIELDS,
        *("model_init_kwargs", "reward_weights", "reward_targets", "min_reward_weights", "generation_kwargs"),
        *("model_card", "reward_shares", "reward_directions", "chat_template_kwargs"),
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

    def choose_metric(self, has_prompts: bool, has_validation_texts: bool) -> None:
        """Fill in `metric_for_best_model`. Prompts have none, as overlap with a demonstration says little."""
        if self.metric_for_best_model is None and has_prompts:
            self.metric_for_best_model = "loss" if self.stage == "mle" and has_validation_texts else None
            self.greater_is_better: bool | None = False
        elif self.metric_for_best_model is None:
            self.metric_for_best_model, self.greater_is_better = "f1", self.greater_is_better is not False

    def schedule(self, steps_per_epoch: int, samples_per_table: int) -> Schedule:
        """Shortened rounds bring the updates far more often, so by default those draw fewer samples too."""
        whole = self.steps_per_round or (self.epochs_per_round or _EPOCHS_PER_ROUND) * steps_per_epoch
        run = self.max_steps if self.max_steps > 0 else math.ceil((self.num_train_epochs or 0) * steps_per_epoch)
        short = max(math.ceil(run / self.min_rounds), min(_SHORTEST_ROUND, math.ceil(run / 2)), 1)
        steps = whole if self.min_rounds == 1 else min(short, whole)
        if steps == whole or self.num_weight_samples != _WEIGHT_SAMPLES or samples_per_table == 1:
            return Schedule(steps, self.num_weight_samples, self.num_weight_samples)
        step_size = self.per_device_train_batch_size * self.gradient_accumulation_steps * self.world_size
        as_in_training = steps * step_size * self.num_generations / self.weight_updates_per_round
        first = math.ceil(_WEIGHT_SAMPLES / samples_per_table)
        return Schedule(steps, first, min(first, max(_FEWEST_TABLES, int(as_in_training / samples_per_table))))

    def __post_init__(self) -> None:
        self._fill_defaults()
        self._check_ranges(_CHOICES, _POSITIVE, _NOT_NEGATIVE)
        check_learner_name(self.weight_learner)
        self._check_combinations()
        metric = self.metric_for_best_model, self.greater_is_better
        super().__post_init__()
        if metric[0] is None:  # Transformers fills in the loss for some schedules, and `choose_metric` knows better
            self.metric_for_best_model, self.greater_is_better = metric
        self._check_decoding()

    def _fill_defaults(self) -> None:
        if self.min_rounds is None:
            self.min_rounds = _ROUNDS if self.steps_per_round is None and self.epochs_per_round is None else 1
        if self.epochs_per_round is None:
            self.epochs_per_round = _EPOCHS_PER_ROUND
        if not isinstance(self.reward_weights, dict | list | tuple | None):
            self.reward_weights = str(self.reward_weights)
        if self.prompt_format is not None:
            self.prompt_format = PromptFormat.of(self.prompt_format).to_dict()
        if self.num_train_epochs is None:
            self.num_train_epochs = 20 if self.stage == "mle" else 100
        if self.length_normalization is None:
            self.length_normalization = self.advantage == "greedy_baseline"

    def _check_combinations(self) -> None:
        if self.stage != "mle" and self.advantage != "greedy_baseline" and self.num_generations < 2:
            cure = "for 1, set advantage='greedy_baseline'"
            raise InputError(f"{self.advantage} needs num_generations of 2 or more; {cure}")
        if self.stage != "mle" and self.advantage == "best_sample" and (self.kl_coef or self.length_normalization):
            raise InputError("best_sample is plain fine-tuning; leave out kl_coef and length_normalization")
        if self.stage != "mle" and self.reward_shares and self.advantage != "leave_one_out":
            raise InputError(f"reward_shares would bias {self.advantage}, which drops losses; use leave_one_out")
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
