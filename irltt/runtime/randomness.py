"""Random streams named by their purpose, so that no draw depends on batching, on the process or on a resume."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch


def stream(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *counters])


def uniforms(seed: int, purpose: str, time: int, indices: Sequence[int], samples: int, length: int) -> torch.Tensor:
    """Numbers in (0, 1], shaped (tables, samples, length). Each table has its own stream."""
    rows = [stream(seed, purpose, time, index).random((samples, length), dtype=np.float32) for index in indices]
    return 1 - torch.from_numpy(np.stack(rows))
