"""Keep a run from harm: from signals, and from numbers that are not finite."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from torch import Tensor
from transformers import TrainerCallback

logger = logging.getLogger(__name__)


class SaveOnSignal(TrainerCallback):
    """After Ctrl-C or SIGTERM, finish the step, save, and only then stop."""

    def __init__(self) -> None:
        self.received = 0
        self.stopping = 0  # the signal, once all processes know of it

    @contextmanager
    def listening(self) -> Iterator[None]:
        self.received = self.stopping = 0
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        handlers = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)
        self._agree()
        self._stop_if_asked()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._agree()
        control.should_save |= bool(self.stopping)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.stopping:
            PartialState().wait_for_everyone()
            logger.warning(
                "Saved at step %d. Run the recipe again, or pass resume_from_checkpoint=True.", state.global_step
            )
            self._stop_if_asked()

    def _receive(self, number: int, _: Any) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number
        logger.warning("Stopping after this step, to save it. A second Ctrl-C stops at once.")

    def _agree(self) -> None:
        self.stopping = max(gather_object([self.received]))

    def _stop_if_asked(self) -> None:
        if self.stopping:
            raise KeyboardInterrupt if self.stopping == signal.SIGINT else SystemExit(128 + self.stopping)


class StopIfNotFinite(TrainerCallback):
    """Stop all processes before the optimiser applies a step whose loss or gradient is not finite."""

    def __init__(self) -> None:
        self.losses: list[Tensor] = []

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        values, self.losses = self.losses, []
        if not args.fp16:  # there the scaler overflows on purpose, and skips the step
            gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
            values.append(torch.nn.utils.get_total_norm(gradients))
        if not all(gather_object([bool(torch.stack(values).isfinite().all())])):
            raise FloatingPointError(
                f"the loss or its gradient is not finite at step {state.global_step + 1}, which was not applied; "
                "the checkpoints are sound. Lower learning_rate, or train in float32 or bf16"
            )
