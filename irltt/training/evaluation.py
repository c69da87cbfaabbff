"""Decode a data set as users will, and score the texts."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import EvalPrediction

from irltt.irl.learner import matrix
from irltt.metrics.names import WITH_PARENT
from irltt.metrics.protocols import Scoresheet
from irltt.packed.language import WeightedSequence
from irltt.policies.modes import evaluating
from irltt.pretrained.saved import predictions_file
from irltt.settings.checking import checked
from irltt.storage.files import json_lines, write_text
from irltt.tables.example import Example
from irltt.training.corpus import Corpus
from irltt.training.rollouts import Rollouts


class _Row(NamedTuple):
    text: str
    ids: list[int]
    cut_off: bool
    components: list[float]
    nll: float
    tokens: int


@dataclass
class Evaluation:
    """The texts that a model wrote for a data set, and their scores."""

    examples: list[Example]
    texts: list[str]
    cut_off: list[bool]
    scores: dict[str, float]

    def save(self, folder: Path, split: str) -> None:
        """Write the texts beside their tables, for the report and for `irltt evaluate`."""
        records = (
            {"id": example.id, "text": text, "cut_off": cut_off, "table": example.table}
            for example, text, cut_off in zip(self.examples, self.texts, self.cut_off, strict=True)
        )
        write_text(predictions_file(folder, split), json_lines(records))


def evaluate_corpus(rollouts: Rollouts, compute_metrics: Any = None) -> Evaluation:
    """Give the protocol's scores. Unless `quick_eval` is set, add the references' loss and each reward's mean."""
    corpus, args = rollouts.corpus, rollouts.args
    rows = rollouts.each_table(
        lambda batch: _evaluate(rollouts, batch), range(len(corpus)), "Evaluating", args.per_device_eval_batch_size
    )
    texts = [row.text for row in rows]
    extras = ["parent"] if "parent" in rollouts.rewards.names or args.best_by in WITH_PARENT else []
    scores = Scoresheet(texts, corpus.examples, args.protocol, extras).figures()
    if tokens := sum(row.tokens for row in rows):
        scores["loss"] = sum(row.nll for row in rows) / tokens
    means = matrix([row.components for row in rows]).nanmean(0).tolist()
    for name, mean in zip(rollouts.rewards.names, means, strict=True):
        if not math.isnan(mean) and (name not in scores or name == "overall"):  # a user's reward may have that name
            scores[name] = mean
    if compute_metrics:
        own = checked("the result of compute_metrics", compute_metrics(_prediction(corpus, rows)), dict[str, float])
        scores |= {name.removeprefix("eval_"): value for name, value in own.items()}
    return Evaluation(corpus.examples, texts, [row.cut_off for row in rows], scores)


def _prediction(corpus: Corpus, rows: list[_Row]) -> EvalPrediction:
    """Token ids, as `Seq2SeqTrainer` gives them with `predict_with_generate`, and the texts beside them."""

    def padded(sequences: list[list[int]], value: int) -> np.ndarray:
        return pad_sequence([torch.tensor(ids, dtype=torch.long) for ids in sequences], True, value).numpy()

    labels = [targets[0] if targets else [] for targets in corpus.targets]
    prediction = EvalPrediction(
        padded([r.ids for r in rows], corpus.policy.tokenizer.pad_token_id), padded(labels, -100)
    )
    prediction.texts = [row.text for row in rows]
    prediction.references = [example.references for example in corpus.examples]
    return prediction


def _evaluate(rollouts: Rollouts, indices: list[int]) -> list[_Row]:
    args, policy = rollouts.args, rollouts.corpus.policy

    wanted = [not args.quick_eval or name == args.best_by for name in ("loss", *rollouts.rewards.names)]
    texts = rollouts.decode(indices)
    losses = _losses(rollouts, indices) if wanted[0] else [(0.0, 0)] * len(indices)
    components = rollouts.raw_components(texts, torch.tensor([wanted[1:]] * len(texts))).tolist()
    return [
        _Row(item.text, item.ids, policy.is_cut_off(item.ids), own, *loss)
        for item, own, loss in zip(texts, components, losses, strict=True)
    ]


def _losses(rollouts: Rollouts, indices: list[int]) -> list[tuple[float, int]]:
    """For each table, the negative log-likelihood of all its references, and their tokens."""
    corpus, policy = rollouts.corpus, rollouts.corpus.policy
    nll = [0.0] * len(indices)
    if references := [WeightedSequence(row, ids) for row, index in enumerate(indices) for ids in corpus.targets[index]]:
        with evaluating(policy.model), rollouts.autocast():
            log_probs = policy.log_probs(corpus.tables(indices), references)
        for reference, log_prob in zip(references, log_probs.tolist(), strict=True):
            nll[reference.owner] -= log_prob
    tokens = [sum(map(policy.target_size, corpus.targets[index])) for index in indices]
    return list(zip(nll, tokens, strict=True))
