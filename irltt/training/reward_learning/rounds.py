"""A round of reward learning. Start reading at `RewardLearning.run_round`."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from more_itertools import chunked
from transformers import TrainerCallback

from irltt.errors import InputError, located
from irltt.irl.gradient import Comparison
from irltt.rewards.evidence import as_logs
from irltt.runtime.randomness import stream
from irltt.training.reward_learning.baselines import BaselineScores
from irltt.training.reward_learning.held_out import RankingTest, targets_reached
from irltt.training.reward_learning.learner import RewardScores, WeightLearner, WeightUpdate, as_json, with_tensors
from irltt.training.reward_learning.subsampling import RewardSubsampler
from irltt.training.reward_learning.weights import RewardWeights
from irltt.training.rollouts import Rollouts, matrix

logger = logging.getLogger(__name__)

_DEGENERATE = (
    "the weight update has degenerated: its importance weights leave %.1f of %d samples in effect, so it is mostly "
    "noise. A reward on a large scale, such as a length, does this, and so does importance_weights='sequence'. Use "
    "weight_learner='conditional', which needs no importance weights and takes rewards on any scale"
)


class RewardLearning:
    """Holds a stage's reward weights, and gathers the scores from which a learner updates them.

    The stage `rl` never calls `run_round`, so its weights stay as they start.
    """

    def __init__(
        self, rollouts: Rollouts, weights: RewardWeights, learner: WeightLearner, held_out: Rollouts | None = None
    ) -> None:
        self.rollouts, self.args, self.weights, self.learner = rollouts, rollouts.args, weights, learner
        self.subsampler = RewardSubsampler(weights.shares, rollouts.corpus, self.args.seed)
        self.baselines = BaselineScores(rollouts, self.subsampler)
        self.is_conditional = learner.is_conditional and self.args.stage == "irl"
        self.held_out, self.test = held_out, None
        if self.is_conditional and held_out and held_out.corpus.referenced:
            self.test = RankingTest(held_out, weights.shares, learner.samples_per_table)
        self.rounds_done = 0
        self._warned: set[str] = set()

    def run_round(self, number: int) -> Iterator[dict[str, float]]:
        """Make the weight updates that open round `number` (from 0), and yield a log for each."""
        before, updates = self.weights.values, self.args.weight_updates_per_round
        for update_number in range(number * updates, (number + 1) * updates):
            scores = self.score_experts_and_policy(update_number)  # c and c' of eq. 3
            update = self._update(scores)  # by default `PaperLearner.update`: φ += rate · eq. 3, with β by eq. 7
            comparison = update.comparison or scores.means()
            self._warn_about(comparison, update.logs.get("irl/effective_sample_size", math.inf), len(scores.experts))
            self.weights.move_to(update.weights, quietly=self.learner.is_built_in)  # with floors, and normalised
            tested = {"held_out": self.test.of(self.weights.values)} if self.test else {}
            self.weights.evidence = update.evidence | tested
            yield {
                "irl/round": number + 1,
                "irl/num_samples": len(scores.experts),
                **update.logs,
                **self._log(comparison),
                **as_logs(self.weights.evidence),
            }
        self.learner.end_round(before, self.weights.values)  # eq. 10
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
            targets=self.weights.targets,
            subsampled=self.weights.shares < 1,
            is_first=self.weights.are_placeholders,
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
        if self.is_conditional:  # one reference more than the expert has would favour the samples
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
            self.rounds_done, self.weights.are_placeholders = state["rounds_done"], state["from_zero"]
            self.baselines.load_state_dict(state["yardsticks"])
            self.learner.load_state_dict(with_tensors(state.get("own", state)))  # version 1 had no level for it
        self.baselines.prepare()
        if self.test:
            self.test.raw = state.get("held_out", []) if state else []
            self.test.prepare()

    def end(self) -> None:
        """See whether the model that was kept meets `reward_targets`, which the conditional learner is to reach."""
        if self.is_conditional and self.args.reward_targets:
            rollouts, split = (self.held_out, "validation") if self.held_out else (self.rollouts, "training")
            self.weights.evidence = self.weights.evidence | {"targets": targets_reached(rollouts, split)}

    def state_dict(self) -> dict[str, Any]:
        """The keys are part of the checkpoints' format, so they keep their released names."""
        state: dict[str, Any] = {"from_zero": self.weights.are_placeholders, "rounds_done": self.rounds_done}
        state |= {"held_out": self.test.raw} if self.test else {}
        return state | {"yardsticks": self.baselines.state_dict(), "own": as_json(self.learner)}

    def _update(self, scores: RewardScores) -> WeightUpdate:
        """The learner's answer, checked, since the learner may be a user's."""
        with located(f"weight_learner {type(self.learner).__name__}"):
            update = self.learner.update(self.weights.values.clone(), scores)
            if not isinstance(update, WeightUpdate):
                raise InputError(f"update returned {type(update).__name__}; return WeightUpdate(weights)")
            update.weights = torch.as_tensor(update.weights, dtype=torch.float64, device="cpu").detach()
            if update.weights.shape != self.weights.values.shape or not update.weights.isfinite().all():
                raise InputError(f"gave {update.weights.tolist()}; give a finite weight for each of {scores.names}")
        as_json(self.learner)  # state that cannot be saved shows now, and not at the first checkpoint
        return update

    def _warn_about(self, comparison: Comparison, effective: float, drawn: int) -> None:
        if self.is_conditional:  # it has remarks of its own
            return
        if effective < min(drawn / 4, 10) and _DEGENERATE not in self._warned:
            logger.warning(_DEGENERATE, effective, drawn)
            self._warned.add(_DEGENERATE)
        if _DEGENERATE in self._warned:  # the policy's means are then those of a few texts, and show nothing
            return
        for column, name in enumerate(self.weights.names):
            expert, policy = comparison.expert[column], comparison.policy[column]
            if name in self._warned:
                continue
            if policy.isnan():
                logger.warning("reward %r applied to no table for both expert and policy, so it teaches nothing", name)
                self._warned.add(name)
            elif self.learner.is_built_in and self.weights.targets[column].isnan() and policy > expert + 1e-9:
                logger.warning(
                    "the policy beats the experts on %r (%.3f against %.3f), so its weight falls; "
                    "to keep it up, set reward_targets or min_reward_weights",
                    *(name, policy, expert),
                )
                self._warned.add(name)

    def _log(self, comparison: Comparison) -> dict[str, float]:
        sides = {"expert": comparison.expert, "policy": comparison.policy, "weight": self.weights.values}
        return {
            f"rewards/{name}/{side}": value
            for side, values in sides.items()
            for name, value in zip(self.weights.names, values.tolist(), strict=True)
            if not math.isnan(value)
        }


class OpenRounds(TrainerCallback):
    """Run each round's weight updates before its first step, so a checkpoint holds the weights that trained it."""

    def __init__(self, learning: RewardLearning, steps_per_round: int, log: Callable[[dict[str, float]], None]) -> None:
        self.learning, self.steps_per_round, self.log = learning, steps_per_round, log

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if (number := state.global_step // self.steps_per_round) >= self.learning.rounds_done:
            for logs in self.learning.run_round(number):
                self.log(logs)
