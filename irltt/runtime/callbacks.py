"""Callbacks that decide when a stage ends, and when its checkpoints are written and removed."""

import json
import logging
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_callback import ExportableState

from irltt.errors import InputError
from irltt.pretrained.model_files import copy_model, describe_damage
from irltt.processes import on_main, update_copies
from irltt.runtime.checkpoints import checkpoints_in, holds_whole_model

logger = logging.getLogger(__name__)


class SaveBest(TrainerCallback):
    """Save every new best model, whatever the schedule of checkpoints."""

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        metrics: dict[str, float],
        **_: object,
    ) -> None:
        name = f"eval_{args.best_by}"
        if "eval_runtime" not in metrics or not args.load_best_model_at_end:
            return
        if name not in metrics:
            raise InputError(f"metric_for_best_model={name!r} applied to no validation table; choose another")
        sign = 1 if args.greater_is_better else -1
        control.should_save |= state.best_metric is None or sign * metrics[name] > sign * state.best_metric


class DropEarlierRun(TrainerCallback):
    """Once a fresh run has a checkpoint, remove those of an earlier run, which a resume would prefer."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.earlier = checkpoints_in(Path(args.output_dir)) if args.should_save and not state.global_step else []

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        for checkpoint in self.earlier:
            if checkpoint.name != f"checkpoint-{state.global_step}":
                shutil.rmtree(checkpoint, ignore_errors=True)
        self.earlier = []


class ExactResume(TrainerCallback):
    """Mend the ways in which `Trainer` would resume differently from how it would have gone on."""

    def __init__(self, steps_per_epoch: int, callbacks: Callable[[], list[Any]]) -> None:
        self.steps_per_epoch, self.callbacks = steps_per_epoch, callbacks
        self.postponed = False
        self.saved_step = 0

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.saved_step = state.global_step
        if state.best_global_step and args.load_best_model_at_end:
            self._find_best(args, state)
        # A callback that the checkpoint did not know would raise a KeyError at the next save.
        for callback in self.callbacks():
            if isinstance(callback, ExportableState):
                state.stateful_callbacks.setdefault(type(callback).__name__, callback.state())

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        # A checkpoint of an epoch's last step waits for the epoch's evaluation, which a resume would skip.
        ends_epoch = state.global_step % self.steps_per_epoch == 0 or control.should_training_stop
        if ends_epoch and args.eval_strategy == "epoch":
            self.postponed, control.should_save = control.should_save, False

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        # Writing a checkpoint a second time would put the only copy at risk.
        control.should_save = (control.should_save or self.postponed) and state.global_step != self.saved_step
        self.postponed = False

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.saved_step = state.global_step

    def _find_best(self, args: TrainingArguments, state: TrainerState) -> None:
        """The path that the checkpoint gives for the best model is wrong if the run has moved."""
        here = Path(args.output_dir, f"checkpoint-{state.best_global_step}")
        places = here, Path(state.best_model_checkpoint or here)
        on_main(_restore_best, args, state, places)
        if best := next(filter(holds_whole_model, places), None):
            state.best_model_checkpoint = str(best)
        else:
            logger.warning(
                "%s, the best so far, is missing or damaged; the best of those still to come is kept, or else the last",
                here,
            )
            state.best_model_checkpoint = state.best_metric = state.best_global_step = None


def _restore_best(args: TrainingArguments, state: Any, places: tuple[Path, Path]) -> None:
    """A run that had finished has a copy of its best model in `output_dir`, beside the state that it ended with."""
    root = Path(args.output_dir)
    if any(map(holds_whole_model, places)) or describe_damage(root) or getattr(args, "merge_adapter", False):
        return
    with suppress(OSError, ValueError, KeyError):
        ended = json.loads((root / "trainer_state.json").read_bytes())
        if (ended["best_global_step"], ended["best_metric"]) == (state.best_global_step, state.best_metric):
            logger.warning("%s, the best so far, is missing or damaged, so it is restored from %s", places[0], root)
            copy_model(root, places[0])


class CopyCheckpoints(TrainerCallback):
    """Make a checkpoint whole on every machine, before it is pushed or the run stops."""

    def on_save(self, *_: object, **__: object) -> None:
        update_copies()


class AverageWeights(TrainerCallback):
    """Between steps, have a schedule-free optimiser put its averaged weights into the model.

    It trains on other weights than those that are to be scored and saved. `Trainer` switches back before each step.
    """

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, optimizer: Any, **_: object
    ) -> None:
        optimizer.eval()  # Accelerate's wrapper passes this on only to an optimiser that has it


class TimeLimit(TrainerCallback):
    """Counts the stage's time, over all its resumes, and leaves enough of the limit for the closing evaluations."""

    def __init__(self, minutes: float | None, clock: Callable[[], float] = time.monotonic) -> None:
        self.minutes, self.clock = minutes, clock
        self.begin(0.0)

    def begin(self, seconds_before: float) -> None:
        self.start, self.step_end, self.evaluation_seconds = self.clock() - seconds_before, self.clock(), 0.0

    @property
    def seconds(self) -> float:
        return self.clock() - self.start

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.step_end = self.clock()
        if self.minutes is None or control.should_training_stop:
            return
        # One evaluation of the last model, and one of the best.
        if any(gather_object([self.seconds + 2 * self.evaluation_seconds >= 60 * self.minutes])):
            logger.info("The time is up at step %d of %d", state.global_step, state.max_steps)
            control.should_training_stop = control.should_log = True
            control.should_evaluate |= args.eval_strategy == "steps"  # the end of the epoch sees to "epoch"
            control.should_save |= args.save_strategy != "no"

    def on_evaluate(self, *_: object, **__: object) -> None:
        self.evaluation_seconds = self.clock() - self.step_end
