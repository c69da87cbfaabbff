"""Fit the judge's `quality` to what people made of some texts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import torch
from more_itertools import take

from irltt.faithfulness.checks import Case, Check
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.quality import Quality
from irltt.faithfulness.judging.signals import SIGNALS
from irltt.irl.learner import matrix
from irltt.irl.learners.conditional import ConditionalLearner
from irltt.irl.maths.conditional import Logit
from irltt.irl.reward import LearnedReward
from irltt.sheets.sheet import read_examples
from irltt.tables.example import Example
from irltt.tables.io.notes import Notes

logger = logging.getLogger(__name__)

Signals = Mapping[str, float]

MOST_REVIEWED = 300  # rows; the judge reads each of their texts again
FEWEST_REVIEWED = 10  # texts
# How far a review may move the log-odds of a usual text, and the factor on the shipped ones: standard deviations.
_DOUBTS = (1.0, 0.3)
# With this many noes and as many yeses, a review counts as much as the weights that it starts from. A few noes for a
# reason that no signal shows must not erase those.
_TRUST = 20


class _Silence(Notes):
    """What there is to say of the fit's own rows would mean nothing to a user."""

    def __call__(self, *_: Any, **__: Any) -> None:
        pass


def learn_from_review(judge: Judge, examples: Sequence[Example]) -> int:
    """Refit the judge's quality to the examples' feedback, starting from its own. Return how many texts had some."""
    reviewed = take(MOST_REVIEWED, (each for each in examples if each.feedback))
    judged = [(number, example, each) for number, example in enumerate(reviewed) for each in example.feedback]
    judged = [(number, example, each) for number, example, each in judged if each["kind"] != "rating"]
    if len(judged) < FEWEST_REVIEWED:
        return 0
    checks = judge.check([Case(example.table, each["text"]) for _, example, each in judged], progress=True)
    accepted = [each["value"] > 0 for *_, each in judged]
    judge.quality = refitted(judge.quality, checks, accepted, [number for number, *_ in judged])
    logger.info(
        "The judge has learned from your review of %d texts, of which you accepted %d", len(judged), sum(accepted)
    )
    return len(judged)


def refitted(quality: Quality, checks: Sequence[Check], accepted: Sequence[bool], tables: Sequence[int]) -> Quality:
    """Only the texts without a fault count, since a fault decides by itself.

    A review that accepts all of them, or none, moves only the point at which texts pass.
    """
    counts = [not check.faults for check in checks]
    signals = [check.signals for check in compress(checks, counts)]
    accepted, tables = list(compress(accepted, counts)), list(compress(tables, counts))
    if rarer := min(accepted.count(True), accepted.count(False)):
        rows = [{"prompt": str(table), "label": own} for table, own in zip(tables, accepted, strict=True)]
        reward = fitted_reward(signals, rows, quality.weights)
        quality = _moved(quality, reward.weights, signals, share=rarer / (rarer + _TRUST))
        quality = replace(quality, evidence=reward.evidence)
    return calibrated(quality, signals, accepted, _DOUBTS)


def _moved(quality: Quality, weights: Mapping[str, float], signals: Sequence[Signals], share: float) -> Quality:
    """Go a `share` of the way to these weights, and leave the texts' mean log-odds as they are."""
    old, new = (
        matrix([each.total(own) for own in signals]) for each in (quality, replace(quality, weights=dict(weights)))
    )
    if not (old.std() and new.std()):
        return quality
    factor = (old.std() / new.std()).item()
    mixed = {name: (1 - share) * own + share * factor * weights[name] for name, own in quality.weights.items()}
    return replace(quality, weights=mixed, offset=quality.offset + share * (old - factor * new).mean().item())


def fitted_reward(signals: Sequence[Signals], rows: Sequence[dict[str, Any]], start: Any = None) -> LearnedReward:
    """Each row has a text's "prompt", which names its table, and its "label" or its "rating"."""

    def looked_up(name: str) -> Any:
        return lambda completions: [signals[int(number)][name] for number in completions]

    rewards = {name: looked_up(name) for name in SIGNALS}
    learner = ConditionalLearner()
    learner.is_quiet = True  # a signal that never varies is nothing that a user can mend
    reward = LearnedReward(rewards, start, weight_learner=learner, reward_directions=dict.fromkeys(SIGNALS, 1))
    judged = [row | {"completion": str(number)} for number, row in enumerate(rows)]
    return reward.fit(read_examples(judged, purpose="train", finds_prompts=True, note=_Silence()))


def calibrated(
    quality: Quality, signals: Sequence[Signals], accepted: Sequence[bool], doubts: tuple[float, float]
) -> Quality:
    """Shift and stretch the log-odds, so that a text's quality is the chance that it is accepted (Platt 1999)."""
    odds = matrix([quality.total(own) + quality.offset for own in signals])
    features = torch.stack([torch.ones_like(odds), odds], 1) * (2 * matrix(accepted) - 1)[:, None]
    pairs = torch.stack([features, torch.zeros_like(features)], 1)
    logit = Logit(pairs, torch.ones_like(odds), matrix([0, 1]), matrix(doubts).pow(-2).diag())
    shift, factor = logit.fit(matrix([0, 1])).tolist()
    weights = {name: factor * weight for name, weight in quality.weights.items()}
    return replace(quality, weights=weights, offset=factor * quality.offset + shift)
