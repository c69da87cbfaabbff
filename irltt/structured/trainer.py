"""`SPENTrainer`: train an energy network from a reward, inside `Trainer`'s own loop."""

import copy
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn
from transformers import PrinterCallback, ProgressCallback, Trainer, set_seed
from transformers.trainer_utils import IntervalStrategy, PredictionOutput, speed_metrics

from irltt.errors import InputError
from irltt.hub.card import write_card
from irltt.importing import code_of
from irltt.policies.parallel import through
from irltt.processes import exclusive, on_main
from irltt.reports.page import REPORT_FILE, write_report
from irltt.runtime import fingerprint
from irltt.runtime.callbacks import DropEarlierRun, ExactResume, SaveBest
from irltt.runtime.checkpoints import resolve_checkpoint
from irltt.runtime.guards import SaveOnSignal, StopIfNotFinite
from irltt.runtime.metrics_buffer import MetricsBuffer
from irltt.runtime.progress import Progress
from irltt.runtime.publishing import PushOnSave, open_repository, try_to_push
from irltt.runtime.time_limit import TimeLimit
from irltt.saved import RESULTS_FILE, RUN_STATE_FILE, WEIGHTS_FILE, SavedModel, SavedReward
from irltt.storage import write_json
from irltt.structured import supervision
from irltt.structured.config import SPENConfig
from irltt.structured.networks import EnergyNetwork
from irltt.structured.objectives import LOSSES, InferenceResult
from irltt.structured.predictor import inferred, load_network
from irltt.structured.search import Reward
from irltt.structured.task import Batch, Encoded, Item, Task


