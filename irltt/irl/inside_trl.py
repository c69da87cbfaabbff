"""Feed a `LearnedReward` from the batches that one of TRL's trainers asks it to score."""

import json
import logging
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from accelerate.utils import gather_object
from more_itertools import chunked, map_reduce
from torch import Tensor
from transformers import Trainer, TrainerState

from irltt.errors import InputError
from irltt.faithfulness.judging.style import HouseStyle
from irltt.irl.collapse import CollapseWatch
from irltt.irl.evidence import as_logs, check_targets
from irltt.irl.feedback import Judged
from irltt.irl.learner import RewardScores, as_json, matrix, with_tensors
from irltt.irl.learning import Learning
from irltt.irl.maths.loss import filled
from irltt.irl.trl_batch import examples_of, group_key, samples_of
from irltt.irl.trl_demonstrations import as_sampled, demonstration_in, withheld_state
from irltt.irl.trl_feedback import TrlFeedback
from irltt.irl.trl_trainer import check_trainer, save_with
from irltt.pretrained.saved import SavedReward
from irltt.rewards.reward_set import NO_TRAINER, Batch, Completion
from irltt.tables.example import Example

if TYPE_CHECKING:
    from irltt.irl.reward import LearnedReward

logger = logging.getLogger(__name__)

_STATE_KEY = "LearnedReward"  # among the callbacks' states in a checkpoint's trainer_state.json
_TEXTS_FOR_A_SCALE, _TABLES_FOR_A_STYLE = 64, 500
_NOTHING_TO_LEARN_FROM = (
    "this LearnedReward has no weights; give it demonstration_column or reward_weights, call its fit, or give the data "
    "set the columns chosen and rejected, or completion with a label or a rating"
)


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
        self._feedback = TrlFeedback()
        self._calls = self._demonstrations = 0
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
        columns = self._feedback.without_disliked(columns)
        if column and not self._is_training:  # an evaluation needs no demonstrations
            columns.setdefault(column, [None] * len(prompts))
        samples = samples_of(list(zip(prompts, completions, ids, strict=True)), columns, self.rewards, column)
        keys = [group_key(item) for item in samples]
        scores, groups = self._scored(samples, keys, context)
        logs = {f"rewards/{name}/mean": mean.item() for name, mean in zip(reward.names, scores.nanmean(0), strict=True)}
        if reward.learning and self._is_training:
            logs |= self._learn(reward.learning, list(groups.values())) | self._repeats(reward.learning, samples)
        elif reward.learning:
            logs |= self._test(reward.learning, list(groups.values()))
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
        texts = torch.cat([scores[None], matrix(group.scores[1:])])
        return filled(self.reward.parts(texts) - self.reward.parts(self._origin).nan_to_num(0.0))[0].sum().item()

    def _scored(
        self, samples: list[Completion], keys: list[str], context: dict[str, Any]
    ) -> tuple[Tensor, dict[str, _Group]]:
        """Give this process's scores, and those of all processes by prompt, with the demonstrations' beside them."""
        shown = {key: item for key, item in zip(keys, samples, strict=True) if item.references and self.reward.learner}
        self._learn_style(item.example for item in samples)
        experts = self._experts(list(shown.values()))
        raw = torch.cat(self.rewards.raw_together(Batch(samples, context), Batch(experts, self._for_experts(context))))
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
        """Return a demonstration for the prompt of each of these samples."""
        cells = [item.example.extra[self.reward.demonstration_column or "references"] for item in samples]
        experts = [
            as_sampled(demonstration_in(cell, self._calls), item, self._trainer, self._remark)
            for cell, item in zip(cells, samples, strict=True)
        ]
        limit = self._trainer and self._trainer.args.max_completion_length
        if limit and any(len(item.ids) > limit for item in experts):
            self._remark(f"some demonstrations are longer than max_completion_length ({limit}); raise it")
        return experts

    def _for_experts(self, context: dict[str, Any]) -> dict[str, Any]:
        """Demonstrations stay out of the trainer's logs, and get nothing that belongs to a sample."""
        quiet = NO_TRAINER | {"trainer_state": context["trainer_state"]}
        return context | quiet | withheld_state(self.rewards.columns, self._trainer, self._remark)

    def _remark(self, message: str) -> None:
        if self.reward.learner:
            self.reward.learner.remark(message)

    def _learn_scales(self, raw: Tensor) -> None:
        """Find eq. 9's extremes in the first texts, as `IRLTrainer` does before its first step."""
        if self._to_scale and self._scaled_on < _TEXTS_FOR_A_SCALE and (rows := gather_object(raw.tolist())):
            self.rewards.calibrate(matrix(rows), self._to_scale)
            self._scaled_on += len(rows)

    def _learn_style(self, examples: Iterable[Example]) -> None:
        """Without a data set that can be read whole, the style grows with the demonstrations that have come."""
        if self._learns_style and len(self._described) < _TABLES_FOR_A_STYLE:
            described = [replace(each, extra={}) for each in examples if each.references]  # the rest may not pickle
            new = {repr(each.table): each for each in gather_object(described)}
            if new.keys() - self._described.keys():
                self._described |= new
                self.rewards.use_house_style(HouseStyle.learn(self._described.values()))
            elif not self._described and not self.reward.learner and "voice" in self.reward.names:
                raise InputError("the reward 'voice' needs house_style, or a column 'references' to learn it from")

    def _learn(self, learning: Learning, groups: list[_Group]) -> dict[str, float]:
        reward, size = self.reward, learning.settings.num_weight_samples
        self._calls += 1
        new = _as_scores(learning, groups, len(groups))
        means = new.samples.nanmean(1)
        self._origin = self._origin.where(~self._origin.isnan(), means.nanmean(0))
        self._means = [*self._means, *means.tolist()][-max(size, len(groups)) :]
        shown, known = _demonstrated(groups), {group.prompt for group in self._window}
        if (getattr(self._trainer_state, "epoch", 0) or 0) < 1:
            self._demonstrations += sum(group.prompt not in known for group in shown)
        self._window = [*self._window, *shown][-max(size, len(shown)) :] if shown else self._window
        demonstrated = _as_scores(learning, self._window, len(shown)) if shown else None
        logs = learning.learn(new, demonstrated, self._demonstrations)
        # Machines of different kinds might round differently, so all take the main process's weights.
        reward.values = matrix(gather_object([reward.values.tolist()])[0])
        return logs

    def _repeats(self, learning: Learning, samples: list[Completion]) -> dict[str, float]:
        repeats = gather_object([item.repeats_a_reference for item in samples if item.references])
        return learning.note_repeats(fmean(repeats)) if repeats else {}

    def _test(self, learning: Learning, groups: list[_Group]) -> dict[str, float]:
        """Say how often the weights rank the expert first in a batch of evaluation, from which nothing is learned."""
        shown = _demonstrated(groups)
        return as_logs({"held_out": self.reward.ranking_test(_as_scores(learning, shown, 0).texts)}) if shown else {}

    def end(self) -> None:
        """Say what the training could not learn, and whether it met the targets."""
        if not (learning := (reward := self.reward).learning):
            return
        if self._window:
            learning.learner.end(len({group.prompt for group in self._window}))
        elif "feedback" not in reward.evidence:
            logger.warning("no prompt in training had a demonstration, so no reward weight was learned")
        if (targets := learning.settings.reward_targets) and self._means:
            means = dict(zip(reward.names, matrix(self._means).nanmean(0).tolist(), strict=True))
            where = f"the samples for the last {len(self._means)} prompts"
            reward.evidence = reward.evidence | {"targets": check_targets(targets, means, where)}

    def state_dict(self) -> dict[str, Any]:
        reward = self.reward
        numbers = {"learner": reward.learner and as_json(reward.learner), "groups": self._window, "means": self._means}
        numbers |= {"reward": reward.to_saved().to_dict(), "is_first": reward.are_placeholders}
        numbers |= {"origin": self._origin.tolist(), "scaled_on": self._scaled_on, "shown": self._demonstrations}
        # As one string, or trainer_state.json would give each of some thousand numbers a line.
        return {"version": 2, "names": reward.names, "calls": self._calls, "numbers": json.dumps(numbers)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        reward = self.reward
        if state["names"] != reward.names:
            raise InputError(f"the checkpoint has weights for {state['names']}, and the rewards are now {reward.names}")
        numbers = _as_version_2(state, reward.rewards.ranges)
        if reward.learner:
            reward.learner.load_state_dict(with_tensors(numbers["learner"]))
        reward.restore(SavedReward.of(numbers["reward"]))
        reward.are_placeholders, self._origin = numbers["is_first"], matrix(numbers["origin"])
        self._window, self._demonstrations = [_Group(*group) for group in numbers["groups"]], numbers["shown"]
        self._calls, self._means, self._scaled_on = state["calls"], numbers["means"], numbers["scaled_on"]

    @property
    def _is_training(self) -> bool:
        return self._trainer is None or self._trainer.model.training

    def _join(self, trainer: Any, state: TrainerState | None) -> None:
        """Find the trainer that calls, whose method `log_metric` is, and take up what its checkpoint holds."""
        if isinstance(trainer, Trainer) and trainer is not self._trainer:
            check_trainer(trainer, self.reward)
            self._trainer = trainer
            save_with(trainer, self.reward)
            self.rewards.to(trainer.args.device)
            self.rewards.use_chat_template_kwargs(getattr(trainer.args, "chat_template_kwargs", None) or {})
            self._read_data(trainer.train_dataset or (), _STATE_KEY in getattr(state, "stateful_callbacks", {}))
        elif self._trainer is None and self.reward.learner:
            self._check_without_trainer(state)
        if state is not self._trainer_state:
            self._trainer_state = state
            saved = getattr(state, "stateful_callbacks", {}).get(_STATE_KEY)
            if saved and (self.reward.learner or saved["names"] == self.reward.names):
                self.load_state_dict(saved)
        if self.reward.are_placeholders and not self.reward.learner:
            raise InputError(_NOTHING_TO_LEARN_FROM)

    def _read_data(self, dataset: Any, is_resumed: bool) -> None:
        """Learn what needs no sample: the house style, and what people's judgements say of the weights."""
        reward, column = self.reward, self.reward.demonstration_column
        if reward.learner or reward.are_placeholders:
            self._feedback = TrlFeedback(dataset, column)
        texts = self._feedback.texts()
        if self._learns_style and hasattr(dataset, "__len__"):
            shown = [each for each in examples_of(dataset, self.rewards, column) if self._feedback.likes(each.extra)]
            self._learn_style(shown + [each.example for each in texts if not column])
            self._learns_style = False
        if texts:
            learning = reward.learning or reward.start_learning()
            if not (is_resumed or learning.learn_from_feedback(texts, self._score_judged)) and not column:
                raise InputError("no text in the data set is judged better than another, so no weight can be learned")

    def _score_judged(self, texts: Sequence[Judged]) -> Tensor:
        """Every process scores them all, each in the form of a sample."""
        parts = []
        for part in chunked(texts, _TEXTS_FOR_A_SCALE):
            rows = [each.example.extra for each in part]
            columns = {name: [row[name] for row in rows] for name in rows[0] if name not in ("prompt", "completion")}
            blanks = samples_of([(row["prompt"], "", []) for row in rows], columns, self.rewards, None)
            messages = [demonstration_in(self._feedback.message(each), 0) for each in part]
            written = [as_sampled(*pair, self._trainer, self._remark) for pair in zip(messages, blanks, strict=True)]
            context = self._for_experts({"trainer_state": self._trainer.state})
            parts.append(self.rewards.raw(written, **context))
        self._learn_scales(raw := torch.cat(parts))
        return self.rewards.scaled(raw)

    def _check_without_trainer(self, state: TrainerState | None) -> None:
        if self.rewards.process != os.getpid():
            raise InputError(
                "this LearnedReward is a copy in another process, as in AsyncGRPOTrainer, so what it learns would be "
                "lost; learn in GRPOTrainer or RLOOTrainer, and pass LearnedReward.from_pretrained(that run) here"
            )
        if state is not None:
            self._remark(
                "this trainer passes no log_metric, so the weights are not saved with the model and demonstrations "
                "reach the rewards as they were given; use GRPOTrainer or RLOOTrainer, or call reward.save_pretrained"
            )


def _as_scores(learning: Learning, groups: Sequence[_Group], new: int) -> RewardScores:
    size = min(len(group.lengths) for group in groups)  # a prompt that came twice in a batch has more samples
    texts, lengths = matrix([each.scores[: 1 + size] for each in groups]), [each.lengths[:size] for each in groups]
    share = min(1, new / learning.settings.num_weight_samples)
    return learning.as_scores(texts, matrix(lengths), [each.prompt for each in groups], share)


def _demonstrated(groups: list[_Group]) -> list[_Group]:
    return [group for group in groups if any(score == score for score in group.scores[0])]


def _as_version_2(state: Mapping[str, Any], scaling: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 is always the conditional learner's. It scaled no reward, and its weights fit only that."""
    numbers = json.loads(state["numbers"])
    if state["version"] > 2:
        raise InputError("the checkpoint's LearnedReward is newer than this irltt; upgrade irltt")
    if state["version"] == 1:
        numbers["groups"] = [[prompt, scores, [0] * (len(scores) - 1)] for prompt, scores in numbers["groups"]]
        numbers |= {"learner": numbers["ascent"], "is_first": False, "scaled_on": _TEXTS_FOR_A_SCALE}
        numbers["reward"] = {"weights": dict(zip(state["names"], numbers["weights"], strict=True)), "scaling": scaling}
        numbers["shown"] = len({prompt for prompt, *_ in numbers["groups"]})
    return numbers
