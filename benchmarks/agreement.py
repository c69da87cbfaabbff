"""Measure how well a score tells sound texts from faulty ones."""

from collections.abc import Sequence

import numpy as np


def auc(sound: Sequence[float], faulty: Sequence[float]) -> float:
    """Return the chance that a sound text scores higher than a faulty one. A tie counts as a half.

    Example:
        >>> auc([0.9, 0.5], [0.5, 0.1])
        0.875
    """
    return float((np.sign(np.subtract.outer(sound, faulty)).mean() + 1) / 2)


def caught(sound: Sequence[float], faulty: Sequence[float], false_alarms: float) -> float:
    """Return the share of faulty texts under the highest threshold that flags at most `false_alarms` of the sound.

    Example:
        >>> caught([0.2, 0.6, 0.8, 0.9], [0.1, 0.5, 0.6, 0.7], false_alarms=0.25)
        0.5
    """
    return float(np.mean(np.less(faulty, sorted(sound)[int(false_alarms * len(sound))])))
