"""Greedy and beam search on a fast path's decoder, with the texts that Transformers' `generate` gives.

Unlike `generate`, it holds a table's keys and values once for all its beams, and drops a table when it is done.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import torch
from more_itertools import always_iterable
from torch import Tensor
from transformers import LogitsProcessor, LogitsProcessorList, NoRepeatNGramLogitsProcessor

from irltt.policies.sampling import Decoder

ONLY_FOR_SAMPLING: tuple[str, ...] = (
    *("temperature", "top_k", "top_p", "top_h", "min_p"),
    *("typical_p", "epsilon_cutoff", "eta_cutoff"),
)
_WITHOUT_EFFECT = ("bos_token_id", "pad_token_id", "decoder_start_token_id", "transformers_version")
_FORBIDDEN = -1e9  # a log-probability


class NoLoops(LogitsProcessor):
    """Forbid a text to repeat an n-gram of its own. Transformers' processor would count the prompt's n-grams too."""

    def __init__(self, size: int, prefix_length: int) -> None:
        self.block, self.prefix_length = NoRepeatNGramLogitsProcessor(size), prefix_length

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        return self.block(input_ids[:, self.prefix_length :], scores)


@dataclass
class BeamSearch:
    """The settings of a greedy or beam search, and the search itself."""

    max_new_tokens: int
    eos_token_id: int | list[int]
    num_beams: int = 1
    num_return_sequences: int = 1
    length_penalty: float = 1.0
    early_stopping: bool = False
    no_repeat_ngram_size: int = 0
    logits_processor: list[LogitsProcessor] = field(default_factory=list)

    @property
    def stop_ids(self) -> list[int]:
        return list(always_iterable(self.eos_token_id))

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "BeamSearch | None":
        """The search that `settings` describe, or `None` if they are better left to `generate`."""
        usual = {"do_sample": False, "use_cache": True}
        idle = (*_WITHOUT_EFFECT, *ONLY_FOR_SAMPLING)  # `do_sample` itself rules a search out
        own = {k: v for k, v in settings.items() if k not in idle and (k, v) not in usual.items()}
        if not {"max_new_tokens", "eos_token_id"} <= own.keys() <= {item.name for item in fields(cls)}:
            return None
        search = cls(**own)
        if not isinstance(search.early_stopping, bool):  # "never"
            return None
        sizes = search.max_new_tokens, search.num_beams, search.num_return_sequences
        numbers = *sizes, *search.stop_ids, search.no_repeat_ngram_size
        if not all(isinstance(number, int) for number in numbers) or not isinstance(search.length_penalty, int | float):
            return None
        return search if min(sizes) > 0 and search.num_return_sequences <= search.num_beams else None

    def run(self, decoder: Decoder, prefixes: Tensor, openings: Sequence[Sequence[int]] = ()) -> list[list[int]]:
        """Write `num_return_sequences` texts for each table. `prefixes` is what `generate` would put before them.

        With `openings`, each table's texts must begin with its own tokens.
        """
        blocks = [NoRepeatNGramLogitsProcessor(self.no_repeat_ngram_size)] if self.no_repeat_ngram_size > 0 else []
        process, beams = LogitsProcessorList([*blocks, *self.logits_processor]), self.num_beams
        ended: list[list[tuple[float, list[int]]]] = [[] for _ in prefixes]  # each table's best texts so far
        tables, ids, totals = list(range(len(prefixes))), prefixes, torch.zeros(len(prefixes), device=prefixes.device)
        logits, stop_ids = decoder.step(None), prefixes.new_tensor(self.stop_ids)
        for length in range(1, self.max_new_tokens + 1):
            log_probs = process(ids, logits.float().log_softmax(1))
            for place, table in enumerate(tables if openings else ()):
                if length <= len(openings[table]):
                    own = log_probs.view(len(tables), -1, log_probs.shape[1])[place].fill_(_FORBIDDEN)
                    own[:, openings[table][length - 1]] = 0
            totals, rows, tokens = self._extend(log_probs, totals, len(tables))
            stops = torch.isin(tokens, stop_ids) & (totals > _FORBIDDEN / 2) | (length == self.max_new_tokens)
            scores = totals / length**self.length_penalty
            places, ranks = stops[:, :beams].nonzero().T
            if len(places):  # they are fetched together, since each fetch makes the host wait for an accelerator
                texts = torch.cat([ids[rows[places, ranks], prefixes.shape[1] :], tokens[places, ranks, None]], 1)
                for place, *pair in zip(places.tolist(), scores[places, ranks].tolist(), texts.tolist(), strict=True):
                    own = ended[tables[place]]
                    own[:] = sorted([*own, tuple(pair)], key=lambda pair: -pair[0])[:beams]
            ranks = stops.to(torch.uint8).argsort(dim=1, stable=True)[:, :beams]  # the best that go on
            leads = scores.gather(1, ranks[:, :1])[:, 0].tolist()
            going = [place for place, table in enumerate(tables) if self._may_improve(ended[table], leads[place])]
            if not going or length == self.max_new_tokens:
                break
            tables = [tables[place] for place in going]
            totals, rows, tokens = (part.gather(1, ranks)[going].flatten() for part in (totals, rows, tokens))
            ids = torch.cat([ids[rows], tokens[:, None]], 1)
            decoder.select(rows)
            logits = decoder.step(tokens)
        return [text for own in ended for _, text in own[: self.num_return_sequences]]

    def _extend(self, log_probs: Tensor, totals: Tensor, tables: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each table's best continuations: their totals, their rows and their tokens.

        There are enough of them to fill the beams even if every beam's likeliest tokens are the end tokens.
        """
        count = min((1 + len(self.stop_ids)) * self.num_beams, log_probs.shape[1])
        rows_a_table = len(totals) // tables
        best, tokens = log_probs.topk(count)
        totals, places = (best + totals[:, None]).view(tables, -1).topk(count)
        first_rows = torch.arange(tables, device=places.device)[:, None] * rows_a_table
        return totals, first_rows + places // count, tokens.view(tables, -1).gather(1, places)

    def _may_improve(self, ended: list[tuple[float, list[int]]], lead: float) -> bool:
        """Transformers' guess: the leading beam, were it to end here, would displace a finished text."""
        return len(ended) < self.num_beams or (self.num_beams > 1 and not self.early_stopping and lead > ended[-1][0])