class SPENTrainer(Trainer):
    """Train an energy network by SG-SPEN, R-SPEN or DVN.

    Args:
        task: A `MultiLabel`, `Tagging` or `Programs`.
        args: The settings. The trainer works on a copy.
        model: An energy network, its folder or its name on the Hub. By default, a new one.
        reward_func: `f(examples, outputs) -> list[float]`, in place of the task's reward.
        train_dataset: A file or a list of examples.
        eval_dataset: The same, for choosing the best model. Without it the last model is kept.
    """

    control: Any
    loss_is_scaled_for_ga = False

    def __init__(
        self,
        task: Task,
        args: SPENConfig | None = None,
        *,
        model: Any = None,
        reward_func: Callable[..., Any] | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        callbacks: list[Any] | None = None,
        optimizers: tuple[Any, Any] = (None, None),
    ) -> None:
        if not isinstance(task, Task) or not isinstance(args, SPENConfig | None):
            raise InputError("SPENTrainer takes a task, such as Tagging(), and then an SPENConfig")
        args = SPENConfig() if args is None else copy.copy(args)
        self.task, self._reward_func = copy.copy(task), reward_func
        every = task.read(train_dataset)
        items, held_out = supervision.with_labels(every, args), [] if eval_dataset is None else task.read(eval_dataset)
        supervision.check_supervision(task, items, held_out, args, reward_func is not None)
        if not held_out:
            args.eval_strategy, args.load_best_model_at_end = IntervalStrategy.NO, False
        self._pushes, args.push_to_hub = args.push_to_hub, False  # irltt pushes, and not `Trainer`
        self._repository = open_repository(args) if self._pushes else None
        self._origin, network = self._network(model, every, args)
        task.check(items, network.config)
        train = task.encode(items, network.config)
        self._held_out = task.encode(held_out, network.config)
        self._fingerprint = self._fingerprint_of(args, items, held_out)
        super().__init__(
            network,
            args,
            data_collator=lambda examples: {"batch": Batch(examples)},
            train_dataset=supervision.with_repeats(train, args.labelled_share),
            eval_dataset=self._held_out or None,
            callbacks=callbacks,
            optimizers=optimizers,
        )
        self.model_accepts_loss_kwargs = False
        self._rules = None if reward_func else copy.copy(getattr(task, "rules", None))
        self._learned_weights = self._weigh_rules(model, train) if self._rules else False
        self._journal, self._signals, self._finite = MetricsBuffer(0), SaveOnSignal(), StopIfNotFinite()
        self._time, self._scores = TimeLimit(args.max_minutes), {}  # type: TimeLimit, dict[str, float]
        self._add_callbacks()

    @property
    def reward_weights(self) -> dict[str, float]:
        """Each rule's weight; empty if the reward is no sum of rules."""
        return dict(zip(self._rules.names, self._rules.weights.tolist(), strict=True)) if self._rules else {}

    def train(self, resume_from_checkpoint: str | Path | bool | None = None, **kwargs: Any) -> Any:
        """Train, and leave the model in `output_dir`. `resume_from_checkpoint` is as for `IRLTrainer`."""
        wanted = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        folder = Path(self.args.output_dir)
        with exclusive(folder):
            checkpoint = resolve_checkpoint(wanted, self.args)
            self._time.begin(fingerprint.resumed_state(checkpoint, self._fingerprint)["seconds"] if checkpoint else 0.0)
            with self._signals.listening():
                result = super().train(checkpoint and str(checkpoint), **kwargs)
                self._scores = self._evaluation(self._held_out)[1] if self._held_out else {}
                self.save_state()
                self.save_model()
            on_main(write_report, [folder], folder / REPORT_FILE)
        if self._repository:
            try_to_push(self._repository, folder, "End of training")
        return result

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        loss = through(model, lambda: self._loss(inputs["batch"]))
        self._finite.losses.append(loss.detach())
        return loss

    def _loss(self, batch: Batch) -> Tensor:
        network, args = self.model, self.args
        with self.accelerator.autocast():
            context = network.encode(*batch.on(network.device))
        context = tuple(part.float() if part.is_floating_point() else part for part in context)
        attempt = InferenceResult(
            energy=lambda outputs: network.energy(context, outputs),
            reward=self._reward(batch),
            iterates=network.infer(context, args.noise),
            sizes=batch.sizes,
            gold=batch.gold if args.use_gold else np.full_like(batch.gold, -1),
        )
        loss, logs = LOSSES[args.objective](attempt, args)
        for name, value in logs.items():
            self._journal.add(name, [float(value)])
        return loss

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The task's score where there are gold outputs, and the mean reward."""
        metrics = self.predict(eval_dataset, metric_key_prefix=metric_key_prefix).metrics
        # The best model goes by `score`, which for examples without gold outputs is the reward.
        score = metrics.get(f"{metric_key_prefix}_{self.task.metric}", metrics.get(f"{metric_key_prefix}_reward"))
        self.log(metrics)
        metrics[f"{metric_key_prefix}_score"] = score
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        """As `evaluate`, with what `Predictor` would give in `predictions`."""
        start, own = time.time(), test_dataset is None and self._held_out
        results, scores = self._evaluation(own or self.task.encode(self.task.read(test_dataset), self.model.config))
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        return PredictionOutput(results, None, metrics | speed_metrics(metric_key_prefix, start, len(results)))

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(logs | self._journal.take_means() if "loss" in logs else logs, start_time)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the network with its inference settings, its rules' weights and its card."""
        if self.args.should_save:
            self._write(Path(output_dir or self.args.output_dir), for_resume=_internal_call)

    def push_to_hub(self, commit_message: str = "End of training", **_: Any) -> Any:
        """Save the model and upload it, by the `hub_` settings."""
        self.save_model()
        repository: Any = open_repository(self.args)
        return on_main(lambda: repository.push(Path(self.args.output_dir), commit_message))

    def _network(self, model: Any, items: Sequence[Item], args: SPENConfig) -> tuple[SavedModel, EnergyNetwork]:
        origin = SavedModel(self.task.kind)
        if model is not None and args.model_init_kwargs:
            raise InputError("model_init_kwargs describes a new network; leave it out to go on from a model")
        if model is None:
            set_seed(args.seed)
            model = self.task.new_network(items, args.model_init_kwargs or {})
        elif isinstance(model, str | os.PathLike):
            origin, model = load_network(os.path.expanduser(model))
        if not isinstance(model, self.task.network):
            raise InputError(
                f"the task {self.task.kind} needs a {self.task.network.__name__}, got {type(model).__name__}"
            )
        model.config.inference_steps, model.config.inference_step_size = args.inference_steps, args.inference_step_size
        return origin, model

    def _weigh_rules(self, start: Any, train: Sequence[Encoded]) -> bool:
        """Whether the weights are learned ones: now, or by the run that this one goes on from."""
        task: Any = self.task
        task.rules = self._rules
        saved = (
            SavedReward.load(os.path.expanduser(start)).weights
            if any(s["learned_weights"] for s in self._origin.stages[-1:])
            else {}
        )
        if inherited := list(saved) == task.rules.names:
            task.rules.weights = np.array(list(saved.values()))
        if self.args.rule_weight_updates:
            task.rules.weights = supervision.learned_rule_weights(task, train, self.model.config, self.args)
        return inherited or bool(self.args.rule_weight_updates)

    def _fingerprint_of(self, args: SPENConfig, train: Sequence[Item], held_out: Sequence[Item]) -> dict[str, str]:
        return fingerprint.of_arguments(args) | {
            "the task": fingerprint.digest(self.task.options()),
            "the reward": fingerprint.digest(code_of(self._reward_func)[0]),
            "the training data": self.task.digest(train),
            "the validation data": self.task.digest(held_out),
        }

    def _add_callbacks(self) -> None:
        if self.pop_callback(ProgressCallback) or self.pop_callback(PrinterCallback):
            self.add_callback(Progress(self.args.objective))
        if self._pushes:
            self.add_callback(PushOnSave(self._repository))
        steps = -(-len(self.get_train_dataloader()) // self.args.gradient_accumulation_steps)
        resume = ExactResume(steps, lambda: self.callback_handler.callbacks)
        for callback in (SaveBest(), DropEarlierRun(), self._finite, self._signals, self._time, resume):
            self.add_callback(callback)

    def _reward(self, batch: Batch) -> Reward:
        if self._reward_func:
            return supervision.users_reward(self._reward_func, self.task, batch, self.model.config)
        return self.task.reward(batch, self.model.config)

    def _evaluation(self, examples: Sequence[Encoded]) -> tuple[list[dict[str, Any]], dict[str, float]]:
        items, outputs, rewards = [each.item for each in examples], [], []  # type: list[Item], list[Any], list[float]
        has_reward = self._reward_func or self.task.has_own_reward or all(item.gold is not None for item in items)
        for batch, found in inferred(self.model, examples, self.args.per_device_eval_batch_size):
            outputs += self.task.decode_all(batch, found, self.model.config)
            rewards += self._reward(batch)(np.arange(len(found)), found).tolist() if has_reward else []
        scores = {self.task.metric: self.task.score(items, outputs), "reward": np.mean(rewards) if rewards else None}
        return self.task.results(items, outputs), {
            name: float(value) for name, value in scores.items() if value is not None
        }

    def _write(self, folder: Path, for_resume: bool) -> None:
        args = self.args
        stage = {
            "stage": args.objective,
            "validation_id": self._fingerprint["the validation data"],
            "learned_weights": self._learned_weights,
        } | ({"validation": self._scores} if self._scores and not for_resume else {})
        self.model.save_pretrained(folder)
        stated = self._origin.card | (args.model_card or {})
        replace(self._origin, stages=[*self._origin.stages, stage], card=stated).save(folder)
        for name in (WEIGHTS_FILE, RESULTS_FILE):  # an earlier run's
            (folder / name).unlink(missing_ok=True)
        if self.reward_weights:
            SavedReward(self.reward_weights).save(folder)
        if for_resume:
            state = {"fingerprint": self._fingerprint, "processes": args.world_size, "seconds": self._time.seconds}
            write_json(folder / RUN_STATE_FILE, state)
        else:
            write_card(folder)
