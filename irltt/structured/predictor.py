"""`Predictor` runs a trained energy network on new examples."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from irltt.errors import InputError
from irltt.policies.modes import evaluating
from irltt.pretrained.loading import hub_arguments, loading
from irltt.pretrained.model_files import DECODING_FILE, require_whole
from irltt.pretrained.saved import ENERGY_KINDS, WEIGHTS_FILE, SavedModel
from irltt.structured.multilabel import MultiLabel
from irltt.structured.networks import EnergyNetwork
from irltt.structured.programs import Programs
from irltt.structured.tagging import Tagging
from irltt.structured.task import Batch, Encoded, Task

TASKS: dict[str, type[Task]] = {task.kind: task for task in (MultiLabel, Tagging, Programs)}


class Predictor:
    """Predicts labels, tags or programs with a trained energy network. It needs no reward and no rules.

    Load one with `from_pretrained`, and call it on one example, a list of examples or a file.

    Args:
        task: The `MultiLabel`, `Tagging` or `Programs` that reads the examples and describes the outputs.
        model: The trained network.

    Example:
        >>> from irltt.structured import SPENConfig, SPENTrainer
        >>> notes = [{"text": "Ada 1843", "tags": ["name", "year"]}, {"text": "Bob 1936", "tags": ["name", "year"]}]
        >>> args = SPENConfig("out", max_steps=10, learning_rate=0.01, use_gold=True)
        >>> _ = SPENTrainer(Tagging(), args, train_dataset=notes).train()
        >>> Predictor.from_pretrained("out")({"text": "Eve 1950"})["fields"]
        {'name': ['Eve'], 'year': ['1950']}
    """

    def __init__(self, task: Task, model: EnergyNetwork) -> None:
        self.task, self.model = task, model

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], *, device: str | torch.device | None = None, **kwargs: Any
    ) -> "Predictor":
        """Load from a folder or the Hub. `kwargs` are for Transformers, such as `revision` or `token`."""
        saved, model = load_network(os.path.expanduser(name), **kwargs)
        model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        return cls(MultiLabel(model.config.labels) if saved.kind == MultiLabel.kind else TASKS[saved.kind](), model)

    def __call__(self, examples: Any, *, batch_size: int = 256, encoding: str | None = None) -> Any:
        """Return a prediction (a dict) for one record, or a list of predictions for a list of records or a file."""
        if batch_size < 1:
            raise InputError("batch_size must be at least 1")
        items = self.task.read([examples] if isinstance(examples, Mapping) else examples, encoding)
        for item in items:
            item.gold = None  # a gold output is not needed, and may hold names that the model does not know
        outputs = []
        for batch, found in inferred(self.model, self.task.encode(items, self.model.config), batch_size):
            outputs += self.task.decode_all(batch, found, self.model.config)
        results = self.task.results(items, outputs)
        return results[0] if isinstance(examples, Mapping) else results


def load_network(name: str, **kwargs: Any) -> tuple[SavedModel, EnergyNetwork]:
    """Load a saved energy network, together with irltt's record of how it was trained."""
    with loading(name):
        require_whole(name, (DECODING_FILE, WEIGHTS_FILE), **hub_arguments(kwargs))
        saved = SavedModel.find(name, **hub_arguments(kwargs))
        if saved is None or saved.kind not in ENERGY_KINDS:
            raise InputError(f"{name}: is no energy network that irltt trained; for a generator, use irltt generate")
        return saved, TASKS[saved.kind].network.from_pretrained(name, **kwargs)


def inferred(model: EnergyNetwork, examples: Sequence[Encoded], batch_size: int) -> Iterator[tuple[Batch, np.ndarray]]:
    """Run inference without noise, and yield each batch with its rounded outputs (B, V)."""
    for start in range(0, len(examples), batch_size):
        batch = Batch(examples[start : start + batch_size])
        with evaluating(model):
            outputs = model.infer(model.encode(*batch.on(model.device)))[-1].argmax(-1)
        yield batch, outputs.cpu().numpy()
