"""The program task has a variable for each token, and rewards a program for drawing the given image."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import torch

from irltt.errors import InputError, check_known, located
from irltt.settings.checking import checked
from irltt.settings.importing import code_of
from irltt.structured.networks import EnergyNetwork, ProgramEnergy
from irltt.structured.search import Reward
from irltt.structured.task import Batch, Encoded, Item, Task, check_same, numbering

_PIXELS = {"0": 0, ".": 0, "1": 1, "#": 1}


class Language(Protocol):
    """A language says which tokens a program is made of, how many it has, and what it draws."""

    tokens: Sequence[str]
    length: int

    def draw(self, programs: np.ndarray) -> np.ndarray:
        """Turn token numbers (N, length) into boolean images (N, height, width). An invalid program draws nothing."""


class Programs(Task):
    """The task of writing a program of fixed length that draws a given image.

    A record has an `image`, as rows of 0 and 1 or of `.` and `#`, and optionally a gold `program`. The reward is the
    intersection over union (IoU) of the program's drawing and the image, so training needs no gold programs.

    Args:
        language: An object with `tokens`, `length` and `draw`, as `Language` describes. It may also have `pictures`,
            an image for each token. Only training and scoring need a language.

    Example:
        >>> class Pixels:
        ...     tokens, length = ["off", "on"], 2
        ...     def draw(self, programs):
        ...         return programs[:, None, :] == 1
        >>> task = Programs(Pixels())
        >>> task.score(task.read([{"image": ["#."]}]), [["on", "on"]])
        50.0
    """

    kind, metric, network, has_own_reward = "programs", "iou", ProgramEnergy, True

    def __init__(self, language: Any = None) -> None:
        self._language = language

    @property
    def language(self) -> Language:
        if not all(hasattr(self._language, name) for name in ("tokens", "length", "draw")):
            raise InputError("training on programs needs a language: an object with tokens, length and draw")
        return self._language

    def options(self) -> Any:
        return list(self.language.tokens), self.language.length, code_of(type(self.language))

    def _parse(self, record: dict[str, Any]) -> tuple[np.ndarray, list[str] | None]:
        try:
            rows = [[_PIXELS[c] for c in row] if isinstance(row, str) else row for row in record["image"]]
            image = np.array(rows, dtype=float)
        except (KeyError, TypeError, ValueError):
            image = np.zeros(0)
        if image.ndim != 2 or not image.size or not np.isin(image, (0, 1)).all():
            raise InputError("needs an 'image': rows of equal length, each a list of 0 and 1 or a string of . and #")
        return image.astype(bool), checked("program", record.get("program"), list[str] | None)

    def _vocabulary(self, items: Sequence[Item]) -> dict[str, Any]:
        size = self.language.draw(np.zeros((1, self.language.length), dtype=int)).shape[1:]
        return {
            "tokens": list(self.language.tokens),
            "length": self.language.length,
            "image_size": list(size),
            "has_pictures": hasattr(self.language, "pictures"),
        }

    def new_network(self, items: Sequence[Item], settings: Mapping[str, Any]) -> EnergyNetwork:
        network = super().new_network(items, settings)
        if network.fit:
            network.fit.set_pictures(torch.as_tensor(self._language.pictures))
        return network

    def check(self, items: Sequence[Item], config: Any) -> None:
        check_same("tokens", self.language.tokens, config.tokens)
        if self.language.length != config.length:
            raise InputError(f"the model writes {config.length} tokens, and the language has {self.language.length}")

    def identity(self, item: Item) -> str:
        return np.packbits(item.input).tobytes().hex()

    def encode(self, items: Sequence[Item], config: Any) -> list[Encoded]:
        tokens, encoded = numbering(config.tokens), []
        for item in items:
            with located(f"example {item.id}"):
                if list(item.input.shape) != config.image_size:
                    raise InputError(f"its image is {list(item.input.shape)}, and the model's are {config.image_size}")
                check_known("token", item.gold or [], tokens)
                if item.gold is not None and len(item.gold) != config.length:
                    raise InputError(f"its program has {len(item.gold)} tokens, and must have {config.length}")
            gold = None if item.gold is None else [tokens[token] for token in item.gold]
            encoded.append(Encoded(item, (torch.from_numpy(item.input),), config.length, gold))
        return encoded

    def decode(self, output: Sequence[int], config: Any) -> list[str]:
        return [config.tokens[token] for token in output]

    def reward(self, batch: Batch, config: Any) -> Reward:
        images, draw = _packed(batch.inputs[0].numpy()), self.language.draw
        return lambda rows, outputs: _overlap(_packed(draw(outputs)), images[rows])

    def score(self, items: Sequence[Item], outputs: Sequence[list[str]]) -> float:
        tokens = numbering(self.language.tokens)
        drawn = self.language.draw(np.array([[tokens[token] for token in output] for output in outputs]))
        return 100 * float(_overlap(_packed(drawn), _packed(np.stack([item.input for item in items]))).mean())

    def describe(self, item: Item, output: list[str]) -> dict[str, Any]:
        return {"program": output}


def _packed(images: np.ndarray) -> np.ndarray:
    """Pack each image into 64-bit words, so that `_overlap` can count 64 pixels at a time."""
    octets = np.packbits(images.reshape(len(images), -1), axis=1)
    return np.hstack([octets, np.zeros((len(octets), -octets.shape[1] % 8), dtype=np.uint8)]).view(np.uint64)


def _overlap(drawn: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Return the intersection over union of each pair of packed images."""
    both, either = (np.bitwise_count(pixels).sum(1, dtype=np.int32) for pixels in (drawn & images, drawn | images))
    return both / np.maximum(either, 1)
