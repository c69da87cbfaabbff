"""Learn reward weights inside another library's trainer, from the batches that it asks to have scored."""

import json
import logging
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from more_itertools import map_reduce
from torch import Tensor

from irltt.errors import InputError, check_known
from irltt.irl.ascent import WeightAscent
from irltt.rewards.evidence import Evidence, Remarks, as_logs, check_targets, evidence_of, ranking_test

logger = logging.getLogger(__name__)


class Row(NamedTuple):
    """The scores of one sample, and of its prompt's demonstration if there is one."""

    prompt: str
    scores: list[float]
    expert: list[float] | None


Group = tuple[int, list[list[float]]]  # a prompt's number, and the scores of its texts with the expert's first


class Batch:
    """One process's rows, joined by prompt with those of the others, since a prompt's samples may be spread out."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows, self.by_prompt = rows, map_reduce(gather_object(rows), lambda row: row.prompt)

    def groups(self) -> list[Group]:
        """The scores for each prompt that has a demonstration."""
        return [
            (zlib.crc32(prompt.encode()), [rows[0].expert, *(row.scores for row in rows)])
            for prompt, rows in self.by_prompt.items()
            if rows[0].expert is not None
        ]

    def filled_scores(self) -> Tensor:
        """This process's scores. A missing one is the mean for its prompt, so that it neither helps nor harms."""
        means = {prompt: _matrix([row.scores for row in rows]).nanmean(0) for prompt, rows in self.by_prompt.items()}
        scores = _matrix([row.scores for row in self.rows])
        return scores.where(~scores.isnan(), torch.stack([means[row.prompt] for row in self.rows]))


class OnlineLearner:
    """The conditional learner, fed batch by batch. Every process must call it with each batch.

    A batch has too few demonstrations for a fit. So each fit takes the latest `window` of them, and counts by the
    share of that window which is new.
    """

    def __init__(
        self,
        names: list[str],
        held: Sequence[str],
        start: Tensor | None,
        targets: Mapping[str, float],
        rate: float,
        window: int,
    ) -> None:
        check_known("reward in reward_targets", targets, names)
        if not 0 < rate <= 1 or window < 1:
            raise InputError("weight_learning_rate must be above 0 and at most 1, and num_weight_samples 1 or more")
        self.names, self.start, self.targets, self.rate, self.window = names, start, dict(targets), rate, window
        self.is_held = torch.tensor([name in held for name in names])
        self.ascent, self.remarks = WeightAscent([name in targets for name in names], seed=0), Remarks(names)
        self.weights = torch.zeros(len(names), dtype=torch.float64) if start is None else start
        self.evidence: Evidence = {}
        self.calls = 0
        self.groups: list[Group] = []  # the window

    def learn(self, batch: Batch) -> dict[str, float]:
        """Update the weights with a batch of training, and return what to log."""
        self.calls += 1
        if new := batch.groups():
            self.groups = [*self.groups, *new][-max(self.window, len(new)) :]
            self._update(self._scores(new), self._scores(self.groups), self.rate * min(1, len(new) / self.window))
        weights = {
            f"rewards/{name}/weight": weight for name, weight in zip(self.names, self.weights.tolist(), strict=True)
        }
        return weights | as_logs(self.evidence)

    def test(self, batch: Batch) -> dict[str, float]:
        """Say how often the weights rank the expert first in a batch of evaluation, from which nothing is learned."""
        groups = batch.groups()
        return as_logs({"held_out": ranking_test(self._scores(groups), self.weights)}) if groups else {}

    def end(self) -> None:
        if not self.groups:
            logger.warning("no prompt in training had a demonstration, so no reward weight was learned")
        elif self.targets:
            means = dict(zip(self.names, self._scores(self.groups)[:, 1:].nanmean((0, 1)).tolist(), strict=True))
            where = f"the samples for the last {len(self.groups)} demonstrations"
            self.evidence["targets"] = check_targets(self.targets, means, where)

    def state_dict(self) -> dict[str, Any]:
        numbers = {"ascent": self.ascent.state_dict(), "groups": self.groups, "weights": self.weights.tolist()}
        # As one string, or trainer_state.json would give each of some thousand numbers a line.
        return {"version": 1, "names": self.names, "calls": self.calls, "numbers": json.dumps(numbers)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["names"] != self.names:
            raise InputError(f"the checkpoint has weights for {state['names']}, and the rewards are now {self.names}")
        numbers = json.loads(state["numbers"])
        self.ascent.load_state_dict(numbers["ascent"])
        self.calls, self.groups = state["calls"], numbers["groups"]
        self.weights = torch.tensor(numbers["weights"], dtype=torch.float64)
        self.evidence = evidence_of(self.ascent, self.names) if self.groups else {}

    def _scores(self, groups: Sequence[Group]) -> Tensor:
        size = min(len(texts) for _, texts in groups)  # a prompt that came twice in a batch has more samples
        scores = _matrix([texts[:size] for _, texts in groups])
        scores[:, 0, self.is_held] = torch.nan
        return scores

    def _update(self, new: Tensor, latest: Tensor, rate: float) -> None:
        ascent, is_first = self.ascent, not self.ascent.counts.any()
        ascent.observe(new)
        if is_first:
            ascent.start_from(self.start, self.is_held)
        ascent.step(latest, [number for number, _ in self.groups], rate)
        targets = _matrix([self.targets.get(name, torch.nan) for name in self.names])
        ascent.raise_multipliers(targets - new[:, 1:].nanmean((0, 1)), rate)
        if len(self.groups) >= min(self.window, 16):  # a reward can be constant or a duplicate in a few by chance
            self.remarks.make(ascent, latest.isnan().any((0, 1)))
        # Machines of different kinds might round differently, so all take the main process's weights.
        self.weights = _matrix(gather_object([ascent.weights.tolist()])[0])
        self.evidence = evidence_of(ascent, self.names)


def _matrix(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)
