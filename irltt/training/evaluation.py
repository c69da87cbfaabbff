"""Decode a data set as users will, and score the texts."""

import math
from typing import NamedTuple

from irltt.metrics.protocols import paper_scores
from irltt.policies.modes import evaluating
from irltt.training.rollouts import Rollouts, matrix


class _Row(NamedTuple):
    text: str
    components: list[float]
    nll: float
    tokens: int


def evaluate_corpus(rollouts: Rollouts) -> tuple[list[str], dict[str, float]]:
    """The texts, and the paper's scores with the references' loss and the unscaled mean of every other reward."""
    corpus, batch_size = rollouts.corpus, rollouts.args.per_device_eval_batch_size
    rows = rollouts.each_table(lambda batch: _evaluate(rollouts, batch), range(len(corpus)), "Evaluating", batch_size)
    texts = [row.text for row in rows]
    scores = paper_scores(texts, corpus.examples)
    if tokens := sum(row.tokens for row in rows):
        scores["loss"] = sum(row.nll for row in rows) / tokens
    means = matrix([row.components for row in rows]).nanmean(0).tolist()
    others = {name: mean for name, mean in zip(rollouts.rewards.names, means, strict=True) if not math.isnan(mean)}
    return texts, scores | {name: mean for name, mean in others.items() if name not in scores}


def _evaluate(rollouts: Rollouts, indices: list[int]) -> list[_Row]:
    corpus, policy = rollouts.corpus, rollouts.corpus.policy
    texts = rollouts.decode(indices)
    nll = [0.0] * len(indices)
    if pairs := [(row, ids) for row, index in enumerate(indices) for ids in corpus.targets[index]]:
        owners, targets = zip(*pairs, strict=True)
        with evaluating(policy.model), rollouts.autocast():
            scores = policy.score([text.example.table for text in texts], owners, targets)
        for owner, log_prob in zip(owners, scores.log_probs.tolist(), strict=True):
            nll[owner] -= log_prob
    tokens = [sum(map(policy.target_size, corpus.targets[index])) for index in indices]
    components = rollouts.raw_components(texts).tolist()
    return list(map(_Row, [item.text for item in texts], components, nll, tokens))
