"""The baselines for citations: python recipes/structured/citation_baselines.py ge mmrn --seconds 60 --data_dir CORA"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import torch
from beam import iterative_beam_search
from comparing import Bench, Predict, main
from policy import Policy
from torch import Tensor, nn

from irltt.structured.search import Reward
from irltt.structured.task import Batch

_SIZE = 50


class Words(nn.Embedding):
    """The sum of the vectors of a token's traits, which are those that the energy network sees."""

    def __init__(self, config: Any, size: int = _SIZE) -> None:
        super().__init__(len(config.traits) + 1, size, padding_idx=0)

    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids).sum(2)


class MarginPolicy(Policy):
    """MMRN (Peng et al. 2017): of a beam's paths, that of the best reward must outscore the worst violator."""

    beams, exploration = 10, 1.0

    def loss(self, batch: Batch, reward: Reward) -> Tensor:
        words, rows = self.read(batch.inputs[0]), np.arange(len(batch.items))
        real = torch.from_numpy(np.arange(words.shape[1]) < batch.sizes[:, None])
        with torch.no_grad():
            paths, scores = self._search(words, real, self.exploration)
        earned = torch.tensor(reward(rows.repeat(self.beams), paths.flatten(0, 1).numpy())).view(len(rows), -1)
        best, worst = earned.argmax(1), (scores - earned).argmax(1)
        pair = torch.cat([paths[rows, best], paths[rows, worst]])
        logits = self.unroll(words.repeat(2, 1, 1), lambda _, place: pair[:, place])[1]
        good, bad = (logits.gather(2, pair[..., None])[..., 0] * real.repeat(2, 1)).sum(1).chunk(2)
        return (earned[rows, best] - earned[rows, worst] - good + bad).relu().mean()

    def predict(self, batch: Batch) -> np.ndarray:
        return self._search(self.read(batch.inputs[0]), batch.inputs[1], 0.0)[0][:, 0].numpy()

    def _search(self, words: Tensor, real: Tensor, noise: float) -> tuple[Tensor, Tensor]:
        """Paths (B, beams, V) and their scores. With `noise`, the beam explores."""
        count, each = len(words), torch.arange(len(words))[:, None]
        paths, state = torch.full((count, self.beams, 1), self.values), None
        scores = torch.tensor([0.0] + [-1e9] * (self.beams - 1)).expand(count, -1)
        ended = torch.tensor([0.0] + [-1e9] * (self.values - 1))  # padding has one value
        for own, is_real in zip(words.unbind(1), real.unbind(1), strict=True):
            logits, state = self.step(own.repeat_interleave(self.beams, 0), paths[..., -1].flatten(), state)
            totals = (
                scores[..., None] + logits.view(count, self.beams, -1).where(is_real[:, None, None], ended)
            ).flatten(1)
            chosen = (totals + noise * torch.randn_like(totals)).topk(self.beams).indices
            scores, beam = totals.gather(1, chosen), chosen // self.values
            paths = torch.cat([paths[each, beam], chosen[..., None] % self.values], 2)
            state = state.view(count, self.beams, -1)[each, beam].flatten(0, 1)
        return paths[..., 1:], scores


class ChainCrf(nn.Module):
    """GE (Mann and McCallum 2010): the mean marginals on each cue's tokens are pulled towards the cue's fields."""

    certainty = 0.98

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.fields, self.cues = bench.config.fields, bench.task.rules.cues
        self.unary, self.pairs = Words(bench.config, len(self.fields)), nn.Parameter(3 * torch.eye(len(self.fields)))
        nn.init.zeros_(self.unary.weight)

    def marginals(self, batch: Batch) -> Tensor:
        scores, real = self.unary(batch.inputs[0]).softmax(2).unbind(1), batch.inputs[1][..., None].unbind(1)
        pairs, ahead, back = self.pairs.exp(), [scores[0]], [torch.ones_like(scores[0])]
        for place in range(1, len(scores)):
            ahead.append(nn.functional.normalize(ahead[-1] @ pairs * scores[place], 1))
            back.append(nn.functional.normalize((back[-1] * scores[-place]) @ pairs.T, 1).where(real[-place], 1.0))
        return nn.functional.normalize(torch.stack(ahead, 1) * torch.stack(back[::-1], 1), 1, 2)

    def loss(self, batch: Batch, _: Reward) -> Tensor:
        cues = [self.cues(item.input) for item in batch.items]
        marks = torch.from_numpy(np.hstack([np.stack([marked for marked, _ in own]) for own in cues])).float()
        implied = torch.tensor([[field in fields for field in self.fields] for _, fields in cues[0]]).float()
        targets = self.certainty * nn.functional.normalize(implied, 1) + (1 - self.certainty) / len(self.fields)
        means = nn.functional.normalize(marks, 1) @ self.marginals(batch)[batch.inputs[1]]
        return -(targets * (means + 1e-9).log())[marks.any(1)].sum()

    def predict(self, batch: Batch) -> np.ndarray:
        return self.marginals(batch).argmax(2).numpy()


def recurrent(kind: type[Policy], baseline: str, bench: Bench, args: argparse.Namespace) -> Predict:
    policy = kind(Words(bench.config), _SIZE, len(bench.config.fields), args.entropy, baseline)
    return bench.fit(policy, args.seconds, args.learning_rate)


METHODS = {
    "beam": iterative_beam_search,
    "pg_average": partial(recurrent, Policy, "average"),
    "pg_linear": partial(recurrent, Policy, "linear"),
    "mmrn": partial(recurrent, MarginPolicy, "average"),
    "ge": lambda bench, args: bench.fit(ChainCrf(bench), args.seconds, args.learning_rate),
}

if __name__ == "__main__":
    main("citations_rules.yaml", "citation_baselines", METHODS)
