"""`BaseTrainer`: the frame around Transformers' training loop that every irltt trainer shares."""

import copy
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerControl
from transformers.trainer_utils import PredictionOutput, speed_metrics

from irltt.errors import InputError
from irltt.hub.card import check_statements
from irltt.pretrained.saved import RUN_STATE_FILE, describe_setback
from irltt.processes import check_alike, exclusive, on_main, update_copies
from irltt.runtime.arguments import BaseConfig
from irltt.runtime.callbacks import AverageWeights, CopyCheckpoints, DropEarlierRun, ExactResume, SaveBest, TimeLimit
from irltt.runtime.checkpoints import resolve_checkpoint
from irltt.runtime.fingerprint import of_arguments, of_defaults
from irltt.runtime.guards import CheckGradients, FailedSaves, SaveOnSignal, refusing_constants
from irltt.runtime.metrics_buffer import MetricsBuffer
from irltt.runtime.progress import Progress
from irltt.runtime.publishing import PushOnSave, open_repository, try_to_push
from irltt.storage.files import read_json, write_json
from irltt.storage.resuming import Fingerprint, obstacle

logger = logging.getLogger(__name__)

_STATE_FORMAT = 3


class BaseTrainer(Trainer):
    """A `Trainer` that resumes exactly, keeps its best model, stops safely and pushes only the model's own files.

    A new kind of trainer overrides `compute_loss`, and `score` if it has validation data. The hooks that
    follow `score` below are optional.

    Args:
        model: The model to train.
        args: The settings. The trainer works on a copy.
        label: The name that the progress bar shows.
        fingerprint: A digest of each thing that shapes the run; by default, of the settings alone. A checkpoint is
            resumed only if they are unchanged.
        card: What was stated for the card of the model that training starts from.
        is_untrained: Whether the model is new, so that its validation score before training is of no interest.
        kwargs: Passed to `Trainer`, such as `train_dataset` and `data_collator`.

    Example:
        >>> import torch
        >>> class LeastSquares(BaseTrainer):
        ...     def compute_loss(self, model, inputs, **kwargs):
        ...         return (model(inputs["x"]) - 2 * inputs["x"]).square().mean()
        >>> args = BaseConfig("out", max_steps=3, disable_tqdm=True)
        >>> LeastSquares(torch.nn.Linear(1, 1), args, train_dataset=[{"x": [1.0]}]).train().global_step
        3
    """

    control: TrainerControl
    loss_is_scaled_for_ga = False  # so `Trainer` divides the loss by the number of accumulation steps

    writes_page = True  # report.html; a recipe writes one page on all its stages instead

    def __init__(
        self,
        model: Any,
        args: BaseConfig,
        *,
        label: str = "training",
        fingerprint: Fingerprint | None = None,
        card: dict[str, Any] | None = None,
        is_untrained: bool = False,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, BaseConfig):
            raise InputError(f"args must be a BaseConfig, got {type(args).__name__}")
        args = copy.copy(args)
        self.fingerprint = of_arguments(args) if fingerprint is None else fingerprint
        if kwargs.get("eval_dataset") is None:
            args.keep_the_last_model()
        if args.save_only_model:
            logger.warning(
                "with save_only_model, checkpoints lack the optimiser's state, and this run cannot be resumed"
            )
        self.card = (card or {}) | (args.model_card or {})  # what the user has stated for the model card
        self._repository = open_repository(args, self.card) if args.push_to_hub else None
        pushes, args.push_to_hub = args.push_to_hub, False  # or `Trainer` would upload all of `output_dir` too
        super().__init__(model, args, **kwargs)

        self.accelerator.backward = refusing_constants(self.accelerator.backward)
        self.setback: dict[str, Any] = {}  # if the model that was kept is worse than the start, by how much
        self._is_untrained, self._is_in_step = is_untrained, False
        self._start_score: float | None = None
        self._latest_score: float | None = None
        self.metrics_buffer, self.time_limit = MetricsBuffer(), TimeLimit(args.max_minutes)
        self._progress, self._saves = Progress(label), FailedSaves()
        self._signals, self._gradients = SaveOnSignal(), CheckGradients(self.accelerator)
        self.steps_per_epoch = -(-len(self.get_train_dataloader()) // args.gradient_accumulation_steps)
        if self.pop_callback(ProgressCallback) or self.pop_callback(PrinterCallback):  # a notebook keeps its own
            self.add_callback(self._progress)
        self.add_callback(CopyCheckpoints())
        if pushes:
            self.add_callback(PushOnSave(self._repository))
        resume = ExactResume(self.steps_per_epoch, lambda: self.callback_handler.callbacks)
        guards = self._gradients, self._signals, self.time_limit
        for callback in (AverageWeights(), SaveBest(), self._saves, DropEarlierRun(), *guards, resume):
            self.add_callback(callback)

    def train(self, resume_from_checkpoint: str | Path | bool | None = None, **kwargs: Any) -> Any:
        """Train, and leave the model in `output_dir`.

        `resume_from_checkpoint` is `True` for the newest whole checkpoint there, a folder, or a name on the Hub.
        Another run's checkpoints or model in `output_dir` are replaced only with `overwrite_output_dir`.
        """
        wanted = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        folder = Path(self.args.output_dir)
        check_alike(self.fingerprint)
        with exclusive(folder):
            checkpoint = resolve_checkpoint(wanted, self.args)
            state = self._resumed_state(checkpoint) if checkpoint else {}
            self.time_limit.begin(state.get("seconds", 0.0))
            self.before_training(checkpoint, state)
            self.setback, self._start_score = {}, state.get("start_score") if checkpoint else self._score_the_start()
            with (
                self._signals.listening(),
                closing(self._progress),
                self._saves.reported(),
            ):  # so that an error is the last line
                result = super().train(checkpoint and str(checkpoint), **kwargs)
                self._compare_with_the_start()
                self.after_training()
                self.save_state()
                self.save_model()
            self.write_report(folder)
        if self._repository:
            try_to_push(self._repository, folder, "End of training")
        return result

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Tensor:
        self._is_in_step = True
        try:
            loss = super().training_step(model, inputs, num_items_in_batch)
        finally:
            self._is_in_step = False
        self._gradients.losses.append(loss)
        return loss

    @contextmanager
    def averaged_weights(self) -> Iterator[None]:
        """Within a step, use the weights that a schedule-free optimiser has averaged, as is done between steps."""
        switches = self._is_in_step and hasattr(self.optimizer, "eval")
        if switches:
            self.optimizer.eval()
        yield
        if switches:
            self.optimizer.train()

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Score the model on `eval_dataset`, or on the trainer's own, and log the scores."""
        metrics = self._prediction(eval_dataset, metric_key_prefix).metrics
        self.log(metrics)
        metrics |= self.selection_metrics(metrics, metric_key_prefix)
        if self.is_in_train:
            self._latest_score = metrics.get(f"eval_{self.args.best_by}", self._latest_score)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        """Give the model's outputs in `predictions`, and their scores in `metrics`."""
        output = self._prediction(test_dataset, metric_key_prefix)
        self.control = self.callback_handler.on_predict(self.args, self.state, self.control, output.metrics)
        return output

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(logs | self.metrics_buffer.take_means() if "loss" in logs else logs, start_time)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model with all that it needs to be loaded and shared."""
        if self.args.should_save:
            self._save_on_main(Path(output_dir or self.args.output_dir), is_a_checkpoint=_internal_call)
        update_copies()  # `Trainer` takes a checkpoint for the best one only where its folder exists

    def _save_on_main(self, folder: Path, is_a_checkpoint: bool) -> None:
        self._saves.folder = folder
        if is_a_checkpoint:
            run = {"fingerprint": self.fingerprint, "processes": self.args.world_size, **self.save_for_resume(folder)}
            progress = {"seconds": self.time_limit.seconds, "start_score": self._start_score}
            write_json(folder / RUN_STATE_FILE, run | progress, version=_STATE_FORMAT)
        else:
            self.save_for_use(folder)
            self._saves.folder = None

    def push_to_hub(
        self,
        commit_message: str = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **stated: Any,
    ) -> Any:
        """Save the model and upload it, waiting until the upload ends.

        `token`, `revision` and `private` replace the `hub_` settings. `stated` is as for `add_to_card`.
        """
        self.add_to_card(stated)
        self.save_model()
        args = copy.copy(self.args)
        args.hub_token, args.hub_revision = token or args.hub_token, revision or args.hub_revision
        args.hub_private_repo = args.hub_private_repo if private is None else private
        repository: Any = open_repository(args, self.card)
        return on_main(lambda: repository.push(Path(args.output_dir), commit_message))

    def add_to_card(self, stated: dict[str, Any]) -> None:
        """Note the `license`, `language`, `dataset`, `tags` or `description` for the next model card."""
        check_statements(stated)
        self.card |= stated

    def score(self, dataset: Any, name: str) -> tuple[list[Any], dict[str, float]]:
        """Give an output for each example of `dataset`, and their scores. `None` stands for the validation data.

        `name`, such as "test", is for error messages.
        """
        raise NotImplementedError(f"{type(self).__name__} must override score to be evaluated")

    def selection_metrics(self, metrics: dict[str, float], prefix: str) -> dict[str, float]:
        """Derive further figures that `metric_for_best_model` may name. They are not logged."""
        return {}

    def take_over(self, state: dict[str, Any]) -> None:
        """See a checkpoint's state before its fingerprint is compared with this trainer's."""

    def migrated(self, stored: Fingerprint, checkpoint: Path) -> Fingerprint:
        """Give a checkpoint's fingerprint as this release would have written it."""
        return of_defaults(self.args) | stored

    def before_training(self, checkpoint: Path | None, state: dict[str, Any]) -> None:
        """Get ready to train. When a checkpoint is resumed, `state` holds what `save_for_resume` returned."""

    def after_training(self) -> None:
        """Act on the model that was kept, just before it is saved."""

    def save_for_use(self, folder: Path) -> None:
        """Write the finished model to `folder`. Only the main process calls this."""
        super().save_model(str(folder), _internal_call=True)

    def save_for_resume(self, folder: Path) -> dict[str, Any]:
        """Write the model to a checkpoint's folder, and return any further state as values that JSON can hold."""
        super().save_model(str(folder), _internal_call=True)
        return {}

    def write_report(self, folder: Path) -> None:
        """Add what describes the finished run to its folder. Every process calls this."""

    def _resumed_state(self, checkpoint: Path) -> dict[str, Any]:
        """irltt's own part of a checkpoint, if it is that of this run."""
        state = read_json(checkpoint / RUN_STATE_FILE, newest=_STATE_FORMAT)
        self.take_over(state)
        if why := obstacle(self.migrated(state["fingerprint"], checkpoint), self.fingerprint, RUN_STATE_FILE):
            raise InputError(f"{checkpoint}: {why}; undo the change, or start a new run with this folder as its model")
        logger.info("Resuming from %s", checkpoint)
        return state

    def _score_the_start(self) -> float | None:
        is_compared = self.args.best_by and self.args.eval_strategy != "no" and not self._is_untrained
        return self._score_now() if is_compared else None

    def _score_now(self) -> float | None:
        with torch.random.fork_rng():  # decoding may draw random numbers, which must not change the training
            metrics = self._prediction(None, "eval").metrics
        return (metrics | self.selection_metrics(metrics, "eval")).get(f"eval_{self.args.best_by}")

    def _compare_with_the_start(self) -> None:
        start, name = self._start_score, self.args.best_by
        end = self.state.best_metric if self.args.load_best_model_at_end else self._latest_score
        if start is not None and end is None:  # the best checkpoint was lost, or no step came after a resume
            end = self._score_now()
        if start is not None and end is not None and (end < start if self.args.greater_is_better else end > start):
            self.setback = {"worse_than_start": {"metric": name, "start": start, "end": end}}
            logger.warning("%s", describe_setback(self.setback["worse_than_start"]))

    def _prediction(self, dataset: Any, prefix: str) -> PredictionOutput:
        start = time.time()
        outputs, scores = self.score(dataset, prefix)
        metrics = {f"{prefix}_{name}": value for name, value in scores.items()}
        return PredictionOutput(outputs, None, metrics | speed_metrics(prefix, start, len(outputs)))
