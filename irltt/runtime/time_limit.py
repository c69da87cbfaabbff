"""`max_minutes`: end a stage in time, as if its last step had come."""

import logging
import time
from collections.abc import Callable
from typing import Any

from accelerate.utils import gather_object
from transformers import TrainerCallback

logger = logging.getLogger(__name__)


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

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.step_end = self.clock()
        if self.minutes is None or control.should_training_stop:
            return
        # One evaluation of the last model, and one of the best.
        if any(gather_object([self.seconds + 2 * self.evaluation_seconds >= 60 * self.minutes])):
            logger.info("The time is up at step %d of %d", state.global_step, state.max_steps)
            control.should_training_stop = control.should_log = True
            control.should_evaluate |= args.eval_strategy == "steps"  # the end of the epoch sees to "epoch"
            control.should_save |= args.save_strategy != "no"

    def on_evaluate(self, *_: Any, **__: Any) -> None:
        self.evaluation_seconds = self.clock() - self.step_end
