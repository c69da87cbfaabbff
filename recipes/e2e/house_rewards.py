"""The rewards of the house-style experiment, as a user might write them: each on a scale of its own."""

import random
import re
from typing import Any

from irltt.faithfulness.claims import precision
from irltt.metrics.overlap import repetition
from irltt.tables.example import Table


def invention(completions: list[str], tables: list[Table], **_: Any) -> list[float]:
    return [1 - precision(table, text) for table, text in zip(tables, completions, strict=True)]


def variety(completions: list[str], **_: Any) -> list[float]:
    return [100 * repetition(text) for text in completions]


def words(completions: list[str], **_: Any) -> list[int]:
    return [len(text.split()) for text in completions]


def sentences(completions: list[str], **_: Any) -> list[int]:
    return [len(re.findall(r"\w[^.!?]*(?:\.\d[^.!?]*)*", text)) for text in completions]


def name_first(completions: list[str], tables: list[Table], **_: Any) -> list[bool]:
    names = [next(slot["value"] for slot in table if slot["slot"] == "name") for table in tables]
    return [_bare(text).startswith(_bare(name)) for name, text in zip(names, completions, strict=True)]


def noise(completions: list[str], **_: Any) -> list[float]:
    return [random.Random(text).uniform(0, 10) for text in completions]


def _bare(text: str) -> str:
    return text.lower().removeprefix("the ")
