"""The reward weights of a run: where they start, and their file, `reward_weights.json`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from irltt.errors import InputError, located, unknown
from irltt.pretrained import find_file, loading
from irltt.storage import read_json, write_json

WEIGHTS_FILE = "reward_weights.json"


@dataclass
class SavedMix:
    weights: dict[str, float]
    scaling: dict[str, tuple[float, float]] = field(default_factory=dict)  # eq. 9's extremes

    def save(self, folder: Path, **notes: Any) -> None:
        write_json(folder / WEIGHTS_FILE, {"weights": self.weights, "scaling": self.scaling, **notes})

    @classmethod
    def load(cls, run: str) -> "SavedMix":
        """`run` is the file itself, a folder, or a model on the Hub."""
        with loading(run):
            path = Path(run) if Path(run).is_file() else find_file(run, WEIGHTS_FILE)
        if path is None:
            raise InputError(f"{run}: has no {WEIGHTS_FILE}; name a run of the stage rl or irl")
        content = read_json(path)
        return cls(content["weights"], {name: (low, high) for name, (low, high) in content["scaling"].items()})


def by_reward(setting: str, values: Any, names: Sequence[str], default: float | None) -> list[float]:
    """A setting's number for each reward. Without a `default`, it must name them all."""
    with located(setting):
        if not isinstance(values, Mapping):
            raise InputError(f"expected a dict such as {{{names[0]!r}: 0.5}}, got {values!r}")
        for name, value in values.items():
            if name not in names:
                raise unknown("reward", name, names)
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"{name!r} must be a finite number, got {value!r}")
        if default is None and (missing := [name for name in names if name not in values]):
            raise InputError(f"no weight for {', '.join(missing)}; give one for every reward")
    return [float(values.get(name, default)) for name in names]
