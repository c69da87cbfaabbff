"""Feed a `LearnedReward` from the batches that one of TRL's trainers asks it to score."""

import json
import logging
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from accelerate.utils import gather_object
from more_itertools import map_reduce
from torch import Tensor
from transformers import Trainer, TrainerCallback, TrainerState, TrainingArguments

from irltt.errors import InputError
from irltt.faithfulness.judging.style import HouseStyle
from irltt.irl.collapse import CollapseWatch
from irltt.irl.evidence import as_logs, check_targets, ranking_test
from irltt.irl.learner import RewardScores, as_json, matrix, with_tensors
from irltt.irl.trl_batch import examples_of, expert_beside, samples_of
from irltt.rewards.reward_set import NO_TRAINER, Completion
from irltt.tables.example import Example

if TYPE_CHECKING:
    from irltt.irl.reward import LearnedReward

logger = logging.getLogger(__name__)

_STATE_KEY = "LearnedReward"  # among the callbacks' states in a checkpoint's trainer_state.json
_TEXTS_FOR_A_SCALE, _TABLES_FOR_A_STYLE = 64, 500


class _Group(NamedTuple):
    """The scores of one prompt's texts. The first are its demonstration's, and NaN if it has none."""

    prompt: int
    scores: list[list[float]]
    lengths: list[int]  # of the samples


