"""What the trainer and the predictor need to know of a kind of output."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from irltt.errors import InputError, located, unknown
from irltt.runtime.fingerprint import digest
from irltt.settings import checked
from irltt.structured.networks import EnergyConfig, EnergyNetwork
from irltt.structured.search import Reward
from irltt.tables.io.files import encoding_of, parse_json, read_lines

Records = Iterator[tuple[str, Any]]  # each with its place in the file


@dataclass
class Item:
    id: str
    input: Any
    gold: list[str] | None
    record: Mapping[str, Any]  # as the user gave it


@dataclass
class Encoded:
    item: Item
    inputs: tuple[Tensor, ...]
    size: int  # how many variables its output has
    gold: list[int] | None


class Batch:
    def __init__(self, examples: Sequence[Encoded]) -> None:
        self.items, self.sizes = [each.item for each in examples], np.array([each.size for each in examples])
        columns = zip(*(each.inputs for each in examples), strict=True)
        self.inputs = [nn.utils.rnn.pad_sequence(list(column), batch_first=True) for column in columns]
        self.gold = np.zeros((len(examples), self.sizes.max()), dtype=int)  # rows of -1 where there is none
        for row, each in zip(self.gold, examples, strict=True):
            row[: None if each.gold is None else each.size] = -1 if each.gold is None else each.gold

    def on(self, device: torch.device) -> list[Tensor]:
        return [column.to(device) for column in self.inputs]


class Task(ABC):
    kind: str
    metric: str  # the name of `score`
    network: type[EnergyNetwork]
    has_own_reward = False  # one that needs no gold output

    def read(self, source: Any, encoding: str | None = None) -> list[Item]:
        """`source` is a file, or records such as the lines of a JSON Lines file hold."""
        is_file = isinstance(source, str | os.PathLike)
        with located(str(source) if is_file else "the examples"):
            records = self._records(Path(source).expanduser(), encoding) if is_file else _numbered(source)
            items = []
            for number, (place, record) in enumerate(records, 1):
                with located(place):
                    items.append(record if isinstance(record, Item) else self._item(record, number))
            if not items:
                raise InputError("holds no examples")
        return items

    def new_network(self, items: Sequence[Item], settings: Mapping[str, Any]) -> EnergyNetwork:
        config, learned = self.network.config_class, self._vocabulary(items)
        fixed = {item.name for item in fields(EnergyConfig)} | learned.keys()
        types = {item.name: item.type for item in fields(config) if item.name not in fixed}
        for name in settings.keys() - types.keys():
            raise unknown("model_init_kwargs key", name, types)
        return self.network(config(**learned, **{k: checked(k, v, _bounded(k, types[k])) for k, v in settings.items()}))

    def decode_all(self, batch: Batch, outputs: np.ndarray, config: Any) -> list[list[str]]:
        return [self.decode(own[:size].tolist(), config) for own, size in zip(outputs, batch.sizes, strict=True)]

    def results(self, items: Sequence[Item], outputs: Sequence[list[str]]) -> list[dict[str, Any]]:
        return [{"id": item.id, **self.describe(item, own)} for item, own in zip(items, outputs, strict=True)]

    def digest(self, items: Sequence[Item]) -> str:
        """For a fingerprint."""
        columns = ({key: value for key, value in item.record.items() if key != "image"} for item in items)
        return digest([(self.identity(item), item.gold, own) for item, own in zip(items, columns, strict=True)])

    @abstractmethod
    def options(self) -> Any:
        """For a fingerprint: what the task was made with."""

    def _item(self, record: Any, number: int) -> Item:
        record = {"text": record} if isinstance(record, str) else checked("an example", record, dict[str, Any])
        return Item(str(record.get("id", number)), *self._parse(record), record)

    def _records(self, path: Path, encoding: str | None) -> Records:
        if path.suffix.lower() not in (".jsonl", ".ndjson"):
            raise InputError(
                f"the task {self.kind} does not read {path.suffix or 'such'} files; see docs/structured.md"
            )
        for place, line in filled_lines(path, encoding):
            with located(place):
                yield place, parse_json(line, float)

    @abstractmethod
    def _parse(self, record: dict[str, Any]) -> tuple[Any, list[str] | None]:
        """The input and the gold output."""

    @abstractmethod
    def _vocabulary(self, items: Sequence[Item]) -> dict[str, Any]:
        """The part of a new network's config that comes from the data."""

    @abstractmethod
    def check(self, items: Sequence[Item], config: Any) -> None:
        """Refuse a network that does not suit this task and these training examples."""

    @abstractmethod
    def identity(self, item: Item) -> str:
        """Equal for two examples with the same input."""

    @abstractmethod
    def encode(self, items: Sequence[Item], config: Any) -> list[Encoded]: ...

    @abstractmethod
    def decode(self, output: Sequence[int], config: Any) -> list[str]: ...

    @abstractmethod
    def reward(self, batch: Batch, config: Any) -> Reward: ...

    @abstractmethod
    def score(self, items: Sequence[Item], outputs: Sequence[list[str]]) -> float | None:
        """From 0 to 100; `None` if the gold outputs that it needs are not there."""

    @abstractmethod
    def describe(self, item: Item, output: list[str]) -> dict[str, Any]:
        """A prediction, as users get it."""


def lines(path: Path, encoding: str | None) -> Records:
    return ((f"line {number}", line) for number, line in enumerate(read_lines(path, encoding_of(path, encoding)), 1))


def filled_lines(path: Path, encoding: str | None) -> Records:
    return ((place, line) for place, line in lines(path, encoding) if line.strip())


def check_same(name: str, given: Sequence[str] | None, saved: Sequence[str]) -> None:
    if given is not None and list(given) != list(saved):
        raise InputError(f"the model was made with other {name} than the task's, or in another order")


def _bounded(name: str, kind: Any) -> Any:
    return Annotated[float, Field(ge=0, lt=1)] if name.endswith("dropout") else PositiveInt if kind is int else kind


def numbering(names: Iterable[str], start: int = 0) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, start)}


def _numbered(records: Any) -> Records:
    if isinstance(records, Mapping) or not isinstance(records, Iterable):
        raise InputError(f"expected a file or a list of examples, got {records!r:.40}")
    return ((f"example {number}", record) for number, record in enumerate(records, 1))
