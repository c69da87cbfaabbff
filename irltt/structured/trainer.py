"""`SPENTrainer`: train an energy network from a reward."""

import copy
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn
from transformers import set_seed

from irltt.errors import InputError
from irltt.hub.card import STATEMENTS, write_card
from irltt.policies.modes import through
from irltt.pretrained.model_files import replacing_model
from irltt.pretrained.saved import SavedModel, SavedReward
from irltt.processes import on_main
from irltt.reports.page import write_report
from irltt.runtime import fingerprint
from irltt.runtime.trainer import BaseTrainer
from irltt.settings.importing import code_of
from irltt.storage.resuming import digest
from irltt.structured import supervision
from irltt.structured.config import SPENConfig
from irltt.structured.networks import EnergyNetwork
from irltt.structured.objectives import LOSSES, InferenceResult
from irltt.structured.predictor import inferred, load_network
from irltt.structured.search import Reward
from irltt.structured.task import Batch, Encoded, Item, Task

logger = logging.getLogger(__name__)


class SPENTrainer(BaseTrainer):
    """Train an energy network from a reward, by SG-SPEN, R-SPEN or DVN.

    The network gives every output an energy, and predicts by gradient steps on the output. SG-SPEN (Rooshenas et al.
    2019) searches near the prediction for an output with a higher reward. Its loss is a hinge, which asks that the
    energy prefer that output by `reward_scale` times the gain in reward.

    Args:
        task: A `MultiLabel`, `Tagging` or `Programs`.
        args: The settings. The trainer works on a copy.
        model: An energy network, its folder or its name on the Hub. By default, a new one.
        reward_func: `f(examples, outputs) -> list[float]`, in place of the task's reward.
        train_dataset: A file or a list of examples.
        eval_dataset: The same, for choosing the best model. Without it the last model is kept.
        callbacks: Further `TrainerCallback`s.
        optimizers: An optimiser and a scheduler, in place of those that `args` describes.

    Example:
        >>> from irltt.structured import MultiLabel
        >>> data = [{"features": [1, 0], "labels": ["red"]}, {"features": [0, 1], "labels": ["blue"]}]
        >>> trainer = SPENTrainer(MultiLabel(), SPENConfig("out", max_steps=2), train_dataset=data)
        >>> trainer.train().global_step
        2
        >>> len(trainer.predict(data).predictions)
        2
    """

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
        self._origin, network = self._network(model, every, args)
        task.check(items, network.config)
        train = task.encode(items, network.config)
        self._held_out = task.encode(held_out, network.config)
        super().__init__(
            network,
            args,
            label=args.objective,
            card=self._origin.card,
            is_untrained=model is None,
            fingerprint=self._fingerprint_of(args, items, held_out),
            data_collator=lambda examples: {"batch": Batch(examples)},
            train_dataset=supervision.with_repeats(train, args.labelled_share),
            eval_dataset=self._held_out or None,
            callbacks=callbacks,
            optimizers=optimizers,
        )
        self.model_accepts_loss_kwargs = False
        self._scores: dict[str, float] = {}  # on the validation data, of the model that was kept
        self._rules = None if reward_func else copy.copy(getattr(task, "rules", None))
        self._learned_weights = self._weigh_rules(model, train) if self._rules else False

    @property
    def reward_weights(self) -> dict[str, float]:
        """The weight of each rule. It is empty unless the reward is a sum of rules."""
        return dict(zip(self._rules.names, self._rules.weights.tolist(), strict=True)) if self._rules else {}

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: object, **__: object) -> Tensor:
        return through(model, lambda: self._loss(inputs["batch"]))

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
            self.metrics_buffer.add(name, [float(value)])
        return loss

    def score(self, dataset: Any, name: str) -> tuple[list[dict[str, Any]], dict[str, float]]:
        """Return the predictions, with their mean reward and, where there are gold outputs, the task's score."""
        own = dataset is None and self._held_out
        return self.evaluation_of(own or self.task.encode(self.task.read(dataset), self.model.config))

    def selection_metrics(self, metrics: dict[str, float], prefix: str) -> dict[str, Any]:
        """Add `score`, which chooses the best model. It is the task's metric, or without gold outputs the reward."""
        return {f"{prefix}_score": metrics.get(f"{prefix}_{self.task.metric}", metrics.get(f"{prefix}_reward"))}

    def add_to_card(self, stated: dict[str, Any]) -> None:
        """Unlike other trainers, this one accepts keys that the card has no place for, such as `Trainer`'s own."""
        if others := stated.keys() - STATEMENTS.keys():
            logger.warning("the model card has no place for %s", ", ".join(sorted(others)))
        super().add_to_card({key: stated[key] for key in stated.keys() - others})

    def after_training(self) -> None:
        self._scores = self.evaluation_of(self._held_out)[1] if self._held_out else {}

    def save_for_use(self, folder: Path) -> None:
        with replacing_model(folder) as staging:
            self._write(staging, self._scores)
        write_card(folder)

    def save_for_resume(self, folder: Path) -> dict[str, Any]:
        self._write(folder, {})
        return {}

    def write_report(self, folder: Path) -> None:
        if self.writes_page:
            on_main(write_report, folder)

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
        """Give the rules the weights that the run `start` learned, or learn them. Return whether either happened."""
        task: Any = self.task
        task.rules = self._rules
        was_learned = self._origin.stages and self._origin.stages[-1]["learned_weights"]
        saved = SavedReward.load(os.path.expanduser(start)).weights if was_learned else {}
        if inherited := list(saved) == task.rules.names:
            task.rules.weights = np.array(list(saved.values()))
        if self.args.rule_weight_updates:
            task.rules.weights = supervision.learned_rule_weights(task, train, self.model.config, self.args)
        return inherited or bool(self.args.rule_weight_updates)

    def _fingerprint_of(self, args: SPENConfig, train: Sequence[Item], held_out: Sequence[Item]) -> dict[str, str]:
        return fingerprint.of_arguments(args) | {
            "the task": digest(self.task.options()),
            "the reward": digest(code_of(self._reward_func)[0]),
            "the training data": self.task.digest(train),
            "the validation data": self.task.digest(held_out),
        }

    def _reward(self, batch: Batch) -> Reward:
        if self._reward_func:
            return supervision.users_reward(self._reward_func, self.task, batch, self.model.config)
        return self.task.reward(batch, self.model.config)

    def evaluation_of(self, examples: Sequence[Encoded]) -> tuple[list[dict[str, Any]], dict[str, float]]:
        items, outputs, rewards = [each.item for each in examples], [], []  # type: list[Item], list[Any], list[float]
        has_reward = self._reward_func or self.task.has_own_reward or all(item.gold is not None for item in items)
        for batch, found in inferred(self.model, examples, self.args.per_device_eval_batch_size):
            outputs += self.task.decode_all(batch, found, self.model.config)
            rewards += self._reward(batch)(np.arange(len(found)), found).tolist() if has_reward else []
        scores = {self.task.metric: self.task.score(items, outputs), "reward": np.mean(rewards) if rewards else None}
        known = {name: float(value) for name, value in scores.items() if value is not None}
        return self.task.results(items, outputs), known

    def _write(self, folder: Path, scores: dict[str, float]) -> None:
        """Save the network with its inference settings, its history and its rules' weights."""
        stage = {
            "stage": self.args.objective,
            "validation_id": self.fingerprint["the validation data"],
            "learned_weights": self._learned_weights,
            **self.setback,
        } | ({"validation": scores} if scores else {})
        self.model.save_pretrained(folder)
        replace(self._origin, stages=[*self._origin.stages, stage], card=self.card).save(folder)
        if self.reward_weights:
            SavedReward(self.reward_weights).save(folder)
