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
from irltt.hub.card import check_statements, write_card
from irltt.policies.modes import without_dropout
from irltt.processes import exclusive, on_main
from irltt.reports.page import REPORT_FILE, write_report
from irltt.rewards.specs import options_of
from irltt.runtime import fingerprint
from irltt.runtime.callbacks import DropEarlierRun, ExactResume, Rounds, SaveBest
from irltt.runtime.checkpoints import resolve_checkpoint
from irltt.runtime.guards import SaveOnSignal, StopIfNotFinite
from irltt.runtime.metrics_buffer import MetricsBuffer
from irltt.runtime.progress import Progress
from irltt.runtime.publishing import PushOnSave, open_repository, try_to_push
from irltt.runtime.time_limit import TimeLimit
from irltt.saved import RUN_STATE_FILE, SavedReward, predictions_file
from irltt.storage import write_json
from irltt.tables.columns import Columns
from irltt.training import setup
from irltt.training.batches import Batches
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus
from irltt.training.evaluation import Evaluation, evaluate_corpus
from irltt.training.preflight import check_stage
from irltt.training.reward_learning.rounds import RewardLearner
from irltt.training.reward_learning.shortfall import ShortfallLearner
from irltt.training.rollouts import Rollouts
from irltt.training.saving import Saver
from irltt.training.step import MaximumLikelihood, PolicyGradient


