"""`Quality`: the weights that turn the judge's signals into the chance that people accept a text."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from irltt.errors import InputError, reading
from irltt.faithfulness.judging import DEFAULT_FLUENCY_MODEL
from irltt.faithfulness.judging.signals import SIGNALS
from irltt.pretrained.saved import JUDGE_FILE
from irltt.storage.files import read_json, write_json

_SHIPPED = Path(__file__).with_name(JUDGE_FILE)


@dataclass
class Quality:
    """The content of `judge.json`. The shipped one is written by benchmarks/fit_quality.py.

    Attributes:
        weights: Those of a `LearnedReward` over the signals, scaled so that their sum and `offset` are log-odds.
        pass_mark: The least quality of a ready text.
        usual: The median of each signal among the texts that people accepted.
        model: The entailment model, unless it is in the same folder.
        evidence: What the weights were learned from, as in `LearnedReward.evidence`.
    """

    weights: dict[str, float]
    offset: float
    pass_mark: float
    usual: dict[str, float]
    model: str | None = None
    fluency_model: str = DEFAULT_FLUENCY_MODEL
    evidence: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path = _SHIPPED) -> "Quality":
        with reading(path, "a judge's weights"):
            quality = cls(**read_json(path))
        if not SIGNALS.keys() == quality.weights.keys() <= quality.usual.keys():
            raise InputError(f"{path}: does not weigh the signals {', '.join(SIGNALS)}; fit it again")
        return quality

    def save(self, folder: Path) -> None:
        write_json(folder / JUDGE_FILE, asdict(self))

    def total(self, signals: Mapping[str, float]) -> float:
        return sum(weight * signals[name] for name, weight in self.weights.items())

    def of(self, signals: Mapping[str, float]) -> float:
        return sigmoid(self.total(signals) + self.offset)

    def weakness(self, signals: Mapping[str, float]) -> str:
        """Say what costs a text most, against the usual one."""
        return SIGNALS[min(self.weights, key=lambda name: self.weights[name] * (signals[name] - self.usual[name]))]


def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
