"""The rollout loop: inverse-CDF sampling that drops rows as they finish."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor


class Decoder(Protocol):
    """A model part-way through writing a batch of texts."""

    def step(self, tokens: Tensor | None) -> Tensor:
        """Read one token a row (`None` at the start), and give the logits of the next: (rows, vocabulary)."""

    def select(self, rows: Tensor) -> None:
        """Go on with these rows only. A row may be named several times."""


@dataclass
class Sample:
    owner: int  # the index of its table in the batch
    ids: list[int]  # with the end token, unless it reached the length limit
    log_prob: float  # of all its tokens, when they were drawn


def inverse_cdf(probabilities: Tensor, uniforms: Tensor) -> Tensor:
    """One index a row. With `uniforms` in (0, 1], an index without mass is never drawn."""
    cumulative = probabilities.cumsum(-1)
    drawn = torch.searchsorted(cumulative, uniforms[:, None] * cumulative[:, -1:])[:, 0]
    return drawn.clamp(max=probabilities.shape[-1] - 1)  # NaN logits then surface as a loss that is not finite


def draw(decoder: Decoder, uniforms: Tensor, eos_id: int, temperature: float) -> list[Sample]:
    """`uniforms` (tables, samples, length) decides every token, so a sample does not depend on its batch."""
    tables, samples, max_length = uniforms.shape
    uniforms = uniforms.flatten(0, 1)
    ids = torch.full_like(uniforms, -1, dtype=torch.long)
    log_probs = torch.zeros(len(ids), dtype=torch.float64, device=ids.device)
    active = torch.arange(len(ids), device=ids.device)

    # The first step reads the table, so it runs once a table and is then shared.
    logits = decoder.step(None).repeat_interleave(samples, 0)
    decoder.select(active // samples)
    for position in range(max_length):
        probabilities = (logits.float() / temperature).softmax(-1)
        tokens = inverse_cdf(probabilities, uniforms[active, position])
        ids[active, position] = tokens
        log_probs[active] += probabilities.gather(1, tokens[:, None])[:, 0].log()
        going = (tokens != eos_id).nonzero()[:, 0]
        if not len(going) or position == max_length - 1:
            break
        if len(going) < len(active):
            active, tokens = active[going], tokens[going]
            decoder.select(going)
        logits = decoder.step(tokens)

    return [
        Sample(index // samples, [token for token in row if token >= 0], log_prob)
        for index, (row, log_prob) in enumerate(zip(ids.tolist(), log_probs.tolist(), strict=True))
    ]
