"""`IRLTrainer`: one stage of training. It runs the step (`step.py`) and the rounds (`rounds.py`)."""

import copy
import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from transformers import EvalPrediction, TrainerCallback

from irltt.errors import InputError
from irltt.faithfulness.judging.style import HouseStyle
from irltt.hub.card import write_card
from irltt.irl.learners import learner_name, resolve_learner
from irltt.policies.modes import without_dropout
from irltt.pretrained.model_files import check_base_is_elsewhere, replacing_model
from irltt.pretrained.saved import SavedModel, SavedReward, predictions_file
from irltt.processes import on_main
from irltt.reports.page import write_report
from irltt.rewards.specs import RewardSpecs, resolve_rewards
from irltt.runtime.checkpoints import step_of
from irltt.runtime.fingerprint import FEEDBACK, of_settings, of_trainer
from irltt.runtime.metrics_buffer import forget_texts_after
from irltt.runtime.trainer import BaseTrainer
from irltt.storage.resuming import Fingerprint
from irltt.tables.columns import REQUIRED, Columns, Examples
from irltt.training import setup
from irltt.training.batches import Batches
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus
from irltt.training.evaluation import Evaluation, evaluate_corpus
from irltt.training.former_defaults import FORMER_DEFAULTS, inherited_settings
from irltt.training.preflight import stage_reward
from irltt.training.rollouts import Rollouts
from irltt.training.rounds import OpenRounds, RewardLearning
from irltt.training.saving import ModelWriter
from irltt.training.step import MaximumLikelihoodStep, PolicyGradientStep
from irltt.training.trl_settings import taking_trl_arguments

logger = logging.getLogger(__name__)


