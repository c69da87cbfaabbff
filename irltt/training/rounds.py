"""A round of reward learning. Start reading at `RewardLearning.run_round`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from more_itertools import chunked, map_reduce, split_into
from torch import Tensor
from transformers import TrainerCallback, TrainerState

from irltt.irl.evidence import as_logs
from irltt.irl.feedback import Judged, judged_texts
from irltt.irl.learner import RewardScores, WeightLearner, as_json, matrix, with_tensors
from irltt.irl.learning import Learning
from irltt.irl.reward import LearnedReward
from irltt.runtime.randomness import stream
from irltt.tables.feedback import has_demonstration
from irltt.training.baselines import BaselineScores
from irltt.training.config import Schedule
from irltt.training.held_out import RankingTest, targets_reached
from irltt.training.rollouts import Rollouts
from irltt.training.subsampling import RewardSubsampler, shares_of

_ON_THE_CARD = ("weight_updates_per_round", "pg_coef", "ce_coef")
_FEWEST_UNDESCRIBED = 16  # tables; the mean of fewer says more about them than about the model


class RewardLearning:
    """Gathers the scores from which a stage's `LearnedReward` learns. That of the stage `rl` has no learner."""

    def __init__(self, rollouts: Rollouts, reward: LearnedReward, held_out: Rollouts | None = None) -> None:
        self.rollouts, self.args, self.reward, self.held_out = rollouts, rollouts.args, reward, held_out
        self.shares = shares_of(self.args, reward.names)
        self.subsampler = RewardSubsampler(self.shares, rollouts.corpus, self.args.seed)
        self.baselines = BaselineScores(rollouts, self.subsampler)
        self.test: RankingTest | None = None
        self.rounds_done, self.has_feedback = 0, False
        self.schedule = Schedule(1, 0, 0)  # see `begin`

    @property
    def learning(self) -> Learning:
        assert self.reward.learning is not None
        return self.reward.learning

    @property
    def learner(self) -> WeightLearner:
        return self.learning.learner

    @property
    def demonstrated(self) -> list[int]:
        """The tables with an expert's text. One that was only judged has taught the weights already."""
        corpus = self.rollouts.corpus
        return [n for n in corpus.referenced if not self.has_feedback or has_demonstration(corpus.examples[n])]

    def run_round(self, number: int) -> Iterator[dict[str, float]]:
        """Make the weight updates that open round `number` (from 0), and yield a log for each."""
        reward, before, updates = self.reward, self.reward.values, self.args.weight_updates_per_round
        has_experts, self.rounds_done = bool(self.demonstrated), number + 1
        if number and not (has_experts or self.args.reward_targets):  # the first round has measured the spreads
            return
        for update_number in range(number * updates, (number + 1) * updates):
            scores, logs = self.score_experts_and_policy(update_number)  # c and c' of eq. 3
            logs |= self.learning.learn(scores, scores if has_experts else None, self.baselines.tables_scored)
            reward.evidence = reward.evidence | ({"held_out": self.test.of(reward)} if self.test else {})
            yield {"irl/round": number + 1, "irl/num_samples": len(scores.experts), **logs, **as_logs(reward.evidence)}
        self.learner.end_round(before, reward.values)  # eq. 10

    def score_experts_and_policy(self, update_number: int) -> tuple[RewardScores, dict[str, float]]:
        """Draw some tables, and score one reference and some fresh samples for each. Give what to log too."""
        corpus, rewards, demonstrated = self.rollouts.corpus, self.rollouts.rewards, self.demonstrated
        rng = stream(self.args.seed, "experts", update_number)
        order = rng.permutation(demonstrated or len(corpus)).tolist()
        is_first = update_number < self.args.weight_updates_per_round
        size = self.schedule.first_tables if is_first else self.schedule.later_tables
        indices = self.subsampler.first_of(order, size)
        chosen = {index: int(rng.integers(len(corpus.targets[index]))) for index in indices if demonstrated}
        experts = self.baselines.experts(chosen) if chosen else matrix([[math.nan] * len(rewards.names)] * len(indices))
        rows = self.rollouts.each_table(
            lambda part: self.score_policy(part, chosen, update_number), indices, "Updating the weights"
        )
        log_probs, lengths, repeats, raw = (matrix(part) for part in zip(*rows, strict=True))
        if not log_probs.isfinite().all():
            raise FloatingPointError("the model's probabilities are not finite, so the weights cannot be updated")
        policy = rewards.scaled(raw)
        scores = RewardScores(
            names=rewards.names,
            experts=experts,
            samples=policy[:, -self.learner.samples_per_table :],
            log_probs=log_probs,
            lengths=lengths,
            decoded=policy[:, 0] if self.learner.needs_decoded_texts else None,
            self_scored=corpus.self_scored(indices, rewards),
            targets=self.learning.targets,
            subsampled=self.shares < 1,
            is_first=self.reward.are_placeholders,
            tables=indices,
            undescribed=self.score_undescribed(update_number, len(indices)) if chosen else None,
        )
        return scores, self.learning.note_repeats(repeats.mean().item()) if chosen else {}

    def score_undescribed(self, update_number: int, experts: int) -> Tensor | None:
        """Score what the model writes for tables without a demonstration, which it cannot have learned by heart."""
        bare = self.rollouts.corpus.undescribed
        if not self.learner.needs_undescribed_tables or len(bare) < _FEWEST_UNDESCRIBED:
            return None
        order = stream(self.args.seed, "undescribed", update_number).permutation(bare).tolist()
        indices, label = order[: max(2 * experts, _FEWEST_UNDESCRIBED)], "Scoring undescribed tables"
        settings = {"do_sample": False, "max_new_tokens": self.args.max_completion_length}
        return self.rollouts.decoded_scores(indices, self.subsampler.in_panel, label, **settings)

    def score_policy(
        self, indices: list[int], experts: Mapping[int, int], update_number: int
    ) -> list[tuple[list[float], list[int], float, list[Any]]]:
        """For each table: its samples' log-probabilities and lengths, the share that repeats a reference, and scores.

        The scores are those of the decoded text, if the learner wants it, and then the samples. `experts` says which
        of each table's references is its expert.
        """
        rollouts, count = self.rollouts, self.learner.samples_per_table
        samples = rollouts.sample(indices, count, "weights", update_number)
        groups = list(chunked(samples, count))
        texts = [rollouts.corpus.completions(indices, group) for group in groups]
        repeats = [fmean(item.repeats_a_reference for item in own) for own in texts]
        if self.learner.needs_equal_references and experts:  # one reference more would favour the samples
            others = [rollouts.corpus.expert(index, experts[index]).references for index in indices]
            texts = [
                [replace(item, references=own) for item in group] for group, own in zip(texts, others, strict=True)
            ]
        if self.learner.needs_decoded_texts:
            texts = [[decoded, *own] for decoded, own in zip(rollouts.decode(indices), texts, strict=True)]
        wanted = self.subsampler.in_panel(indices).repeat_interleave(len(texts[0]), 0)
        raw = rollouts.raw_components([text for own in texts for text in own], wanted).unflatten(0, (len(indices), -1))
        return [
            ([sample.log_prob for sample in group], [len(sample.ids) for sample in group], share, scores)
            for group, share, scores in zip(groups, repeats, raw.tolist(), strict=True)
        ]

    def begin(self, state: Mapping[str, Any] | None, steps_per_epoch: int) -> None:
        """Get ready to train, from the start or from the `state_dict` in a checkpoint."""
        self.rounds_done = 0
        if state:
            self.rounds_done, self.reward.are_placeholders = state["rounds_done"], state["from_zero"]
            self.baselines.load_state_dict(state["yardsticks"])
        self.baselines.prepare()
        if self.reward.learner:
            self._begin_learning(state or {}, steps_per_epoch)

    def _begin_learning(self, state: Mapping[str, Any], steps_per_epoch: int) -> None:
        """A run keeps its rounds when it resumes, even if it is then made longer."""
        args, learner = self.args, self.learner
        self.schedule = Schedule(*state.get("schedule") or args.schedule(steps_per_epoch, learner.samples_per_table))
        self.learning.stated |= {name: getattr(args, name) for name in _ON_THE_CARD}
        self.learning.stated |= {"steps_per_round": self.schedule[0], "num_weight_samples": self.schedule[-1]}
        if state:
            learner.load_state_dict(with_tensors(state.get("own", state)))  # version 1 had no level for it
            self.has_feedback = state.get("has_feedback", False)
        else:
            texts = judged_texts(self.rollouts.corpus.examples)
            self.has_feedback = self.learning.learn_from_feedback(texts, self._score_judged)
        if learner.needs_held_out_tests and self.held_out and self.held_out.corpus.referenced:
            self.test = RankingTest(self.held_out, self.shares, learner.samples_per_table, state.get("held_out"))

    def _score_judged(self, texts: Sequence[Judged]) -> Tensor:
        """Those that were liked are references too, so the rewards that need references leave all of them out."""
        rollouts, corpus = self.rollouts, self.rollouts.corpus
        places = {id(example): index for index, example in enumerate(corpus.examples)}
        own = map_reduce(texts, lambda each: places[id(each.example)])

        def score(indices: list[int]) -> list[Any]:
            written = [corpus.written(index, each.text) for index in indices for each in own[index]]
            return list(split_into(rollouts.raw_components(written).tolist(), [len(own[index]) for index in indices]))

        rows = rollouts.each_table(score, list(own), "Scoring the judged texts")
        return rollouts.rewards.scaled(matrix([row for part in rows for row in part]))

    def end(self) -> None:
        """See whether the model that was kept meets `reward_targets`."""
        if self.reward.learner and self.learner.needs_held_out_tests and self.args.reward_targets:
            rollouts, split = (self.held_out, "validation") if self.held_out else (self.rollouts, "training")
            self.reward.evidence = self.reward.evidence | {"targets": targets_reached(rollouts, split)}

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {"from_zero": self.reward.are_placeholders, "rounds_done": self.rounds_done}
        state |= {"schedule": self.schedule, "has_feedback": self.has_feedback}
        state |= {"held_out": self.test.raw} if self.test else {}
        return state | {"yardsticks": self.baselines.state_dict(), "own": self.reward.learner and as_json(self.learner)}


class OpenRounds(TrainerCallback):
    """Run each round's weight updates before its first step, so a checkpoint holds the weights that trained it."""

    def __init__(self, learning: RewardLearning, log: Callable[[dict[str, float]], None]) -> None:
        self.learning, self.log = learning, log

    def on_step_begin(self, args: object, state: TrainerState, control: object, **_: object) -> None:
        if (number := state.global_step // self.learning.schedule.steps_per_round) >= self.learning.rounds_done:
            for logs in self.learning.run_round(number):
                self.log(logs)
