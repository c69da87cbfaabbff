"""`Predictor`: run a trained energy network on new examples."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from irltt.errors import InputError
from irltt.policies.modes import evaluating
from irltt.pretrained import hub_arguments, loading
from irltt.saved import ENERGY_KINDS, SavedModel
from irltt.structured.multilabel import MultiLabel
from irltt.structured.networks import EnergyNetwork
from irltt.structured.programs import Programs
from irltt.structured.tagging import Tagging
from irltt.structured.task import Batch, Encoded, Task

TASKS: dict[str, type[Task]] = {task.kind: task for task in (MultiLabel, Tagging, Programs)}


class Predictor:
    """Make one with `from_pretrained`, and call it on an example, on many, or on a file. It needs no reward."""

    def __init__(self, task: Task, model: EnergyNetwork) -> None:
        self.task, self.model = task, model

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *, device: Any = None, **kwargs: Any) -> "Predictor":
        """Load from a folder or the Hub. `kwargs` are for Transformers, such as `revision` or `token`."""
        saved, model = load_network(os.path.expanduser(name), **kwargs)
        model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        return cls(MultiLabel(model.config.labels) if saved.kind == MultiLabel.kind else TASKS[saved.kind](), model)

    def __call__(self, examples: Any, *, batch_size: int = 256, encoding: str | None = None) -> Any:
        """A dict for one example, which is a dict itself; a list of them for a list or a file."""
        if batch_size < 1:
            raise InputError("batch_size must be at least 1")
        items = self.task.read([examples] if isinstance(examples, Mapping) else examples, encoding)
        for item in items:
            item.gold = None  # it may name what the model does not know
        outputs = [
            output
            for batch, found in inferred(self.model, self.task.encode(items, self.model.config), batch_size)
            for output in self.task.decode_all(batch, found, self.model.config)
        ]
        results = self.task.results(items, outputs)
        return results[0] if isinstance(examples, Mapping) else results


def load_network(name: str, **kwargs: Any) -> tuple[SavedModel, EnergyNetwork]:
    with loading(name):
        saved = SavedModel.find(name, **hub_arguments(kwargs))
        if saved is None or saved.kind not in ENERGY_KINDS:
            raise InputError(f"{name}: is no energy network that irltt trained; for a generator, use irltt generate")
        return saved, TASKS[saved.kind].network.from_pretrained(name, **kwargs)


def inferred(model: EnergyNetwork, examples: Sequence[Encoded], batch_size: int) -> Iterator[tuple[Batch, np.ndarray]]:
    """Each batch and its rounded outputs, without noise."""
    for start in range(0, len(examples), batch_size):
        batch = Batch(examples[start : start + batch_size])
        with evaluating(model):
            outputs = model.infer(model.encode(*batch.on(model.device)))[-1].argmax(-1)
        yield batch, outputs.cpu().numpy()
