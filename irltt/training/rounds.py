"""A round of reward learning. Start reading at `RewardLearning.run_round`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from more_itertools import chunked
from transformers import TrainerCallback, TrainerState

from irltt.irl.evidence import as_logs
from irltt.irl.learner import RewardScores, WeightLearner, as_json, matrix, with_tensors
from irltt.irl.reward import LearnedReward
from irltt.runtime.randomness import stream
from irltt.training.baselines import BaselineScores
from irltt.training.held_out import RankingTest, targets_reached
from irltt.training.rollouts import Rollouts
from irltt.training.subsampling import RewardSubsampler, shares_of


class RewardLearning:
    """Gathers the scores from which a stage's `LearnedReward` learns. That of the stage `rl` has no learner."""

    def __init__(self, rollouts: Rollouts, reward: LearnedReward, held_out: Rollouts | None = None) -> None:
        self.rollouts, self.args, self.reward, self.held_out = rollouts, rollouts.args, reward, held_out
        self.shares = shares_of(self.args, reward.names)
        self.subsampler = RewardSubsampler(self.shares, rollouts.corpus, self.args.seed)
        self.baselines = BaselineScores(rollouts, self.subsampler)
        self._is_tested, self.test = reward.learner and reward.learner.needs_held_out_tests, None
        if self._is_tested and held_out and held_out.corpus.referenced:
            self.test = RankingTest(held_out, self.shares, self.learner.samples_per_table)
        self.rounds_done = 0

    @property
    def learner(self) -> WeightLearner:
        assert self.reward.learner is not None
        return self.reward.learner

    def run_round(self, number: int) -> Iterator[dict[str, float]]:
        """Make the weight updates that open round `number` (from 0), and yield a log for each."""
        reward, before, updates = self.reward, self.reward.values, self.args.weight_updates_per_round
        for update_number in range(number * updates, (number + 1) * updates):
            scores = self.score_experts_and_policy(update_number)  # c and c' of eq. 3
            logs = reward.learn(new=scores, demonstrated=scores)  # by default `PaperLearner.update`: φ += rate · eq. 3
            reward.evidence = reward.evidence | ({"held_out": self.test.of(reward.values)} if self.test else {})
            yield {"irl/round": number + 1, "irl/num_samples": len(scores.experts), **logs, **as_logs(reward.evidence)}
        self.learner.end_round(before, reward.values)  # eq. 10
        self.rounds_done = number + 1

    def score_experts_and_policy(self, update_number: int) -> RewardScores:
        """Draw `num_weight_samples` tables, and score one reference and some fresh samples for each."""
        corpus, rewards = self.rollouts.corpus, self.rollouts.rewards
        rng = stream(self.args.seed, "experts", update_number)
        indices = self.subsampler.first_of(rng.permutation(corpus.referenced).tolist(), self.args.num_weight_samples)
        chosen = {index: int(rng.integers(len(corpus.targets[index]))) for index in indices}
        experts = self.baselines.experts(chosen)
        rows = self.rollouts.each_table(
            lambda part: self.score_policy(part, chosen, update_number), indices, "Updating the weights"
        )
        log_probs, lengths, raw = (matrix(part) for part in zip(*rows, strict=True))
        if not log_probs.isfinite().all():
            raise FloatingPointError("the model's probabilities are not finite, so the weights cannot be updated")
        policy = rewards.scaled(raw)
        return RewardScores(
            names=rewards.names,
            experts=experts,
            samples=policy[:, -self.learner.samples_per_table :],
            log_probs=log_probs,
            lengths=lengths,
            decoded=policy[:, 0] if self.learner.needs_decoded_texts else None,
            self_scored=corpus.self_scored(indices, rewards),
            targets=self.reward.targets,
            subsampled=self.shares < 1,
            is_first=self.reward.are_placeholders,
            tables=indices,
        )

    def score_policy(
        self, indices: list[int], experts: Mapping[int, int], update_number: int
    ) -> list[tuple[list[float], list[int], list[Any]]]:
        """For each table: its samples' log-probabilities and lengths, and the raw scores of its texts.

        The texts are the decoded one, if the learner wants it, and then the samples. `experts` says which of each
        table's references is its expert.
        """
        rollouts, count = self.rollouts, self.learner.samples_per_table
        samples = rollouts.sample(indices, count, "weights", update_number)
        groups = list(chunked(samples, count))
        texts = [rollouts.corpus.completions(indices, group) for group in groups]
        if self.learner.needs_equal_references:  # one reference more than the expert has would favour the samples
            others = [rollouts.corpus.expert(index, experts[index]).references for index in indices]
            texts = [
                [replace(item, references=own) for item in group] for group, own in zip(texts, others, strict=True)
            ]
        if self.learner.needs_decoded_texts:
            texts = [[decoded, *own] for decoded, own in zip(rollouts.decode(indices), texts, strict=True)]
        wanted = self.subsampler.in_panel(indices).repeat_interleave(len(texts[0]), 0)
        raw = rollouts.raw_components([text for own in texts for text in own], wanted).unflatten(0, (len(indices), -1))
        return [
            ([sample.log_prob for sample in group], [len(sample.ids) for sample in group], scores)
            for group, scores in zip(groups, raw.tolist(), strict=True)
        ]

    def begin(self, state: Mapping[str, Any] | None) -> None:
        """Get ready to train, from the start or from the `state_dict` in a checkpoint."""
        self.rounds_done = 0
        if state:
            self.rounds_done, self.reward.are_placeholders = state["rounds_done"], state["from_zero"]
            self.baselines.load_state_dict(state["yardsticks"])
            if self.reward.learner:
                self.learner.load_state_dict(with_tensors(state.get("own", state)))  # version 1 had no level for it
        self.baselines.prepare()
        if self.test:
            self.test.raw = state.get("held_out", []) if state else []
            self.test.prepare()

    def end(self) -> None:
        """See whether the model that was kept meets `reward_targets`."""
        if self._is_tested and self.args.reward_targets:
            rollouts, split = (self.held_out, "validation") if self.held_out else (self.rollouts, "training")
            self.reward.evidence = self.reward.evidence | {"targets": targets_reached(rollouts, split)}

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {"from_zero": self.reward.are_placeholders, "rounds_done": self.rounds_done}
        state |= {"held_out": self.test.raw} if self.test else {}
        return state | {"yardsticks": self.baselines.state_dict(), "own": self.reward.learner and as_json(self.learner)}


class OpenRounds(TrainerCallback):
    """Run each round's weight updates before its first step, so a checkpoint holds the weights that trained it."""

    def __init__(self, learning: RewardLearning, steps_per_round: int, log: Callable[[dict[str, float]], None]) -> None:
        self.learning, self.steps_per_round, self.log = learning, steps_per_round, log

    def on_step_begin(self, args: object, state: TrainerState, control: object, **_: object) -> None:
        if (number := state.global_step // self.steps_per_round) >= self.learning.rounds_done:
            for logs in self.learning.run_round(number):
                self.log(logs)
