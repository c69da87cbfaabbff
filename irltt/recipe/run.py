"""Run the stages of a recipe that trains a generator."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from irltt.errors import located
from irltt.irl.learners import resolve_learner
from irltt.policies.adapters import lora_config
from irltt.processes import on_main
from irltt.recipe.comparing import Scorer
from irltt.recipe.deriving import training_data
from irltt.recipe.describing import Loader, describe_the_rest, forget_described
from irltt.recipe.preview import Preview
from irltt.recipe.record import stage_fingerprints
from irltt.recipe.schema import Recipe, Stage
from irltt.recipe.splits import Splits
from irltt.recipe.stages import how_it_ended, run_stages
from irltt.rewards.specs import Reward, resolve_rewards
from irltt.runtime.checkpoints import last_whole_checkpoint
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus
from irltt.training.preflight import stage_reward
from irltt.training.setup import check_tokens_by_name
from irltt.training.trainer import IRLTrainer

logger = logging.getLogger(__name__)

_LOADING = ("dtype", "trust_remote_code", "attn_implementation", "token")  # these hold for a saved model too

Rewards = dict[str, Reward] | None


def run_recipe(recipe: Recipe, splits: Splits, overwrite: bool = False, load: Loader | None = None) -> dict[str, Any]:
    """Run the stages that are not done yet, and return the results of all stages by name.

    `load` is for `describe_the_rest`.
    """
    rewards, trained = checked_rewards(recipe, splits), []

    def run(stage: Stage, args: IRLConfig) -> dict[str, Any]:
        trained.append(stage)
        on_main(forget_described, recipe)
        return _run_stage(recipe, stage, args, rewards.pop(stage.name), splits)

    def score(stage: Stage) -> dict[str, Any]:
        return _score_stage(recipe, stage, rewards.pop(stage.name), splits)

    def describe() -> None:
        if recipe.describe:
            describe_the_rest(recipe, splits, overwrite or bool(trained), load)

    prints = stage_fingerprints(recipe, splits, rewards)
    return run_stages(recipe, prints, run, score, overwrite, Scorer(recipe, splits), describe)


def checked_rewards(recipe: Recipe, splits: Splits) -> dict[str, Rewards]:
    """Load each stage's rewards and check its settings, so that a mistake shows before any stage has run."""
    rewards, folder = {}, recipe.path.parent
    for stage in recipe.stages:
        args = recipe.config(stage)
        with located(f"{recipe.path}: stage {stage.name!r}"):
            rewards[stage.name] = None if stage.reward_funcs is None else resolve_rewards(stage.reward_funcs, folder)
            args.weight_learner = resolve_learner(args.weight_learner, folder)
            train = training_data(recipe, replace(stage, swapped_copies=0), args, splits, pretend=True)
            stage_reward(args, rewards[stage.name], train, splits.validation)
            check_tokens_by_name(recipe.model, args)
            if stage.peft_config is not None:
                lora_config(stage.peft_config)
    return rewards


def make_trainer(
    recipe: Recipe, stage: Stage, args: Any, rewards: Rewards, splits: Splits, will_train: bool = False
) -> IRLTrainer:
    """Build a stage's trainer, on the recipe's model or on that of the stage that it starts from."""
    args.weight_learner = resolve_learner(args.weight_learner, recipe.path.parent)
    train = training_data(recipe, stage, args, splits, pretend=not will_train)
    trainer = IRLTrainer(
        recipe.model if stage.start is None else recipe.folder(stage.start),
        args,
        reward_funcs=rewards,
        train_dataset=train,
        eval_dataset=splits.validation or None,
        peft_config=stage.peft_config,
        house_style=splits.house_style,
    )
    trainer.writes_page = False
    return trainer


def _run_stage(recipe: Recipe, stage: Stage, args: IRLConfig, rewards: Rewards, splits: Splits) -> dict[str, Any]:
    logger.info(
        "Stage %s: %d tables to train on, %d to validate", stage.name, len(splits.train), len(splits.validation)
    )
    trainer = make_trainer(recipe, stage, args, rewards, splits, will_train=True)
    tests = trainer.corpus_of(splits.test, "test") if splits.test else None  # a table that is too long shows now
    if recipe.describe and stage is recipe.stages[0] and not args.facts_per_part and args.world_size == 1:
        trainer.add_callback(Preview(trainer.corpus.policy, splits.train))
    trainer.train(last_whole_checkpoint(recipe.folder(stage.name)))
    result: dict[str, Any] = {"stage": trainer.args.stage, "from": stage.start, "protocol": trainer.args.protocol}
    if trainer.validation_scores:
        result["validation"] = trainer.validation_scores
    if tests:
        result["test"] = _written_and_scored(trainer, tests, "test")
    result |= {"sizes": _sizes(splits), "reward_weights": trainer.reward_weights, "guided": trainer.args.guided}
    result |= {"evidence": trainer.evidence} if trainer.evidence else {}
    if updates := [entry for entry in trainer.state.log_history if "irl/round" in entry]:
        result["last_reward_weights"] = {name: updates[-1][f"rewards/{name}/weight"] for name in trainer.reward_weights}
    return result | how_it_ended(recipe, stage, trainer)


def _score_stage(recipe: Recipe, stage: Stage, rewards: Rewards, splits: Splits) -> dict[str, Any]:
    """Load a finished stage's own model into a trainer like the one that trained it, and only score it."""
    args = recipe.config(stage)
    loading = {key: value for key, value in (args.model_init_kwargs or {}).items() if key in _LOADING}
    args.model_init_kwargs, args.push_to_hub, args.report_to = loading, False, []
    trainer = make_trainer(recipe, replace(stage, start=stage.name, peft_config=None), args, rewards, splits)
    corpora = {"validation": trainer.held_out, "test": splits.test and trainer.corpus_of(splits.test, "test")}
    scores = {split: _written_and_scored(trainer, corpus, split) for split, corpus in corpora.items() if corpus}
    return scores | {"sizes": _sizes(splits)}


def _sizes(splits: Splits) -> dict[str, int]:
    return {"validation": len(splits.validation), "test": len(splits.test)}


def _written_and_scored(trainer: IRLTrainer, corpus: Corpus, split: str) -> dict[str, float]:
    evaluation = trainer.evaluation_of(corpus)
    on_main(evaluation.save, Path(trainer.args.output_dir), split)
    return evaluation.scores
