"""Have a small language model read a text after its table. Names then cost nothing, and bad wording stands out."""

import functools
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
from more_itertools import split_when
from torch import Tensor
from transformers import AutoModelForCausalLM

from irltt.pretrained.scoring_model import DType, ScoringModel
from irltt.tables.example import Table
from irltt.tables.linearize import linearize

_PROMPT = "Facts:\n{}\n\nThe same facts as a well-written paragraph:\n"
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
        """Neighbours with the same table share its part of the work."""
        groups = split_when(zip(tables, texts, strict=True), lambda one, other: one[0] != other[0])
        return [own for group in groups for own in self._read(group[0][0], [text for _, text in group])]

    @torch.inference_mode()
    def _read(self, table: Table, texts: list[str]) -> list[list[Token]]:
        prompt = self._encode(_PROMPT.format(linearize(table)))["input_ids"][-self._longest :]
        cache = self.model(self._tensor(prompt[:-1]), use_cache=True, logits_to_keep=1).cache

        def log_probs(ids: list[int]) -> Tensor:
            logits = self.model(self._tensor(prompt[-1:] + ids[:-1]), cache=cache, use_cache=True).logits[0]
            cache.crop(-len(ids))
            return logits.float().log_softmax(1).cpu()

        read = functools.cache(lambda text: self._tokens(text, log_probs))
        return [read(text.rstrip()) if text.strip() else [] for text in texts]

    def _tokens(self, text: str, log_probs: Any) -> list[Token]:
        encoded, tokens = self._encode(text if text.endswith(_ENDS) else f"{text}."), []
        for first in range(0, len(encoded["input_ids"]), self._longest):
            ids, spans = (encoded[key][first : first + self._longest] for key in ("input_ids", "offset_mapping"))
            every, rows = log_probs(ids), range(len(ids))
            own, rivals = every[rows, ids], every[rows, [self._rivals.get(each, each) for each in ids]]
            figures = torch.stack([own, every[:, self._pauses].logsumexp(1), rivals - own], 1).tolist()
            tokens += [
                Token(start, min(end, len(text)), *row) for (start, end), row in zip(spans, figures, strict=True)
            ]
        return tokens

    def _encode(self, text: str) -> Any:
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self.tokenizer(text, return_offsets_mapping=True, **options)

    def _tensor(self, ids: list[int]) -> Tensor:
        return torch.tensor([ids], device=self.model.device)


_in_use: WeakValueDictionary[tuple[str, torch.device], Fluency] = WeakValueDictionary()


def shared_fluency(model: str, device: torch.device) -> Fluency:
    """Load a model, unless it is still in use."""
    _in_use[model, device] = found = _in_use.get((model, device)) or Fluency(model)
    found.to(device)
    return found
