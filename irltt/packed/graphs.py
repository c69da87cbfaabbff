"""Replay a decoder's step as a CUDA graph. A small model's step is otherwise mostly the launching of its kernels."""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


class GraphedDecoder:
    """Runs a static decoder's first step as usual, records its second, and replays that for every later token.

    A graph has fixed shapes. So once a token has been read, `select` may only drop rows, and the dropped rows are still
    computed. A model whose step reads from the device, as a mixture of experts may, goes on without a graph.
    """

    def __init__(self, decoder: Any) -> None:
        self.decoder, self.can_record = decoder, False
        self.rows: Tensor | None = None  # those that are still wanted
        self.graph: torch.cuda.CUDAGraph | None = None

    def select(self, rows: Tensor) -> None:
        if self.rows is None:
            self.decoder.select(rows)
        else:
            self.rows = self.rows[rows]

    def step(self, tokens: Tensor | None) -> Tensor:
        if tokens is None:
            return self.decoder.step(None)
        if self.rows is None:
            self.rows, self.tokens = torch.arange(len(tokens), device=tokens.device), tokens.clone()
            return self._first_step()
        self.tokens.index_copy_(0, self.rows, tokens)
        if not self.can_record:
            return self.decoder.step(self.tokens).index_select(0, self.rows)
        self.graph = self.graph or self._recorded()
        self.graph.replay()
        return self.logits.index_select(0, self.rows)

    def _first_step(self) -> Tensor:
        """It allocates the caches, warms up the libraries, and shows whether a step makes the host wait."""
        mode = torch.cuda.get_sync_debug_mode()
        with _on_side_stream(self.tokens.device), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                logits = self.decoder.step(self.tokens)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        self.can_record = not any("called a synchronizing" in str(warning.message) for warning in caught)
        return logits

    def _recorded(self) -> torch.cuda.CUDAGraph:
        """`torch.cuda.graph` would empty the allocator's cache first, which costs more than the graph saves."""
        graph, latest = torch.cuda.CUDAGraph(), _latest_graph(self.tokens.device)
        with _on_side_stream(self.tokens.device):
            graph.capture_begin(pool=latest[0].pool() if latest else None, capture_error_mode="thread_local")
            try:
                self.logits = self.decoder.step(self.tokens)
            finally:
                graph.capture_end()
        latest[:] = [graph]
        return graph


@functools.cache
def _latest_graph(device: torch.device) -> list[torch.cuda.CUDAGraph]:
    """Holds at most one graph, whose memory the next one takes over. Each would otherwise reserve more."""
    return []


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def _on_side_stream(device: torch.device) -> Iterator[None]:
    """A graph cannot be recorded on the default stream."""
    main, side = torch.cuda.current_stream(device), _side_stream(device)
    side.wait_stream(main)
    with torch.cuda.stream(side):
        yield
    main.wait_stream(side)
