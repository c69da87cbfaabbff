"""What samples are measured against: the experts' texts and the warm start's greedy ones. Each is scored once."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from irltt.training.randomness import stream
from irltt.training.rollouts import Rollouts, matrix


class Yardsticks:
    def __init__(self, rollouts: Rollouts) -> None:
        self.rollouts = rollouts
        self._experts: dict[tuple[int, int], list[float]] = {}  # raw components, by example and reference
        self._greedy: dict[int, list[float]] = {}

    def prepare(self) -> None:
        """Do what needs the warm start, before training changes it."""
        rollouts, args = self.rollouts, self.rollouts.args
        if args.advantage == "greedy_baseline":
            self._score_greedy(range(len(rollouts.corpus)))
        if rollouts.rewards.uncalibrated:
            pool = rollouts.corpus.referenced or list(range(len(rollouts.corpus)))
            indices = stream(args.seed, "scaling").permutation(pool)[: args.num_weight_samples].tolist()
            self._score_greedy(indices)
            # The stand-in perplexity of an empty text must not become the end of the scale.
            rows = [self._greedy[index][1:] for index in indices if self._greedy[index][0]]
            rows += self._score_experts({index: 0 for index in indices if rollouts.corpus.targets[index]})
            rollouts.rewards.calibrate(matrix(rows).reshape(-1, len(rollouts.rewards.names)))

    def experts(self, references: Mapping[int, int]) -> Tensor:
        """The components of one reference for each example."""
        return self.rollouts.rewards.scaled(matrix(self._score_experts(references)))

    def greedy(self, indices: Sequence[int]) -> Tensor:
        return self.rollouts.rewards.scaled(matrix([self._greedy[index][1:] for index in indices]))

    def _score_experts(self, references: Mapping[int, int]) -> list[list[float]]:
        def score(indices: list[int]) -> list[list[float]]:
            texts = [self.rollouts.corpus.expert(index, references[index]) for index in indices]
            return self.rollouts.raw_components(texts).tolist()

        new = [pair[0] for pair in references.items() if pair not in self._experts]
        scores = self.rollouts.each_table(score, new, "Scoring the experts")
        self._experts |= {(index, references[index]): row for index, row in zip(new, scores, strict=True)}
        return [self._experts[pair] for pair in references.items()]

    def _score_greedy(self, indices: Sequence[int]) -> None:
        """Keep each text's length in characters, then its raw components."""

        def score(batch: list[int]) -> list[list[float]]:
            texts = self.rollouts.decode(batch, num_beams=1, do_sample=False)
            lengths = matrix([[len(item.text)] for item in texts])
            return torch.cat([lengths, self.rollouts.raw_components(texts)], 1).tolist()

        new = [index for index in indices if index not in self._greedy]
        self._greedy |= zip(new, self.rollouts.each_table(score, new, "Scoring the warm start"), strict=True)

    def state(self) -> dict[str, Any]:
        return {"experts": list(self._experts.items()), "greedy": list(self._greedy.items())}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._experts = {tuple(pair): row for pair, row in state["experts"]}
        self._greedy = dict(state["greedy"])
