"""Tell a claim of fact, which a row must bear out, from harmless pitch such as "Treat yourself"."""

import functools
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from irltt.faithfulness.judging.entailment import Entailment, Question

_OPINION, _FEATURE = "This is an opinion.", "This states a specific feature of the product."


@functools.cache
def fact_words() -> re.Pattern[str]:
    """The model takes "our organic one" for an opinion, so such words overrule it. So does any figure."""
    return re.compile("|".join(pattern.pattern for pattern in fact_topics().values()) + r"|\d+", re.IGNORECASE)


@functools.cache
def fact_topics() -> dict[str, re.Pattern[str]]:
    """Give the words that make a claim of fact, by what they are about."""
    _, *sections = Path(__file__).with_name("fact_words.txt").read_text(encoding="utf-8").split("\n# ")
    lines = (section.splitlines() for section in sections)
    return {topic: re.compile(rf"\b(?:{'|'.join(words)})\b", re.IGNORECASE) for topic, *words in lines}


def strange_fact_words(text: str, known: str, topics: Collection[str] = ()) -> list[re.Match[str]]:
    """Find the words of fact, of any topic or of these, that begin like no word in `known`."""
    patterns = [pattern for topic, pattern in fact_topics().items() if topic in topics or not topics]
    return [word for each in patterns for word in each.finditer(text) if word[0][:4].lower() not in known.lower()]


def leanings(entailment: Entailment, remarks: Sequence[str]) -> list[float]:
    """For each remark, the log-odds by which the model takes it for an opinion rather than a feature."""
    answers = entailment.ask([Question((remark,), kind) for remark in remarks for kind in (_OPINION, _FEATURE)])
    return [opinion.log_odds - feature.log_odds for opinion, feature in zip(answers[::2], answers[1::2], strict=True)]
