"""The scores that samples are compared with."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from irltt.irl.learner import matrix
from irltt.training.rollouts import Rollouts
from irltt.training.subsampling import RewardSubsampler


class BaselineScores:
    """Scores the experts' texts and the starting model's greedy texts once each, and keeps the scores."""

    def __init__(self, rollouts: Rollouts, subsampler: RewardSubsampler) -> None:
        self.rollouts, self.subsampler = rollouts, subsampler
        self._experts: dict[tuple[int, int], list[float]] = {}  # raw components, by example and reference
        self._greedy: list[list[float]] = []  # raw components, by example

    def prepare(self) -> None:
        """Score what needs the starting model, before training changes it."""
        if self.rollouts.args.advantage == "greedy_baseline" and not self._greedy:
            self._greedy = self.rollouts.each_table(
                self._score_greedy, range(len(self.rollouts.corpus)), "Scoring the warm start"
            )
        if self.rollouts.rewards.uncalibrated:
            self._calibrate()

    def experts(self, references: Mapping[int, int]) -> Tensor:
        """The scores of one reference of each example. `references` maps an example's index to that reference's."""
        return self.rollouts.rewards.scaled(matrix(self._score_experts(references)))

    @property
    def tables_scored(self) -> int:
        return len({index for index, _ in self._experts})

    def greedy(self, indices: Sequence[int]) -> Tensor:
        return self.rollouts.rewards.scaled(matrix([self._greedy[index] for index in indices]))

    def _score_experts(self, references: Mapping[int, int]) -> list[list[float]]:
        def score(indices: list[int]) -> list[list[float]]:
            texts = [self.rollouts.corpus.expert(index, references[index]) for index in indices]
            return self.rollouts.raw_components(texts, self.subsampler.in_panel(indices)).tolist()

        new = [pair[0] for pair in references.items() if pair not in self._experts]
        scores = self.rollouts.each_table(score, new, "Scoring the experts")
        self._experts |= {(index, references[index]): row for index, row in zip(new, scores, strict=True)}
        return [self._experts[pair] for pair in references.items()]

    def _score_greedy(self, indices: list[int]) -> list[list[float]]:
        return self.rollouts.raw_components(self.rollouts.decode(indices, num_beams=1, do_sample=False)).tolist()

    def _calibrate(self) -> None:
        """Find eq. 9's extremes, over the experts' texts and the starting model's samples.

        Greedy texts would not do: most samples are less fluent than all of those, and would all be clipped to 0.
        """
        rollouts, corpus, args = self.rollouts, self.rollouts.corpus, self.rollouts.args

        def score(batch: list[int]) -> list[list[float] | None]:
            texts = corpus.completions(batch, rollouts.sample(batch, 1, "scaling", 0))
            rows = rollouts.raw_components(texts, self.subsampler.in_panel(batch)).tolist()
            # The stand-in perplexity of an empty text must not become the end of the scale.
            return [row if item.text else None for item, row in zip(texts, rows, strict=True)]

        indices = self.subsampler.order[: args.num_weight_samples]
        rows = list(filter(None, rollouts.each_table(score, indices, "Scoring the warm start")))
        rows += self._score_experts({index: 0 for index in indices if corpus.targets[index]})
        rollouts.rewards.calibrate(matrix(rows).reshape(-1, len(rollouts.rewards.names)), rollouts.rewards.uncalibrated)

    def state_dict(self) -> dict[str, Any]:
        return {"experts": list(self._experts.items()), "greedy": self._greedy}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._experts = {tuple(pair): row for pair, row in state["experts"]}
        self._greedy = state["greedy"]
