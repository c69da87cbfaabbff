"""`WeightLearner`: the base class of the rules that learn reward weights, with what they receive and return."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.irl.gradient import Comparison


@dataclass
class RewardScores:
    """The scores of the experts' texts and of the policy's, on the tables of one weight update.

    In the shapes, T counts the tables, S the samples of a table and R the rewards. Scores are float64 tensors on the
    CPU, the same in every process. NaN means that a reward does not apply to a text.
    """

    names: list[str]  # the rewards, in the order of the last dimension
    experts: Tensor  # (T, R): one reference of each table
    samples: Tensor  # (T, S, R)
    log_probs: Tensor  # (T, S): each sample's log-probability under the policy
    lengths: Tensor  # (T, S): each sample's number of tokens
    decoded: Tensor | None  # (T, R): the text that the saved decoder writes, if the learner asks for it
    self_scored: Tensor  # (T, R): true where a table's only reference was scored against itself
    targets: Tensor  # (R,): the setting `reward_targets`, with NaN for a reward that has none
    subsampled: Tensor  # (R,): true for a reward that `reward_shares` leaves out on some tables
    is_first: bool  # true while the weights are only uniform placeholders, neither given nor learned
    tables: list[int] = field(default_factory=list)  # (T,): each table's place in the training data

    def means(self) -> Comparison:
        """The experts' mean and the samples' mean for each reward."""
        return Comparison(self.experts.nanmean(0), self.samples.nanmean((0, 1)))


@dataclass
class WeightUpdate:
    """What a learner returns: the new weights, and optionally what to log with them."""

    weights: Tensor  # (R,)
    comparison: Comparison | None = None  # logged as rewards/<name>/expert and /policy; by default, the plain means
    logs: dict[str, float] = field(default_factory=dict)
    evidence: dict[str, Any] = field(default_factory=dict)  # intervals and spreads, as `SavedReward` holds them


class WeightLearner(ABC):
    """A rule that turns the scores of experts and policy into new reward weights.

    Override `update`, and pass the class or an instance as `IRLConfig(weight_learner=...)`. In a recipe, write
    `weight_learner: file.py:Name`. The trainer applies `min_reward_weights` and `weight_normalization` to the result,
    so set `weight_normalization="none"` if the weights may be negative or need not sum to 1.

    Attributes:
        samples_per_table: How many samples are drawn for each table of an update.
        needs_decoded_texts: Whether `scores.decoded` is filled in, which costs a beam search.
        is_conditional: Whether the learner compares each expert with the samples of its own table. Those samples are
            then scored against the same references as the expert, and the weights are not normalised.
        args: The trainer's `IRLConfig`.

    Example:
        >>> class LargestGap(WeightLearner):
        ...     "Give all the weight to the reward on which the policy is furthest behind."
        ...     def update(self, weights, scores):
        ...         gaps = scores.means().gradient
        ...         return WeightUpdate((gaps == gaps.max()).double())
        >>> from irltt import IRLConfig
        >>> args = IRLConfig("out", weight_learner=LargestGap)
    """

    samples_per_table = 1
    needs_decoded_texts = False
    is_conditional = False
    args: Any

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("irltt.")

    def setup(self, args: Any, names: list[str]) -> None:
        """Start afresh for a new trainer. Set your state here, and raise `InputError` if the settings do not suit."""
        self.args = args
        if args.bleu_multiplier:
            raise InputError("bleu_multiplier belongs to weight_learner='paper'; leave it out")

    @abstractmethod
    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        """Give the new weights from the present ones, which are in the order of `scores.names`."""

    def end_round(self, before: Tensor, after: Tensor) -> None:  # noqa: B027
        """Called after a round's last update, with the weights from before its first."""

    def state_dict(self) -> dict[str, Any]:
        """What the learner remembers between updates, as tensors and plain values. Checkpoints keep it."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Take back what `state_dict` gave, when a run resumes."""


def as_json(learner: WeightLearner) -> Any:
    """The learner's state with each tensor spelt out, since checkpoints hold it as JSON."""

    def spelt(value: Any) -> Any:
        if not isinstance(value, Tensor):
            raise InputError(f"{type(learner).__name__}.state_dict holds {value!r:.40}; use tensors and plain values")
        return {"torch.dtype": str(value.dtype).removeprefix("torch."), "values": value.tolist()}

    return json.loads(json.dumps(learner.state_dict(), default=spelt))


def with_tensors(state: Any) -> Any:
    """Undo `as_json`."""

    def read(item: dict[str, Any]) -> Any:
        return (
            torch.tensor(item["values"], dtype=getattr(torch, item["torch.dtype"])) if "torch.dtype" in item else item
        )

    return json.loads(json.dumps(state), object_hook=read)
