"""What `IRLTrainer` adds to `Trainer`'s loop, through its callback hooks."""

from collections.abc import Callable
from typing import Any

from transformers import TrainerCallback

from irltt.errors import InputError
from irltt.training.learner import RewardLearner


class Rounds(TrainerCallback):
    """Open each round with its weight updates.

    They run before the round's first step, so a checkpoint always holds the weights that trained its model.
    """

    def __init__(self, learner: RewardLearner, steps_per_round: int, log: Callable[[dict[str, float]], None]) -> None:
        self.learner, self.steps_per_round, self.log = learner, steps_per_round, log

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        for logs in self.learner.run_round(state.global_step // self.steps_per_round):
            self.log(logs)


class SaveBest(TrainerCallback):
    """Save every new best model, whatever the schedule of checkpoints."""

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **_: Any) -> None:
        name = "eval_" + args.metric_for_best_model.removeprefix("eval_")
        if "eval_recall" not in metrics or not args.load_best_model_at_end:
            return
        if name not in metrics:
            raise InputError(f"metric_for_best_model={name!r} applied to no validation table; choose another")
        sign = 1 if args.greater_is_better else -1
        control.should_save |= state.best_metric is None or sign * metrics[name] > sign * state.best_metric
