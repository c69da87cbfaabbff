"""Sample texts token by token, and drop each from the batch when it ends."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

# Finding the finished rows makes the host wait for an accelerator, so there it is done only every few tokens.
_TOKENS_BETWEEN_CHECKS = {"cpu": 1, "accelerator": 8}


class Decoder(Protocol):
    """A model part-way through writing a batch of texts."""

    def step(self, tokens: Tensor | None) -> Tensor:
        """Read one token a row (`None` at the start), and give the logits of the next: (rows, vocabulary)."""

    def select(self, rows: Tensor) -> None:
        """Replace the batch by the given rows of it. Leaving a row out drops it, and repeating a row copies it.

        The rows of one table must stay next to each other, and the tables must keep their order.
        """


@dataclass
class Sample:
    """A text that the policy drew for one table of a batch."""

    owner: int  # the index of its table in the batch
    ids: list[int]  # with the end token, unless it reached the length limit
    log_prob: float  # of all its tokens, when they were drawn


def inverse_cdf(probabilities: Tensor, uniforms: Tensor) -> Tensor:
    """Draw one index from each row of `probabilities`. With `uniforms` in (0, 1], one without mass is never drawn."""
    cumulative = probabilities.cumsum(-1)
    drawn = torch.searchsorted(cumulative, uniforms[:, None] * cumulative[:, -1:])[:, 0]
    return drawn.clamp(max=probabilities.shape[-1] - 1)  # NaN logits then surface as a loss that is not finite


def draw(
    decoder: Decoder,
    uniforms: Tensor,
    stop_ids: list[int],
    temperature: float,
    forced_id: int | None = None,
    min_p: float = 0.0,
) -> list[Sample]:
    """Draw samples. The random numbers, shaped (tables, samples, length), decide every token, whatever the batch.

    With a `forced_id`, every sample begins with that token. It counts with the model's own probability, as in scoring.
    With `min_p`, no token is drawn whose probability is under that share of the likeliest token's.
    """
    tables, samples, max_length = uniforms.shape
    uniforms = uniforms.flatten(0, 1)
    ids = torch.full_like(uniforms, -1, dtype=torch.long)
    log_probs = torch.zeros_like(uniforms)
    active = torch.arange(len(ids), device=ids.device)
    going = torch.ones_like(active, dtype=torch.bool)
    interval = _TOKENS_BETWEEN_CHECKS["cpu" if ids.is_cpu else "accelerator"]

    # The first step reads the table, so it runs once a table and is then shared.
    logits = decoder.step(None).repeat_interleave(samples, 0)
    decoder.select(active // samples)
    for position in range(max_length):
        logits = logits.float() / temperature
        if position == 0 and forced_id is not None:
            tokens, log_prob = torch.full_like(active, forced_id), logits.log_softmax(-1)[:, forced_id]
        else:
            probabilities = logits.softmax(-1)
            likely = probabilities * (probabilities >= min_p * probabilities.amax(1, True)) if min_p else probabilities
            tokens = inverse_cdf(likely, uniforms[:, position][active])
            log_prob = probabilities.gather(1, tokens[:, None])[:, 0].log()
        ids[:, position].index_copy_(0, active, tokens.where(going, -1))
        log_probs[:, position].index_copy_(0, active, log_prob)
        for stop in stop_ids:
            going &= tokens != stop
        if position == max_length - 1:
            break
        if (position + 1) % interval == 0 and len(rows := going.nonzero()[:, 0]) < len(active):
            if not len(rows):
                break
            active, tokens, going = active[rows], tokens[rows], going[rows]
            decoder.select(rows)
        logits = decoder.step(tokens)

    log_probs = log_probs.where(ids >= 0, 0).cpu().double().sum(1)
    return [
        Sample(index // samples, [token for token in row if token >= 0], log_prob)
        for index, (row, log_prob) in enumerate(zip(ids.tolist(), log_probs.tolist(), strict=True))
    ]
