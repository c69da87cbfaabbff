"""Tell a claim of fact, which a row must bear out, from harmless pitch such as "Treat yourself"."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from irltt.faithfulness.judging.entailment import Entailment, Question

_OPINION, _FEATURE = "This is an opinion.", "This states a specific feature of the product."


@functools.cache
def fact_words() -> re.Pattern[str]:
    """The model takes "our organic one" for an opinion, so such words overrule it. So does any figure."""
    lines = Path(__file__).with_name("fact_words.txt").read_text(encoding="utf-8").splitlines()
    return re.compile(rf"(?i)\b(?:{'|'.join(line for line in lines if not line.startswith('#'))})\b|\d+")


def leanings(entailment: Entailment, remarks: Sequence[str]) -> list[float]:
    """For each remark, the log-odds by which the model takes it for an opinion rather than a feature."""
    answers = entailment.ask([Question((remark,), kind) for remark in remarks for kind in (_OPINION, _FEATURE)])
    return [opinion.log_odds - feature.log_odds for opinion, feature in zip(answers[::2], answers[1::2], strict=True)]