class IRLTrainer(BaseTrainer):
    """Train a table-to-text generator by maximum likelihood, by RL with fixed reward weights, or by inverse RL.

    The stage `mle` minimises the cross-entropy of the references. The stages `rl` and `irl` minimise
    `pg_coef · policy gradient + ce_coef · cross-entropy`, where a text's reward is the weighted sum of its components.
    The stage `irl` also moves those weights towards the components on which the references beat the model
    (Ghosh et al. 2021), and learns them from any choices, labels, ratings and edits in the data.

    Args:
        model: A seq2seq or causal model, its name or its folder; or "pointer-generator" for a new one.
        args: The settings; `args.stage` chooses the kind of training. The trainer works on a copy.
        reward_funcs: Built-in rewards by name, callables, and reward models. By default recall, repetition and BLEU.
        train_dataset: Anything that `load_tables` takes or returns, or prompts as TRL takes them (see docs/trl.md).
        eval_dataset: The same, for choosing the best model. Without it the last model is kept.
        processing_class: The tokenizer, if it is not the one saved with the model.
        peft_config: A PEFT config, or the settings of a `LoraConfig`, to train an adapter.
        callbacks: Further `TrainerCallback`s.
        optimizers: An optimiser and a scheduler, in place of those that `args` describes.
        reward_processing_classes: For each reward, the tokenizer of its reward model, or `None`.
        compute_metrics: A function that adds scores to each evaluation. It gets an `EvalPrediction` with the token ids
            of the decoded texts and of the first references, and with the attributes `texts` and `references`.
        house_style: That of the training descriptions, if it has been learned already.

    Example:
        >>> data = [{"name": name, "text": f"{name} is a lamp."} for name in ("Alva", "Brio", "Cora", "Dag", "Elin")]
        >>> warm_up = IRLConfig("mle", stage="mle", max_steps=2)
        >>> _ = IRLTrainer("pointer-generator", warm_up, train_dataset=data).train()
        >>> args = IRLConfig("irl", max_steps=1)
        >>> trainer = IRLTrainer("mle", args, reward_funcs=["recall", "bleu"], train_dataset=data)
        >>> _ = trainer.train()
        >>> list(trainer.reward_weights)
        ['recall', 'bleu']
    """

    @taking_trl_arguments
    def __init__(
        self,
        model: Any,
        args: IRLConfig | None = None,
        *,
        reward_funcs: RewardSpecs | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        peft_config: Any = None,
        callbacks: list[TrainerCallback] | None = None,
        optimizers: tuple[Any, Any] = (None, None),
        reward_processing_classes: Any = None,
        compute_metrics: Callable[[EvalPrediction], dict[str, float]] | None = None,
        house_style: HouseStyle | None = None,
    ) -> None:
        if not isinstance(args, IRLConfig | None):
            raise InputError(f"args must be an IRLConfig, got {type(args).__name__}")
        args = IRLConfig() if args is None else copy.copy(args)
        origin = setup.origin_of(model, args)
        saved = Columns.from_dict(origin.columns)
        train = setup.read_split("train_dataset", train_dataset, saved, purpose="train", finds_prompts=True)
        self._columns, self._is_planned = train.columns.seen_in(train), _is_changed_by_its_plan(train)
        held_out = [] if eval_dataset is None else setup.read_split("eval_dataset", eval_dataset, self._columns)
        funcs = None if reward_funcs is None else resolve_rewards(reward_funcs, tokenizers=reward_processing_classes)
        self.reward = reward = stage_reward(args, funcs, train, held_out, bool(compute_metrics))
        args.weight_learner = learner_name(reward.learner or resolve_learner(args.weight_learner))
        fingerprint = of_trainer(args, reward.names, train, held_out)

        policy = setup.make_policy(model, processing_class, peft_config, args, train, origin)
        if policy.adapter and not args.merge_adapter:
            check_base_is_elsewhere(policy.model.name_or_path, Path(str(args.output_dir)))
        self.corpus, self.held_out = Corpus(train, policy), Corpus(held_out, policy) if held_out else None
        setup.fill_in_settings(args, policy, self.corpus, self.held_out)
        super().__init__(
            policy.adapter or policy.model,
            args,
            label=args.stage,
            fingerprint=fingerprint,
            card=origin.card,
            is_untrained=model == setup.NEW_POINTER_GENERATOR,
            train_dataset=train,
            eval_dataset=held_out or None,
            processing_class=policy.tokenizer,
            callbacks=callbacks,
            optimizers=optimizers,
            compute_metrics=compute_metrics,
        )
        style = setup.house_style_of(model, args, train, origin, house_style)
        self._writer = ModelWriter(policy, self.args, origin, self._columns, fingerprint["the validation data"])
        self._validation: tuple[int, Evaluation] | None = None  # the latest on `eval_dataset`, and its model's step
        self._until_backward_ends = ExitStack()
        self._inherited: dict[str, Any] = {}  # from a checkpoint of an earlier release

        reward.rewards.to(args.device)
        reward.rewards.use_house_style(style)
        reward.rewards.use_chat_template_kwargs(policy.chat_template_kwargs or {})
        rollouts = self.rollouts_for(self.corpus)
        unseen = self.rollouts_for(self.held_out) if self.held_out else None
        self.reward_learning = learning = None if args.stage == "mle" else RewardLearning(rollouts, reward, unseen)
        self.objective = (
            PolicyGradientStep(learning, self.metrics_buffer) if learning else MaximumLikelihoodStep(rollouts)
        )
        if learning and args.stage == "irl":
            self.add_callback(OpenRounds(learning, self.log))

    @property
    def reward_weights(self) -> dict[str, float]:
        """Each reward's weight; after `train`, those that trained the model that was kept. Empty for `mle`."""
        return self.reward.weights if self.reward_learning else {}

    @property
    def evidence(self) -> dict[str, Any]:
        """What the weights were learned from, and how far they can be believed; see docs/learning.md."""
        return self.reward.evidence

    @property
    def validation_scores(self) -> dict[str, float]:
        """The present model's scores on `eval_dataset`, if it has been evaluated."""
        return self._validation[1].scores if self._validation and self._validation[0] == self._model_step else {}

    def get_train_dataloader(self) -> Batches:
        return Batches(self.corpus, self.args)

    def get_resumed_dataloader(self, dataloader: Batches, num_batches: int) -> Batches:
        # `Trainer` would take one more step after resuming from the very last.
        return dataloader.after(len(dataloader) if self.state.global_step >= self.state.max_steps else num_batches)

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Tensor:
        with self._until_backward_ends:
            return super().training_step(model, inputs, num_items_in_batch)

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: object, **__: object) -> Tensor:
        """The loss of one batch, as `step.py` defines it."""
        if self.reward_learning:
            # Activation checkpointing repeats the forward pass during the backward one, so dropout stays off till then.
            self._until_backward_ends.enter_context(without_dropout(self.model))
        wrapper = self.model if isinstance(model, nn.DataParallel) else model  # it could not split these batches
        return self.objective.loss(inputs["batch"], self.state.global_step, wrapper)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs and self.args.should_save:
            folder = Path(self.args.output_dir)
            self.metrics_buffer.write_texts(folder, self.state.global_step, self.args.num_logged_samples)
        super().log(logs, start_time)

    def score(self, dataset: Any, name: str) -> tuple[list[str], dict[str, float]]:
        """Decode with the saved settings, and give the texts with the protocol's scores, the loss and the rewards."""
        evaluation = self.evaluation_of(self.corpus_of(dataset, name))
        return evaluation.texts, evaluation.scores

    def corpus_of(self, dataset: Any, name: str) -> Corpus:
        """Read and tokenise `dataset` as the training data was. `None` stands for the validation data."""
        if dataset is None and self.held_out:
            return self.held_out
        corpus = Corpus(setup.read_split(f"{name}_dataset", dataset, self._columns), self.corpus.policy)
        corpus.fit(self.args.max_completion_length)
        return corpus

    def rollouts_for(self, corpus: Corpus) -> Rollouts:
        def context() -> dict[str, Any]:
            buffer = self.metrics_buffer
            return {"trainer_state": self.state, "log_metric": buffer.log_metric, "log_extra": buffer.log_extra}

        return Rollouts(
            corpus, self.reward.rewards, self.args, self.accelerator.autocast, context, self.averaged_weights
        )

    def evaluation_of(self, corpus: Corpus) -> Evaluation:
        evaluation = evaluate_corpus(self.rollouts_for(corpus), self.compute_metrics)
        if corpus is self.held_out:
            self._validation = (self._model_step, evaluation)
        return evaluation

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model with its tokenizer, input format, decoding settings, reward weights and card."""
        super().save_model(output_dir, _internal_call)
        self.accelerator.wait_for_everyone()  # any process may load the folder next

    def create_model_card(self, **stated: Any) -> None:
        """Write the card again, with `license`, `language`, `dataset`, `tags` or `description`."""
        self.add_to_card(stated)
        on_main(self._describe, Path(self.args.output_dir))
        on_main(write_card, Path(self.args.output_dir))

    def take_over(self, state: dict[str, Any]) -> None:
        """Go on under the settings with which the checkpoint's run began, where the defaults have changed since."""
        self._inherited = inherited_settings(state, self.args)
        is_another_learner = self._inherited.get("weight_learner", self.args.weight_learner) != self.args.weight_learner
        for name, value in self._inherited.items():
            setattr(self.args, name, value)
        self.fingerprint = self.fingerprint | of_settings(self._inherited)
        if self._inherited:  # such a run took no feedback
            self.fingerprint.pop(FEEDBACK, None)
        if self._inherited and self.reward.learner:
            logger.warning("this run began under other defaults, and goes on with %s", self._inherited)
            if is_another_learner:
                self.reward.start_learning(resolve_learner(self.args.weight_learner), self.args)

    def migrated(self, stored: Fingerprint, checkpoint: Path) -> Fingerprint:
        """A run that began before there were plans read a sheet otherwise, so its data cannot be compared."""
        stored = super().migrated(of_settings(FORMER_DEFAULTS | self._inherited) | stored, checkpoint)
        data = {key: self.fingerprint[key] for key in ("the training data", "the validation data")}
        saved = SavedModel.find(str(checkpoint))
        if not saved or "plan" in saved.columns or not self._is_planned or data.items() <= stored.items():
            return stored
        if self._is_untrained:  # its vocabulary comes from the data
            raise InputError(
                f"{checkpoint}: began before columns had learned roles; to resume it, name it as the model too"
            )
        logger.warning("%s: began before columns had learned roles, and goes on with the present ones", checkpoint)
        return stored | data

    def before_training(self, checkpoint: Path | None, state: dict[str, Any]) -> None:
        self._validation = None
        on_main(forget_texts_after, Path(self.args.output_dir), step_of(checkpoint) if checkpoint else 0)
        if checkpoint:
            self._load_reward(checkpoint)
            setup.keep_input_format(checkpoint, self.corpus)
        if self.reward_learning:
            self.reward_learning.begin(state.get("learner"), self.steps_per_epoch)

    def after_training(self) -> None:
        if self._model_step != self.state.global_step:  # `Trainer` has reloaded the best model, and not its reward
            logger.info("Step %d was the best, so its model and reward weights are kept", self._model_step)
            self._load_reward(self.state.best_model_checkpoint)
        if self.reward_learning:
            self.reward_learning.end()

    def save_for_use(self, folder: Path) -> None:
        with replacing_model(folder) as staging:
            self._describe(staging)
            self._writer.write_model(staging)
        write_card(folder)

    def save_for_resume(self, folder: Path) -> dict[str, Any]:
        self._describe(folder)
        learner = self.reward_learning and self.reward_learning.state_dict()
        return super().save_for_resume(folder) | {"learner": learner, "inherited": self._inherited}

    def write_report(self, folder: Path) -> None:
        if self.held_out:
            evaluation = self._validation[1] if self._validation and self.validation_scores else None
            on_main((evaluation or self.evaluation_of(self.held_out)).save, folder, "validation")
            self.create_model_card()
        else:
            on_main(predictions_file(folder, "validation").unlink, True)  # an earlier run's
        if self.writes_page:
            on_main(write_report, folder)

    @property
    def _model_step(self) -> int:
        """The step after which the model was as it is now. Once training has ended, that is the best step."""
        reloaded = self.args.load_best_model_at_end and self.state.best_model_checkpoint and not self.is_in_train
        return self.state.best_global_step if reloaded else self.state.global_step

    def _load_reward(self, checkpoint: str | Path) -> None:
        if self.reward_learning:
            self.reward.restore(SavedReward.load(str(checkpoint)))

    def _describe(self, folder: Path) -> None:
        facts = {"steps": self._model_step, "sizes": {"validation": len(self.held_out or ())}} | self.setback
        self._writer.write_description(folder, self.validation_scores, facts, self.card)
        if self.reward_learning:
            self.reward.to_saved().save(folder)
        self.reward.rewards.house_style.save(folder)


def _is_changed_by_its_plan(train: Examples) -> bool:
    """Tell whether the tables are from a sheet, and are more than its every cell under a name in lower case."""
    names, plan = {slot["slot"] for example in train for slot in example.table}, train.columns.plan
    return bool(plan and (train.columns.lists or set(plan.values()) - {REQUIRED} or any(n != n.lower() for n in names)))
