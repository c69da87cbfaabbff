"""The multi-label task has a binary variable for each label, and its reward is an example's F1."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any
from unicodedata import normalize

import numpy as np
import torch
from pydantic import FiniteFloat

from irltt.errors import InputError, check_known, located
from irltt.settings.checking import checked
from irltt.structured.arff_files import read_arff
from irltt.structured.networks import MultiLabelEnergy
from irltt.structured.search import Reward
from irltt.structured.task import Batch, Encoded, Item, Records, Task, check_same, filled_lines, numbering

logger = logging.getLogger(__name__)


class MultiLabel(Task):
    """The task of giving an example any number of labels.

    A record has `features` (a dict, a list of names or a vector) or a `text`, whose words are its features. Its gold
    output is `labels`. The reward is the example's F1, `2 |predicted ∩ gold| / (|predicted| + |gold|)`.

    Args:
        labels: The labels to choose from. The default is those of the training examples. For an ARFF file, these
            are the attributes that are labels.

    Example:
        >>> task = MultiLabel()
        >>> items = task.read([{"text": "A tabby and a terrier", "labels": ["cat", "dog"]}])
        >>> round(task.score(items, [["cat"]]), 1)
        66.7
    """

    kind, metric, network = "multilabel", "f1", MultiLabelEnergy

    def __init__(self, labels: list[str] | None = None) -> None:
        self.labels = labels

    def options(self) -> Any:
        return self.labels

    def _records(self, path: Path, encoding: str | None) -> Records:
        if path.suffix.lower() == ".arff":
            return ((f"row {n}", record) for n, record in enumerate(read_arff(path, encoding, self.labels), 1))
        if path.suffix.lower() == ".txt":
            return filled_lines(path, encoding)
        return super()._records(path, encoding)

    def _parse(self, record: dict[str, Any]) -> tuple[dict[str, float], list[str] | None]:
        if (features := record.get("features")) is None:
            if "text" not in record:
                raise InputError("has neither 'features' nor 'text'")
            features = re.findall(r"\w+", normalize("NFC", checked("text", record["text"], str)).lower())
        if isinstance(features, list):
            are_names = all(isinstance(each, str) for each in features)
            features = dict.fromkeys(features, 1.0) if are_names else {str(n): v for n, v in enumerate(features)}
        values = checked("features", features, dict[str, FiniteFloat])
        return {name: value for name, value in values.items() if value}, self._labels_of(record)

    def _labels_of(self, record: dict[str, Any]) -> list[str] | None:
        given = checked("labels", record.get("labels"), list[str | int] | None)
        if given and all(label in (0, 1) for label in given):
            if self.labels and len(given) == len(self.labels) and not {"0", "1"} <= set(self.labels):
                return [label for label, is_on in zip(self.labels, given, strict=True) if is_on]
            if len(set(given)) < len(given):
                raise InputError(f"labels is a vector of 0 and 1; name its {len(given)} labels in the task's `labels`")
        return given and sorted(set(map(str, given)))

    def _vocabulary(self, items: Sequence[Item]) -> dict[str, Any]:
        labels = self.labels or sorted({label for item in items for label in item.gold or []})
        # A word that only one text has is dropped: it teaches little, and would be published with the model.
        counts = Counter(name for item in items for name in item.input)
        named = {name for item in items if item.record.get("features") is not None for name in item.input}
        features = sorted(name for name, count in counts.items() if count > 1 or name in named)
        if not labels or not features:
            raise InputError(f"the training examples have no {'features' if labels else 'labels; name them in labels'}")
        return {"labels": labels, "features": features}

    def check(self, items: Sequence[Item], config: Any) -> None:
        check_same("labels", self.labels, config.labels)
        for item in items:
            with located(f"training example {item.id}"):
                check_known("label", item.gold or [], config.labels)

    def identity(self, item: Item) -> str:
        return repr(sorted(item.input.items()))

    def encode(self, items: Sequence[Item], config: Any) -> list[Encoded]:
        numbers, encoded = numbering(config.features), []
        for item in items:
            known = {numbers[name]: value for name, value in item.input.items() if name in numbers} or {0: 0.0}
            gold = None if item.gold is None else [int(label in item.gold) for label in config.labels]
            inputs = torch.tensor(list(known)), torch.tensor(list(known.values()))
            encoded.append(Encoded(item, inputs, len(config.labels), gold))
        if blind := sum(not each.inputs[1].any() for each in encoded):
            if blind == len(items) > 1:
                raise InputError(f"no example has a feature that the model knows, such as {config.features[-1]!r}")
            logger.warning("%d of %d example(s) have no feature that the model knows", blind, len(items))
        return encoded

    def decode(self, output: Sequence[int], config: Any) -> list[str]:
        return [label for label, is_on in zip(config.labels, output, strict=True) if is_on]

    def reward(self, batch: Batch, config: Any) -> Reward:
        gold = batch.gold.astype(np.int32)
        sizes = gold.sum(1)

        def f1(rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
            hits, totals = np.einsum("ij,ij->i", gold[rows], outputs), sizes[rows] + np.einsum("ij->i", outputs)
            return np.where(totals, 2 * hits / np.maximum(totals, 1), 1.0)

        return f1

    def score(self, items: Sequence[Item], outputs: Sequence[list[str]]) -> float | None:
        pairs = [(set(item.gold), set(own)) for item, own in zip(items, outputs, strict=True) if item.gold is not None]
        return 100 * fmean(2 * len(a & b) / (len(a) + len(b)) if a or b else 1 for a, b in pairs) if pairs else None

    def describe(self, item: Item, output: list[str]) -> dict[str, Any]:
        return {"labels": output}
