"""`Task` is the base of the three tasks. An example goes from a record to an `Item`, an `Encoded` and a `Batch`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from irltt.errors import InputError, located
from irltt.settings.checking import checked, checked_keys, field_types
from irltt.storage.resuming import digest
from irltt.structured.networks import EnergyConfig, EnergyNetwork
from irltt.structured.search import Reward
from irltt.tables.io.files import parse_json, read_lines

Records = Iterator[tuple[str, Any]]  # each record comes with its place, such as "line 3"


@dataclass
class Item:
    """An example as a task has read it, with its input parsed and its gold output, if it has one, as names."""

    id: str
    input: Any
    gold: list[str] | None
    record: Mapping[str, Any]  # as the user gave it


@dataclass
class Encoded:
    """An example in the numbers of one network's vocabulary, ready to be put in a batch."""

    item: Item
    inputs: tuple[Tensor, ...]
    size: int  # how many variables its output has
    gold: list[int] | None


class Batch:
    """Several encoded examples, with their inputs and their gold outputs padded to the same length."""

    def __init__(self, examples: Sequence[Encoded]) -> None:
        self.items, self.sizes = [each.item for each in examples], np.array([each.size for each in examples])
        columns = zip(*(each.inputs for each in examples), strict=True)
        self.inputs = [nn.utils.rnn.pad_sequence(list(column), batch_first=True) for column in columns]
        self.gold = np.zeros((len(examples), self.sizes.max()), dtype=int)  # -1 for an unlabelled example
        for row, each in zip(self.gold, examples, strict=True):
            row[: None if each.gold is None else each.size] = -1 if each.gold is None else each.gold

    def on(self, device: torch.device) -> list[Tensor]:
        """Return the input tensors on `device`."""
        return [column.to(device) for column in self.inputs]


class Task(ABC):
    """A task tells the trainer and the predictor how to read, encode, reward and score one kind of output."""

    kind: str
    metric: str  # the name under which `score` is reported
    network: type[EnergyNetwork]
    has_own_reward = False  # whether the reward can do without gold outputs

    def read(self, source: Any, encoding: str | None = None) -> list[Item]:
        """Read examples from a file, or from a list of records like those of a JSON Lines file."""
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
        """Build an untrained network with the vocabulary of `items` and the sizes in `settings`."""
        config, learned = self.network.config_class, self._vocabulary(items)
        free = field_types(config, without=[*field_types(EnergyConfig), *learned])
        types = {name: _bounded(name, kind) for name, kind in free.items()}
        return self.network(config(**learned, **checked_keys(settings, types, "model_init_kwargs key")))

    def decode_all(self, batch: Batch, outputs: np.ndarray, config: Any) -> list[list[str]]:
        """Turn a batch's outputs into names, without their padding."""
        return [self.decode(own[:size].tolist(), config) for own, size in zip(outputs, batch.sizes, strict=True)]

    def results(self, items: Sequence[Item], outputs: Sequence[list[str]]) -> list[dict[str, Any]]:
        """Return each example's prediction with its id."""
        return [{"id": item.id, **self.describe(item, own)} for item, own in zip(items, outputs, strict=True)]

    def digest(self, items: Sequence[Item]) -> str:
        """Return a hash of the examples, by which a resumed run notices that its data has changed."""
        columns = ({key: value for key, value in item.record.items() if key != "image"} for item in items)
        return digest([(self.identity(item), item.gold, own) for item, own in zip(items, columns, strict=True)])

    @abstractmethod
    def options(self) -> Any:
        """Return the task's arguments, by which a resumed run notices that its task has changed."""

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
        """Return a record's input, and its gold output or `None`."""

    @abstractmethod
    def _vocabulary(self, items: Sequence[Item]) -> dict[str, Any]:
        """Return the part of a new network's config that comes from the data."""

    @abstractmethod
    def check(self, items: Sequence[Item], config: Any) -> None:
        """Raise an `InputError` if the network with this config does not suit the task and its training examples."""

    @abstractmethod
    def identity(self, item: Item) -> str:
        """Return a key that is equal for two examples with the same input."""

    @abstractmethod
    def encode(self, items: Sequence[Item], config: Any) -> list[Encoded]:
        """Turn examples into the numbers of the network with this config."""

    @abstractmethod
    def decode(self, output: Sequence[int], config: Any) -> list[str]:
        """Turn one output's numbers into labels, tags or tokens."""

    @abstractmethod
    def reward(self, batch: Batch, config: Any) -> Reward:
        """Return the task's own reward function for the examples of this batch."""

    @abstractmethod
    def score(self, items: Sequence[Item], outputs: Sequence[list[str]]) -> float | None:
        """Return the task's metric, from 0 to 100, or `None` if it needs gold outputs and there are none."""

    @abstractmethod
    def describe(self, item: Item, output: list[str]) -> dict[str, Any]:
        """Return a prediction in the form in which users get it."""


def lines(path: Path, encoding: str | None) -> Records:
    """Yield each line of a file with its place."""
    return ((f"line {number}", line) for number, line in enumerate(read_lines(path, encoding), 1))


def filled_lines(path: Path, encoding: str | None) -> Records:
    """Yield each line that is not blank with its place."""
    return ((place, line) for place, line in lines(path, encoding) if line.strip())


def check_same(name: str, given: Sequence[str] | None, saved: Sequence[str]) -> None:
    """Raise an `InputError` if the task was given other names than the saved model has."""
    if given is not None and list(given) != list(saved):
        raise InputError(f"the model was made with other {name} than the task's, or in another order")


def _bounded(name: str, kind: Any) -> Any:
    """Narrow the type of a network's setting: a dropout rate lies in [0, 1), and a size is positive."""
    return Annotated[float, Field(ge=0, lt=1)] if name.endswith("dropout") else PositiveInt if kind is int else kind


def numbering(names: Iterable[str], start: int = 0) -> dict[str, int]:
    """Map each name to its position, counting from `start`."""
    return {name: number for number, name in enumerate(names, start)}


def _numbered(records: Any) -> Records:
    if isinstance(records, Mapping) or not isinstance(records, Iterable):
        raise InputError(f"expected a file or a list of examples, got {records!r:.40}")
    return ((f"example {number}", record) for number, record in enumerate(records, 1))
