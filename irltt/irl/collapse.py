"""Notice when a policy gains reward by ruining its texts."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from irltt.metrics.overlap import repetition
from irltt.rewards.reward_set import Completion

logger = logging.getLogger(__name__)

WINDOW = 128  # the texts that are measured together
_LOOPING = 0.7  # a text loops if a smaller share of its trigrams is distinct
_RISE = 0.25  # how much the share of looping or of copied texts must have grown
_SHORT = 20  # characters
_STRETCH = 2.5  # the factor by which the length must differ from both the first texts' and the references'


@dataclass
class _Window:
    means: Tensor  # of each reward
    length: float  # in characters, which suits scripts without spaces too
    loops: float  # the share of texts that loop
    copies: float  # the share that was also written for a different table


class CollapseWatch:
    """Compares the latest samples with the first, and warns once of each way in which they have collapsed."""

    def __init__(self) -> None:
        self._texts: list[Completion] = []
        self._scores: list[Tensor] = []
        self._first: _Window | None = None
        self._warned: set[str] = set()

    def add(self, texts: Sequence[Completion], scores: Tensor, weights: Tensor) -> None:
        """Take a batch of samples with their scores (texts, rewards), and the weights that now train the policy."""
        self._texts += texts
        self._scores.append(scores)
        if len(self._texts) < WINDOW:
            return
        now = _measure(self._texts, torch.cat(self._scores))
        first = self._first = self._first or now
        if (now.means - first.means).nan_to_num(0.0) @ weights > 0:
            for kind, sign in _signs(first, now, [text for item in self._texts for text in item.references]):
                if kind not in self._warned:
                    logger.warning("the reward is rising while the texts collapse: %s. Read the samples", sign)
                    self._warned.add(kind)
        self._texts, self._scores = [], []


def _measure(texts: Sequence[Completion], scores: Tensor) -> _Window:
    prompts = Counter(text for text, _ in {(item.text, item.prompt) for item in texts})
    [(commonest, count)] = Counter(item.text for item in texts).most_common(1)
    # Short answers, such as yes and no, rightly recur, unless one of them has driven out the others.
    suspects = {text for text in prompts if len(text) > _SHORT or (text == commonest and count > 0.9 * len(texts))}
    return _Window(
        means=scores.nanmean(0),
        length=fmean(len(item.text) for item in texts),
        loops=fmean(0 < repetition(item.text) < _LOOPING for item in texts),
        copies=fmean(prompts[item.text] > 1 and item.text in suspects for item in texts),
    )


def _signs(first: _Window, now: _Window, references: Sequence[str]) -> Iterator[tuple[str, str]]:
    if now.loops > first.loops + _RISE:
        yield "loops", f"{now.loops:.0%} of them loop, and {first.loops:.0%} did at first; add or favour 'repetition'"
    if now.copies > first.copies + _RISE:
        shares = f"{now.copies:.0%} of them are also written for other inputs, and {first.copies:.0%} were at first"
        yield "sameness", f"{shares}; add a reward that depends on the input"
    usual = [first.length, *([fmean(map(len, references))] if references else [])]
    if not min(usual) / _STRETCH <= now.length <= max(usual) * _STRETCH:
        lengths = f"they have {now.length:.0f} characters, and had {first.length:.0f} at first"
        yield "length", f"{lengths}; add a reward for their length, or raise the KL penalty"
