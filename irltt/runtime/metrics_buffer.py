"""Collect what training measures between two logs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object

from irltt.rewards.reward_set import Completion
from irltt.storage.files import json_lines, replacing

SAMPLES_FILE = "samples.jsonl"


class MetricsBuffer:
    """Keeps running means of the steps' figures, and the latest sampled texts, until the next log.

    The texts go to `samples.jsonl` and never into the logs, because trackers and checkpoints take those elsewhere.
    """

    def __init__(self) -> None:
        self._totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])
        self._extra: dict[str, Sequence[Any]] = {}
        self._texts: list[dict[str, Any]] = []

    def add(self, name: str, values: Iterable[float]) -> None:
        for value in values:
            if not math.isnan(value):
                self._totals[name][0] += value
                self._totals[name][1] += 1

    def log_metric(self, name: str, value: float) -> None:
        """For rewards to call: the mean of `value` is logged as `name`."""
        self.add(name, [float(value)])

    def log_extra(self, column: str, values: Sequence[Any]) -> None:
        """For rewards to call: a value for each text, shown beside the logged ones."""
        self._extra[column] = values

    def add_texts(self, texts: Sequence[Completion], components: Mapping[str, Sequence[float]]) -> None:
        for name, values in components.items():
            self.add(f"rewards/{name}/mean", values)
        columns = {name: values for name, values in {**self._extra, **components}.items() if len(values) == len(texts)}
        rows = list({item.example.id: row for row, item in enumerate(texts)}.values())
        self._texts = [
            {name: values[row] for name, values in columns.items() if values[row] == values[row]}  # without NaN
            | {"id": texts[row].example.id, "table": texts[row].prompt, "text": texts[row].text}
            for row in rows
        ]
        self._extra = {}

    def take_means(self) -> dict[str, float]:
        """Give the means over all processes, which may have logged different names, and start afresh."""
        merged: dict[str, list[list[float]]] = defaultdict(list)
        for name, total in gather_object(list(self._totals.items())):
            merged[name].append(total)
        self._totals.clear()
        return {name: sum(total for total, _ in parts) / sum(n for _, n in parts) for name, parts in merged.items()}

    def write_texts(self, folder: Path, step: int, count: int) -> None:
        if self._texts[:count]:
            with (folder / SAMPLES_FILE).open("a", encoding="utf-8") as file:
                file.write(json_lines({"step": step, **record} for record in self._texts[:count]))
        self._texts = []


def forget_texts_after(folder: Path, step: int) -> None:
    """Drop the logged texts of the steps that a run is about to take again, and a line that a kill cut short.

    Any other line stays, since a user's own file may have this name.
    """

    def is_dropped(line: bytes) -> bool:
        if whole := re.fullmatch(rb'\{"step": (\d+), .*"text": .*\}\r?\n', line):
            return int(whole[1]) > step
        return not line.endswith(b"\n") and b'{"step": '.startswith(line[:9])

    path = folder / SAMPLES_FILE
    lines = path.read_bytes().splitlines(keepends=True) if path.is_file() else []
    if any(map(is_dropped, lines)):
        with replacing(path) as partial:
            partial.write_bytes(b"".join(line for line in lines if not is_dropped(line)))
