"""Time a process's work in turns, so that it alternates with other processes and a slow minute hits them all."""

import json
import os
import sys
import time
from collections.abc import Iterator

import psutil
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import TrainerCallback

from irltt.training.dry_run import peak_bytes

_PRODUCTS = {"mm": 0, "addmm": 1, "addmm_": 1, "linear": 0, "_mkl_linear": 0}  # and which argument is the left factor


class _Products(TorchDispatchMode):
    """Counts the arithmetic of the products with weights. Attention is left out, since it sees padding."""

    operations = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if (left := _PRODUCTS.get(function.overloadpacket.__name__)) is not None:
            self.operations += 2 * result.numel() * args[left].shape[-1]
        return result


class Turns(TrainerCallback):
    """Waits for a line on standard input before each turn, and answers with a line of JSON. An epoch is a turn.

    The first turn warms up. Its time is not used, so it can count the arithmetic.
    """

    def __init__(self, device: str, rounds: int) -> None:
        self.device, self.rounds, self.done, self.tokens = device, rounds, 0, 0
        self.epochs_per_turn, self.epochs = 1, 0  # several, where epochs differ by chance; figures are for one
        self.helper: psutil.Process | None = None  # a server that does the work, and ends with this process
        self.answers = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # libraries print

    def __iter__(self) -> Iterator[None]:
        for _ in range(self.rounds):
            self.on_epoch_begin()
            yield
            self.on_epoch_end()

    def on_epoch_begin(self, *_, **__) -> None:
        if self.epochs % self.epochs_per_turn:
            return
        if not self.done:
            self._answer({})
        self._wait()
        self.counter = None if self.done else _Products().__enter__()
        self.tokens, self.start = 0, time.perf_counter()

    def on_epoch_end(self, *_, **__) -> None:
        self.epochs += 1
        if self.epochs % self.epochs_per_turn:
            return
        if self.device != "cpu":
            torch.accelerator.synchronize()
        totals = {"seconds": time.perf_counter() - self.start, "tokens": self.tokens}
        if self.counter:
            self.counter.__exit__(None, None, None)
            totals["operations"] = self.counter.operations
        result = {name: total / self.epochs_per_turn for name, total in totals.items()}
        result["peak_mb"] = self._peak() / 2**20
        self.done += 1
        self._answer(result)
        if self.done == self.rounds:  # saving and tidying up would disturb the other side's turn
            self._exit(0)

    def _wait(self) -> None:
        if not sys.stdin.readline():
            self._exit(1)

    def _exit(self, status: int) -> None:
        if self.helper:
            self.helper.kill()
        os._exit(status)

    def _answer(self, result: dict) -> None:
        print(json.dumps(result), file=self.answers, flush=True)

    def _peak(self) -> int:
        if self.helper:
            return self.helper.memory_info().rss
        if self.device != "cpu":
            return torch.accelerator.max_memory_allocated()
        return peak_bytes(torch.device("cpu"))
