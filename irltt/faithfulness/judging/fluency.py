"""Have a small language model read a text after its table. Names then cost nothing, and bad wording stands out."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
from more_itertools import chunked, split_when
from torch import Tensor
from transformers import AutoModelForCausalLM

from irltt.packed.language import WeightedSequence
from irltt.packed.paths import causal_path
from irltt.pretrained.scoring_model import DType, ScoringModel
from irltt.tables.example import Table
from irltt.tables.linearize import linearize

PROMPT = "Facts:\n{}\n\nThe same facts as a well-written paragraph:\n"
_LONGEST = 1024  # tokens of a table, and of a part of a text
_PAUSES = (".", ",", "!", "?", ";", ":", "\n", " (", " -", " –", " —")
_RIVALS = (("is", "are"), ("was", "were"), ("has", "have"), ("does", "do"), ("It", "Its"), ("it", "its"))
_BLIND_GUESS = -10.0  # the log-probability of a token; an empty text gets it, so that saying nothing does not pay
_ENDS = tuple(".!?…\"”’')]。")


class Token(NamedTuple):
    """A token of a text, which is `text[start:end]`. A text without a final stop gets one more, which is empty."""

    start: int
    end: int
    log_prob: float
    pause: float  # the log-probability that a stop, a comma or the like stands in its place
    rival: float  # by how much "is" would be likelier than this "are", and so on; 0 for most words


class _Window(NamedTuple):
    """As much of a text as the model reads at once, after the table whose `facts` these are."""

    facts: str
    text: str
    ids: list[int]
    spans: list[tuple[int, int]]


_Prompts = dict[str, list[int]]  # by the facts


def mean_log_prob(tokens: Sequence[Token]) -> float:
    return fmean([each.log_prob for each in tokens] or [_BLIND_GUESS])


class Fluency(ScoringModel):
    """A causal language model that gives each token of a text its probability. It takes `ScoringModel`'s arguments."""

    def __init__(self, model: str, dtype: DType = "float32", revision: str | None = None) -> None:
        super().__init__(AutoModelForCausalLM, model, None, dtype, revision)
        self._longest = min(_LONGEST, getattr(self.model.config, "max_position_embeddings", 2 * _LONGEST) // 2)
        self._pauses = sorted({self._encode(mark)["input_ids"][0] for mark in _PAUSES})
        pairs = ([self._encode(f" {word}")["input_ids"] for word in pair] for pair in _RIVALS)
        single = [(one[0], other[0]) for one, other in pairs if len(one) == len(other) == 1]
        self._rivals = dict(single) | {other: one for one, other in single}

    def read(self, tables: Sequence[Table], texts: Sequence[str]) -> list[list[Token]]:
        """A table, and a beginning that its texts share, go through the model once."""
        pairs = [(linearize(table), text.rstrip()) for table, text in zip(tables, texts, strict=True)]
        found: dict[tuple[str, str], list[Token]] = {pair: [] for pair in sorted(pairs)}
        prompts = {facts: self._encode(PROMPT.format(facts))["input_ids"][-self._longest :] for facts, _ in found}
        windows = [window for facts, text in found if text for window in self._windows(facts, text)]
        for batch in self._by_table(windows, prompts):
            for window, logits in zip(batch, self._logits(batch, prompts), strict=True):
                found[window.facts, window.text] += self._tokens(window, logits)
        return [found[pair] for pair in pairs]

    def _windows(self, facts: str, text: str) -> Iterator[_Window]:
        encoded = self._encode(text if text.endswith(_ENDS) else f"{text}.")
        parts = (chunked(encoded[key], self._longest) for key in ("input_ids", "offset_mapping"))
        return (_Window(facts, text, *part) for part in zip(*parts, strict=True))

    def _by_table(self, windows: list[_Window], prompts: _Prompts) -> Iterator[list[_Window]]:
        """Fill batches with whole tables, where their texts fit into one."""
        tables = split_when(windows, lambda one, other: one.facts != other.facts)
        groups = (group for own in tables for group in self.batches(own, lambda window: len(window.ids)))
        batches = self.batches(groups, lambda own: len(prompts[own[0].facts]) + sum(len(each.ids) for each in own))
        return ([window for group in batch for window in group] for batch in batches)

    @torch.inference_mode()
    def _logits(self, batch: list[_Window], prompts: _Prompts) -> Iterator[Tensor]:
        before = [prompts[window.facts] for window in batch]
        if path := causal_path(self.model):
            yield from path.logits(before, [WeightedSequence(row, window.ids) for row, window in enumerate(batch)])
            return
        for prompt, window in zip(before, batch, strict=True):
            ids = torch.tensor([prompt + window.ids[:-1]], device=self.model.device)
            yield self.model(ids, use_cache=False).logits[0, -len(window.ids) :]

    def _tokens(self, window: _Window, logits: Tensor) -> list[Token]:
        logits, ids, rows = logits.float(), window.ids, range(len(window.ids))
        own, rivals = logits[rows, ids], logits[rows, [self._rivals.get(each, each) for each in ids]]
        total = logits.logsumexp(1)
        figures = torch.stack([own - total, logits[:, self._pauses].logsumexp(1) - total, rivals - own], 1).tolist()
        places = zip(window.spans, figures, strict=True)
        return [Token(start, min(end, len(window.text)), *row) for (start, end), row in places]

    def _encode(self, text: str) -> Any:
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self.tokenizer(text, return_offsets_mapping=True, **options)


_in_use: WeakValueDictionary[tuple[str, torch.device], Fluency] = WeakValueDictionary()


def shared_fluency(model: str, device: torch.device) -> Fluency:
    """Load a model, unless it is still in use."""
    _in_use[model, device] = found = _in_use.get((model, device)) or Fluency(model)
    found.to(device)
    return found
