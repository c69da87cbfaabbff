"""`IRLTrainer`: one stage of training, inside `Trainer`'s own loop."""

import copy
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from transformers import PrinterCallback, ProgressCallback, Trainer
from transformers.trainer_utils import PredictionOutput, speed_metrics

from irltt.errors import InputError
from irltt.policies.loading import save_format
from irltt.policies.modes import without_dropout
from irltt.training import setup
from irltt.training.batches import Batches
from irltt.training.callbacks import Rounds, SaveBest
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus
from irltt.training.evaluation import evaluate_corpus
from irltt.training.journal import Journal
from irltt.training.learner import RewardLearner
from irltt.training.mix import SavedMix
from irltt.training.objective import MaximumLikelihood, PolicyGradient
from irltt.training.preflight import check_stage
from irltt.training.progress import Progress
from irltt.training.rollouts import Rollouts


class IRLTrainer(Trainer):
    """Train a table-to-text generator by maximum likelihood, by RL with fixed reward weights, or by IRL.

    Args:
        model: A seq2seq or causal model, its name or its folder; or "pointer-generator" for a new one.
        args: The settings; `args.stage` chooses the kind of training. The trainer works on a copy.
        reward_funcs: Built-in rewards by name, and callables. By default recall, repetition and BLEU.
        train_dataset: Anything that `load_tables` takes or returns.
        eval_dataset: The same, for choosing the best model. Without it the last model is kept.
        processing_class: The tokenizer, if it is not the one saved with the model.
    """

    control: Any
    loss_is_scaled_for_ga = False

    def __init__(
        self,
        model: Any,
        args: IRLConfig | None = None,
        *,
        reward_funcs: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        callbacks: list[Any] | None = None,
        optimizers: tuple[Any, Any] = (None, None),
    ) -> None:
        if not isinstance(args, IRLConfig | None):
            raise InputError(f"args must be an IRLConfig, got {type(args).__name__}")
        args = IRLConfig() if args is None else copy.copy(args)
        train = setup.read_split("train_dataset", train_dataset)
        held_out = [] if eval_dataset is None else setup.read_split("eval_dataset", eval_dataset)
        self._rewards, mix = check_stage(args, reward_funcs, train, held_out)
        self._policy = setup.make_policy(model, processing_class, args, train)
        self._corpus = Corpus(train, self._policy)
        self._held_out = Corpus(held_out, self._policy) if held_out else None
        setup.settle(args, self._policy, self._corpus, self._held_out)

        super().__init__(
            self._policy.model,
            args,
            train_dataset=train,
            eval_dataset=held_out or None,
            processing_class=self._policy.tokenizer,
            callbacks=callbacks,
            optimizers=optimizers,
        )
        self._rewards.to(args.device)
        self._journal = Journal(args.num_logged_samples)
        self._step_scope = ExitStack()
        rollouts = self._rollouts(self._corpus)
        self._learner = RewardLearner(rollouts, mix) if mix else None
        self._objective = PolicyGradient(self._learner, self._journal) if self._learner else MaximumLikelihood(rollouts)
        self._add_callbacks()

    @property
    def reward_weights(self) -> dict[str, float]:
        """Each reward's weight; after `train`, those that trained the model that was kept. Empty for `mle`."""
        return self._learner.mix.named_weights if self._learner else {}

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: Any) -> Any:
        """Run the stage, and leave its model in `output_dir`."""
        if self._learner:
            self._learner.yardsticks.prepare()
        result = super().train(resume_from_checkpoint, **kwargs)
        if self.args.load_best_model_at_end and self.state.best_model_checkpoint:
            self._load_mix(self.state.best_model_checkpoint)
        self.save_model()
        self.save_state()
        return result

    def get_train_dataloader(self) -> Batches:
        return Batches(self._corpus, self.args)

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Tensor:
        with self._step_scope:
            return super().training_step(model, inputs, num_items_in_batch)

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        if self._learner:
            # Until the step ends, since activation checkpointing repeats the forward pass during the backward one.
            self._step_scope.enter_context(without_dropout(self.model))
        return self._objective(inputs["batch"], self.state.global_step, model)

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Decode with the saved settings, and give the paper's scores, the loss and each reward's mean."""
        metrics = self._predict(eval_dataset, metric_key_prefix).metrics
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        """As `evaluate`, with the texts in `predictions`."""
        output = self._predict(test_dataset, metric_key_prefix)
        self.control = self.callback_handler.on_predict(self.args, self.state, self.control, output.metrics)
        return output

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            logs |= self._journal.take_means()
            if self.args.should_save:
                self._journal.write_texts(Path(self.args.output_dir), self.state.global_step)
        super().log(logs, start_time)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        folder = Path(output_dir or self.args.output_dir)
        if self.args.should_save:
            save_format(self._policy, folder)
            if self._learner:
                SavedMix(self.reward_weights, self._rewards.ranges).save(folder, stage=self.args.stage)
        super().save_model(str(folder), _internal_call)

    def _predict(self, dataset: Any, prefix: str) -> PredictionOutput:
        start = time.time()
        corpus = self._held_out if dataset is None else None
        if corpus is None:
            corpus = Corpus(setup.read_split(f"{prefix}_dataset", dataset), self._policy)
            corpus.fit(self.args.max_completion_length)
        texts, scores = evaluate_corpus(self._rollouts(corpus))
        metrics = {f"{prefix}_{name}": value for name, value in scores.items()}
        return PredictionOutput(texts, None, metrics | speed_metrics(prefix, start, num_samples=len(corpus)))

    def _rollouts(self, corpus: Corpus) -> Rollouts:
        return Rollouts(corpus, self._rewards, self.args, self.accelerator.autocast, self._reward_context)

    def _reward_context(self) -> dict[str, Any]:
        return {
            "trainer_state": self.state,
            "log_metric": self._journal.log_metric,
            "log_extra": self._journal.log_extra,
        }

    def _add_callbacks(self) -> None:
        if self.pop_callback(ProgressCallback) or self.pop_callback(PrinterCallback):  # a notebook keeps its own
            self.add_callback(Progress())
        self.add_callback(SaveBest())
        if self._learner and self.args.stage == "irl":
            steps = self.args.steps_per_round or self.args.epochs_per_round * self.get_train_dataloader().steps
            self.add_callback(Rounds(self._learner, steps, self.log))

    def _load_mix(self, checkpoint: str) -> None:
        if self._learner:
            mix = SavedMix.load(checkpoint)
            self._learner.mix.set_weights(mix.weights)
            self._rewards.ranges = mix.scaling
