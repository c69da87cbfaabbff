"""Keep a run from harm: from signals, from numbers that are not finite, and from learning nothing."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from torch import Tensor
from transformers import PreTrainedModel, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from irltt.errors import InputError

logger = logging.getLogger(__name__)

NO_GRADIENT = (
    "the loss has no gradient for any weight that is to be trained, so the model would learn nothing: those weights "
    "take no part in the forward pass. Check what is frozen, and an adapter's target_modules"
)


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

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self._agree()
        control.should_save |= bool(self.stopping)

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if self.stopping:
            PartialState().wait_for_everyone()
            logger.warning(
                "Saved at step %d. Run the recipe again, or pass resume_from_checkpoint=True.", state.global_step
            )
            self._stop_if_asked()

    def _receive(self, number: int, _: object) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number
        logger.warning("Stopping after this step, to save it. A second Ctrl-C stops at once.")

    def _agree(self) -> None:
        self.stopping = max(gather_object([self.received]))

    def _stop_if_asked(self) -> None:
        if self.stopping:
            raise KeyboardInterrupt if self.stopping == signal.SIGINT else SystemExit(128 + self.stopping)


class CheckGradients(TrainerCallback):
    """Stop all processes before a step whose loss or gradient is not finite, or if the loss has no gradient at all."""

    def __init__(self, accelerator: Any) -> None:
        self.accelerator = accelerator
        self.losses: list[Tensor] = []
        self.has_learned = False

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, model: PreTrainedModel, **_: object
    ) -> None:
        self.has_learned = bool(state.global_step)
        if not any(parameter.requires_grad for parameter in model.parameters()):
            raise InputError("every weight of the model is frozen, so there is nothing to train; unfreeze some")

    def on_pre_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, model: PreTrainedModel, **_: object
    ) -> None:
        losses, self.losses = torch.stack(self.losses), []
        norm = torch.nn.utils.get_total_norm([each.grad for each in model.parameters() if each.grad is not None])
        # In fp16 the scaler lets the gradient overflow on purpose, and then skips the step.
        is_finite = losses.isfinite().all() and (self.accelerator.scaler is not None or norm.isfinite())
        finite, has_loss, has_gradient = zip(
            *gather_object([(bool(is_finite), bool(losses.any()), bool(norm))]), strict=True
        )
        if not all(finite):
            raise FloatingPointError(
                f"the loss or its gradient is not finite at step {state.global_step + 1}, which was not applied; "
                "the checkpoints are sound. Lower learning_rate, or train in float32 or bf16"
            )
        self.has_learned |= any(has_gradient)
        if any(has_loss) and not self.has_learned:  # a loss of 0 is no fault: a batch's samples may all tie
            raise InputError(NO_GRADIENT)

    def on_train_end(self, *_: object, **__: object) -> None:
        if not self.has_learned:
            logger.warning(
                "the loss was 0 at every step, so the model has learned nothing. In RL this means that the samples of "
                "each table had equal rewards: check the rewards, or raise temperature or ce_coef"
            )


def refusing_constants(backward: Callable[..., None]) -> Callable[..., None]:
    """Wrap the backward pass, so that a loss without a gradient is named as the user's mistake."""

    def checked(loss: Tensor, **options: object) -> None:
        if not loss.requires_grad:
            raise InputError(NO_GRADIENT)
        backward(loss, **options)

    return checked


class FailedSaves(TrainerCallback):
    """Reports whatever fails while a model is saved. Each library has its own error for a full disk."""

    folder: Path | None = None  # set from the start of a save to its end

    def on_save(self, *_: object, **__: object) -> None:
        self.folder = None

    @contextmanager
    def reported(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.folder is None or isinstance(error, InputError):
                raise
            reason = " ".join(str(error).split())[:200]
            cure = "if there is no room to write on the disk, free some, and run this again to go on"
            raise InputError(f"{self.folder}: cannot be saved ({reason}); {cure}") from error
        finally:
            self.folder = None
