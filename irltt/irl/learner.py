"""`WeightLearner`: the base class of the rules that learn reward weights, with what they receive and return."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from transformers import TrainerState

from irltt.errors import InputError, check_known
from irltt.irl.maths.gradient import WEIGHT_NORMALIZATIONS, Means, normalize
from irltt.irl.maths.peaks import Peaks
from irltt.irl.maths.preferences import Pairs

logger = logging.getLogger(__name__)


class Settings(Protocol):
    """What a learner may read from its `args`. `IRLConfig` has these, and explains them."""

    weight_learning_rate: float
    num_weight_samples: Any
    reward_targets: dict[str, float] | None
    reward_directions: dict[str, int] | None
    min_reward_weights: dict[str, float] | None
    weight_normalization: str
    importance_weights: str
    bleu_multiplier: bool
    num_generations: int
    seed: int


@dataclass
class LearningSettings:
    """The `Settings` of a `LearnedReward` inside TRL, which draws the samples and gives no log-probabilities."""

    weight_learning_rate: float = 0.1
    num_weight_samples: int = 64
    reward_targets: dict[str, float] | None = None
    reward_directions: dict[str, int] | None = None
    min_reward_weights: dict[str, float] | None = None
    weight_normalization: str = "simplex"
    importance_weights, bleu_multiplier, num_generations, seed = "policy", False, 1, 0

    def __post_init__(self) -> None:
        check_known("weight_normalization", [self.weight_normalization], WEIGHT_NORMALIZATIONS)
        if not self.weight_learning_rate > 0 or self.num_weight_samples < 1:
            raise InputError("weight_learning_rate must be above 0, and num_weight_samples 1 or more")


class Prior(NamedTuple):
    """What is known of the rewards before any learning."""

    directions: Tensor  # (R,): 1 where more is better, -1 where less is, and 0 where nobody has said
    weights: Tensor | None  # those to start from
    peaks: Peaks


@dataclass
class RewardScores:
    """The scores of the experts' texts and of the policy's, on the tables of one weight update.

    In the shapes, T counts the tables, S the samples of a table and R the rewards. Scores are float64 tensors on the
    CPU, the same in every process. NaN means that a reward does not apply to a text.
    """

    names: list[str]  # the rewards, in the order of the last dimension
    experts: Tensor  # (T, R): one reference of each table
    samples: Tensor  # (T, S, R)
    log_probs: Tensor  # (T, S): each sample's log-probability under the policy; NaN inside TRL
    lengths: Tensor  # (T, S): each sample's number of tokens
    decoded: Tensor | None  # (T, R): the text that the saved decoder writes, if asked for; in TRL, the samples' mean
    self_scored: Tensor  # (T, R): true where a table's only reference was scored against itself
    targets: Tensor  # (R,): the setting `reward_targets`, with NaN for a reward that has none
    subsampled: Tensor  # (R,): true for a reward that `reward_shares` leaves out on some tables
    is_first: bool  # true while the weights are only uniform placeholders, neither given nor learned
    tables: list[int] = field(default_factory=list)  # (T,): each table's place in the training data
    share: float = 1.0  # of a whole update; inside TRL each batch renews only a part of the tables
    undescribed: Tensor | None = None  # (U, R): as `decoded`, for other tables, which have no demonstration

    @property
    def texts(self) -> Tensor:
        """(T, 1 + S, R), with the expert first. Scored against itself, it would be told from the samples by that."""
        return torch.cat([self.experts.masked_fill(self.self_scored, torch.nan)[:, None], self.samples], 1)

    def means(self) -> Means:
        """The experts' mean and the samples' mean for each reward."""
        return Means(self.experts.nanmean(0), self.samples.nanmean((0, 1)))


@dataclass
class WeightUpdate:
    """What a learner returns: the new weights, and optionally what to log with them."""

    weights: Tensor  # (R,)
    means: Means | None = None  # logged as rewards/<name>/expert and /policy; by default, the plain means
    logs: dict[str, float] = field(default_factory=dict)
    evidence: dict[str, Any] = field(default_factory=dict)  # intervals and spreads, as `SavedReward` holds them
    peaks: Peaks | None = None  # without them, every reward is linear


class WeightLearner(ABC):
    """A rule that turns the scores of experts and policy into new reward weights.

    Override `update`, and pass the class or an instance as `weight_learner` to `IRLConfig` or to `LearnedReward`. In a
    recipe, write `weight_learner: file.py:Name`. `min_reward_weights` and `weight_normalization` apply to the result,
    so set `weight_normalization="none"` if the weights may be negative or need not sum to 1.

    Attributes:
        samples_per_table: How many samples are drawn for each table of an update.
        needs_decoded_texts: Whether `scores.decoded` is filled in, which costs a beam search.
        needs_undescribed_tables: Whether `scores.undescribed` is filled in, where there are such tables.
        needs_equal_references: Whether a table's samples are scored against the same references as its expert.
        needs_held_out_tests: Whether `IRLTrainer` adds the ranking test, and the targets reached, to the evidence.
        standardizes: Whether the weights give the total a spread of about 1 among the texts of a table.
        takes_feedback: Whether it has `update_on_feedback`.
        prior: The rewards' directions and starting weights. It is set before `setup`.
        args: The trainer's settings.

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
    needs_decoded_texts = needs_undescribed_tables = needs_equal_references = needs_held_out_tests = False
    standardizes = takes_feedback = False
    is_quiet = False  # whether it keeps its remarks to itself
    prior: Prior
    args: Settings

    def setup(self, args: Settings, names: list[str]) -> None:
        """Start afresh for a new trainer. Set your state here, and raise `InputError` if the settings do not suit."""
        self.args = args
        if args.bleu_multiplier:
            raise InputError("bleu_multiplier belongs to weight_learner='paper'; set that too, or leave it out")

    def observe(self, weights: Tensor, scores: RewardScores) -> WeightUpdate | None:
        """See each table's scores once, before any `update` on them. Inside TRL some have no demonstration."""
        return None

    @abstractmethod
    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        """Give the new weights from the present ones, which are in the order of `scores.names`."""

    def update_on_feedback(self, pairs: Pairs) -> WeightUpdate:
        """Give the weights that people's choices, labels and ratings call for. This comes before any other update."""
        raise NotImplementedError

    def constrained(self, weights: Tensor, floors: Tensor, args: Settings) -> Tensor | None:
        """Raise the weights to their floors, and normalise them. `None` means that none is left."""
        if args.weight_normalization == "simplex":
            if floors.clamp(min=0).sum() > 1 + 1e-9:
                raise InputError("min_reward_weights sum to more than 1, which the weights do not; lower them")
            if (weights < 0).any():
                self.remark("negative reward weights are set to 0; to keep them, set weight_normalization='none'")
        return normalize(weights, floors, args.weight_normalization)

    def comment(self, scores: RewardScores, means: Means) -> None:
        """Warn, after an update, of whatever keeps a reward from teaching."""
        for name in (name for name, mean in zip(scores.names, means.policy, strict=True) if mean.isnan()):
            self.remark(f"reward {name!r} applied to no table for both expert and policy, so it teaches nothing")

    def remark(self, message: str, topic: str = "") -> None:
        """Warn once of each `topic`, which is by default the message."""
        if not self.is_quiet and (topic or message) not in self._topics:
            logger.warning("%s", message)
            self._topics.add(topic or message)

    @cached_property
    def _topics(self) -> set[str]:
        return set()

    def end(self, tables: int) -> None:  # noqa: B027
        """Called when training ends inside TRL, with the number of different demonstrations in the last update."""

    def end_round(self, before: Tensor, after: Tensor) -> None:  # noqa: B027
        """Called after a round's last update, with the weights from before its first."""

    def state_dict(self) -> dict[str, Any]:
        """What the learner remembers between updates, as tensors and plain values. Checkpoints keep it."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Take back what `state_dict` gave, when a run resumes."""


def matrix(rows: Sequence[Any]) -> Tensor:
    return torch.tensor(rows, dtype=torch.float64)


def as_json(learner: WeightLearner) -> Any:
    """The learner's state with each tensor spelt out, since checkpoints hold it as JSON."""

    def spelt(value: Any) -> Any:
        if not isinstance(value, Tensor):
            raise InputError(f"{type(learner).__name__}.state_dict holds {value!r:.40}; use tensors and plain values")
        return {"torch.dtype": str(value.dtype).removeprefix("torch."), "values": value.tolist()}

    return json.loads(json.dumps(learner.state_dict(), default=spelt))


def with_tensors(state: TrainerState) -> Any:
    """Undo `as_json`."""

    def read(item: dict[str, Any]) -> Any:
        return (
            torch.tensor(item["values"], dtype=getattr(torch, item["torch.dtype"])) if "torch.dtype" in item else item
        )

    return json.loads(json.dumps(state), object_hook=read)