class InsideTrl:
    """Scores TRL's batches. Every process must call it with each batch, since a prompt's samples may be spread out.

    A batch has too few demonstrations for an update. So the learner gets the latest `num_weight_samples` of them, and
    is told which share of those is new.
    """

    def __init__(self, reward: "LearnedReward") -> None:
        self.reward, self.rewards, self._collapse = reward, reward.rewards, CollapseWatch()
        self._trainer: Any = None
        self._trainer_state: TrainerState | None = None
        self._calls = 0
        self._window: list[_Group] = []
        self._means: list[list[float]] = []  # of the samples for each of the latest prompts
        # Each reward's first mean. Totals are measured from it, since TRL rounds them to float32.
        self._origin = torch.full((len(reward.names),), torch.nan, dtype=torch.float64)
        self._to_scale = self.rewards.uncalibrated if reward.is_new else []
        self._scaled_on = 0  # texts
        self._learns_style = reward.is_new and self.rewards.uses_house_style and not self.rewards.house_style
        self._described: dict[str, Example] = {}

    def score(
        self, prompts: list[Any], completions: list[Any], ids: list[list[int]], keywords: Mapping[str, Any]
    ) -> list[float | None]:
        reward, column = self.reward, self.reward.demonstration_column
        columns = {name: values for name, values in keywords.items() if isinstance(values, list)}
        context = NO_TRAINER | {name: keywords[name] for name in keywords.keys() - columns.keys()}
        self._join(getattr(context["log_metric"], "__self__", None), context["trainer_state"])
        if column and not self._is_training:  # an evaluation needs no demonstrations
            columns.setdefault(column, [None] * len(prompts))
        samples = samples_of(list(zip(prompts, completions, ids, strict=True)), columns, self.rewards, column)
        keys = [repr((item.prompt, item.references)) for item in samples]
        scores, groups = self._scored(samples, keys, context)
        logs = {f"rewards/{name}/mean": mean.item() for name, mean in zip(reward.names, scores.nanmean(0), strict=True)}
        if reward.learner:
            logs |= self._learn(list(groups.values())) if self._is_training else self._test(list(groups.values()))
        for name, value in ((name, value) for name, value in logs.items() if value == value):  # without NaN
            context["log_metric"](name, value)
        if hasattr(self._trainer_state, "stateful_callbacks") and (reward.learner or self._to_scale):
            context["trainer_state"].stateful_callbacks[_STATE_KEY] = self.state_dict()
        if self._is_training:
            self._collapse.add(samples, scores, reward.values)
        return [
            None if own.isnan().all() else self._total(own, groups[key]) for own, key in zip(scores, keys, strict=True)
        ]

    def _total(self, scores: Tensor, group: _Group) -> float:
        """A text's missing score is filled in from the other samples of its prompt, in whichever process they are."""
        texts = torch.cat([scores[None], matrix(group.scores[1:])]) - self._origin.nan_to_num(0.0)
        return self.reward.totals(texts)[0].item()

    def _scored(
        self, samples: list[Completion], keys: list[str], context: dict[str, Any]
    ) -> tuple[Tensor, dict[str, _Group]]:
        """Give this process's scores, and those of all processes by prompt, with the demonstrations' beside them."""
        shown = {key: item for key, item in zip(keys, samples, strict=True) if item.references and self.reward.learner}
        self._learn_style(item.example for item in samples)
        experts, quiet = self._experts(list(shown.values())), NO_TRAINER | {"trainer_state": context["trainer_state"]}
        raw = torch.cat([self.rewards.raw(samples, **context), self.rewards.raw(experts, **context | quiet)])
        self._learn_scales(raw[[bool(item.text) for item in samples + experts]])
        scores, of_experts = self.rewards.scaled(raw).split([len(samples), len(experts)])
        by_key, none = dict(zip(shown, of_experts.tolist(), strict=True)), [torch.nan] * len(self.reward.names)
        own = zip(keys, samples, scores.tolist(), strict=True)
        rows = gather_object([(key, by_key.get(key, none), each, len(item.ids)) for key, item, each in own])
        return scores, {
            key: _Group(zlib.crc32(key.encode()), [same[0][1], *(row[2] for row in same)], [row[3] for row in same])
            for key, same in map_reduce(rows, lambda row: row[0]).items()
        }

    def _experts(self, samples: list[Completion]) -> list[Completion]:
        processor = getattr(self._trainer, "processing_class", None)
        experts = [expert_beside(item, self._calls, getattr(processor, "tokenizer", processor)) for item in samples]
        limit = self._trainer and self._trainer.args.max_completion_length
        if limit and self.reward.learner and any(len(item.ids) > limit for item in experts):
            self.reward.learner.remark(f"some demonstrations are longer than max_completion_length ({limit}); raise it")
        return experts

    def _learn_scales(self, raw: Tensor) -> None:
        """Find eq. 9's extremes in the first texts, as `IRLTrainer` does before its first step."""
        if self._to_scale and self._scaled_on < _TEXTS_FOR_A_SCALE and (rows := gather_object(raw.tolist())):
            self.rewards.calibrate(matrix(rows), self._to_scale)
            self._scaled_on += len(rows)

    def _learn_style(self, examples: Iterable[Example]) -> None:
        """Without a data set that can be read whole, the style grows with the demonstrations that have come."""
        if self._learns_style and len(self._described) < _TABLES_FOR_A_STYLE:
            new = {repr(each.table): each for each in gather_object([each for each in examples if each.references])}
            if new.keys() - self._described.keys():
                self._described |= new
                self.rewards.use_house_style(HouseStyle.learn(self._described.values()))
            elif not self._described and not self.reward.learner and "voice" in self.reward.names:
                raise InputError("the reward 'voice' needs house_style, or a column 'references' to learn it from")

    def _learn(self, groups: list[_Group]) -> dict[str, float]:
        reward, size = self.reward, self.reward.settings.num_weight_samples
        self._calls += 1
        new = self._as_scores(groups, len(groups))
        means = new.samples.nanmean(1)
        self._origin = self._origin.where(~self._origin.isnan(), means.nanmean(0))
        self._means = [*self._means, *means.tolist()][-max(size, len(groups)) :]
        shown = _demonstrated(groups)
        self._window = [*self._window, *shown][-max(size, len(shown)) :] if shown else self._window
        logs = reward.learn(new, self._as_scores(self._window, len(shown)) if shown else None)
        # Machines of different kinds might round differently, so all take the main process's weights.
        reward.values = matrix(gather_object([reward.values.tolist()])[0])
        return logs

    def _test(self, groups: list[_Group]) -> dict[str, float]:
        """Say how often the weights rank the expert first in a batch of evaluation, from which nothing is learned."""
        shown = _demonstrated(groups)
        return as_logs({"held_out": ranking_test(self._as_scores(shown, 0).texts, self.reward.values)}) if shown else {}

    def _as_scores(self, groups: Sequence[_Group], new: int) -> RewardScores:
        reward = self.reward
        size = min(len(group.lengths) for group in groups)  # a prompt that came twice in a batch has more samples
        texts, lengths = matrix([group.scores[: 1 + size] for group in groups]), [g.lengths[:size] for g in groups]
        is_held = torch.tensor([name in self.rewards.needing_references for name in reward.names])
        return RewardScores(
            names=reward.names,
            experts=texts[:, 0],
            samples=texts[:, 1:],
            log_probs=torch.full((len(groups), size), torch.nan, dtype=torch.float64),
            lengths=matrix(lengths),
            decoded=texts[:, 1:].nanmean(1) if reward.learner and reward.learner.needs_decoded_texts else None,
            self_scored=is_held.expand(len(groups), -1),
            targets=reward.targets,
            subsampled=torch.zeros_like(is_held),
            is_first=reward.are_placeholders,
            tables=[group.prompt for group in groups],
            share=min(1, new / reward.settings.num_weight_samples),
        )

    def end(self) -> None:
        """Say what the training could not learn, and whether it met the targets."""
        reward = self.reward
        if reward.learner and not self._window:
            logger.warning("no prompt in training had a demonstration, so no reward weight was learned")
        elif reward.learner:
            reward.learner.end(len({group.prompt for group in self._window}))
            if targets := reward.settings.reward_targets:
                means = dict(zip(reward.names, matrix(self._means).nanmean(0).tolist(), strict=True))
                where = f"the samples for the last {len(self._means)} prompts"
                reward.evidence = reward.evidence | {"targets": check_targets(targets, means, where)}

    def state_dict(self) -> dict[str, Any]:
        reward = self.reward
        numbers = {"learner": reward.learner and as_json(reward.learner), "groups": self._window, "means": self._means}
        numbers |= {"weights": reward.values.tolist(), "is_first": reward.are_placeholders, "evidence": reward.evidence}
        numbers |= {"origin": self._origin.tolist(), "scaling": self.rewards.ranges, "scaled_on": self._scaled_on}
        # As one string, or trainer_state.json would give each of some thousand numbers a line.
        return {"version": 2, "names": reward.names, "calls": self._calls, "numbers": json.dumps(numbers)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        reward = self.reward
        if state["names"] != reward.names:
            raise InputError(f"the checkpoint has weights for {state['names']}, and the rewards are now {reward.names}")
        numbers = _as_version_2(state, reward.rewards.ranges)
        if reward.learner:
            reward.learner.load_state_dict(with_tensors(numbers["learner"]))
        reward.values, reward.are_placeholders = matrix(numbers["weights"]), numbers["is_first"]
        reward.evidence, self._origin = numbers["evidence"], matrix(numbers["origin"])
        self.rewards.ranges = {name: (low, high) for name, (low, high) in numbers["scaling"].items()}
        self._window = [_Group(*group) for group in numbers["groups"]]
        self._calls, self._means, self._scaled_on = state["calls"], numbers["means"], numbers["scaled_on"]

    @property
    def _is_training(self) -> bool:
        return self._trainer is None or self._trainer.model.training

    def _join(self, trainer: Any, state: TrainerState | None) -> None:
        """Find the trainer that calls, whose method `log_metric` is, and take up what its checkpoint holds."""
        if isinstance(trainer, Trainer) and trainer is not self._trainer:
            if sum(isinstance(each, type(self.reward)) and bool(each.learner) for each in trainer.reward_funcs) > 1:
                raise InputError("only one LearnedReward can learn in a trainer; give it all the rewards")
            self._trainer = trainer
            trainer.add_callback(_SaveWeights(self))
            self.rewards.to(trainer.args.device)
            self.rewards.use_chat_template_kwargs(getattr(trainer.args, "chat_template_kwargs", None) or {})
            if self._learns_style and hasattr(trainer.train_dataset, "__len__"):
                self._learn_style(examples_of(trainer.train_dataset, self.rewards, self.reward.demonstration_column))
                self._learns_style = False
        if state is not self._trainer_state:
            self._trainer_state = state
            saved = getattr(state, "stateful_callbacks", {}).get(_STATE_KEY)
            if saved and (self.reward.learner or saved["names"] == self.reward.names):
                self.load_state_dict(saved)


def _demonstrated(groups: list[_Group]) -> list[_Group]:
    return [group for group in groups if any(score == score for score in group.scores[0])]


def _as_version_2(state: Mapping[str, Any], scaling: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 is always the conditional learner's. It scaled no reward, and its weights fit only that."""
    numbers = json.loads(state["numbers"])
    if state["version"] > 2:
        raise InputError("the checkpoint's LearnedReward is newer than this irltt; upgrade irltt")
    if state["version"] == 1:
        numbers["groups"] = [[prompt, scores, [0] * (len(scores) - 1)] for prompt, scores in numbers["groups"]]
        numbers |= {"learner": numbers["ascent"], "is_first": False, "evidence": {}}
        numbers |= {"scaling": scaling, "scaled_on": _TEXTS_FOR_A_SCALE}
    return numbers


class _SaveWeights(TrainerCallback):
    """Puts the reward's files into each checkpoint, and into `output_dir` at the end."""

    def __init__(self, inside: InsideTrl) -> None:
        self.inside = inside

    def on_save(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        if args.should_save:
            self.inside.reward.save_pretrained(Path(args.output_dir, f"checkpoint-{state.global_step}"))

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        self.inside.end()
        if args.should_save:
            self.inside.reward.save_pretrained(args.output_dir)