class IRLTrainer(Trainer):
    """Train a table-to-text generator by maximum likelihood, by RL with fixed reward weights, or by IRL.

    Args:
        model: A seq2seq or causal model, its name or its folder; or "pointer-generator" for a new one.
        args: The settings; `args.stage` chooses the kind of training. The trainer works on a copy.
        reward_funcs: Built-in rewards by name, and callables. By default recall, repetition and BLEU.
        train_dataset: Anything that `load_tables` takes or returns.
        eval_dataset: The same, for choosing the best model. Without it the last model is kept.
        processing_class: The tokenizer, if it is not the one saved with the model.
        peft_config: A PEFT config, or the settings of a `LoraConfig`, to train an adapter.
    """

    control: Any
    _validation: tuple[int, Evaluation] | None = None  # the latest on `eval_dataset`, and the step of its model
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
        peft_config: Any = None,
        callbacks: list[Any] | None = None,
        optimizers: tuple[Any, Any] = (None, None),
    ) -> None:
        if not isinstance(args, IRLConfig | None):
            raise InputError(f"args must be an IRLConfig, got {type(args).__name__}")
        args = IRLConfig() if args is None else copy.copy(args)
        origin = setup.origin_of(model, args)
        train = setup.read_split("train_dataset", train_dataset, Columns(**origin.columns))
        self._columns = train.columns.seen_in(train)
        held_out = [] if eval_dataset is None else setup.read_split("eval_dataset", eval_dataset, self._columns)
        self._rewards, mix = check_stage(args, reward_funcs, train, held_out)
        self._fingerprint = fingerprint.of_trainer(args, self._rewards.names, train, held_out)
        self._pushes, args.push_to_hub = args.push_to_hub, False  # irltt pushes, and not `Trainer`
        self._repository = open_repository(args) if self._pushes else None

        policy = setup.make_policy(model, processing_class, peft_config, args, train)
        policy.linearization = origin.linearization
        self._corpus, self._held_out = Corpus(train, policy), Corpus(held_out, policy) if held_out else None
        setup.settle(args, policy, self._corpus, self._held_out)
        self._saver = Saver(policy, args, origin, self._columns, self._fingerprint["the validation data"])
        super().__init__(
            policy.adapter or policy.model,
            args,
            train_dataset=train,
            eval_dataset=held_out or None,
            processing_class=policy.tokenizer,
            callbacks=callbacks,
            optimizers=optimizers,
        )

        self._rewards.to(args.device)
        self._journal = MetricsBuffer(args.num_logged_samples)
        rollouts = self._rollouts(self._corpus)
        learner = ShortfallLearner if args.weight_learner == "shortfall" else RewardLearner
        self._learner = learner(rollouts, mix) if mix else None
        self._objective = PolicyGradient(self._learner, self._journal) if self._learner else MaximumLikelihood(rollouts)
        self._step_scope, self._signals, self._finite = ExitStack(), SaveOnSignal(), StopIfNotFinite()
        self._time = TimeLimit(args.max_minutes)
        self._add_callbacks()

    @property
    def reward_weights(self) -> dict[str, float]:
        """Each reward's weight; after `train`, those that trained the model that was kept. Empty for `mle`."""
        return self._learner.mix.named_weights if self._learner else {}

    def train(self, resume_from_checkpoint: str | Path | bool | None = None, **kwargs: Any) -> Any:
        """Run the stage, and leave its model in `output_dir`.

        `resume_from_checkpoint` is `True` for the newest whole checkpoint there, a folder, or a name on the Hub.
        """
        wanted = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        with exclusive(Path(self.args.output_dir)):
            checkpoint = resolve_checkpoint(wanted, self.args)
            self._begin(checkpoint)
            with self._signals.listening():
                result = super().train(checkpoint and str(checkpoint), **kwargs)
                if self._kept_step != self.state.global_step:  # `Trainer` has reloaded only the model
                    self._load_mix(self.state.best_model_checkpoint)
                self.save_state()
                self.save_model()
            self._report()
        if self._repository and self._pushes:
            try_to_push(self._repository, Path(self.args.output_dir), "End of training")
        return result

    def get_train_dataloader(self) -> Batches:
        return Batches(self._corpus, self.args)

    def get_resumed_dataloader(self, dataloader: Batches, num_batches: int) -> Batches:
        # `Trainer` would take one more step after resuming from the very last.
        return dataloader.after(len(dataloader) if self.state.global_step >= self.state.max_steps else num_batches)

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Tensor:
        with self._step_scope:
            loss = super().training_step(model, inputs, num_items_in_batch)
        self._finite.losses.append(loss)
        return loss

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        if self._learner:
            # Until the step ends, since activation checkpointing repeats the forward pass during the backward one.
            self._step_scope.enter_context(without_dropout(self.model))
        wrapper = self.model if isinstance(model, nn.DataParallel) else model  # it could not split these batches
        return self._objective(inputs["batch"], self.state.global_step, wrapper)

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Decode with the saved settings, and give the protocol's scores, the loss and each reward's mean."""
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
        """Save the model with its tokenizer, input format, decoding settings, reward weights and card."""
        folder = Path(output_dir or self.args.output_dir)
        if _internal_call:
            self._save_for_resume(folder)
        else:
            on_main(lambda: self._save_for_use(folder))

    def create_model_card(self, **stated: Any) -> None:
        """Write the card again, with `license`, `language`, `dataset`, `tags` or `description`."""
        self._state_on_card(stated)
        on_main(lambda: self._describe(Path(self.args.output_dir), self._kept_step))
        on_main(lambda: write_card(Path(self.args.output_dir)))

    def push_to_hub(
        self,
        commit_message: str = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **stated: Any,
    ) -> Any:
        """Save the model and upload it, always blocking. `stated` is as for `create_model_card`."""
        self._state_on_card(stated)
        self.save_model()
        args = copy.copy(self.args)
        args.hub_token, args.hub_revision = token or args.hub_token, revision or args.hub_revision
        args.hub_private_repo = args.hub_private_repo if private is None else private
        repository: Any = open_repository(args)
        return on_main(lambda: repository.push(Path(args.output_dir), commit_message))

    def _add_callbacks(self) -> None:
        steps_per_epoch = self.get_train_dataloader().steps
        if self.pop_callback(ProgressCallback) or self.pop_callback(PrinterCallback):  # a notebook keeps its own
            self.add_callback(Progress(self.args.stage))
        if self._learner and self.args.stage == "irl":
            steps = self.args.steps_per_round or self.args.epochs_per_round * steps_per_epoch
            self.add_callback(Rounds(self._learner, steps, self.log))
        if self._pushes:
            self.add_callback(PushOnSave(self._repository))
        resume = ExactResume(steps_per_epoch, lambda: self.callback_handler.callbacks)
        for callback in (SaveBest(), DropEarlierRun(), self._finite, self._signals, self._time, resume):
            self.add_callback(callback)

    def _rollouts(self, corpus: Corpus) -> Rollouts:
        def context() -> dict[str, Any]:
            return {
                "trainer_state": self.state,
                "log_metric": self._journal.log_metric,
                "log_extra": self._journal.log_extra,
            }

        return Rollouts(corpus, self._rewards, self.args, self.accelerator.autocast, context)

    def _corpus_of(self, dataset: Any, name: str) -> Corpus:
        if dataset is None and self._held_out:
            return self._held_out
        corpus = Corpus(setup.read_split(f"{name}_dataset", dataset, self._columns), self._corpus.policy)
        corpus.fit(self.args.max_completion_length)
        return corpus

    def _evaluation(self, corpus: Corpus) -> Evaluation:
        evaluation = evaluate_corpus(self._rollouts(corpus))
        if corpus is self._held_out:
            self._validation = (self._kept_step, evaluation)
        return evaluation

    def _predict(self, dataset: Any, prefix: str) -> PredictionOutput:
        start, evaluation = time.time(), self._evaluation(self._corpus_of(dataset, prefix))
        metrics = {f"{prefix}_{name}": value for name, value in evaluation.scores.items()}
        return PredictionOutput(evaluation.texts, None, metrics | speed_metrics(prefix, start, len(evaluation.texts)))

    def _report(self) -> None:
        folder = Path(self.args.output_dir)
        if self._held_out:
            step, latest = self._validation or (None, None)
            evaluation = latest if latest and step == self._kept_step else self._evaluation(self._held_out)
            on_main(evaluation.save, folder, "validation")
            self.create_model_card()
        else:
            on_main(predictions_file(folder, "validation").unlink, True)  # an earlier run's
        on_main(write_report, [folder], folder / REPORT_FILE)

    @property
    def _kept_step(self) -> int:
        reloaded = self.args.load_best_model_at_end and self.state.best_model_checkpoint and not self.is_in_train
        return self.state.best_global_step if reloaded else self.state.global_step

    def _begin(self, checkpoint: Path | None) -> None:
        if checkpoint:
            state = fingerprint.resumed_state(checkpoint, self._fingerprint)
            self._load_mix(checkpoint)
            setup.keep_input_format(checkpoint, self._corpus)
        self._validation = None
        self._time.begin(state.get("seconds", 0.0) if checkpoint else 0.0)
        if self._learner:
            self._learner.begin(state["learner"] if checkpoint else None)

    def _load_mix(self, checkpoint: str | Path) -> None:
        if self._learner:
            saved = SavedReward.load(str(checkpoint))
            self._learner.mix.set_weights(saved.weights)
            self._rewards.ranges = saved.scaling

    def _describe(self, folder: Path, step: int) -> None:
        mix = (
            SavedReward(self.reward_weights, self._rewards.ranges, options_of(self._rewards.rewards))
            if self._learner
            else None
        )
        scores = self._validation[1].scores if self._validation and self._validation[0] == step else {}
        self._saver.describe(folder, mix, scores, step)

    def _save_for_use(self, folder: Path) -> None:
        self._describe(folder, self._kept_step)
        self._saver.write_model(folder)

    def _save_for_resume(self, folder: Path) -> None:
        if self.args.should_save:
            self._describe(folder, self.state.global_step)
            state = {"fingerprint": self._fingerprint, "processes": self.args.world_size, "seconds": self._time.seconds}
            write_json(folder / RUN_STATE_FILE, state | {"learner": self._learner and self._learner.state()})
        super().save_model(str(folder), _internal_call=True)

    def _state_on_card(self, stated: dict[str, Any]) -> None:
        check_statements(stated)
        self._saver.stated |= stated
