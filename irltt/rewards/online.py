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
        return [_group(rows) for rows in self.by_prompt.values() if rows[0].expert is not None]

    def all_groups(self) -> list[Group]:
        """The scores for every prompt, with NaN for a demonstration that it lacks."""
        return list(map(_group, self.by_prompt.values()))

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
        self.means: list[list[float]] = []  # of the samples for each of the latest prompts
        # Each reward's first mean. Totals are measured from it, since TRL rounds them to float32.
        self.origin = torch.full((len(names),), torch.nan, dtype=torch.float64)

    def learn(self, batch: Batch) -> dict[str, float]:
        """Update the weights with a batch of training, and return what to log."""
        self.calls += 1
        self._observe(self._scores(batch.all_groups()))
        if new := batch.groups():
            self._fit(new)
        # Machines of different kinds might round differently, so all take the main process's weights.
        self.weights = _matrix(gather_object([self.ascent.weights.tolist()])[0])
        self.evidence = evidence_of(self.ascent, self.names) if self.groups else {}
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
            return
        self.remarks.about_size(len({number for number, _ in self.groups}))
        if self.targets:
            means = dict(zip(self.names, _matrix(self.means).nanmean(0).tolist(), strict=True))
            where = f"the samples for the last {len(self.means)} prompts"
            self.evidence["targets"] = check_targets(self.targets, means, where)

    def state_dict(self) -> dict[str, Any]:
        numbers = {"ascent": self.ascent.state_dict(), "groups": self.groups, "weights": self.weights.tolist()}
        numbers |= {"means": self.means, "origin": self.origin.tolist()}
        # As one string, or trainer_state.json would give each of some thousand numbers a line.
        return {"version": 1, "names": self.names, "calls": self.calls, "numbers": json.dumps(numbers)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["names"] != self.names:
            raise InputError(f"the checkpoint has weights for {state['names']}, and the rewards are now {self.names}")
        numbers = json.loads(state["numbers"])
        self.ascent.load_state_dict(numbers["ascent"])
        self.calls, self.groups, self.means = state["calls"], numbers["groups"], numbers["means"]
        self.weights, self.origin = _matrix(numbers["weights"]), _matrix(numbers["origin"])
        self.evidence = evidence_of(self.ascent, self.names) if self.groups else {}

    def _scores(self, groups: Sequence[Group]) -> Tensor:
        size = min(len(texts) for _, texts in groups)  # a prompt that came twice in a batch has more samples
        scores = _matrix([texts[:size] for _, texts in groups])
        scores[:, 0, self.is_held] = torch.nan
        return scores

    def _observe(self, scores: Tensor) -> None:
        """Take in what needs no demonstration: the rewards' spreads, and how far the samples are from the targets."""
        is_first, means = not self.ascent.counts.any(), scores[:, 1:].nanmean(1)
        self.ascent.observe(scores)
        if is_first:
            self.ascent.start_from(self.start, self.is_held)
        self.origin = self.origin.where(~self.origin.isnan(), means.nanmean(0))
        self.means = self._latest(self.means, means.tolist())
        targets = _matrix([self.targets.get(name, torch.nan) for name in self.names])
        self.ascent.raise_multipliers(targets - means.nanmean(0), self._rate_for(len(scores)))

    def _fit(self, new: list[Group]) -> None:
        self.groups = self._latest(self.groups, new)
        scores = self._scores(self.groups)
        self.ascent.step(scores, [number for number, _ in self.groups], self._rate_for(len(new)))
        if len(self.groups) >= min(self.window, 16):  # a reward can be constant or a duplicate in a few by chance
            self.remarks.make(self.ascent, scores.isnan().any((0, 1)))

    def _latest(self, old: list[Any], new: list[Any]) -> list[Any]:
        return [*old, *new][-max(self.window, len(new)) :]

    def _rate_for(self, prompts: int) -> float:
        return self.rate * min(1, prompts / self.window)


def _group(rows: list[Row]) -> Group:
    expert = rows[0].expert or [torch.nan] * len(rows[0].scores)
    return zlib.crc32(rows[0].prompt.encode()), [expert, *(row.scores for row in rows)]


def _matrix(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)
